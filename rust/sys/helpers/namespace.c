// SPDX-License-Identifier: GPL-2.0

#include <linux/netdevice.h>
#include <linux/nsproxy.h>
#include <net/addrconf.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/net_namespace.h>
#include <net/route.h>

struct nsproxy *rrdma_helper_current_nsproxy(void) { return current->nsproxy; }
struct net *rrdma_helper_nsproxy_net(struct nsproxy *proxy) { return proxy->net_ns; }
void rrdma_helper_get_net(struct net *net) { get_net(net); }
bool rrdma_helper_maybe_get_net(struct net *net) { return maybe_get_net(net); }
bool rrdma_helper_check_net(const struct net *net) { return check_net(net); }
struct net_device *rrdma_helper_net_loopback_dev(const struct net *net) { return net->loopback_dev; }
void rrdma_helper_put_net(struct net *net) { put_net(net); }
void rrdma_helper_net_passive_inc(struct net *net) { net_passive_inc(net); }
void rrdma_helper_net_drop_passive(struct ns_common *ns) { net_ns_type_operations.drop_ns(ns); }
struct ns_common *rrdma_helper_net_common(struct net *net) { return &net->ns; }
const struct kobj_ns_type_operations *rrdma_helper_net_ns_type(void) { return &net_ns_type_operations; }
bool rrdma_helper_net_capable(struct net *net, int cap) { return ns_capable(net->user_ns, cap); }
bool rrdma_helper_net_bindv6only(struct net *net) { return READ_ONCE(net->ipv6.sysctl.bindv6only); }
bool rrdma_helper_net_port_is_privileged(struct net *net, u16 port) { return inet_port_requires_bind_service(net, port); }
void rrdma_helper_net_port_range(struct net *net, int *low, int *high) { inet_get_local_port_range(net, low, high); }
bool rrdma_helper_net_has_address4(struct net *net, __be32 addr) { return inet_addr_type(net, addr) == RTN_LOCAL; }
bool rrdma_helper_net_has_address6(struct net *net, const struct in6_addr *addr) { return ipv6_chk_addr(net, addr, NULL, 0); }
bool rrdma_helper_ipv6_is_enabled(void) { return ipv6_mod_enabled(); }

struct net_device *rrdma_helper_net_device_after(struct net *net, unsigned long *index)
{
	return xa_find_after(&net->dev_by_index, index, ULONG_MAX, XA_PRESENT);
}

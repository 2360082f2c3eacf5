// SPDX-License-Identifier: GPL-2.0
#include <net/inet_dscp.h>
#include <net/ip6_fib.h>
#include <net/ipv6.h>
#include <net/l3mdev.h>
#include <net/route.h>

/* These two leave the source address that the lookup chose in @saddr. */
struct dst_entry *rrdma_helper_udp4_route(struct net *net, int oif, __be32 *saddr, __be32 daddr,
					  __be16 sport, __be16 dport, u8 tos)
{
	struct rtable *route;
	struct flowi4 flow;

	flowi4_init_output(&flow, oif, 0, tos, RT_SCOPE_UNIVERSE, IPPROTO_UDP, 0, daddr, *saddr,
			   dport, sport, sock_net_uid(net, NULL));
	route = ip_route_output_flow(net, &flow, NULL);
	*saddr = flow.saddr;
	return (struct dst_entry *)route;
}

struct dst_entry *rrdma_helper_udp6_route(struct net *net, int oif, struct in6_addr *saddr,
					  const struct in6_addr *daddr, __be16 sport, __be16 dport,
					  u8 tclass)
{
	struct flowi6 flow = {
		.flowi6_oif = oif,
		.flowi6_proto = IPPROTO_UDP,
		.flowi6_uid = sock_net_uid(net, NULL),
		.flowlabel = ip6_make_flowinfo(tclass, 0),
		.saddr = *saddr,
		.daddr = *daddr,
		.fl6_sport = sport,
		.fl6_dport = dport,
	};
	struct dst_entry *dst = ip6_dst_lookup_flow(net, NULL, &flow, NULL);

	*saddr = flow.saddr;
	return dst;
}

int rrdma_helper_l3mdev_master_ifindex_by_index(struct net *net, int ifindex) { return l3mdev_master_ifindex_by_index(net, ifindex); }
u32 rrdma_helper_rt6_get_cookie(struct dst_entry *dst) { return rt6_get_cookie(dst_rt6_info(dst)); }
struct dst_entry *rrdma_helper_dst_check(struct dst_entry *dst, u32 cookie) { return dst_check(dst, cookie); }
struct net_device *rrdma_helper_dst_dev_rcu(struct dst_entry *dst) { return dst_dev_rcu(dst); }
u32 rrdma_helper_dst_mtu(const struct dst_entry *dst) { return dst_mtu(dst); }
bool rrdma_helper_rt_is_local(struct dst_entry *dst) { return dst_rtable(dst)->rt_type == RTN_LOCAL; }
bool rrdma_helper_rt6_is_local(struct dst_entry *dst) { return dst_rt6_info(dst)->rt6i_flags & RTF_LOCAL; }
int rrdma_helper_rt_iif(struct dst_entry *dst) { return dst_rtable(dst)->rt_iif; }
int rrdma_helper_rt6_iif(struct dst_entry *dst) { return ip6_dst_idev(dst)->dev->ifindex; }
bool rrdma_helper_rt_has_gateway(struct dst_entry *dst) { return dst_rtable(dst)->rt_uses_gateway; }
bool rrdma_helper_rt6_has_gateway(struct dst_entry *dst) { return dst_rt6_info(dst)->rt6i_flags & RTF_GATEWAY; }
bool rrdma_helper_netdev_takes_lists(const struct net_device *dev) { return dev->features & NETIF_F_GSO_FRAGLIST; }

#ifdef CONFIG_NET_XGRESS
bool rrdma_helper_netdev_has_tc_egress(struct net_device *dev) { return rcu_access_pointer(dev->tcx_egress); }
#else
bool rrdma_helper_netdev_has_tc_egress(struct net_device *dev) { return false; }
#endif

#ifdef CONFIG_NETFILTER_EGRESS
bool rrdma_helper_netdev_has_nf_egress(struct net_device *dev) { return rcu_access_pointer(dev->nf_hooks_egress); }
#else
bool rrdma_helper_netdev_has_nf_egress(struct net_device *dev) { return false; }
#endif

bool rrdma_helper_dst_hold_safe(struct dst_entry *dst) { return dst_hold_safe(dst); }
bool rrdma_helper_net_has_early_demux(const struct net *net) { return READ_ONCE(net->ipv4.sysctl_ip_early_demux); }

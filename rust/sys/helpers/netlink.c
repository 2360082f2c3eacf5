// SPDX-License-Identifier: GPL-2.0

#include <linux/netlink.h>
#include <net/netlink.h>
#include <net/sock.h>

struct net *rrdma_helper_sock_net(const struct sock *sk) { return sock_net(sk); }
u32 rrdma_helper_netlink_portid(const struct sk_buff *skb) { return NETLINK_CB(skb).portid; }
u32 rrdma_helper_netlink_uid(const struct sk_buff *skb) { return __kuid_val(NETLINK_CB(skb).creds.uid); }
struct sock *rrdma_helper_netlink_sender(const struct sk_buff *skb) { return NETLINK_CB(skb).sk; }
struct sk_buff *rrdma_helper_netlink_skb_clone(struct sk_buff *skb) { return netlink_skb_clone(skb, GFP_KERNEL); }
void rrdma_helper_nlmsg_trim(struct sk_buff *skb, const void *mark) { nlmsg_trim(skb, mark); }
void rrdma_helper_nlmsg_end(struct sk_buff *skb, struct nlmsghdr *nlh) { nlmsg_end(skb, nlh); }
struct sk_buff *rrdma_helper_nlmsg_new_default(void) { return nlmsg_new(NLMSG_DEFAULT_SIZE, GFP_KERNEL); }
struct nlattr *rrdma_helper_nla_nest_start_noflag(struct sk_buff *skb, int type) { return nla_nest_start_noflag(skb, type); }
int rrdma_helper_nla_nest_end(struct sk_buff *skb, struct nlattr *start) { return nla_nest_end(skb, start); }

struct nlmsghdr *rrdma_helper_nlmsg_put(struct sk_buff *skb, u32 portid, u32 seq, int type, int flags)
{
	return nlmsg_put(skb, portid, seq, type, 0, flags);
}

int rrdma_helper_nlmsg_unicast(struct sock *sk, struct sk_buff *skb, u32 portid)
{
	return nlmsg_unicast(sk, skb, portid);
}

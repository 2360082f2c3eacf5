// SPDX-License-Identifier: GPL-2.0

#include <linux/netfilter_ipv4.h>
#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/ipv6.h>
#include <net/route.h>
#include <net/udp_tunnel.h>
#include <net/xfrm.h>

const int RRDMA_CONST_NF_IP_PRI_SELINUX_FIRST = NF_IP_PRI_SELINUX_FIRST;
const int RRDMA_CONST_NF_IP_PRI_SELINUX_LAST = NF_IP_PRI_SELINUX_LAST;

void *rrdma_helper_sk_user_data(const struct sock *sk) { return rcu_dereference_sk_user_data(sk); }
void rrdma_helper_sk_set_ipv6only(struct sock *sk) { sk->sk_ipv6only = 1; }
void rrdma_helper_udp_accept_zero_check6(struct sock *sk) { udp_set_no_check6_rx(sk, true); }
void rrdma_helper_udp_enable_gro(struct sock *sk) { udp_set_bit(GRO_ENABLED, sk); }

void rrdma_helper_udp_set_encap(struct sock *sk, void *data,
				int (*receive)(struct sock *sk, struct sk_buff *skb))
{
	rcu_assign_sk_user_data(sk, data);
	udp_sk(sk)->encap_type = 1;
	udp_sk(sk)->encap_rcv = receive;
	udp_tunnel_encap_enable(sk);
}

void rrdma_helper_udp_clear_encap(struct sock *sk) { WRITE_ONCE(udp_sk(sk)->encap_rcv, NULL); }

/* UDP then takes this socket, and does not look for one. */
void rrdma_helper_skb_assign_sock(struct sk_buff *skb, struct sock *sk)
{
	skb_orphan(skb);
	sock_hold(sk);
	skb->sk = sk;
	skb->destructor = sock_edemux;
}

int rrdma_helper_skb_route_iif4(const struct sk_buff *skb) { return skb_rtable(skb)->rt_iif; }
int rrdma_helper_skb_iif4(const struct sk_buff *skb) { return IPCB(skb)->iif; }
int rrdma_helper_skb_iif6(const struct sk_buff *skb) { return IP6CB(skb)->iif; }

struct nf_hook_entries *rrdma_helper_nf_local_in4(const struct nf_hook_state *state) { return rcu_dereference(state->net->nf.hooks_ipv4[NF_INET_LOCAL_IN]); }
struct nf_hook_entries *rrdma_helper_nf_local_in6(const struct nf_hook_state *state) { return rcu_dereference(state->net->nf.hooks_ipv6[NF_INET_LOCAL_IN]); }
struct nf_hook_entries *rrdma_helper_nf_hooks4(struct net *net, unsigned int hook) { return rcu_dereference(net->nf.hooks_ipv4[hook]); }
struct nf_hook_entries *rrdma_helper_nf_hooks6(struct net *net, unsigned int hook) { return rcu_dereference(net->nf.hooks_ipv6[hook]); }
struct nf_hook_ops *rrdma_helper_nf_hook_ops_at(const struct nf_hook_entries *entries, unsigned int i) { return nf_hook_entries_get_hook_ops(entries)[i]; }
unsigned int rrdma_helper_nf_hook_count(const struct nf_hook_entries *entries) { return entries->num_hook_entries; }
void *rrdma_helper_nf_hook_priv(const struct nf_hook_entries *entries, unsigned int i) { return entries->hooks[i].priv; }

int rrdma_helper_xfrm4_policy_check_in(struct sock *sk, struct sk_buff *skb)
{
	return xfrm4_policy_check(sk, XFRM_POLICY_IN, skb);
}

int rrdma_helper_xfrm6_policy_check_in(struct sock *sk, struct sk_buff *skb)
{
	return xfrm6_policy_check(sk, XFRM_POLICY_IN, skb);
}

void rrdma_helper_udp4_set_pseudo_check(struct sk_buff *skb, int len)
{
	udp_hdr(skb)->check = ~udp_v4_check(len, ip_hdr(skb)->saddr, ip_hdr(skb)->daddr, 0);
}

void rrdma_helper_udp6_set_pseudo_check(struct sk_buff *skb, int len)
{
	udp_hdr(skb)->check = ~udp_v6_check(len, &ipv6_hdr(skb)->saddr, &ipv6_hdr(skb)->daddr, 0);
}

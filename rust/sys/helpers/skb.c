// SPDX-License-Identifier: GPL-2.0

#include <linux/skbuff.h>
#include <linux/udp.h>
#include <net/dst.h>

const unsigned int RRDMA_CONST_SKB_GSO_UDP_L4 = SKB_GSO_UDP_L4;
const unsigned int RRDMA_CONST_SKB_GSO_DODGY = SKB_GSO_DODGY;
const unsigned int RRDMA_CONST_SKB_GSO_FRAGLIST = SKB_GSO_FRAGLIST;
const unsigned int RRDMA_CONST_LL_MAX_HEADER = LL_MAX_HEADER;

struct sk_buff *rrdma_helper_alloc_skb(unsigned int size, gfp_t gfp) { return alloc_skb(size, gfp); }
void rrdma_helper_consume_skb(struct sk_buff *skb) { consume_skb(skb); }
void rrdma_helper_kfree_skb(struct sk_buff *skb) { kfree_skb(skb); }
void rrdma_helper_skb_reserve(struct sk_buff *skb, int len) { skb_reserve(skb, len); }
bool rrdma_helper_pskb_may_pull(struct sk_buff *skb, unsigned int len) { return pskb_may_pull(skb, len); }
int rrdma_helper_skb_linearize(struct sk_buff *skb) { return skb_linearize(skb); }
struct skb_shared_info *rrdma_helper_skb_shinfo(const struct sk_buff *skb) { return skb_shinfo(skb); }
bool rrdma_helper_skb_has_shared_frag(const struct sk_buff *skb) { return skb_has_shared_frag(skb); }
bool rrdma_helper_skb_frags_readable(const struct sk_buff *skb) { return skb_frags_readable(skb); }
void *rrdma_helper_skb_frag_address(const skb_frag_t *frag) { return skb_frag_address(frag); }
u8 *rrdma_helper_skb_network_header(const struct sk_buff *skb) { return skb_network_header(skb); }
struct sock *rrdma_helper_skb_sk(const struct sk_buff *skb) { return skb->sk; }
struct net_device *rrdma_helper_skb_dev(const struct sk_buff *skb) { return skb->dev; }
void rrdma_helper_skb_set_protocol(struct sk_buff *skb, __be16 protocol) { skb->protocol = protocol; }
bool rrdma_helper_skb_is_looped(const struct sk_buff *skb) { return skb->pkt_type == PACKET_LOOPBACK; }
struct sk_buff *rrdma_helper_skb_next(const struct sk_buff *skb) { return skb->next; }
void rrdma_helper_skb_set_next(struct sk_buff *skb, struct sk_buff *next) { skb->next = next; }
void rrdma_helper_skb_set_shared_frag(struct sk_buff *skb) { skb_shinfo(skb)->flags |= SKBFL_SHARED_FRAG; }
void rrdma_helper_skb_set_csum_unnecessary(struct sk_buff *skb) { skb->ip_summed = CHECKSUM_UNNECESSARY; }
void rrdma_helper_skb_set_udp_len(struct sk_buff *skb, u16 len) { udp_hdr(skb)->len = htons(len); }
bool rrdma_helper_skb_csum_unnecessary(const struct sk_buff *skb) { return skb_csum_unnecessary(skb); }
bool rrdma_helper_skb_is_for_host(const struct sk_buff *skb) { return skb->pkt_type == PACKET_HOST; }
u32 rrdma_helper_skb_mark(const struct sk_buff *skb) { return skb->mark; }
struct dst_entry *rrdma_helper_skb_dst(const struct sk_buff *skb) { return skb_dst(skb); }
bool rrdma_helper_skb_dst_is_noref(const struct sk_buff *skb) { return skb_dst_is_noref(skb); }
void rrdma_helper_skb_clear_ooo_okay(struct sk_buff *skb) { skb->ooo_okay = 0; }
void rrdma_helper_skb_dst_set_clone(struct sk_buff *skb, struct dst_entry *dst) { skb_dst_set(skb, dst_clone(dst)); }

void rrdma_helper_skb_set_headers(struct sk_buff *skb, int transport_offset)
{
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, transport_offset);
}

bool rrdma_helper_skb_can_coalesce(struct sk_buff *skb, int i, const struct page *page, int offset)
{
	return skb_can_coalesce(skb, i, page, offset);
}

void rrdma_helper_skb_add_rx_frag(struct sk_buff *skb, int i, struct page *page, int offset, int size)
{
	skb_add_rx_frag(skb, i, page, offset, size, size);
}

/* Leaves the UDP checksum to whoever segments the packet. */
void rrdma_helper_skb_set_udp_csum_partial(struct sk_buff *skb)
{
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_transport_header(skb) - skb->head;
	skb->csum_offset = offsetof(struct udphdr, check);
}

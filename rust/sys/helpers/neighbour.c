// SPDX-License-Identifier: GPL-2.0
#include <net/addrconf.h>
#include <net/dst.h>
#include <net/ndisc.h>
#include <net/neighbour.h>

const unsigned int RRDMA_CONST_MAX_ADDR_LEN = MAX_ADDR_LEN;

struct neighbour *rrdma_helper_dst_neigh_lookup(struct dst_entry *dst, const void *daddr) { return dst_neigh_lookup(dst, daddr); }
int rrdma_helper_neigh_event_send(struct neighbour *neigh) { return neigh_event_send(neigh, NULL); }
void rrdma_helper_neigh_release(struct neighbour *neigh) { neigh_release(neigh); }
bool rrdma_helper_neigh_is_valid(const struct neighbour *neigh) { return READ_ONCE(neigh->nud_state) & NUD_VALID; }
bool rrdma_helper_neigh_is_incomplete(const struct neighbour *neigh) { return READ_ONCE(neigh->nud_state) & NUD_INCOMPLETE; }
bool rrdma_helper_neigh_is_ndisc(const struct neighbour *neigh) { return neigh->tbl->family == AF_INET6; }
struct net_device *rrdma_helper_neigh_dev(const struct neighbour *neigh) { return neigh->dev; }
const void *rrdma_helper_neigh_key(const struct neighbour *neigh) { return neigh->primary_key; }
unsigned int rrdma_helper_neigh_queued(const struct neighbour *neigh) { return READ_ONCE(neigh->arp_queue_len_bytes); }
int rrdma_helper_neigh_queue_limit(const struct neighbour *neigh) { return NEIGH_VAR(neigh->parms, QUEUE_LEN_BYTES); }
void rrdma_helper_addrconf_addr_solict_mult(const struct in6_addr *addr, struct in6_addr *group) { addrconf_addr_solict_mult(addr, group); }

/* @address has room for MAX_ADDR_LEN bytes. */
void rrdma_helper_neigh_address(const struct neighbour *neigh, u8 *address)
{
	neigh_ha_snapshot(address, neigh, neigh->dev);
}

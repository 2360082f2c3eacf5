// SPDX-License-Identifier: GPL-2.0
/* The headers that C users of RDMA are compiled against, and the inline functions that go with them. */

#include <linux/bvec.h>
#include <linux/if_arp.h>
#include <linux/scatterlist.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>
#include <rdma/ib_sa.h>
#include <rdma/ib_verbs.h>
#include <rdma/mr_pool.h>
#include <rdma/rdma_cm.h>
#include <rdma/rw.h>

const u32 RRDMA_CONST_PORT_ROCE_V2 = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
const u32 RRDMA_CONST_PORT_INFINIBAND = RDMA_CORE_PORT_IBA_IB;
const gfp_t RRDMA_CONST_GFP_NOFAIL = GFP_KERNEL | __GFP_NOFAIL;

void rrdma_helper_INIT_LIST_HEAD(struct list_head *head) { INIT_LIST_HEAD(head); }
void rrdma_helper_list_add(struct list_head *entry, struct list_head *head) { list_add(entry, head); }
void rrdma_helper_list_del(struct list_head *entry) { list_del(entry); }
void rrdma_helper_xa_init(struct xarray *array) { xa_init(array); }
struct scatterlist *rrdma_helper_sg_next(struct scatterlist *sg) { return sg_next(sg); }
dma_addr_t rrdma_helper_sg_dma_address(struct scatterlist *sg) { return sg_dma_address(sg); }
unsigned int rrdma_helper_sg_dma_len(struct scatterlist *sg) { return sg_dma_len(sg); }
void *rrdma_helper_sg_virt(struct scatterlist *sg) { return sg_virt(sg); }
void *rrdma_helper_bvec_virt(struct bio_vec *bvec) { return bvec_virt(bvec); }

void rrdma_helper_sg_set_dma(struct scatterlist *sg, dma_addr_t address, unsigned int len)
{
	sg_dma_address(sg) = address;
	sg_dma_len(sg) = len;
}

void rrdma_helper_bvec_at(const struct bio_vec *bvecs, const struct bvec_iter *iter, struct bio_vec *bvec)
{
	*bvec = mp_bvec_iter_bvec(bvecs, *iter);
}

void rrdma_helper_bvec_advance(const struct bio_vec *bvecs, struct bvec_iter *iter, unsigned int bytes)
{
	bvec_iter_advance_single(bvecs, iter, bytes);
}

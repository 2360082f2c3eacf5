// SPDX-License-Identifier: GPL-2.0

#include <linux/highmem.h>
#include <linux/ioport.h>
#include <linux/libnvdimm.h>
#include <linux/mm.h>
#include <linux/mmu_notifier.h>
#include <linux/sched/signal.h>

const unsigned int RRDMA_CONST_FOLL_WRITE = FOLL_WRITE;
const unsigned int RRDMA_CONST_FOLL_LONGTERM = FOLL_LONGTERM;
const unsigned int RRDMA_CONST_FOLL_NOFAULT = FOLL_NOFAULT;
const gfp_t RRDMA_CONST___GFP_COMP = __GFP_COMP;
const gfp_t RRDMA_CONST___GFP_NOMEMALLOC = __GFP_NOMEMALLOC;
const gfp_t RRDMA_CONST___GFP_RETRY_MAYFAIL = __GFP_RETRY_MAYFAIL;

unsigned long rrdma_helper_rlimit_memlock(void) { return rlimit(RLIMIT_MEMLOCK); }
unsigned long rrdma_helper_task_size_max(void) { return TASK_SIZE_MAX; }
atomic64_t *rrdma_helper_mm_pinned_vm(struct mm_struct *mm) { return &mm->pinned_vm; }
void *rrdma_helper_page_address(const struct page *page) { return page_address(page); }
bool rrdma_helper_virt_addr_valid(ulong address) { return virt_addr_valid((void *)address); }
struct page *rrdma_helper_virt_to_page(ulong address) { return virt_to_page((void *)address); }
bool rrdma_helper_pfn_valid(ulong pfn) { return pfn_valid(pfn); }
struct page *rrdma_helper_pfn_to_page(ulong pfn) { return pfn_to_page(pfn); }
bool rrdma_helper_is_zero_page(struct page *page) { return is_zero_page(page); }
void rrdma_helper_write_back_cache(void *start, size_t len) { arch_wb_cache_pmem(start, len); }
void rrdma_helper_finish_write_back(void) { pmem_wmb(); }
int rrdma_helper_page_ref_count(const struct page *page) { return page_ref_count(page); }
void rrdma_helper_get_page(struct page *page) { get_page(page); }
void rrdma_helper_put_page(struct page *page) { put_page(page); }
void rrdma_helper_mmu_interval_set_seq(struct mmu_interval_notifier *sub, unsigned long seq) { mmu_interval_set_seq(sub, seq); }
bool rrdma_helper_mmu_interval_read_retry(struct mmu_interval_notifier *sub, unsigned long seq) { return mmu_interval_read_retry(sub, seq); }
bool rrdma_helper_mmu_notifier_range_blockable(const struct mmu_notifier_range *range) { return mmu_notifier_range_blockable(range); }

bool rrdma_helper_page_is_persistent(struct page *page)
{
	return region_intersects(page_to_phys(page), PAGE_SIZE, IORESOURCE_MEM,
				 IORES_DESC_PERSISTENT_MEMORY) == REGION_INTERSECTS;
}

#ifdef CONFIG_MEMCG
bool rrdma_helper_mm_has_owner(struct mm_struct *mm) { return rcu_access_pointer(mm->owner); }
#else
bool rrdma_helper_mm_has_owner(struct mm_struct *mm) { return true; }
#endif

/*
 * For memory that another party may be changing. The Rust compiler cannot see into these, so it
 * can neither assume that the memory is stable nor read it a second time.
 */
void rrdma_helper_memcpy_shared(void *to, const void *from, size_t len) { memcpy(to, from, len); }

void rrdma_helper_memcpy_from_page(void *to, struct page *page, size_t offset, size_t len)
{
	memcpy_from_page(to, page, offset, len);
}

void rrdma_helper_memcpy_to_page(struct page *page, size_t offset, const void *from, size_t len)
{
	memcpy_to_page(page, offset, from, len);
}

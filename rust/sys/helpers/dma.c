// SPDX-License-Identifier: GPL-2.0

#include <linux/dma-direct.h>
#include <linux/dma-mapping.h>
#include <linux/scatterlist.h>

int rrdma_helper_dma_reach_all(struct device *dev) { return dma_coerce_mask_and_coherent(dev, DMA_BIT_MASK(64)); }
bool rrdma_helper_dma_needs_sync(struct device *dev, dma_addr_t address) { return dma_need_sync(dev, address); }
ulong rrdma_helper_dma_to_pfn(struct device *dev, dma_addr_t address) { return PHYS_PFN(dma_to_phys(dev, address)); }

// SPDX-License-Identifier: GPL-2.0

//! Buffers for outgoing packets. Each CPU has its own, which stay in its cache.

use kernel::{
    cpu::{nr_cpu_ids, CpuId},
    prelude::*,
    sync::Arc,
};
use rrdma_abstractions::{
    net::PagePool,
    new_spinlock_bh,
    sync::{SpinLockBh, SpinLockBhGuard},
};

type Pool = Pin<KBox<SpinLockBh<PagePool>>>;

pub(crate) struct Pools {
    by_cpu: KVec<Pool>,
    /// For the CPUs that can get no pages. Writeback must not wait for memory that only it can free.
    reserve: Pool,
}

impl Pools {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let share = |pool| KBox::pin_init(new_spinlock_bh!(pool), GFP_KERNEL);
        let mut by_cpu = KVec::new();
        for _ in 0..nr_cpu_ids() {
            by_cpu.push(share(PagePool::EMPTY)?, GFP_KERNEL)?;
        }
        let reserve = share(PagePool::full()?)?;
        Ok(Arc::new(Self { by_cpu, reserve }, GFP_KERNEL)?)
    }

    /// Only the reserve's lock is ever contended, as long as callers cannot be preempted.
    #[inline]
    pub(crate) fn lock(&self) -> Option<SpinLockBhGuard<'_, PagePool>> {
        let mut own = self.by_cpu.get(CpuId::current().as_u32() as usize)?.lock();
        if own.has_room() {
            return Some(own);
        }
        drop(own);
        Some(self.reserve.lock())
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The values of `rdma statistic qp`.

use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};

/// What a group of queue pairs has counted, by the indices of the driver's own counters.
pub struct QpCounters(KVec<Atomic<u64>>);

impl QpCounters {
    pub(crate) fn new(len: usize) -> Result<Arc<Self>> {
        let mut values = KVec::with_capacity(len, GFP_KERNEL_ACCOUNT)?;
        for _ in 0..len {
            values.push_within_capacity(Atomic::new(0))?;
        }
        Ok(Arc::new(Self(values), GFP_KERNEL_ACCOUNT)?)
    }

    /// Adds to a counter, from any context.
    #[inline]
    pub fn add(&self, index: usize, amount: u64) {
        if let Some(value) = self.0.get(index) {
            value.add(amount, Relaxed);
        }
    }

    pub(crate) fn get(&self, index: usize) -> u64 {
        self.0.get(index).map_or(0, |value| value.load(Relaxed))
    }
}

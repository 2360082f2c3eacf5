// SPDX-License-Identifier: GPL-2.0

//! Buffers that can be had when memory is short or fragmented, as those of a `mempool_t` can.

use crate::{new_spinlock_bh, sync::SpinLockBh};
use core::ops::{Deref, DerefMut};
use kernel::{alloc::Flags, prelude::*, sync::Arc};

/// A few spare buffers, which are lent when an allocation fails. Not for use with interrupts off.
#[pin_data]
pub struct Reserve {
    /// It has room for those that are lent.
    #[pin]
    spares: SpinLockBh<KVec<KVec<u8>>>,
    size: usize,
}

impl Reserve {
    /// Sets aside `count` buffers of `size` bytes.
    pub fn new(count: usize, size: usize) -> Result<Arc<Self>> {
        let mut spares = KVec::with_capacity(count, GFP_KERNEL)?;
        for _ in 0..count {
            spares.push(KVec::with_capacity(size, GFP_KERNEL)?, GFP_KERNEL)?;
        }
        let this = pin_init!(Self { spares <- new_spinlock_bh!(spares), size });
        Arc::pin_init(this, GFP_KERNEL)
    }

    /// Allocates `len` zeros, or else lends a spare if one is left that is large enough.
    pub fn take(self: &Arc<Self>, len: usize, flags: Flags) -> Option<Buffer> {
        if let Ok(bytes) = KVec::from_elem(0, len, flags) {
            return Some(bytes.into());
        }
        (len <= self.size).then_some(())?;
        let mut spare = Buffer {
            bytes: self.spares.lock().pop()?,
            lender: Some(self.clone()),
        };
        spare.bytes.resize(len, 0, flags).ok()?;
        Some(spare)
    }
}

/// Bytes that may belong to a [`Reserve`], and then return there.
pub struct Buffer {
    bytes: KVec<u8>,
    lender: Option<Arc<Reserve>>,
}

impl From<KVec<u8>> for Buffer {
    fn from(bytes: KVec<u8>) -> Self {
        Self {
            bytes,
            lender: None,
        }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(lender) = &self.lender {
            self.bytes.clear();
            let bytes = core::mem::take(&mut self.bytes);
            let _ = lender.spares.lock().push_within_capacity(bytes);
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Memory for packets that have overtaken a lost one. Only a loss makes the driver allocate it.

use core::ops::Deref;
use kernel::{
    alloc::flags::__GFP_NOWARN,
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};
use rrdma_wire::Psn;

/// The PSNs in an out-of-order queue are less than this far apart.
const SLOTS: usize = 128;

/// The most bytes that all out-of-order queues, and the packets that wait for a page, take together. A softirq
/// can charge them to nobody, so peers must not be able to pin much.
const LIMIT: usize = 64 << 20;

static TAKEN: Atomic<usize> = Atomic::new(0);

/// A part of [`LIMIT`].
struct Share(usize);

impl Share {
    /// Takes what the allocator sets aside for this many bytes.
    fn take(bytes: usize) -> Option<Self> {
        let share = Self(bytes.checked_next_power_of_two()?);
        (TAKEN.fetch_add(share.0, Relaxed).saturating_add(share.0) <= LIMIT).then_some(share)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        TAKEN.fetch_sub(self.0, Relaxed);
    }
}

/// A vector that counts against [`LIMIT`].
pub(crate) struct Bounded<T> {
    items: KVec<T>,
    _share: Share,
}

impl<T> Bounded<T> {
    fn with_capacity(len: usize) -> Option<Self> {
        Some(Self {
            _share: Share::take(size_of::<T>().checked_mul(len)?)?,
            items: KVec::with_capacity(len, GFP_NOWAIT | __GFP_NOWARN).ok()?,
        })
    }
}

impl Bounded<u8> {
    pub(crate) fn copy_of(packet: &[u8]) -> Option<Self> {
        let mut copy = Self::with_capacity(packet.len())?;
        copy.items.extend_from_slice(packet, GFP_NOWAIT).ok()?;
        Some(copy)
    }
}

impl<T> Deref for Bounded<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

/// It has slots only while it holds something.
#[derive(Default)]
pub(crate) struct OutOfOrderQueue {
    slots: Option<Bounded<Option<Bounded<u8>>>>,
    held: usize,
}

impl OutOfOrderQueue {
    fn slot(&mut self, psn: Psn) -> Option<&mut Option<Bounded<u8>>> {
        self.slots
            .as_mut()?
            .items
            .get_mut(psn.get() as usize % SLOTS)
    }

    fn store(&mut self, psn: Psn, packet: &[u8]) -> Option<()> {
        let copy = Bounded::copy_of(packet)?;
        if self.slots.is_none() {
            let mut slots = Bounded::with_capacity(SLOTS)?;
            (0..SLOTS).try_for_each(|_| slots.items.push_within_capacity(None).ok())?;
            self.slots = Some(slots);
        }
        if self.slot(psn)?.replace(copy).is_none() {
            self.held = self.held.saturating_add(1);
        }
        Some(())
    }
}

impl rrdma_transport::OutOfOrderQueue for OutOfOrderQueue {
    type Copy = Bounded<u8>;

    fn put(&mut self, psn: Psn, packet: &[u8]) -> bool {
        self.store(psn, packet).is_some()
    }

    fn take(&mut self, psn: Psn) -> Option<Bounded<u8>> {
        let copy = self.slot(psn)?.take()?;
        self.held = self.held.saturating_sub(1);
        self.slots.take_if(|_| self.held == 0);
        Some(copy)
    }
}

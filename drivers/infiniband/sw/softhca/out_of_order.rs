// SPDX-License-Identifier: GPL-2.0

//! Memory for packets that have overtaken a lost one. Only a loss makes the driver allocate it.

use core::ops::{Deref, DerefMut};
use kernel::{
    alloc::{flags::__GFP_NOWARN, Flags},
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};
use rrdma_transport::MAX_WINDOW;
use rrdma_wire::Psn;

/// An out-of-order queue has a table for every so many PSNs that it holds any of.
const SLOTS: usize = 128;
const TABLES: usize = MAX_WINDOW as usize / SLOTS;

/// The most bytes that all out-of-order queues, and the packets that wait for a page, take together.
/// Their charge cannot be refused, so peers must not be able to pin much.
const LIMIT: usize = 64 << 20;

/// For memory that a run of a QP's task allocates, which is charged to the QP's owner. The run
/// cannot reclaim, and a cgroup's page cache always fills it. So the charge may go over the limit,
/// as a socket's does.
pub fn run_flags() -> Flags {
    GFP_ATOMIC | (GFP_KERNEL_ACCOUNT & !GFP_KERNEL) | __GFP_NOWARN
}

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
            items: KVec::with_capacity(len, run_flags()).ok()?,
        })
    }

    pub(crate) fn of_defaults(len: usize) -> Option<Self>
    where
        T: Default,
    {
        let mut this = Self::with_capacity(len)?;
        (0..len).try_for_each(|_| this.items.push_within_capacity(T::default()).ok())?;
        Some(this)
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

impl<T> DerefMut for Bounded<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

/// It has slots only while it holds something.
struct Slots<T> {
    slots: Option<Bounded<Option<T>>>,
    held: usize,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self {
            slots: None,
            held: 0,
        }
    }
}

impl<T> Slots<T> {
    /// Lets `change` see a slot, of `len`.
    fn with<R>(
        &mut self,
        index: usize,
        len: usize,
        change: impl FnOnce(&mut Option<T>) -> Option<R>,
    ) -> Option<R> {
        if self.slots.is_none() {
            self.slots = Some(Bounded::of_defaults(len)?);
        }
        let slot = self.slots.as_mut()?.get_mut(index.checked_rem(len)?)?;
        let others = self.held.saturating_sub(slot.is_some().into());
        let result = change(slot);
        self.held = others.saturating_add(slot.is_some().into());
        self.slots.take_if(|_| self.held == 0);
        result
    }
}

#[derive(Default)]
pub(crate) struct OutOfOrderQueue(Slots<Slots<Bounded<u8>>>);

impl OutOfOrderQueue {
    fn with<R>(
        &mut self,
        psn: Psn,
        change: impl FnOnce(&mut Option<Bounded<u8>>) -> Option<R>,
    ) -> Option<R> {
        let psn = psn.get() as usize;
        self.0.with(psn / SLOTS, TABLES, |table| {
            let result = table.get_or_insert_default().with(psn, SLOTS, change);
            table.take_if(|table| table.held == 0);
            result
        })
    }

    fn has(&self, psn: Psn) -> Option<()> {
        let psn = psn.get() as usize;
        let table = self.0.slots.as_ref()?.get(psn / SLOTS % TABLES)?.as_ref()?;
        table.slots.as_ref()?.get(psn % SLOTS)?.as_ref().map(drop)
    }
}

impl rrdma_transport::OutOfOrderQueue for OutOfOrderQueue {
    type Copy = Bounded<u8>;

    fn put(&mut self, psn: Psn, packet: &[u8]) -> bool {
        self.with(psn, |slot| {
            Bounded::copy_of(packet).map(|copy| *slot = Some(copy))
        })
        .is_some()
    }

    fn take(&mut self, psn: Psn) -> Option<Bounded<u8>> {
        self.has(psn)?;
        self.with(psn, Option::take)
    }
}

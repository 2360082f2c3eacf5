// SPDX-License-Identifier: GPL-2.0

//! The rings that user space maps, laid out as `struct rxe_queue_buf`.
//!
//! User space can write to all of a ring. Only the other side's index and a CQ's arming are
//! ever read back, and they are masked; the geometry and our own index are kept here. One slot always stays empty.

use kernel::{
    prelude::*,
    sync::{
        atomic::{Acquire, Relaxed, Release},
        barrier::{smp_mb, Full},
        Arc,
    },
};
use rrdma_abstractions::{
    deferred::Wake,
    mm::{Backing, SharedMemory, Watch},
    process::cond_resched,
    uapi,
};
use rrdma_core::{provider::UserData, verbs::Notify};
use zerocopy::Immutable;

const LOG2_SLOT_SIZE: usize = 0;
const INDEX_MASK: usize = 4;
const TAKES_ARMING: usize = uapi::RRDMA_CQ_TAKES_ARMING as usize;
const PRODUCER: usize = 128;
const ARMING: usize = uapi::RRDMA_CQ_ARMING as usize;
const CONSUMER: usize = 256;
const SLOTS: usize = 384;

/// Neighbouring slots are written by different sides, so each has a cache line at least.
const MIN_SLOT_SIZE: usize = 64;

#[derive(Clone)]
pub(crate) struct Ring {
    memory: Arc<SharedMemory>,
    log2_slot_size: u32,
    mask: u32,
}

impl Ring {
    /// Makes a ring that holds at least `entries` of `size` bytes.
    pub(crate) fn new(entries: u32, size: usize, backing: Backing) -> Result<Self> {
        let slots = entries
            .checked_add(1)
            .and_then(u32::checked_next_power_of_two)
            .ok_or(EINVAL)?;
        let slot_size = size
            .max(MIN_SLOT_SIZE)
            .checked_next_power_of_two()
            .ok_or(EINVAL)?;
        let bytes = slot_size.checked_mul(slots as usize).ok_or(EINVAL)?;
        let this = Self {
            memory: Arc::new(
                SharedMemory::new(bytes.saturating_add(SLOTS), backing)?,
                GFP_KERNEL_ACCOUNT,
            )?,
            log2_slot_size: slot_size.trailing_zeros(),
            mask: slots.wrapping_sub(1),
        };
        this.memory
            .word::<LOG2_SLOT_SIZE>()
            .store(this.log2_slot_size, Relaxed);
        this.memory.word::<INDEX_MASK>().store(this.mask, Relaxed);
        Ok(this)
    }

    /// How many entries it holds.
    pub(crate) fn capacity(&self) -> u32 {
        self.mask
    }

    #[inline]
    pub(crate) fn slot_size(&self) -> usize {
        1 << self.log2_slot_size
    }

    /// Lets the calling context map it.
    pub(crate) fn share(&self, user: &mut UserData<'_>) -> Result<uapi::mminfo> {
        Ok(uapi::mminfo {
            offset: user.share(&self.memory)?,
            size: self.memory.size().try_into()?,
            pad: 0,
        })
    }

    /// Watches for the next post, which begins with a look at the indices.
    pub(crate) fn watch(&self, waker: Arc<dyn Wake>) -> Watch {
        Watch::new(self.memory.clone(), waker)
    }

    /// Copies from a slot. Beyond the slot's end is `EFAULT`.
    #[inline]
    pub(crate) fn read<T: FromBytes + IntoBytes + ?Sized>(
        &self,
        slot: u32,
        offset: usize,
        to: &mut T,
    ) -> Result {
        self.memory
            .read(self.locate(slot, offset, size_of_val(to))?, to)
    }

    /// As [`Ring::read`], for a small value.
    #[inline]
    pub(crate) fn load<T: FromBytes + IntoBytes>(&self, slot: u32, offset: usize) -> Result<T> {
        self.memory.load(self.locate(slot, offset, size_of::<T>())?)
    }

    /// Copies to a slot. Beyond the slot's end is `EFAULT`.
    #[inline]
    pub(crate) fn write(&self, slot: u32, offset: usize, from: &[u8]) -> Result {
        self.memory
            .write(self.locate(slot, offset, from.len())?, from)
    }

    /// As [`Ring::write`], for a small value.
    #[inline]
    pub(crate) fn store<T>(&self, slot: u32, offset: usize, value: T) -> Result
    where
        T: IntoBytes + Immutable,
    {
        self.memory
            .store(self.locate(slot, offset, size_of::<T>())?, value)
    }

    #[inline]
    fn locate(&self, slot: u32, offset: usize, len: usize) -> Result<usize> {
        if offset.saturating_add(len) > self.slot_size() {
            return Err(EFAULT);
        }
        let start = ((slot & self.mask) as usize) << self.log2_slot_size;
        Ok(SLOTS.wrapping_add(start).wrapping_add(offset))
    }

    #[inline]
    fn after(&self, slot: u32) -> u32 {
        slot.wrapping_add(1) & self.mask
    }

    /// How many entries there are from slot `first` up to slot `end`.
    #[inline]
    fn between(&self, first: u32, end: u32) -> u32 {
        end.wrapping_sub(first) & self.mask
    }

    /// Copies a slot of a ring whose slots are as large.
    fn copy(&self, slot: u32, from: &Self, from_slot: u32) -> Result {
        let mut piece = [0u8; MIN_SLOT_SIZE];
        (0..self.slot_size())
            .step_by(MIN_SLOT_SIZE)
            .try_for_each(|offset| {
                from.read(from_slot, offset, &mut piece)?;
                self.write(slot, offset, &piece)
            })
    }
}

/// The entries of a ring that is to be resized.
///
/// There can be millions, so they are copied with no lock held, while user space keeps its own end
/// still. Our end then catches up with what it has done meanwhile.
pub(crate) struct Backlog {
    ring: Ring,
    first: u32,
    len: u32,
}

impl Backlog {
    fn new(ring: &Ring, first: u32, end: u32) -> Self {
        Self {
            ring: ring.clone(),
            first,
            len: ring.between(first, end),
        }
    }

    /// Makes a ring for at least `entries` that begins with these. `EINVAL` if they are more.
    pub(crate) fn copy(&self, entries: u32) -> Result<Ring> {
        if self.len > entries {
            return Err(EINVAL);
        }
        let new = Ring::new(entries, self.ring.slot_size(), Backing::Whole)?;
        for index in 0..self.len {
            new.copy(index, &self.ring, self.first.wrapping_add(index))?;
            cond_resched();
        }
        Ok(new)
    }
}

/// The end of a ring that adds entries.
pub(crate) struct Producer {
    pub(crate) ring: Ring,
    next: u32,
    takes_arming: bool,
}

impl Producer {
    pub(crate) fn new(ring: Ring) -> Self {
        Self {
            ring,
            next: 0,
            takes_arming: false,
        }
    }

    /// Lets user space arm a CQ in this ring. That costs each completion a barrier, which a CQ that
    /// is only polled is spared.
    pub(crate) fn offer_arming(&mut self) {
        self.takes_arming = true;
        self.ring.memory.word::<TAKES_ARMING>().store(1, Relaxed);
    }

    /// Takes what user space has armed the CQ for since the last call.
    #[inline]
    pub(crate) fn take_arming(&self) -> Option<Notify> {
        let word = self
            .takes_arming
            .then(|| self.ring.memory.word::<ARMING>())?;
        // Pairs with the barrier between arming and polling: either the program finds the entry
        // that has just been added, or this finds its bit.
        smp_mb(Full);
        let bits = (word.load(Relaxed) != 0).then(|| word.xchg(0, Relaxed))?;
        Some(match bits & uapi::RRDMA_CQ_ARM_ALL {
            0 => Notify::Solicited,
            _ => Notify::All,
        })
    }

    /// Adds an entry, which `fill` puts in the slot that it is given. `ENOSPC` if the ring is full.
    #[inline]
    pub(crate) fn push(&mut self, fill: impl FnOnce(&Ring, u32) -> Result) -> Result {
        let (ring, after) = (&self.ring, self.ring.after(self.next));
        if after == ring.memory.word::<CONSUMER>().load(Acquire) & ring.mask {
            return Err(ENOSPC);
        }
        fill(ring, self.next)?;
        ring.memory.word::<PRODUCER>().store(after, Release);
        self.next = after;
        Ok(())
    }

    pub(crate) fn backlog(&self) -> Backlog {
        let first = self.ring.memory.word::<CONSUMER>().load(Acquire);
        Backlog::new(&self.ring, first, self.next)
    }

    /// Goes on in the copy of a backlog. `EINVAL` if what has been added since does not fit.
    pub(crate) fn move_to(&mut self, backlog: &Backlog, ring: &Ring) -> Result {
        let len = self.ring.between(backlog.first, self.next);
        if len > ring.capacity() {
            return Err(EINVAL);
        }
        for index in backlog.len..len {
            ring.copy(index, &self.ring, backlog.first.wrapping_add(index))?;
        }
        ring.memory.word::<PRODUCER>().store(len, Release);
        *self = Self {
            ring: ring.clone(),
            next: len,
            takes_arming: false,
        };
        Ok(())
    }
}

/// The end of a ring that takes entries. A slot stays ours from when it is taken until it is
/// released.
pub(crate) struct Consumer {
    pub(crate) ring: Ring,
    /// The oldest slot that has not been released.
    oldest: u32,
    /// The slot to take next.
    next: u32,
}

impl Consumer {
    pub(crate) fn new(ring: Ring) -> Self {
        Self {
            ring,
            oldest: 0,
            next: 0,
        }
    }

    #[inline]
    fn producer(&self) -> u32 {
        self.ring.memory.word::<PRODUCER>().load(Acquire) & self.ring.mask
    }

    /// Returns the slot of the next entry, if there is one.
    #[inline]
    pub(crate) fn take(&mut self) -> Option<u32> {
        let (slot, after) = (self.next, self.ring.after(self.next));
        // The second test keeps a false index from lapping the slots that we hold.
        if slot == self.producer() || after == self.oldest {
            return None;
        }
        self.next = after;
        Some(slot)
    }

    /// Returns how many entries have not been taken, and the slot of the newest entry.
    #[inline]
    pub(crate) fn peek(&self) -> (u32, u32) {
        let end = self.producer();
        (self.ring.between(self.next, end), end.wrapping_sub(1))
    }

    /// Whether any slot has been taken and not released.
    #[inline]
    pub(crate) fn holds_any(&self) -> bool {
        self.oldest != self.next
    }

    /// Gives the oldest slot back.
    #[inline]
    pub(crate) fn release(&mut self) {
        if self.holds_any() {
            self.oldest = self.ring.after(self.oldest);
            self.ring
                .memory
                .word::<CONSUMER>()
                .store(self.oldest, Release);
        }
    }

    /// How many entries have not been released.
    pub(crate) fn len(&self) -> u32 {
        self.ring.between(self.oldest, self.producer())
    }

    pub(crate) fn backlog(&self) -> Backlog {
        Backlog::new(&self.ring, self.oldest, self.producer())
    }

    /// Goes on in the copy of a backlog. No slot may be held.
    pub(crate) fn move_to(&mut self, backlog: &Backlog, ring: Ring) {
        let used = self
            .ring
            .between(backlog.first, self.oldest)
            .min(backlog.len);
        ring.memory.word::<PRODUCER>().store(backlog.len, Release);
        ring.memory.word::<CONSUMER>().store(used, Release);
        *self = Self {
            ring,
            oldest: used,
            next: used,
        };
    }

    /// Gives every slot back, taken or not.
    pub(crate) fn discard(&mut self) {
        self.next = self.producer();
        self.oldest = self.next;
        self.ring
            .memory
            .word::<CONSUMER>()
            .store(self.oldest, Release);
    }
}

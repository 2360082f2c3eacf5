// SPDX-License-Identifier: GPL-2.0

//! The rings that the kernel shares: `struct rxe_queue_buf`.
//!
//! Indices are stored masked, so one slot stays empty. Each side moves only its own.

use crate::{
    error::{require, Errno, Result, EINVAL, ENOMEM},
    kernel::Kernel,
    sys::{self, rxe_queue_buf},
};
use std::{
    mem::offset_of,
    ptr, slice,
    sync::atomic::{
        fence, AtomicU32,
        Ordering::{Acquire, Relaxed, Release, SeqCst},
    },
};

const PRODUCER: usize = offset_of!(rxe_queue_buf, producer_index);
const CONSUMER: usize = offset_of!(rxe_queue_buf, consumer_index);
const SLOTS: usize = offset_of!(rxe_queue_buf, data);

/// An entry of a ring.
///
/// # Safety
///
/// Any bytes must be a valid value, whose alignment is 8 at most.
pub(crate) unsafe trait Entry: Default {}

// SAFETY: It holds only integers of up to 64 bits.
unsafe impl Entry for sys::rrdma_cqe {}
// SAFETY: As above.
unsafe impl Entry for sys::rxe_send_wqe {}
// SAFETY: As above.
unsafe impl Entry for sys::rxe_recv_wqe {}

/// # Invariants
///
/// `len` bytes are mapped at `start`. They hold the header, and `mask + 1` slots of `slot_size`
/// bytes, which is enough for a `T` and a multiple of 8.
pub(crate) struct Ring<T> {
    start: *mut u8,
    len: usize,
    slot_size: usize,
    mask: u32,
    _entries: std::marker::PhantomData<T>,
}

// SAFETY: The mapping belongs to the process, not to a thread.
unsafe impl<T> Send for Ring<T> {}

impl<T: Entry> Ring<T> {
    pub(crate) fn map(kernel: Kernel, at: &sys::mminfo) -> Result<Self> {
        let (len, offset) = (at.size as usize, at.offset.try_into().map_err(|_| EINVAL)?);
        require(len >= SLOTS, EINVAL)?;
        let (rights, shared) = (
            (sys::PROT_READ | sys::PROT_WRITE) as i32,
            sys::MAP_SHARED as i32,
        );
        // SAFETY: A mapping at an address of the kernel's choice replaces nothing.
        let start = unsafe { sys::mmap(ptr::null_mut(), len, rights, shared, kernel.fd(), offset) };
        require(start.addr() != usize::MAX, Errno::last())?;
        let mut this = Self {
            start: start.cast(),
            len,
            slot_size: 0,
            mask: 0,
            _entries: std::marker::PhantomData,
        };
        let log2 = this.word(offset_of!(rxe_queue_buf, log2_elem_size));
        this.slot_size = 1usize.checked_shl(log2.load(Relaxed)).ok_or(EINVAL)?;
        this.mask = this
            .word(offset_of!(rxe_queue_buf, index_mask))
            .load(Relaxed);
        let fits = (len - SLOTS) / this.slot_size > this.mask as usize;
        require(fits && this.slot_size >= size_of::<T>().max(8), EINVAL)?;
        Ok(this)
    }

    #[inline]
    fn word(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: Callers name a field of the header, which both sides access atomically.
        unsafe { AtomicU32::from_ptr(self.start.add(offset).cast()) }
    }

    #[inline]
    fn slot(&self, index: u32) -> *mut u8 {
        let offset = SLOTS + (index & self.mask) as usize * self.slot_size;
        self.start.wrapping_add(offset)
    }

    #[inline]
    fn after(&self, index: u32) -> u32 {
        index.wrapping_add(1) & self.mask
    }

    /// Arms a CQ, unless that takes a command. Returns whether it has.
    #[inline]
    pub(crate) fn arm(&self, bit: u32) -> bool {
        let is_offered = self.word(sys::RRDMA_CQ_TAKES_ARMING as usize).load(Relaxed) != 0;
        if is_offered {
            self.word(sys::RRDMA_CQ_ARMING as usize)
                .fetch_or(bit, Relaxed);
            // The next poll must not come before the kernel can see the bit.
            fence(SeqCst);
        }
        is_offered
    }

    /// Takes the oldest entry that the kernel has added.
    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        let oldest = self.word(CONSUMER).load(Relaxed);
        if oldest == self.word(PRODUCER).load(Acquire) {
            return None;
        }
        // SAFETY: The slot holds a `T`, which the kernel leaves alone until the index has moved.
        let entry = unsafe { self.slot(oldest).cast::<T>().read() };
        self.word(CONSUMER).store(self.after(oldest), Release);
        Some(entry)
    }
}

impl<T> Drop for Ring<T> {
    fn drop(&mut self) {
        // SAFETY: The mapping is ours, and nothing borrows it.
        unsafe { sys::munmap(self.start.cast(), self.len) };
    }
}

/// The end of a ring that adds entries. They are drafts until they are published.
pub(crate) struct Producer<T> {
    ring: Ring<T>,
    /// The first draft, which is what the kernel has been told.
    first: u32,
    /// The slot after the last draft.
    end: u32,
}

impl<T: Entry> Producer<T> {
    pub(crate) fn map(kernel: Kernel, at: &sys::mminfo) -> Result<Self> {
        let ring = Ring::map(kernel, at)?;
        let first = ring.word(PRODUCER).load(Relaxed);
        Ok(Self {
            ring,
            first,
            end: first,
        })
    }

    /// Adds a zeroed draft, and lets `fill` write it and the rest of its slot. If that fails there
    /// is no draft. `ENOMEM` if the ring is full.
    #[inline]
    pub(crate) fn draft(&mut self, fill: impl FnOnce(&mut T, &mut [u8]) -> Result) -> Result {
        let after = self.ring.after(self.end);
        require(after != self.ring.word(CONSUMER).load(Acquire), ENOMEM)?;
        let (entry, rest) = self.open(self.end);
        *entry = T::default();
        fill(entry, rest)?;
        self.end = after;
        Ok(())
    }

    /// Lets `change` add to the last draft. `EINVAL` if there is none.
    #[inline]
    pub(crate) fn amend(&mut self, change: impl FnOnce(&mut T, &mut [u8]) -> Result) -> Result {
        require(self.end != self.first, EINVAL)?;
        let (entry, rest) = self.open(self.end.wrapping_sub(1));
        change(entry, rest)
    }

    #[inline]
    fn open(&mut self, unpublished: u32) -> (&mut T, &mut [u8]) {
        let (slot, rest) = (
            self.ring.slot(unpublished),
            self.ring.slot_size - size_of::<T>(),
        );
        // SAFETY: The slot is mapped and aligned, and the kernel does not look at it yet.
        unsafe {
            (
                &mut *slot.cast(),
                slice::from_raw_parts_mut(slot.add(size_of::<T>()), rest),
            )
        }
    }

    /// Gives the drafts to the kernel. Returns whether there were any.
    #[inline]
    pub(crate) fn publish(&mut self) -> bool {
        self.ring.word(PRODUCER).store(self.end, Release);
        std::mem::replace(&mut self.first, self.end) != self.end
    }

    #[inline]
    pub(crate) fn discard(&mut self) {
        self.end = self.first;
    }
}

/// Writes a list of SGEs after a WQE, as `struct rxe_sge`. `EINVAL` if there is no room.
#[inline]
pub(crate) fn put_list(
    list: &[sys::ibv_sge],
    dma: &mut sys::rxe_dma_info,
    rest: &mut [u8],
) -> Result {
    let places = rest.chunks_exact_mut(size_of::<sys::rxe_sge>());
    require(list.len() <= places.len(), EINVAL)?;
    for (sge, place) in list.iter().zip(places) {
        place[..8].copy_from_slice(&sge.addr.to_ne_bytes());
        place[8..12].copy_from_slice(&sge.length.to_ne_bytes());
        place[12..].copy_from_slice(&sge.lkey.to_ne_bytes());
    }
    dma.num_sge = list.len() as u32;
    Ok(())
}

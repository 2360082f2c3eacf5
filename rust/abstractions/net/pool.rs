// SPDX-License-Identifier: GPL-2.0

//! Pages for outgoing payload, used again once the network has let go of them.

use core::{ptr::NonNull, slice};
use kernel::{alloc::AllocError, page::PAGE_SIZE};
use rrdma_sys as sys;

const CHUNK_SIZE: usize = 32 * 1024;
/// Enough for a burst to be built while the one before is on its way.
const CHUNKS: usize = 8;
pub(super) const CACHE_LINE: usize = sys::SMP_CACHE_BYTES as usize;

/// # Invariants
///
/// Owns a reference to a page, compound if need be, of at least `SIZE` initialised bytes at `base`.
pub(super) struct Chunk<const SIZE: usize = CHUNK_SIZE> {
    pub(super) page: NonNull<sys::page>,
    base: *mut u8,
}

impl<const SIZE: usize> Chunk<SIZE> {
    const ORDER: u32 = SIZE.div_ceil(PAGE_SIZE).next_power_of_two().ilog2();

    fn new(gfp: sys::gfp_t) -> Option<Self> {
        let gfp = gfp | sys::__GFP_COMP | sys::__GFP_ZERO;
        let gfp = gfp | sys::__GFP_NOWARN | sys::__GFP_NOMEMALLOC;
        // SAFETY: Only allocates.
        let page = NonNull::new(unsafe { sys::alloc_pages(gfp, Self::ORDER) })?;
        // SAFETY: The page is ours, and not in highmem.
        let base = unsafe { sys::page_address(page.as_ptr()) }.cast();
        Some(Self { page, base })
    }

    /// Makes one outside any pool, whose first `len` bytes `fill` writes. `None` if there is no
    /// memory, or it cannot have so many.
    pub(super) fn filled<E>(
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Option<Self>, E> {
        let Some(this) = (len <= SIZE).then(|| Self::new(sys::GFP_ATOMIC)).flatten() else {
            return Ok(None);
        };
        // SAFETY: The bytes are initialised and within the chunk, and nothing else refers to them.
        fill(unsafe { slice::from_raw_parts_mut(this.base, len) })?;
        Ok(Some(this))
    }

    fn is_idle(&self) -> bool {
        // SAFETY: The page is alive.
        unsafe { sys::page_ref_count(self.page.as_ptr()) == 1 }
    }
}

impl<const SIZE: usize> Drop for Chunk<SIZE> {
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { sys::put_page(self.page.as_ptr()) }
    }
}

/// A few large pages that take turns, so that sending neither allocates nor clears memory.
///
/// # Invariants
///
/// No skb refers to the bytes of `chunks[current]` from `used` on.
pub struct PagePool {
    chunks: [Option<Chunk>; CHUNKS],
    current: usize,
    used: usize,
}

// SAFETY: Pages belong to no thread.
unsafe impl Send for PagePool {}

impl PagePool {
    /// One that takes no pages until it is used.
    pub const EMPTY: Self = Self {
        chunks: [const { None }; CHUNKS],
        current: 0,
        used: CHUNK_SIZE,
    };

    /// Makes one that has all its pages. It never has fewer, so it works when none can be had.
    pub fn full() -> Result<Self, AllocError> {
        let mut this = Self::EMPTY;
        for chunk in &mut this.chunks {
            let gfp = sys::GFP_KERNEL | sys::__GFP_RETRY_MAYFAIL;
            *chunk = Some(Chunk::new(gfp).ok_or(AllocError)?);
        }
        Ok(this)
    }

    /// Whether it has bytes to spare, or can get a page.
    #[inline]
    pub fn has_room(&mut self) -> bool {
        if self.used == CHUNK_SIZE {
            self.advance();
        }
        self.used != CHUNK_SIZE
    }

    /// As [`PagePool::take`], from the start of a cache line.
    pub(super) fn take_aligned(&mut self, len: usize) -> Option<(&Chunk, usize, &mut [u8])> {
        self.used = self.used.next_multiple_of(CACHE_LINE);
        self.take(len)
    }

    /// Takes `len` contiguous bytes: their chunk, their offset in it, and the bytes themselves.
    /// They hold whatever was sent before.
    #[inline]
    pub(super) fn take(&mut self, len: usize) -> Option<(&Chunk, usize, &mut [u8])> {
        let end = |used: usize| used.checked_add(len).filter(|&end| end <= CHUNK_SIZE);
        if end(self.used).is_none() {
            self.advance();
        }
        let chunk = self.chunks.get(self.current)?.as_ref()?;
        let offset = self.used;
        self.used = end(offset)?;
        // SAFETY: The bytes are initialised and within the chunk, and nothing else refers to them.
        Some((chunk, offset, unsafe {
            slice::from_raw_parts_mut(chunk.base.add(offset), len)
        }))
    }

    fn advance(&mut self) {
        self.current = self.current.wrapping_add(1) % CHUNKS;
        // INVARIANT: The chunk counts as full, unless it is idle or new.
        self.used = CHUNK_SIZE;
        let Some(chunk) = self.chunks.get_mut(self.current) else {
            return;
        };
        let is_idle = |chunk: &Option<Chunk>| chunk.as_ref().is_some_and(Chunk::is_idle);
        if !is_idle(chunk) {
            // The system's atomic reserve is left to the skbs, without which no page is of use.
            if let Some(new) = Chunk::new(sys::GFP_NOWAIT) {
                *chunk = Some(new);
            } else if let Some(idle) = self.chunks.iter().position(is_idle) {
                self.current = idle;
            } else {
                return;
            }
        }
        self.used = 0;
    }
}

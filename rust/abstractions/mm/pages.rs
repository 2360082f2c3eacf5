// SPDX-License-Identifier: GPL-2.0

//! Copying, and atomics, on a list of pages.

use super::page_table::PageTable;
use crate::sync::SpinLockBhGuard;
use core::ops::Range;
use kernel::{
    alloc::Flags,
    page::PAGE_SIZE,
    prelude::*,
    sync::{
        atomic::{Atomic, Full},
        barrier::{smp_mb, Write},
    },
};
use rrdma_sys as sys;

/// How many pages are dealt with between two chances to reschedule.
pub(super) const PAGES_PER_STEP: usize = 4096;

/// The size and the alignment of what an atomic works on.
const WORD: usize = size_of::<u64>();

/// The bytes of a list of pages that may be accessed.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// Where they begin in the first page.
    start: usize,
    len: usize,
    pub(super) writable: bool,
}

impl Extent {
    pub(super) const EVERYTHING: Self = Self {
        start: 0,
        len: usize::MAX,
        writable: true,
    };

    /// Describes a non-empty range of addresses.
    pub(super) fn new(address: usize, len: usize, writable: bool) -> Result<Self> {
        let end = address.checked_add(len).filter(|_| len > 0);
        end.and_then(|end| end.checked_next_multiple_of(PAGE_SIZE))
            .ok_or(EINVAL)?;
        Ok(Self {
            start: address % PAGE_SIZE,
            len,
            writable,
        })
    }

    /// Allocates a list for its pages.
    pub(super) fn list(&self, flags: Flags) -> Result<KVVec<*mut sys::page>> {
        // `kvmalloc` warns about a longer one.
        const MOST: usize = i32::MAX as usize / size_of::<usize>();
        match self.page_count() {
            count @ ..=MOST => Ok(KVVec::with_capacity(count, flags | __GFP_NOWARN)?),
            _ => Err(EINVAL),
        }
    }

    /// How many bytes from `offset` on share its page.
    pub(super) fn rest_of_page(&self, offset: usize) -> usize {
        PAGE_SIZE.wrapping_sub(self.start.wrapping_add(offset) % PAGE_SIZE)
    }

    pub(super) fn page_count(&self) -> usize {
        self.start.wrapping_add(self.len).div_ceil(PAGE_SIZE)
    }

    #[inline]
    fn check(&self, offset: usize, len: usize) -> Result {
        let fits = offset.checked_add(len).is_some_and(|end| end <= self.len);
        fits.then_some(()).ok_or(EFAULT)
    }

    /// Which pages hold some of its bytes.
    pub(super) fn part(&self, offset: usize, len: usize) -> Result<Range<usize>> {
        self.check(offset, len)?;
        let at = self.start.wrapping_add(offset);
        Ok(at / PAGE_SIZE..at.wrapping_add(len).div_ceil(PAGE_SIZE))
    }
}

pub(super) enum List<'a> {
    Fixed(&'a [*mut sys::page]),
    /// Likewise, but another driver decides when they are freed, whoever has a reference.
    Foreign(&'a [*mut sys::page]),
    Locked(SpinLockBhGuard<'a, PageTable>),
    /// The pages of the direct map, by their addresses.
    Direct,
}

/// As [`Pages::for_each_page`], for a range of the direct map that does not wrap.
#[inline(always)]
fn for_each_direct_page(
    address: usize,
    len: usize,
    visit: &mut impl FnMut(*mut sys::page, usize, Range<usize>),
) -> Result {
    let mut done = 0;
    while done < len {
        let at = address.wrapping_add(done);
        // SAFETY: Any address can be tested, and a valid one has a page.
        let page = unsafe { sys::virt_addr_valid(at).then(|| sys::virt_to_page(at)) };
        let next = done
            .wrapping_add(PAGE_SIZE.wrapping_sub(at % PAGE_SIZE))
            .min(len);
        visit(page.ok_or(EFAULT)?, at % PAGE_SIZE, done..next);
        done = next;
    }
    Ok(())
}

/// Access to registered memory, from any context but a hard interrupt. It may hold a spinlock.
///
/// An access beyond the range gives `EFAULT`, and one to a page that is absent `EAGAIN`. Neither
/// changes anything.
///
/// # Invariants
///
/// Each page in `list` stays in place for `'a`. It may be written if `extent` says so, and if a
/// [`PageTable`] that it is in agrees.
pub struct Pages<'a> {
    list: List<'a>,
    extent: Extent,
}

impl<'a> Pages<'a> {
    /// # Safety
    ///
    /// The arguments must meet the type's invariants.
    #[inline]
    pub(super) unsafe fn new(list: List<'a>, extent: Extent) -> Self {
        Self { list, extent }
    }

    /// Calls `visit` with the page, the offset in it and the part of the range, for each page.
    #[inline(always)]
    fn for_each_page(
        &self,
        offset: usize,
        len: usize,
        writes: bool,
        mut visit: impl FnMut(*mut sys::page, usize, Range<usize>),
    ) -> Result {
        if writes && !self.extent.writable {
            return Err(EACCES);
        }
        self.extent.check(offset, len)?;
        match &self.list {
            List::Fixed(pages) | List::Foreign(pages) => {
                self.walk(offset, len, |index| pages.get(index).copied(), visit)
            }
            List::Locked(table) if table.has(self.extent.part(offset, len)?, writes) => {
                self.walk(offset, len, |index| table.get(index), visit)
            }
            List::Locked(_) => Err(EAGAIN),
            List::Direct => for_each_direct_page(offset, len, &mut visit),
        }
    }

    /// Likewise, for a range that has been checked.
    #[inline(always)]
    fn walk(
        &self,
        offset: usize,
        len: usize,
        page_at: impl Fn(usize) -> Option<*mut sys::page>,
        mut visit: impl FnMut(*mut sys::page, usize, Range<usize>),
    ) -> Result {
        // Nothing wraps: all sums stay within a range of user addresses.
        let mut done = 0;
        while done < len {
            let at = self.extent.start.wrapping_add(offset).wrapping_add(done);
            let page = page_at(at / PAGE_SIZE).ok_or(EFAULT)?;
            let room = PAGE_SIZE.wrapping_sub(at % PAGE_SIZE);
            let next = done.wrapping_add(room).min(len);
            visit(page, at % PAGE_SIZE, done..next);
            done = next;
        }
        Ok(())
    }

    /// Whether the range was made to be written.
    pub fn is_writable(&self) -> bool {
        self.extent.writable
    }

    /// Writes bytes back from the CPUs' caches.
    pub fn write_back(&self, offset: usize, len: usize) -> Result {
        self.write_back_with(offset, len, |_| ())
    }

    /// Likewise, and shows `seen` each page.
    pub(super) fn write_back_with(
        &self,
        offset: usize,
        len: usize,
        mut seen: impl FnMut(*mut sys::page),
    ) -> Result {
        self.for_each_page(offset, len, false, |page, at, part| {
            seen(page);
            // SAFETY: The page stays in place, and the part lies within it.
            unsafe {
                let base = sys::kmap_local_page(page);
                sys::write_back_cache(base.byte_add(at), part.len());
                sys::kunmap_local(base);
            }
        })?;
        // SAFETY: It is only a barrier.
        unsafe { sys::finish_write_back() };
        Ok(())
    }

    /// Copies from the range.
    #[inline]
    pub fn read(&self, offset: usize, to: &mut [u8]) -> Result {
        self.for_each_page(offset, to.len(), false, |page, at, part| {
            let to = to.as_mut_ptr().wrapping_add(part.start);
            // SAFETY: The page stays in place, and `part` lies within both it and `to`.
            unsafe { sys::memcpy_from_page(to.cast(), page, at, part.len()) }
        })
    }

    /// Copies into the range. A program that polls the last byte sees the others before it.
    #[inline]
    pub fn write(&self, offset: usize, from: &[u8]) -> Result {
        self.write_with(offset, from.len(), |page, at, part| {
            let from = from.as_ptr().wrapping_add(part.start);
            // SAFETY: The page may be written, and `part` lies within both it and `from`.
            unsafe { sys::memcpy_to_page(page, at, from.cast(), part.len()) }
        })
    }

    /// Likewise for bytes that more will follow, which need no order among themselves.
    #[inline]
    pub fn write_unordered(&self, offset: usize, from: &[u8]) -> Result {
        self.for_each_page(offset, from.len(), true, |page, at, part| {
            let from = from.as_ptr().wrapping_add(part.start);
            // SAFETY: The page may be written, and `part` lies within both it and `from`.
            unsafe { sys::memcpy_to_page(page, at, from.cast(), part.len()) }
        })
    }

    /// As [`Pages::write`], for `len` bytes. `copy` gets a page that may be written, an offset in it, and which
    /// of the bytes go there.
    #[inline]
    pub(crate) fn write_with(
        &self,
        offset: usize,
        len: usize,
        copy: impl Fn(*mut sys::page, usize, Range<usize>),
    ) -> Result {
        self.for_each_page(offset, len, true, |page, at, part| {
            if part.end < len {
                return copy(page, at, part);
            }
            let last = len.wrapping_sub(1);
            copy(page, at, part.start..last);
            smp_mb(Write);
            copy(
                page,
                at.wrapping_add(last).wrapping_sub(part.start),
                last..len,
            );
        })
    }

    /// Whether these are pages that anyone may keep a reference to.
    #[inline]
    pub fn can_be_lent(&self) -> bool {
        matches!(self.list, List::Fixed(_))
    }

    /// If so, calls `lend` with each page of a range, the offset in it, and the length.
    #[inline]
    pub(crate) fn lend(
        &self,
        offset: usize,
        len: usize,
        mut lend: impl FnMut(*mut sys::page, usize, usize),
    ) -> Result {
        self.can_be_lent().then_some(()).ok_or(EINVAL)?;
        self.for_each_page(offset, len, false, |page, at, part| {
            lend(page, at, part.len())
        })
    }

    /// Adds to an aligned 64-bit word, atomically also towards the CPU. Returns the old value.
    pub fn fetch_add(&self, offset: usize, add: u64) -> Result<u64> {
        self.with_word(offset, |word| word.fetch_add(add, Full))
    }

    /// Replaces an aligned 64-bit word if it equals `compare`. Returns the old value.
    pub fn compare_swap(&self, offset: usize, compare: u64, swap: u64) -> Result<u64> {
        self.with_word(offset, |word| {
            word.cmpxchg(compare, swap, Full).unwrap_or_else(|old| old)
        })
    }

    /// Replaces an aligned 64-bit word, after all earlier writes. Returns the old value.
    pub fn swap(&self, offset: usize, new: u64) -> Result<u64> {
        self.with_word(offset, |word| word.xchg(new, Full))
    }

    fn with_word(&self, offset: usize, update: impl Fn(&Atomic<u64>) -> u64) -> Result<u64> {
        if self.extent.start.wrapping_add(offset) % WORD != 0 {
            return Err(EINVAL);
        }
        let mut old = 0;
        self.for_each_page(offset, WORD, true, |page, at, _| {
            // SAFETY: The page may be written, and an aligned word lies within one page.
            // It stays mapped until after the update.
            unsafe {
                let base = sys::kmap_local_page(page);
                old = update(Atomic::from_ptr(base.byte_add(at).cast()));
                sys::kunmap_local(base);
            }
        })?;
        Ok(old)
    }
}

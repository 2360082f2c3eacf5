// SPDX-License-Identifier: GPL-2.0

//! Kernel memory that a process maps.

use super::watch::Mappers;
use crate::process::cond_resched;
use core::{ops::Range, ptr::NonNull};
use kernel::{
    alloc::flags::__GFP_NOWARN,
    page::{Page, PAGE_SIZE},
    prelude::*,
    sync::{atomic::Atomic, SetOnce},
};
use rrdma_sys as sys;
use zerocopy::Immutable;

/// When the pages of a [`SharedMemory`] are allocated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backing {
    /// All at once. The kernel can write anywhere.
    Whole,
    /// The first at once, and each other when a process touches it. Until then it reads as zeros,
    /// and the kernel cannot write to it.
    OnTouch,
}

/// Zeroed pages, charged to the memory cgroup of whoever causes them to be allocated. Dropping it
/// may sleep.
///
/// # Invariants
///
/// `first` is the address of the first of `pages`, which is present.
pub struct SharedMemory {
    pages: KVVec<SetOnce<Page>>,
    first: NonNull<u8>,
    pub(super) mappers: Pin<KBox<Mappers>>,
}

// SAFETY: The memory belongs to no thread.
unsafe impl Send for SharedMemory {}
// SAFETY: Every access already tolerates concurrent ones, those of user space.
unsafe impl Sync for SharedMemory {}

fn new_page() -> Result<Page> {
    Ok(Page::alloc_page(
        GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN,
    )?)
}

impl SharedMemory {
    /// Makes at least `size` bytes.
    pub fn new(size: usize, backing: Backing) -> Result<Self> {
        let count = size.max(1).div_ceil(PAGE_SIZE);
        let mut pages = KVVec::with_capacity(count, GFP_KERNEL_ACCOUNT | __GFP_NOWARN)?;
        for index in 0..count {
            let page = SetOnce::new();
            if index == 0 || backing == Backing::Whole {
                page.populate(new_page()?);
                cond_resched();
            }
            pages.push(page, GFP_KERNEL_ACCOUNT)?;
        }
        let first = pages.first().and_then(SetOnce::as_ref).ok_or(ENOMEM)?;
        // SAFETY: The page is alive. It is not from high memory, so it keeps this address.
        let first = unsafe { sys::page_address(first.as_ptr()) };
        let first = NonNull::new(first.cast()).ok_or(ENOMEM)?;
        Ok(Self {
            pages,
            first,
            mappers: Mappers::new()?,
        })
    }

    /// The size in bytes, a whole number of pages.
    #[inline]
    pub fn size(&self) -> usize {
        self.pages.len().wrapping_mul(PAGE_SIZE)
    }

    /// A page, if it is present.
    #[inline]
    pub(super) fn page(&self, index: usize) -> Option<&Page> {
        self.pages.get(index)?.as_ref()
    }

    /// A page, which is allocated if need be. `None` if another thread is just adding it.
    pub(super) fn touch(&self, index: usize) -> Result<Option<&Page>> {
        let slot = self.pages.get(index).ok_or(EFAULT)?;
        if slot.as_ref().is_none() {
            slot.populate(new_page()?);
        }
        Ok(slot.as_ref())
    }

    /// Calls `visit` with the page, the offset in it and the part of `0..len`, for each page.
    #[inline]
    fn for_each_page(
        &self,
        offset: usize,
        len: usize,
        mut visit: impl FnMut(Option<&Page>, usize, Range<usize>) -> Result,
    ) -> Result {
        if offset.checked_add(len).is_none_or(|end| end > self.size()) {
            return Err(EFAULT);
        }
        let mut done = 0;
        while done < len {
            let at = offset.wrapping_add(done);
            let room = PAGE_SIZE.wrapping_sub(at % PAGE_SIZE);
            let end = len.min(done.wrapping_add(room));
            visit(self.page(at / PAGE_SIZE), at % PAGE_SIZE, done..end)?;
            done = end;
        }
        Ok(())
    }

    /// Takes a private copy.
    #[inline]
    pub fn read<T: FromBytes + IntoBytes + ?Sized>(&self, offset: usize, to: &mut T) -> Result {
        let to = to.as_mut_bytes();
        self.for_each_page(offset, to.len(), |page, at, part| {
            let to = to.get_mut(part).ok_or(EFAULT)?;
            match page {
                // SAFETY: The page is alive and has that many bytes from `at` on. No reference
                // points into it, but to atomics.
                Some(page) => unsafe {
                    sys::memcpy_from_page(to.as_mut_ptr().cast(), page.as_ptr(), at, to.len())
                },
                None => to.fill(0),
            }
            Ok(())
        })
    }

    /// Where a `T` lies, if it is aligned and within one page that is present.
    #[inline]
    fn place<T>(&self, offset: usize) -> Option<*mut T> {
        let at = offset % PAGE_SIZE;
        let is_plain = at.checked_rem(align_of::<T>()) == Some(0)
            && at.saturating_add(size_of::<T>()) <= PAGE_SIZE;
        let page = self.page(offset / PAGE_SIZE).filter(|_| is_plain)?;
        // SAFETY: The page is alive and mapped, and `at` is within it.
        Some(unsafe { sys::page_address(page.as_ptr()).byte_add(at).cast() })
    }

    /// As [`SharedMemory::read`], but quicker for a small value that is aligned and within a page.
    #[inline]
    pub fn load<T: FromBytes + IntoBytes>(&self, offset: usize) -> Result<T> {
        match self.place::<T>(offset) {
            // SAFETY: The place is valid for a `T` while `self` lives. Whatever user space writes
            // there meanwhile, every bit pattern is a valid one, and is read once.
            Some(place) => Ok(unsafe { place.read_volatile() }),
            None => self.load_in_pieces(offset),
        }
    }

    #[cold]
    fn load_in_pieces<T: FromBytes + IntoBytes>(&self, offset: usize) -> Result<T> {
        let mut value = T::new_zeroed();
        self.read(offset, &mut value).map(|()| value)
    }

    /// Stores a value. `EFAULT` if a page is absent.
    #[inline]
    pub fn write<T: IntoBytes + Immutable + ?Sized>(&self, offset: usize, from: &T) -> Result {
        let from = from.as_bytes();
        self.for_each_page(offset, from.len(), |page, at, part| {
            let (page, from) = page.zip(from.get(part)).ok_or(EFAULT)?;
            // SAFETY: As in `read`.
            unsafe { sys::memcpy_to_page(page.as_ptr(), at, from.as_ptr().cast(), from.len()) };
            Ok(())
        })
    }

    /// As [`SharedMemory::write`], but quicker for a small value that is aligned and within a page.
    #[inline]
    pub fn store<T: IntoBytes + Immutable>(&self, offset: usize, value: T) -> Result {
        let Some(place) = self.place::<T>(offset) else {
            return self.store_in_pieces(offset, value);
        };
        // SAFETY: The place is valid for a `T` while `self` lives, and no reference points into it,
        // but to atomics. A `T` has no padding that would show user space our stack.
        unsafe { place.write_volatile(value) };
        Ok(())
    }

    #[cold]
    fn store_in_pieces<T: IntoBytes + Immutable>(&self, offset: usize, value: T) -> Result {
        self.write(offset, &value)
    }

    /// A word of the first page, which always exists.
    #[inline]
    pub fn word<const OFFSET: usize>(&self) -> &Atomic<u32> {
        const { assert!(OFFSET < PAGE_SIZE && OFFSET % size_of::<u32>() == 0) };
        // SAFETY: The word is aligned and within the first page. Whatever else writes to it,
        // every bit pattern is a valid value.
        unsafe { Atomic::from_ptr(self.first.as_ptr().add(OFFSET).cast()) }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Memory that stays in place for as long as a device may use it.

use super::pages::{Extent, List, Pages, PAGES_PER_STEP};
use crate::process::{cond_resched, Capability};
use core::ptr::NonNull;
use kernel::{
    mm::Mm,
    page::PAGE_SIZE,
    prelude::*,
    sync::{
        aref::ARef,
        atomic::{Atomic, Relaxed},
    },
};
use rrdma_sys as sys;

/// Pages counted against a process's `RLIMIT_MEMLOCK`.
struct Charge {
    mm: ARef<Mm>,
    pages: u64,
}

impl Charge {
    fn new(pages: usize) -> Result<Self> {
        let task = current!();
        let mm: &Mm = task.mm().ok_or(EINVAL)?;
        let charge = Self {
            mm: mm.into(),
            pages: pages as u64,
        };
        let before = charge.pinned().fetch_add(charge.pages, Relaxed);
        // SAFETY: Reads the current task's limit.
        let limit = unsafe { sys::rlimit_memlock() } / PAGE_SIZE;
        if before.saturating_add(charge.pages) <= limit as u64 || Capability::IpcLock.is_held() {
            Ok(charge)
        } else if limit == 0 {
            Err(EPERM)
        } else {
            Err(ENOMEM)
        }
    }

    fn pinned(&self) -> &Atomic<u64> {
        // SAFETY: The `mm_struct` is alive, and the field is a 64-bit atomic.
        unsafe { Atomic::from_ptr(sys::mm_pinned_vm(self.mm.as_raw()).cast()) }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.pinned().fetch_sub(self.pages, Relaxed);
    }
}

/// A range of a process's memory, or pages of the kernel's, that any context can access. Dropping it sleeps.
///
/// # Invariants
///
/// With a `charge`, every element of `pages` is pinned, for writing if `extent` says so. Without,
/// we own a reference to each.
pub struct PinnedMemory {
    pages: KVVec<*mut sys::page>,
    extent: Extent,
    charge: Option<Charge>,
}

// SAFETY: Pinned pages belong to no thread.
unsafe impl Send for PinnedMemory {}
// SAFETY: Every access already tolerates concurrent ones, those of user space.
unsafe impl Sync for PinnedMemory {}

impl PinnedMemory {
    /// Returns the caller's `RLIMIT_MEMLOCK`, if that keeps it from pinning the range.
    pub fn limit_in_the_way(address: usize, len: usize) -> Option<usize> {
        let pages = Extent::new(address, len, false).ok()?.page_count();
        // SAFETY: Reads the current task's limit.
        let limit = unsafe { sys::rlimit_memlock() };
        Charge::new(pages).is_err().then_some(limit)
    }

    /// Pins a non-empty range of the calling process, and charges it to that process.
    pub fn new(address: usize, len: usize, writable: bool) -> Result<Self> {
        let extent = Extent::new(address, len, writable)?;
        let (first, count) = (address / PAGE_SIZE, extent.page_count());
        let mut this = Self {
            charge: Some(Charge::new(count)?),
            pages: extent.list(GFP_KERNEL_ACCOUNT)?,
            extent,
        };
        let flags = sys::FOLL_LONGTERM | if writable { sys::FOLL_WRITE } else { 0 };
        while this.pages.len() < count {
            let done = this.pages.len();
            let next = first.wrapping_add(done).wrapping_mul(PAGE_SIZE);
            let step = count.saturating_sub(done).min(PAGES_PER_STEP) as c_int;
            let spare = this.pages.spare_capacity_mut().as_mut_ptr().cast();
            // SAFETY: `spare` has room for `step` pointers. The callee checks the addresses.
            let pinned = unsafe { sys::pin_user_pages_fast(next, step, flags, spare) };
            match usize::try_from(pinned) {
                Err(_) => return Err(Error::from_errno(pinned)),
                Ok(0) => return Err(EFAULT),
                // SAFETY: That many elements were just written.
                Ok(pinned) => unsafe { this.pages.inc_len(pinned) },
            }
            cond_resched();
        }
        Ok(this)
    }

    /// Allocates `len` zeroed bytes.
    pub fn allocate(len: usize) -> Result<Self> {
        let extent = Extent::new(0, len, true)?;
        let count = extent.page_count();
        let mut this = Self {
            pages: extent.list(GFP_KERNEL)?,
            extent,
            charge: None,
        };
        for _ in 0..count {
            // SAFETY: Only allocates.
            let page = unsafe { sys::alloc_pages(sys::GFP_KERNEL | sys::__GFP_ZERO, 0) };
            this.pages
                .push_within_capacity(NonNull::new(page).ok_or(ENOMEM)?.as_ptr())?;
        }
        Ok(this)
    }

    /// Whether all of it is persistent memory. Sleeps.
    pub fn is_persistent(&self) -> bool {
        self.pages.iter().all(|&page| {
            cond_resched();
            // SAFETY: The page is held.
            unsafe { sys::page_is_persistent(page) }
        })
    }

    /// Gives access to the range.
    #[inline]
    pub fn pages(&self) -> Pages<'_> {
        // SAFETY: By the invariant, for as long as `self` is borrowed.
        unsafe { Pages::new(List::Fixed(&self.pages), self.extent) }
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        for pages in self.pages.chunks_mut(PAGES_PER_STEP) {
            // SAFETY: Each page is held once, in the way that `charge` says, and not used again.
            unsafe {
                match self.charge {
                    Some(_) => sys::unpin_user_pages_dirty_lock(
                        pages.as_mut_ptr(),
                        pages.len(),
                        self.extent.writable,
                    ),
                    None => pages.iter().for_each(|&page| sys::put_page(page)),
                }
            }
            cond_resched();
        }
    }
}

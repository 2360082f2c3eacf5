// SPDX-License-Identifier: GPL-2.0

//! Memory that is not pinned: a copy of part of a process's page tables, which follows them.

use super::{
    page_table::{PageTable, Spare},
    pages::{Extent, List, Pages},
    MemoryCgroup,
};
use crate::{
    new_spinlock_bh,
    process::{cond_resched, is_killed},
    sync::SpinLockBh,
};
use core::{ops::Range, ptr};
use kernel::{
    container_of,
    error::to_result,
    mm::{Mm, MmWithUser, MmWithUserAsync},
    page::PAGE_SIZE,
    prelude::*,
    sync::aref::ARef,
    types::Opaque,
};
use rrdma_sys as sys;

/// How many pages one call to the memory manager asks for. Their list is on the stack.
const PAGES_PER_FAULT: usize = 32;

/// A fault that copies a page invalidates the old one, and so overtakes itself once.
const TRIES: usize = 3;

/// The most pages that a new range's search for resident ones skips after a hole. A range can be far
/// larger than memory, and a page that is missed only costs a fault later.
const LONGEST_SKIP: usize = 512;

static OPERATIONS: sys::mmu_interval_notifier_ops = sys::mmu_interval_notifier_ops {
    invalidate: Some(Mirror::invalidate),
    invalidate_start: None,
    invalidate_finish: None,
};

#[pin_data]
struct Mirror {
    /// No reference to a page is held: the memory manager calls `invalidate` before it frees one,
    /// or makes it read-only.
    #[pin]
    table: SpinLockBh<PageTable>,
    #[pin]
    notifier: Opaque<sys::mmu_interval_notifier>,
    /// The number of the first page in the process.
    first: usize,
    count: usize,
    /// Its maker's, which pays for the table, and for the page tables and the page cache that a
    /// fault in another thread allocates.
    cgroup: MemoryCgroup,
}

impl Mirror {
    /// # Safety
    ///
    /// Only the memory manager may call this, for the notifier of a live `Mirror`.
    unsafe extern "C" fn invalidate(
        notifier: *mut sys::mmu_interval_notifier,
        range: *const sys::mmu_notifier_range,
        sequence: c_ulong,
    ) -> bool {
        // SAFETY: By the caller's guarantee.
        let (this, range) = unsafe {
            (
                &*container_of!(Opaque::cast_from(notifier), Self, notifier),
                &*range,
            )
        };
        let [start, end] = [range.start / PAGE_SIZE, range.end.div_ceil(PAGE_SIZE)]
            .map(|page| page.saturating_sub(this.first).min(this.count));
        let table = this.table.lock();
        // SAFETY: This is the callback, and it holds the lock under which faults check the sequence.
        unsafe { sys::mmu_interval_set_seq(notifier, sequence) };
        drop(table);
        // SAFETY: The range is valid.
        this.forget(start..end, unsafe {
            sys::mmu_notifier_range_blockable(range)
        });
        true
    }

    fn forget(&self, mut part: Range<usize>, may_sleep: bool) {
        loop {
            let Some(rest) = self.table.lock().forget(part) else {
                return;
            };
            part = rest;
            if may_sleep {
                cond_resched();
            }
        }
    }

    /// Gets the first few pages of `part` with these `FOLL_*` flags, and records them. Returns how
    /// many, which is 0 if the first cannot be had. `EAGAIN` if an invalidation came in between.
    fn record(&self, mm: &MmWithUser, part: Range<usize>, flags: u32) -> Result<usize> {
        let mut pages = [ptr::null_mut(); PAGES_PER_FAULT];
        let wanted = (part.len().min(pages.len())).min(PageTable::rest_of_leaf(part.start));
        let address = self.first.wrapping_add(part.start).wrapping_mul(PAGE_SIZE);
        // SAFETY: The notifier is inserted, and no lock is held that an invalidation could need.
        let sequence = unsafe { sys::mmu_interval_read_begin(self.notifier.get()) };
        let (lock, mut locked) = (mm.mmap_read_lock(), 1);
        // SAFETY: The mmap lock is held, and `pages` has room. The callee drops the lock while it
        // waits for a file or a userfaultfd, and says in `locked` whether it is held afterwards.
        let got = self.cgroup.charge(|| unsafe {
            sys::get_user_pages_remote(
                mm.as_raw(),
                address,
                wanted,
                flags,
                pages.as_mut_ptr(),
                &mut locked,
            )
        });
        match locked {
            0 => core::mem::forget(lock),
            _ => drop(lock),
        }
        let pages = pages.get(..got.try_into().unwrap_or(0)).ok_or(EFAULT)?;
        let recorded = match pages {
            [] => Ok(()),
            _ => self.enter(part.start, pages, flags & sys::FOLL_WRITE != 0, sequence),
        };
        for &page in pages {
            // SAFETY: The fault took a reference to each.
            unsafe { sys::put_page(page) };
        }
        recorded.map(|()| pages.len())
    }

    /// Puts pages in the table, unless there has been an invalidation since `sequence`.
    fn enter(
        &self,
        first: usize,
        pages: &[*mut sys::page],
        writable: bool,
        sequence: c_ulong,
    ) -> Result {
        let needs_leaf = !self.table.lock().has_leaf(first);
        let spare = (needs_leaf.then(|| self.cgroup.charge(Spare::new))).transpose()?;
        let mut table = self.table.lock();
        // SAFETY: The notifier is inserted, and this is the lock under which it sets the sequence.
        match unsafe { sys::mmu_interval_read_retry(self.notifier.get(), sequence) } {
            true => Err(EAGAIN),
            false => table.record(first, pages, writable, spare).ok_or(EAGAIN),
        }
    }

    /// Records the pages that need no fault. After a hole it skips pages, twice as many each time
    /// up to `longest_skip`.
    fn record_resident(
        &self,
        mm: &MmWithUser,
        part: Range<usize>,
        writable: bool,
        longest_skip: usize,
    ) {
        let (mut next, mut skip) = (part.start, 1);
        while next < part.end && !is_killed() {
            let get = |flags| self.record(mm, next..part.end, sys::FOLL_NOFAULT | flags);
            let got = match writable.then(|| get(sys::FOLL_WRITE)) {
                Some(Ok(got @ 1..)) => got,
                // One at a time, as the next may be writable.
                Some(_) => {
                    (self.record(mm, next..next.wrapping_add(1), sys::FOLL_NOFAULT)).unwrap_or(0)
                }
                None => get(0).unwrap_or(0),
            };
            (next, skip) = match got {
                0 => (
                    next.saturating_add(skip),
                    longest_skip.min(skip.saturating_mul(2)),
                ),
                _ => (next.saturating_add(got), 1),
            };
            cond_resched();
        }
    }
}

/// A range of a process's memory, whose pages are brought in when they are needed. Dropping it
/// sleeps.
///
/// # Invariants
///
/// The notifier of `mirror` is inserted in `mm`, for the pages of the table.
pub struct OnDemandMemory {
    mirror: Pin<KBox<Mirror>>,
    mm: ARef<Mm>,
    extent: Extent,
}

// SAFETY: A notifier can be used and removed from any thread.
unsafe impl Send for OnDemandMemory {}
// SAFETY: The table has its lock, and the memory manager has its own for the notifier.
unsafe impl Sync for OnDemandMemory {}

impl OnDemandMemory {
    /// Follows a non-empty range of the calling process. Nothing need be mapped there yet.
    /// What is resident can be accessed at once.
    pub fn new(address: usize, len: usize, writable: bool) -> Result<Self> {
        let this = Self::follow(address, len, writable)?;
        let (mm, all) = (this.process()?, 0..this.mirror.count);
        this.mirror
            .record_resident(&mm, all, writable, LONGEST_SKIP);
        Ok(this)
    }

    /// Follows all of the calling process, so that an offset is an address. No page is present yet.
    pub fn whole(writable: bool) -> Result<Self> {
        // SAFETY: Only computes.
        Self::follow(0, unsafe { sys::task_size_max() }, writable)
    }

    fn follow(address: usize, len: usize, writable: bool) -> Result<Self> {
        let extent = Extent::new(address, len, writable)?;
        // A fault would drop the tag bits of a pointer, and the notifier would not.
        // SAFETY: Only computes.
        if address.saturating_add(len) > unsafe { sys::task_size_max() } {
            return Err(EFAULT);
        }
        let (first, count) = (address / PAGE_SIZE, extent.page_count());
        let mirror = pin_init!(Mirror {
            table <- new_spinlock_bh!(PageTable::new()),
            notifier: Opaque::zeroed(),
            first,
            count,
            cgroup: MemoryCgroup::current(),
        });
        let mirror = KBox::pin_init(mirror, GFP_KERNEL_ACCOUNT)?;
        let task = current!();
        let mm = task.mm().ok_or(EINVAL)?;
        let [start, len] = [first, count].map(|pages| pages.wrapping_mul(PAGE_SIZE));
        // SAFETY: The notifier is pinned, and `drop` removes it. The caller's `mm` has users, and
        // its mmap lock is not held.
        to_result(unsafe {
            sys::mmu_interval_notifier_insert(
                mirror.notifier.get(),
                mm.as_raw(),
                start,
                len,
                &OPERATIONS,
            )
        })?;
        Ok(Self {
            mirror,
            mm: ARef::from(&**mm),
            extent,
        })
    }

    fn process(&self) -> Result<ARef<MmWithUserAsync>> {
        // If this is the last user, tearing the process down is left to another thread.
        let mm = MmWithUser::into_mmput_async(self.mm.mmget_not_zero().ok_or(EFAULT)?);
        // Overlapping faults could keep it alive after its last task has exited. What they added
        // then would belong to no cgroup, and killing no task would free it.
        // SAFETY: The address space is alive.
        let has_owner = unsafe { sys::mm_has_owner(mm.as_raw()) };
        has_owner.then_some(mm).ok_or(EFAULT)
    }

    /// Gives access to the pages that are present, and keeps them so meanwhile.
    pub fn pages(&self) -> Pages<'_> {
        // SAFETY: A page is recorded, with the access that the process has to it, only while that
        // holds: an invalidation waits for this lock.
        unsafe { Pages::new(List::Locked(self.mirror.table.lock()), self.extent) }
    }

    /// Brings pages in, in order. They can go again at any moment. This sleeps for as long as the
    /// process's file systems and userfaultfds like, which may be for ever.
    ///
    /// `EFAULT` if the process has not mapped one, or not for this kind of access.
    pub fn fault_in(&self, offset: usize, len: usize, writes: bool) -> Result {
        let (mm, mut part) = (self.process()?, self.extent.part(offset, len)?);
        let flags = if writes { sys::FOLL_WRITE } else { 0 };
        while !part.is_empty() {
            let mut tries = (0..TRIES).map(|_| self.mirror.record(&mm, part.clone(), flags));
            let done = match tries.find(|outcome| *outcome != Err(EAGAIN)).transpose()? {
                Some(0) => return Err(EFAULT),
                // Whoever needs one that keeps changing will miss it again.
                got => got.unwrap_or(1),
            };
            part.start = part.start.saturating_add(done);
            cond_resched();
        }
        Ok(())
    }

    /// Writes bytes back to persistent memory, or gives `EINVAL` if they are in any other. A page that
    /// is absent may have been written before it went, so it is brought in, as by [`Self::fault_in`].
    pub fn write_back(&self, mut offset: usize, mut len: usize) -> Result {
        let mut may_be_hole = self.extent.writable;
        while len != 0 {
            let (step, mut written) = (len.min(self.extent.rest_of_page(offset)), None);
            // A hole in a file reads as the zero page, and has nothing to lose.
            // SAFETY: The page stays in place during the call.
            let note = |page| written = (!unsafe { sys::is_zero_page(page) }).then_some(page);
            let outcome = self.pages().write_back_with(offset, step, note);
            cond_resched();
            // SAFETY: Only the page's address is used. That takes a lock which softirqs must not.
            let is_safe = written.is_none_or(|page| unsafe { sys::page_is_persistent(page) });
            match (outcome, is_safe) {
                (Err(EAGAIN), _) => self.fault_in(offset, step, false)?,
                (Err(error), _) => return Err(error),
                (Ok(()), true) => {
                    (offset, len) = (offset.wrapping_add(step), len.wrapping_sub(step));
                    may_be_hole = self.extent.writable;
                }
                // Modules cannot recognise the huge zero page, but a write fault replaces it.
                (Ok(()), false) if core::mem::take(&mut may_be_hole) => {
                    self.fault_in(offset, step, true)?
                }
                (Ok(()), false) => return Err(EINVAL),
            }
        }
        Ok(())
    }

    /// Makes those pages present that the process has resident, and causes no fault. Sleeps.
    pub fn take_resident(&self, offset: usize, len: usize) -> Result {
        let (mm, part) = (self.process()?, self.extent.part(offset, len)?);
        (self.mirror).record_resident(&mm, part, self.extent.writable, 1);
        Ok(())
    }
}

impl Drop for OnDemandMemory {
    fn drop(&mut self) {
        // SAFETY: The notifier is inserted. Afterwards its callback is not running, and will not.
        unsafe { sys::mmu_interval_notifier_remove(self.mirror.notifier.get()) };
        self.mirror.forget(0..self.mirror.count, true);
    }
}

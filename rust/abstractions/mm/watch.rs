// SPDX-License-Identifier: GPL-2.0

//! Hearing of a process's next access to shared memory, at no cost while it makes none.
//!
//! The first page is taken out of its page tables, and the fault that puts it back is the news.

use super::SharedMemory;
use crate::deferred::Wake;
use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        new_mutex, Arc, Mutex,
    },
};
use rrdma_sys as sys;

/// Where some memory begins: in which file's address space, and at which of its pages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) file: *mut sys::address_space,
    pub(super) page: usize,
}

// SAFETY: An address space does its own locking.
unsafe impl Send for Place {}

#[derive(Default)]
struct Inner {
    /// With how many `mmap` calls each is from.
    places: KVec<(Place, usize)>,
    waker: Option<Arc<dyn Wake>>,
}

/// Who has a [`SharedMemory`] mapped, and who wants to hear from them.
///
/// Its lock comes after the mmap lock, and before that of an address space.
///
/// # Invariants
///
/// The address space of each place is alive.
#[pin_data]
pub(super) struct Mappers {
    #[pin]
    inner: Mutex<Inner>,
    /// Whether there is a waker, for those who cannot sleep.
    is_watched: Atomic<bool>,
}

impl Mappers {
    pub(super) fn new() -> Result<Pin<KBox<Self>>> {
        let this = pin_init!(Self {
            inner <- new_mutex!(Inner::default()),
            is_watched: Atomic::new(false),
        });
        KBox::pin_init(this, GFP_KERNEL_ACCOUNT)
    }

    /// # Safety
    ///
    /// If this succeeds, the address space must stay alive until a call to [`Mappers::remove`].
    pub(super) unsafe fn add(&self, place: Place) -> Result {
        let places = &mut self.inner.lock().places;
        match places.iter_mut().find(|(known, _)| *known == place) {
            Some((_, count)) => *count = count.saturating_add(1),
            None => places.push((place, 1), GFP_KERNEL_ACCOUNT)?,
        }
        Ok(())
    }

    pub(super) fn remove(&self, place: Place) {
        self.inner.lock().places.retain(|(known, count)| {
            *count = count.saturating_sub((*known == place).into());
            *count != 0
        });
    }

    /// The first page has been put into a page table. This must come afterwards: a [`Watch::arm`]
    /// in between then either takes the page out again, or is woken.
    pub(super) fn first_page_mapped(&self) {
        let mut inner = self.inner.lock();
        self.is_watched.store(false, Relaxed);
        if let Some(waker) = inner.waker.take() {
            waker.wake();
        }
    }
}

/// Watches the first page of some memory. Once it is dropped, which sleeps, it wakes nobody.
pub struct Watch {
    memory: Arc<SharedMemory>,
    waker: Arc<dyn Wake>,
}

impl Watch {
    /// Makes one that is not armed. Memory can have one armed watch at a time.
    pub fn new(memory: Arc<SharedMemory>, waker: Arc<dyn Wake>) -> Self {
        Self { memory, waker }
    }

    /// Has the waker called once, just *before* the next access to the page. Sleeps.
    pub fn arm(&self) {
        let mappers = &self.memory.mappers;
        let mut inner = mappers.inner.lock();
        inner.waker = Some(self.waker.clone());
        mappers.is_watched.store(true, Relaxed);
        for (place, _) in &inner.places {
            let offset = place.page.wrapping_mul(PAGE_SIZE) as i64;
            // SAFETY: The address space is alive, by the invariant. Private copies are left alone.
            unsafe { sys::unmap_mapping_range(place.file, offset, PAGE_SIZE as i64, 0) };
        }
    }

    /// Whether the waker has yet to be called.
    #[inline]
    pub fn is_armed(&self) -> bool {
        self.memory.mappers.is_watched.load(Relaxed)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mappers = &self.memory.mappers;
        mappers.inner.lock().waker = None;
        mappers.is_watched.store(false, Relaxed);
    }
}

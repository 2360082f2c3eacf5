// SPDX-License-Identifier: GPL-2.0

//! Putting [`SharedMemory`] into an address space.

use super::{watch::Place, SharedMemory};
use crate::process::cond_resched;
use core::ptr;
use kernel::{
    mm::virt::{flags, VmaNew, VmaRef},
    page::PAGE_SIZE,
    prelude::*,
    sync::{Arc, ArcBorrow},
};
use rrdma_sys as sys;

/// An `mmap` call in progress. Its file keeps this module loaded for as long as the VMA lasts.
pub struct Mapping<'a>(pub(crate) &'a VmaNew);

/// What a VMA owns a reference to, as its private data. Those split off or copied share it.
struct View {
    memory: Arc<SharedMemory>,
    /// It is among the memory's mappers.
    place: Place,
}

impl Drop for View {
    fn drop(&mut self) {
        self.memory.mappers.remove(self.place);
    }
}

const OPERATIONS: &sys::vm_operations_struct = &sys::vm_operations_struct {
    open: Some(open),
    close: Some(close),
    fault: Some(fault),
    ..pin_init::zeroed()
};

impl Mapping<'_> {
    fn first_page(&self) -> usize {
        // SAFETY: The VMA is being set up by this thread.
        unsafe { (*self.0.as_ptr()).vm_pgoff }
    }

    /// The file offset that the caller asked for.
    pub fn offset(&self) -> u64 {
        (self.first_page() as u64).saturating_mul(PAGE_SIZE as u64)
    }

    /// Maps the memory, or its beginning, and keeps it until it is unmapped. The mapping must be a
    /// shared one.
    pub fn map(self, memory: Arc<SharedMemory>) -> Result {
        let (page, Self(vma)) = (self.first_page(), self);
        let len = vma.end().saturating_sub(vma.start());
        if len > memory.size() || vma.flags() & flags::SHARED == 0 {
            return Err(EINVAL);
        }
        // SAFETY: The VMA is being set up by this thread, for a file. That is open until this call
        // has failed or the last VMA with the view has been closed, and both drop the view.
        let place = unsafe {
            let file = (*(*vma.as_ptr()).vm_file).f_mapping;
            let place = Place { file, page };
            memory.mappers.add(place)?;
            place
        };
        let view = Arc::new(View { memory, place }, GFP_KERNEL_ACCOUNT)?;
        vma.set_dontexpand();
        let mixed = vma.set_mixedmap();
        for (index, address) in (vma.start()..vma.end()).step_by(PAGE_SIZE).enumerate() {
            if let Some(page) = view.memory.page(index) {
                mixed.vm_insert_page(address, page)?;
                cond_resched();
            }
        }
        view.memory.mappers.first_page_mapped();
        // SAFETY: The VMA is being set up by this thread. `close` gives the reference up.
        unsafe {
            (*vma.as_ptr()).vm_private_data = Arc::into_raw(view).cast_mut().cast();
            (*vma.as_ptr()).vm_ops = ptr::from_ref(OPERATIONS);
        }
        Ok(())
    }
}

/// Undoes [`Mapping::map`], if that has succeeded. The memory manager closes no VMA whose `mmap`
/// operation has failed.
pub(crate) fn abandon(vma: &VmaNew) {
    let vma = vma.as_ptr();
    // SAFETY: The VMA is being set up by this thread. Only `map` gives it private data.
    unsafe {
        if !(*vma).vm_private_data.is_null() {
            close(vma);
            (*vma).vm_private_data = ptr::null_mut();
        }
    }
}

/// # Safety
///
/// The VMA must have [`OPERATIONS`], and a [`View`] that is alive during `'a`.
unsafe fn view_of<'a>(vma: *mut sys::vm_area_struct) -> ArcBorrow<'a, View> {
    // SAFETY: By the caller's guarantee, the pointer is from `Arc::into_raw`.
    unsafe { ArcBorrow::from_raw((*vma).vm_private_data.cast()) }
}

/// # Safety
///
/// Only the memory manager may call this, through [`OPERATIONS`].
unsafe extern "C" fn open(vma: *mut sys::vm_area_struct) {
    // SAFETY: The VMA that this is a copy of holds a reference during the call.
    let view = unsafe { view_of(vma) };
    core::mem::forget(Arc::from(view));
}

/// # Safety
///
/// See [`open`].
unsafe extern "C" fn close(vma: *mut sys::vm_area_struct) {
    // SAFETY: The VMA has a reference from `map` or `open`, and is closed once.
    drop(unsafe { Arc::<View>::from_raw((*vma).vm_private_data.cast()) });
}

/// # Safety
///
/// See [`open`].
unsafe extern "C" fn fault(fault: *mut sys::vm_fault) -> sys::vm_fault_t {
    // SAFETY: The fault is this thread's, and its VMA is locked against being changed or closed.
    let (view, vma, at) = unsafe {
        let at = (*fault).__bindgen_anon_1;
        (view_of(at.vma), VmaRef::from_raw(at.vma), at)
    };
    let index = at.pgoff.wrapping_sub(view.place.page);
    let inserted = view.memory.touch(index).and_then(|page| {
        let vma = vma.as_mixedmap_vma().ok_or(EFAULT)?;
        vma.vm_insert_page(at.address, page.ok_or(EBUSY)?)
    });
    if index == 0 {
        view.memory.mappers.first_page_mapped();
    }
    match inserted {
        // The access is made again. `EBUSY` says that another thread has had the same fault.
        Ok(()) => sys::vm_fault_reason_VM_FAULT_NOPAGE,
        Err(error) if error == EBUSY => sys::vm_fault_reason_VM_FAULT_NOPAGE,
        Err(error) if error == ENOMEM => sys::vm_fault_reason_VM_FAULT_OOM,
        Err(_) => sys::vm_fault_reason_VM_FAULT_SIGBUS,
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Putting [`SharedMemory`] into an address space.

use super::SharedMemory;
use crate::process::cond_resched;
use core::ptr;
use kernel::{
    mm::virt::{flags, VmaNew},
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
    /// The page of the file at which the memory begins.
    base: usize,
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
    /// shared one, and the `mmap` call must succeed if this does.
    pub fn map(self, memory: Arc<SharedMemory>) -> Result {
        let (base, Self(vma)) = (self.first_page(), self);
        let len = vma.end().saturating_sub(vma.start());
        if len > memory.size() || vma.flags() & flags::SHARED == 0 {
            return Err(EINVAL);
        }
        let view = Arc::new(View { memory, base }, GFP_KERNEL_ACCOUNT)?;
        vma.set_dontexpand();
        let mixed = vma.set_mixedmap();
        for (index, address) in (vma.start()..vma.end()).step_by(PAGE_SIZE).enumerate() {
            if let Some(page) = view.memory.page(index) {
                mixed.vm_insert_page(address, page)?;
                cond_resched();
            }
        }
        // SAFETY: The VMA is being set up by this thread. `close` gives the reference up.
        unsafe {
            (*vma.as_ptr()).vm_private_data = Arc::into_raw(view).cast_mut().cast();
            (*vma.as_ptr()).vm_ops = ptr::from_ref(OPERATIONS);
        }
        Ok(())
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
    // SAFETY: The fault is this thread's, and its VMA is locked against being closed.
    let (view, file_page) = unsafe {
        let place = (*fault).__bindgen_anon_1;
        (view_of(place.vma), place.pgoff)
    };
    match view.memory.touch(file_page.wrapping_sub(view.base)) {
        Ok(Some(page)) => {
            // SAFETY: The page is alive. The caller takes the new reference over.
            unsafe {
                sys::get_page(page.as_ptr());
                (*fault).page = page.as_ptr();
            }
            0
        }
        // The access is then made again.
        Ok(None) => sys::vm_fault_reason_VM_FAULT_NOPAGE,
        Err(error) if error == ENOMEM => sys::vm_fault_reason_VM_FAULT_OOM,
        Err(_) => sys::vm_fault_reason_VM_FAULT_SIGBUS,
    }
}

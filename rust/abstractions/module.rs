// SPDX-License-Identifier: GPL-2.0

//! Keeping a module loaded while its code can run.
//!
//! Two things are beyond the types, here as in the `kernel` crate:
//!
//! - `'static` means "until the module is unloaded". A trait object or a function pointer that a
//!   module hands to another must be taken back by its exit function, or be behind an
//!   [`UnloadBarrier`].
//! - The kernel frees a module whose initialisation fails, whoever holds it. So a module does what
//!   is likely to fail before it offers anything that a process could open.

use kernel::{error::to_result, prelude::*, sync::Arc, types::Opaque};
use rrdma_sys as sys;

/// The module of the code that uses this constant, or null if that code is built in.
///
/// Each module defines the symbol for itself, and generic code is compiled into the module that
/// instantiates it. So a generic table of callbacks that takes this for its owner names the module
/// that has those callbacks, or one that is linked to it and so keeps it loaded. No caller chooses.
#[cfg(MODULE)]
pub(crate) const INSTANTIATING_MODULE: *mut sys::module = &raw mut sys::__this_module;
#[cfg(not(MODULE))]
pub(crate) const INSTANTIATING_MODULE: *mut sys::module = core::ptr::null_mut();

/// Something that calls into other modules, and that they have no way to wait for.
pub trait UnloadBarrier: Send + Sync + 'static {
    /// Called when any module's exit function has returned, or its initialisation has failed. That
    /// module is not freed until this returns. It may sleep.
    fn wait_for_callbacks(&self);
}

/// The block comes first, so that a pointer to it is a pointer to the whole.
#[repr(C)]
struct Block<B> {
    raw: Opaque<sys::notifier_block>,
    barrier: Arc<B>,
}

/// Makes the unloading of modules wait for a barrier, until it is dropped. That sleeps.
///
/// # Invariants
///
/// The block is on the chain of module notifiers.
pub struct UnloadNotifier<B>(Pin<KBox<Block<B>>>);

// SAFETY: The block is touched only by the kernel, and the barrier is `Send + Sync`.
unsafe impl<B: UnloadBarrier> Send for UnloadNotifier<B> {}
// SAFETY: As above.
unsafe impl<B: UnloadBarrier> Sync for UnloadNotifier<B> {}

impl<B: UnloadBarrier> UnloadNotifier<B> {
    /// Starts the notifications.
    pub fn new(barrier: Arc<B>) -> Result<Self> {
        let raw = Opaque::new(sys::notifier_block {
            notifier_call: Some(Self::notify),
            ..Default::default()
        });
        let block = KBox::pin(Block { raw, barrier }, GFP_KERNEL)?;
        // SAFETY: The block is pinned, and `drop` takes it off the chain.
        to_result(unsafe { sys::register_module_notifier(block.raw.get()) })?;
        Ok(Self(block))
    }

    /// # Safety
    ///
    /// Only the chain of module notifiers may call this, on a `Block<B>`.
    unsafe extern "C" fn notify(
        block: *mut sys::notifier_block,
        state: c_ulong,
        _module: *mut c_void,
    ) -> c_int {
        if state == sys::module_state_MODULE_STATE_GOING as c_ulong {
            // SAFETY: By the caller's guarantee; a block is valid while it is on the chain.
            let block = unsafe { &*block.cast::<Block<B>>() };
            block.barrier.wait_for_callbacks();
        }
        sys::NOTIFY_DONE as c_int
    }
}

impl<B> Drop for UnloadNotifier<B> {
    fn drop(&mut self) {
        // SAFETY: The block is on the chain. Afterwards no call is using it.
        unsafe { sys::unregister_module_notifier(self.0.raw.get()) };
    }
}

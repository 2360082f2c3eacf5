// SPDX-License-Identifier: GPL-2.0

//! Keeping softirqs out.

use kernel::{
    prelude::*,
    sync::lock::{spinlock::SpinLockBackend, Backend, Guard, Lock},
};
use rrdma_sys as sys;

/// Creates a [`SpinLockBh`] initialiser with a lock class of its own.
#[macro_export]
macro_rules! new_spinlock_bh {
    ($inner:expr) => {
        $crate::sync::SpinLockBh::new($inner, $crate::lock_name!(), ::kernel::static_lock_class!())
    };
}

/// Names a lock class by its place in the source. Lockdep wants one address for the name, but each
/// module that instantiates generic code would have its own copy of a constant.
#[macro_export]
macro_rules! lock_name {
    () => {{
        static NAME: &::kernel::str::CStr = ::kernel::optional_name!();
        *::core::hint::black_box(&NAME)
    }};
}

/// Whether the caller can take a [`SpinLockBh`]: not in a hard interrupt, nor with interrupts off.
#[inline]
pub fn can_lock_bh() -> bool {
    // SAFETY: Both only read the state of this CPU.
    unsafe { !sys::in_hardirq() && !sys::irqs_disabled() }
}

/// A spinlock that process context shares with softirqs.
pub type SpinLockBh<T> = Lock<T, SpinLockBhBackend>;

/// The guard of a [`SpinLockBh`].
pub type SpinLockBhGuard<'a, T> = Guard<'a, T, SpinLockBhBackend>;

/// The backend of a [`SpinLockBh`].
pub struct SpinLockBhBackend;

// SAFETY: A `spinlock_t` ensures mutual exclusion, and the default `relock` calls `lock`.
unsafe impl Backend for SpinLockBhBackend {
    type State = sys::spinlock_t;
    type GuardState = ();

    #[inline]
    unsafe fn init(ptr: *mut Self::State, name: *const c_char, key: *mut sys::lock_class_key) {
        // SAFETY: The state is the same, and so are the caller's obligations.
        unsafe { SpinLockBackend::init(ptr, name, key) }
    }

    #[inline]
    unsafe fn lock(ptr: *mut Self::State) {
        // SAFETY: The caller guarantees that the lock is initialised.
        unsafe { sys::spin_lock_bh(ptr) }
    }

    #[inline]
    unsafe fn try_lock(ptr: *mut Self::State) -> Option<()> {
        // SAFETY: The caller guarantees that the lock is initialised.
        (unsafe { sys::spin_trylock_bh(ptr) } != 0).then_some(())
    }

    #[inline]
    unsafe fn unlock(ptr: *mut Self::State, (): &()) {
        // SAFETY: The caller guarantees that it holds the lock.
        unsafe { sys::spin_unlock_bh(ptr) }
    }

    #[inline]
    unsafe fn assert_is_held(ptr: *mut Self::State) {
        // The check is an out-of-line call that does nothing without lockdep.
        if cfg!(CONFIG_LOCKDEP) {
            // SAFETY: The caller guarantees that the lock is initialised.
            unsafe { SpinLockBackend::assert_is_held(ptr) }
        }
    }
}

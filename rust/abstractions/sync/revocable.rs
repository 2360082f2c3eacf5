// SPDX-License-Identifier: GPL-2.0

//! A value that can be destroyed while others still point to it.

use core::{marker::PhantomData, ops::Deref};
use kernel::{
    prelude::*,
    sync::atomic::{Acquire, Atomic, Full},
    task::might_sleep,
    types::Opaque,
};
use rrdma_sys as sys;

/// No more guards are given out. The bits below count the guards.
const REVOKING: u32 = 1 << 30;
/// The value has been dropped.
const REVOKED: u32 = 1 << 31;

/// Lends a value to any context until it is revoked.
///
/// Unlike [`kernel::revocable::Revocable`], a borrower may sleep, and revoking waits only for the
/// borrowers of this value, not for an RCU grace period. The value is always dropped by whoever revokes it,
/// so its destructor may sleep even though softirqs borrow it.
///
/// # Invariants
///
/// `value` is initialised while `state` is below `REVOKING` or counts a guard.
#[pin_data(PinnedDrop)]
pub struct SleepableRevocable<T> {
    state: Atomic<u32>,
    #[pin]
    value: Opaque<T>,
    _owns: PhantomData<T>,
}

// SAFETY: Moving it moves the value.
unsafe impl<T: Send> Send for SleepableRevocable<T> {}
// SAFETY: Through a shared reference, any thread can borrow the value or drop it.
unsafe impl<T: Send + Sync> Sync for SleepableRevocable<T> {}

impl<T> SleepableRevocable<T> {
    /// Wraps a value.
    pub fn new<E>(value: impl PinInit<T, E>) -> impl PinInit<Self, E> {
        pin_init!(Self {
            state: Atomic::new(0),
            // SAFETY: `slot` is uninitialised and pinned, and is not used if this fails.
            value <- Opaque::try_ffi_init(|slot| unsafe { pin_init::raw_try_init(slot, value) }),
            _owns: PhantomData,
        }? E)
    }

    /// Borrows the value, unless it has been revoked. Never sleeps.
    #[inline]
    pub fn try_access(&self) -> Option<SleepableGuard<'_, T>> {
        let mut state = 0;
        while let Err(seen) = self.state.cmpxchg(state, state.wrapping_add(1), Acquire) {
            if seen >= REVOKING - 1 {
                return None;
            }
            state = seen;
        }
        // INVARIANT: The guard was counted above.
        Some(SleepableGuard(self))
    }

    /// Refuses new guards, waits for the current ones and drops the value.
    ///
    /// Whoever calls it, and however often, the value is gone when it returns.
    pub fn revoke(&self) {
        might_sleep();
        let mut state = 0;
        while let Err(seen) = self.state.cmpxchg(state, state | REVOKING, Full) {
            if seen >= REVOKING {
                return self.wait_for(REVOKED);
            }
            state = seen;
        }
        self.wait_for(REVOKING);
        // SAFETY: Only this call set `REVOKING`, so the value is still initialised, and no guard
        // exists or can be taken.
        unsafe { self.value.get().drop_in_place() };
        self.state.xchg(REVOKED, Full);
        wake(self.state.as_ptr());
    }

    fn wait_for(&self, state: u32) {
        // SAFETY: The pointer is valid throughout the call, and only read atomically.
        unsafe { sys::wait_var_equal(self.state.as_ptr(), state) }
    }

    /// Borrows the value without a guard.
    ///
    /// # Safety
    ///
    /// The value must not have been revoked, nor be revoked while the reference lives.
    pub(super) unsafe fn get_unchecked(&self) -> &T {
        // SAFETY: The value is initialised until it is revoked.
        unsafe { &*self.value.get() }
    }
}

fn wake(state: *mut u32) {
    // SAFETY: The address is only hashed, so the memory may be gone already. The callers' fully
    // ordered updates are the barrier that `wake_up_var` needs.
    unsafe { sys::wake_up_var(state.cast()) }
}

#[pinned_drop]
impl<T> PinnedDrop for SleepableRevocable<T> {
    fn drop(self: Pin<&mut Self>) {
        if self.state.load(Acquire) < REVOKING {
            // SAFETY: The value is initialised, and a guard would borrow `self`.
            unsafe { self.value.get().drop_in_place() };
        }
    }
}

/// Keeps the value of a [`SleepableRevocable`] alive.
///
/// # Invariants
///
/// The revocable's state counts this guard.
pub struct SleepableGuard<'a, T>(&'a SleepableRevocable<T>);

impl<T> Deref for SleepableGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: The value is initialised while a guard is counted.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> Drop for SleepableGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let state = self.0.state.as_ptr();
        if self.0.state.fetch_sub(1, Full) == REVOKING | 1 {
            wake(state);
        }
    }
}

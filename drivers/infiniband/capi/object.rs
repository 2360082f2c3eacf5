// SPDX-License-Identifier: GPL-2.0

//! C structures that have a Rust value behind them, and the two languages' ways to fail.

use core::{mem::MaybeUninit, ptr::NonNull, slice};
use kernel::{alloc::Flags, prelude::*};

/// A pointer to a C structure, whose users agree by the contract on who may touch it when.
#[repr(transparent)]
pub(crate) struct Ptr<C>(pub(crate) *mut C);

// SAFETY: It is only an address. Each use of it has its own reason.
unsafe impl<C> Send for Ptr<C> {}
// SAFETY: As above.
unsafe impl<C> Sync for Ptr<C> {}

/// A C structure that stands for a verbs object.
///
/// # Safety
///
/// All zeros must be a valid value of it.
pub(crate) unsafe trait Object: Sized {
    /// What is behind it.
    type Inner: Send + Sync;
}

#[repr(C)]
struct Whole<C: Object> {
    raw: C,
    inner: C::Inner,
}

/// A zeroed C structure that has its address, and nothing behind it yet.
///
/// # Invariants
///
/// Owns the `KBox` that the pointer came from, in which `raw` is initialised.
pub(crate) struct Blank<C: Object>(NonNull<MaybeUninit<Whole<C>>>);

impl<C: Object> Blank<C> {
    pub(crate) fn new() -> Result<Self> {
        Self::with_flags(GFP_KERNEL)
    }

    pub(crate) fn with_flags(flags: Flags) -> Result<Self> {
        let whole = KBox::<Whole<C>>::new_uninit(flags)?;
        let this = Self(NonNull::from(KBox::leak(whole)));
        // SAFETY: The memory is ours, and begins with room for a `C`.
        unsafe { this.as_ptr().write_bytes(0, 1) };
        Ok(this)
    }

    pub(crate) fn as_ptr(&self) -> *mut C {
        self.0.as_ptr().cast()
    }

    /// Sets fields. Whoever has been given the address must not be using it yet.
    pub(crate) fn fill(&mut self, fill: impl FnOnce(&mut C)) {
        // SAFETY: By the invariant.
        fill(unsafe { &mut *self.as_ptr() });
    }

    /// Hands it over, until [`destroy`].
    pub(crate) fn finish(self, inner: C::Inner) -> *mut C {
        let whole = self.0.as_ptr().cast::<Whole<C>>();
        core::mem::forget(self);
        // SAFETY: The memory is ours.
        unsafe { (&raw mut (*whole).inner).write(inner) };
        whole.cast()
    }
}

impl<C: Object> Drop for Blank<C> {
    fn drop(&mut self) {
        // SAFETY: By the invariant.
        drop(unsafe { KBox::from_raw(self.0.as_ptr()) });
    }
}

/// # Safety
///
/// `raw` must be from [`Blank::finish`], and not be destroyed during `'a`.
pub(crate) unsafe fn inner<'a, C: Object + 'a>(raw: *const C) -> &'a C::Inner {
    // SAFETY: By the caller's guarantee.
    unsafe { &(*raw.cast::<Whole<C>>()).inner }
}

/// Drops the Rust value, which ends the callbacks that use the C structure, and then frees that.
///
/// # Safety
///
/// `raw` must be from [`Blank::finish`], and its user must be done with it.
pub(crate) unsafe fn destroy<C: Object>(raw: *mut C) {
    let whole = raw.cast::<Whole<C>>();
    // SAFETY: By the caller's guarantee.
    unsafe {
        (&raw mut (*whole).inner).drop_in_place();
        drop(KBox::from_raw(whole.cast::<MaybeUninit<Whole<C>>>()));
    }
}

/// An array that C gives as a pointer, which is null if it is empty, and a count.
///
/// # Safety
///
/// That many elements must be there, aligned, and not change during `'a`.
pub(crate) unsafe fn array<'a, T>(first: *const T, count: impl TryInto<usize>) -> Result<&'a [T]> {
    match count.try_into().map_err(|_| EINVAL)? {
        0 => Ok(&[]),
        _ if first.is_null() => Err(EINVAL),
        // SAFETY: By the caller's guarantee.
        count => Ok(unsafe { slice::from_raw_parts(first, count) }),
    }
}

/// Gives 0, or a negative errno.
pub(crate) fn errno(call: impl FnOnce() -> Result) -> c_int {
    call().map_or_else(Error::to_errno, |()| 0)
}

/// Gives the pointer, or an `ERR_PTR`.
pub(crate) fn err_ptr<C>(call: impl FnOnce() -> Result<*mut C>) -> *mut C {
    call().unwrap_or_else(Error::to_ptr)
}

/// The name that `rdma resource` is to show for a caller.
///
/// # Safety
///
/// It must be the `KBUILD_MODNAME` of a module that destroys its objects before it goes.
pub(crate) unsafe fn module_name(caller: *const c_char) -> &'static CStr {
    // SAFETY: By the caller's guarantee.
    unsafe { CStr::from_char_ptr(caller) }
}

// SPDX-License-Identifier: GPL-2.0

//! Errors, and the two ways in which a verb reports them. Both set `errno`.

use crate::sys;
use std::{ffi::c_int, ptr};

#[derive(Clone, Copy)]
pub(crate) struct Errno(c_int);

pub(crate) type Result<T = ()> = std::result::Result<T, Errno>;

pub(crate) const EBUSY: Errno = Errno(sys::EBUSY as c_int);
pub(crate) const EINVAL: Errno = Errno(sys::EINVAL as c_int);
pub(crate) const ENOENT: Errno = Errno(sys::ENOENT as c_int);
pub(crate) const ENOMEM: Errno = Errno(sys::ENOMEM as c_int);
pub(crate) const ENOSPC: Errno = Errno(sys::ENOSPC as c_int);
pub(crate) const EOPNOTSUPP: Errno = Errno(sys::EOPNOTSUPP as c_int);

impl Errno {
    /// That of the system call which has just failed.
    pub(crate) fn last() -> Self {
        // SAFETY: Every thread has an `errno`.
        Self(unsafe { *sys::__errno_location() })
    }

    fn raise(self) -> c_int {
        // SAFETY: Every thread has an `errno`.
        unsafe { *sys::__errno_location() = self.0 };
        self.0
    }
}

/// Reads the status of a command of libibverbs.
pub(crate) fn check(status: c_int) -> Result {
    match status {
        0 => Ok(()),
        errno => Err(Errno(errno)),
    }
}

pub(crate) fn require(condition: bool, otherwise: Errno) -> Result {
    condition.then_some(()).ok_or(otherwise)
}

/// Runs a verb that returns 0 or an errno.
#[inline]
pub(crate) fn status(verb: impl FnOnce() -> Result) -> c_int {
    verb().map_or_else(Errno::raise, |()| 0)
}

/// Runs a verb that returns an object or null.
pub(crate) fn pointer<T>(verb: impl FnOnce() -> Result<*mut T>) -> *mut T {
    verb().unwrap_or_else(|errno| {
        errno.raise();
        ptr::null_mut()
    })
}

// SPDX-License-Identifier: GPL-2.0

//! Keeping a module loaded while its code can run.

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

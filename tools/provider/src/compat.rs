// SPDX-License-Identifier: GPL-2.0

//! The commands of libibverbs that have gained a parameter since rdma-core 56, as they were then.
//!
//! Each new parameter is optional, and gets null. `build.rs` sets `since_abi_N` if the private ABI is
//! N or later. Since rdma-core 57, that number is the release that last changed the ABI.
//!
//! # Safety
//!
//! Each function asks what the command of the same name asks.

#![allow(clippy::too_many_arguments)]

use crate::sys;
use std::ffi::c_int;

pub(crate) unsafe fn ibv_cmd_get_context(
    context: *mut sys::verbs_context,
    command: *mut sys::ibv_get_context,
    command_size: usize,
    response: *mut sys::ib_uverbs_get_context_resp,
    response_size: usize,
) -> c_int {
    // SAFETY: By the caller's guarantee.
    unsafe {
        sys::ibv_cmd_get_context(
            context,
            command,
            command_size,
            // The files that prove a process's capabilities.
            #[cfg(since_abi_57)]
            std::ptr::null_mut(),
            response,
            response_size,
        )
    }
}

pub(crate) unsafe fn ibv_cmd_create_cq_ex(
    context: *mut sys::ibv_context,
    attributes: *const sys::ibv_cq_init_attr_ex,
    cq: *mut sys::verbs_cq,
    command: *mut sys::ibv_create_cq_ex,
    command_size: usize,
    response: *mut sys::ib_uverbs_ex_create_cq_resp,
    response_size: usize,
    flags: u32,
) -> c_int {
    // SAFETY: By the caller's guarantee.
    unsafe {
        sys::ibv_cmd_create_cq_ex(
            context,
            attributes,
            // Memory of the provider's own for the ring.
            #[cfg(since_abi_59)]
            std::ptr::null_mut(),
            cq,
            command,
            command_size,
            response,
            response_size,
            flags,
        )
    }
}

pub(crate) unsafe fn ibv_cmd_create_qp_ex2(
    context: *mut sys::ibv_context,
    qp: *mut sys::verbs_qp,
    init: *mut sys::ibv_qp_init_attr_ex,
    command: *mut sys::ibv_create_qp_ex,
    command_size: usize,
    response: *mut sys::ib_uverbs_ex_create_qp_resp,
    response_size: usize,
) -> c_int {
    // SAFETY: By the caller's guarantee.
    unsafe {
        sys::ibv_cmd_create_qp_ex2(
            context,
            qp,
            init,
            command,
            command_size,
            response,
            response_size,
            // More attributes for the ioctl.
            #[cfg(since_abi_64)]
            std::ptr::null_mut(),
        )
    }
}

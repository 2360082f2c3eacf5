// SPDX-License-Identifier: GPL-2.0

//! XRC domains, and what only their SRQs and their receiving QPs can do.

use crate::{
    error::{check, require, status, EINVAL},
    object::Object,
    sys,
};
use std::ffi::c_int;

type Xrcd = Object<sys::verbs_xrcd>;

/// A QP of type `IBV_QPT_XRC_RECV`. Nothing is posted to it, so it has no rings.
pub(crate) type Target = Object<sys::verbs_qp>;

pub(crate) unsafe extern "C" fn open_xrcd(
    context: *mut sys::ibv_context,
    init: *mut sys::ibv_xrcd_init_attr,
) -> *mut sys::ibv_xrcd {
    let (mut command, mut response) = Default::default();
    Xrcd::create(|xrcd| {
        // SAFETY: By the verb's contract, and the buffers have the stated sizes.
        check(unsafe {
            sys::ibv_cmd_open_xrcd(
                context,
                xrcd,
                size_of::<sys::verbs_xrcd>() as c_int,
                init,
                &mut command,
                size_of_val(&command),
                &mut response,
                size_of_val(&response),
            )
        })
    })
}

pub(crate) unsafe extern "C" fn close_xrcd(xrcd: *mut sys::ibv_xrcd) -> c_int {
    // SAFETY: By the verb's contract.
    unsafe { Xrcd::release(xrcd, sys::ibv_cmd_close_xrcd(xrcd.cast())) }
}

pub(crate) unsafe extern "C" fn open_qp(
    context: *mut sys::ibv_context,
    attributes: *mut sys::ibv_qp_open_attr,
) -> *mut sys::ibv_qp {
    let (mut command, mut response) = Default::default();
    Target::create(|qp| {
        // SAFETY: By the verb's contract, and the buffers have the stated sizes.
        check(unsafe {
            sys::ibv_cmd_open_qp(
                context,
                qp,
                size_of::<sys::verbs_qp>() as c_int,
                attributes,
                &mut command,
                size_of_val(&command),
                &mut response,
                size_of_val(&response),
            )
        })
    })
}

pub(crate) unsafe extern "C" fn get_srq_num(srq: *mut sys::ibv_srq, number: *mut u32) -> c_int {
    let srq = srq.cast::<sys::verbs_srq>();
    // SAFETY: By the verb's contract. Each of our SRQs begins with a `verbs_srq`.
    status(|| unsafe {
        require((*srq).srq_type == sys::IBV_SRQT_XRC, EINVAL).map(|()| *number = (*srq).srq_num)
    })
}

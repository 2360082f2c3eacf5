// SPDX-License-Identifier: GPL-2.0

//! Draining a QP.

use crate::{c, object::inner};

/// # Safety
///
/// By the contract, for both objects.
unsafe fn drain(qp: *mut c::ib_qp, cq: *mut c::ib_cq) {
    // SAFETY: By the caller's guarantee.
    let (qp, cq) = unsafe { (inner(qp), inner(cq).polled()) };
    // It fails only if the device has gone, and then no completion is left to wait for.
    let _ = qp.core.drain_to(cq);
}

#[no_mangle]
unsafe extern "C" fn ib_drain_sq(qp: *mut c::ib_qp) {
    // SAFETY: By the contract.
    unsafe { drain(qp, (*qp).send_cq) }
}

#[no_mangle]
unsafe extern "C" fn ib_drain_rq(qp: *mut c::ib_qp) {
    // SAFETY: By the contract.
    unsafe { drain(qp, (*qp).recv_cq) }
}

/// A handler of the sends may post a receive, so the two halves are not one step.
#[no_mangle]
unsafe extern "C" fn ib_drain_qp(qp: *mut c::ib_qp) {
    // SAFETY: By the contract.
    unsafe {
        ib_drain_sq(qp);
        ib_drain_rq(qp);
    }
}

declared_in_c!(ib_drain_sq, ib_drain_rq, ib_drain_qp);

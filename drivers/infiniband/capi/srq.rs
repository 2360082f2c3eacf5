// SPDX-License-Identifier: GPL-2.0

//! `struct ib_srq`.

use crate::{
    c,
    object::{destroy, err_ptr, inner, Blank, Object},
};
use kernel::{prelude::*, sync::Arc};
use rrdma_core::verbs::{Listener, Srq, SrqEvent};

// SAFETY: It is plain data.
unsafe impl Object for c::ib_srq {
    type Inner = Srq;
}

/// An SRQ's only event is that of its limit, and C is given no way to set one.
struct NoEvents;

impl Listener<SrqEvent> for NoEvents {
    fn notify(&self, _: SrqEvent) {}
}

/// The inline `ib_create_srq` only looks whether the device has this operation.
pub(crate) unsafe extern "C" fn has_srqs(
    _: *mut c::ib_srq,
    _: *mut c::ib_srq_init_attr,
    _: *mut c::ib_udata,
) -> c_int {
    EOPNOTSUPP.to_errno()
}

#[no_mangle]
unsafe extern "C" fn ib_create_srq_user(
    raw_pd: *mut c::ib_pd,
    init: *mut c::ib_srq_init_attr,
    _: *mut c::ib_usrq_object,
    _: *mut c::ib_udata,
) -> *mut c::ib_srq {
    // SAFETY: By the contract.
    let (pd, init) = unsafe { (inner(raw_pd), &*init) };
    err_ptr(|| {
        if init.srq_type != c::IB_SRQT_BASIC {
            return Err(EOPNOTSUPP);
        }
        let listener = Arc::new(NoEvents, GFP_KERNEL)?;
        let core =
            pd.consumer
                .create_srq(&pd.core, init.attr.max_wr, init.attr.max_sge, listener)?;
        let mut blank = Blank::<c::ib_srq>::new()?;
        blank.fill(|srq| {
            (srq.device, srq.pd) = (pd.device.as_ptr(), raw_pd);
            (srq.event_handler, srq.srq_context) = (init.event_handler, init.srq_context);
        });
        Ok(blank.finish(core))
    })
}

#[no_mangle]
unsafe extern "C" fn ib_destroy_srq_user(srq: *mut c::ib_srq, _: *mut c::ib_udata) -> c_int {
    // SAFETY: By the contract.
    unsafe { destroy(srq) };
    0
}

declared_in_c!(ib_create_srq_user, ib_destroy_srq_user);

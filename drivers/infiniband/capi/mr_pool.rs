// SPDX-License-Identifier: GPL-2.0

//! The lists of spare MRs that hang from a `struct ib_qp`.

use crate::{
    c,
    mr::{ib_alloc_mr, ib_dereg_mr_user},
    object::{errno, inner},
};
use core::{mem::offset_of, ptr};
use kernel::{error::from_err_ptr, prelude::*};

/// Where `qp_entry` is. It shares a union with a field that only user space's regions have.
const ENTRY: usize = offset_of!(c::ib_mr, __bindgen_anon_1);

#[no_mangle]
unsafe extern "C" fn ib_mr_pool_get(qp: *mut c::ib_qp, list: *mut c::list_head) -> *mut c::ib_mr {
    // SAFETY: By the contract, the list holds only MRs. The lock covers it.
    unsafe {
        let _lists = inner(qp).mr_lists.lock();
        let entry = (*list).next;
        if entry == list {
            return ptr::null_mut();
        }
        c::list_del(entry);
        entry.byte_sub(ENTRY).cast()
    }
}

#[no_mangle]
unsafe extern "C" fn ib_mr_pool_put(qp: *mut c::ib_qp, list: *mut c::list_head, mr: *mut c::ib_mr) {
    // SAFETY: As above.
    unsafe {
        let _lists = inner(qp).mr_lists.lock();
        c::list_add(mr.byte_add(ENTRY).cast(), list);
    }
}

#[no_mangle]
unsafe extern "C" fn ib_mr_pool_init(
    qp: *mut c::ib_qp,
    list: *mut c::list_head,
    count: c_int,
    kind: c::ib_mr_type,
    segments: u32,
    _metadata_segments: u32,
) -> c_int {
    errno(|| {
        // SAFETY: By the contract.
        (0..count).try_for_each(|_| unsafe {
            let mr = from_err_ptr(ib_alloc_mr((*qp).pd, kind, segments))
                .inspect_err(|_| ib_mr_pool_destroy(qp, list))?;
            ib_mr_pool_put(qp, list, mr);
            Ok(())
        })
    })
}

#[no_mangle]
unsafe extern "C" fn ib_mr_pool_destroy(qp: *mut c::ib_qp, list: *mut c::list_head) {
    // SAFETY: By the contract.
    unsafe {
        while let Some(mr) = ptr::NonNull::new(ib_mr_pool_get(qp, list)) {
            ib_dereg_mr_user(mr.as_ptr(), ptr::null_mut());
        }
    }
}

declared_in_c!(
    ib_mr_pool_get,
    ib_mr_pool_put,
    ib_mr_pool_init,
    ib_mr_pool_destroy
);

// SPDX-License-Identifier: GPL-2.0

//! What belongs to a protection domain: regions, windows and address handles.

use crate::{
    error::check,
    object::{Extended, Object},
    sys,
};
use std::{
    ffi::{c_int, c_void},
    ptr,
};

type Mr = Object<sys::verbs_mr>;
type Mw = Object<sys::ibv_mw>;
/// With the number that a WQE names it by.
pub(crate) type Ah = Object<sys::ibv_ah, u32>;

pub(crate) unsafe extern "C" fn reg_mr(
    pd: *mut sys::ibv_pd,
    address: *mut c_void,
    len: usize,
    iova: u64,
    access: c_int,
) -> *mut sys::ibv_mr {
    let (mut command, mut response) = Default::default();
    Mr::create(|mr| {
        // SAFETY: By the verb's contract, and the buffers have the stated sizes.
        check(unsafe {
            sys::ibv_cmd_reg_mr(
                pd,
                address,
                len,
                iova,
                access,
                mr,
                &mut command,
                size_of_val(&command),
                &mut response,
                size_of_val(&response),
            )
        })
    })
}

pub(crate) unsafe extern "C" fn reg_dmabuf_mr(
    pd: *mut sys::ibv_pd,
    offset: u64,
    len: usize,
    iova: u64,
    fd: c_int,
    access: c_int,
) -> *mut sys::ibv_mr {
    Mr::create(|mr| {
        // SAFETY: By the verb's contract. There are no attributes of the driver's.
        check(unsafe {
            sys::ibv_cmd_reg_dmabuf_mr(pd, offset, len, iova, fd, access, mr, ptr::null_mut())
        })
    })
}

pub(crate) unsafe extern "C" fn rereg_mr(
    mr: *mut sys::verbs_mr,
    flags: c_int,
    pd: *mut sys::ibv_pd,
    address: *mut c_void,
    len: usize,
    access: c_int,
) -> c_int {
    let (mut command, mut response) = Default::default();
    // SAFETY: By the verb's contract, and the buffers have the stated sizes.
    unsafe {
        sys::ibv_cmd_rereg_mr(
            mr,
            flags as u32,
            address,
            len,
            address.addr() as u64,
            access,
            pd,
            &mut command,
            size_of_val(&command),
            &mut response,
            size_of_val(&response),
        )
    }
}

pub(crate) unsafe extern "C" fn dereg_mr(mr: *mut sys::verbs_mr) -> c_int {
    // SAFETY: By the verb's contract.
    unsafe { Mr::release(mr, sys::ibv_cmd_dereg_mr(mr)) }
}

pub(crate) unsafe extern "C" fn alloc_mw(
    pd: *mut sys::ibv_pd,
    kind: sys::ibv_mw_type,
) -> *mut sys::ibv_mw {
    let (mut command, mut response) = Default::default();
    Mw::create(|mw| {
        // SAFETY: By the verb's contract, and the buffers have the stated sizes.
        check(unsafe {
            sys::ibv_cmd_alloc_mw(
                pd,
                kind,
                mw,
                &mut command,
                size_of_val(&command),
                &mut response,
                size_of_val(&response),
            )
        })
    })
}

pub(crate) unsafe extern "C" fn dealloc_mw(mw: *mut sys::ibv_mw) -> c_int {
    // SAFETY: By the verb's contract.
    unsafe { Mw::release(mw, sys::ibv_cmd_dealloc_mw(mw)) }
}

pub(crate) unsafe extern "C" fn create_ah(
    pd: *mut sys::ibv_pd,
    attributes: *mut sys::ibv_ah_attr,
) -> *mut sys::ibv_ah {
    let mut response = Extended::<_, sys::rxe_create_ah_resp>::default();
    Ah::create(|ah| {
        // SAFETY: By the verb's contract, and the buffer has the stated size.
        check(unsafe {
            sys::ibv_cmd_create_ah(pd, ah, attributes, response.as_ptr(), response.size())
        })?;
        Ok(response.driver.ah_num)
    })
}

pub(crate) unsafe extern "C" fn destroy_ah(ah: *mut sys::ibv_ah) -> c_int {
    // SAFETY: By the verb's contract.
    unsafe { Ah::release(ah, sys::ibv_cmd_destroy_ah(ah)) }
}

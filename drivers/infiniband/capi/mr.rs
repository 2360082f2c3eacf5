// SPDX-License-Identifier: GPL-2.0

//! `struct ib_mr`, for fast registration.

use crate::{
    c,
    object::{destroy, err_ptr, inner, Blank, Object},
    scatter,
};
use kernel::{error::from_result, prelude::*};
use rrdma_abstractions::alloc::MAY_FAIL;
use rrdma_core::verbs::FastMr;

pub(crate) struct Mr {
    core: FastMr,
    dma_key: u32,
}

// SAFETY: It is plain data.
unsafe impl Object for c::ib_mr {
    type Inner = Mr;
}

#[no_mangle]
pub(crate) unsafe extern "C" fn ib_alloc_mr(
    raw_pd: *mut c::ib_pd,
    kind: c::ib_mr_type,
    segments: u32,
) -> *mut c::ib_mr {
    // SAFETY: By the contract.
    let pd = unsafe { inner(raw_pd) };
    err_ptr(|| {
        if !matches!(kind, c::IB_MR_TYPE_MEM_REG | c::IB_MR_TYPE_SG_GAPS) {
            return Err(EINVAL);
        }
        let core = pd.consumer.create_fast_mr(&pd.core, segments)?;
        let mut blank = Blank::<c::ib_mr>::with_flags(GFP_KERNEL | MAY_FAIL)?;
        blank.fill(|mr| {
            (mr.device, mr.pd, mr.type_) = (pd.device.as_ptr(), raw_pd, kind);
            (mr.lkey, mr.rkey, mr.res.id) = (core.key(0), core.key(0), core.id());
        });
        Ok(blank.finish(Mr {
            core,
            dma_key: pd.dma.key(),
        }))
    })
}

#[no_mangle]
pub(crate) unsafe extern "C" fn ib_dereg_mr_user(mr: *mut c::ib_mr, _: *mut c::ib_udata) -> c_int {
    // SAFETY: By the contract.
    unsafe { destroy(mr) };
    0
}

/// It takes whole elements, wherever they begin and end, so the size of a page means nothing.
#[no_mangle]
unsafe extern "C" fn ib_map_mr_sg(
    raw: *mut c::ib_mr,
    list: *mut c::scatterlist,
    count: c_int,
    offset: *mut c_uint,
    page_size: c_uint,
) -> c_int {
    // SAFETY: By the contract. The offset is optional.
    let (mr, offset) = unsafe { (inner(raw), offset.as_mut()) };
    from_result(|| {
        // SAFETY: By the contract.
        let mut pieces = unsafe { scatter::mapped(list, count.try_into()?) };
        let (address, len) = pieces.next().ok_or(EINVAL)?;
        let skipped = offset.as_deref().copied().unwrap_or(0);
        let first = (
            address.wrapping_add(skipped.into()),
            len.checked_sub(skipped).ok_or(EINVAL)?,
        );
        let mapped = mr
            .core
            .map(mr.dma_key, Iterator::chain(core::iter::once(first), pieces));
        if mapped.elements == 0 {
            return Err(ENOMEM);
        }
        offset.into_iter().for_each(|offset| *offset = 0);
        // SAFETY: By the contract.
        unsafe {
            ((*raw).iova, (*raw).length, (*raw).page_size) = (first.0, mapped.len, page_size)
        };
        Ok(c_int::try_from(mapped.elements)?)
    })
}

declared_in_c!(ib_alloc_mr, ib_dereg_mr_user, ib_map_mr_sg);

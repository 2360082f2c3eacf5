// SPDX-License-Identifier: GPL-2.0

//! `struct rdma_rw_ctx`: a [`Transfer`] as a chain of C work requests, which its user can extend.
//!
//! A context always has the form of `map`: two arrays from `kmalloc`, with `nr_ops` requests.

use crate::{c, device::Device, object::inner, post::post_send, scatter};
use core::ptr;
use kernel::{error::from_result, prelude::*};
use rrdma_core::verbs::{Remote, Sge, Transfer};

/// # Safety
///
/// By the contract, for the context and the QP.
unsafe fn init(
    context: *mut c::rdma_rw_ctx,
    qp: *mut c::ib_qp,
    (pieces, most): (impl Iterator<Item = (u64, u32)>, u32),
    remote: Remote,
    direction: c::dma_data_direction,
) -> c_int {
    // SAFETY: By the caller's guarantee.
    let qp = unsafe { inner(qp) };
    from_result(|| {
        let mut sges = KVec::<Sge>::with_capacity(most as usize, GFP_KERNEL)?;
        for (addr, len) in pieces {
            match sges
                .last_mut()
                .filter(|last| last.addr.wrapping_add(last.len.into()) == addr)
            {
                Some(last) => last.len = last.len.checked_add(len).ok_or(EINVAL)?,
                None => sges.push(
                    Sge {
                        addr,
                        len,
                        key: qp.dma_key,
                    },
                    GFP_KERNEL,
                )?,
            }
        }
        let is_read = direction != c::DMA_TO_DEVICE;
        let parts = Transfer {
            is_read,
            local: &sges,
            remote,
        }
        .parts(&qp.core);
        let count = c_int::try_from(parts.len())
            .ok()
            .filter(|&count| count != 0)
            .ok_or(EINVAL)?;
        let mut wrs = KVec::with_capacity(parts.len(), GFP_KERNEL)?;
        for part in parts {
            let wr = c::ib_send_wr {
                sg_list: part.local.as_ptr().cast_mut().cast(),
                num_sge: part.local.len().try_into()?,
                opcode: if is_read {
                    c::IB_WR_RDMA_READ
                } else {
                    c::IB_WR_RDMA_WRITE
                },
                ..Default::default()
            };
            wrs.push_within_capacity(c::ib_rdma_wr {
                wr,
                remote_addr: part.remote.addr,
                rkey: part.remote.key,
            })?;
        }
        let ((sges, ..), (wrs, len, _)) = (sges.into_raw_parts(), wrs.into_raw_parts());
        // SAFETY: By the caller's guarantee, and `wrs` has `len` elements.
        unsafe {
            for index in 1..len {
                (*wrs.add(index).sub(1)).wr.next = wrs.add(index).cast();
            }
            (*context).nr_ops = count as u32;
            (*context).__bindgen_anon_1.map.sges = sges.cast();
            (*context).__bindgen_anon_1.map.wrs = wrs;
        }
        Ok(count)
    })
}

/// It can be done twice, as it can in C to a context of one request.
///
/// # Safety
///
/// `init` must have succeeded on it, and its requests have completed. Any context will do.
unsafe fn free(context: *mut c::rdma_rw_ctx) {
    // SAFETY: By the caller's guarantee. Neither array is empty, so both are from `kmalloc`.
    unsafe {
        let map = &raw mut (*context).__bindgen_anon_1.map;
        c::kfree((&raw mut (*map).sges).replace(ptr::null_mut()).cast());
        c::kfree((&raw mut (*map).wrs).replace(ptr::null_mut()).cast());
    }
}

#[no_mangle]
unsafe extern "C" fn rdma_rw_ctx_init(
    context: *mut c::rdma_rw_ctx,
    qp: *mut c::ib_qp,
    _port: u32,
    list: *mut c::scatterlist,
    count: u32,
    offset: u32,
    addr: u64,
    key: u32,
    direction: c::dma_data_direction,
) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        init(
            context,
            qp,
            (scatter::unmapped(list, count, offset), count),
            Remote { addr, key },
            direction,
        )
    }
}

#[no_mangle]
unsafe extern "C" fn rdma_rw_ctx_init_bvec(
    context: *mut c::rdma_rw_ctx,
    qp: *mut c::ib_qp,
    _port: u32,
    bvecs: *const c::bio_vec,
    count: u32,
    iter: c::bvec_iter,
    addr: u64,
    key: u32,
    direction: c::dma_data_direction,
) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        init(
            context,
            qp,
            (scatter::of_bvecs(bvecs, iter), count),
            Remote { addr, key },
            direction,
        )
    }
}

#[no_mangle]
unsafe extern "C" fn rdma_rw_ctx_destroy(
    context: *mut c::rdma_rw_ctx,
    _: *mut c::ib_qp,
    _: u32,
    _: *mut c::scatterlist,
    _: u32,
    _: c::dma_data_direction,
) {
    // SAFETY: By the contract.
    unsafe { free(context) }
}

#[no_mangle]
unsafe extern "C" fn rdma_rw_ctx_destroy_bvec(
    context: *mut c::rdma_rw_ctx,
    _: *mut c::ib_qp,
    _: u32,
    _: *const c::bio_vec,
    _: u32,
    _: c::dma_data_direction,
) {
    // SAFETY: By the contract.
    unsafe { free(context) }
}

/// The last request leads on to `then`, or else completes to `cqe`.
#[no_mangle]
unsafe extern "C" fn rdma_rw_ctx_wrs(
    context: *mut c::rdma_rw_ctx,
    _: *mut c::ib_qp,
    _port: u32,
    cqe: *mut c::ib_cqe,
    then: *mut c::ib_send_wr,
) -> *mut c::ib_send_wr {
    // SAFETY: By the contract, `init` has succeeded on it, and so it has a request.
    unsafe {
        let first = (*context).__bindgen_anon_1.map.wrs;
        let last = &mut (*first.add((*context).nr_ops as usize).sub(1)).wr;
        last.next = then;
        if then.is_null() {
            last.__bindgen_anon_1.wr_cqe = cqe;
            last.send_flags |= c::IB_SEND_SIGNALED;
        }
        first.cast()
    }
}

#[no_mangle]
unsafe extern "C" fn rdma_rw_ctx_post(
    context: *mut c::rdma_rw_ctx,
    qp: *mut c::ib_qp,
    port: u32,
    cqe: *mut c::ib_cqe,
    then: *mut c::ib_send_wr,
) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        post_send(
            qp,
            rdma_rw_ctx_wrs(context, qp, port, cqe, then),
            &mut ptr::null(),
        )
    }
}

/// How many requests a transfer of that many pages can take.
#[no_mangle]
unsafe extern "C" fn rdma_rw_mr_factor(
    device: *mut c::ib_device,
    _port: u32,
    pages: c_uint,
) -> c_uint {
    // SAFETY: By the contract.
    let device = unsafe { Device::from_raw(device) };
    pages.div_ceil(device.core.attributes().limits.sges.max(1))
}

/// No context needs a registration or an invalidation besides its own request.
#[no_mangle]
unsafe extern "C" fn rdma_rw_max_send_wr(
    _: *mut c::ib_device,
    _port: u32,
    contexts: c_uint,
    _flags: u32,
) -> c_uint {
    contexts
}

declared_in_c!(
    rdma_rw_ctx_init,
    rdma_rw_ctx_init_bvec,
    rdma_rw_ctx_destroy,
    rdma_rw_ctx_destroy_bvec,
    rdma_rw_ctx_wrs,
    rdma_rw_ctx_post,
    rdma_rw_mr_factor,
    rdma_rw_max_send_wr,
);

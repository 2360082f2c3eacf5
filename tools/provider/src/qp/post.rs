// SPDX-License-Identifier: GPL-2.0

//! `ibv_post_send`, and `ibv_bind_mw`, which posts one request.

use super::{
    send::{SendQueue, Wqe},
    Qp,
};
use crate::{
    error::{require, status, Result, EINVAL},
    object::{array, post_list},
    sys::{self, ibv_send_wr},
};
use std::{ffi::c_int, ptr};

const ATOMIC_SIZE: u64 = 8;

/// Fills in what a request of a connected QP says besides its data.
///
/// # Safety
///
/// The request must be valid, with the operands of its opcode.
#[inline]
unsafe fn operands(wqe: &mut Wqe<'_>, request: &ibv_send_wr, list: &[sys::ibv_sge]) -> Result {
    // SAFETY: By the caller's guarantee.
    unsafe {
        match request.opcode {
            sys::IBV_WR_RDMA_WRITE
            | sys::IBV_WR_RDMA_WRITE_WITH_IMM
            | sys::IBV_WR_RDMA_READ
            | sys::IBV_WR_ATOMIC_WRITE => {
                wqe.remote(request.wr.rdma.rkey, request.wr.rdma.remote_addr)
            }
            sys::IBV_WR_ATOMIC_CMP_AND_SWP | sys::IBV_WR_ATOMIC_FETCH_AND_ADD => {
                let (at, room) = (
                    request.wr.atomic,
                    list.iter().map(|sge| u64::from(sge.length)),
                );
                require(
                    at.remote_addr % ATOMIC_SIZE == 0 && room.sum::<u64>() >= ATOMIC_SIZE,
                    EINVAL,
                )?;
                wqe.atomic(at.rkey, at.remote_addr, at.compare_add, at.swap)
            }
            sys::IBV_WR_BIND_MW => {
                let bind = &request.__bindgen_anon_2.bind_mw;
                require(list.is_empty(), EINVAL)?;
                wqe.bind(bind.mw, bind.rkey, &bind.bind_info)
            }
            // The kernel completes an opcode that it does not know with an error.
            _ => Ok(()),
        }
    }
}

/// # Safety
///
/// The request must be valid for a QP of that kind.
#[inline]
unsafe fn draft(queue: &mut SendQueue, kind: sys::ibv_qp_type, request: &ibv_send_wr) -> Result {
    queue.draft(
        request.wr_id,
        request.opcode,
        request.send_flags,
        // SAFETY: By the caller's guarantee.
        |wqe| unsafe {
            require(request.num_sge as usize <= wqe.max_sges(), EINVAL)?;
            let list = array(request.sg_list, request.num_sge as usize);
            wqe.immediate(request.__bindgen_anon_1.imm_data)?;
            match (kind, request.opcode) {
                (sys::IBV_QPT_UD, sys::IBV_WR_SEND | sys::IBV_WR_SEND_WITH_IMM) => {
                    let to = request.wr.ud;
                    wqe.destination(to.ah, to.remote_qpn, to.remote_qkey)?;
                }
                (sys::IBV_QPT_UD, sys::IBV_WR_BIND_MW) => return Err(EINVAL),
                (sys::IBV_QPT_XRC_SEND, _) => {
                    wqe.srq(request.qp_type.xrc.remote_srqn)?;
                    operands(wqe, request, list)?;
                }
                _ => operands(wqe, request, list)?,
            }
            let piece = |sge: &sys::ibv_sge| {
                (
                    ptr::with_exposed_provenance(sge.addr as usize),
                    sge.length as usize,
                )
            };
            match request.send_flags & sys::IBV_SEND_INLINE {
                0 => wqe.gather(list),
                _ => wqe.inline(list.iter().map(piece)),
            }
        },
    )
}

/// Posts the requests from `next` on, up to the first that fails.
///
/// # Safety
///
/// The QP must be live, and the requests valid.
#[inline]
unsafe fn post(qp: *mut sys::ibv_qp, next: &mut *mut ibv_send_wr) -> Result {
    // SAFETY: By the caller's guarantee.
    let (kind, state) = unsafe { ((*qp).qp_type, (*qp).state) };
    require(kind != sys::IBV_QPT_XRC_RECV, EINVAL)?;
    // SAFETY: Every other kind of QP has queues.
    let mut queue = unsafe { Qp::state(qp).sends.lock() };
    queue.check_ready(state)?;
    let (first, mut drafted) = (*next, Ok(()));
    // SAFETY: By the caller's guarantee.
    while let (Ok(()), Some(request)) = (drafted, unsafe { next.as_ref() }) {
        // SAFETY: By the caller's guarantee.
        drafted = unsafe { draft(&mut queue, kind, request) }.map(|()| *next = request.next);
    }
    let doorbell = queue.publish();
    drop(queue);
    doorbell().inspect_err(|_| *next = first).and(drafted)
}

pub(crate) unsafe extern "C" fn post_send(
    qp: *mut sys::ibv_qp,
    first: *mut ibv_send_wr,
    bad: *mut *mut ibv_send_wr,
) -> c_int {
    // SAFETY: By the verb's contract.
    unsafe { post_list(first, bad, |next| post(qp, next)) }
}

pub(crate) unsafe extern "C" fn bind_mw(
    qp: *mut sys::ibv_qp,
    window: *mut sys::ibv_mw,
    bind: *mut sys::ibv_mw_bind,
) -> c_int {
    // SAFETY: By the verb's contract.
    let (bind, old_key) = unsafe { (*bind, (*window).rkey) };
    // A window of type 1 takes the next variant of its key, which is the low byte.
    let new_key = (old_key & !0xff) | (old_key.wrapping_add(1) & 0xff);
    let mut request = ibv_send_wr {
        wr_id: bind.wr_id,
        opcode: sys::IBV_WR_BIND_MW,
        send_flags: bind.send_flags,
        ..Default::default()
    };
    request.__bindgen_anon_2.bind_mw.mw = window;
    request.__bindgen_anon_2.bind_mw.rkey = new_key;
    request.__bindgen_anon_2.bind_mw.bind_info = bind.bind_info;
    status(|| {
        require(
            bind.bind_info.mw_access_flags & sys::IBV_ACCESS_ZERO_BASED == 0,
            EINVAL,
        )?;
        // SAFETY: By the verb's contract, and the request is complete.
        unsafe { post(qp, &mut &raw mut request).map(|()| (*window).rkey = new_key) }
    })
}

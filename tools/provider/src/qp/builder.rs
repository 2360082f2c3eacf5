// SPDX-License-Identifier: GPL-2.0

//! `ibv_wr_start` to `ibv_wr_complete`: building requests a call at a time, and posting all or none.
//!
//! By the contract of each call in between, its thread has started such a batch.

use super::{
    send::{SendQueue, Wqe},
    Qp,
};
use crate::{
    error::{status, Result, EINVAL, ENOSPC},
    object::array,
    sys::{self, ibv_qp_ex},
};
use std::ffi::{c_int, c_void};

/// Takes a step, unless an earlier one has failed.
///
/// # Safety
///
/// This thread must have started a batch on the QP.
#[inline]
unsafe fn step(qp: *mut ibv_qp_ex, step: impl FnOnce(&mut SendQueue) -> Result) {
    let step = |queue: &mut SendQueue| {
        if queue.failure.is_none() {
            queue.failure = step(queue).err();
        }
    };
    // SAFETY: By the caller's guarantee.
    unsafe { Qp::state(qp).sends.with(step) };
}

/// Begins a request.
///
/// # Safety
///
/// As for [`step`].
#[inline]
unsafe fn build(qp: *mut ibv_qp_ex, opcode: u32, fill: impl FnOnce(&mut Wqe<'_>) -> Result) {
    // SAFETY: By the caller's guarantee.
    unsafe {
        let (id, flags) = ((*qp).wr_id, (*qp).wr_flags);
        step(qp, |queue| queue.draft(id, opcode, flags, fill));
    }
}

/// Gives the last request its data. This interface says `ENOSPC` if that is too much.
///
/// # Safety
///
/// As for [`step`].
#[inline]
unsafe fn set_data(qp: *mut ibv_qp_ex, set: impl FnOnce(&mut Wqe<'_>) -> Result) {
    // SAFETY: By the caller's guarantee.
    unsafe { step(qp, |queue| queue.amend(|wqe| set(wqe).map_err(|_| ENOSPC))) }
}

/// Makes a call of the interface from its arguments, and what it does with them.
macro_rules! call {
    (|$qp:ident $(, $name:ident: $kind:ty)*| $body:expr) => {{
        unsafe extern "C" fn call($qp: *mut ibv_qp_ex $(, $name: $kind)*) {
            // SAFETY: By the verb's contract.
            unsafe { $body }
        }
        Some(call)
    }};
}

unsafe extern "C" fn start(qp: *mut ibv_qp_ex) {
    // SAFETY: By the verb's contract, the QP lives until the batch has ended.
    let (sends, state) = unsafe { (&Qp::state(qp).sends, (*qp).qp_base.state) };
    let Ok(()) = sends.begin(|queue| {
        queue.failure = queue.check_ready(state).err();
        Ok::<_, std::convert::Infallible>(())
    });
}

unsafe extern "C" fn complete(qp: *mut ibv_qp_ex) -> c_int {
    status(|| {
        // SAFETY: By the verb's contract.
        let mut queue = unsafe { Qp::state(qp).sends.end() }.ok_or(EINVAL)?;
        if let Some(failure) = queue.failure {
            queue.discard();
            return Err(failure);
        }
        let doorbell = queue.publish();
        drop(queue);
        doorbell()
    })
}

unsafe extern "C" fn abort(qp: *mut ibv_qp_ex) {
    // SAFETY: By the verb's contract.
    if let Some(mut queue) = unsafe { Qp::state(qp).sends.end() } {
        queue.discard();
    }
}

pub(super) fn install(to: &mut ibv_qp_ex) {
    to.wr_start = Some(start);
    to.wr_complete = Some(complete);
    to.wr_abort = Some(abort);

    to.wr_send = call!(|qp| build(qp, sys::IBV_WR_SEND, |_| Ok(())));
    to.wr_send_imm =
        call!(|qp, imm: u32| build(qp, sys::IBV_WR_SEND_WITH_IMM, |wqe| wqe.immediate(imm)));
    to.wr_send_inv =
        call!(|qp, key: u32| build(qp, sys::IBV_WR_SEND_WITH_INV, |wqe| wqe.immediate(key)));
    to.wr_local_inv =
        call!(|qp, key: u32| build(qp, sys::IBV_WR_LOCAL_INV, |wqe| wqe.immediate(key)));
    to.wr_rdma_read = call!(|qp, key: u32, at: u64| {
        build(qp, sys::IBV_WR_RDMA_READ, |wqe| wqe.remote(key, at))
    });
    to.wr_rdma_write = call!(|qp, key: u32, at: u64| {
        build(qp, sys::IBV_WR_RDMA_WRITE, |wqe| wqe.remote(key, at))
    });
    to.wr_rdma_write_imm = call!(|qp, key: u32, at: u64, imm: u32| {
        build(qp, sys::IBV_WR_RDMA_WRITE_WITH_IMM, |wqe| {
            wqe.remote(key, at).and(wqe.immediate(imm))
        })
    });
    to.wr_atomic_cmp_swp = call!(|qp, key: u32, at: u64, compare: u64, swap: u64| {
        build(qp, sys::IBV_WR_ATOMIC_CMP_AND_SWP, |wqe| {
            wqe.atomic(key, at, compare, swap)
        })
    });
    to.wr_atomic_fetch_add = call!(|qp, key: u32, at: u64, add: u64| {
        build(qp, sys::IBV_WR_ATOMIC_FETCH_AND_ADD, |wqe| {
            wqe.atomic(key, at, add, 0)
        })
    });
    to.wr_atomic_write = call!(|qp, key: u32, at: u64, word: *const c_void| {
        build(qp, sys::IBV_WR_ATOMIC_WRITE, |wqe| {
            wqe.remote(key, at)
                .and(wqe.inline([(word.cast(), size_of::<u64>())]))
        })
    });
    to.wr_flush = call!(|qp, key: u32, at: u64, len: usize, kind: u8, level: u8| {
        build(qp, sys::IBV_WR_FLUSH, |wqe| {
            wqe.flush(key, at, len, kind, level)
        })
    });
    to.wr_bind_mw = call!(|qp,
                           mw: *mut sys::ibv_mw,
                           key: u32,
                           to: *const sys::ibv_mw_bind_info| {
        build(qp, sys::IBV_WR_BIND_MW, |wqe| wqe.bind(mw, key, &*to))
    });

    to.wr_set_ud_addr = call!(|qp, ah: *mut sys::ibv_ah, peer: u32, qkey: u32| {
        step(qp, |queue| {
            queue.amend(|wqe| wqe.destination(ah, peer, qkey))
        })
    });
    to.wr_set_xrc_srqn =
        call!(|qp, number: u32| step(qp, |queue| queue.amend(|wqe| wqe.srq(number))));
    to.wr_set_sge = call!(|qp, lkey: u32, addr: u64, length: u32| {
        let list = [sys::ibv_sge { addr, length, lkey }];
        set_data(qp, |wqe| wqe.gather(&list[..usize::from(length != 0)]))
    });
    to.wr_set_sge_list = call!(|qp, len: usize, list: *const sys::ibv_sge| {
        set_data(qp, |wqe| wqe.gather(array(list, len)))
    });
    to.wr_set_inline_data = call!(|qp, start: *mut c_void, len: usize| {
        set_data(qp, |wqe| wqe.inline([(start.cast_const().cast(), len)]))
    });
    to.wr_set_inline_data_list = call!(|qp, len: usize, list: *const sys::ibv_data_buf| {
        let piece = |buffer: &sys::ibv_data_buf| (buffer.addr.cast_const().cast(), buffer.length);
        set_data(qp, |wqe| wqe.inline(array(list, len).iter().map(piece)))
    });
}

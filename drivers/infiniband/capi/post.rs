// SPDX-License-Identifier: GPL-2.0

//! Chains of work requests.

use crate::{
    c,
    object::{array, errno, inner},
};
use core::{iter, mem::offset_of};
use kernel::{prelude::*, static_assert};
use rrdma_core::verbs::{Operation, Register, Remote, SendWork, Sge};

static_assert!(size_of::<Sge>() == size_of::<c::ib_sge>());
static_assert!(offset_of!(Sge, addr) == offset_of!(c::ib_sge, addr));
static_assert!(offset_of!(Sge, len) == offset_of!(c::ib_sge, length));
static_assert!(offset_of!(Sge, key) == offset_of!(c::ib_sge, lkey));

/// C has another errno for a queue that is full.
fn in_c(error: Error) -> Error {
    if error == ENOSPC {
        ENOMEM
    } else {
        error
    }
}

/// # Safety
///
/// `wr` must be the front of the structure that its opcode calls for, and be valid for `'a`.
unsafe fn translate<'a>(wr: *const c::ib_send_wr) -> Result<SendWork<'a>> {
    // SAFETY: By the caller's guarantee. An `ib_sge` is laid out as an `Sge`.
    unsafe {
        let remote = || {
            let wr = &*wr.cast::<c::ib_rdma_wr>();
            Remote {
                addr: wr.remote_addr,
                key: wr.rkey,
            }
        };
        let atomic = || {
            let wr = &*wr.cast::<c::ib_atomic_wr>();
            (
                Remote {
                    addr: wr.remote_addr,
                    key: wr.rkey,
                },
                wr.compare_add,
                wr.swap,
            )
        };
        let imm = || Some((*wr).ex.imm_data.to_ne_bytes());
        let operation = match (*wr).opcode {
            c::IB_WR_SEND => Operation::Send { imm: None },
            c::IB_WR_SEND_WITH_IMM => Operation::Send { imm: imm() },
            c::IB_WR_SEND_WITH_INV => Operation::SendInvalidate {
                key: (*wr).ex.invalidate_rkey,
            },
            c::IB_WR_RDMA_WRITE => Operation::Write {
                to: remote(),
                imm: None,
            },
            c::IB_WR_RDMA_WRITE_WITH_IMM => Operation::Write {
                to: remote(),
                imm: imm(),
            },
            c::IB_WR_RDMA_READ => Operation::Read { from: remote() },
            c::IB_WR_ATOMIC_CMP_AND_SWP => {
                let (at, compare, swap) = atomic();
                Operation::CompareSwap { at, compare, swap }
            }
            c::IB_WR_ATOMIC_FETCH_AND_ADD => {
                let (at, add, _) = atomic();
                Operation::FetchAdd { at, add }
            }
            c::IB_WR_LOCAL_INV => Operation::Invalidate {
                key: (*wr).ex.invalidate_rkey,
            },
            c::IB_WR_REG_MR => {
                let wr = &*wr.cast::<c::ib_reg_wr>();
                // Users set the address themselves, after they have mapped the memory.
                Operation::Register(Register {
                    key: wr.key,
                    iova: (*wr.mr).iova,
                    access: wr.access as u32,
                })
            }
            _ => return Err(EINVAL),
        };
        let sges = match operation {
            // Users leave the list of these as it happens to be.
            Operation::Register(_) | Operation::Invalidate { .. } => &[],
            _ => array((*wr).sg_list.cast::<Sge>(), (*wr).num_sge)?,
        };
        let has = |flag| (*wr).send_flags & flag != 0;
        let mut work = SendWork::new((*wr).__bindgen_anon_1.wr_id, operation, sges);
        work.signaled = has(c::IB_SEND_SIGNALED);
        work.solicited = has(c::IB_SEND_SOLICITED);
        work.fence = has(c::IB_SEND_FENCE);
        (!has(c::IB_SEND_INLINE)).then_some(work).ok_or(EINVAL)
    }
}

/// A request that has been posted can complete on another CPU at once, and then be freed. So each
/// link is read before its request is posted.
pub(crate) unsafe extern "C" fn post_send(
    qp: *mut c::ib_qp,
    first: *const c::ib_send_wr,
    unposted: *mut *const c::ib_send_wr,
) -> c_int {
    let (mut latest, mut next) = (first, first);
    let chain = iter::from_fn(|| {
        // SAFETY: By the contract.
        (!next.is_null()).then(|| unsafe {
            (latest, next) = (next, (*next).next);
            translate(latest)
        })
    });
    // SAFETY: By the contract.
    let Err(stop) = unsafe { inner(qp) }.core.post_sends(chain) else {
        return 0;
    };
    // SAFETY: By the contract.
    unsafe { unposted.write(latest) };
    in_c(stop.error).to_errno()
}

/// # Safety
///
/// By the contract of `ib_post_recv`.
unsafe fn post_receives(
    mut wr: *const c::ib_recv_wr,
    unposted: *mut *const c::ib_recv_wr,
    post: impl Fn(u64, &[Sge]) -> Result,
) -> c_int {
    // SAFETY: By the caller's guarantee. An `ib_sge` is laid out as an `Sge`.
    errno(|| unsafe {
        while !wr.is_null() {
            let next = (*wr).next;
            array((*wr).sg_list.cast::<Sge>(), (*wr).num_sge)
                .and_then(|sges| post((*wr).__bindgen_anon_1.wr_id, sges))
                .inspect_err(|_| unposted.write(wr))
                .map_err(in_c)?;
            wr = next;
        }
        Ok(())
    })
}

pub(crate) unsafe extern "C" fn post_recv(
    qp: *mut c::ib_qp,
    first: *const c::ib_recv_wr,
    unposted: *mut *const c::ib_recv_wr,
) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        post_receives(first, unposted, |id, sges| {
            inner(qp).core.post_receive(id, sges)
        })
    }
}

pub(crate) unsafe extern "C" fn post_srq_recv(
    srq: *mut c::ib_srq,
    first: *const c::ib_recv_wr,
    unposted: *mut *const c::ib_recv_wr,
) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        post_receives(first, unposted, |id, sges| {
            inner(srq).post_receive(id, sges)
        })
    }
}

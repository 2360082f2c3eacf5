// SPDX-License-Identifier: GPL-2.0

//! Chains of work requests.
//!
//! iSER keeps requests and their lists in packed structures, so nothing here is taken to be aligned.

use crate::{
    c,
    object::{array, errno, inner},
};
use core::{iter, mem::offset_of, ptr::NonNull};
use kernel::{prelude::*, static_assert};
use rrdma_core::verbs::{Destination, Operation, QpType, Register, Remote, SendWork, Sge};
use rrdma_wire::Qpn;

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

/// The longest list that is copied for being misaligned. No device takes a longer one.
const MAX_COPIED: usize = 32;

/// The SGEs of a request.
#[derive(Clone, Copy)]
struct List {
    first: *const Sge,
    count: c_int,
}

impl List {
    /// An `ib_sge` is laid out as an `Sge`.
    fn new(first: *mut c::ib_sge, count: c_int) -> Self {
        let first = first.cast();
        Self { first, count }
    }

    fn of_send(wr: &c::ib_send_wr) -> Self {
        match wr.opcode {
            // Users leave the list of these as it happens to be.
            c::IB_WR_REG_MR | c::IB_WR_LOCAL_INV => Self::new(core::ptr::null_mut(), 0),
            _ => Self::new(wr.sg_list, wr.num_sge),
        }
    }

    fn is_aligned(self) -> bool {
        self.count == 0 || self.first.is_aligned()
    }

    /// Calls `post` with the elements, or with a copy of them.
    ///
    /// # Safety
    ///
    /// The elements must be there.
    unsafe fn with(self, post: impl FnOnce(&[Sge]) -> Result) -> Result {
        if self.is_aligned() {
            // SAFETY: By the caller's guarantee.
            return post(unsafe { array(self.first, self.count) }?);
        }
        let mut room = [Sge::default(); MAX_COPIED];
        let copy = room.get_mut(..self.count.try_into()?).ok_or(EINVAL)?;
        for (index, sge) in copy.iter_mut().enumerate() {
            // SAFETY: By the caller's guarantee.
            *sge = unsafe { self.first.add(index).read_unaligned() };
        }
        post(copy)
    }
}

/// # Safety
///
/// `raw` must be the front of the structure that its opcode and the type of QP call for.
unsafe fn translate(kind: QpType, raw: *const c::ib_send_wr, sges: &[Sge]) -> Result<SendWork<'_>> {
    // SAFETY: By the caller's guarantee.
    unsafe {
        let wr = raw.read_unaligned();
        let remote = || {
            let wr = raw.cast::<c::ib_rdma_wr>().read_unaligned();
            Remote {
                addr: wr.remote_addr,
                key: wr.rkey,
            }
        };
        let atomic = || {
            let wr = raw.cast::<c::ib_atomic_wr>().read_unaligned();
            (
                Remote {
                    addr: wr.remote_addr,
                    key: wr.rkey,
                },
                wr.compare_add,
                wr.swap,
            )
        };
        let imm = || Some(wr.ex.imm_data.to_ne_bytes());
        let operation = match wr.opcode {
            c::IB_WR_SEND | c::IB_WR_SEND_WITH_IMM if kind == QpType::Ud => {
                let datagram = raw.cast::<c::ib_ud_wr>().read_unaligned();
                let to = Destination {
                    address: inner(NonNull::new(datagram.ah).ok_or(EINVAL)?.as_ptr()).number,
                    qp: Qpn::new(datagram.remote_qpn),
                    qkey: datagram.remote_qkey,
                };
                let imm = imm().filter(|_| wr.opcode == c::IB_WR_SEND_WITH_IMM);
                Operation::Datagram { to, imm }
            }
            c::IB_WR_SEND => Operation::Send { imm: None },
            c::IB_WR_SEND_WITH_IMM => Operation::Send { imm: imm() },
            c::IB_WR_SEND_WITH_INV => Operation::SendInvalidate {
                key: wr.ex.invalidate_rkey,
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
                key: wr.ex.invalidate_rkey,
            },
            c::IB_WR_REG_MR => {
                let wr = raw.cast::<c::ib_reg_wr>().read_unaligned();
                // Users set the address themselves, after they have mapped the memory.
                Operation::Register(Register {
                    key: wr.key,
                    iova: (*wr.mr).iova,
                    access: wr.access as u32,
                })
            }
            _ => return Err(EINVAL),
        };
        let has = |flag| wr.send_flags & flag != 0;
        let mut work = SendWork::new(wr.__bindgen_anon_1.wr_id, operation, sges);
        work.signaled = has(c::IB_SEND_SIGNALED);
        work.solicited = has(c::IB_SEND_SOLICITED);
        work.fence = has(c::IB_SEND_FENCE);
        (!has(c::IB_SEND_INLINE)).then_some(work).ok_or(EINVAL)
    }
}

/// A request that has been posted can complete on another CPU at once, and then be freed. So each
/// link is read before its request is posted.
///
/// A request with a misaligned list is posted by itself, between the parts of the chain around it.
pub(crate) unsafe extern "C" fn post_send(
    qp: *mut c::ib_qp,
    first: *const c::ib_send_wr,
    unposted: *mut *const c::ib_send_wr,
) -> c_int {
    let mut next = first;
    // SAFETY: By the contract. Only aligned lists are borrowed.
    errno(|| unsafe {
        let qp = &inner(qp).core;
        while !next.is_null() {
            let (mut latest, wr) = (next, next.read_unaligned());
            let outcome = if List::of_send(&wr).is_aligned() {
                let chain = iter::from_fn(|| {
                    let wr = (!next.is_null()).then(|| next.read_unaligned())?;
                    let list = Some(List::of_send(&wr)).filter(|list| list.is_aligned())?;
                    (latest, next) = (next, wr.next);
                    Some(
                        array(list.first, list.count)
                            .and_then(|sges| translate(qp.kind(), latest, sges)),
                    )
                });
                qp.post_sends(chain).map_err(|stop| stop.error)
            } else {
                next = wr.next;
                List::of_send(&wr).with(|sges| qp.post_send(&translate(qp.kind(), latest, sges)?))
            };
            outcome
                .inspect_err(|_| unposted.write(latest))
                .map_err(in_c)?;
        }
        Ok(())
    })
}

/// # Safety
///
/// By the contract of `ib_post_recv`.
unsafe fn post_receives(
    mut wr: *const c::ib_recv_wr,
    unposted: *mut *const c::ib_recv_wr,
    post: impl Fn(u64, &[Sge]) -> Result,
) -> c_int {
    // SAFETY: By the caller's guarantee.
    errno(|| unsafe {
        while !wr.is_null() {
            let request = wr.read_unaligned();
            List::new(request.sg_list, request.num_sge)
                .with(|sges| post(request.__bindgen_anon_1.wr_id, sges))
                .inspect_err(|_| unposted.write(wr))
                .map_err(in_c)?;
            wr = request.next;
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

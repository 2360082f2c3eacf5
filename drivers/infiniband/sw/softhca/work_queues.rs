// SPDX-License-Identifier: GPL-2.0

//! Send and receive queues, with the WQEs of `rdma_user_rxe.h`.
//!
//! A WQE is copied once, and only the copy is looked at. The fields in which rxe keeps its own
//! progress are never read. The kernel's own queue pairs post the same WQEs to the same rings.

use crate::{
    limits::LIMITS,
    ring::{Consumer, Producer, Ring},
};
use core::mem::offset_of;
use kernel::prelude::*;
use rrdma_abstractions::{mm::Backing, uapi};
use rrdma_core::verbs::SendWork;
use rrdma_transport::{
    Bind, Data, Destination, Operation, Reason, RecvRequest, Register, Remote, SendRequest, Sge,
    Status,
};
use rrdma_wire::{Feth, Qpn};
use zerocopy::FromZeros;
use zerocopy_derive::Immutable;

/// `enum ibv_send_flags`.
const FENCE: u32 = 1 << 0;
const SIGNALED: u32 = 1 << 1;
const SOLICITED: u32 = 1 << 2;
const INLINE: u32 = 1 << 3;

/// `IB_WR_REG_MR`, which only the kernel can post.
const REGISTER: u32 = 0x20;

/// A larger send costs too much itself to gain by waiting for others.
const SMALL_SEND: u32 = 1024;

/// `struct rxe_dma_info`, which the SGEs or the inline data follow.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct Buffers {
    /// Of inline data. The provider gets it wrong for a list of SGEs.
    len: u32,
    _progress: [u32; 2],
    sges: u32,
    _more_progress: [u32; 2],
}

/// The front of a send WQE.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct Request {
    id: u64,
    /// For XRC. In the rxe ABI it is reserved.
    srq: u32,
    opcode: u32,
    flags: u32,
    imm: [u8; 4],
    /// A union, which the opcode selects a member of.
    operands: [u64; 4],
}

/// `struct rxe_send_wqe`.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct SendWqe {
    request: Request,
    _progress: [u64; 16],
    buffers: Buffers,
}

/// `struct rxe_recv_wqe`.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct RecvWqe {
    id: u64,
    _reserved: u64,
    buffers: Buffers,
}

kernel::static_assert!(size_of::<SendWqe>() == 208 && size_of::<RecvWqe>() == 40);

/// An operand that is two 32-bit fields.
#[inline]
fn split(word: u64) -> [u32; 2] {
    zerocopy::transmute!(word)
}

fn join(halves: [u32; 2]) -> u64 {
    zerocopy::transmute!(halves)
}

impl Request {
    fn new(work: &SendWork<'_>) -> Result<Self> {
        let rdma = |at: Remote| [at.addr, join([at.key, 0]), 0, 0];
        let atomic = |at: Remote, first, second| [at.addr, first, second, join([at.key, 0])];
        // A key to invalidate takes the place of immediate data.
        let mut key = None;
        let (opcode, imm, operands) = match work.operation {
            Operation::Write { to, imm } => (uapi::IB_UVERBS_WR_RDMA_WRITE, imm, rdma(to)),
            Operation::Send { imm } => (uapi::IB_UVERBS_WR_SEND, imm, [0; 4]),
            Operation::Datagram { to, imm } => (
                uapi::IB_UVERBS_WR_SEND,
                imm,
                [join([to.qp.get(), to.qkey]), join([0, to.address]), 0, 0],
            ),
            Operation::Read { from } => (uapi::IB_UVERBS_WR_RDMA_READ, None, rdma(from)),
            Operation::CompareSwap { at, compare, swap } => (
                uapi::IB_UVERBS_WR_ATOMIC_CMP_AND_SWP,
                None,
                atomic(at, compare, swap),
            ),
            Operation::FetchAdd { at, add } => (
                uapi::IB_UVERBS_WR_ATOMIC_FETCH_AND_ADD,
                None,
                atomic(at, add, 0),
            ),
            Operation::SendInvalidate { key: invalidated } => {
                key = Some(invalidated.to_ne_bytes());
                (uapi::IB_UVERBS_WR_SEND_WITH_INV, None, [0; 4])
            }
            Operation::Invalidate { key: invalidated } => {
                key = Some(invalidated.to_ne_bytes());
                (uapi::IB_UVERBS_WR_LOCAL_INV, None, [0; 4])
            }
            Operation::Register(Register { key, iova, access }) => {
                (REGISTER, None, [iova, join([key, access]), 0, 0])
            }
            // No kernel code has a use for these.
            Operation::Flush { .. }
            | Operation::AtomicWrite { .. }
            | Operation::Bind(_)
            | Operation::Negotiate(_)
            | Operation::Invalid(_) => return Err(EINVAL),
        };
        let flag = |set, flag| if set { flag } else { 0 };
        Ok(Self {
            id: work.id,
            // The form with immediate data has the next number.
            opcode: opcode | u32::from(imm.is_some()),
            flags: flag(work.signaled, SIGNALED)
                | flag(work.solicited, SOLICITED)
                | flag(work.fence, FENCE),
            imm: imm.or(key).unwrap_or_default(),
            operands,
            srq: 0,
        })
    }

    /// The address in the WQE itself is never used: with it, a user could choose the source.
    #[inline]
    fn datagram(&self) -> Operation {
        let [[qp, qkey], [_, address], ..] = self.operands.map(split);
        let to = Destination {
            address,
            qp: Qpn::new(qp),
            qkey,
        };
        match self.opcode {
            uapi::IB_UVERBS_WR_SEND => Operation::Datagram { to, imm: None },
            uapi::IB_UVERBS_WR_SEND_WITH_IMM => Operation::Datagram {
                to,
                imm: Some(self.imm),
            },
            _ => Operation::Invalid(Status::LocalQpOperation.because(Reason::BadOpcode)),
        }
    }

    #[inline]
    fn connected(&self, buffers: &Buffers, is_kernel: bool) -> Operation {
        let [addr, second, swap, fourth] = self.operands;
        let remote = |word: u64| {
            let [key, _] = split(word);
            Remote { addr, key }
        };
        let (to, at, imm) = (remote(second), remote(fourth), Some(self.imm));
        match self.opcode {
            uapi::IB_UVERBS_WR_RDMA_WRITE => Operation::Write { to, imm: None },
            uapi::IB_UVERBS_WR_RDMA_WRITE_WITH_IMM => Operation::Write { to, imm },
            uapi::IB_UVERBS_WR_SEND => Operation::Send { imm: None },
            uapi::IB_UVERBS_WR_SEND_WITH_IMM => Operation::Send { imm },
            uapi::IB_UVERBS_WR_RDMA_READ => Operation::Read { from: to },
            uapi::IB_UVERBS_WR_ATOMIC_CMP_AND_SWP => Operation::CompareSwap {
                at,
                compare: second,
                swap,
            },
            uapi::IB_UVERBS_WR_ATOMIC_FETCH_AND_ADD => Operation::FetchAdd { at, add: second },
            uapi::IB_UVERBS_WR_SEND_WITH_INV => Operation::SendInvalidate {
                key: u32::from_ne_bytes(self.imm),
            },
            uapi::IB_UVERBS_WR_LOCAL_INV => Operation::Invalidate {
                key: u32::from_ne_bytes(self.imm),
            },
            uapi::IB_UVERBS_WR_ATOMIC_WRITE => Operation::AtomicWrite { to },
            uapi::IB_UVERBS_WR_FLUSH => {
                let ([_, key], [placement, selectivity, ..]) = (split(second), swap.to_ne_bytes());
                Operation::Flush {
                    at: Remote { addr, key },
                    // The provider leaves the operand for the length empty.
                    len: buffers.len,
                    how: Feth {
                        placement,
                        selectivity,
                    },
                }
            }
            uapi::IB_UVERBS_WR_BIND_MW => {
                let [.., [region, window], [key, access]] = self.operands.map(split);
                Operation::Bind(Bind {
                    window,
                    variant: key as u8,
                    region,
                    addr,
                    len: second,
                    access,
                })
            }
            REGISTER if is_kernel => {
                let [key, access] = split(second);
                Operation::Register(Register {
                    key,
                    iova: addr,
                    access,
                })
            }
            _ => Operation::Invalid(Status::LocalQpOperation.because(Reason::BadOpcode)),
        }
    }
}

impl Buffers {
    fn of(list: &[Sge]) -> Self {
        Self {
            sges: list.len() as u32,
            ..Self::new_zeroed()
        }
    }
}

/// Puts SGEs after a WQE of type `W`.
#[inline]
fn write_list<W>(ring: &Ring, slot: u32, list: &[Sge]) -> Result {
    list.iter().zip(0..).try_for_each(|(sge, index)| {
        let raw = uapi::rxe_sge {
            addr: sge.addr,
            length: sge.len,
            lkey: sge.key,
        };
        ring.store(slot, size_of::<W>().saturating_add(list_len(index)), raw)
    })
}

#[inline]
fn list_len(sges: u32) -> usize {
    size_of::<uapi::rxe_sge>().saturating_mul(sges as usize)
}

/// Copies a WQE's SGEs. Returns how many there are, unless they are too many.
#[inline]
fn read_list<Wqe>(ring: &Ring, slot: u32, buffers: &Buffers, to: &mut [Sge]) -> Option<usize> {
    let to = to.get_mut(..buffers.sges as usize)?;
    for (index, sge) in (0..buffers.sges).zip(to.iter_mut()) {
        let offset = size_of::<Wqe>().wrapping_add(list_len(index));
        let raw: uapi::rxe_sge = ring.load(slot, offset).ok()?;
        (sge.addr, sge.len, sge.key) = (raw.addr, raw.length, raw.lkey);
    }
    Some(to.len())
}

pub(crate) struct SendQueue {
    pub(crate) slots: Consumer,
    signal_all: bool,
    is_datagram: bool,
    /// Whether it has a [`SendProducer`], and so no user space.
    is_kernel: bool,
}

impl SendQueue {
    pub(crate) fn new(
        depth: u32,
        sges: u32,
        inline_bytes: u32,
        signal_all: bool,
        is_datagram: bool,
        backing: Backing,
    ) -> Result<Self> {
        let size = size_of::<SendWqe>().saturating_add(list_len(sges).max(inline_bytes as usize));
        let slots = Consumer::new(Ring::new(depth, size, backing)?);
        Ok(Self {
            slots,
            signal_all,
            is_datagram,
            is_kernel: false,
        })
    }

    /// How much inline data a WQE can have.
    #[inline]
    pub(crate) fn inline_bytes(&self) -> u32 {
        let room = self
            .slots
            .ring
            .slot_size()
            .saturating_sub(size_of::<SendWqe>());
        LIMITS.inline_bytes.min(room as u32)
    }

    #[inline]
    pub(crate) fn fetch(&mut self, sges: &mut [Sge]) -> Option<SendRequest> {
        let slot = self.slots.take()?;
        self.decode(slot, sges)
    }

    /// Out of line, so that finding the ring empty costs next to nothing.
    #[inline(never)]
    fn decode(&self, slot: u32, sges: &mut [Sge]) -> Option<SendRequest> {
        let ring = &self.slots.ring;
        let wqe: Request = ring.load(slot, 0).ok()?;
        let buffers: Buffers = ring.load(slot, offset_of!(SendWqe, buffers)).ok()?;

        // The `ibv_wr_set_inline_data` calls leave the flag out.
        let len = buffers.len;
        let data = if wqe.opcode == uapi::IB_UVERBS_WR_FLUSH {
            Some(Data::Gather { count: 0 })
        } else if wqe.flags & INLINE != 0 || (buffers.sges == 0 && len != 0) {
            (len <= self.inline_bytes()).then_some(Data::Inline { slot, len })
        } else {
            read_list::<SendWqe>(ring, slot, &buffers, sges).map(|count| Data::Gather { count })
        };
        Some(SendRequest {
            id: wqe.id,
            operation: match data {
                None => Operation::Invalid(Status::LocalQpOperation.because(Reason::BadWqe)),
                Some(_) if self.is_datagram => wqe.datagram(),
                Some(_) => wqe.connected(&buffers, self.is_kernel),
            },
            data: data.unwrap_or(Data::Gather { count: 0 }),
            signaled: self.signal_all || wqe.flags & SIGNALED != 0,
            solicited: wqe.flags & SOLICITED != 0,
            fence: wqe.flags & FENCE != 0,
            srq: wqe.srq,
        })
    }

    /// Returns how many sends have not been fetched, and whether the newest can wait for more.
    ///
    /// This is only a hint, so it does not matter if the WQE changes before it is fetched.
    #[inline]
    pub(crate) fn peek(&self) -> (u32, bool) {
        let (posted, slot) = self.slots.peek();
        let ring = &self.slots.ring;
        // The kernel says by a chain what belongs together.
        let can_wait = !(self.signal_all | self.is_kernel)
            && posted <= ring.capacity() / 2
            && (ring.load::<[u32; 2]>(slot, offset_of!(SendWqe, request.opcode))).is_ok_and(
                |[opcode, flags]| {
                    opcode <= uapi::IB_UVERBS_WR_SEND_WITH_IMM
                        && flags & (SIGNALED | SOLICITED) == 0
                },
            )
            && (ring.load::<u32>(slot, offset_of!(SendWqe, buffers.len)))
                .is_ok_and(|len| len <= SMALL_SEND);
        (posted, can_wait)
    }

    /// Copies inline data from a WQE that has not been released.
    #[inline]
    pub(crate) fn read_inline(&self, slot: u32, offset: u32, to: &mut [u8]) -> Result {
        self.slots.ring.read(
            slot,
            size_of::<SendWqe>().saturating_add(offset as usize),
            to,
        )
    }
}

pub(crate) struct RecvQueue {
    pub(crate) slots: Consumer,
}

impl RecvQueue {
    pub(crate) fn new(depth: u32, sges: u32, backing: Backing) -> Result<Self> {
        let size = size_of::<RecvWqe>().saturating_add(list_len(sges));
        Ok(Self {
            slots: Consumer::new(Ring::new(depth, size, backing)?),
        })
    }

    #[inline]
    pub(crate) fn fetch(&mut self, sges: &mut [Sge]) -> Option<RecvRequest> {
        let slot = self.slots.take()?;
        let wqe: RecvWqe = self.slots.ring.load(slot, 0).ok()?;
        Some(RecvRequest {
            id: wqe.id,
            count: read_list::<RecvWqe>(&self.slots.ring, slot, &wqe.buffers, sges),
        })
    }
}

/// The end of a send queue that user space would otherwise have.
pub(crate) struct SendProducer(Producer);

impl SendProducer {
    pub(crate) fn new(queue: &mut SendQueue) -> Self {
        queue.is_kernel = true;
        Self(Producer::new(queue.slots.ring.clone()))
    }

    pub(crate) fn post(&mut self, work: &SendWork<'_>) -> Result {
        let request = Request::new(work)?;
        self.0.push(|ring, slot| {
            ring.store(slot, 0, request)?;
            ring.store(slot, offset_of!(SendWqe, buffers), Buffers::of(work.sges))?;
            write_list::<SendWqe>(ring, slot, work.sges)
        })
    }
}

/// Likewise for a receive queue.
pub(crate) struct RecvProducer(Producer);

impl RecvProducer {
    pub(crate) fn new(queue: &RecvQueue) -> Self {
        Self(Producer::new(queue.slots.ring.clone()))
    }

    pub(crate) fn post(&mut self, id: u64, sges: &[Sge]) -> Result {
        let wqe = RecvWqe {
            id,
            _reserved: 0,
            buffers: Buffers::of(sges),
        };
        self.0.push(|ring, slot| {
            ring.store(slot, 0, wqe)?;
            write_list::<RecvWqe>(ring, slot, sges)
        })
    }
}

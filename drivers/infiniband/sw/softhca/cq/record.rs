// SPDX-License-Identifier: GPL-2.0

//! A completion as user space reads it: `struct rrdma_cqe`, or as much of it as was asked for.

use crate::ring::Producer;
use core::mem::offset_of;
use kernel::prelude::*;
use rrdma_abstractions::uapi;
use rrdma_core::{
    clock::{Clock, SystemClock},
    provider::UserData,
};
use rrdma_transport::Completion;
use rrdma_wire::Qpn;
use zerocopy::FromZeros;

/// `enum ibv_wc_flags`.
const WITH_GRH: u32 = 1 << 0;
const WITH_IMM: u32 = 1 << 1;
const WITH_INV: u32 = 1 << 3;

/// The record grows in steps that keep 64-bit fields aligned.
const GROWTH: usize = 8;

/// How much of the record a queue's user knows.
#[derive(Clone, Copy)]
pub(super) struct Format(usize);

impl Format {
    /// The `struct ib_uverbs_wc` at the front, which is all that the rxe provider reads.
    pub(super) const PLAIN: Self = Self(offset_of!(uapi::rrdma_cqe, timestamp));

    /// The format of a queue that is to be stamped.
    pub(super) fn requested(user: &UserData<'_>) -> Result<Self> {
        let request: uapi::rrdma_create_cq = zerocopy::transmute!(user.request()?);
        let size = request.record_size as usize;
        if request.reserved != 0 || size <= Self::PLAIN.0 || size % GROWTH != 0 {
            return Err(EINVAL);
        }
        Ok(Self(size.min(size_of::<uapi::rrdma_cqe>())))
    }

    pub(super) fn size(self) -> usize {
        self.0
    }

    /// Adds a record, and reads only the clocks that it has room for. `ENOSPC` if the ring is full.
    #[inline]
    pub(super) fn push(self, ring: &mut Producer, qp: Qpn, completion: &Completion) -> Result {
        let mut record = record(qp, completion);
        if self.0 == Self::PLAIN.0 {
            let plain = <[u64; Self::PLAIN.0 / GROWTH]>::read_from_prefix(record.as_bytes());
            let (words, _) = plain.map_err(|_| EINVAL)?;
            return ring.push(|ring, slot| ring.store(slot, 0, words));
        }
        if self.0 > offset_of!(uapi::rrdma_cqe, wallclock_ns) {
            let stamp = SystemClock.stamp();
            (record.timestamp, record.wallclock_ns) = (stamp.ticks, stamp.wall_ns);
        } else {
            record.timestamp = SystemClock.ticks();
        }
        let known = record.as_bytes().get(..self.0).ok_or(EINVAL)?;
        ring.push(|ring, slot| ring.write(slot, 0, known))
    }
}

#[inline]
fn record(qp: Qpn, completion: &Completion) -> uapi::rrdma_cqe {
    let source = completion.source.unwrap_or_default();
    let imm = completion.imm.map(u32::from_ne_bytes);
    uapi::rrdma_cqe {
        wr_id: completion.id,
        status: completion.status.code(),
        vendor_err: completion.status.vendor_err(),
        opcode: completion.kind.code(),
        byte_len: completion.len,
        imm_data: imm.or(completion.invalidated).unwrap_or(0),
        wc_flags: completion.imm.map_or(0, |_| WITH_IMM)
            | completion.invalidated.map_or(0, |_| WITH_INV)
            | if source.has_grh { WITH_GRH } else { 0 },
        qp_num: qp.get(),
        src_qp: source.qp.get(),
        sl: source.service_level,
        slid: source.lid,
        dlid_path_bits: source.path_bits,
        pkey_index: source.pkey_index.into(),
        port_num: 1,
        ..FromZeros::new_zeroed()
    }
}

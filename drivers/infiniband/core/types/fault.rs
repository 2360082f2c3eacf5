// SPDX-License-Identifier: GPL-2.0

//! The faults that can be injected, and their names in `rrdma fault`.

use super::{Direction, QpEvent};
use rrdma_reasons::Verb;
use rrdma_transport::Status;

/// Something that a rule makes go wrong.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// A verb is refused.
    Fail(Verb),
    /// A send work request is not carried out, and completes with this status.
    Complete(Status),
    /// A QP enters the error state, and raises this event.
    Event(QpEvent),
    /// A CM message with this attribute ID is lost.
    DropCm(u16),
    /// A packet is lost, if it has this RC opcode or its like in another service.
    DropOpcode(u8),
    /// Any packet is lost.
    DropAny,
    /// Any packet that the device sends is lost.
    DropSent,
}

const NAMED: &[(&str, Fault)] = &[
    ("loc_len_err", Fault::Complete(Status::LocalLength)),
    ("loc_qp_op_err", Fault::Complete(Status::LocalQpOperation)),
    ("loc_prot_err", Fault::Complete(Status::LocalProtection)),
    ("wr_flush_err", Fault::Complete(Status::Flushed)),
    ("mw_bind_err", Fault::Complete(Status::WindowBind)),
    ("bad_resp_err", Fault::Complete(Status::BadResponse)),
    (
        "rem_inv_req_err",
        Fault::Complete(Status::RemoteInvalidRequest),
    ),
    ("rem_access_err", Fault::Complete(Status::RemoteAccess)),
    ("rem_op_err", Fault::Complete(Status::RemoteOperation)),
    ("retry_exc_err", Fault::Complete(Status::RetryExceeded)),
    (
        "rnr_retry_exc_err",
        Fault::Complete(Status::RnrRetryExceeded),
    ),
    ("qp_fatal", Fault::Event(QpEvent::Fatal)),
    ("qp_req_err", Fault::Event(QpEvent::RequestError)),
    ("qp_access_err", Fault::Event(QpEvent::AccessError)),
    ("cm_req", Fault::DropCm(0x10)),
    ("cm_mra", Fault::DropCm(0x11)),
    ("cm_rej", Fault::DropCm(0x12)),
    ("cm_rep", Fault::DropCm(0x13)),
    ("cm_rtu", Fault::DropCm(0x14)),
    ("cm_dreq", Fault::DropCm(0x15)),
    ("cm_drep", Fault::DropCm(0x16)),
    ("cm_sidr_req", Fault::DropCm(0x17)),
    ("cm_sidr_rep", Fault::DropCm(0x18)),
    ("send_first", Fault::DropOpcode(0x00)),
    ("send_middle", Fault::DropOpcode(0x01)),
    ("send_last", Fault::DropOpcode(0x02)),
    ("send_last_imm", Fault::DropOpcode(0x03)),
    ("send_only", Fault::DropOpcode(0x04)),
    ("send_only_imm", Fault::DropOpcode(0x05)),
    ("write_first", Fault::DropOpcode(0x06)),
    ("write_middle", Fault::DropOpcode(0x07)),
    ("write_last", Fault::DropOpcode(0x08)),
    ("write_last_imm", Fault::DropOpcode(0x09)),
    ("write_only", Fault::DropOpcode(0x0a)),
    ("write_only_imm", Fault::DropOpcode(0x0b)),
    ("read_request", Fault::DropOpcode(0x0c)),
    ("read_response_first", Fault::DropOpcode(0x0d)),
    ("read_response_middle", Fault::DropOpcode(0x0e)),
    ("read_response_last", Fault::DropOpcode(0x0f)),
    ("read_response_only", Fault::DropOpcode(0x10)),
    ("acknowledge", Fault::DropOpcode(0x11)),
    ("atomic_acknowledge", Fault::DropOpcode(0x12)),
    ("compare_swap", Fault::DropOpcode(0x13)),
    ("fetch_add", Fault::DropOpcode(0x14)),
    ("send_last_invalidate", Fault::DropOpcode(0x16)),
    ("send_only_invalidate", Fault::DropOpcode(0x17)),
    ("flush", Fault::DropOpcode(0x1c)),
    ("atomic_write", Fault::DropOpcode(0x1d)),
    ("cnp", Fault::DropOpcode(0x81)),
    ("selective_ack", Fault::DropOpcode(0xc0)),
    ("range_ack", Fault::DropOpcode(0xc1)),
    ("any", Fault::DropAny),
    ("sent", Fault::DropSent),
];

impl Fault {
    /// A work request is in its ring before the kernel hears of it, and a call of the CM has no device yet.
    fn all() -> impl Iterator<Item = (&'static str, Self)> {
        let can_fail = |verb: &&Verb| {
            let is_of = |prefix| verb.name().starts_with(prefix);
            **verb != Verb::Unknown && !is_of("post_") && !is_of("rdma_")
        };
        let verbs = Verb::ALL.iter().filter(can_fail);
        let verbs = verbs.map(|&verb| (verb.name(), Self::Fail(verb)));
        verbs.chain(NAMED.iter().copied())
    }

    pub(crate) fn named(kind: &[u8], what: &[u8]) -> Option<Self> {
        let is_it = |(name, fault): &(&str, Self)| {
            name.as_bytes() == what && fault.kind().as_bytes() == kind
        };
        Self::all().find(is_it).map(|(_, fault)| fault)
    }

    pub(crate) fn kind(self) -> &'static str {
        match self {
            Self::Fail(_) => "fail",
            Self::Complete(_) => "complete",
            Self::Event(_) => "event",
            Self::DropCm(_) | Self::DropOpcode(_) | Self::DropAny | Self::DropSent => "drop",
        }
    }

    pub(crate) fn what(self) -> &'static str {
        Self::all()
            .find(|&(_, fault)| fault == self)
            .map_or("", |(name, _)| name)
    }

    /// Whether it loses a packet with this opcode.
    pub fn drops(self, opcode: u8, direction: Direction) -> bool {
        const OPERATION: u8 = 0x1f;

        // The top bits are the service, except in a CNP and in our own opcodes.
        let opcode = match opcode {
            ..0x80 | 0xa0..0xc0 => opcode & OPERATION,
            _ => opcode,
        };
        match self {
            Self::DropSent => matches!(direction, Direction::Egress),
            _ => self == Self::DropAny || self == Self::DropOpcode(opcode),
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Telling the QP's owner why a request was not executed. The peer learns only the NAK's code.

use rrdma_reasons::Op;
use rrdma_wire::{FeatureOffer, Feth, Kind, Packet};

use super::error::Violation;
use super::execute::Message;
use super::{Responder, ResponderError};
use crate::memory::ATOMIC_LEN;
use crate::recv_queue::RecvQueue;
use crate::{Host, Reason, Storage, Why};

impl Responder {
    /// `packet` is the request, unless that came out of order and is no longer in hand.
    #[cold]
    #[inline(never)]
    pub(super) fn explain<S: Storage>(
        &self,
        host: &mut impl Host,
        receives: &RecvQueue<S>,
        packet: Option<&Packet<'_>>,
        error: ResponderError,
    ) -> Reason {
        let why = match error {
            // Neither is a mistake, and neither fails any work.
            ResponderError::NotResident => return Reason::MemoryUnavailable,
            ResponderError::NoMemory => return Reason::NoMemory,
            ResponderError::Access | ResponderError::ReceiveDenied => return host.explain_denial(),
            ResponderError::ReservedAddress => Why::RkeyUnknown {
                op: Op::Atomic,
                len: ATOMIC_LEN,
                addr: FeatureOffer::ADDRESS.into(),
            },
            ResponderError::NoReceive => Why::NoReceive,
            ResponderError::ReceiveMalformed => Why::ReceiveMalformed,
            ResponderError::ReceiveTooShort => {
                let before = match self.message {
                    Some(Message::Send { received }) => received,
                    _ => 0,
                };
                let room = receives.room();
                let len = packet.map_or(room.saturating_add(1), |packet| {
                    before.saturating_add(packet.payload_len())
                });
                Why::ReceiveTooShort { len, room }
            }
            ResponderError::Invalid(violation) => {
                let psn = packet.map_or(self.expected, |packet| packet.bth.psn).get();
                let why = packet.and_then(|packet| self.describe(violation, packet));
                why.unwrap_or(Why::InvalidRequest { psn })
            }
        };
        host.explain(why);
        why.reason()
    }

    fn describe(&self, violation: Violation, packet: &Packet<'_>) -> Option<Why> {
        let op = match packet.bth.opcode.kind() {
            Kind::Write | Kind::AtomicWrite => Op::Write,
            Kind::Read => Op::Read,
            Kind::CompareSwap | Kind::FetchAdd => Op::Atomic,
            Kind::Flush => match packet.feth()?.placement & !self.config.access.flush {
                Feth::PERSISTENT => Op::Persist,
                _ => Op::Flush,
            },
            _ => Op::Unknown,
        };
        Some(match violation {
            Violation::NotOffered => Why::QpLacksRight {
                op,
                right: op.right()?,
            },
            Violation::PayloadLength => Why::MtuMismatch {
                len: packet.payload_len(),
                mtu: self.path.mtu.bytes(),
            },
            Violation::NoResources => Why::NoResponderResources {
                op,
                most: self.config.max_dest_rd_atomic,
            },
            Violation::Misaligned => {
                let addr = packet.atomic().map(|operands| operands.addr);
                let addr = addr.or_else(|| Some(packet.reth()?.addr))?.into();
                Why::AtomicMisaligned { addr }
            }
            Violation::Invalidation => Why::RemoteInvalidateFailed,
            Violation::UnknownSrq => Why::UnknownSrq { srq: packet.srq()? },
            Violation::Protocol => return None,
        })
    }
}

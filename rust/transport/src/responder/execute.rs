// SPDX-License-Identifier: GPL-2.0

//! Checking and executing the request packet that is next in sequence (IBTA 9.7.4.1).
//!
//! The responder's state changes only once nothing can fail, so that a packet turned away with an
//! RNR NAK finds things as they were when it comes again.

use super::error::Violation;
use rrdma_wire::{FeatureOffer, Kind, Packet, Position};

use super::resources::{Resources, ResponseData};
use super::{Responder, ResponderError};
use crate::memory::ATOMIC_LEN;
use crate::negotiation::Negotiation;
use crate::recv_queue::RecvQueue;
use crate::{
    AccessType, Atomic, Completed, Completion, Counter, Fault, Host, Inbound, Origin, Outcome,
    Remote, Sge, Spans, Storage, MAX_MESSAGE,
};

/// A message of which some packets have been executed.
#[derive(Clone, Copy)]
pub(super) enum Message {
    Send { received: u32 },
    Write { rest: Sge, total: u32 },
}

impl Responder {
    pub(super) fn execute<S: Storage>(
        &mut self,
        host: &mut impl Host,
        receives: &mut RecvQueue<S>,
        resources: &mut Resources<S>,
        negotiation: &mut Negotiation,
        packet: &Packet<'_>,
    ) -> Result<(), ResponderError> {
        self.check_opcode_sequence(packet)?;
        if self.path.is_extended {
            self.select_srq(host, receives, packet)?;
        }
        // An offer touches no memory, so the QP's access flags and its limit on atomics do not
        // apply.
        if let Some(offer) = negotiation.offer_in(packet) {
            valid(resources.has_room())?;
            resources.find_slot().ok_or(ResponderError::NoMemory)?;
            let answer = ResponseData::Atomic(negotiation.answer(offer).word());
            resources.push(self.expected, self.msn.next(), answer);
            self.expected = self.expected.next();
            return Ok(());
        }
        self.check_operation_offered(packet)?;
        self.check_payload_length(packet)?;
        let packets = match packet.bth.opcode.kind() {
            Kind::Send => self
                .execute_send(host, receives, packet, packet.payload)
                .map(|()| 1),
            Kind::Write => self
                .execute_write(host, receives, packet, packet.payload)
                .map(|()| 1),
            Kind::Read => self.execute_read(host, resources, packet),
            Kind::Flush => self.execute_flush(host, resources, packet).map(|()| 1),
            Kind::AtomicWrite => self
                .execute_atomic_write(host, resources, packet)
                .map(|()| 1),
            _ => self.execute_atomic(host, resources, packet).map(|()| 1),
        }?;
        self.expected = self.expected.plus(packets);
        Ok(())
    }

    /// An XRC request names an SRQ of the QP's domain. While a message or a receive is under way,
    /// that is the same one.
    #[cold]
    #[inline(never)]
    fn select_srq<S: Storage>(
        &mut self,
        host: &mut impl Host,
        receives: &RecvQueue<S>,
        packet: &Packet<'_>,
    ) -> Result<(), ResponderError> {
        let srq = packet.srq().ok_or(ResponderError::PROTOCOL)?;
        valid(srq == self.srq || (self.message.is_none() && !receives.has_fetched()))?;
        self.srq = srq;
        Violation::UnknownSrq.unless(host.select_srq(srq))
    }

    /// A message starts only after the last has ended, and goes on as the kind that it started as
    /// (C9-81).
    #[inline]
    pub(super) fn check_opcode_sequence(&self, packet: &Packet<'_>) -> Result<(), ResponderError> {
        let opcode = packet.bth.opcode;
        let starts = opcode.position().starts();
        valid(match self.message {
            None => starts,
            Some(Message::Send { .. }) => !starts && opcode.kind() == Kind::Send,
            Some(Message::Write { .. }) => !starts && opcode.kind() == Kind::Write,
        })
    }

    /// The operation is implemented, and the QP's access flags enable it (IBTA 9.7.4.1.4).
    #[inline]
    pub(super) fn check_operation_offered(
        &self,
        packet: &Packet<'_>,
    ) -> Result<(), ResponderError> {
        let access = self.config.access;
        Violation::NotOffered.unless(match packet.bth.opcode.kind() {
            Kind::Send => true,
            Kind::Write | Kind::AtomicWrite => access.write,
            Kind::Flush => access.flush != 0,
            Kind::Read => access.read,
            Kind::CompareSwap | Kind::FetchAdd => access.atomic,
            _ => false,
        })
    }

    /// Only the end of a message is shorter than the MTU, and only a whole message is empty (C9-92,
    /// C9-93).
    #[inline]
    pub(super) fn check_payload_length(&self, packet: &Packet<'_>) -> Result<(), ResponderError> {
        let (len, mtu) = (packet.payload_len(), self.path.mtu.bytes());
        Violation::PayloadLength.unless(match packet.bth.opcode.position() {
            Position::First | Position::Middle => len == mtu,
            Position::Last => len != 0 && len <= mtu,
            Position::Only => len <= mtu,
        })
    }

    /// There is somewhere to remember another READ or atomic (C9-86).
    pub(super) fn check_resources<S: Storage>(
        &self,
        resources: &mut Resources<S>,
    ) -> Result<(), ResponderError> {
        Violation::NoResources
            .unless(self.config.max_dest_rd_atomic != 0 && resources.has_room())?;
        resources.find_slot().ok_or(ResponderError::NoMemory)
    }

    pub(super) fn execute_send<S: Storage, H: Host>(
        &mut self,
        host: &mut H,
        receives: &mut RecvQueue<S>,
        packet: &Packet<'_>,
        payload: &(impl Inbound<H> + ?Sized),
    ) -> Result<(), ResponderError> {
        let offset = match self.message {
            Some(Message::Send { received }) => received,
            _ => 0,
        };
        let (id, room) = check_receive(host, receives)?;
        let received = offset.saturating_add(payload.size());
        if received > room {
            return Err(ResponderError::ReceiveTooShort);
        }
        let spans = receives.spans(offset, payload.size());
        if let Err(fault) = spans.fill(host, AccessType::Receive, payload) {
            if fault == Fault::NotResident && !packet.bth.opcode.position().ends() {
                announce_rest(host, receives.spans(offset, room.saturating_sub(offset)));
            }
            return Err(ResponderError::local(fault));
        }
        if let Some(key) = packet.invalidate() {
            host.invalidate(key, Origin::Remote)
                .map_err(|_| ResponderError::Invalid(Violation::Invalidation))?;
        }

        let ends = packet.bth.opcode.position().ends();
        self.message = (!ends).then_some(Message::Send { received });
        if ends {
            host.count(Counter::SendReceived);
            receives.complete(host, &arrival(id, Completed::Recv, received, packet));
        }
        Ok(())
    }

    pub(super) fn execute_write<S: Storage, H: Host>(
        &mut self,
        host: &mut H,
        receives: &mut RecvQueue<S>,
        packet: &Packet<'_>,
        payload: &(impl Inbound<H> + ?Sized),
    ) -> Result<(), ResponderError> {
        let (target, total) = match (packet.reth(), self.message) {
            (Some(reth), _) => (Sge::from(reth), reth.len),
            (None, Some(Message::Write { rest, total })) => (rest, total),
            _ => return Err(ResponderError::PROTOCOL),
        };
        let position = packet.bth.opcode.position();
        check_write_length(position, payload.size(), target.len)?;
        // A range that goes wrong further on must change no memory at all.
        if position == Position::First {
            host.check(target, AccessType::RemoteWrite)
                .map_err(ResponderError::remote)?;
        }
        let receive = packet
            .imm()
            .map(|_| check_receive(host, receives))
            .transpose()?;
        // An empty WRITE need not carry a valid R_Key (C9-88).
        if payload.size() != 0 {
            let span = Sge {
                len: payload.size(),
                ..target
            };
            payload
                .place(host, span, AccessType::RemoteWrite, 0)
                .map_err(ResponderError::remote)?;
        }

        let rest = target.skip(payload.size());
        self.message = (!position.ends()).then_some(Message::Write { rest, total });
        if let Some((id, _)) = receive {
            receives.complete(host, &arrival(id, Completed::RecvWriteImm, total, packet));
        }
        Ok(())
    }

    /// Accepts a READ, and returns how many PSNs it takes. Memory is read as the responses leave.
    fn execute_read<S: Storage>(
        &self,
        host: &mut impl Host,
        resources: &mut Resources<S>,
        packet: &Packet<'_>,
    ) -> Result<u32, ResponderError> {
        self.check_resources(resources)?;
        let source = Sge::from(packet.reth().ok_or(ResponderError::PROTOCOL)?);
        // C9-94.
        valid(source.len <= MAX_MESSAGE)?;
        // An empty READ need not carry a valid R_Key (C9-88).
        if source.len != 0 {
            host.check(source, AccessType::RemoteRead)
                .map_err(ResponderError::remote)?;
        }
        resources.push(self.expected, self.msn.next(), ResponseData::Read(source));
        resources.set_srq(self.srq);
        Ok(self.path.mtu.packets(source.len))
    }

    fn execute_atomic<S: Storage>(
        &self,
        host: &mut impl Host,
        resources: &mut Resources<S>,
        packet: &Packet<'_>,
    ) -> Result<(), ResponderError> {
        self.check_resources(resources)?;
        let operands = packet.atomic().ok_or(ResponderError::PROTOCOL)?;
        // No key covers a word there, aligned or not.
        if operands.addr == FeatureOffer::ADDRESS {
            return Err(ResponderError::ReservedAddress);
        }
        // A misaligned atomic is an invalid request, and not an access error (IBTA 9.4.5).
        Violation::Misaligned.unless(operands.addr.trailing_zeros() >= ATOMIC_LEN.ilog2())?;
        let op = match packet.bth.opcode.kind() {
            Kind::FetchAdd => Atomic::FetchAdd(operands.swap_add),
            _ => Atomic::CompareSwap {
                compare: operands.compare,
                swap: operands.swap_add,
            },
        };
        let at = Remote {
            addr: operands.addr,
            key: operands.key,
        };
        let original = host.atomic(at, op).map_err(ResponderError::remote)?;
        resources.push(
            self.expected,
            self.msn.next(),
            ResponseData::Atomic(original),
        );
        Ok(())
    }
}

#[inline]
pub(super) fn valid(condition: bool) -> Result<(), ResponderError> {
    Violation::Protocol.unless(condition)
}

/// The packets of a WRITE add up to exactly the length in its RETH, of which `left` remains
/// (IBTA 9.7.4.1.6).
#[inline]
fn check_write_length(position: Position, len: u32, left: u32) -> Result<(), ResponderError> {
    valid(if position.ends() {
        len == left
    } else {
        len < left && left <= MAX_MESSAGE
    })
}

/// Shows the host where a message that has met an absent page will go on, so that it can read ahead.
#[cold]
#[inline(never)]
fn announce_rest(host: &mut impl Host, mut rest: Spans<'_>) {
    let _found_again_later = rest
        .next()
        .map(|span| host.check(span, AccessType::Receive));
}

/// A well-formed receive is posted. Returns its ID, and how many bytes it holds.
fn check_receive<S: Storage>(
    host: &mut impl Host,
    receives: &mut RecvQueue<S>,
) -> Result<(u64, u32), ResponderError> {
    let receive = receives
        .get_or_fetch(host)
        .ok_or(ResponderError::NoReceive)?;
    Ok((
        receive.id,
        receive.room.ok_or(ResponderError::ReceiveMalformed)?,
    ))
}

/// Returns the completion of a receive whose message ends with `packet`.
#[inline]
fn arrival(id: u64, kind: Completed, len: u32, packet: &Packet<'_>) -> Completion {
    Completion {
        id,
        status: Outcome::SUCCESS,
        kind,
        len,
        imm: packet.imm(),
        invalidated: packet.invalidate(),
        solicited: packet.bth.solicited,
        source: None,
    }
}

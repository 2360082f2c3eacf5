// SPDX-License-Identifier: GPL-2.0

//! Requests that have overtaken another, where the peer has agreed to selective acknowledgement.
//!
//! One goes straight to memory if nobody can tell, and otherwise waits in the out-of-order queue.

use core::ops::Range;

use rrdma_wire::{Kind, Opcode, Packet, Position, Psn, RangeAck, Sack};

use super::execute::Message;
use super::{Responder, ResponderError, ResponderQueues};
use crate::limits::BASE_WINDOW;
use crate::negotiation::Negotiation;
use crate::psn_map::{PsnMap, Word};
use crate::recv_queue::RecvQueue;
use crate::{AccessType, Counter, Host, OutOfOrderQueue, Storage};

#[derive(Clone, Copy, Default)]
struct Marks {
    /// The PSNs of all the requests, a READ's responses included.
    present: u64,
    /// Those whose payload is in place. The other requests are in the out-of-order queue.
    placed: u64,
}

impl Word for Marks {
    #[inline]
    fn keep(&mut self, mask: u64) {
        (self.present, self.placed) = (self.present & mask, self.placed & mask);
    }
}

/// Offsets count from the PSN that the responder expects.
pub(crate) struct OutOfOrder<S: Storage> {
    marks: PsnMap<S, Marks>,
    /// The offset after the last that is present.
    end: u32,
    /// A PSN in each of the ranges that have last grown, the latest first.
    recent: [Option<Psn>; RangeAck::RANGES],
    out_of_order_queue: S::OutOfOrderQueue,
}

impl<S: Storage> Default for OutOfOrder<S> {
    fn default() -> Self {
        Self {
            marks: PsnMap::default(),
            end: 0,
            recent: Default::default(),
            out_of_order_queue: S::OutOfOrderQueue::default(),
        }
    }
}

impl<S: Storage> OutOfOrder<S> {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.end == 0
    }

    fn has(&self, offset: u32) -> bool {
        self.marks.has(offset, |marks| marks.present)
    }

    /// Returns the kind of selective ACK that can tell of what it holds.
    pub(super) fn opcode(&self) -> Opcode {
        match self.end <= BASE_WINDOW {
            true => Opcode::SELECTIVE_ACK,
            false => Opcode::RANGE_ACK,
        }
    }

    pub(super) fn sack(&self, duplicates: u32) -> Sack {
        Sack {
            duplicates,
            out_of_order: self.marks.bitmap(|marks| marks.present),
        }
    }

    /// Lists the ranges that have last grown, as TCP does (RFC 2018, 4). So each change is in
    /// several ACKs. A packet whose news is lost all the same comes again, and is listed again.
    pub(super) fn ranges(&self, duplicates: u32) -> RangeAck {
        let range = |psn: Option<Psn>| {
            let offset = Some(psn?.since(self.marks.base())).filter(|&offset| self.has(offset))?;
            let start = self.marks.start_of_run(offset, |marks| marks.present);
            Some((
                start as u16,
                self.marks.end_of_run(offset, |marks| marks.present) as u16,
            ))
        };
        RangeAck {
            duplicates,
            ranges: self.recent.map(|psn| range(psn).unwrap_or_default()),
        }
    }

    /// Records that the request for `psns` has come, for the first time or again.
    fn note(&mut self, psns: Range<Psn>) {
        // It takes the place of the one that it follows, which is in the same range.
        let follows = |psn: &Option<Psn>| *psn == Some(psns.start.previous());
        let replaced = self
            .recent
            .iter()
            .position(follows)
            .unwrap_or(RangeAck::RANGES - 1);
        let mut newer = Some(psns.end.previous());
        for slot in self.recent.iter_mut().take(replaced.wrapping_add(1)) {
            core::mem::swap(slot, &mut newer);
        }
    }

    /// Follows the expected PSN. Returns whether the request that is now expected is here.
    pub(super) fn advance(&mut self, packets: u32) -> bool {
        // Only a peer that breaks the protocol sends requests within the PSNs of a READ.
        let skips = !self.has(0)
            && self
                .marks
                .first(1..packets, |marks| marks.present)
                .is_some();
        if skips || packets >= self.end {
            *self = Self::default();
            return false;
        }
        self.marks.advance(packets);
        self.end = self.end.wrapping_sub(packets);
        self.has(0)
    }

    /// Returns whether no message can have ended and another begun before `offset`. That takes two
    /// packets in a row, neither of which is one that has been placed.
    fn is_unbroken(&self, offset: u32) -> bool {
        let mut from = 0;
        while let Some(unknown) = self.marks.first(from..offset, |marks| !marks.placed) {
            from = unknown.wrapping_add(1);
            if from < offset && !self.marks.has(from, |marks| marks.placed) {
                return false;
            }
        }
        true
    }
}

impl Responder {
    /// Keeps a request that came after a gap. Returns whether a selective ACK can tell of the gap.
    /// The requester has at most `window` PSNs outstanding.
    pub(super) fn keep<S: Storage>(
        &mut self,
        host: &mut impl Host,
        ResponderQueues {
            receives,
            out_of_order,
            ..
        }: &mut ResponderQueues<S>,
        packet: &Packet<'_>,
        window: u32,
    ) -> bool {
        let offset = packet.bth.psn.since(self.expected);
        let packets = match (packet.bth.opcode.kind(), packet.reth()) {
            (Kind::Read, Some(reth)) => self.path.mtu.packets(reth.len),
            _ => 1,
        };
        let end = offset.saturating_add(packets);
        let psns = packet.bth.psn..packet.bth.psn.plus(packets);
        out_of_order.marks.set_base(self.expected);
        if end > window || out_of_order.marks.widen(end).is_none() {
            return false;
        }
        if (out_of_order.marks.first(offset..end, |marks| marks.present)).is_some() {
            out_of_order.note(psns);
            self.report_duplicate();
            return true;
        }
        let is_placed = self
            .place(host, receives, out_of_order, packet, offset)
            .is_some();
        if !is_placed
            && !out_of_order
                .out_of_order_queue
                .put(packet.bth.psn, packet.bytes)
        {
            host.count(Counter::OutOfOrderQueueFull);
            self.sack_pending |= packet.bth.ack_request;
            return !out_of_order.is_empty();
        }
        let opens_gap = !out_of_order.has(offset.saturating_sub(1));
        out_of_order.marks.update(offset..end, |marks, part| {
            marks.present |= part.mask;
            marks.placed |= if is_placed { part.mask } else { 0 };
        });
        out_of_order.end = out_of_order.end.max(end);
        out_of_order.note(psns);
        self.sack_pending |= opens_gap || packet.bth.ack_request;
        true
    }

    /// Places a middle packet of the message that is under way, whose first packet has been
    /// checked. The last waits, since a program may take its last byte for the whole message.
    fn place<S: Storage>(
        &self,
        host: &mut impl Host,
        receives: &mut RecvQueue<S>,
        out_of_order: &OutOfOrder<S>,
        packet: &Packet<'_>,
        offset: u32,
    ) -> Option<()> {
        let (opcode, len) = (packet.bth.opcode, self.path.mtu.bytes());
        if opcode.position() != Position::Middle || packet.payload_len() != len {
            return None;
        }
        self.check_operation_offered(packet).ok()?;
        let skip = self.path.mtu.times(offset);
        match (self.message?, opcode.kind()) {
            (Message::Write { rest, .. }, Kind::Write) if rest.skip(skip).len > len => {
                let to = rest.skip(skip);
                host.write(to.key, to.addr, AccessType::RemoteWrite, packet.payload)
                    .ok()
            }
            // A SEND does not say how long it is.
            (Message::Send { received }, Kind::Send) if out_of_order.is_unbroken(offset) => {
                let start = received.checked_add(skip)?;
                let room = receives.get_or_fetch(host)?.room?;
                (start.checked_add(len)? < room).then_some(())?;
                let spans = receives.spans(start, len);
                spans.fill(host, AccessType::Receive, packet.payload).ok()
            }
            _ => None,
        }
    }

    /// Executes the request that is expected, which came out of order.
    pub(super) fn execute_out_of_order<S: Storage>(
        &mut self,
        host: &mut impl Host,
        queues: &mut ResponderQueues<S>,
        negotiation: &mut Negotiation,
    ) -> Result<(), ResponderError> {
        self.sack_pending = true;
        if !queues.out_of_order.marks.has(0, |marks| marks.placed) {
            let copy = queues
                .out_of_order
                .out_of_order_queue
                .take(self.expected)
                .ok_or(ResponderError::PROTOCOL)?;
            let packet = Packet::parse(&copy).map_err(|_| ResponderError::PROTOCOL)?;
            return self.take(host, queues, negotiation, &packet);
        }
        let len = self.path.mtu.bytes();
        match self.message.as_mut().ok_or(ResponderError::PROTOCOL)? {
            Message::Send { received } => *received = received.saturating_add(len),
            Message::Write { rest, .. } => *rest = rest.skip(len),
        }
        self.expected = self.expected.next();
        Ok(())
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Requests that have overtaken another, where the peer has agreed to selective acknowledgement.
//!
//! One goes straight to memory if nobody can tell, and otherwise waits in the out-of-order queue.

use rrdma_wire::{Kind, Packet, Position, Sack};

use super::execute::Message;
use super::{Responder, ResponderError, ResponderQueues};
use crate::limits::MAX_WINDOW;
use crate::negotiation::Negotiation;
use crate::psn_set::PsnSet;
use crate::recv_queue::RecvQueue;
use crate::{AccessType, Counter, Host, OutOfOrderQueue, Storage};

/// Offsets count from the PSN that the responder expects.
pub(crate) struct OutOfOrder<S: Storage> {
    /// The PSNs of all the requests, a READ's responses included.
    present: PsnSet,
    /// Those whose payload is in place. The other requests are in the out-of-order queue.
    placed: PsnSet,
    out_of_order_queue: S::OutOfOrderQueue,
}

impl<S: Storage> Default for OutOfOrder<S> {
    fn default() -> Self {
        Self {
            present: PsnSet::default(),
            placed: PsnSet::default(),
            out_of_order_queue: S::OutOfOrderQueue::default(),
        }
    }
}

impl<S: Storage> OutOfOrder<S> {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.present.is_empty()
    }

    pub(super) fn sack(&self, duplicates: u32) -> Sack {
        Sack {
            duplicates,
            out_of_order: self.present.0,
        }
    }

    /// Follows the expected PSN. Returns whether the request that is now expected is here.
    pub(super) fn advance(&mut self, packets: u32) -> bool {
        // Only a peer that breaks the protocol sends requests within the PSNs of a READ.
        let skipped = self.present & PsnSet::range(1..packets);
        if !self.present.contains(0) && !skipped.is_empty() {
            *self = Self::default();
        }
        (self.present, self.placed) = (self.present.slide(packets), self.placed.slide(packets));
        self.present.contains(0)
    }

    /// Returns whether no message can have ended and another begun before `offset`. That takes two
    /// packets in a row, neither of which is one that has been placed.
    fn is_unbroken(&self, offset: u32) -> bool {
        let unknown = PsnSet::below(offset).without(self.placed);
        (unknown & unknown.slide(1)).is_empty()
    }
}

impl Responder {
    /// Keeps a request that came after a gap. Returns whether a selective ACK can tell of the gap.
    pub(super) fn keep<S: Storage>(
        &mut self,
        host: &mut impl Host,
        ResponderQueues {
            receives,
            out_of_order,
            ..
        }: &mut ResponderQueues<S>,
        packet: &Packet<'_>,
    ) -> bool {
        let offset = packet.bth.psn.since(self.expected);
        let packets = match (packet.bth.opcode.kind(), packet.reth()) {
            (Kind::Read, Some(reth)) => self.path.mtu.packets(reth.len),
            _ => 1,
        };
        let end = offset.saturating_add(packets);
        let psns = PsnSet::range(offset..end);
        if end > MAX_WINDOW {
            return false;
        }
        if !(out_of_order.present & psns).is_empty() {
            self.report_duplicate();
            return true;
        }
        if self
            .place(host, receives, out_of_order, packet, offset)
            .is_some()
        {
            out_of_order.placed |= psns;
        } else if !out_of_order
            .out_of_order_queue
            .put(packet.bth.psn, packet.bytes)
        {
            host.count(Counter::OutOfOrderQueueFull);
            self.sack_pending |= packet.bth.ack_request;
            return !out_of_order.is_empty();
        }
        let opens_gap = !out_of_order.present.contains(offset.saturating_sub(1));
        out_of_order.present |= psns;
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
        if !queues.out_of_order.placed.contains(0) {
            let copy = queues
                .out_of_order
                .out_of_order_queue
                .take(self.expected)
                .ok_or(ResponderError::Invalid)?;
            let packet = Packet::parse(&copy).map_err(|_| ResponderError::Invalid)?;
            return self.take(host, queues, negotiation, &packet);
        }
        let len = self.path.mtu.bytes();
        match self.message.as_mut().ok_or(ResponderError::Invalid)? {
            Message::Send { received } => *received = received.saturating_add(len),
            Message::Write { rest, .. } => *rest = rest.skip(len),
        }
        self.expected = self.expected.next();
        Ok(())
    }
}

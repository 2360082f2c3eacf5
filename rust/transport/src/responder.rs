// SPDX-License-Identifier: GPL-2.0

//! The responder: the half of a QP that executes the peer's requests, once each and in order.
//!
//! This file sorts packets by PSN and decides what the peer is told. [`execute`] checks and
//! carries out a request, [`resources`] remembers READs and atomics, [`out_of_order`] keeps what
//! has overtaken a lost packet, and [`respond`] sends. [`train`] takes many packets at a time.
//! [`unreliable`] takes the place of this file for UC, whose peer is told nothing.

mod error;
mod execute;
mod explain;
mod out_of_order;
mod placement;
mod resources;
mod respond;
mod retransmits;
mod train;
mod unreliable;

use rrdma_wire::{Bth, Feature, Kind, Msn, Nak, Packet, Psn, SegmentForm, Syndrome};

use self::error::ResponderError;
use self::execute::Message;
use self::out_of_order::OutOfOrder;
use self::resources::Resources;
use crate::negotiation::Negotiation;
use crate::recv_queue::RecvQueue;
use crate::{ConnectionAttrs, Counter, Host, ResponderConfig, Storage};

/// The responder has met an error and reported it. The QP must enter the error state.
pub(crate) struct Failed;

/// The parts of a QP that the responder works with, and that exist in every state.
pub(crate) struct ResponderQueues<S: Storage> {
    pub(crate) receives: RecvQueue<S>,
    resources: Resources<S>,
    out_of_order: OutOfOrder<S>,
}

impl<S: Storage> ResponderQueues<S> {
    pub(crate) fn new(recv_sges: u32) -> Option<Self> {
        Some(Self {
            receives: RecvQueue::new(recv_sges)?,
            resources: Resources::new()?,
            out_of_order: OutOfOrder::default(),
        })
    }

    pub(crate) fn clear(&mut self) {
        self.receives.clear();
        self.resources.clear();
        self.clear_out_of_order();
    }

    pub(crate) fn reserve(&mut self) -> Option<()> {
        self.resources.reserve()
    }

    pub(crate) fn extend(&mut self) -> Option<()> {
        self.resources.extend()
    }

    pub(crate) fn clear_out_of_order(&mut self) {
        self.out_of_order = OutOfOrder::default();
    }

    /// Returns whether responses to READs or atomics have yet to leave.
    #[inline]
    pub(crate) fn has_responses(&self) -> bool {
        self.resources.any_due()
    }
}

/// An ACK or NAK that has yet to be sent.
#[derive(Clone, Copy)]
struct PendingAck {
    psn: Psn,
    syndrome: Syndrome,
}

#[derive(Clone, Copy)]
pub(crate) struct Responder {
    path: ConnectionAttrs,
    pub(crate) config: ResponderConfig,
    /// The PSN of the next new request.
    expected: Psn,
    msn: Msn,
    /// The SEND or WRITE whose last packet has yet to come.
    message: Option<Message>,
    /// On XRC, the SRQ that the latest request has named.
    srq: u32,
    /// Acknowledgements are cumulative, so only the latest is kept (IBTA 9.7.5.1.2).
    pending_ack: Option<PendingAck>,
    /// Whether `expected` has had its NAK. Later packets are then dropped in silence (C9-114).
    nak_outstanding: bool,
    /// Whether a selective ACK is to be sent, in place of a plain one if that is too.
    sack_pending: bool,
    /// How many requests have arrived twice, wrapping.
    duplicates: u32,
    /// Whether the next ACK is to say that a request was marked.
    echo: bool,
    /// What its ACKs say of large segments.
    pub(crate) takes_segments: Option<SegmentForm>,
}

impl Responder {
    pub(crate) fn new(path: ConnectionAttrs, psn: Psn, config: ResponderConfig) -> Self {
        Self {
            path,
            config,
            expected: psn,
            msn: Msn::default(),
            message: None,
            srq: 0,
            pending_ack: None,
            nak_outstanding: false,
            sack_pending: false,
            duplicates: 0,
            echo: false,
            takes_segments: None,
        }
    }

    pub(crate) fn path(&self) -> ConnectionAttrs {
        self.path
    }

    pub(crate) fn psn(&self) -> Psn {
        self.expected
    }

    /// Returns whether an ACK or a NAK has yet to leave.
    #[inline]
    pub(crate) fn has_pending_ack(&self) -> bool {
        self.pending_ack.is_some() || self.sack_pending
    }

    /// Returns the PSN of the ACK that is owed, if that is all and a request could carry it.
    #[inline]
    pub(crate) fn plain_ack<S: Storage>(&self, queues: &ResponderQueues<S>) -> Option<Psn> {
        let ack = self
            .pending_ack
            .filter(|ack| ack.syndrome == Syndrome::Ack)?;
        let says_more = self.sack_pending || self.echo || !queues.out_of_order.is_empty();
        (!says_more && !queues.has_responses()).then_some(ack.psn)
    }

    /// Records that a request has carried it.
    #[inline]
    pub(crate) fn on_ack_carried(&mut self) {
        self.pending_ack = None;
    }

    pub(crate) fn receive<S: Storage>(
        &mut self,
        host: &mut impl Host,
        queues: &mut ResponderQueues<S>,
        negotiation: &mut Negotiation,
        packet: &Packet<'_>,
    ) -> Result<(), Failed> {
        let psn = packet.bth.psn;
        let selective = negotiation.agreed().has(Feature::SELECTIVE);
        // A request is new, a duplicate or out of sequence (IBTA 9.7.4.1.2).
        if psn == self.expected {
            let mut outcome = self.take(host, queues, negotiation, packet);
            // This packet may have filled a gap, which lets those that waited behind it follow.
            let mut from = psn;
            while outcome.is_ok()
                && !queues.out_of_order.is_empty()
                && queues.out_of_order.advance(self.expected.since(from))
            {
                from = self.expected;
                outcome = self.execute_out_of_order(host, queues, negotiation);
            }
            if matches!(outcome, Err(ResponderError::NotResident)) && host.postpone() {
                host.count(Counter::NotResident);
                // The host has only the packet in hand. One that came out of order must be sent
                // again.
                if self.expected != psn {
                    queues.clear_out_of_order();
                    self.nak(host, &queues.resources, Syndrome::Nak(Nak::Sequence));
                }
            } else if let Err(error) = outcome {
                // The requester will go back, if it goes on at all.
                queues.clear_out_of_order();
                let culprit = (self.expected == psn).then_some(packet);
                let reason = self.explain(host, &queues.receives, culprit, error);
                return self.on_error(host, &mut queues.receives, &queues.resources, error, reason);
            }
        } else if psn.precedes(self.expected) {
            host.count(Counter::DuplicateRequest);
            let window = selective.then(|| negotiation.window());
            self.on_duplicate(host, &mut queues.resources, packet, window);
        } else {
            host.count(Counter::OutOfSequenceRequest);
            // A gap gets one NAK, which carries the expected PSN (C9-79, C9-121).
            if !(self.nak_outstanding
                || (selective && self.keep(host, queues, packet, negotiation.window())))
            {
                self.nak(host, &queues.resources, Syndrome::Nak(Nak::Sequence));
            }
        }
        Ok(())
    }

    /// Has a mark echoed, with no wait for an AckReq. Call it after [`Self::receive`].
    pub(crate) fn echo_mark(&mut self, packet: &Packet<'_>) {
        if !matches!(packet.bth.opcode.kind(), Kind::Send | Kind::Write) {
            return;
        }
        self.echo = true;
        if packet.bth.psn.next() == self.expected {
            self.pending_ack.get_or_insert(PendingAck {
                psn: packet.bth.psn,
                syndrome: Syndrome::Ack,
            });
        }
    }

    /// Executes the request that is expected.
    #[inline]
    fn take<S: Storage>(
        &mut self,
        host: &mut impl Host,
        ResponderQueues {
            receives,
            resources,
            ..
        }: &mut ResponderQueues<S>,
        negotiation: &mut Negotiation,
        packet: &Packet<'_>,
    ) -> Result<(), ResponderError> {
        self.execute(host, receives, resources, negotiation, packet)?;
        self.on_executed(host, resources, &packet.bth, packet.bth.psn);
        Ok(())
    }

    /// Tells a selective requester that it sent a packet again for nothing.
    fn report_duplicate(&mut self) {
        self.duplicates = self.duplicates.wrapping_add(1);
        self.sack_pending = true;
    }

    /// `last` is the PSN of the packet, or of the last in a train.
    fn on_executed<S: Storage>(
        &mut self,
        host: &mut impl Host,
        resources: &Resources<S>,
        bth: &Bth,
        last: Psn,
    ) {
        // The MSN counts whole messages, and no duplicates (C9-148).
        if bth.opcode.position().ends() {
            self.msn = self.msn.next();
        }
        self.nak_outstanding = false;
        if !matches!(bth.opcode.kind(), Kind::Send | Kind::Write) {
            // The response to a READ or atomic acknowledges everything before it.
            self.pending_ack = None;
        } else if bth.ack_request || self.pending_ack.is_some() {
            // AckReq must be answered (C9-116). An ACK or NAK that has not left is out of date.
            self.schedule_ack(host, resources, last, Syndrome::Ack);
        }
    }

    /// Answers a request again without executing it again (IBTA 9.7.5.1.4, C9-105). A requester
    /// that is `selective` has a window of that size at most.
    fn on_duplicate<S: Storage>(
        &mut self,
        host: &mut impl Host,
        resources: &mut Resources<S>,
        packet: &Packet<'_>,
        selective: Option<u32>,
    ) {
        if !matches!(packet.bth.opcode.kind(), Kind::Send | Kind::Write) {
            resources.replay(packet, self.path.mtu, self.expected, selective);
            return;
        }
        if selective.is_some() {
            return self.report_duplicate();
        }
        // Acknowledge as much as possible, but stop short of a later READ or atomic: an ACK past
        // it is an implied NAK, and rxe takes an ACK with its PSN for its response.
        let last = resources
            .first_between(packet.bth.psn, self.expected)
            .previous();
        if self
            .pending_ack
            .is_none_or(|pending_ack| pending_ack.psn.precedes(last))
        {
            self.schedule_ack(host, resources, last, Syndrome::Ack);
        }
    }

    fn nak<S: Storage>(&mut self, host: &mut impl Host, resources: &Resources<S>, why: Syndrome) {
        self.nak_outstanding = true;
        self.schedule_ack(host, resources, self.expected, why);
    }

    fn schedule_ack<S: Storage>(
        &mut self,
        host: &mut impl Host,
        resources: &Resources<S>,
        psn: Psn,
        syndrome: Syndrome,
    ) {
        if self.pending_ack.is_none() && resources.any_due() {
            host.count(Counter::AckDeferred);
        }
        self.pending_ack = Some(PendingAck { psn, syndrome });
    }
}

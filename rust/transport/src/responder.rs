// SPDX-License-Identifier: GPL-2.0

//! The responder: the half of a QP that executes the peer's requests, once each and in order.
//!
//! This file sorts packets by PSN and decides what the peer is told. [`execute`] checks and
//! carries out a request, [`resources`] remembers READs and atomics, [`early`] keeps what has
//! overtaken a lost packet, and [`reply`] sends. [`unreliable`] takes the place of this file for UC, whose peer is told nothing.

mod early;
mod error;
mod execute;
mod placement;
mod reply;
mod resources;
mod unreliable;

use rrdma_wire::{Feature, Kind, Msn, Nak, Packet, Psn, Syndrome};

use self::early::Early;
use self::error::Refusal;
use self::execute::Message;
use self::resources::Resources;
use crate::negotiation::Negotiation;
use crate::recv_queue::RecvQueue;
use crate::{Counter, Host, Path, ResponderConfig, Storage};

/// The responder has met an error and reported it. The QP must enter the error state.
pub(crate) struct Failed;

/// The parts of a QP that the responder works with, and that exist in every state.
pub(crate) struct Inbox<S: Storage> {
    pub(crate) receives: RecvQueue<S>,
    resources: Resources<S>,
    early: Early<S>,
}

impl<S: Storage> Inbox<S> {
    pub(crate) fn new(recv_sges: u32) -> Option<Self> {
        Some(Self {
            receives: RecvQueue::new(recv_sges)?,
            resources: Resources::new()?,
            early: Early::default(),
        })
    }

    pub(crate) fn clear(&mut self) {
        self.receives.clear();
        self.resources.clear();
        self.forget_early();
    }

    pub(crate) fn forget_early(&mut self) {
        self.early = Early::default();
    }

    /// Returns whether responses to READs or atomics have yet to leave.
    #[inline]
    pub(crate) fn has_responses(&self) -> bool {
        self.resources.any_due()
    }
}

/// An ACK or NAK that has yet to be sent.
#[derive(Clone, Copy)]
struct Verdict {
    psn: Psn,
    syndrome: Syndrome,
}

#[derive(Clone, Copy)]
pub(crate) struct Responder {
    path: Path,
    pub(crate) config: ResponderConfig,
    /// The PSN of the next new request.
    expected: Psn,
    msn: Msn,
    /// The SEND or WRITE whose last packet has yet to come.
    message: Option<Message>,
    /// Acknowledgements are cumulative, so only the latest is kept.
    verdict: Option<Verdict>,
    /// Whether `expected` has had its NAK. Later packets are then dropped in silence.
    nak_given: bool,
    /// Whether a selective ACK is to be sent, in place of a plain one if that is too.
    owes_sack: bool,
    /// How many requests have arrived twice, wrapping.
    duplicates: u32,
    /// Whether the next ACK is to say that a request was marked.
    echo: bool,
}

impl Responder {
    pub(crate) fn new(path: Path, psn: Psn, config: ResponderConfig) -> Self {
        Self {
            path,
            config,
            expected: psn,
            msn: Msn::default(),
            message: None,
            verdict: None,
            nak_given: false,
            owes_sack: false,
            duplicates: 0,
            echo: false,
        }
    }

    pub(crate) fn path(&self) -> Path {
        self.path
    }

    pub(crate) fn psn(&self) -> Psn {
        self.expected
    }

    /// Returns whether an ACK or a NAK has yet to leave.
    #[inline]
    pub(crate) fn owes_verdict(&self) -> bool {
        self.verdict.is_some() || self.owes_sack
    }

    pub(crate) fn receive<S: Storage>(
        &mut self,
        host: &mut impl Host,
        inbox: &mut Inbox<S>,
        negotiation: &mut Negotiation,
        packet: &Packet<'_>,
    ) -> Result<(), Failed> {
        let psn = packet.bth.psn;
        let selective = negotiation.agreed().has(Feature::SELECTIVE);
        if psn == self.expected {
            let mut outcome = self.take(host, inbox, negotiation, packet);
            let mut from = psn;
            while outcome.is_ok()
                && !inbox.early.is_empty()
                && inbox.early.advance(self.expected.since(from))
            {
                from = self.expected;
                outcome = self.execute_early(host, inbox, negotiation);
            }
            if matches!(outcome, Err(Refusal::NotResident)) && host.postpone() {
                host.count(Counter::NotResident);
                // The host has only the packet in hand. One that came early must be sent again.
                if self.expected != psn {
                    inbox.forget_early();
                    self.nak(host, &inbox.resources, Syndrome::Nak(Nak::Sequence));
                }
            } else if let Err(refusal) = outcome {
                // The requester will go back, if it goes on at all.
                inbox.forget_early();
                return self.refuse(host, &mut inbox.receives, &inbox.resources, refusal);
            }
        } else if psn.precedes(self.expected) {
            host.count(Counter::DuplicateRequest);
            self.on_duplicate(host, &mut inbox.resources, packet, selective);
        } else {
            host.count(Counter::OutOfSequenceRequest);
            if !(self.nak_given || (selective && self.keep(host, inbox, packet))) {
                self.nak(host, &inbox.resources, Syndrome::Nak(Nak::Sequence));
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
            self.verdict.get_or_insert(Verdict {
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
        Inbox {
            receives,
            resources,
            ..
        }: &mut Inbox<S>,
        negotiation: &mut Negotiation,
        packet: &Packet<'_>,
    ) -> Result<(), Refusal> {
        self.execute(host, receives, resources, negotiation, packet)?;
        self.on_executed(host, resources, packet);
        Ok(())
    }

    /// Tells a selective requester that it sent a packet again for nothing.
    fn on_repeat(&mut self) {
        self.duplicates = self.duplicates.wrapping_add(1);
        self.owes_sack = true;
    }

    fn on_executed<S: Storage>(
        &mut self,
        host: &mut impl Host,
        resources: &Resources<S>,
        packet: &Packet<'_>,
    ) {
        if packet.bth.opcode.position().ends() {
            self.msn = self.msn.next();
        }
        self.nak_given = false;
        if !matches!(packet.bth.opcode.kind(), Kind::Send | Kind::Write) {
            // The response to a READ or atomic acknowledges everything before it.
            self.verdict = None;
        } else if packet.bth.ack_request || self.verdict.is_some() {
            self.owe(host, resources, packet.bth.psn, Syndrome::Ack);
        }
    }

    /// Answers a request again without executing it again.
    fn on_duplicate<S: Storage>(
        &mut self,
        host: &mut impl Host,
        resources: &mut Resources<S>,
        packet: &Packet<'_>,
        selective: bool,
    ) {
        if !matches!(packet.bth.opcode.kind(), Kind::Send | Kind::Write) {
            resources.replay(packet, self.path.mtu, self.expected, selective);
            return;
        }
        if selective {
            return self.on_repeat();
        }
        // Acknowledge as much as possible, but stop short of a later READ or atomic: an ACK past
        // it is an implied NAK, and rxe takes an ACK with its PSN for its response.
        let last = resources
            .first_between(packet.bth.psn, self.expected)
            .previous();
        if self
            .verdict
            .is_none_or(|verdict| verdict.psn.precedes(last))
        {
            self.owe(host, resources, last, Syndrome::Ack);
        }
    }

    fn nak<S: Storage>(&mut self, host: &mut impl Host, resources: &Resources<S>, why: Syndrome) {
        self.nak_given = true;
        self.owe(host, resources, self.expected, why);
    }

    fn owe<S: Storage>(
        &mut self,
        host: &mut impl Host,
        resources: &Resources<S>,
        psn: Psn,
        syndrome: Syndrome,
    ) {
        if self.verdict.is_none() && resources.any_due() {
            host.count(Counter::AckDeferred);
        }
        self.verdict = Some(Verdict { psn, syndrome });
    }
}

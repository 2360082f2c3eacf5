// SPDX-License-Identifier: GPL-2.0

//! Passing an incoming packet to the requester, the responder or the congestion control.

use rrdma_wire::{Bth, Kind, Packet, Train};

use super::{Rc, State};
use crate::requester::RequesterResources;
use crate::{failure, BatchArrival, Counter, Event, Host, Inbound, Instant, Storage};

impl<S: Storage> Rc<S> {
    /// Takes a packet whose ICRC, P_Key and addresses the host has checked. It is `marked` if its
    /// IP header says that it met congestion.
    ///
    /// This sends nothing. Call [`Self::transmit`] after each batch, so that one ACK covers it.
    pub fn receive(
        &mut self,
        host: &mut impl Host,
        now: Instant,
        packet: &Packet<'_>,
        marked: bool,
    ) {
        let opcode = packet.bth.opcode;
        if opcode.kind() == Kind::Notification {
            return self.receive_cnp(host);
        }
        // The opcode must be of the QP's own service (IBTA 9.6.1.1).
        if opcode.service() != self.service {
            return failure::wrong_service(host, packet);
        }
        if self.responder().is_some() {
            if marked || packet.bth.becn {
                self.take_marks(host, now, &packet.bth, marked);
            }
            self.take_feedback(host, now, packet);
        }
        let responder = match (&mut self.state, opcode.kind().is_response()) {
            (State::Connected { requester, .. }, true) => {
                if let Err(status) =
                    requester.receive(host, &mut self.requester_resources, now, packet)
                {
                    self.fail_send(host, status);
                }
                return;
            }
            (
                State::Connected {
                    responder,
                    requester,
                    ..
                },
                false,
            ) => {
                requester.on_peer_request();
                responder
            }
            (
                State::Receiving {
                    responder,
                    established,
                },
                false,
            ) => {
                // The CM takes this event for an RTU that was lost (C11-35).
                if !*established {
                    *established = true;
                    host.raise(Event::Established);
                }
                responder
            }
            _ => return host.count(Counter::DroppedInState),
        };
        let RequesterResources {
            negotiation,
            congestion,
            segments,
            ..
        } = &mut self.requester_resources;
        // The peer asks again for what it has not had.
        if opcode.kind() == Kind::Read && packet.bth.psn.precedes(responder.psn()) {
            segments.on_loss();
        }
        if responder
            .receive(host, &mut self.responder_queues, negotiation, packet)
            .is_err()
        {
            return self.fail_after_responses();
        }
        congestion.agree(negotiation.agreed());
        if marked && congestion.echoes() {
            responder.echo_mark(packet);
        }
        self.on_request(now, &packet.bth);
    }

    /// Takes a train that the host has checked as it would a packet, and that has no congestion mark.
    ///
    /// This is only a shortcut. If anything is out of the ordinary it returns `false`, and the host
    /// must pass the train's packets to [`Self::receive`], one by one.
    pub fn receive_train<H: Host>(
        &mut self,
        host: &mut H,
        now: Instant,
        train: &Train<'_>,
        payload: &impl Inbound<H>,
    ) -> bool {
        let bth = &train.head.bth;
        if bth.becn
            || self.is_extended()
            || payload.size() != train.len
            || self.responder().is_none()
        {
            return false;
        }
        self.take_feedback(host, now, &train.head);
        let is_response = bth.opcode.kind().is_response();
        let responder = match &mut self.state {
            State::Connected { requester, .. } if is_response => {
                let res = &mut self.requester_resources;
                return requester
                    .receive_train(host, res, now, train, payload)
                    .is_some();
            }
            State::Connected {
                responder,
                requester,
                ..
            } => {
                requester.on_peer_request();
                responder
            }
            State::Receiving {
                responder,
                established: true,
            } if !is_response => responder,
            _ => return false,
        };
        let taken = responder.receive_train(host, &mut self.responder_queues, train, payload);
        taken.map(|()| self.on_request(now, bth)).is_some()
    }

    /// Says how a batch of the peer's packets has arrived, and so how a large segment would.
    #[inline]
    pub fn on_batch(&mut self, arrival: BatchArrival) {
        self.requester_resources.segments.on_batch(arrival);
    }

    /// Takes what an rrdma peer says in a packet besides its own business.
    #[inline(always)]
    fn take_feedback(&mut self, host: &mut impl Host, now: Instant, packet: &Packet<'_>) {
        let res = &mut self.requester_resources;
        res.negotiation.observe(&packet.bth);
        let kind = packet.bth.opcode.kind();
        if !matches!(kind, Kind::ReadResponse | Kind::AtomicAcknowledge) {
            res.segments
                .on_report(packet.bth.takes_segments, res.negotiation.agreed());
        }
        if let (Some(psn), State::Connected { requester, .. }) = (packet.ack, &mut self.state) {
            if let Err(status) = requester.receive_carried_ack(host, res, now, psn) {
                self.fail_send(host, status);
            }
        }
    }

    #[inline]
    fn on_request(&mut self, now: Instant, bth: &Bth) {
        if let (State::Connected { delayed_ack, .. }, true) = (&mut self.state, bth.ack_request) {
            let is_message = matches!(bth.opcode.kind(), Kind::Send | Kind::Write);
            delayed_ack.on_ack_request(now, is_message && bth.opcode.position().ends());
        }
    }

    fn receive_cnp(&mut self, host: &mut impl Host) {
        if self.responder().is_none() {
            return host.count(Counter::DroppedInState);
        }
        host.count(Counter::NotificationReceived);
        self.requester_resources.congestion.on_cnp();
    }

    /// Only packets that carry data can be slowed down, so marks on the others are let be.
    fn take_marks(&mut self, host: &mut impl Host, now: Instant, bth: &Bth, marked: bool) {
        let congestion = &mut self.requester_resources.congestion;
        if marked {
            host.count(Counter::Marked);
        }
        match bth.opcode.kind() {
            Kind::Acknowledge | Kind::SelectiveAcknowledge if bth.becn => congestion.on_echo(),
            Kind::ReadResponse if marked => congestion.on_marked_response(now),
            kind if marked && !kind.is_response() => congestion.on_marked_request(now),
            _ => {}
        }
    }
}

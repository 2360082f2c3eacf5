// SPDX-License-Identifier: GPL-2.0

//! Passing an incoming packet to the requester, the responder or the congestion control.

use rrdma_wire::{Bth, Kind, Packet, Service};

use super::{Rc, State};
use crate::requester::RequesterResources;
use crate::{Counter, Event, Host, Instant, Storage};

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
        // The opcode must be of the QP's own service (IBTA 9.6.1.1).
        if opcode.service() != Service::Rc {
            return host.count(Counter::InvalidRequest);
        }
        if opcode.kind() == Kind::Notification {
            return self.receive_cnp(host);
        }
        if self.responder().is_some() {
            self.requester_resources.negotiation.observe(&packet.bth);
            if marked || packet.bth.becn {
                self.take_marks(host, now, &packet.bth, marked);
            }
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
            ..
        } = &mut self.requester_resources;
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

// SPDX-License-Identifier: GPL-2.0

//! Checking a queue pair's packets, and handing them to its transport.

use super::{host::Turn, paging::Parked, transport::Transport};
use crate::{counters::Counter, flows::Carrier, shelf::Bounded};
use rrdma_core::{device::DEFAULT_PKEY, verbs::Direction};
use rrdma_transport::{Cork, Instant};
use rrdma_wire::{pkey_matches, Envelope, Grh, Kind, Packet, ICRC_LEN};

/// The transport's input for one turn.
pub(super) struct Input<'a, 'b> {
    pub(super) transport: &'a mut Transport,
    pub(super) turn: &'a mut Turn<'b>,
    pub(super) cork: &'a mut Cork,
    pub(super) now: Instant,
}

impl Input<'_, '_> {
    /// Takes packets that came in one envelope.
    #[inline]
    pub(super) fn packets<'p>(
        &mut self,
        carrier: Carrier<'_>,
        envelope: &Envelope,
        packets: impl Iterator<Item = &'p [u8]>,
    ) {
        let refusal = match (&self.transport, &self.turn.path) {
            (Transport::Ud(_), _) => {
                if let Carrier::Received(frame) = carrier {
                    self.turn.interface = frame.interface();
                }
                None
            }
            (_, None) => Some(Counter::WrongState),
            (_, Some(path)) if envelope.is_reverse_of(&path.envelope) => None,
            (_, Some(_)) => Some(Counter::WrongPeer),
        };
        let (mut count, mut len) = (0usize, 0usize);
        for bytes in packets {
            (count, len) = (count.wrapping_add(1), len.wrapping_add(bytes.len()));
            match (&Packet::parse(bytes), refusal) {
                (Err(_), _) => self.turn.ledger().count(Counter::Malformed),
                (_, Some(refusal)) => self.turn.ledger().count(refusal),
                (Ok(packet), None) if pkey_matches(DEFAULT_PKEY, packet.bth.pkey) => {
                    if !self.deliver(envelope, packet) {
                        self.park(envelope, bytes);
                    }
                }
                (Ok(_), None) => self.turn.ledger().count(Counter::BadPkey),
            }
        }
        let ledger = self.turn.ledger();
        ledger.batch(Direction::Ingress, (carrier, envelope), count, len);
    }

    /// Takes a request that has waited for a page.
    #[inline(never)]
    pub(super) fn replay(&mut self, request: Parked) {
        let Parked { envelope, bytes } = &request;
        if Packet::parse(bytes).is_ok_and(|packet| !self.deliver(envelope, &packet)) {
            self.keep(Some(request));
        }
    }

    /// Returns `false` if the packet has to wait for a page.
    #[inline(always)]
    fn deliver(&mut self, envelope: &Envelope, packet: &Packet<'_>) -> bool {
        let kind = packet.bth.opcode.kind();
        let must_wait = |turn: &mut Turn<'_>| {
            turn.paging().is_postponing() && !kind.is_response() && kind != Kind::Notification
        };
        if must_wait(self.turn) {
            return false;
        }
        match self.transport {
            Transport::Rc(rc) => {
                match kind.is_response() {
                    true => self.turn.takes_sends = true,
                    false => self.cork.interrupt(),
                }
                rc.receive(self.turn, self.now, packet, envelope.is_marked());
            }
            Transport::Uc(uc) => uc.receive(self.turn, packet),
            Transport::Ud(ud) => {
                let mut own = *envelope;
                own.set_payload_len(packet.bytes.len().wrapping_add(ICRC_LEN) as u16);
                ud.receive(self.turn, &Grh::of(&own), packet);
            }
        }
        !must_wait(self.turn)
    }

    #[cold]
    fn park(&mut self, &envelope: &Envelope, packet: &[u8]) {
        self.keep(Bounded::copy_of(packet).map(|bytes| Parked { envelope, bytes }));
    }

    fn keep(&mut self, request: Option<Parked>) {
        if (request.and_then(|request| self.turn.paging().park(request))).is_none() {
            self.turn.ledger().count(Counter::NoReceive);
        }
    }
}

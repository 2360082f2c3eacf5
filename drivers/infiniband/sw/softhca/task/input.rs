// SPDX-License-Identifier: GPL-2.0

//! Checking a queue pair's packets, and handing them to its transport.

use super::{paging::Parked, run::Run, transport::Transport};
use crate::{
    counters::Counter,
    link_layer::{Header, LinkLayer},
    out_of_order::Bounded,
};
use rrdma_transport::{Cork, Instant, TransportState};
use rrdma_wire::{pkey_matches, Kind, Packet};

/// The transport's input for one run.
pub(super) struct Input<'a, 'b, L: LinkLayer> {
    pub(super) transport: &'a mut Transport,
    pub(super) run: &'a mut Run<'b, L>,
    pub(super) cork: &'a mut Cork,
    pub(super) pkey: u16,
    pub(super) now: Instant,
}

impl<L: LinkLayer> Input<'_, '_, L> {
    /// Takes packets that came with one header.
    #[inline]
    pub(super) fn packets<'p>(
        &mut self,
        frame: Option<L::Frame<'_>>,
        header: &L::Header,
        packets: impl Iterator<Item = &'p [u8]>,
    ) {
        let refusal = match (&self.transport, &self.run.path) {
            // It has no P_Key yet.
            (Transport::Ud(ud), _) if ud.qp_state() == TransportState::Reset => {
                Some(Counter::WrongState)
            }
            (Transport::Ud(_), _) => None,
            (_, None) => Some(Counter::WrongState),
            (_, Some(path)) if L::is_from(header, path) => None,
            (_, Some(_)) => Some(Counter::WrongPeer),
        };
        let (mut count, mut len) = (0usize, 0usize);
        for bytes in packets {
            (count, len) = (count.wrapping_add(1), len.wrapping_add(bytes.len()));
            match (&Packet::parse(bytes), refusal) {
                (Err(_), _) => self.run.statistics.count(Counter::Malformed),
                (_, Some(refusal)) => self.run.statistics.count(refusal),
                (Ok(packet), None) if pkey_matches(self.pkey, packet.bth.pkey) => {
                    if !self.deliver(header, packet) {
                        self.park(header, bytes);
                    }
                }
                (Ok(_), None) => self.run.statistics.count(Counter::BadPkey),
            }
        }
        L::count_received(&mut self.run.transmitter, frame, header, count, len);
    }

    /// Takes a request that has waited for a page.
    #[inline(never)]
    pub(super) fn replay(&mut self, request: Parked<L::Header>) {
        let Parked { header, bytes } = &request;
        if Packet::parse(bytes).is_ok_and(|packet| !self.deliver(header, &packet)) {
            self.keep(Some(request));
        }
    }

    /// Returns `false` if the packet has to wait for a page.
    #[inline(always)]
    fn deliver(&mut self, header: &L::Header, packet: &Packet<'_>) -> bool {
        let kind = packet.bth.opcode.kind();
        let must_wait = |run: &mut Run<'_, L>| {
            run.paging().is_postponing() && !kind.is_response() && kind != Kind::Notification
        };
        if must_wait(self.run) {
            return false;
        }
        match self.transport {
            Transport::Rc(rc) => {
                match kind.is_response() {
                    true => self.run.takes_sends = true,
                    false => self.cork.interrupt(),
                }
                rc.receive(self.run, self.now, packet, header.is_marked());
            }
            Transport::Uc(uc) => uc.receive(self.run, packet),
            Transport::Ud(ud) => {
                let (source, grh) = header.source(packet.bytes.len());
                self.run.interface = header.interface();
                ud.receive(self.run, source, grh.as_ref(), packet);
            }
        }
        !must_wait(self.run)
    }

    #[cold]
    fn park(&mut self, &header: &L::Header, packet: &[u8]) {
        self.keep(Bounded::copy_of(packet).map(|bytes| Parked { header, bytes }));
    }

    fn keep(&mut self, request: Option<Parked<L::Header>>) {
        if (request.and_then(|request| self.run.paging().park(request))).is_none() {
            self.run.statistics.count(Counter::NoReceive);
        }
    }
}

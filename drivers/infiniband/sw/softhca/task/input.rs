// SPDX-License-Identifier: GPL-2.0

//! Checking a queue pair's packets, and handing them to its transport.

use super::{paging::Parked, run::Run, slices::Reassembly, transport::Transport};
use crate::{
    counters::Counter,
    link_layer::{Header, LinkLayer, Partition},
    out_of_order::Bounded,
};
use rrdma_core::faults;
use rrdma_transport::{BatchArrival, Cork, Instant, TransportState};
use rrdma_wire::{Kind, Middles, Packet, Slice};

/// The transport's input for one run.
pub(super) struct Input<'a, 'b, L: LinkLayer> {
    pub(super) transport: &'a mut Transport,
    pub(super) run: &'a mut Run<'b, L>,
    pub(super) cork: &'a mut Cork,
    pub(super) reassembly: &'a mut Option<Reassembly<L::Header>>,
    pub(super) partition: Partition,
    pub(super) now: Instant,
}

impl<L: LinkLayer> Input<'_, '_, L> {
    /// Returns why packets with this header are not for the queue pair, if they are not.
    #[inline]
    pub(super) fn refusal(&self, header: &L::Header) -> Option<Counter> {
        match (&self.transport, &self.run.path) {
            // It has no P_Key yet.
            (Transport::Ud(ud), _) if ud.qp_state() == TransportState::Reset => {
                Some(Counter::WrongState)
            }
            (Transport::Ud(_), _) => None,
            (_, None) => Some(Counter::WrongState),
            (_, Some(path)) if L::is_from(header, path) => None,
            (_, Some(_)) => Some(Counter::WrongPeer),
        }
    }

    /// Takes packets that came with one header.
    #[inline]
    pub(super) fn packets<'p>(
        &mut self,
        frame: Option<L::Frame<'_>>,
        header: &L::Header,
        packets: impl Iterator<Item = &'p [u8]>,
    ) {
        let refusal = self.refusal(header);
        let (mut count, mut len) = (0usize, 0usize);
        let mut packets = packets
            .inspect(|bytes| (count, len) = (count.wrapping_add(1), len.wrapping_add(bytes.len())))
            .peekable();
        while let Some(bytes) = packets.next() {
            match (&self.parse(bytes), refusal) {
                (None, _) => match Slice::parse(bytes).filter(|_| refusal.is_none()) {
                    Some(slice) => self.slices(header, slice, &mut packets),
                    None => self.drop_packet(header, Counter::Malformed),
                },
                (_, Some(refusal)) => self.drop_packet(header, refusal),
                (Some(packet), None) if !header.admits(self.partition, packet.bth.pkey) => {
                    self.drop_packet(header, Counter::BadPkey)
                }
                (Some(packet), None) if faults::any() => {
                    self.abandon_slices();
                    self.take_slowly(header, packet, bytes)
                }
                (Some(packet), None) => {
                    self.abandon_slices();
                    match Middles::new(packet).filter(|_| packets.peek().is_some()) {
                        Some(middles) => self.middles(header, middles, bytes, &mut packets),
                        None => self.take(header, packet, bytes),
                    }
                }
            }
        }
        drop(packets);
        if let (Transport::Rc(rc), Some(is_whole), None) =
            (&mut self.transport, header.is_whole(), refusal)
        {
            rc.on_batch(match (is_whole, count) {
                (true, _) => BatchArrival::Whole,
                (false, ..=1) => BatchArrival::Cut,
                (false, _) => BatchArrival::Merged,
            });
        }
        L::count_received(&mut self.run.transmitter, frame, header, count, len);
    }

    #[inline]
    pub(super) fn parse<'p>(&self, bytes: &'p [u8]) -> Option<Packet<'p>> {
        let may_carry_acks =
            matches!(&self.transport, Transport::Rc(rc) if rc.takes_carried_acks());
        Packet::parse_agreed(bytes, may_carry_acks).ok()
    }

    /// Takes a packet that has passed the checks, and was parsed from `bytes`.
    #[inline(always)]
    pub(super) fn take(&mut self, header: &L::Header, packet: &Packet<'_>, bytes: &[u8]) {
        self.run.task.trace_in(&packet.bth, packet.payload_len());
        if !self.deliver(header, packet) {
            self.park(header, bytes);
        }
    }

    /// Notes what RC is about to be given.
    #[inline]
    pub(super) fn prepare_for(&mut self, packet: &Packet<'_>) {
        let is_response = packet.bth.opcode.kind().is_response();
        self.run.takes_sends |= is_response || packet.ack.is_some();
        if !is_response {
            self.cork.interrupt();
        }
    }

    /// Takes a request that has waited for a page.
    #[inline(never)]
    pub(super) fn replay(&mut self, request: Parked<L::Header>) {
        let Parked { header, bytes } = &request;
        if self
            .parse(bytes)
            .is_some_and(|packet| !self.deliver(header, &packet))
        {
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
        if let Transport::Rc(_) = self.transport {
            self.prepare_for(packet);
        }
        match self.transport {
            Transport::Rc(rc) => rc.receive(self.run, self.now, packet, header.is_marked()),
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

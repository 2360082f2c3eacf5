// SPDX-License-Identifier: GPL-2.0

//! Counting a queue pair's packets, with the bytes that they have on the wire.

use crate::{
    flows::{FlowCounter, Medium},
    interface::Interface,
};
use kernel::prelude::*;
use rrdma_core::verbs::{Direction, Traffic};
use rrdma_softhca::{Counter, Flow, QpStatistics};
use rrdma_wire::{IpUdpHeaders, ICRC_LEN};

/// All that counts one queue pair's packets.
pub(crate) struct PacketStatistics<'a> {
    pub(crate) counters: QpStatistics<'a>,
    pub(crate) flows: &'a mut [KBox<Flow<FlowCounter>>],
}

impl PacketStatistics<'_> {
    /// Counts a batch of `packets` that have `len` bytes in all, from their BTHs to their pads.
    #[inline(always)]
    pub(crate) fn add_batch(
        &mut self,
        interface: &Interface,
        direction: Direction,
        (medium, ip_udp): (Medium<'_>, &IpUdpHeaders),
        packets: usize,
        len: usize,
    ) {
        let overhead = ip_udp.as_bytes().len().wrapping_add(ICRC_LEN);
        let bytes = overhead.wrapping_mul(packets).wrapping_add(len);
        let (of_packets, of_bytes) = match direction {
            Direction::Ingress => (Counter::ReceivedPackets, Counter::ReceivedBytes),
            Direction::Egress => (Counter::SentPackets, Counter::SentBytes),
        };
        self.counters.add(of_packets, packets);
        self.counters.add(of_bytes, bytes);
        if self.counters.port.has_optional() {
            self.add_optional(direction, medium, packets, bytes);
        }
        for flow in self.flows.iter_mut() {
            let traffic = Traffic {
                packets: packets as u64,
                bytes: bytes as u64,
            };
            flow.counter
                .count(interface, direction, (medium, ip_udp), traffic);
        }
    }

    #[inline(never)]
    fn add_optional(&self, direction: Direction, medium: Medium<'_>, packets: usize, bytes: usize) {
        let add = |counter, amount| {
            if self.counters.port.is_on(counter) {
                self.counters.add(counter, amount);
            }
        };
        match (medium, direction) {
            (Medium::Sent(..), _) => add(Counter::SentBatches, 1),
            (Medium::Received(_), _) => add(Counter::ReceivedBatches, 1),
            (Medium::Local, Direction::Egress) => {
                add(Counter::LocalPackets, packets);
                add(Counter::LocalBytes, bytes);
            }
            (Medium::Local, Direction::Ingress) => {}
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Counting what a queue pair does: for its link, for its group in `rdma statistic qp`, and for
//! its flows.

use crate::{
    counters::Counter,
    flows::{Carrier, Flows},
    link::Link,
};
use kernel::sync::Arc;
use rrdma_core::verbs::{Direction, QpCounters, Traffic};
use rrdma_wire::{Envelope, ICRC_LEN};

/// Who counts a queue pair's packets, besides its link.
#[derive(Default)]
pub(crate) struct Observers {
    pub(crate) group: Option<Arc<QpCounters>>,
    pub(crate) flows: Flows,
}

/// Where one turn of a queue pair counts.
pub(crate) struct Ledger<'a> {
    link: &'a Link,
    observers: &'a mut Observers,
}

impl<'a> Ledger<'a> {
    #[inline]
    pub(crate) fn new(link: &'a Link, observers: &'a mut Observers) -> Self {
        Self { link, observers }
    }

    #[inline]
    pub(crate) fn add(&self, counter: Counter, amount: usize) {
        self.link.statistics.add(counter, amount);
        if let Some(group) = &self.observers.group {
            group.add(counter as usize, amount as u64);
        }
    }

    #[inline]
    pub(crate) fn count(&self, counter: Counter) {
        self.add(counter, 1);
    }

    /// Counts a batch of `packets` that have `len` bytes in all, from their BTHs to their pads.
    #[inline(always)]
    pub(crate) fn batch(
        &mut self,
        direction: Direction,
        (carrier, envelope): (Carrier<'_>, &Envelope),
        packets: usize,
        len: usize,
    ) {
        let overhead = envelope.as_bytes().len().wrapping_add(ICRC_LEN);
        let bytes = overhead.wrapping_mul(packets).wrapping_add(len);
        let (of_packets, of_bytes) = match direction {
            Direction::Ingress => (Counter::ReceivedPackets, Counter::ReceivedBytes),
            Direction::Egress => (Counter::SentPackets, Counter::SentBytes),
        };
        self.add(of_packets, packets);
        self.add(of_bytes, bytes);
        if self.link.statistics.has_optional() {
            self.add_optional(direction, carrier, packets, bytes);
        }
        let flows = &mut self.observers.flows;
        if !flows.is_empty() {
            let traffic = Traffic {
                packets: packets as u64,
                bytes: bytes as u64,
            };
            flows.count(self.link, direction, (carrier, envelope), traffic);
        }
    }

    #[inline(never)]
    fn add_optional(&self, direction: Direction, by: Carrier<'_>, packets: usize, bytes: usize) {
        let add = |counter, amount| {
            if self.link.statistics.is_on(counter) {
                self.add(counter, amount);
            }
        };
        match (by, direction) {
            (Carrier::Sent(..), _) => add(Counter::SentBatches, 1),
            (Carrier::Received(_), _) => add(Counter::ReceivedBatches, 1),
            (Carrier::Local, Direction::Egress) => {
                add(Counter::LocalPackets, packets);
                add(Counter::LocalBytes, bytes);
            }
            (Carrier::Local, Direction::Ingress) => {}
        }
    }
}

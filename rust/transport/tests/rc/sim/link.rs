// SPDX-License-Identifier: GPL-2.0

//! One direction of an unreliable network.

use std::collections::{BTreeMap, VecDeque};

use super::{Batches, Rng, MICROSECOND};

const DELAY: u64 = 50 * MICROSECOND;

/// Chances are in percent, for each packet.
#[derive(Clone, Copy, Default)]
pub(crate) struct Impairments {
    pub(crate) loss: usize,
    pub(crate) duplication: usize,
    pub(crate) reordering: usize,
    pub(crate) marking: usize,
    /// How long a byte occupies the link, in nanoseconds. At zero, a burst arrives as one batch.
    pub(crate) byte_time: u64,
    /// How many packets can wait for the link before more are dropped.
    pub(crate) queue: Option<usize>,
    /// How much longer than usual a packet takes, in nanoseconds.
    pub(crate) distance: u64,
    pub(crate) batches: Batches,
}

pub(crate) struct Link {
    pub(crate) impairments: Impairments,
    pub(crate) offered: usize,
    pub(crate) dropped: usize,
    rng: Rng,
    departures: VecDeque<u64>,
    /// Destination and bytes, by arrival time and then by order of sending.
    flying: BTreeMap<(u64, usize), (usize, Vec<u8>)>,
}

impl Link {
    pub(crate) fn new(impairments: Impairments, seed: u64) -> Self {
        Self {
            impairments,
            offered: 0,
            dropped: 0,
            rng: Rng(seed),
            departures: VecDeque::new(),
            flying: BTreeMap::new(),
        }
    }

    pub(crate) fn put(&mut self, now: u64, to: usize, bytes: Vec<u8>) {
        let Impairments {
            loss,
            duplication,
            reordering,
            byte_time,
            queue,
            ..
        } = self.impairments;
        self.offered += 1;
        while self.departures.front().is_some_and(|&at| at <= now) {
            self.departures.pop_front();
        }
        if self.rng.percent(loss) || queue.is_some_and(|limit| self.departures.len() >= limit) {
            self.dropped += 1;
            return;
        }
        let departure = self.departures.back().unwrap_or(&now) + byte_time * bytes.len() as u64;
        self.departures.push_back(departure);
        let departure = departure + self.impairments.distance;

        if self.rng.percent(duplication) {
            let late = departure + DELAY + self.detour();
            self.flying
                .insert((late, 2 * self.offered + 1), (to, bytes.clone()));
        }
        let detour = if self.rng.percent(reordering) {
            self.detour()
        } else {
            0
        };
        self.flying
            .insert((departure + DELAY + detour, 2 * self.offered), (to, bytes));
    }

    pub(crate) fn next_arrival(&self) -> Option<u64> {
        self.flying.keys().next().map(|&(at, _)| at)
    }

    pub(crate) fn take(&mut self, now: u64) -> Option<(usize, Vec<u8>)> {
        self.flying
            .first_entry()
            .filter(|entry| entry.key().0 <= now)
            .map(|entry| entry.remove())
    }

    pub(crate) fn marks(&mut self) -> bool {
        self.rng.percent(self.impairments.marking)
    }

    fn detour(&mut self) -> u64 {
        self.rng.next() % (5 * DELAY)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! A congestion window that can be smaller than a packet, as it must be where hundreds of senders
//! share a path that holds a few dozen.

use super::{scale, Limit, Signals, SECOND};
use crate::limits::{BASE_WINDOW, MAX_WINDOW};

/// The unit is a millionth of a packet.
pub(super) const PACKET: u64 = 1_000_000;
const BASE: u64 = BASE_WINDOW as u64 * PACKET;
const OPEN: u64 = MAX_WINDOW as u64 * PACKET;

/// Converts from the unit of the parameters.
pub(super) fn millipackets(count: u32) -> u64 {
    scale(count.into(), PACKET, 1000)
}

pub(super) struct Window(pub(super) u64);

impl Default for Window {
    fn default() -> Self {
        Self(OPEN)
    }
}

impl Window {
    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.0 == OPEN
    }

    /// Adds `step` for each window of packets, or for each packet while the window is below one.
    /// Beyond the base window it adds that for each base window, or a long path would never refill.
    pub(super) fn grow(&mut self, step: u64, packets: u32) {
        let growth = scale(
            step.saturating_mul(packets.into()),
            PACKET,
            self.0.clamp(PACKET, BASE),
        );
        self.0 = self.0.saturating_add(growth).min(OPEN);
    }

    /// Gives up the part that is not in use, so that a cut takes effect at once.
    pub(super) fn trim(&mut self, in_flight: u32) {
        self.0 = self
            .0
            .min(PACKET.saturating_mul(u64::from(in_flight).saturating_add(1)));
    }

    /// Below one packet, the window is a rate: less than a packet each round trip.
    #[inline]
    pub(super) fn limit(&self, signals: &Signals<'_>) -> Limit {
        match (self.0 / PACKET, signals.sample.smoothed_rtt) {
            (0, rtt @ 1..) => Limit {
                window: 1,
                rate: scale(scale(signals.packet, SECOND, rtt), self.0, PACKET).max(1),
            },
            (packets, _) => Limit {
                window: (packets as u32).max(1),
                rate: 0,
            },
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Spacing packets out to a rate.

use super::{scale, MICROSECOND, SECOND};
use crate::Instant;

/// Packets that are due this soon leave now, so that a fast flow needs few timers.
const QUANTUM: u64 = 10 * MICROSECOND;

/// A timer may be this late, or [`CREDIT_PACKETS`] late, at no cost to the rate.
const CREDIT: u64 = 50 * MICROSECOND;
const CREDIT_PACKETS: u64 = 2;

#[derive(Default)]
pub(crate) struct Pacer {
    /// In bits a second. Zero does not pace.
    rate: u64,
    /// When the next packet is due.
    due: Instant,
    /// Bits that the algorithm has not been told of.
    sent: u64,
    /// Whether a packet was held back in this run of the task.
    holding: bool,
    /// How long after it is due a packet that was held back leaves, so that others can go with it.
    slack: Option<u64>,
}

/// Returns how far behind the present a schedule may fall.
pub(super) fn earliest(now: Instant, rate: u64, packet: u64) -> Instant {
    let credit = scale(packet.saturating_mul(CREDIT_PACKETS), SECOND, rate);
    Instant(now.0.saturating_sub(credit.max(CREDIT)))
}

impl Pacer {
    /// Starts a run of the task, whose full packets have `packet` bits.
    #[inline]
    pub(super) fn begin(&mut self, now: Instant, rate: u64, packet: u64) {
        (self.rate, self.holding, self.slack) = (rate, false, None);
        if rate != 0 {
            self.delay_to(earliest(now, rate, packet));
        }
    }

    /// Likewise, where `burst` bits may leave together.
    pub(super) fn begin_in_bursts(&mut self, now: Instant, rate: u64, burst: u64) {
        let credit = scale(burst, SECOND, rate);
        (self.rate, self.holding, self.slack) = (rate, false, Some(credit / 2));
        self.delay_to(Instant(now.0.saturating_sub(credit)));
    }

    /// Returns whether [`Self::admits`] may be asked once for many packets.
    #[inline]
    pub(crate) fn admits_trains(&self) -> bool {
        !self.is_pacing() || self.slack.is_some()
    }

    pub(super) fn delay_to(&mut self, due: Instant) {
        self.due = self.due.max(due);
    }

    #[inline]
    pub(super) fn is_pacing(&self) -> bool {
        self.rate != 0
    }

    #[inline]
    pub(super) fn take_sent(&mut self) -> u64 {
        core::mem::take(&mut self.sent)
    }

    /// Returns whether a packet may leave. If not, there is a [`Self::deadline`].
    #[inline]
    pub(crate) fn admits(&mut self, now: Instant) -> bool {
        self.holding = self.is_pacing() && self.due > now.after(QUANTUM);
        !self.holding
    }

    /// Accounts for a packet with this much payload. Even an empty one has headers.
    #[inline]
    pub(crate) fn charge(&mut self, bytes: impl FnOnce() -> u32) {
        const SMALLEST: u32 = 64;
        if self.is_pacing() {
            let bits = u64::from(bytes().max(SMALLEST)).saturating_mul(8);
            self.sent = self.sent.saturating_add(bits);
            self.due = self.due.after(scale(bits, SECOND, self.rate));
        }
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.holding
            .then(|| self.due.after(self.slack.unwrap_or(0)))
    }
}

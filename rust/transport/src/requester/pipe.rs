// SPDX-License-Identifier: GPL-2.0

//! How large a window the path is worth. All times are in nanoseconds.
//!
//! A path holds as many packets as it delivers in its shortest round trip. A window of twice that
//! keeps it full, and leaves no more than one round trip's worth in its queues. So a short path
//! keeps the base window however fast it is, and so does a slow one.

use crate::congestion::AckSample;
use crate::limits::{BASE_WINDOW, MAX_WINDOW};
use crate::Instant;

/// The shortest round trip is trusted for this long, and for [`LIFE_ROUNDS`] round trips at least.
const LIFE: u64 = 2_000_000_000;
const LIFE_ROUNDS: u64 = 64;

/// How far a new measurement of the shortest round trip has got.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Renewal {
    None,
    /// Our own packets may be what makes round trips long, so all of them must arrive first.
    Draining,
    /// The next round trip is the one.
    Measuring,
}

pub(super) struct Pipe {
    /// The most that the window may be.
    ceiling: u32,
    shortest: u64,
    expires: Instant,
    renewal: Renewal,
    round_ends: Instant,
    /// The most PSNs that have been outstanding in this round.
    span: u32,
}

impl Pipe {
    pub(super) fn new() -> Self {
        Self {
            ceiling: BASE_WINDOW,
            shortest: 0,
            expires: Instant(0),
            renewal: Renewal::Measuring,
            round_ends: Instant(0),
            span: 0,
        }
    }

    #[inline]
    pub(super) fn ceiling(&self) -> u32 {
        self.ceiling
    }

    #[inline]
    pub(super) fn is_draining(&self) -> bool {
        self.renewal == Renewal::Draining
    }

    /// Takes responses, after which `left` PSNs are outstanding. Returns whether a round has ended,
    /// which may have moved the ceiling.
    #[inline]
    pub(super) fn update(&mut self, now: Instant, sample: &AckSample, left: u32) -> bool {
        if sample.rtt != 0 && (sample.rtt <= self.shortest || self.renewal == Renewal::Measuring) {
            let life = LIFE.max(sample.smoothed_rtt.saturating_mul(LIFE_ROUNDS));
            (self.shortest, self.expires) = (sample.rtt, now.after(life));
            self.renewal = Renewal::None;
        }
        if left == 0 && now >= self.expires {
            self.renewal = Renewal::Measuring;
        }
        self.span = self.span.max(left.saturating_add(sample.delivered));
        // A QP that leaves most of its window unused learns nothing about a larger one.
        let has_ended = self.span >= self.ceiling / 2 && now >= self.round_ends;
        if has_ended {
            self.end_round(now, sample.smoothed_rtt);
        }
        has_ended
    }

    fn end_round(&mut self, now: Instant, rtt: u64) {
        // Little's law: the span, less the share of a round trip that is spent in queues.
        let span = u64::from(core::mem::take(&mut self.span));
        let twice = span
            .saturating_mul(2)
            .saturating_mul(self.shortest)
            .checked_div(rtt);
        let twice = twice
            .unwrap_or(0)
            .clamp(BASE_WINDOW.into(), MAX_WINDOW.into());
        (self.ceiling, self.round_ends) = (twice as u32, now.after(rtt));
        // A path that has become longer looks like a queue.
        if self.ceiling == BASE_WINDOW && now >= self.expires && self.renewal == Renewal::None {
            self.renewal = Renewal::Draining;
        }
    }
}

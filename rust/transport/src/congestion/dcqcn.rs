// SPDX-License-Identifier: GPL-2.0

//! DCQCN: a CNP cuts the rate, which then returns towards a target that slowly rises (CA17-45,
//! CA17-46).
//!
//! Time passes in periods, which each update catches up with, so the algorithm needs no timer. A
//! period is as long as a congested round trip. The QPs behind a queue thus share one clock, which
//! is what makes their rates converge, and the same parameters suit links of any speed.

use super::{scale, Algorithm, Limit, Signals, MICROSECOND, SECOND};
use crate::limits::MAX_WINDOW;
use crate::Instant;

/// The unit of `alpha`.
const ONE: u64 = 1 << 16;

/// With no round trip to go by, a period is the time that this many packets take.
const PERIOD_PACKETS: u64 = 8;

/// The most periods that one update catches up with.
const CATCH_UP: u64 = 16;

/// After this many packets with no CNP the link has room to spare, and steps get longer.
const STEADY_PACKETS: u64 = 64;

/// After this many periods with no CNP the congestion is over, however little was sent.
const FORGET_PERIODS: u32 = 1024;

#[derive(Default)]
pub(super) struct Dcqcn {
    /// In bits a second. Zero until the first CNP.
    rate: u64,
    target: u64,
    /// The share of recent periods that had a CNP.
    alpha: u64,
    period: u64,
    /// When this period began.
    began: Instant,
    /// Whether the rate has held a packet back in it.
    held: bool,
    /// Whether it has had a CNP, which came too soon after a cut for another.
    cnp_received: bool,
    /// Periods, and bits sent, since the last cut.
    periods_since_cut: u32,
    sent: u64,
}

impl Algorithm for Dcqcn {
    #[inline]
    fn update(&mut self, signals: &Signals<'_>) -> Limit {
        match (self.rate, signals.cnp_received) {
            (0, false) => Limit::OPEN,
            _ => self.adjust(signals),
        }
    }
}

fn max_rate(signals: &Signals<'_>) -> u64 {
    scale(signals.config.dcqcn_max_rate.into(), 1_000_000, 1)
}

impl Dcqcn {
    fn adjust(&mut self, signals: &Signals<'_>) -> Limit {
        self.sent = self.sent.saturating_add(signals.sent);
        self.held |= signals.held;
        let periods = scale(signals.now.since(self.began), 1, self.period);
        if self.rate == 0 {
            self.start(signals);
        } else if periods != 0 && self.cnp_received {
            self.cut(signals);
        } else {
            (0..periods.min(CATCH_UP)).for_each(|_| self.recover(signals));
            if periods != 0 {
                self.began = self.began.after(self.period.saturating_mul(periods));
                self.held = false;
            }
            self.cnp_received |= signals.cnp_received;
            if self.cnp_received && self.periods_since_cut != 0 {
                self.cut(signals);
            }
        }
        if self.periods_since_cut >= FORGET_PERIODS || self.rate >= max_rate(signals) {
            *self = Self::default();
            return Limit::OPEN;
        }
        // A rate alone lets a queue grow for as long as it is too high. With no more in flight
        // than a period's worth, the queue cannot get much longer than it was at the cut.
        let bits = scale(self.rate, self.period, SECOND);
        let window = scale(bits, 1, signals.packet).saturating_add(2);
        Limit {
            window: window.min(MAX_WINDOW.into()) as u32,
            rate: self.rate,
        }
    }

    /// Software has no line rate to start from, so this starts from the rate that it had.
    fn start(&mut self, signals: &Signals<'_>) {
        let in_flight = signals
            .packet
            .saturating_mul(signals.sample.in_flight.max(1).into());
        self.rate = scale(in_flight, SECOND, signals.sample.smoothed_rtt).min(max_rate(signals));
        self.alpha = ONE;
        self.cut(signals);
    }

    fn cut(
        &mut self,
        Signals {
            config,
            sample,
            now,
            packet,
            ..
        }: &Signals<'_>,
    ) {
        let cut = self
            .rate
            .saturating_sub(scale(self.rate, self.alpha / 2, ONE));
        let gain = scale(
            ONE.saturating_sub(self.alpha),
            config.dcqcn_gain.into(),
            1000,
        );
        // Cuts in a row drain one queue, and say little about the rate that suits the link.
        let kept = match self.periods_since_cut {
            0 => scale(self.target.saturating_sub(self.rate), 3, 4),
            _ => 0,
        };
        let period = match sample.smoothed_rtt {
            0 => scale(packet.saturating_mul(PERIOD_PACKETS), SECOND, self.rate),
            rtt => rtt,
        };
        *self = Self {
            rate: cut.max(scale(config.dcqcn_min_rate.into(), 1000, 1)).max(1),
            target: self.rate.saturating_add(kept),
            alpha: self.alpha.saturating_add(gain),
            period: period.max(scale(config.dcqcn_period.into(), MICROSECOND, 1)),
            began: *now,
            ..Self::default()
        };
    }

    /// Ends a period that had no CNP.
    fn recover(&mut self, Signals { config, packet, .. }: &Signals<'_>) {
        let decay = scale(self.alpha, config.dcqcn_gain.into(), 1000);
        self.alpha = self.alpha.saturating_sub(decay);
        self.periods_since_cut = self.periods_since_cut.saturating_add(1);
        // That a rate which was not used met no congestion says nothing about a higher one.
        if !self.held {
            return;
        }
        if self.periods_since_cut > config.dcqcn_recovery {
            let step = scale(*packet, SECOND, self.period);
            let step = scale(step, config.dcqcn_increase.into(), 1000);
            let steps =
                scale(self.sent, 1, packet.saturating_mul(STEADY_PACKETS)).saturating_add(1);
            self.target = self.target.saturating_add(step.saturating_mul(steps));
        }
        self.rate = self.rate.saturating_add(self.target).div_ceil(2);
    }
}

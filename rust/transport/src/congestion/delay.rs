// SPDX-License-Identifier: GPL-2.0

//! A window that grows while round trips are short, and is cut in proportion to their excess.
//! A loss cuts it too, since a queue may be too short for the target.

use super::window::{millipackets, Window, PACKET};
use super::{scale, Algorithm, Limit, Signals, MICROSECOND};
use crate::Instant;

const LEAST_WINDOW: u64 = PACKET / 16;

/// If this many cuts have never brought a round trip down to the target, the path is longer.
const CUTS_TO_DRAIN: u8 = 32;

#[derive(Default)]
pub(super) struct Delay {
    window: Window,
    /// The effect of a cut does not show before this.
    settled: Instant,
    /// A target well below the round trip of a full queue, or zero if none has been met.
    learnt: u64,
    cuts: u8,
}

impl Delay {
    /// Returns the longest round trip that is no sign of congestion.
    ///
    /// The shortest one seen is a last resort. A QP that starts behind a standing queue would take
    /// that queue for the path, and crowd out those that know better.
    fn target(&self, Signals { config, sample, .. }: &Signals<'_>) -> u64 {
        let set = scale(config.delay_target.into(), MICROSECOND, 1);
        let set = match self.cuts >= CUTS_TO_DRAIN || sample.min_rtt / 2 > set {
            true => set.max(sample.min_rtt),
            false => set,
        };
        match self.learnt {
            0 => set,
            learnt => set.min(learnt),
        }
    }

    fn cut(&mut self, excess: u64, in_flight: u32) {
        self.window.trim(in_flight);
        let kept = PACKET.saturating_sub(excess.clamp(PACKET / 4, PACKET / 2));
        self.window.0 = scale(self.window.0, kept, PACKET).max(LEAST_WINDOW);
        self.cuts = self.cuts.saturating_add(1);
        // What was learnt may be lower than the other QPs' target, or than the path allows. So it
        // creeps up, and is given up if it starves the QP.
        self.learnt = match self.window.0 {
            LEAST_WINDOW => 0,
            _ => self.learnt.saturating_add(self.learnt / 32),
        };
    }
}

impl Algorithm for Delay {
    fn update(&mut self, signals: &Signals<'_>) -> Limit {
        let Signals {
            config,
            sample,
            now,
            ..
        } = signals;
        let rtt = sample.smoothed_rtt.max(sample.rtt);
        if sample.lost != 0 {
            self.learnt = (rtt / 2).max(scale(sample.min_rtt, 3, 4));
        }
        if sample.rtt != 0 || sample.lost != 0 {
            // The share of the round trip, and so of the window, that is spent over the target.
            let excess = scale(
                sample.rtt.saturating_sub(self.target(signals)),
                PACKET,
                sample.rtt.max(1),
            );
            let allowed = scale(
                millipackets(config.delay_backlog),
                self.window.0.min(PACKET),
                PACKET,
            );
            if sample.lost == 0 && scale(self.window.0, excess, PACKET) <= allowed {
                let step = scale(
                    millipackets(config.delay_increase),
                    self.window.0.min(PACKET),
                    PACKET,
                );
                self.window.grow(step, sample.delivered);
            } else if *now >= self.settled {
                self.cut(excess, sample.in_flight);
                self.settled = now.after(rtt);
            }
        }
        self.window.limit(signals)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Holding small sends back, so that several share one trip through the network stack.
//!
//! That trip is most of what a small send costs. A program that spends less time between its
//! doorbells than in them is waiting for nothing else, so its sends leave sooner in batches than
//! they would one by one. All times are multiples of what a lone send is measured to take, and so
//! fit any machine.

use crate::Instant;

/// The most sends that leave together.
const BATCH: u32 = 32;

/// A doorbell sends a batch that is as old as this many lone sends.
const DOORBELL_AGE: u64 = 4;
/// If none comes, the timer does at this age.
const TIMER_AGE: u64 = 8;

/// In nanoseconds. A send that takes longer has been interrupted.
const MAX_COST: u64 = 250_000;

/// Doorbells are timed from this one of a run on, so a program that takes turns with its peer
/// never pays for that.
const FIRST_TIMED: u16 = 2;
/// The shortest run of doorbells after which sends are held.
const SHORTEST_RUN: u16 = 8;

/// What a host does about a doorbell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doorbell {
    /// It sends what has been posted.
    Send,
    /// It sends, and then calls [`Cork::on_sent`].
    SendAndTime,
    /// It leaves the sends until a later doorbell, or [`Cork::deadline`].
    Hold,
}

/// Decides which doorbells of one QP are acted on at once.
pub struct Cork {
    /// When the last doorbell returned, if it was timed.
    returned: Instant,
    /// When the first of the held sends was posted.
    since: Instant,
    /// What a lone send takes, in nanoseconds.
    cost: u64,
    /// How many doorbells in a row have come quickly.
    run: u16,
    /// How long a run must be. It grows when a program turns out to have been waiting.
    needed: u16,
    held: u32,
}

impl Default for Cork {
    fn default() -> Self {
        Self {
            returned: Instant(0),
            since: Instant(0),
            cost: MAX_COST,
            run: 0,
            needed: SHORTEST_RUN,
            held: 0,
        }
    }
}

impl Cork {
    /// Judges a doorbell, after which `posted` sends are yet to be fetched. The newest `can_wait`
    /// if it is small and nobody is told of its completion.
    #[inline]
    pub fn on_doorbell(&mut self, now: Instant, posted: u32, can_wait: bool) -> Doorbell {
        if self.run >= FIRST_TIMED && now.since(self.returned) >= self.cost {
            self.run = 0;
        }
        // A list is a batch already, and a backlog is waiting for something else.
        if can_wait && posted == self.held.wrapping_add(1) {
            self.run = self.run.saturating_add(1);
            if self.run > self.needed && self.hold(now, posted) {
                return Doorbell::Hold;
            }
        }
        match self.run >= FIRST_TIMED {
            true => Doorbell::SendAndTime,
            false => Doorbell::Send,
        }
    }

    #[inline]
    fn hold(&mut self, now: Instant, posted: u32) -> bool {
        if self.held == 0 {
            self.since = now;
        } else if posted >= BATCH || now.since(self.since) >= self.cost.saturating_mul(DOORBELL_AGE)
        {
            self.needed = self.needed.saturating_sub(1).max(SHORTEST_RUN);
            return false;
        }
        (self.held, self.returned) = (posted, now);
        true
    }

    /// Records that a doorbell for `posted` sends took from `start` until `end`.
    #[inline]
    pub fn on_sent(&mut self, posted: u32, start: Instant, end: Instant) {
        self.returned = end;
        if posted == 1 {
            // Interruptions only ever add, so the estimate falls at once and rises slowly.
            let most = self.cost.saturating_add(self.cost / 8).saturating_add(1);
            self.cost = end.since(start).min(most).min(MAX_COST);
        }
    }

    /// Records that the host is fetching sends, for whatever reason.
    #[inline]
    pub fn release(&mut self, now: Instant) {
        if self.deadline().is_some_and(|deadline| deadline <= now) {
            (self.run, self.needed) = (0, self.needed.saturating_mul(2));
        }
        self.held = 0;
    }

    /// Records a request from the peer, which may be waiting for the next send.
    #[inline]
    pub fn interrupt(&mut self) {
        self.run = 0;
    }

    /// Returns when the sends that are held must leave.
    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        (self.held != 0).then(|| self.since.after(self.cost.saturating_mul(TIMER_AGE)))
    }
}

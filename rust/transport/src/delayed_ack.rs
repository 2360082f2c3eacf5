// SPDX-License-Identifier: GPL-2.0

//! Deciding when an ACK waits for the program's answer, so as to travel in it.
//!
//! An ACK that goes by itself costs both ends about as much as the answer does. It waits only while
//! the program has been answering promptly, about once for each message. Several messages may be
//! waiting for their answers, as the commands of a storage protocol do.

use crate::Instant;

/// The longest wait after a message, in nanoseconds. The least wait for a probe is twice that.
const DELAY: u64 = 1_000_000;

/// The most messages that an ACK which waits is for.
const MAX_HELD: u8 = 8;

/// How often the program must have caught up, at first and at most. The number doubles whenever an
/// ACK has waited in vain.
const SHORTEST_STREAK: u16 = 4;
const LONGEST_STREAK: u16 = 4096;

/// After this many more, the streak starts again. A peer that waits for each ACK sends only one
/// message between two of ours, whether or not those are answers.
const RETEST: u16 = 512;

/// What a message adds to the debt, what an answer takes off, and the debt that ends a streak. So
/// a few messages that need no answer are forgotten.
const MESSAGE: u16 = 4;
const ANSWER: u16 = 5;
const MAX_DEBT: u16 = 256 * MESSAGE;

pub(crate) struct DelayedAck {
    /// When the last message came.
    asked: Instant,
    /// How many messages have had no ACK, and when the first of them came.
    held: u8,
    oldest: Instant,
    debt: u16,
    streak: u16,
    needed: u16,
    /// The end of the last wait. It stays when the answer comes, which spares the host two changes
    /// of its timer for each message.
    until: Option<Instant>,
}

impl Default for DelayedAck {
    fn default() -> Self {
        Self {
            asked: Instant(0),
            held: 0,
            oldest: Instant(0),
            debt: 0,
            streak: 0,
            needed: SHORTEST_STREAK,
            until: None,
        }
    }
}

impl DelayedAck {
    /// Records a packet that asks for an ACK, and whether it `ends` a message. No answer can be
    /// expected to one that does not.
    #[inline]
    pub(crate) fn on_ack_request(&mut self, now: Instant, ends: bool) {
        if self.held == 0 {
            self.oldest = now;
        }
        self.held = match ends && now.since(self.oldest) < DELAY {
            true => self.held.saturating_add(1),
            false => u8::MAX,
        };
        if ends {
            (self.asked, self.debt) = (now, self.debt.saturating_add(MESSAGE).min(MAX_DEBT));
        }
        if self.debt == MAX_DEBT {
            self.streak = 0;
        }
    }

    /// Records that the ACK has left, by itself or in a request.
    #[inline]
    pub(crate) fn on_ack(&mut self) {
        self.held = 0;
    }

    /// Records that this end has sent requests.
    #[inline]
    pub(crate) fn on_request(&mut self, now: Instant) {
        if self.debt == 0 {
            return;
        }
        self.debt = self.debt.saturating_sub(ANSWER);
        // Only the answer to a lone message says how long an ACK would have waited.
        if self.debt != 0 || now.since(self.asked) >= DELAY {
            return;
        }
        self.streak = self.streak.saturating_add(1);
        if self.streak > self.needed.saturating_add(RETEST) {
            (self.streak, self.needed) = (0, (self.needed / 2).max(SHORTEST_STREAK));
        }
    }

    /// Returns whether the ACK that is owed waits. If so, there is a [`Self::deadline`].
    #[inline]
    pub(crate) fn waits(&mut self, now: Instant) -> bool {
        if self.streak < self.needed || !(1..MAX_HELD).contains(&self.held) {
            return false;
        }
        self.until = Some(self.asked.after(DELAY)).filter(|&until| now < until);
        if self.until.is_none() {
            (self.streak, self.needed) = (0, self.needed.saturating_mul(2).min(LONGEST_STREAK));
        }
        self.until.is_some()
    }

    /// Ends any wait.
    pub(crate) fn interrupt(&mut self) {
        self.streak = 0;
    }

    /// Records a run of the QP's task.
    #[inline]
    pub(crate) fn on_run(&mut self, now: Instant) {
        self.until.take_if(|until| *until <= now);
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.until
    }
}

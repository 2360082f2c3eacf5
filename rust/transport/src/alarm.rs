// SPDX-License-Identifier: GPL-2.0

//! When to start and stop a QP's timer.
//!
//! Nearly every deadline is withdrawn, because the answer comes. A timer that goes off regardless
//! does no harm, but costs an interrupt and a thread's wake-up. So a busy QP leaves its timer
//! running, and pays that once for many messages. One that sends now and then stops it.

use crate::Instant;

/// In a run of messages, the timer is stopped this often. That costs about as much as one expiry.
const STOPS: u8 = 16;

/// A pause of this many nanoseconds ends a run.
const PAUSE: u64 = 1_000_000;

/// Stands between the deadlines of one QP and its host's timer.
#[derive(Default)]
pub struct Alarm {
    /// When the timer will go off.
    due: Option<Instant>,
    /// When it last went off, or was stopped.
    ended: Instant,
    /// How often it has been stopped in this run.
    stops: u8,
}

impl Alarm {
    /// Asks for the QP's task to run no later than `deadline`. Returns whether the host must set
    /// its timer to it.
    #[inline]
    #[must_use]
    pub fn on_deadline(&mut self, now: Instant, deadline: Instant) -> bool {
        match self.due {
            // One that would go off much too early is cheaper to move.
            Some(due) if due <= deadline && due.since(now) >= deadline.since(now) / 4 => {
                return false
            }
            None if now.since(self.ended) >= PAUSE => self.stops = 0,
            _ => {}
        }
        self.due = Some(deadline);
        true
    }

    /// Records that there is no deadline. Returns whether the host should stop its timer.
    #[inline]
    #[must_use]
    pub fn on_rest(&mut self, now: Instant) -> bool {
        let stop = self.due.is_some() && self.stops < STOPS;
        if stop {
            (self.due, self.ended, self.stops) = (None, now, self.stops.saturating_add(1));
        }
        stop
    }

    /// Records a run of the task that the timer may have caused. Returns whether its time has come.
    pub fn on_waking(&mut self, now: Instant) -> bool {
        let expired = self.due.take_if(|due| *due <= now).is_some();
        if expired {
            self.ended = now;
        }
        expired
    }
}

// SPDX-License-Identifier: GPL-2.0

//! How much an unreliable QP may leave in its own machine's queues. Times are in nanoseconds.
//!
//! Nothing sends its packets again, so they must not overflow a queue, nor stand in one for so
//! long that CoDel drops them. Too few would leave a fast link idle. So the limit follows how fast
//! the queue drains, as that of TCP's small queues does.

use crate::Instant;

/// The limit's bounds and its start, in bytes of buffer. The least is two or three packets.
const LEAST: u32 = 4 << 10;
const FIRST: u32 = 16 << 10;
const MOST: u32 = 128 << 10;

/// Half of the limit should take this long to drain. CoDel lets a packet stand for 5 ms.
const QUICK: u64 = 500_000;
const SLOW: u64 = 2_000_000;

/// The bounds of the pause before a packet that was refused is offered again.
const SHORTEST_PAUSE: u64 = 100_000;
const LONGEST_PAUSE: u64 = 8_000_000;

/// For how long one packet is offered.
const GIVE_UP: u64 = 5_000_000_000;

/// Paces one QP by the queues of its host.
pub struct Backpressure {
    limit: u32,
    /// When it reached the limit, if it has not sent since.
    full_since: Option<Instant>,
    /// When the packet in hand was first refused.
    refused_since: Option<Instant>,
}

impl Default for Backpressure {
    fn default() -> Self {
        Self {
            limit: FIRST,
            full_since: None,
            refused_since: None,
        }
    }
}

impl Backpressure {
    /// Returns whether a packet may follow the `queued` bytes. If not, the host is to wait until
    /// fewer than [`Self::low_water`] are.
    #[inline]
    pub fn admits(&mut self, now: Instant, queued: u32) -> bool {
        if let Some(since) = self.full_since {
            if queued >= self.low_water() {
                return false;
            }
            self.full_since = None;
            self.limit = match now.since(since) {
                // The link has run dry, however long that took to be noticed.
                _ if queued == 0 => self.limit.saturating_mul(2),
                ..QUICK => self.limit.saturating_mul(2),
                SLOW.. => self.limit / 2,
                _ => self.limit,
            }
            .clamp(LEAST, MOST);
        }
        if queued >= self.limit {
            self.full_since = Some(now);
        }
        self.full_since.is_none()
    }

    /// Returns how far the queue must drain once it has been full.
    pub fn low_water(&self) -> u32 {
        self.limit / 2
    }

    /// Records that a queue had no room for the packet in hand. Returns when to offer it again, or
    /// `None` if its send is to fail.
    pub fn on_refusal(&mut self, now: Instant) -> Option<Instant> {
        let waited = now.since(*self.refused_since.get_or_insert(now));
        if waited >= GIVE_UP {
            self.refused_since = None;
            return None;
        }
        Some(now.after(waited.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)))
    }

    /// Records that the packet in hand has gone.
    #[inline]
    pub fn on_sent(&mut self) {
        self.refused_since = None;
    }
}

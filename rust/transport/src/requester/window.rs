// SPDX-License-Identifier: GPL-2.0

//! How many PSNs may be outstanding.
//!
//! Going back N with a fixed window sends the same burst into the same full queue until the
//! retries run out. So the window follows loss as TCP's does. Where only the lost packet is sent
//! again, the window loses only that packet, so that a link which drops a few at random stays full.

use crate::limits::BASE_WINDOW;

/// A gap shrinks the window no further: with less, too few packets follow a loss to reveal it.
const MIN_THRESHOLD: u32 = 4;

/// The fewest packets that a READ is split into requests for.
const MIN_READ: u32 = 8;

/// With selective retransmission the window grows at least once in this many packets. It thus
/// stays open while fewer are lost than one in as many.
const LOSS_TOLERATED: u32 = 32;

/// How a window may grow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Growth {
    Standard,
    /// Features are being negotiated. Until they are, a full queue drops where it might mark.
    Negotiating,
    Selective,
}

pub(super) struct Window {
    size: u32,
    /// Below this the window doubles every round trip; from here on it grows by one.
    threshold: u32,
    /// Packets acknowledged towards the next step of one.
    acked: u32,
    /// The most that it may be.
    ceiling: u32,
}

impl Window {
    pub(super) fn new(size: u32) -> Self {
        Self {
            size: size.clamp(1, BASE_WINDOW),
            threshold: BASE_WINDOW,
            ceiling: BASE_WINDOW,
            acked: 0,
        }
    }

    #[inline]
    pub(super) fn size(&self) -> u32 {
        self.size
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.size == self.ceiling
    }

    /// Moves the ceiling. Unless the path `is_lossy`, the window doubles until it is there.
    pub(super) fn set_ceiling(&mut self, ceiling: u32, is_lossy: bool) {
        if ceiling > self.ceiling && !is_lossy {
            self.threshold = ceiling;
        }
        self.ceiling = ceiling;
        (self.size, self.threshold) = (self.size.min(ceiling), self.threshold.min(ceiling));
    }

    /// Returns the most packets to ask for in one READ request, of which `max_rd_atomic` can be
    /// outstanding. Two fill the base window. A wider one takes more, since each is a burst.
    #[inline]
    pub(super) fn read_limit(&self, max_rd_atomic: u8) -> u32 {
        let share = self
            .size
            .checked_div(max_rd_atomic.max(2).into())
            .unwrap_or(0);
        (self.size.min(BASE_WINDOW) / 2).max(share).max(MIN_READ)
    }

    #[inline]
    pub(super) fn on_progress(&mut self, packets: u32, growth: Growth) {
        // A bottleneck spaces packets out, and each quarter of the window then has its own ACK.
        let holds_back = growth == Growth::Negotiating && packets <= self.size / 2;
        if self.size < self.threshold && !holds_back {
            // One ACK can cover much that was sent before a timeout; it says little about now.
            let growth = packets.min(self.size);
            self.size = self.size.saturating_add(growth).min(self.threshold);
        } else if self.size >= BASE_WINDOW {
            self.acked = self.acked.saturating_add(packets);
            self.size = self
                .size
                .saturating_add(self.acked / LOSS_TOLERATED)
                .min(self.ceiling);
            self.acked %= LOSS_TOLERATED;
        } else {
            let step = match growth {
                Growth::Selective => self.size.min(LOSS_TOLERATED),
                Growth::Standard | Growth::Negotiating => self.size,
            };
            self.acked = self.acked.saturating_add(packets);
            if let Some(change) = self.acked.checked_sub(step) {
                self.acked = change.min(step);
                self.size = self.size.saturating_add(1);
            }
        }
    }

    /// Takes off packets that will be sent again by themselves.
    pub(super) fn on_loss(&mut self, packets: u32) {
        self.threshold = self.size.saturating_sub(packets).max(MIN_THRESHOLD);
        self.size = self.size.min(self.threshold);
    }

    /// Gives back packets that had only been late.
    pub(super) fn on_spurious_loss(&mut self, packets: u32) {
        self.size = self.size.saturating_add(packets).min(self.ceiling);
    }

    pub(super) fn on_gap(&mut self) {
        self.threshold = (self.size / 2).max(MIN_THRESHOLD);
        self.size = self.size.min(self.threshold);
        self.acked = 0;
    }

    pub(super) fn on_timeout(&mut self) {
        self.on_gap();
        self.size = 1;
    }
}

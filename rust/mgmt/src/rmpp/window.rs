// SPDX-License-Identifier: GPL-2.0

//! Which segments a sender may send next.

use rrdma_wire::mad::RmppStatus;

/// The progress of a sender. A MAD without RMPP is one segment that is never acknowledged.
pub(crate) struct Window {
    total: u32,
    /// The last segment that the receiver allows.
    allowed: u32,
    acked: u32,
    next: u32,
    /// The highest segment ever posted.
    posted: u32,
}

/// What an ACK told the sender.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Acked {
    Nothing,
    WiderWindow,
    MoreSegments,
}

impl Window {
    pub(crate) fn new(total: u32) -> Self {
        Self {
            total,
            // Only the first segment may go before the receiver has opened a window.
            allowed: 1,
            acked: 0,
            next: 1,
            posted: 0,
        }
    }

    /// Widens the first window, on the word of a receiver that spoke before the transfer began.
    pub(crate) fn allow(&mut self, allowed: u32) {
        self.allowed = self.allowed.max(allowed);
    }

    /// Returns the segment to post, if any, and whether it has been posted before.
    pub(crate) fn next(&self) -> Option<(u32, bool)> {
        (self.next <= self.last_sendable()).then_some((self.next, self.next <= self.posted))
    }

    fn last_sendable(&self) -> u32 {
        self.total.min(self.allowed)
    }

    pub(crate) fn advance(&mut self) {
        self.posted = self.posted.max(self.next);
        self.next = self.next.saturating_add(1);
    }

    /// Goes back to the first segment that is not acknowledged. If none may be sent, it goes back
    /// to the last one that may, to draw a fresh ACK.
    pub(crate) fn rewind(&mut self) {
        self.next = self.acked.saturating_add(1).min(self.last_sendable());
    }

    pub(crate) fn has_started(&self) -> bool {
        self.posted != 0
    }

    pub(crate) fn is_acked(&self) -> bool {
        self.acked == self.total
    }

    /// Takes it that everything arrived, as a response proves.
    pub(crate) fn close(&mut self) {
        self.acked = self.total;
        self.next = self.total.saturating_add(1);
    }

    pub(crate) fn ack(&mut self, segment: u32, allowed: u32) -> Result<Acked, RmppStatus> {
        if segment > self.posted {
            return Err(RmppStatus::SEGMENT_TOO_BIG);
        }
        // ACKs can overtake each other, so neither edge ever moves back.
        let acked = if segment > self.acked {
            Acked::MoreSegments
        } else if allowed > self.allowed && !self.is_acked() {
            Acked::WiderWindow
        } else {
            return Ok(Acked::Nothing);
        };
        self.acked = self.acked.max(segment);
        self.allow(allowed);
        self.next = self.next.max(self.acked.saturating_add(1));
        Ok(acked)
    }
}

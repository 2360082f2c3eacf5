// SPDX-License-Identifier: GPL-2.0

//! Repeating a message until it is answered (IBTA 12.9.8.6).

use rrdma_wire::mad::{Mad, MAD_LEN};

use super::Host;
use crate::Instant;

/// A peer chooses most timeouts. Below 17 ms it could make us flood the network.
const SHORTEST: u8 = 12;
/// Above 8.6 s it could make us keep a dead connection for hours.
const LONGEST: u8 = 21;

/// What we ask for in an MRA, and the most that we grant: 69 s.
pub(super) const SERVICE_TIMEOUT: u8 = 24;

fn after(now: Instant, exponent: u8) -> Instant {
    Instant(now.0.saturating_add(4096u64.wrapping_shl(exponent.into())))
}

/// The last message that was sent, and the one deadline of its exchange.
pub(super) struct Timer {
    last: Mad,
    timeout: u8,
    max_retries: u8,
    retries_left: u8,
    /// An MRA has put off the present deadline, which another must not do again.
    extended: bool,
    pub(super) deadline: Option<Instant>,
}

impl Timer {
    pub(super) fn new(timeout: u8, max_retries: u8) -> Self {
        Self {
            last: [0; MAD_LEN],
            timeout: timeout.clamp(SHORTEST, LONGEST),
            max_retries,
            retries_left: 0,
            extended: false,
            deadline: None,
        }
    }

    /// Sends a message that must be answered.
    pub(super) fn send_request(&mut self, host: &mut impl Host, mad: Mad) {
        (self.last, self.retries_left) = (mad, self.max_retries);
        self.transmit(host);
    }

    /// Sends a final answer, and waits long enough for the peer to ask again if it is lost.
    pub(super) fn send_reply(&mut self, host: &mut impl Host, mad: Mad) {
        self.last = mad;
        self.repeat(host);
        self.wait(host, self.timeout.saturating_add(1));
    }

    /// Sends the last message again, because the peer has shown that it lacks it.
    pub(super) fn repeat(&self, host: &mut impl Host) {
        host.send(&self.last);
    }

    /// Sends the last message again after a timeout. Returns false if the retries are used up
    /// (IBTA 12.7.27).
    pub(super) fn retry(&mut self, host: &mut impl Host) -> bool {
        let Some(left) = self.retries_left.checked_sub(1) else {
            return false;
        };
        self.retries_left = left;
        self.transmit(host);
        true
    }

    /// Gives the peer the time that its MRA asks for (IBTA 12.9.8.5).
    pub(super) fn extend(&mut self, host: &impl Host, service_timeout: u8) {
        if !core::mem::replace(&mut self.extended, true) {
            let served = after(host.now(), service_timeout.min(SERVICE_TIMEOUT));
            self.deadline = Some(after(served, self.timeout));
        }
    }

    pub(super) fn wait(&mut self, host: &impl Host, exponent: u8) {
        self.deadline = Some(after(host.now(), exponent.clamp(SHORTEST, LONGEST)));
    }

    fn transmit(&mut self, host: &mut impl Host) {
        self.extended = false;
        self.repeat(host);
        self.wait(host, self.timeout);
    }
}

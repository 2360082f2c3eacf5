// SPDX-License-Identifier: GPL-2.0

//! Asking for fewer ACKs. All times are in nanoseconds.
//!
//! An ACK costs both ends about as much as a small request, and nobody waits for an unsignaled
//! send. So in a stream of those, only a few ask. If the stream stops on one that did not, an
//! ACK probe asks for it. A responder may put off an ACK for ever unless it is asked
//! (IBTA 9.7.5.1.6), so getting one is up to the requester (C9-60).

use rrdma_wire::{Bth, Headers, Opcode, Position, Reth};

use super::{Mode, Requester, RequesterResources, Timer};
use crate::{Counter, Host, Instant, Outgoing, Storage};

/// A stream is this many SENDs and WRITEs in a row, each less than [`GAP`] after the last.
const SHORTEST: u8 = 8;
const GAP: u64 = 1_000_000;

/// How long after its last message a stream is taken to have stopped.
const IDLE: u64 = 4_000_000;

#[derive(Default)]
pub(super) struct Stream {
    /// When the last message left.
    last: Instant,
    length: u8,
    /// Whether that message still lacks a request for its ACK.
    uncovered: bool,
}

impl Stream {
    #[inline]
    pub(super) fn is_running(&self, now: Instant) -> bool {
        self.length >= SHORTEST && now.since(self.last) < GAP
    }

    #[inline]
    pub(super) fn on_message(&mut self, now: Instant) {
        if now.since(self.last) >= GAP {
            self.interrupt();
        }
        (self.last, self.length, self.uncovered) = (now, self.length.saturating_add(1), true);
    }

    /// All that has been sent is acknowledged, or will be.
    #[inline]
    pub(super) fn on_covered(&mut self) {
        self.uncovered = false;
    }

    #[inline]
    pub(super) fn interrupt(&mut self) {
        self.length = 0;
    }
}

impl Requester {
    /// A program that gets an answer may take its sends for done, and must not see them flushed.
    #[inline]
    pub(crate) fn on_peer_request(&mut self) {
        self.stream.interrupt();
    }

    /// An ACK probe waits for the ACKs that are on their way, which may make it needless.
    #[inline]
    pub(super) fn ack_probe_at(&self) -> Option<Instant> {
        (self.stream.uncovered && self.timer == Timer::Idle).then(|| self.stream.last.after(IDLE))
    }

    /// Sends an ACK probe, if the stream has stopped or something waits for it to complete. Returns
    /// whether the host was busy.
    ///
    /// The probe is an empty WRITE with a PSN that has been acknowledged, which a responder
    /// answers as any duplicate. A real packet would need a key that may be gone by now.
    #[inline]
    pub(super) fn send_ack_probe<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
    ) -> bool {
        let Some(at) = self.ack_probe_at() else {
            return false;
        };
        let is_paced = res.congestion.requests.pacer.deadline().is_some();
        let is_awaited = self.mode != Mode::Running || (res.queue.current().is_some() && !is_paced);
        if now < at && !is_awaited {
            return false;
        }
        let opcode = Opcode::write(Position::Only, false);
        let mut headers = Headers::new(&Bth {
            ack_request: true,
            takes_segments: self.feedback.takes_segments,
            ..self.path.bth(opcode, self.unacked.previous(), 0)
        });
        let nothing = Reth {
            addr: 0,
            key: 0,
            len: 0,
        };
        if host.send(Outgoing::bare(headers.reth(nothing))).is_err() {
            return true;
        }
        host.count(Counter::Probe);
        // The wait until now is no part of a round trip.
        res.scoreboard.on_sent(self.next.previous(), self.next, now);
        self.loss_timers.on_probe(1, now);
        self.await_response(self.next, now);
        false
    }
}

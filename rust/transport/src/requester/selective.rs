// SPDX-License-Identifier: GPL-2.0

//! Selective retransmission: learning what is missing, and sending only that again.
//!
//! None of this restarts the ACK timeout, which remains the last resort, or makes it fail sooner.

use core::ops::Range;

use rrdma_wire::{Kind, Packet};

use super::request::{send_packet, Blocked};
use super::{Requester, RequesterResources};
use crate::limits::MAX_WINDOW;
use crate::psn_map::only;
use crate::{
    failure, AccessType, Counter, Fault, Host, Instant, Operation, OutOfOrderQueue, Outcome,
    Reason, SendError, Spans, Status, Storage,
};

/// Returns the runs of set bits.
fn runs_of(mut bits: u128) -> impl Iterator<Item = Range<u32>> {
    let mut end = 0u32;
    core::iter::from_fn(move || {
        let gap = (bits != 0).then(|| bits.trailing_zeros())?;
        let (start, len) = (end.wrapping_add(gap), (bits >> gap).trailing_ones());
        (bits, end) = (
            (bits >> gap).checked_shr(len).unwrap_or(0),
            start.wrapping_add(len),
        );
        Some(start..end)
    })
}

impl Requester {
    /// Takes a selective ACK, whose PSN is the one that the responder expects.
    pub(super) fn take_sack<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
        packet: &Packet<'_>,
    ) -> Result<(), Outcome> {
        let (expected, outstanding) = (
            packet.bth.psn.since(self.unacked),
            self.unsent.since(self.unacked),
        );
        if expected > outstanding {
            host.count(Counter::StaleResponse);
            return Ok(());
        }
        let mut hold = |held: Range<u32>| {
            let end = expected.saturating_add(held.end).min(outstanding);
            (res.scoreboard).mark_held(expected.saturating_add(held.start.max(1))..end, now);
        };
        let mut count = self.duplicates;
        if let Some(sack) = packet.sack() {
            count = sack.duplicates;
            runs_of(sack.out_of_order).for_each(hold);
        } else if let Some(ack) = packet.ranges() {
            count = ack.duplicates;
            // The newest comes first. It is taken last, and so is the one that measures.
            (ack.ranges.iter().rev()).for_each(|&(start, end)| hold(start.into()..end.into()));
        }
        let duplicates = count.wrapping_sub(self.duplicates);
        if (1..u32::MAX / 2).contains(&duplicates) {
            self.duplicates = count;
            self.on_duplicates(duplicates.min(MAX_WINDOW));
        }
        res.scoreboard.mark_answered(expected, now);
        self.advance_in_order(host, res, now)
    }

    pub(super) fn on_duplicates(&mut self, packets: u32) {
        self.window
            .on_spurious_loss(self.loss_timers.on_duplicates(packets));
    }

    /// Takes a response that has overtaken another.
    ///
    /// It goes straight to memory if it is part of the oldest READ, but not its end: a program may
    /// take the last byte of a buffer for a sign that all before it has come.
    pub(super) fn take_out_of_order<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
        packet: &Packet<'_>,
    ) {
        let psn = packet.bth.psn;
        let offset = psn.since(self.unacked);
        if !res.scoreboard.is_response(offset) {
            return host.count(Counter::BadResponse);
        }
        if res.scoreboard.marks.has(offset, |marks| marks.arrived) {
            self.on_duplicates(1);
            return host.count(Counter::StaleResponse);
        }
        let placed = res.queue.oldest().is_some_and(|(work, sges)| {
            let (start, len) = work.extent(self.path.mtu, psn, 1);
            matches!(work.request.operation, Operation::Read { .. })
                && packet.bth.opcode.kind() == Kind::ReadResponse
                && psn.next().precedes(work.end)
                && packet.payload_len() == len
                && Spans::new(sges, start, len)
                    .fill(host, AccessType::LocalWrite, packet.payload)
                    .is_ok()
        });
        if placed || res.scoreboard.out_of_order_queue.put(psn, packet.bytes) {
            res.scoreboard.mark_arrived(only(offset), |_| u64::MAX, now);
        } else {
            host.count(Counter::OutOfOrderQueueFull);
        }
    }

    /// Moves on over all that arrived out of order and is now in sequence.
    pub(super) fn advance_in_order<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
    ) -> Result<(), Outcome> {
        loop {
            self.acknowledge(host, res, now, self.unacked.plus(res.scoreboard.answered))?;
            if !res.scoreboard.marks.has(0, |marks| marks.arrived) {
                return Ok(());
            }
            if !res.scoreboard.is_response(0) {
                // The responder expects a packet that it once had: it has emptied its out-of-order
                // queue.
                return self.on_gap(host, res);
            }
            match res.scoreboard.out_of_order_queue.take(self.unacked) {
                None => self.pass_responses(host, res, now, 1),
                Some(copy) => {
                    let packet = Packet::parse(&copy)
                        .map_err(|_| Status::BadResponse.because(Reason::BadResponse))?;
                    self.take_data(host, res, now, &packet)?;
                }
            }
        }
    }

    /// Marks what must be sent again.
    pub(super) fn find_losses<S: Storage>(
        &mut self,
        res: &mut RequesterResources<S>,
        now: Instant,
    ) {
        let reorder_window = self.loss_timers.reorder_window(&res.scoreboard.rtt);
        let sent = self.next.since(self.unacked);
        let lost;
        (lost, self.reorder_timer) = res.scoreboard.find_losses(sent, reorder_window, now);
        if lost != 0 {
            res.segments.on_loss();
            self.loss_timers.on_loss();
            self.window.on_loss(lost);
        }
    }

    /// Sends again what was lost. Returns an error if new packets must not follow.
    pub(super) fn retransmit_lost<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
    ) -> Result<(), Blocked> {
        while let Some(Range { start: offset, end }) = res.scoreboard.first_lost() {
            // Nothing completes without the oldest, so that goes whatever the window.
            let room = self.allowance().max((offset == 0).into());
            if room == 0 || !res.congestion.requests.pacer.admits(now) {
                return Err(Blocked::Waiting);
            }
            let end = end.min(offset.saturating_add(room));
            self.resend(host, res, now, offset..end)?;
            self.left_out = res.scoreboard.left_out(self.next.since(self.unacked));
            host.count(Counter::SelectiveRetry);
        }
        Ok(())
    }

    /// Sends the last packet again that there is no word of. Its answer reveals all that is lost.
    pub(super) fn probe<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
    ) {
        let last = res.scoreboard.last_missing(self.next.since(self.unacked));
        let resent = last.and_then(|last| {
            self.resend(host, res, now, last..last.saturating_add(1))
                .ok()
        });
        if let Some((last, _)) = last.zip(resent) {
            host.count(Counter::Probe);
            let request = res.scoreboard.request_around(last);
            if request.map_or(last, |request| request.start) == 0 {
                self.probe_retries = self.probe_retries.saturating_add(1);
            }
        }
        self.loss_timers.on_probe(resent.unwrap_or(0), now);
    }

    /// Sends one request packet again, for the first of some PSNs and, in a READ, for the others.
    /// Returns how many it took.
    fn resend<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
        wanted: Range<u32>,
    ) -> Result<u32, Blocked> {
        let answered = res.scoreboard.answered;
        let offsets = match res.scoreboard.request_around(wanted.start) {
            None => wanted.start..wanted.start.saturating_add(1),
            Some(request) if wanted.start < answered => wanted.start..wanted.end.min(request.end),
            // The responder may never have had the request, so it must get all of it.
            Some(request) => request.start.max(answered)..request.end,
        };
        let (first, end) = (
            self.unacked.plus(offsets.start),
            self.unacked.plus(offsets.end),
        );
        let index = res.queue.find(first).ok_or(Blocked::Waiting)?;
        let (work, sges) = res.queue.get(index).ok_or(Blocked::Waiting)?;
        if work.error.is_some() {
            return Err(Blocked::Waiting);
        }
        if let Err(blocked) = send_packet(host, &self.piece(work, sges, first..end), true) {
            if let Blocked::Host(SendError::Fault(Fault::Denied)) = blocked {
                res.queue.set_error_at(index, failure::denied(host));
            }
            return Err(blocked);
        }
        let (_, len) = work.extent(self.path.mtu, first, end.since(first));
        res.congestion.requests.pacer.charge(|| len);
        res.scoreboard.on_sent(first, end, now);
        res.scoreboard.mark_resent(offsets);
        let furthest = if self.ack_req_end.precedes(end) {
            end
        } else {
            self.ack_req_end
        };
        self.await_response(furthest, now);
        Ok(end.since(first))
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Selective retransmission: learning what is missing, and sending only that again.
//!
//! None of this restarts the ACK timeout, which remains the last resort, or makes it fail sooner.

use core::ops::Range;

use rrdma_wire::{Kind, Packet, Psn, Sack};

use super::request::Blocked;
use super::{Requester, RequesterResources};
use crate::limits::MAX_WINDOW;
use crate::psn_set::PsnSet;
use crate::{
    AccessType, Counter, Fault, Host, Instant, Operation, OutOfOrderQueue, SendError, Spans,
    Status, Storage,
};

impl Requester {
    /// Takes a selective ACK, which says that the responder expects `psn`.
    pub(super) fn take_sack<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
        psn: Psn,
        sack: Sack,
    ) -> Result<(), Status> {
        let outstanding = self.unsent.since(self.unacked);
        if psn.since(self.unacked) > outstanding {
            host.count(Counter::StaleResponse);
            return Ok(());
        }
        let duplicates = sack.duplicates.wrapping_sub(self.duplicates);
        if (1..u32::MAX / 2).contains(&duplicates) {
            self.duplicates = sack.duplicates;
            self.on_duplicates(duplicates.min(MAX_WINDOW));
        }
        let out_of_order = PsnSet(sack.out_of_order).without(PsnSet::only(0));
        let out_of_order =
            out_of_order.slide_back(psn.since(self.unacked)) & PsnSet::below(outstanding);
        let responses = self.rd_atomics.responses(self.unacked);
        res.scoreboard.sack.queued |= out_of_order & responses;
        res.scoreboard.sack.lost.remove(out_of_order & responses);
        res.scoreboard
            .mark_arrived(self.unacked, out_of_order.without(responses), now);
        self.on_answered(res, now, psn);
        self.advance_in_order(host, res, now)
    }

    pub(super) fn on_duplicates(&mut self, packets: u32) {
        self.window
            .on_spurious_loss(self.loss_timers.on_duplicates(packets));
    }

    /// Records that the responder has executed and answered the PSNs before `end`.
    pub(super) fn on_answered<S: Storage>(
        &self,
        res: &mut RequesterResources<S>,
        now: Instant,
        end: Psn,
    ) {
        let answered = end.since(self.unacked);
        let executed = PsnSet::below(answered).without(self.rd_atomics.responses(self.unacked));
        res.scoreboard.mark_arrived(self.unacked, executed, now);
        res.scoreboard.sack.answered = res.scoreboard.sack.answered.max(answered);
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
        if self.rd_atomics.around(self.unacked, offset).is_none() {
            return host.count(Counter::BadResponse);
        }
        if res.scoreboard.sack.arrived.contains(offset) {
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
            res.scoreboard
                .mark_arrived(self.unacked, PsnSet::only(offset), now);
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
    ) -> Result<(), Status> {
        loop {
            self.acknowledge(
                host,
                res,
                now,
                self.unacked.plus(res.scoreboard.sack.answered),
            )?;
            if !res.scoreboard.sack.arrived.contains(0) {
                return Ok(());
            }
            if self.rd_atomics.around(self.unacked, 0).is_none() {
                // The responder expects a packet that it once had: it has emptied its out-of-order
                // queue.
                return self.on_gap(host, res);
            }
            match res.scoreboard.out_of_order_queue.take(self.unacked) {
                None => self.pass_response(host, res, now),
                Some(copy) => {
                    let packet = Packet::parse(&copy).map_err(|_| Status::BadResponse)?;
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
        (lost, self.reorder_timer) =
            res.scoreboard
                .find_losses(self.unacked, sent, reorder_window, now);
        if lost != 0 {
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
        while let Some(offset) = res.scoreboard.sack.lost.first() {
            // Nothing completes without the oldest, so that goes whatever the window.
            let room = self.allowance().max((offset == 0).into());
            if room == 0 || !res.congestion.requests.pacer.admits(now) {
                return Err(Blocked::Waiting);
            }
            let end = offset.saturating_add(res.scoreboard.sack.lost.run(offset).min(room));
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
        let last = res.scoreboard.missing(self.next.since(self.unacked)).last();
        let resent = last.and_then(|last| {
            self.resend(host, res, now, last..last.saturating_add(1))
                .ok()
        });
        if let Some((last, _)) = last.zip(resent) {
            host.count(Counter::Probe);
            let request = self.rd_atomics.around(self.unacked, last);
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
        let answered = res.scoreboard.sack.answered;
        let offsets = match self.rd_atomics.around(self.unacked, wanted.start) {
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
        if let Err(blocked) = self.send_packet(host, work, sges, first..end, true) {
            if let Blocked::Host(SendError::Fault(Fault::Denied)) = blocked {
                res.queue.set_error_at(index, Status::LocalProtection);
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

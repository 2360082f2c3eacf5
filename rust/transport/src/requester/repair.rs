// SPDX-License-Identifier: GPL-2.0

//! Selective retransmission: learning what is missing, and sending only that again.
//!
//! None of this restarts the ACK timeout, which remains the last resort, or makes it fail sooner.

use core::ops::Range;

use rrdma_wire::{Kind, Packet, Psn, Sack};

use super::request::Held;
use super::{Kit, Requester};
use crate::limits::MAX_WINDOW;
use crate::psn_set::PsnSet;
use crate::{
    Counter, Fault, Host, Instant, Intent, Operation, SendError, Shelf, Spans, Status, Storage,
};

impl Requester {
    /// Takes a selective ACK, which says that the responder expects `psn`.
    pub(super) fn take_sack<S: Storage>(
        &mut self,
        host: &mut impl Host,
        kit: &mut Kit<S>,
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
        let early = PsnSet(sack.early).without(PsnSet::only(0));
        let early = early.slide_back(psn.since(self.unacked)) & PsnSet::below(outstanding);
        let responses = self.fetches.responses(self.unacked);
        kit.board.marks.queued |= early & responses;
        kit.board.marks.lost.remove(early & responses);
        kit.board
            .mark_arrived(self.unacked, early.without(responses), now);
        self.on_answered(kit, now, psn);
        self.settle(host, kit, now)
    }

    pub(super) fn on_duplicates(&mut self, packets: u32) {
        self.window
            .on_false_loss(self.patience.on_duplicates(packets));
    }

    /// Records that the responder has executed and answered the PSNs before `end`.
    pub(super) fn on_answered<S: Storage>(&self, kit: &mut Kit<S>, now: Instant, end: Psn) {
        let answered = end.since(self.unacked);
        let executed = PsnSet::below(answered).without(self.fetches.responses(self.unacked));
        kit.board.mark_arrived(self.unacked, executed, now);
        kit.board.marks.answered = kit.board.marks.answered.max(answered);
    }

    /// Takes a response that has overtaken another.
    ///
    /// It goes straight to memory if it is part of the oldest READ, but not its end: a program may
    /// take the last byte of a buffer for a sign that all before it has come.
    pub(super) fn take_early<S: Storage>(
        &mut self,
        host: &mut impl Host,
        kit: &mut Kit<S>,
        now: Instant,
        packet: &Packet<'_>,
    ) {
        let psn = packet.bth.psn;
        let offset = psn.since(self.unacked);
        if self.fetches.around(self.unacked, offset).is_none() {
            return host.count(Counter::BadResponse);
        }
        if kit.board.marks.arrived.contains(offset) {
            self.on_duplicates(1);
            return host.count(Counter::StaleResponse);
        }
        let placed = kit.queue.oldest().is_some_and(|(work, sges)| {
            let (start, len) = work.extent(self.path.mtu, psn, 1);
            matches!(work.request.operation, Operation::Read { .. })
                && packet.bth.opcode.kind() == Kind::ReadResponse
                && psn.next().precedes(work.end)
                && packet.payload_len() == len
                && Spans::new(sges, start, len)
                    .fill(host, Intent::LocalWrite, packet.payload)
                    .is_ok()
        });
        if placed || kit.board.shelf.put(psn, packet.bytes) {
            kit.board
                .mark_arrived(self.unacked, PsnSet::only(offset), now);
        } else {
            host.count(Counter::ShelfFull);
        }
    }

    /// Moves on over all that arrived early and whose turn has now come.
    pub(super) fn settle<S: Storage>(
        &mut self,
        host: &mut impl Host,
        kit: &mut Kit<S>,
        now: Instant,
    ) -> Result<(), Status> {
        loop {
            self.acknowledge(host, kit, now, self.unacked.plus(kit.board.marks.answered))?;
            if !kit.board.marks.arrived.contains(0) {
                return Ok(());
            }
            if self.fetches.around(self.unacked, 0).is_none() {
                // The responder expects a packet that it once had: it has emptied its shelf.
                return self.on_gap(host, kit);
            }
            match kit.board.shelf.take(self.unacked) {
                None => self.pass_response(host, kit, now),
                Some(copy) => {
                    let packet = Packet::parse(&copy).map_err(|_| Status::BadResponse)?;
                    self.take_data(host, kit, now, &packet)?;
                }
            }
        }
    }

    /// Marks what must be sent again.
    pub(super) fn find_losses<S: Storage>(&mut self, kit: &mut Kit<S>, now: Instant) {
        let patience = self.patience.for_reordering(&kit.board.round_trip);
        let sent = self.next.since(self.unacked);
        let lost;
        (lost, self.suspicion) = kit.board.find_losses(self.unacked, sent, patience, now);
        if lost != 0 {
            self.patience.on_loss();
            self.window.on_loss(lost);
        }
    }

    /// Sends again what was lost. Returns an error if new packets must not follow.
    pub(super) fn send_repairs<S: Storage>(
        &mut self,
        host: &mut impl Host,
        kit: &mut Kit<S>,
        now: Instant,
    ) -> Result<(), Held> {
        while let Some(offset) = kit.board.marks.lost.first() {
            // Nothing completes without the oldest, so that goes whatever the window.
            let room = self.allowance().max((offset == 0).into());
            if room == 0 || !kit.congestion.requests.pacer.admits(now) {
                return Err(Held::Waiting);
            }
            let end = offset.saturating_add(kit.board.marks.lost.run(offset).min(room));
            self.resend(host, kit, now, offset..end)?;
            self.landed = kit.board.landed(self.next.since(self.unacked));
            host.count(Counter::SelectiveRetry);
        }
        Ok(())
    }

    /// Sends the last packet again that there is no word of. Its answer reveals all that is lost.
    pub(super) fn probe<S: Storage>(
        &mut self,
        host: &mut impl Host,
        kit: &mut Kit<S>,
        now: Instant,
    ) {
        let last = kit.board.missing(self.next.since(self.unacked)).last();
        let resent = last.and_then(|last| {
            self.resend(host, kit, now, last..last.saturating_add(1))
                .ok()
        });
        if let Some((last, _)) = last.zip(resent) {
            host.count(Counter::Probe);
            let request = self.fetches.around(self.unacked, last);
            if request.map_or(last, |request| request.start) == 0 {
                self.early_retries = self.early_retries.saturating_add(1);
            }
        }
        self.patience.on_probe(resent.unwrap_or(0), now);
    }

    /// Sends one request packet again, for the first of some PSNs and, in a READ, for the others.
    /// Returns how many it took.
    fn resend<S: Storage>(
        &mut self,
        host: &mut impl Host,
        kit: &mut Kit<S>,
        now: Instant,
        wanted: Range<u32>,
    ) -> Result<u32, Held> {
        let answered = kit.board.marks.answered;
        let offsets = match self.fetches.around(self.unacked, wanted.start) {
            None => wanted.start..wanted.start.saturating_add(1),
            Some(request) if wanted.start < answered => wanted.start..wanted.end.min(request.end),
            // The responder may never have had the request, so it must get all of it.
            Some(request) => request.start.max(answered)..request.end,
        };
        let (first, end) = (
            self.unacked.plus(offsets.start),
            self.unacked.plus(offsets.end),
        );
        let index = kit.queue.find(first).ok_or(Held::Waiting)?;
        let (work, sges) = kit.queue.get(index).ok_or(Held::Waiting)?;
        if work.error.is_some() {
            return Err(Held::Waiting);
        }
        if let Err(held) = self.send_packet(host, work, sges, first..end, true) {
            if let Held::Host(SendError::Fault(Fault::Denied)) = held {
                kit.queue.condemn_at(index, Status::LocalProtection);
            }
            return Err(held);
        }
        let (_, len) = work.extent(self.path.mtu, first, end.since(first));
        kit.congestion.requests.pacer.charge(|| len);
        kit.board.stamp(first, end, now);
        kit.board.mark_resent(offsets);
        let furthest = if self.asked.precedes(end) {
            end
        } else {
            self.asked
        };
        self.await_response(furthest, now);
        Ok(end.since(first))
    }
}

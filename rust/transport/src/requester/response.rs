// SPDX-License-Identifier: GPL-2.0

//! Taking ACKs, NAKs and the responses to READs and atomics.

use rrdma_wire::{Feature, FeatureOffer, Kind, Nak, Packet, Psn, Syndrome};

use super::{Requester, RequesterResources};
use crate::{
    failure, AccessType, Counter, Fault, Host, Instant, Operation, Outcome, Reason, Spans, Status,
    Storage,
};

impl Requester {
    pub(crate) fn receive<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
        packet: &Packet<'_>,
    ) -> Result<(), Outcome> {
        let psn = packet.bth.psn;
        if packet.bth.opcode.kind() == Kind::SelectiveAcknowledge {
            // The peer sends these from when it accepts the offer, which may not be known here.
            if self.path.features.has(Feature::SELECTIVE) {
                return self.take_sack(host, res, now, packet);
            }
            host.count(Counter::BadResponse);
            return Ok(());
        }
        let has_data = packet.bth.opcode.kind() != Kind::Acknowledge;
        // A duplicate response (C9-138) or one to nothing that was sent (C9-136) is dropped. The
        // distance to a PSN before `unacked` wraps, so one comparison finds both.
        if psn.since(self.unacked) >= self.unsent.since(self.unacked) {
            if has_data && res.is_selective() {
                self.on_duplicates(1);
            }
            host.count(Counter::StaleResponse);
            return Ok(());
        }
        let syndrome = packet.aeth().map_or(Syndrome::Ack, |aeth| aeth.syndrome);
        // A reserved code is dropped (C9-135), and only an Acknowledge packet carries a NAK
        // (IBTA 9.7.5.1.5).
        if matches!(syndrome, Syndrome::Reserved(_)) || (has_data && syndrome != Syndrome::Ack) {
            host.count(Counter::BadResponse);
            return Ok(());
        }

        // Every response acknowledges the PSNs before its own; a plain ACK, its own too
        // (IBTA 9.7.5.1.2).
        let plain = syndrome == Syndrome::Ack && !has_data;
        let end = if plain { psn.next() } else { psn };
        self.acknowledge(host, res, now, end)?;
        if self.unacked != end && syndrome == Syndrome::Ack && res.is_selective() {
            res.scoreboard.mark_answered(end.since(self.unacked), now);
            if has_data {
                self.take_out_of_order(host, res, now, packet);
            }
            return Ok(());
        }
        if self.unacked != end {
            // An implied NAK: the responder is past a READ or atomic whose data has not arrived
            // (IBTA 9.7.5.1.2).
            host.count(Counter::StaleResponse);
            return self.on_gap(host, res);
        }

        match syndrome {
            Syndrome::Ack => {
                if has_data {
                    self.take_data(host, res, now, packet)?;
                }
                match res.scoreboard.is_in_order() {
                    true => Ok(()),
                    false => self.advance_in_order(host, res, now),
                }
            }
            Syndrome::Reserved(_) => Ok(()),
            Syndrome::RnrNak(wait) => {
                host.count(Counter::RnrNakReceived);
                self.on_rnr_nak(host, res, now, wait)
            }
            Syndrome::Nak(Nak::Sequence) => {
                host.count(Counter::SequenceNakReceived);
                self.on_gap(host, res)
            }
            // The other NAKs are never retried (IBTA 9.9.2.2).
            Syndrome::Nak(Nak::InvalidRequest) => {
                Err(Status::RemoteInvalidRequest.because(Reason::RemoteInvalidRequest))
            }
            Syndrome::Nak(Nak::RemoteAccess) => {
                Err(Status::RemoteAccess.because(Reason::RemoteAccess))
            }
            Syndrome::Nak(Nak::RemoteOperation) => {
                Err(Status::RemoteOperation.because(Reason::RemoteOperation))
            }
        }
    }

    /// Takes an ACK that has come in a request. One that is late is no news, and no error.
    #[inline]
    pub(crate) fn receive_carried_ack<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
        psn: Psn,
    ) -> Result<(), Outcome> {
        if psn.since(self.unacked) >= self.unsent.since(self.unacked) {
            return Ok(());
        }
        self.acknowledge(host, res, now, psn.next())?;
        if self.unacked != psn.next() && res.is_selective() {
            res.scoreboard
                .mark_answered(psn.next().since(self.unacked), now);
        }
        match res.scoreboard.is_in_order() {
            true => Ok(()),
            false => self.advance_in_order(host, res, now),
        }
    }

    /// Acknowledges the SEND and WRITE packets before `end`, stopping at any READ or atomic.
    pub(super) fn acknowledge<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
        end: Psn,
    ) -> Result<(), Outcome> {
        while let Some((work, _)) = res.queue.oldest() {
            if let Some(status) = work.error {
                return Err(status);
            }
            if self.unacked == end || work.request.operation.is_rd_atomic() {
                break;
            }
            if end.since(self.unacked) < work.end.since(self.unacked) {
                self.progress(res, end, now);
            } else {
                let end = work.end;
                self.progress(res, end, now);
                res.queue.retire(host, Outcome::SUCCESS);
            }
        }
        Ok(())
    }

    /// Places the READ or atomic response that is next in sequence.
    ///
    /// The PSN alone says where the bytes belong. First, middle and last are not checked, because
    /// responders differ on them when a READ is resumed, and two replies to it can interleave.
    pub(super) fn take_data<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
        packet: &Packet<'_>,
    ) -> Result<(), Outcome> {
        let (work, sges) = res
            .queue
            .oldest()
            .ok_or(Status::BadResponse.because(Reason::BadResponse))?;
        let (offset, len) = work.extent(self.path.mtu, self.unacked, 1);
        let original = packet.original().map(u64::to_ne_bytes);
        let bytes = match (work.request.operation, &original) {
            (Operation::Read { .. }, None) if packet.payload_len() == len => Ok(packet.payload),
            (Operation::Read { .. }, None) => Err(Status::LocalLength.because(Reason::BadResponse)),
            (Operation::Negotiate(offer), Some(answer)) => {
                let answer = FeatureOffer::from_word(u64::from_ne_bytes(*answer));
                res.negotiation.conclude(offer, answer);
                res.congestion.agree(res.negotiation.agreed());
                Ok(&[][..])
            }
            (operation, Some(original)) if operation.is_atomic() => Ok(original.as_slice()),
            (operation, None) if operation.has_empty_response() && packet.payload.is_empty() => {
                Ok(packet.payload)
            }
            _ => Err(Status::BadResponse.because(Reason::BadResponse)),
        };
        let bytes = bytes.inspect_err(|_| host.count(Counter::BadResponse))?;

        match Spans::new(sges, offset, bytes.len() as u32).fill(host, AccessType::LocalWrite, bytes)
        {
            Ok(()) => {}
            Err(Fault::Denied) => {
                host.count(Counter::AccessViolation);
                return Err(failure::denied(host));
            }
            Err(Fault::NotResident) => {
                // Ask again once the page is in. The peer did its part, so this costs no retry.
                host.count(Counter::NotResident);
                self.retries = 0;
                self.go_back(host, res);
                return Ok(());
            }
        }

        self.pass_responses(host, res, now, 1);
        Ok(())
    }

    /// Moves past the oldest PSNs, whose responses have been placed. They are of one request.
    #[inline]
    pub(super) fn pass_responses<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
        packets: u32,
    ) {
        let end = self.unacked.plus(packets);
        self.progress(res, end, now);
        if res.queue.oldest().is_some_and(|(work, _)| work.end == end) {
            res.queue.retire(host, Outcome::SUCCESS);
        }
    }
}

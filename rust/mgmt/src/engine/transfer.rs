// SPDX-License-Identifier: GPL-2.0

//! RMPP packets, for agents that leave RMPP to the engine.
//!
//! A transaction can have a transfer each way. The response bit tells them apart: a packet with
//! the method of the segments is from their sender, and one with the bit flipped from the receiver.

use rrdma_wire::mad::{RmppHeader, RmppStatus, RmppType};

use super::receive::Received;
use super::Engine;
use crate::limits::{LINGER_MS, MAX_REASSEMBLIES, MAX_REASSEMBLY_BYTES, MAX_TRANSFERS};
use crate::rmpp::{self, Acked, Control, Progress, ReassemblyError, Transfer};
use crate::storage::{retain, take};
use crate::{AgentId, Counter, Host, Instant, List, Message, Outcome, Types};

impl<T: Types> Engine<T> {
    pub(super) fn receive_rmpp(
        &mut self,
        host: &mut impl Host<T>,
        agent: AgentId,
        received: &Received<'_, T>,
        rmpp: &RmppHeader,
    ) {
        if let Err(status) = rmpp::check(rmpp) {
            return self.refuse(host, received, status, Counter::RmppMalformed);
        }
        match rmpp.kind {
            RmppType::DATA => {
                if let Err(error) = self.receive_segment(host, agent, received, rmpp) {
                    let counter = match error {
                        ReassemblyError::BadLength => Counter::RmppMalformed,
                        ReassemblyError::TooBig => Counter::RmppRefused,
                        ReassemblyError::NoMemory => Counter::NoMemory,
                    };
                    self.refuse(host, received, error.status(), counter);
                }
            }
            RmppType::ACK => self.receive_ack(host, received, rmpp),
            _ => {
                let counter = match self.terminate(host, received, rmpp.status) {
                    true => Counter::RmppTerminated,
                    false => Counter::RmppUnmatched,
                };
                host.count(counter);
            }
        }
    }

    /// Answers a packet with STOP or ABORT, and ends this side of its transfer.
    fn refuse(
        &mut self,
        host: &mut impl Host<T>,
        received: &Received<'_, T>,
        status: RmppStatus,
        counter: Counter,
    ) {
        host.count(counter);
        let control = Control::reverse_direction(&received.header, received.mad).end(status);
        self.controls.push(host, control, received.from);
        self.terminate(host, received, status);
    }

    /// Ends the unfinished transfers that a packet is part of, and returns whether there were any.
    ///
    /// A request whose response is cut short stays: its next attempt may fare better.
    fn terminate(
        &mut self,
        host: &mut impl Host<T>,
        received: &Received<'_, T>,
        status: RmppStatus,
    ) -> bool {
        let incoming = self.find_transfer(received);
        let incoming = incoming.filter(|&at| self.transfers.get(at).is_some_and(is_partial));
        if let Some(index) = incoming {
            take(&mut self.transfers, index);
        }
        let outgoing = self.controlled_send(received);
        let outgoing =
            outgoing.filter(|&at| self.sends.get(at).is_some_and(|s| s.is_transferring()));
        if let Some(index) = outgoing {
            self.finish(host, index, Outcome::Aborted(status));
        }
        incoming.or(outgoing).is_some()
    }

    /// Finds the incoming transfer whose sender a packet comes from.
    fn find_transfer(&self, received: &Received<'_, T>) -> Option<usize> {
        self.transfers.iter().position(|transfer| {
            transfer.same_transaction(&received.header, received.from)
                && transfer.header.method == received.header.method
        })
    }

    fn receive_ack(
        &mut self,
        host: &mut impl Host<T>,
        received: &Received<'_, T>,
        ack: &RmppHeader,
    ) {
        let index = self.controlled_send(received);
        let Some((index, send)) = index.and_then(|at| Some((at, self.sends.get_mut(at)?))) else {
            return self.receive_direction_switch(host, received, ack);
        };
        match send.ack(ack, received.now) {
            Err(status) => return self.refuse(host, received, status, Counter::RmppMalformed),
            // A response need not wait for the direction switch, so that often comes too late to
            // matter.
            Ok(Acked::Nothing) if ack.segment != 0 => host.count(Counter::RmppStaleAck),
            Ok(_) => {}
        }
        if !send.window.is_acked() {
            return;
        }
        if send.wants_response() {
            // In a double-sided transfer, an ACK of segment 0 switches the direction.
            let direction_switch =
                Control::same_direction(&send.header, &send.outgoing.message).ack(0, 1);
            self.controls
                .push(host, direction_switch, &send.outgoing.to);
        } else {
            self.finish(host, index, Outcome::Sent);
        }
    }

    /// Keeps the window that a requester offers for a response that has not been sent yet.
    fn receive_direction_switch(
        &mut self,
        host: &mut impl Host<T>,
        received: &Received<'_, T>,
        ack: &RmppHeader,
    ) {
        let request = self.find_transfer(received);
        match request.and_then(|index| self.transfers.get_mut(index)) {
            Some(request) if ack.segment == 0 && !is_partial(request) => {
                request.response_window = ack.length_or_window;
            }
            _ => host.count(Counter::RmppUnmatched),
        }
    }

    fn receive_segment(
        &mut self,
        host: &mut impl Host<T>,
        agent: AgentId,
        received: &Received<'_, T>,
        rmpp: &RmppHeader,
    ) -> Result<(), ReassemblyError> {
        let index = match self.find_transfer(received) {
            Some(index) => Some(index),
            None => self.start_transfer(host, agent, received, rmpp)?,
        };
        let room = MAX_REASSEMBLY_BYTES.saturating_sub(self.usage().reassembly_bytes);
        let Some(transfer) = index.and_then(|index| self.transfers.get_mut(index)) else {
            return Ok(());
        };
        let mut progress = Progress::Duplicate;
        if let Some(partial) = &mut transfer.partial {
            progress = partial.add(received.mad, rmpp, room)?;
            transfer.reply = partial.ack(transfer.reply);
        }
        if !matches!(progress, Progress::Stored | Progress::OutOfWindow) {
            self.controls.push(host, transfer.reply, received.from);
        }
        let complete = transfer.partial.take_if(|_| progress == Progress::Complete);
        if complete.is_some() {
            transfer.expires = received.now.after_ms(LINGER_MS);
        }

        let request = transfer.request.and_then(|id| self.find_send(id));
        if let Some(complete) = complete {
            let message = Message::Reassembled(complete.message);
            self.deliver(host, agent, request, message, received.from);
        } else if progress == Progress::Duplicate {
            host.count(Counter::RmppDuplicate);
        } else if progress == Progress::OutOfWindow {
            host.count(Counter::RmppOutOfWindow);
        } else if let Some(request) = request.and_then(|index| self.sends.get_mut(index)) {
            request.response_progressed(received.now);
        }
        Ok(())
    }

    /// Puts a new transfer on record and returns its index, or counts the segment as dropped.
    fn start_transfer(
        &mut self,
        host: &mut impl Host<T>,
        agent: AgentId,
        received: &Received<'_, T>,
        rmpp: &RmppHeader,
    ) -> Result<Option<usize>, ReassemblyError> {
        if !rmpp.first {
            host.count(Counter::RmppUnmatched);
            return Ok(None);
        }
        let request = self.answered_send(received);
        let request = request.and_then(|index| Some(self.sends.get(index)?.id));
        if request.is_none() && received.header.is_response() {
            host.count(Counter::UnmatchedResponse);
            return Ok(None);
        }
        if !rmpp.last && self.usage().reassemblies >= MAX_REASSEMBLIES {
            return Err(ReassemblyError::TooBig);
        }
        if self.transfers.len() >= MAX_TRANSFERS {
            let oldest = self.transfers.iter().position(|old| !is_partial(old));
            take(&mut self.transfers, oldest.ok_or(ReassemblyError::TooBig)?);
        }
        let index = self.transfers.len();
        let Received {
            header,
            mad,
            from,
            now,
        } = received;
        let transfer = Transfer::new(agent, header, mad, *from, request, *now);
        let pushed = self.transfers.push(transfer);
        pushed.map_err(|_| ReassemblyError::NoMemory)?;
        Ok(Some(index))
    }

    pub(super) fn expire_transfers(&mut self, host: &mut impl Host<T>, now: Instant) {
        retain(&mut self.transfers, |transfer| {
            let expired = transfer.expires <= now;
            if expired && is_partial(transfer) {
                host.count(Counter::RmppExpired);
                let abort = transfer.reply.end(RmppStatus::TOTAL_TIME_TOO_LONG);
                self.controls.push(host, abort, &transfer.peer);
            }
            !expired
        });
    }
}

fn is_partial<T: Types>(transfer: &Transfer<T>) -> bool {
    transfer.partial.is_some()
}

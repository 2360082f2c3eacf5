// SPDX-License-Identifier: GPL-2.0

//! Accepting, posting and ending sends.

use rrdma_wire::mad::{RmppHeader, RmppStatus};

use super::Engine;
use crate::limits::{MAX_AGENT_SENDS, MAX_SENDS, MAX_SEND_BYTES};
use crate::rmpp::Control;
use crate::storage::{retain, take};
use crate::transaction::Transaction;
use crate::{
    AgentId, Counter, Host, Instant, List, Outcome, Outgoing, PostError, SendError, SendId, Types,
    WrId,
};

impl<T: Types> Engine<T> {
    /// Queues a send. It will end with one call of [`Host::finish`], unless the agent goes first.
    pub fn send(&mut self, agent: AgentId, outgoing: Outgoing<T>) -> Result<SendId, SendError> {
        let rmpp = self.agents.get(agent).ok_or(SendError::NoAgent)?.rmpp;
        let id = SendId(self.last_send.checked_add(1).ok_or(SendError::Full)?);
        let mut send = Transaction::new(id, agent, rmpp, outgoing)?;
        self.admit(&send)?;

        let (header, to) = (send.header, send.outgoing.to);
        if send.segmented && header.is_response() {
            let mut requests = self.transfers.iter().filter(|t| t.request.is_none());
            if let Some(request) = requests.find(|t| t.same_transaction(&header, &to)) {
                send.window.allow(request.response_window);
            }
        }
        self.sends.push(send).map_err(|_| SendError::NoMemory)?;
        self.last_send = id.0;
        if !header.is_response() {
            // The agent may use a TID again, and the new response is no duplicate of the old.
            retain(&mut self.transfers, |old| {
                old.request.is_none() || !old.same_transaction(&header, &to)
            });
        }
        Ok(id)
    }

    fn admit(&self, new: &Transaction<T>) -> Result<(), SendError> {
        // The packets of an agent's own RMPP transfer all have the same TID.
        let raw = !new.segmented && RmppHeader::if_active(&new.outgoing.message).is_some();
        if !raw && self.sends.iter().any(|send| send.collides_with(new)) {
            return Err(SendError::DuplicateTid);
        }
        let sends = self.sends.iter();
        let own = sends.clone().filter(|send| send.agent == new.agent).count();
        let bytes: usize = sends.chain([new]).map(|s| s.outgoing.message.len()).sum();
        if self.sends.len() >= MAX_SENDS || own >= MAX_AGENT_SENDS || bytes > MAX_SEND_BYTES {
            return Err(SendError::Full);
        }
        Ok(())
    }

    /// Ends a send as [`Outcome::Cancelled`]. Returns `false` if it had ended already.
    pub fn cancel(&mut self, host: &mut impl Host<T>, send: SendId) -> bool {
        let Some(index) = self.find_send(send) else {
            return false;
        };
        self.give_up(host, index, RmppStatus::UNSPECIFIED, Outcome::Cancelled);
        true
    }

    /// Reports whether a posted MAD has left. A failure ends the send that it is part of.
    pub fn sent(&mut self, host: &mut impl Host<T>, wr_id: WrId, ok: bool) {
        if wr_id == WrId::CONTROL && !ok {
            host.count(Counter::RmppControlDropped);
        }
        let Some(index) = self.find_send(SendId(wr_id.0)) else {
            return;
        };
        if !ok {
            self.fail(host, index);
        } else if self.sends.get(index).is_some_and(|s| s.ends_when_sent()) {
            self.finish(host, index, Outcome::Sent);
        }
    }

    pub(super) fn find_send(&self, id: SendId) -> Option<usize> {
        self.sends.binary_search_by_key(&id, |send| send.id).ok()
    }

    /// Returns whether the host became busy.
    pub(super) fn post_sends(&mut self, host: &mut impl Host<T>, now: Instant) -> bool {
        let mut index = 0;
        while let Some(send) = self.sends.get_mut(index) {
            match send.post(host, now) {
                Ok(()) => index = index.saturating_add(1),
                Err(PostError::Busy) => return true,
                Err(PostError::Failed) => self.fail(host, index),
            }
        }
        false
    }

    pub(super) fn expire_sends(&mut self, host: &mut impl Host<T>, now: Instant) {
        let mut index = 0;
        while let Some(send) = self.sends.get_mut(index) {
            match send.expire(now) {
                Ok(retried) => {
                    if retried {
                        host.count(Counter::Retry);
                    }
                    index = index.saturating_add(1);
                }
                Err(status) => {
                    host.count(Counter::Timeout);
                    self.give_up(host, index, status, Outcome::TimedOut);
                }
            }
        }
    }

    /// Sends no ABORT, which would fail in the same way.
    fn fail(&mut self, host: &mut impl Host<T>, index: usize) {
        host.count(Counter::SendFailed);
        self.finish(host, index, Outcome::Failed);
    }

    /// Ends a send, and tells a receiver that still waits for its segments.
    fn give_up(
        &mut self,
        host: &mut impl Host<T>,
        index: usize,
        status: RmppStatus,
        outcome: Outcome<'_, T>,
    ) {
        if let Some(send) = self.sends.get(index).filter(|send| send.is_transferring()) {
            let abort = Control::same_direction(&send.header, &send.outgoing.message).end(status);
            self.controls.push(host, abort, &send.outgoing.to);
        }
        self.finish(host, index, outcome);
    }

    /// The one place where a send ends. It leaves the list here, so it cannot end twice.
    pub(super) fn finish(&mut self, host: &mut impl Host<T>, index: usize, how: Outcome<'_, T>) {
        let Some(send) = take(&mut self.sends, index) else {
            return;
        };
        retain(&mut self.transfers, |transfer| {
            let orphaned = transfer.request == Some(send.id) && transfer.partial.is_some();
            if orphaned {
                host.count(Counter::RmppExpired);
            }
            !orphaned
        });
        if let Some(agent) = self.agents.get(send.agent) {
            let Outgoing { message, token, .. } = send.outgoing;
            host.finish(&agent.value, token, message, how);
        }
    }
}

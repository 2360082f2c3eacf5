// SPDX-License-Identifier: GPL-2.0

//! One send, from when it is accepted until it ends.

use rrdma_wire::mad::{Class, Header, Method, RmppHeader, RmppStatus, MAD_LEN};

use crate::fields::put;
use crate::limits::{ACK_TIMEOUT_MS, MAX_MESSAGE, TRANSFER_TIMEOUT_MS};
use crate::rmpp::{Acked, Layout, Window};
use crate::{
    Address, AgentId, Host, Instant, Marks, Outgoing, PostError, Rmpp, SendError, SendId, Types,
    WrId,
};

pub(crate) struct Transaction<T: Types> {
    pub(crate) id: SendId,
    pub(crate) agent: AgentId,
    pub(crate) header: Header,
    pub(crate) outgoing: Outgoing<T>,
    pub(crate) window: Window,
    pub(crate) segmented: bool,
    retries_left: u32,
    /// When the present attempt times out.
    attempt_ends: Option<Instant>,
    /// When the transfer of the segments has taken too long.
    transfer_ends: Option<Instant>,
    /// When segments of the response stop earning more time.
    response_ends: Option<Instant>,
}

/// The CM matches its messages up by itself, and answers with the TID that the peer chose. So one
/// that awaits no response keeps its TID, and may share it.
fn is_cm_message(header: &Header, timeout_ms: u32) -> bool {
    (header.class, header.method, timeout_ms) == (Class::COMMUNICATION, Method::SEND, 0)
}

impl<T: Types> Transaction<T> {
    /// Checks a message, and gives a request its TID.
    pub(crate) fn new(
        id: SendId,
        agent: AgentId,
        rmpp: Rmpp,
        mut outgoing: Outgoing<T>,
    ) -> Result<Self, SendError> {
        let message: &mut [u8] = &mut outgoing.message;
        let mut header = Header::parse(message).map_err(|_| SendError::TooShort)?;
        let segmented = rmpp == Rmpp::Kernel && RmppHeader::if_active(message).is_some();
        if message.len() < header.class.data_offset() {
            return Err(SendError::TooShort);
        }
        if message.len() > if segmented { MAX_MESSAGE } else { MAD_LEN } {
            return Err(SendError::TooLong);
        }
        if rmpp != Rmpp::None && !header.class.has_rmpp() {
            return Err(SendError::NoRmpp);
        }
        if !header.is_response() && !is_cm_message(&header, outgoing.timeout_ms) {
            header.tid = agent.tid(header.tid);
            header.write(message).map_err(|_| SendError::TooShort)?;
        }
        Ok(Self {
            id,
            agent,
            header,
            window: Window::new(Layout::of(header.class).segments(message.len())),
            segmented,
            retries_left: outgoing.retries,
            outgoing,
            attempt_ends: None,
            transfer_ends: None,
            response_ends: None,
        })
    }

    /// Returns whether the peer could not tell this send from `other` (C13-18.1.1).
    pub(crate) fn collides_with(&self, other: &Self) -> bool {
        let is_response = self.header.is_response();
        self.agent == other.agent
            && !is_cm_message(&other.header, other.outgoing.timeout_ms)
            && self.header.tid == other.header.tid
            && self.header.class == other.header.class
            && is_response == other.header.is_response()
            && (!is_response || self.outgoing.to.same_peer(&other.outgoing.to))
    }

    /// A TID alone names no transaction: the class and the peer are part of it (C13-19.1.1).
    fn same_transaction(&self, header: &Header, from: &T::Address) -> bool {
        // The path of a directed route names the peer. Its LIDs may be permissive.
        self.header.tid == header.tid
            && self.header.class == header.class
            && self.window.has_started()
            && (header.class == Class::SUBNET_DIRECTED || self.outgoing.to.same_peer(from))
    }

    pub(crate) fn wants_response(&self) -> bool {
        self.outgoing.timeout_ms != 0 && !self.header.is_response()
    }

    pub(crate) fn is_answered_by(&self, response: &Header, from: &T::Address) -> bool {
        self.same_transaction(response, from) && self.wants_response()
    }

    /// Returns whether a packet comes from the receiver of this send's segments.
    pub(crate) fn is_controlled_by(&self, control: &Header, from: &T::Address) -> bool {
        self.segmented
            && self.same_transaction(control, from)
            && self.header.method.has_response_bit() != control.method.has_response_bit()
    }

    pub(crate) fn is_transferring(&self) -> bool {
        self.segmented && self.window.has_started() && !self.window.is_acked()
    }

    /// Returns whether the host's completion is all that this send waits for.
    pub(crate) fn ends_when_sent(&self) -> bool {
        !self.segmented && self.outgoing.timeout_ms == 0 && self.window.has_started()
    }

    /// Posts all that may be posted.
    pub(crate) fn post(&mut self, host: &mut impl Host<T>, now: Instant) -> Result<(), PostError> {
        while let Some((segment, retransmission)) = self.window.next() {
            let mut mad = [0; MAD_LEN];
            if self.segmented {
                Layout::of(self.header.class).cut(&self.outgoing.message, segment, &mut mad);
            } else {
                put(&mut mad, 0, &self.outgoing.message);
            }
            let marks = Marks { retransmission };
            host.post(WrId(self.id.0), &mad, &self.outgoing.to, marks)?;
            if self.segmented && !self.window.has_started() {
                self.transfer_ends = Some(now.after_ms(TRANSFER_TIMEOUT_MS));
            }
            self.window.advance();
            self.restart_attempt(now);
        }
        Ok(())
    }

    fn restart_attempt(&mut self, now: Instant) {
        let wait = match (self.outgoing.timeout_ms, self.is_transferring()) {
            (0, false) => None,
            (0, true) => Some(ACK_TIMEOUT_MS),
            (timeout, true) => Some(timeout.min(ACK_TIMEOUT_MS)),
            (timeout, false) => Some(timeout),
        };
        self.attempt_ends = wait.map(|wait| now.after_ms(wait));
    }

    pub(crate) fn ack(&mut self, ack: &RmppHeader, now: Instant) -> Result<Acked, RmppStatus> {
        let acked = self.window.ack(ack.segment, ack.length_or_window)?;
        if acked == Acked::MoreSegments {
            self.retries_left = self.outgoing.retries;
            self.restart_attempt(now);
        }
        Ok(acked)
    }

    /// Notes a new segment of the response. A long response must not make its request go again.
    pub(crate) fn response_progressed(&mut self, now: Instant) {
        self.window.close();
        let limit = now.after_ms(TRANSFER_TIMEOUT_MS);
        if now < *self.response_ends.get_or_insert(limit) {
            self.restart_attempt(now);
        }
    }

    /// An attempt cannot time out while it waits for the host to take its MADs.
    fn attempt_deadline(&self) -> Option<Instant> {
        self.attempt_ends.filter(|_| self.window.next().is_none())
    }

    fn transfer_deadline(&self) -> Option<Instant> {
        self.transfer_ends.filter(|_| self.is_transferring())
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        let attempt = self.attempt_deadline();
        attempt.into_iter().chain(self.transfer_deadline()).min()
    }

    /// Returns whether a retry has begun, or the reason to give up.
    pub(crate) fn expire(&mut self, now: Instant) -> Result<bool, RmppStatus> {
        if self.transfer_deadline().is_some_and(|at| at <= now) {
            return Err(RmppStatus::TOTAL_TIME_TOO_LONG);
        }
        if self.attempt_deadline().is_none_or(|at| at > now) {
            return Ok(false);
        }
        let left = self.retries_left.checked_sub(1);
        self.retries_left = left.ok_or(RmppStatus::TOO_MANY_RETRIES)?;
        self.window.rewind();
        Ok(true)
    }
}

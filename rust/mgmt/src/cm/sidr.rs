// SPDX-License-Identifier: GPL-2.0

//! Service ID resolution (SIDR): one request for a datagram service, and its reply (IBTA 12.11).

use rrdma_wire::mad::cm::{Message, ServiceId, SidrRep, SidrReq, SidrStatus};

use super::timer::Timer;
use super::{Event, Host, Key, WrongState};
use crate::Instant;

/// A SIDR_REQ does not say how long its sender waits. Linux waits this long, 4.3 s.
const PEER_TIMEOUT: u8 = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    ReqSent,
    /// The consumer has the request.
    ReqReceived,
    /// The reply is kept in case the request comes again.
    RepSent,
    Closed,
}

/// One side of a lookup.
pub struct Lookup {
    state: State,
    request_id: u32,
    service: ServiceId,
    tid: u64,
    timer: Timer,
}

impl Lookup {
    /// Sends a request, whose ID no other exchange with the peer has as its own ID.
    pub fn ask(host: &mut impl Host, req: &SidrReq, timeout: u8, max_retries: u8) -> Self {
        let mut lookup = Self {
            state: State::ReqSent,
            timer: Timer::new(timeout, max_retries),
            ..Self::asked(req.request_id.into(), req)
        };
        lookup.timer.send_request(host, req.to_mad(lookup.tid));
        lookup
    }

    /// Holds a new request until the consumer answers it.
    pub fn asked(tid: u64, req: &SidrReq) -> Self {
        Self {
            state: State::ReqReceived,
            request_id: req.request_id,
            service: req.service,
            tid,
            timer: Timer::new(PEER_TIMEOUT, 0),
        }
    }

    /// Answers, with the request ID and the service filled in.
    pub fn answer(&mut self, host: &mut impl Host, mut rep: SidrRep) -> Result<(), WrongState> {
        if self.state != State::ReqReceived {
            return Err(WrongState);
        }
        (rep.request_id, rep.service) = (self.request_id, self.service);
        self.state = State::RepSent;
        self.timer.send_reply(host, rep.to_mad(self.tid));
        Ok(())
    }

    pub(super) fn receive(&mut self, host: &mut impl Host, message: &Message) -> bool {
        match (self.state, message) {
            (State::ReqSent, Message::SidrRep(rep)) => {
                self.close();
                host.report(Event::Resolved(rep));
            }
            (State::RepSent, Message::SidrReq(_)) => self.timer.repeat(host),
            _ => return false,
        }
        true
    }

    pub(super) fn expire(&mut self, host: &mut impl Host) {
        if self.state != State::ReqSent {
            self.close();
        } else if !self.timer.retry(host) {
            self.close();
            host.report(Event::Unreachable);
        }
    }

    pub(super) fn abandon(&mut self, host: &mut impl Host) {
        let no = SidrRep {
            status: SidrStatus::REJECTED,
            ..Default::default()
        };
        if self.answer(host, no).is_err() && self.state == State::ReqSent {
            self.close();
        }
    }

    fn close(&mut self) {
        (self.state, self.timer.deadline) = (State::Closed, None);
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.timer.deadline
    }

    pub(super) fn is_pending(&self) -> bool {
        self.state == State::ReqReceived
    }

    pub(super) fn key(&self) -> Option<Key> {
        match self.state {
            State::ReqSent => Some(Key::Local(self.request_id)),
            State::ReqReceived | State::RepSent => Some(Key::SidrRequest(self.request_id)),
            State::Closed => None,
        }
    }
}

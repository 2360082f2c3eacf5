// SPDX-License-Identifier: GPL-2.0

//! One side of a connection: its states, and what its consumer and its timer do to them.

mod parameters;
mod receive;

pub use parameters::Parameters;

use rrdma_wire::mad::cm::{padded, Drep, Dreq, Reason, Rej, Rep, Req, Rtu, Subject};
use rrdma_wire::Qpn;

use super::timer::Timer;
use super::{Event, Host, Key, WrongState};
use crate::Instant;

/// The states of IBTA 12.9.7. Those that differ only by an MRA are one here, and the timer tells
/// them apart.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    ReqSent,
    /// The consumer must accept or reject.
    ReqReceived,
    RepSent,
    /// The consumer must confirm or reject.
    RepReceived,
    Established,
    DreqSent,
    /// The consumer must stop its QP, and then disconnect too.
    DreqReceived,
    /// Packets of the connection may still be in the network (IBTA 12.9.8.4).
    TimeWait,
    /// We sent a REJ, and keep it in case the peer asks again.
    RejSent,
    Closed,
}

/// One side of a connection.
pub struct Connection {
    state: State,
    is_active: bool,
    local_id: u32,
    /// 0 until the REP, on the active side.
    remote_id: u32,
    local_qpn: Qpn,
    /// Our node GUID, which a REJ for a timeout must carry.
    guid: u64,
    /// That of the REQ, and later that of the DREQ. The messages of one sequence share it
    /// (C12-5.1.2).
    tid: u64,
    parameters: Parameters,
    timer: Timer,
}

impl Connection {
    /// Sends a request. Its ID must not be 0, or that of another exchange with the peer.
    pub fn connect(host: &mut impl Host, req: &Req) -> Self {
        let mut connection = Self {
            state: State::ReqSent,
            is_active: true,
            local_id: req.local_id,
            remote_id: 0,
            local_qpn: req.qpn,
            guid: req.guid,
            tid: req.local_id.into(),
            parameters: Parameters::proposed(req),
            timer: Timer::new(req.remote_response_timeout, req.max_retries),
        };
        connection
            .timer
            .send_request(host, req.to_mad(connection.tid));
        connection
    }

    /// Holds a new request, under an ID as for [`Connection::connect`], until the consumer decides.
    pub fn requested(local_id: u32, guid: u64, tid: u64, req: &Req) -> Self {
        Self {
            state: State::ReqReceived,
            is_active: false,
            local_id,
            remote_id: req.local_id,
            local_qpn: Qpn::default(),
            guid,
            tid,
            parameters: Parameters::requested(req),
            timer: Timer::new(req.local_response_timeout, req.max_retries),
        }
    }

    /// Accepts the request, with the IDs and the GUID filled in.
    pub fn accept(&mut self, host: &mut impl Host, mut rep: Rep) -> Result<(), WrongState> {
        self.step(State::ReqReceived, State::RepSent)?;
        (rep.local_id, rep.remote_id, rep.guid) = (self.local_id, self.remote_id, self.guid);
        self.local_qpn = rep.sender_qp();
        self.parameters.accept(&rep);
        self.timer.send_request(host, rep.to_mad(self.tid));
        Ok(())
    }

    /// Tells the peer, after [`Event::Accepted`], that our QP is ready.
    pub fn confirm(&mut self, host: &mut impl Host) -> Result<(), WrongState> {
        self.step(State::RepReceived, State::Established)?;
        self.send_rtu(host);
        Ok(())
    }

    /// Takes a packet on the QP as the peer's confirmation, which may have been lost
    /// (IBTA 12.9.7.2).
    pub fn notify(&mut self, host: &mut impl Host) -> Result<(), WrongState> {
        self.step(State::RepSent, State::Established)?;
        host.report(Event::Established);
        Ok(())
    }

    /// Refuses the peer's request or reply, or takes back our own reply.
    pub fn reject(
        &mut self,
        host: &mut impl Host,
        reason: Reason,
        private: [u8; 148],
    ) -> Result<(), WrongState> {
        let subject = match self.state {
            State::ReqReceived => Subject::REQ,
            State::RepReceived => Subject::REP,
            State::RepSent => Subject::OTHER,
            _ => return Err(WrongState),
        };
        let rej = Rej {
            private,
            ..self.rej(subject, reason)
        };
        self.state = State::RejSent;
        self.timer.send_reply(host, rej.to_mad(self.tid));
        Ok(())
    }

    /// Refuses a REP that [`route`](super::route) has found to be stale.
    pub fn found_stale(&mut self, host: &mut impl Host, rep: &Rep) {
        if self.step(State::ReqSent, State::RepReceived).is_ok() {
            self.remote_id = rep.local_id;
            let (reason, private) = (Reason::STALE, &[]);
            let _ = self.reject(host, reason, [0; 148]);
            host.report(Event::Rejected { reason, private });
        }
    }

    /// Ends the connection, or agrees to the peer's ending it. Does nothing if there is none.
    pub fn disconnect(&mut self, host: &mut impl Host) {
        match self.state {
            State::RepSent | State::Established => {
                let dreq = Dreq {
                    local_id: self.local_id,
                    remote_id: self.remote_id,
                    remote_qpn: self.parameters.remote_qpn,
                };
                // A new transaction, so not the ID alone, which the REQ may have had.
                self.tid = (!self.local_id).into();
                self.state = State::DreqSent;
                self.timer.send_request(host, dreq.to_mad(self.tid));
            }
            State::DreqReceived => {
                self.send_drep(host, self.tid);
                self.enter_time_wait(host);
            }
            _ => {}
        }
    }

    /// What the QP needs, once the peer has said its part and until the connection ends.
    pub fn parameters(&self) -> Option<&Parameters> {
        use State::*;

        matches!(
            self.state,
            ReqReceived | RepSent | RepReceived | Established | DreqReceived
        )
        .then_some(&self.parameters)
    }

    /// The number of our QP, or 0 before the consumer has named it.
    pub fn local_qpn(&self) -> Qpn {
        self.local_qpn
    }

    /// Whether both sides have agreed, and neither has ended it.
    pub fn is_established(&self) -> bool {
        self.state == State::Established
    }

    /// Whether either side has ended it, or begun to.
    pub fn is_ending(&self) -> bool {
        use State::*;

        matches!(
            self.state,
            DreqSent | DreqReceived | TimeWait | RejSent | Closed
        )
    }

    pub(super) fn abandon(&mut self, host: &mut impl Host) {
        if self.state == State::ReqSent {
            self.give_up(host);
        } else if self.reject(host, Reason::CONSUMER, [0; 148]).is_err() {
            self.disconnect(host);
        }
    }

    pub(super) fn expire(&mut self, host: &mut impl Host) {
        match self.state {
            State::ReqSent | State::RepSent | State::DreqSent if self.timer.retry(host) => {}
            State::ReqSent | State::RepSent => {
                self.give_up(host);
                host.report(Event::Unreachable);
            }
            State::DreqSent => {
                self.enter_time_wait(host);
                host.report(Event::Disconnected { timed_out: true });
            }
            State::TimeWait => {
                self.enter(State::Closed);
                host.report(Event::TimeWaitExit);
            }
            _ => self.enter(State::Closed),
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.timer.deadline
    }

    pub(super) fn awaits_reply(&self) -> bool {
        self.state == State::ReqSent
    }

    pub(super) fn is_pending(&self) -> bool {
        self.state == State::ReqReceived
    }

    /// The peer's QP is let go as soon as the end begins, so that it can connect again at once.
    pub(super) fn keys(&self) -> [Option<Key>; 3] {
        let is_open = self.state != State::Closed;
        [
            is_open.then_some(Key::Local(self.local_id)),
            (is_open && !self.is_active).then_some(Key::Request(self.remote_id)),
            Key::of_qp(self.parameters.remote_qpn).filter(|_| !self.is_ending()),
        ]
    }

    /// Goes to a state that has no deadline, or has yet to set one.
    fn enter(&mut self, state: State) {
        (self.state, self.timer.deadline) = (state, None);
    }

    fn step(&mut self, from: State, to: State) -> Result<(), WrongState> {
        if self.state != from {
            return Err(WrongState);
        }
        self.enter(to);
        Ok(())
    }

    /// The ACK timeout covers a packet's way there and its answer's way back.
    fn enter_time_wait(&mut self, host: &impl Host) {
        self.state = State::TimeWait;
        self.timer.wait(host, self.parameters.ack_timeout);
    }

    /// Withdraws with a REJ for a timeout, as when the retries have run out (IBTA 12.7.27).
    fn give_up(&mut self, host: &mut impl Host) {
        let rej = Rej {
            info_len: 8,
            info: padded(&self.guid.to_be_bytes()).unwrap_or([0; 72]),
            ..self.rej(Subject::OTHER, Reason::TIMEOUT)
        };
        host.send(&rej.to_mad(self.tid));
        self.enter(State::Closed);
    }

    fn rej(&self, subject: Subject, reason: Reason) -> Rej {
        Rej {
            local_id: self.local_id,
            remote_id: self.remote_id,
            subject,
            reason,
            ..Default::default()
        }
    }

    fn send_rtu(&self, host: &mut impl Host) {
        let rtu = Rtu {
            local_id: self.local_id,
            remote_id: self.remote_id,
        };
        host.send(&rtu.to_mad(self.tid));
    }

    fn send_drep(&self, host: &mut impl Host, tid: u64) {
        let drep = Drep {
            local_id: self.local_id,
            remote_id: self.remote_id,
        };
        host.send(&drep.to_mad(tid));
    }
}

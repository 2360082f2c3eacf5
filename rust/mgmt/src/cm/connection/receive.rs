// SPDX-License-Identifier: GPL-2.0

//! What the peer's messages do to a connection. Each handler returns whether it had a use for one.

use rrdma_wire::mad::cm::{Dreq, Message, Mra, Reason, Rej, Rep, Subject};

use super::{Connection, State};
use crate::cm::timer::SERVICE_TIMEOUT;
use crate::cm::{Event, Host};

impl Connection {
    pub(in crate::cm) fn receive(
        &mut self,
        host: &mut impl Host,
        tid: u64,
        message: &Message,
    ) -> bool {
        // Before the REP, any ID may be the peer's.
        let is_peer = |id| id == self.remote_id || self.state == State::ReqSent;
        match message {
            Message::Req(_) => self.on_duplicate_req(host),
            Message::Mra(mra) if is_peer(mra.local_id) => self.on_mra(host, mra),
            Message::Rej(rej) if is_peer(rej.local_id) => self.on_rej(host, rej),
            Message::Rep(rep) if is_peer(rep.local_id) && self.is_active => self.on_rep(host, rep),
            Message::Rtu(rtu) if is_peer(rtu.local_id) => self.notify(host).is_ok(),
            Message::Dreq(dreq) if is_peer(dreq.local_id) => self.on_dreq(host, tid, dreq),
            Message::Drep(drep) if is_peer(drep.local_id) && self.state == State::DreqSent => {
                self.disconnected(host);
                true
            }
            _ => false,
        }
    }

    fn on_duplicate_req(&mut self, host: &mut impl Host) -> bool {
        match self.state {
            State::ReqReceived => self.send_mra(host, Subject::REQ),
            State::RepSent | State::RejSent => self.timer.repeat(host),
            State::TimeWait => host.send(&self.rej(Subject::REQ, Reason::STALE).to_mad(self.tid)),
            _ => return false,
        }
        true
    }

    fn on_mra(&mut self, host: &mut impl Host, mra: &Mra) -> bool {
        let expected = matches!(
            (self.state, mra.subject),
            (State::ReqSent, Subject::REQ) | (State::RepSent, Subject::REP)
        );
        if expected {
            self.timer.extend(host, mra.service_timeout);
        }
        expected
    }

    fn on_rej(&mut self, host: &mut impl Host, rej: &Rej) -> bool {
        match self.state {
            // No QP has sent anything yet.
            State::ReqSent | State::ReqReceived | State::RepSent => self.enter(State::Closed),
            State::RepReceived | State::Established => self.enter_time_wait(host),
            State::DreqSent => {
                self.disconnected(host);
                return true;
            }
            _ => return false,
        }
        host.report(Event::Rejected {
            reason: rej.reason,
            private: &rej.private,
        });
        true
    }

    fn on_rep(&mut self, host: &mut impl Host, rep: &Rep) -> bool {
        match self.state {
            State::ReqSent => {
                self.enter(State::RepReceived);
                self.remote_id = rep.local_id;
                self.parameters.accepted(rep);
                host.report(Event::Accepted(rep));
            }
            State::RepReceived => self.send_mra(host, Subject::REP),
            State::Established => self.send_rtu(host),
            State::RejSent => self.timer.repeat(host),
            _ => return false,
        }
        true
    }

    fn on_dreq(&mut self, host: &mut impl Host, tid: u64, dreq: &Dreq) -> bool {
        // The QP number is a second check on the two IDs (IBTA 12.7.37).
        if dreq.remote_qpn != self.local_qpn {
            return false;
        }
        match self.state {
            State::RepSent | State::RepReceived | State::Established => {
                // The DREQ may have overtaken the RTU. Consumers expect both events, in order.
                let _ = self.notify(host);
                self.enter(State::DreqReceived);
                self.tid = tid;
                host.report(Event::Disconnected { timed_out: false });
            }
            // Both sides disconnect at once.
            State::DreqSent => {
                self.send_drep(host, tid);
                self.disconnected(host);
            }
            State::TimeWait | State::RejSent => self.send_drep(host, tid),
            _ => return false,
        }
        true
    }

    fn disconnected(&mut self, host: &mut impl Host) {
        self.enter_time_wait(host);
        host.report(Event::Disconnected { timed_out: false });
    }

    /// Only a duplicate shows that the peer has timed out, so only that costs an MRA.
    fn send_mra(&self, host: &mut impl Host, subject: Subject) {
        let mra = Mra {
            local_id: self.local_id,
            remote_id: self.remote_id,
            subject,
            service_timeout: SERVICE_TIMEOUT,
        };
        host.send(&mra.to_mad(self.tid));
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Sharing the host's budget among CNPs, responses and requests, and flushing after an error.

use rrdma_wire::{Bth, Feature, Headers, Opcode, Psn};

use super::{Rc, State};
use crate::large::MIN_RETRIES;
use crate::responder::Failed;
use crate::{Counter, Host, Instant, Outgoing, Storage};

/// The most work requests flushed from each queue in one call. User space can post for ever.
const FLUSH_BURST: u32 = 256;

impl<S: Storage> Rc<S> {
    /// Runs the timer, sends responses and requests, and flushes in the error state.
    ///
    /// The work of one call is bounded. Returns `true` if more is left, for which the host must
    /// call again without waiting for a packet, a doorbell or the deadline.
    pub fn transmit(&mut self, host: &mut impl Host, now: Instant) -> bool {
        if self.requester_resources.congestion.cnp_pending && self.send_cnp(host) {
            return true;
        }
        let more = if let Some(ack) = self.prepare_feedback(now) {
            self.send_with_ack(host, now, ack)
        } else if matches!(
            self.state,
            State::Connected {
                requester_first: true,
                ..
            }
        ) {
            let requests = self.send_requests(host, now);
            self.send_responses(host, now) || requests
        } else {
            let responses = self.send_responses(host, now);
            self.send_requests(host, now) || responses
        };
        match &mut self.state {
            // While the host's budget is short the halves take turns, so that neither starves.
            State::Connected {
                requester_first, ..
            } => {
                *requester_first = more && !*requester_first;
                more
            }
            State::Error { .. } => self.flush(host) || more,
            State::Reset | State::Init | State::Receiving { .. } => more,
        }
    }

    /// Tells both halves what to say of large segments. Returns the PSN of the ACK that is owed, if
    /// a request may carry it.
    #[inline]
    fn prepare_feedback(&mut self, now: Instant) -> Option<Psn> {
        let res = &self.requester_resources;
        let agreed = res.negotiation.agreed();
        let takes_segments = res.segments.report(agreed);
        match &mut self.state {
            State::Receiving { responder, .. } => responder.takes_segments = takes_segments,
            State::Connected {
                responder,
                requester,
                delayed_ack,
                ..
            } => {
                // A READ whose responses are lost costs this end a retry.
                responder.takes_segments =
                    takes_segments.filter(|_| requester.config.retry_count >= MIN_RETRIES);
                requester.feedback.takes_segments = responder.takes_segments;
                delayed_ack.on_run(now);
                let ack = responder.plain_ack(&self.responder_queues);
                if ack.is_some() && agreed.has(Feature::PIGGYBACK) {
                    return ack;
                }
                delayed_ack.on_ack();
            }
            State::Reset | State::Init | State::Error { .. } => {}
        }
        None
    }

    /// Sends requests first, so that one can carry the ACK. If none does, it waits or goes alone.
    #[inline]
    fn send_with_ack(&mut self, host: &mut impl Host, now: Instant, ack: Psn) -> bool {
        if let State::Connected { requester, .. } = &mut self.state {
            requester.feedback.ack = Some(ack);
        }
        let more = self.send_requests(host, now);
        if let State::Connected {
            responder,
            requester,
            delayed_ack,
            ..
        } = &mut self.state
        {
            if requester.feedback.ack.take().is_none() {
                responder.on_ack_carried();
            // While this end waits for an ACK itself, its program may be waiting too.
            } else if !requester.is_waiting()
                && self.requester_resources.congestion.responses.is_idle()
                && delayed_ack.waits(now)
            {
                return more;
            }
            delayed_ack.on_ack();
        }
        self.send_responses(host, now) || more
    }

    #[inline]
    fn send_requests(&mut self, host: &mut impl Host, now: Instant) -> bool {
        let State::Connected {
            requester,
            delayed_ack,
            ..
        } = &mut self.state
        else {
            return false;
        };
        if !requester.finds_work(host, &mut self.requester_resources) {
            return false;
        }
        let before = requester.psn();
        let outcome = requester.transmit(host, &mut self.requester_resources, now);
        if requester.psn() != before {
            delayed_ack.on_request(now);
        }
        outcome.unwrap_or_else(|status| {
            self.fail_send(host, status);
            false
        })
    }

    #[inline]
    fn send_responses(&mut self, host: &mut impl Host, now: Instant) -> bool {
        let (State::Receiving { responder, .. }
        | State::Connected { responder, .. }
        | State::Error {
            responder: Some(responder),
        }) = &mut self.state
        else {
            return false;
        };
        let congestion = &mut self.requester_resources.congestion;
        if !responder.has_pending_ack()
            && !self.responder_queues.has_responses()
            && congestion.responses.is_idle()
        {
            return false;
        }
        congestion.limit_responses(
            now,
            responder.path().mtu,
            self.responder_queues.has_responses(),
        );
        responder
            .transmit(
                host,
                &mut self.responder_queues,
                &mut congestion.responses.pacer,
                &mut self.requester_resources.segments,
                now,
            )
            .unwrap_or_else(|Failed| {
                self.fail_after_responses();
                // Its NAK has yet to leave.
                true
            })
    }

    /// Returns whether either queue may hold more.
    fn flush(&mut self, host: &mut impl Host) -> bool {
        let sends = (0..FLUSH_BURST).all(|_| self.requester_resources.queue.flush_one(host));
        let receives = (0..FLUSH_BURST).all(|_| self.responder_queues.receives.flush_one(host));
        sends || receives
    }

    /// Sends a CNP, whose PSN is zero (CA17-44). Returns whether the host was busy.
    fn send_cnp(&mut self, host: &mut impl Host) -> bool {
        if let Some(responder) = self.responder() {
            let mut headers = Headers::new(&Bth {
                becn: true,
                negotiates: false,
                ..responder.path().bth(Opcode::NOTIFICATION, Psn::new(0), 0)
            });
            if host.send(Outgoing::bare(headers.notification())).is_err() {
                return true;
            }
            host.count(Counter::NotificationSent);
        }
        self.requester_resources.congestion.cnp_pending = false;
        false
    }
}

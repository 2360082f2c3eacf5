// SPDX-License-Identifier: GPL-2.0

//! Go-back-N recovery after a timeout, a gap or an RNR NAK, and the two retry counts.

use rrdma_wire::RnrTimer;

use super::stream::Stream;
use super::{Requester, RequesterResources, Timer};
use crate::{failure, Counter, Host, Instant, Outcome, Status, Storage, Why};

impl Requester {
    pub(super) fn expire<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
    ) -> Result<(), Outcome> {
        if matches!(self.timer, Timer::Rnr { .. }) {
            self.timer = Timer::Idle;
            return Ok(());
        }
        // A silent peer is sent `retry_count` copies of the oldest packet, probes included. So for
        // each probe one timeout passes in silence. Those alternate with the ones that retry, and
        // are never the last: the connection survives as long an outage as it would with no probe.
        let left = self.config.retry_count.saturating_sub(self.retries);
        if self.probe_retries != 0 && left != 0 && left % 2 == 0 {
            self.probe_retries = self.probe_retries.saturating_sub(1);
            self.retries = self.retries.saturating_add(1);
            self.timer = Timer::Response { since: now };
            return Ok(());
        }
        self.window.on_timeout();
        self.retry(host, res)
    }

    /// Handles a sign that packets from `unacked` on were lost, in either direction.
    pub(super) fn on_gap<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
    ) -> Result<(), Outcome> {
        if self.recovering {
            return Ok(());
        }
        self.window.on_gap();
        self.retry(host, res)
    }

    /// Goes back once the responder's time has passed (C9-130), if a retry is left (C9-132).
    pub(super) fn on_rnr_nak<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
        wait: RnrTimer,
    ) -> Result<(), Outcome> {
        // A copy of the NAK that began this pause must not use up another retry.
        if matches!(self.timer, Timer::Rnr { .. }) {
            return Ok(());
        }
        if self
            .config
            .rnr_limit()
            .is_some_and(|limit| self.rnr_retries >= limit)
        {
            host.count(Counter::RnrRetryExceeded);
            let (peer, retries) = (self.path.remote.get(), self.config.rnr_retry);
            let why = Why::RnrRetryExceeded { peer, retries };
            return Err(failure::explained(host, Status::RnrRetryExceeded, why));
        }
        self.rnr_retries = self.rnr_retries.saturating_add(1);
        // The peer is there, so occasional losses during a long wait must not add up.
        (self.retries, self.probe_retries) = (0, 0);
        self.go_back(host, res);
        self.timer = Timer::Rnr {
            until: now.after(wait.nanos()),
        };
        Ok(())
    }

    /// Timeouts, sequence NAKs and implied NAKs share one count (C9-137, C9-142, IBTA 9.9.2.1.1).
    fn retry<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
    ) -> Result<(), Outcome> {
        if self.retries >= self.config.retry_count {
            host.count(Counter::RetryExceeded);
            let why = Why::RetryExceeded {
                peer: self.path.remote.get(),
                psn: self.unacked.get(),
                retries: self.config.retry_count,
                timeout: self.config.timeout,
            };
            return Err(failure::explained(host, Status::RetryExceeded, why));
        }
        self.retries = self.retries.saturating_add(1);
        res.segments.on_loss();
        self.loss_timers.on_loss();
        res.scoreboard.count_lost(1);
        self.go_back(host, res);
        Ok(())
    }

    /// The timer stops until a response is asked for again, so a host that is short of buffers or
    /// pages uses up no retries.
    pub(super) fn go_back<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
    ) {
        host.count(Counter::Retry);
        res.queue.rewind();
        res.scoreboard.forget();
        self.next = self.unacked;
        self.ack_req_end = self.unacked;
        self.timer = Timer::Idle;
        self.recovering = true;
        self.stream = Stream::default();
    }
}

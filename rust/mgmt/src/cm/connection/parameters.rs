// SPDX-License-Identifier: GPL-2.0

//! What the REQ and the REP settle about the two QPs.

use rrdma_wire::mad::cm::{Rep, Req};
use rrdma_wire::{Psn, Qpn};

/// The attributes of our QP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parameters {
    /// The peer's QP.
    pub remote_qpn: Qpn,
    /// The first PSN to send, which the peer chooses (IBTA 12.7.31).
    pub send_psn: Psn,
    /// The first PSN to expect. On the passive side the consumer chooses it, for its REP.
    pub receive_psn: Psn,
    /// READs and atomics that the peer may have outstanding (IBTA 12.7.29).
    pub responder_resources: u8,
    /// READs and atomics that we may have outstanding (IBTA 12.7.30).
    pub initiator_depth: u8,
    /// The exponent of the ACK timeout (IBTA 12.7.34).
    pub ack_timeout: u8,
    /// Retries after timeouts (IBTA 12.7.38).
    pub retry_count: u8,
    /// Retries after RNR NAKs (IBTA 12.7.39).
    pub rnr_retry: u8,
}

impl Parameters {
    /// We sent the REQ.
    pub(super) fn proposed(req: &Req) -> Self {
        Self {
            receive_psn: req.psn,
            ack_timeout: req.ack_timeout,
            retry_count: req.retry_count,
            ..Default::default()
        }
    }

    /// We received the REP.
    pub(super) fn accepted(&mut self, rep: &Rep) {
        self.remote_qpn = rep.sender_qp();
        self.send_psn = rep.psn;
        self.responder_resources = rep.initiator_depth;
        self.initiator_depth = rep.responder_resources;
        self.rnr_retry = rep.rnr_retry;
    }

    /// We received the REQ.
    pub(super) fn requested(req: &Req) -> Self {
        Self {
            remote_qpn: req.qpn,
            send_psn: req.psn,
            receive_psn: Psn::default(),
            responder_resources: req.initiator_depth,
            initiator_depth: req.responder_resources,
            ack_timeout: req.ack_timeout,
            retry_count: req.retry_count,
            rnr_retry: req.rnr_retry,
        }
    }

    /// We sent the REP.
    pub(super) fn accept(&mut self, rep: &Rep) {
        self.receive_psn = rep.psn;
        self.responder_resources = rep.responder_resources;
        self.initiator_depth = rep.initiator_depth;
    }
}

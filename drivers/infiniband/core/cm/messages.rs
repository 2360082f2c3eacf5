// SPDX-License-Identifier: GPL-2.0

//! The REQ and the REP, from and to what a consumer asks for.

use super::PathRecord;
use crate::types::QpType;
use rrdma_wire::{
    mad::cm::{Rep, Req, ServiceId, Transport},
    Psn, Qpn,
};

/// 1.07 s. The C stack waits four times as long, which makes a lost message costly. A slow peer
/// is in no danger, because it answers a repeated message with an MRA.
pub(crate) const RESPONSE_TIMEOUT: u8 = 18;
pub(crate) const MAX_RETRIES: u8 = 15;
/// The most retries that a QP can be given.
const MAX_QP_RETRIES: u8 = 7;
/// A REP's way of saying that there are no alternate paths.
const NO_FAILOVER: u8 = 1;

/// One side's parameters for a connection. In an event, the two depths are as they apply to the
/// side that gets it.
#[derive(Clone, Copy, Default)]
pub struct ConnParam {
    /// Its QP.
    pub qpn: Qpn,
    /// Whether that has a shared receive queue.
    pub srq: bool,
    /// How many READs and atomics it answers at a time.
    pub responder_resources: u8,
    /// How many it has outstanding.
    pub initiator_depth: u8,
    /// Whether it gives end-to-end credits.
    pub flow_control: bool,
    /// Retries after timeouts, for both sides. Only the active side chooses it.
    pub retry_count: u8,
    /// How often the other side is to retry after an RNR NAK.
    pub rnr_retry: u8,
}

/// The service type of a REQ between such QPs, and its extended type.
pub(crate) fn transport(kind: QpType) -> (Transport, u8) {
    const XRC: u8 = 1;

    match kind {
        QpType::Uc => (Transport::UC, 0),
        QpType::XrcInitiator | QpType::XrcTarget => (Transport::EXTENDED, XRC),
        _ => (Transport::RC, 0),
    }
}

impl ConnParam {
    pub(crate) fn of_req(req: &Req) -> Self {
        Self {
            qpn: req.qpn,
            srq: req.srq,
            responder_resources: req.initiator_depth,
            initiator_depth: req.responder_resources,
            flow_control: req.flow_control,
            retry_count: req.retry_count,
            rnr_retry: req.rnr_retry,
        }
    }

    pub(crate) fn of_rep(rep: &Rep) -> Self {
        Self {
            qpn: rep.sender_qp(),
            srq: rep.srq,
            responder_resources: rep.initiator_depth,
            initiator_depth: rep.responder_resources,
            flow_control: rep.flow_control,
            retry_count: 0,
            rnr_retry: rep.rnr_retry,
        }
    }

    /// A request for an RC connection, which lacks its sender's identity and its private data.
    pub(crate) fn req(
        &self,
        path: &PathRecord,
        service: ServiceId,
        psn: Psn,
        ack_timeout: u8,
    ) -> Req {
        Req {
            local_id: 0,
            guid: 0,
            service,
            qpn: self.qpn,
            responder_resources: self.responder_resources,
            initiator_depth: self.initiator_depth,
            remote_response_timeout: RESPONSE_TIMEOUT,
            local_response_timeout: RESPONSE_TIMEOUT,
            max_retries: MAX_RETRIES,
            transport: Transport::RC,
            flow_control: self.flow_control,
            psn,
            retry_count: self.retry_count.min(MAX_QP_RETRIES),
            rnr_retry: self.rnr_retry.min(MAX_QP_RETRIES),
            srq: self.srq,
            extended_transport: 0,
            pkey: path.pkey,
            mtu: path.mtu.code(),
            local_lid: path.source_lid,
            remote_lid: path.destination_lid,
            local_gid: path.source,
            remote_gid: path.destination,
            flow_label: path.flow_label,
            rate: path.rate,
            traffic_class: path.traffic_class,
            hop_limit: path.hop_limit,
            service_level: path.service_level,
            ack_timeout,
            private: core::array::from_fn(|_| 0),
        }
    }

    /// A reply that lacks its private data.
    pub(crate) fn rep(&self, psn: Psn) -> Rep {
        Rep {
            qpn: self.qpn,
            psn,
            responder_resources: self.responder_resources,
            initiator_depth: self.initiator_depth,
            failover: NO_FAILOVER,
            flow_control: self.flow_control,
            rnr_retry: self.rnr_retry.min(MAX_QP_RETRIES),
            srq: self.srq,
            ..Default::default()
        }
    }
}

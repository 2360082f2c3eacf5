// SPDX-License-Identifier: GPL-2.0

//! Commands that make and end connections.
//!
//! No provider has vendor options, so those of enhanced connection establishment are ignored.

use super::{Call, ChannelFile};
use crate::{
    cma::refusals::{of_command, of_message},
    cma::{ConnParam, Id},
    reasons::VerbResult,
    verbs::QpType,
};
use core::mem::offset_of;
use kernel::prelude::*;
use rrdma_abstractions::uapi;
use rrdma_wire::{mad::cm::Reason, Qpn};

/// `IBV_EVENT_COMM_EST`.
const COMMUNICATION_ESTABLISHED: u32 = 4;

/// The private data that a REQ has room for after its IP header, and that a REP has.
const REQ_PRIVATE: u8 = 56;
const REP_PRIVATE: u8 = 196;
/// Likewise for a SIDR_REQ and a SIDR_REP.
const SIDR_REQ_PRIVATE: u8 = 180;
const SIDR_REP_PRIVATE: u8 = 136;

/// Returns the private data as well.
fn parse(raw: &uapi::rdma_ucm_conn_param) -> Result<(ConnParam, &[u8])> {
    let param = ConnParam {
        qpn: Qpn::new(raw.qp_num),
        srq: raw.srq != 0,
        responder_resources: raw.responder_resources,
        initiator_depth: raw.initiator_depth,
        flow_control: raw.flow_control != 0,
        retry_count: raw.retry_count,
        rnr_retry: raw.rnr_retry_count,
    };
    let private = raw.private_data.get(..raw.private_data_len.into());
    Ok((param, private.ok_or(EINVAL)?))
}

impl ChannelFile {
    pub(super) fn listen(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_listen = call.request()?;
        self.with_table(request.id, |table| {
            table.listen(request.id, request.backlog)
        })
    }

    fn is_datagram(&self, handle: u32) -> bool {
        self.with_table(handle, |table| Ok(table.get(handle)?.kind)) == Ok(QpType::Ud)
    }

    #[inline(never)]
    pub(super) fn connect(&self, call: &Call) -> VerbResult {
        let request: uapi::rdma_ucm_connect =
            of_command(call.request_from(offset_of!(uapi::rdma_ucm_connect, ece)))?;
        if request.conn_param.valid == 0 {
            return of_command(Err(EINVAL));
        }
        let (param, private) = of_command(parse(&request.conn_param))?;
        let sent = self.with_table(request.id, |table| {
            table.connect(request.id, &param, private)
        });
        match sent.is_err() && self.is_datagram(request.id) {
            true => of_message(sent, private, SIDR_REQ_PRIVATE),
            false => of_message(sent, private, REQ_PRIVATE),
        }
    }

    /// Without parameters, it is the active side's confirmation.
    #[inline(never)]
    pub(super) fn accept(&self, call: &Call) -> VerbResult {
        let request: uapi::rdma_ucm_accept =
            of_command(call.request_from(offset_of!(uapi::rdma_ucm_accept, ece)))?;
        if request.conn_param.valid == 0 {
            return of_command(self.with_id(request.id, Id::confirm));
        }
        let (param, private) = of_command(parse(&request.conn_param))?;
        let sent = self.with_id(request.id, |id| id.accept(request.uid, &param, private));
        match sent.is_err() && self.is_datagram(request.id) {
            true => of_message(sent, private, SIDR_REP_PRIVATE),
            false => of_message(sent, private, REP_PRIVATE),
        }
    }

    #[inline(never)]
    pub(super) fn reject(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_reject = call.request()?;
        let reason = match Reason(request.reason.into()) {
            Reason(0) => Reason::CONSUMER,
            reason @ (Reason::CONSUMER | Reason::VENDOR_OPTION) => reason,
            _ => return Err(EINVAL),
        };
        let private = request
            .private_data
            .get(..request.private_data_len.into())
            .ok_or(EINVAL)?;
        self.with_id(request.id, |id| id.reject(reason, private))
    }

    pub(super) fn notify(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_notify = call.request()?;
        match request.event {
            COMMUNICATION_ESTABLISHED => self.with_id(request.id, Id::notify),
            _ => Err(EINVAL),
        }
    }

    pub(super) fn disconnect(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_disconnect = call.request()?;
        self.with_id(request.id, Id::disconnect)
    }
}

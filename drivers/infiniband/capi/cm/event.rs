// SPDX-License-Identifier: GPL-2.0

//! `struct rdma_cm_event`.

use crate::c;
use rrdma_core::cma::{ConnParam, Detail, Event};

pub(super) fn bare(kind: c::rdma_cm_event_type, status: i32) -> c::rdma_cm_event {
    c::rdma_cm_event {
        event: kind,
        status,
        ..Default::default()
    }
}

/// The result points into `event`.
pub(super) fn translate(event: &Event) -> c::rdma_cm_event {
    let param = match event.detail {
        Detail::Connection(param) => param,
        _ => ConnParam::default(),
    };
    let private = event.private();
    let mut raw = bare(event.kind as u32, event.status);
    raw.param.conn = c::rdma_conn_param {
        private_data: private
            .first()
            .map_or(core::ptr::null(), |_| private.as_ptr().cast()),
        private_data_len: private.len() as u8,
        responder_resources: param.responder_resources,
        initiator_depth: param.initiator_depth,
        flow_control: param.flow_control.into(),
        retry_count: param.retry_count,
        rnr_retry_count: param.rnr_retry,
        srq: param.srq.into(),
        qp_num: param.qpn.get(),
        qkey: 0,
    };
    raw
}

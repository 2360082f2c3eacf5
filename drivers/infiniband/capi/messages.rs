// SPDX-License-Identifier: GPL-2.0

//! The words that C users put in their logs.

use crate::c;
use kernel::prelude::*;
use rrdma_wire::mad::cm::Reason;

#[no_mangle]
unsafe extern "C" fn ib_event_msg(event: c::ib_event_type) -> *const c_char {
    let text = match event {
        c::IB_EVENT_CQ_ERR => c"CQ overflow",
        c::IB_EVENT_QP_FATAL => c"QP failed",
        c::IB_EVENT_QP_REQ_ERR => c"invalid request from the peer",
        c::IB_EVENT_QP_ACCESS_ERR => c"forbidden access by the peer",
        c::IB_EVENT_COMM_EST => c"first packet received",
        c::IB_EVENT_SQ_DRAINED => c"send queue drained",
        c::IB_EVENT_PORT_ACTIVE => c"port up",
        c::IB_EVENT_PORT_ERR => c"port down",
        c::IB_EVENT_QP_LAST_WQE_REACHED => c"last receive of the SRQ completed",
        c::IB_EVENT_GID_CHANGE => c"GID table changed",
        _ => c"unknown event",
    };
    text.as_char_ptr()
}

#[no_mangle]
unsafe extern "C" fn ib_wc_status_msg(status: c::ib_wc_status) -> *const c_char {
    let text = match status {
        c::IB_WC_SUCCESS => c"success",
        c::IB_WC_LOC_LEN_ERR => c"wrong length",
        c::IB_WC_LOC_QP_OP_ERR => c"invalid work request",
        c::IB_WC_LOC_PROT_ERR => c"local key refused",
        c::IB_WC_WR_FLUSH_ERR => c"flushed",
        c::IB_WC_MW_BIND_ERR => c"registration or invalidation refused",
        c::IB_WC_BAD_RESP_ERR => c"bad response",
        c::IB_WC_REM_INV_REQ_ERR => c"request refused as invalid",
        c::IB_WC_REM_ACCESS_ERR => c"remote key refused",
        c::IB_WC_REM_OP_ERR => c"failure at the peer",
        c::IB_WC_RETRY_EXC_ERR => c"no answer from the peer",
        c::IB_WC_RNR_RETRY_EXC_ERR => c"no receive posted at the peer",
        _ => c"unknown status",
    };
    text.as_char_ptr()
}

#[no_mangle]
unsafe extern "C" fn rdma_event_msg(event: c::rdma_cm_event_type) -> *const c_char {
    let text = match event {
        c::RDMA_CM_EVENT_ADDR_RESOLVED => c"address resolved",
        c::RDMA_CM_EVENT_ADDR_ERROR => c"address not resolved",
        c::RDMA_CM_EVENT_ROUTE_RESOLVED => c"route resolved",
        c::RDMA_CM_EVENT_CONNECT_REQUEST => c"connection requested",
        c::RDMA_CM_EVENT_CONNECT_RESPONSE => c"connection accepted",
        c::RDMA_CM_EVENT_CONNECT_ERROR => c"QP not made ready",
        c::RDMA_CM_EVENT_UNREACHABLE => c"no answer from the peer",
        c::RDMA_CM_EVENT_REJECTED => c"rejected",
        c::RDMA_CM_EVENT_ESTABLISHED => c"established",
        c::RDMA_CM_EVENT_DISCONNECTED => c"disconnected",
        c::RDMA_CM_EVENT_DEVICE_REMOVAL => c"device removed",
        c::RDMA_CM_EVENT_TIMEWAIT_EXIT => c"time-wait over",
        _ => c"unknown event",
    };
    text.as_char_ptr()
}

#[no_mangle]
unsafe extern "C" fn rdma_reject_msg(_: *mut c::rdma_cm_id, reason: c_int) -> *const c_char {
    let text = match reason.try_into().map(Reason) {
        Ok(Reason::TIMEOUT) => c"the peer stopped waiting",
        Ok(Reason::INVALID_COMM_ID) => c"unknown connection",
        Ok(Reason::INVALID_SERVICE_ID) => c"nothing listens on that port",
        Ok(Reason::INVALID_TRANSPORT) => c"wrong transport",
        Ok(Reason::STALE) => c"stale connection",
        Ok(Reason::INVALID_GID) => c"wrong address",
        Ok(Reason::INVALID_MTU) => c"unusable MTU",
        Ok(Reason::CONSUMER) => c"refused by the service",
        _ => c"another reason",
    };
    text.as_char_ptr()
}

declared_in_c!(
    ib_event_msg,
    ib_wc_status_msg,
    rdma_event_msg,
    rdma_reject_msg
);

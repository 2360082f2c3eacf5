// SPDX-License-Identifier: GPL-2.0

//! `struct ib_qp_attr`.

use crate::{
    c,
    object::{errno, inner},
    records,
};
use kernel::prelude::*;
use rrdma_core::verbs::{Access, QpChange, QpState};
use rrdma_wire::{Mtu, Psn, Qpn};

const UNSUPPORTED: u32 = c::IB_QP_ALT_PATH | c::IB_QP_PATH_MIG_STATE | c::IB_QP_CAP;

pub(crate) fn state(state: c::ib_qp_state) -> Result<QpState> {
    Ok(match state {
        c::IB_QPS_RESET => QpState::Reset,
        c::IB_QPS_INIT => QpState::Init,
        c::IB_QPS_RTR => QpState::ReadyToReceive,
        c::IB_QPS_RTS => QpState::ReadyToSend,
        c::IB_QPS_SQD => QpState::SendQueueDrain,
        c::IB_QPS_SQE => QpState::SendQueueError,
        c::IB_QPS_ERR => QpState::Error,
        _ => return Err(EINVAL),
    })
}

fn change(new: &c::ib_qp_attr, mask: u32) -> Result<QpChange> {
    if mask & (UNSUPPORTED | !c::IB_QP_ATTR_STANDARD_BITS) != 0 {
        return Err(EOPNOTSUPP);
    }
    let has = |field: u32| mask & field != 0;
    let mtu = || Mtu::from_code(new.path_mtu.try_into()?).ok_or(EINVAL);
    Ok(QpChange {
        state: has(c::IB_QP_STATE)
            .then(|| state(new.qp_state))
            .transpose()?,
        assumed_state: has(c::IB_QP_CUR_STATE)
            .then(|| state(new.cur_qp_state))
            .transpose()?,
        notify_drained: has(c::IB_QP_EN_SQD_ASYNC_NOTIFY).then_some(new.en_sqd_async_notify != 0),
        port: has(c::IB_QP_PORT)
            .then(|| new.port_num.try_into())
            .transpose()?,
        pkey_index: has(c::IB_QP_PKEY_INDEX).then_some(new.pkey_index),
        access: has(c::IB_QP_ACCESS_FLAGS)
            .then(|| Access::from_user(new.qp_access_flags as u32))
            .transpose()?,
        qkey: has(c::IB_QP_QKEY).then_some(new.qkey),
        address: has(c::IB_QP_AV)
            .then(|| records::read_vector(&new.ah_attr))
            .transpose()?,
        mtu: has(c::IB_QP_PATH_MTU).then(mtu).transpose()?,
        peer: has(c::IB_QP_DEST_QPN).then_some(Qpn::new(new.dest_qp_num)),
        receive_psn: has(c::IB_QP_RQ_PSN).then_some(Psn::new(new.rq_psn)),
        send_psn: has(c::IB_QP_SQ_PSN).then_some(Psn::new(new.sq_psn)),
        incoming_reads: has(c::IB_QP_MAX_DEST_RD_ATOMIC).then_some(new.max_dest_rd_atomic),
        outgoing_reads: has(c::IB_QP_MAX_QP_RD_ATOMIC).then_some(new.max_rd_atomic),
        min_rnr_timer: has(c::IB_QP_MIN_RNR_TIMER).then_some(new.min_rnr_timer),
        timeout: has(c::IB_QP_TIMEOUT).then_some(new.timeout),
        retry_count: has(c::IB_QP_RETRY_CNT).then_some(new.retry_cnt),
        rnr_retry: has(c::IB_QP_RNR_RETRY).then_some(new.rnr_retry),
    })
}

/// The attributes and the mask of a change that the CM has given, on InfiniBand.
pub(crate) fn describe(change: &QpChange) -> (c::ib_qp_attr, u32) {
    let (mut to, mut mask) = (c::ib_qp_attr::default(), 0);
    macro_rules! copy {
        ($($bit:ident: $field:ident = $value:expr,)*) => {$(
            if let Some(value) = $value {
                to.$field = value;
                mask |= c::$bit;
            }
        )*};
    }
    copy! {
        IB_QP_STATE: qp_state = change.state.map(|state| state as u32),
        IB_QP_ACCESS_FLAGS: qp_access_flags = change.access.map(|access| u32::from(access) as c_int),
        IB_QP_PKEY_INDEX: pkey_index = change.pkey_index,
        IB_QP_PORT: port_num = change.port.map(u32::from),
        IB_QP_AV: ah_attr = change.address.as_ref().map(records::vector),
        IB_QP_PATH_MTU: path_mtu = change.mtu.map(|mtu| mtu.code().into()),
        IB_QP_TIMEOUT: timeout = change.timeout,
        IB_QP_RETRY_CNT: retry_cnt = change.retry_count,
        IB_QP_RNR_RETRY: rnr_retry = change.rnr_retry,
        IB_QP_RQ_PSN: rq_psn = change.receive_psn.map(Psn::get),
        IB_QP_MAX_QP_RD_ATOMIC: max_rd_atomic = change.outgoing_reads,
        IB_QP_MIN_RNR_TIMER: min_rnr_timer = change.min_rnr_timer,
        IB_QP_SQ_PSN: sq_psn = change.send_psn.map(Psn::get),
        IB_QP_MAX_DEST_RD_ATOMIC: max_dest_rd_atomic = change.incoming_reads,
        IB_QP_DEST_QPN: dest_qp_num = change.peer.map(Qpn::get),
    }
    (to, mask)
}

#[no_mangle]
unsafe extern "C" fn ib_modify_qp(
    qp: *mut c::ib_qp,
    new: *mut c::ib_qp_attr,
    mask: c_int,
) -> c_int {
    // SAFETY: By the contract.
    let (qp, new) = unsafe { (inner(qp), &*new) };
    errno(|| qp.core.modify(&change(new, mask as u32)?))
}

/// It gives all the attributes, whatever the mask.
#[no_mangle]
unsafe extern "C" fn ib_query_qp(
    raw: *mut c::ib_qp,
    to: *mut c::ib_qp_attr,
    _mask: c_int,
    init: *mut c::ib_qp_init_attr,
) -> c_int {
    // SAFETY: By the contract.
    let qp = unsafe { inner(raw) };
    errno(|| {
        let (now, status) = qp.core.query()?;
        let attributes = c::ib_qp_attr {
            qp_state: status.state as u32,
            cur_qp_state: status.state as u32,
            sq_draining: status.draining.into(),
            path_mtu: now.mtu.map_or(0, Mtu::code).into(),
            qkey: now.qkey,
            rq_psn: now.receive_psn.get(),
            sq_psn: now.send_psn.get(),
            dest_qp_num: now.peer.get(),
            qp_access_flags: u32::from(now.access) as c_int,
            cap: qp.capacity,
            pkey_index: now.pkey_index,
            max_rd_atomic: now.outgoing_reads,
            max_dest_rd_atomic: now.incoming_reads,
            min_rnr_timer: now.min_rnr_timer,
            port_num: now.port.into(),
            timeout: now.timeout,
            retry_cnt: now.retry_count,
            rnr_retry: now.rnr_retry,
            ..Default::default()
        };
        // SAFETY: By the contract.
        unsafe {
            to.write(attributes);
            init.write(c::ib_qp_init_attr {
                event_handler: (*raw).event_handler,
                qp_context: (*raw).qp_context,
                send_cq: (*raw).send_cq,
                recv_cq: (*raw).recv_cq,
                srq: (*raw).srq,
                qp_type: (*raw).qp_type,
                port_num: now.port.into(),
                cap: qp.capacity,
                sq_sig_type: qp.signal_type,
                ..Default::default()
            });
        }
        Ok(())
    })
}

declared_in_c!(ib_modify_qp, ib_query_qp);

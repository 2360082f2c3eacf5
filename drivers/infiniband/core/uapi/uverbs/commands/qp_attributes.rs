// SPDX-License-Identifier: GPL-2.0

//! Commands that set and read a queue pair's attributes.

use super::{Command, Reply, EXTENDED};
use crate::{
    reasons::{refuse, Attributes, Because, Refused, VerbResult, Why},
    uapi::uverbs::{context::Context, PRIVILEGED_QKEY},
    verbs::{until_resolved, Access, AddressRequest, QpChange, QpState},
};
use core::mem::offset_of;
use kernel::{prelude::*, sync::atomic::Relaxed};
use rrdma_abstractions::{process::Capability, uapi};
use rrdma_transport::CONTROLLED_QKEY;
use rrdma_wire::{Gid, Mtu, Psn, Qpn};

/// The bits of `enum ibv_qp_attr_mask`.
mod mask {
    pub(super) const STATE: u32 = 1 << 0;
    pub(super) const CUR_STATE: u32 = 1 << 1;
    pub(super) const EN_SQD_ASYNC_NOTIFY: u32 = 1 << 2;
    pub(super) const ACCESS_FLAGS: u32 = 1 << 3;
    pub(super) const PKEY_INDEX: u32 = 1 << 4;
    pub(super) const PORT: u32 = 1 << 5;
    pub(super) const QKEY: u32 = 1 << 6;
    pub(super) const AV: u32 = 1 << 7;
    pub(super) const PATH_MTU: u32 = 1 << 8;
    pub(super) const TIMEOUT: u32 = 1 << 9;
    pub(super) const RETRY_CNT: u32 = 1 << 10;
    pub(super) const RNR_RETRY: u32 = 1 << 11;
    pub(super) const RQ_PSN: u32 = 1 << 12;
    pub(super) const MAX_QP_RD_ATOMIC: u32 = 1 << 13;
    pub(super) const ALT_PATH: u32 = 1 << 14;
    pub(super) const MIN_RNR_TIMER: u32 = 1 << 15;
    pub(super) const SQ_PSN: u32 = 1 << 16;
    pub(super) const MAX_DEST_RD_ATOMIC: u32 = 1 << 17;
    pub(super) const PATH_MIG_STATE: u32 = 1 << 18;
    pub(super) const CAP: u32 = 1 << 19;
    pub(super) const DEST_QPN: u32 = 1 << 20;
    pub(super) const STANDARD: u32 = (DEST_QPN << 1) - 1;
}

fn out_of_range(attribute: u32, value: u32, least: u8, most: u32) -> Refused {
    let attribute = Attributes(attribute);
    Refused::new(
        EINVAL,
        Why::QpAttrRange {
            attribute,
            value,
            least,
            most,
        },
    )
}

fn state(attribute: u32, number: u8) -> VerbResult<QpState> {
    use QpState::*;

    let all = [
        Reset,
        Init,
        ReadyToReceive,
        ReadyToSend,
        SendQueueDrain,
        SendQueueError,
        Error,
    ];
    all.into_iter()
        .find(|&state| state as u8 == number)
        .ok_or_else(|| out_of_range(attribute, number.into(), 0, Error as u32))
}

fn change(request: &uapi::ib_uverbs_modify_qp) -> VerbResult<QpChange> {
    let has = |bit| request.attr_mask & bit != 0;
    // There is only the one path, and it is always in the migrated state, which is 0.
    let migration = if request.path_mig_state != 0 {
        mask::PATH_MIG_STATE
    } else {
        0
    };
    let extra = Attributes(request.attr_mask & (!mask::STANDARD | mask::ALT_PATH | migration));
    if extra.0 != 0 {
        return refuse(EOPNOTSUPP, Why::QpAttrUnsupported { extra });
    }
    if has(mask::CAP) {
        let extra = Attributes(mask::CAP);
        return refuse(EINVAL, Why::QpAttrUnsupported { extra });
    }
    let (peer, last) = (Qpn::new(request.dest_qp_num), Qpn::new(u32::MAX));
    if has(mask::DEST_QPN) && peer.get() != request.dest_qp_num {
        return Err(out_of_range(
            mask::DEST_QPN,
            request.dest_qp_num,
            0,
            last.get(),
        ));
    }
    // Whoever has such a key can pass for a management QP.
    if has(mask::QKEY) && request.qkey & CONTROLLED_QKEY != 0 && !may_use_controlled_qkey() {
        return refuse(EPERM, Why::ControlledQkey);
    }
    let mtu = || {
        let (code, most) = (request.path_mtu, Mtu::Bytes4096.code());
        Mtu::from_code(code)
            .ok_or_else(|| out_of_range(mask::PATH_MTU, code.into(), 1, most.into()))
    };
    let flags = request.qp_access_flags;
    let access = || Access::from_user(flags).because(Why::BadAccessFlags { flags });
    let to = &request.dest;
    Ok(QpChange {
        state: has(mask::STATE)
            .then(|| state(mask::STATE, request.qp_state))
            .transpose()?,
        assumed_state: has(mask::CUR_STATE)
            .then(|| state(mask::CUR_STATE, request.cur_qp_state))
            .transpose()?,
        notify_drained: has(mask::EN_SQD_ASYNC_NOTIFY).then_some(request.en_sqd_async_notify != 0),
        port: has(mask::PORT).then_some(request.port_num),
        pkey_index: has(mask::PKEY_INDEX).then_some(request.pkey_index),
        access: has(mask::ACCESS_FLAGS).then(access).transpose()?,
        qkey: has(mask::QKEY).then_some(request.qkey),
        address: has(mask::AV).then_some(AddressRequest {
            port: to.port_num,
            lid: to.dlid,
            path_bits: to.src_path_bits,
            service_level: to.sl,
            pkey_index: 0,
            is_global: to.is_global != 0,
            destination: Gid(to.dgid),
            source_index: to.sgid_index,
            hop_limit: to.hop_limit,
            traffic_class: to.traffic_class,
            flow_label: to.flow_label,
        }),
        mtu: has(mask::PATH_MTU).then(mtu).transpose()?,
        peer: has(mask::DEST_QPN).then_some(peer),
        receive_psn: has(mask::RQ_PSN).then_some(Psn::new(request.rq_psn)),
        send_psn: has(mask::SQ_PSN).then_some(Psn::new(request.sq_psn)),
        incoming_reads: has(mask::MAX_DEST_RD_ATOMIC).then_some(request.max_dest_rd_atomic),
        outgoing_reads: has(mask::MAX_QP_RD_ATOMIC).then_some(request.max_rd_atomic),
        min_rnr_timer: has(mask::MIN_RNR_TIMER).then_some(request.min_rnr_timer),
        timeout: has(mask::TIMEOUT).then_some(request.timeout),
        retry_count: has(mask::RETRY_CNT).then_some(request.retry_cnt),
        rnr_retry: has(mask::RNR_RETRY).then_some(request.rnr_retry),
    })
}

fn modify(context: &Context, request: &uapi::ib_uverbs_modify_qp) -> VerbResult {
    // The QP is not borrowed between the tries, so that its removal need not wait for them.
    until_resolved(|| {
        let qp = context.qp(request.qp_handle)?;
        qp.try_modify(&change(request).map_err(|refused| refused.on(qp.number()))?)
    })
}

impl Command for uapi::ib_uverbs_modify_qp {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_MODIFY_QP;
    type Response = ();

    fn qp(&self) -> Option<u32> {
        Some(self.qp_handle)
    }

    fn run(self, context: &Context, _: Reply<()>) -> VerbResult {
        modify(context, &self)
    }
}

impl Command for uapi::ib_uverbs_ex_modify_qp {
    const NUMBER: u32 = uapi::IB_USER_VERBS_EX_CMD_MODIFY_QP | EXTENDED;
    type Response = uapi::ib_uverbs_ex_modify_qp_resp;
    const SHORTEST_REQUEST: usize = offset_of!(Self, rate_limit);
    const SHORTEST_RESPONSE: usize = 0;

    fn qp(&self) -> Option<u32> {
        Some(self.base.qp_handle)
    }

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        modify(context, &self.base)?;
        let response_length = reply.len();
        reply.send(&uapi::ib_uverbs_ex_modify_qp_resp {
            comp_mask: 0,
            response_length,
        })
    }
}

impl Command for uapi::ib_uverbs_query_qp {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_QUERY_QP;
    type Response = uapi::ib_uverbs_query_qp_resp;

    fn qp(&self) -> Option<u32> {
        Some(self.qp_handle)
    }

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let qp = context.qp(self.qp_handle)?;
        let (attributes, status) = qp.record.query().or_system()?;
        let (capacity, signal_all) = (qp.capacity(), qp.record.made_from.signal_all);
        drop(qp);

        let to = attributes
            .address
            .map(|address| address.request)
            .unwrap_or_default();
        reply.send(&uapi::ib_uverbs_query_qp_resp {
            dest: uapi::ib_uverbs_qp_dest {
                dgid: to.destination.0,
                flow_label: to.flow_label,
                sgid_index: to.source_index,
                hop_limit: to.hop_limit,
                traffic_class: to.traffic_class,
                dlid: to.lid,
                src_path_bits: to.path_bits,
                sl: to.service_level,
                is_global: to.is_global.into(),
                port_num: to.port,
                ..Default::default()
            },
            max_send_wr: capacity.sends,
            max_recv_wr: capacity.receives,
            max_send_sge: capacity.send_sges,
            max_recv_sge: capacity.receive_sges,
            max_inline_data: capacity.inline_bytes,
            qkey: attributes.qkey,
            rq_psn: attributes.receive_psn.get(),
            sq_psn: attributes.send_psn.get(),
            dest_qp_num: attributes.peer.get(),
            qp_access_flags: attributes.access.into(),
            pkey_index: attributes.pkey_index,
            qp_state: status.state as u8,
            cur_qp_state: status.state as u8,
            path_mtu: attributes.mtu.map_or(0, Mtu::code),
            sq_draining: status.draining.into(),
            max_rd_atomic: attributes.outgoing_reads,
            max_dest_rd_atomic: attributes.incoming_reads,
            min_rnr_timer: attributes.min_rnr_timer,
            port_num: attributes.port,
            timeout: attributes.timeout,
            retry_cnt: attributes.retry_count,
            rnr_retry: attributes.rnr_retry,
            sq_sig_all: signal_all.into(),
            ..Default::default()
        })
    }
}

fn may_use_controlled_qkey() -> bool {
    PRIVILEGED_QKEY.load(Relaxed) || Capability::NetRaw.is_held()
}

// SPDX-License-Identifier: GPL-2.0

//! Commands that ask about an ID: its addresses and path, and the attributes for its QP.

use super::{address, Call, ChannelFile};
use crate::{
    cma::{Id, IdState},
    device::DEFAULT_PKEY,
    verbs::{QpChange, QpState},
};
use core::mem::offset_of;
use kernel::prelude::*;
use rrdma_abstractions::uapi;

/// A path record's way of saying that a value is exact.
const EXACTLY: u8 = 2;

fn route(id: &Id) -> uapi::rdma_ucm_query_route_resp {
    let mut response = uapi::rdma_ucm_query_route_resp {
        src_addr: address::to_user(id.local),
        dst_addr: address::to_user(id.remote),
        ..Default::default()
    };
    let Some(source) = &id.source else {
        return response;
    };
    response.node_guid = source.device().attributes().node_guid.to_be();
    response.ibdev_index = source.device().index();
    response.port_num = source.port().number();
    response.num_paths = matches!(id.state, IdState::RouteResolved | IdState::Exchanging(_)).into();

    let [record, _] = &mut response.ib_route;
    (record.sgid, record.pkey) = (source.gid.0, DEFAULT_PKEY.to_be());
    if let Some(path) = &id.path {
        *record = uapi::ib_user_path_rec {
            dgid: path.destination.0,
            flow_label: path.flow_label.to_be(),
            hop_limit: path.hop_limit,
            traffic_class: path.traffic_class,
            reversible: 1,
            numb_path: 1,
            mtu_selector: EXACTLY,
            mtu: path.mtu.code().into(),
            rate_selector: EXACTLY,
            rate: path.rate,
            packet_life_time_selector: EXACTLY,
            // The ACK timeout is twice the lifetime, and both are exponents (IBTA 12.7.34).
            packet_life_time: id.ack_timeout().saturating_sub(1),
            ..*record
        };
    }
    response
}

/// The mask has a bit of `enum ibv_qp_attr_mask` for each field that is given.
fn attributes(change: &QpChange) -> uapi::ib_uverbs_qp_attr {
    let mut to = uapi::ib_uverbs_qp_attr::default();
    macro_rules! copy {
        ($($bit:literal: $field:ident = $value:expr,)*) => {$(
            if let Some(value) = $value {
                to.$field = value.into();
                to.qp_attr_mask |= 1 << $bit;
            }
        )*};
    }
    copy! {
        0: qp_state = change.state.map(|state| state as u8),
        3: qp_access_flags = change.access,
        4: pkey_index = change.pkey_index,
        5: port_num = change.port,
        6: qkey = change.qkey,
        7: ah_attr = change.address.as_ref().map(address::vector),
        8: path_mtu = change.mtu.map(|mtu| mtu.code()),
        9: timeout = change.timeout,
        10: retry_cnt = change.retry_count,
        11: rnr_retry = change.rnr_retry,
        12: rq_psn = change.receive_psn.map(|psn| psn.get()),
        13: max_rd_atomic = change.outgoing_reads,
        15: min_rnr_timer = change.min_rnr_timer,
        16: sq_psn = change.send_psn.map(|psn| psn.get()),
        17: max_dest_rd_atomic = change.incoming_reads,
        20: dest_qp_num = change.peer.map(|qpn| qpn.get()),
    }
    to
}

impl ChannelFile {
    pub(super) fn query_route(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_query = call.request()?;
        let shortest = offset_of!(uapi::rdma_ucm_query_route_resp, ibdev_index);
        let reply = call.reply_from(request.response, shortest)?;
        reply.send(&self.with_table(request.id, |table| table.get(request.id).map(route))?)
    }

    pub(super) fn query_qp_attributes(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_init_qp_attr = call.request()?;
        let reply = call.reply(request.response)?;
        let states = [QpState::Init, QpState::ReadyToReceive, QpState::ReadyToSend];
        let state = states
            .into_iter()
            .find(|&state| state as u32 == request.qp_state)
            .ok_or(EINVAL)?;
        let change =
            self.with_table(request.id, |table| table.get(request.id)?.qp_change(state))?;
        reply.send(&attributes(&change))
    }
}

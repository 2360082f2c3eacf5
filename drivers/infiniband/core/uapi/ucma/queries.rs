// SPDX-License-Identifier: GPL-2.0

//! Commands that ask about an ID: its addresses and path, and the attributes for its QP.

use super::{address, Call, ChannelFile};
use crate::{
    cma::{Id, IdState},
    verbs::{QpChange, QpState},
};
use core::{mem::offset_of, net::SocketAddr};
use kernel::prelude::*;
use rrdma_abstractions::uapi;
use rrdma_wire::{
    mad::{cm::ServiceId, sa},
    Gid,
};

/// `struct rdma_ucm_query_path_resp`, with its first `struct ib_path_rec_data`.
#[derive(zerocopy_derive::IntoBytes, zerocopy_derive::Immutable)]
#[repr(C)]
struct PathResponse {
    paths: [u32; 2],
    flags: [u32; 2],
    record: sa::Record,
}

fn has_route(id: &Id) -> bool {
    matches!(id.state, IdState::RouteResolved | IdState::Exchanging(_))
}

/// As much of its path as it has.
fn path(id: &Id) -> sa::PathRecord {
    let mut path = id
        .path
        .as_ref()
        .map(sa::PathRecord::from)
        .unwrap_or_default();
    if let Some(source) = &id.source {
        (path.source, path.pkey) = (source.gid, source.pkey);
    }
    // The ACK timeout is twice the lifetime, and both are exponents (IBTA 12.7.34).
    path.packet_life = sa::Selected::exactly(id.ack_timeout().saturating_sub(1));
    path
}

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
    response.num_paths = has_route(id).into();

    let ([record, _], path) = (&mut response.ib_route, path(id));
    *record = uapi::ib_user_path_rec {
        dgid: path.destination.0,
        sgid: path.source.0,
        dlid: path.destination_lid.to_be(),
        slid: path.source_lid.to_be(),
        flow_label: path.flow_label.to_be(),
        hop_limit: path.hop_limit,
        traffic_class: path.traffic_class,
        reversible: path.is_reversible.into(),
        numb_path: path.paths,
        pkey: path.pkey.to_be(),
        sl: path.service_level,
        mtu_selector: path.mtu.selector,
        mtu: path.mtu.value.into(),
        rate_selector: path.rate.selector,
        rate: path.rate.value,
        packet_life_time_selector: path.packet_life.selector,
        packet_life_time: path.packet_life.value,
        ..Default::default()
    };
    response
}

/// Its two addresses: with `as_gids` those of the ports, and otherwise as it was given them.
fn addresses(id: &Id, as_gids: bool) -> uapi::rdma_ucm_query_addr_resp {
    let path = path(id);
    let store = |end: Option<SocketAddr>, gid: Gid, service: Option<ServiceId>| {
        let service = service.unwrap_or(ServiceId::of_port(
            id.space,
            end.map_or(0, |end| end.port()),
        ));
        match (end, id.native) {
            (Some(end), Some(pkey)) if !as_gids => {
                address::store_gid(Gid::from_ip(end.ip()), pkey, service)
            }
            _ if as_gids => address::store_gid(gid, path.pkey, service),
            _ => address::store_ip(end),
        }
    };
    let mut response = uapi::rdma_ucm_query_addr_resp::default();
    (response.src_addr, response.src_size) = store(id.local, path.source, None);
    (response.dst_addr, response.dst_size) = store(id.remote, path.destination, id.service);
    if let Some(source) = &id.source {
        response.node_guid = source.device().attributes().node_guid.to_be();
        response.ibdev_index = source.device().index();
        (response.port_num, response.pkey) = (source.port().number(), source.pkey.to_be());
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
    #[inline(never)]
    pub(super) fn query_route(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_query = call.request()?;
        let shortest = offset_of!(uapi::rdma_ucm_query_route_resp, ibdev_index);
        let reply = call.reply_from(request.response, shortest)?;
        reply.send(&self.with_table(request.id, |table| table.get(request.id).map(route))?)
    }

    #[inline(never)]
    pub(super) fn query(&self, call: &Call) -> Result {
        const PATH_FLAGS: u32 =
            uapi::IB_PATH_GMP | uapi::IB_PATH_PRIMARY | uapi::IB_PATH_BIDIRECTIONAL;

        let request: uapi::rdma_ucm_query = call.request()?;
        let handle = request.id;
        match request.option {
            option @ (uapi::RDMA_USER_CM_QUERY_ADDR | uapi::RDMA_USER_CM_QUERY_GID) => {
                let shortest = offset_of!(uapi::rdma_ucm_query_addr_resp, ibdev_index);
                let reply = call.reply_from(request.response, shortest)?;
                let as_gids = option == uapi::RDMA_USER_CM_QUERY_GID;
                reply.send(
                    &self.with_table(handle, |table| Ok(addresses(table.get(handle)?, as_gids)))?,
                )
            }
            uapi::RDMA_USER_CM_QUERY_PATH => {
                let reply = call.reply_from(request.response, offset_of!(PathResponse, flags))?;
                let describe = |id: &Id| PathResponse {
                    paths: [has_route(id).into(), 0],
                    flags: [PATH_FLAGS, 0],
                    record: (&path(id)).into(),
                };
                reply.send(&self.with_table(handle, |table| table.get(handle).map(describe))?)
            }
            _ => Err(EOPNOTSUPP),
        }
    }

    #[inline(never)]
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

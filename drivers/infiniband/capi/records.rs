// SPDX-License-Identifier: GPL-2.0

//! GIDs, address vectors, and the records of the subnet administrator.

use crate::c;
use kernel::prelude::*;
use rrdma_core::{
    sa::{MemberRecord, PathRecord, Selected},
    verbs::AddressRequest,
};
use rrdma_wire::Gid;

pub(crate) fn gid(gid: Gid) -> c::ib_gid {
    c::ib_gid { raw: gid.0 }
}

pub(crate) fn read_gid(gid: c::ib_gid) -> Gid {
    // SAFETY: Both members fill the union, and have no invalid values.
    Gid(unsafe { gid.raw })
}

fn selected(selector: u8, value: u8) -> Selected {
    Selected { selector, value }
}

/// A RoCE address needs an entry of the C stack's GID table, so only the RDMA CM can give one.
pub(crate) fn read_vector(vector: &c::rdma_ah_attr) -> Result<AddressRequest> {
    if vector.type_ != c::RDMA_AH_ATTR_TYPE_IB {
        return Err(EOPNOTSUPP);
    }
    // SAFETY: The type selects this member.
    let local = unsafe { vector.__bindgen_anon_1.ib };
    let request = AddressRequest {
        port: vector.port_num.try_into()?,
        lid: local.dlid,
        path_bits: local.src_path_bits,
        service_level: vector.sl,
        ..AddressRequest::default()
    };
    Ok(match u32::from(vector.ah_flags) & c::IB_AH_GRH {
        0 => request,
        _ => AddressRequest {
            is_global: true,
            destination: read_gid(vector.grh.dgid),
            source_index: vector.grh.sgid_index,
            hop_limit: vector.grh.hop_limit,
            traffic_class: vector.grh.traffic_class,
            flow_label: vector.grh.flow_label,
            ..request
        },
    })
}

pub(crate) fn vector(request: &AddressRequest) -> c::rdma_ah_attr {
    let mut vector = c::rdma_ah_attr {
        grh: c::ib_global_route {
            dgid: gid(request.destination),
            flow_label: request.flow_label,
            sgid_index: request.source_index,
            hop_limit: request.hop_limit,
            traffic_class: request.traffic_class,
            ..Default::default()
        },
        sl: request.service_level,
        port_num: request.port.into(),
        ah_flags: if request.is_global {
            c::IB_AH_GRH as u8
        } else {
            0
        },
        type_: c::RDMA_AH_ATTR_TYPE_IB,
        ..Default::default()
    };
    vector.__bindgen_anon_1.ib = c::ib_ah_attr {
        dlid: request.lid,
        src_path_bits: request.path_bits,
    };
    vector
}

pub(crate) fn read_path(path: &c::sa_path_rec) -> Result<PathRecord> {
    if path.rec_type != c::SA_PATH_REC_TYPE_IB {
        return Err(EINVAL);
    }
    // SAFETY: The type selects this member.
    let local = unsafe { path.__bindgen_anon_1.ib };
    Ok(PathRecord {
        service: u64::from_be(path.service_id),
        destination: read_gid(path.dgid),
        source: read_gid(path.sgid),
        destination_lid: u16::from_be(local.dlid),
        source_lid: u16::from_be(local.slid),
        flow_label: u32::from_be(path.flow_label),
        hop_limit: path.hop_limit,
        traffic_class: path.traffic_class,
        is_reversible: path.reversible != 0,
        paths: path.numb_path,
        pkey: u16::from_be(path.pkey),
        qos_class: u16::from_be(path.qos_class),
        service_level: path.sl,
        mtu: selected(path.mtu_selector, path.mtu),
        rate: selected(path.rate_selector, path.rate),
        packet_life: selected(path.packet_life_time_selector, path.packet_life_time),
        preference: path.preference,
    })
}

pub(crate) fn path(path: &PathRecord) -> c::sa_path_rec {
    let mut raw = c::sa_path_rec {
        dgid: gid(path.destination),
        sgid: gid(path.source),
        service_id: path.service.to_be(),
        flow_label: path.flow_label.to_be(),
        hop_limit: path.hop_limit,
        traffic_class: path.traffic_class,
        reversible: path.is_reversible.into(),
        numb_path: path.paths,
        pkey: path.pkey.to_be(),
        qos_class: path.qos_class.to_be(),
        sl: path.service_level,
        mtu_selector: path.mtu.selector,
        mtu: path.mtu.value,
        rate_selector: path.rate.selector,
        rate: path.rate.value,
        packet_life_time_selector: path.packet_life.selector,
        packet_life_time: path.packet_life.value,
        preference: path.preference,
        rec_type: c::SA_PATH_REC_TYPE_IB,
        ..Default::default()
    };
    raw.__bindgen_anon_1.ib = c::sa_path_rec_ib {
        dlid: path.destination_lid.to_be(),
        slid: path.source_lid.to_be(),
        raw_traffic: 0,
    };
    raw
}

pub(crate) fn read_member(member: &c::ib_sa_mcmember_rec) -> MemberRecord {
    MemberRecord {
        group: read_gid(member.mgid),
        port: read_gid(member.port_gid),
        qkey: u32::from_be(member.qkey),
        lid: u16::from_be(member.mlid),
        mtu: selected(member.mtu_selector, member.mtu),
        traffic_class: member.traffic_class,
        pkey: u16::from_be(member.pkey),
        rate: selected(member.rate_selector, member.rate),
        packet_life: selected(member.packet_life_time_selector, member.packet_life_time),
        service_level: member.sl,
        flow_label: u32::from_be(member.flow_label),
        hop_limit: member.hop_limit,
        scope: member.scope,
        join_state: member.join_state,
        is_proxy: member.proxy_join != 0,
    }
}

pub(crate) fn member(member: &MemberRecord) -> c::ib_sa_mcmember_rec {
    c::ib_sa_mcmember_rec {
        mgid: gid(member.group),
        port_gid: gid(member.port),
        qkey: member.qkey.to_be(),
        mlid: member.lid.to_be(),
        mtu_selector: member.mtu.selector,
        mtu: member.mtu.value,
        traffic_class: member.traffic_class,
        pkey: member.pkey.to_be(),
        rate_selector: member.rate.selector,
        rate: member.rate.value,
        packet_life_time_selector: member.packet_life.selector,
        packet_life_time: member.packet_life.value,
        sl: member.service_level,
        flow_label: member.flow_label.to_be(),
        hop_limit: member.hop_limit,
        scope: member.scope,
        join_state: member.join_state,
        proxy_join: member.is_proxy.into(),
    }
}

#[no_mangle]
unsafe extern "C" fn ib_rate_to_mbps(rate: c::ib_rate) -> c_int {
    // A lane of FDR and later signals a little faster than its name says.
    let (lanes, lane): (c_int, c_int) = match rate {
        c::IB_RATE_2_5_GBPS => (1, 2_500),
        c::IB_RATE_5_GBPS => (1, 5_000),
        c::IB_RATE_10_GBPS => (4, 2_500),
        c::IB_RATE_20_GBPS => (4, 5_000),
        c::IB_RATE_30_GBPS => (12, 2_500),
        c::IB_RATE_40_GBPS => (4, 10_000),
        c::IB_RATE_60_GBPS => (12, 5_000),
        c::IB_RATE_80_GBPS => (8, 10_000),
        c::IB_RATE_120_GBPS => (12, 10_000),
        c::IB_RATE_14_GBPS => (1, 14_062),
        c::IB_RATE_28_GBPS => (2, 14_062),
        c::IB_RATE_56_GBPS => (4, 14_062),
        c::IB_RATE_112_GBPS => (8, 14_062),
        c::IB_RATE_168_GBPS => (12, 14_062),
        c::IB_RATE_25_GBPS => (1, 25_781),
        c::IB_RATE_100_GBPS => (4, 25_781),
        c::IB_RATE_200_GBPS => (8, 25_781),
        c::IB_RATE_300_GBPS => (12, 25_781),
        c::IB_RATE_50_GBPS => (1, 53_125),
        c::IB_RATE_400_GBPS => (8, 53_125),
        c::IB_RATE_600_GBPS => (12, 53_125),
        c::IB_RATE_800_GBPS => (8, 106_250),
        c::IB_RATE_1600_GBPS => (8, 212_500),
        _ => return -1,
    };
    lanes.saturating_mul(lane)
}

declared_in_c!(ib_rate_to_mbps);

// SPDX-License-Identifier: GPL-2.0

//! The structures of `ib_user_mad.h`, to and from the MAD layer's.

use crate::{
    mad::{Address, MadRegistration, Methods, Qp, Rmpp},
    verbs::AddressRequest,
};
use kernel::prelude::*;
use rrdma_abstractions::uapi;
use rrdma_wire::{
    mad::{Class, Oui, RmppHeader},
    Gid, Qpn,
};

/// What precedes each MAD. Without `IB_USER_MAD_ENABLE_PKEY` it ends before the P_Key index.
pub(super) type Header = uapi::ib_user_mad_hdr;

pub(super) fn header_len(has_pkey_index: bool) -> usize {
    match has_pkey_index {
        true => size_of::<Header>(),
        false => size_of::<uapi::ib_user_mad_hdr_old>(),
    }
}

/// The header of a MAD that came for agent `id` from `peer`, or that it sent there.
pub(super) fn header(id: u32, peer: &Address) -> Header {
    let route = &peer.route;
    Header {
        id,
        qpn: peer.qp.get().to_be(),
        lid: route.lid.to_be(),
        sl: route.service_level,
        path_bits: route.path_bits,
        pkey_index: route.pkey_index,
        grh_present: route.is_global.into(),
        gid_index: route.source_index,
        hop_limit: route.hop_limit,
        traffic_class: route.traffic_class,
        gid: route.destination.0,
        flow_label: route.flow_label.to_be(),
        ..Header::default()
    }
}

/// The Q_Key is not looked at: each management QP has its own.
pub(super) fn address(header: &Header) -> Address {
    let mut route = AddressRequest {
        lid: u16::from_be(header.lid),
        service_level: header.sl,
        path_bits: header.path_bits,
        pkey_index: header.pkey_index,
        ..AddressRequest::default()
    };
    if header.grh_present != 0 {
        route.is_global = true;
        route.destination = Gid(header.gid);
        route.source_index = header.gid_index;
        route.hop_limit = header.hop_limit;
        route.traffic_class = header.traffic_class;
        route.flow_label = u32::from_be(header.flow_label);
    }
    Address {
        qp: Qpn::new(u32::from_be(header.qpn)),
        route,
    }
}

/// `struct ib_user_mad_reg_req`, whose mask is aligned to only four bytes.
#[repr(C)]
#[derive(FromBytes, IntoBytes)]
pub(super) struct OldRegistration {
    id: u32,
    methods: [u32; 4],
    qpn: u8,
    class: u8,
    class_version: u8,
    oui: [u8; 3],
    rmpp_version: u8,
    _padding: u8,
}

pub(super) type Registration = uapi::ib_user_mad_reg_req2;

impl From<OldRegistration> for Registration {
    fn from(old: OldRegistration) -> Self {
        let [high, middle, low] = old.oui;
        Self {
            qpn: old.qpn.into(),
            mgmt_class: old.class,
            mgmt_class_version: old.class_version,
            method_mask: zerocopy::transmute!(old.methods),
            oui: u32::from_be_bytes([0, high, middle, low]),
            rmpp_version: old.rmpp_version,
            ..Self::default()
        }
    }
}

/// What a registration asks for.
pub(super) fn terms(request: &Registration) -> Result<(Qp, Option<MadRegistration>, Rmpp)> {
    let qp = match request.qpn {
        0 => Qp::Smi,
        1 => Qp::Gsi,
        _ => return Err(EINVAL),
    };
    let rmpp = match (request.rmpp_version, request.flags) {
        (0, 0) => Rmpp::None,
        (0, uapi::IB_USER_MAD_USER_RMPP) if request.mgmt_class != 0 => Rmpp::None,
        (RmppHeader::VERSION, 0) => Rmpp::Kernel,
        (RmppHeader::VERSION, uapi::IB_USER_MAD_USER_RMPP) => Rmpp::User,
        _ => return Err(EINVAL),
    };
    let [excess, oui @ ..] = request.oui.to_be_bytes();
    let requests = MadRegistration {
        class: Class(request.mgmt_class),
        class_version: request.mgmt_class_version,
        methods: Methods(request.method_mask),
        oui: Oui(oui),
    };
    if excess != 0 && requests.class != Class(0) {
        return Err(EINVAL);
    }
    Ok((qp, (requests.class != Class(0)).then_some(requests), rmpp))
}

// SPDX-License-Identifier: GPL-2.0

//! Socket addresses and address vectors, in the forms of the user ABI.

use crate::verbs::AddressRequest;
use core::net::{Ipv6Addr, SocketAddr, SocketAddrV6};
use kernel::prelude::*;
use rrdma_abstractions::uapi;

const AF_UNSPEC: u16 = 0;
const AF_INET: u16 = 2;
const AF_INET6: u16 = 10;

/// `struct sockaddr_in6`, whose start is also a `struct sockaddr_in`.
#[derive(
    Default, zerocopy_derive::FromBytes, zerocopy_derive::IntoBytes, zerocopy_derive::Immutable,
)]
#[repr(C)]
struct Raw {
    family: u16,
    port: [u8; 2],
    /// In IPv6, the flow information.
    ipv4: [u8; 4],
    ipv6: [u8; 16],
    scope: u32,
}

/// Returns `None` for no address. An IPv4-mapped address becomes the IPv4 one, as in a GID.
pub(super) fn parse(address: uapi::sockaddr_in6) -> Result<Option<SocketAddr>> {
    let raw: Raw = zerocopy::transmute!(address);
    let (port, ipv6) = (u16::from_be_bytes(raw.port), Ipv6Addr::from(raw.ipv6));
    Ok(Some(match (raw.family, ipv6.to_ipv4_mapped()) {
        (AF_UNSPEC, _) => return Ok(None),
        (AF_INET, _) => (raw.ipv4, port).into(),
        (AF_INET6, Some(ipv4)) => (ipv4, port).into(),
        (AF_INET6, None) => SocketAddrV6::new(ipv6, port, 0, raw.scope).into(),
        _ => return Err(EAFNOSUPPORT),
    }))
}

pub(in crate::uapi) fn to_user(address: Option<SocketAddr>) -> uapi::sockaddr_in6 {
    let mut raw = Raw::default();
    match address {
        Some(SocketAddr::V4(address)) => (raw.family, raw.ipv4) = (AF_INET, address.ip().octets()),
        Some(SocketAddr::V6(address)) => {
            (raw.family, raw.ipv6, raw.scope) =
                (AF_INET6, address.ip().octets(), address.scope_id());
        }
        None => {}
    }
    raw.port = address.map_or(0, |address| address.port()).to_be_bytes();
    zerocopy::transmute!(raw)
}

pub(super) fn vector(address: &AddressRequest) -> uapi::ib_uverbs_ah_attr {
    uapi::ib_uverbs_ah_attr {
        grh: uapi::ib_uverbs_global_route {
            dgid: address.destination.0,
            flow_label: address.flow_label,
            sgid_index: address.source_index,
            hop_limit: address.hop_limit,
            traffic_class: address.traffic_class,
            reserved: 0,
        },
        is_global: address.is_global.into(),
        port_num: address.port,
        ..Default::default()
    }
}

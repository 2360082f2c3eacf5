// SPDX-License-Identifier: GPL-2.0

//! Socket addresses and address vectors, in the forms of the user ABI.

use crate::{device::DEFAULT_PKEY, verbs::AddressRequest};
use core::net::{Ipv6Addr, SocketAddr, SocketAddrV6};
use kernel::prelude::*;
use rrdma_abstractions::uapi;
use rrdma_wire::{
    mad::cm::{padded, PortSpace, ServiceId},
    Gid,
};

const AF_UNSPEC: u16 = 0;
const AF_INET: u16 = 2;
const AF_INET6: u16 = 10;
const AF_IB: u16 = 27;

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
fn parse(address: uapi::sockaddr_in6) -> Result<Option<SocketAddr>> {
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

/// `struct sockaddr_ib`.
#[derive(
    Default, zerocopy_derive::FromBytes, zerocopy_derive::IntoBytes, zerocopy_derive::Immutable,
)]
#[repr(C)]
struct RawIb {
    family: u16,
    pkey: [u8; 2],
    flow: [u8; 4],
    gid: [u8; 16],
    service: [u8; 8],
    service_mask: [u8; 8],
    scope: u64,
}

pub(super) type Storage = uapi::__kernel_sockaddr_storage;

/// An address of any family. A GID takes the place of an IPv6 address.
#[derive(Clone, Copy)]
pub(super) struct Endpoint {
    pub(super) address: SocketAddr,
    /// If it is a GID: its P_Key, and its service ID as far as that is given.
    pub(super) native: Option<(u16, ServiceId)>,
}

impl Endpoint {
    /// Returns `None` for no address.
    pub(super) fn of_ip(address: uapi::sockaddr_in6) -> Result<Option<Self>> {
        Ok(parse(address)?.map(|address| Self {
            address,
            native: None,
        }))
    }

    /// Likewise. `len` must suit the family.
    pub(super) fn of_storage(storage: &Storage, len: u16) -> Result<Option<Self>> {
        if len == 0 {
            return Ok(None);
        }
        let (raw, _) = RawIb::read_from_prefix(storage.as_bytes()).map_err(|_| EINVAL)?;
        if len != len_of(raw.family) {
            return Err(EINVAL);
        }
        if raw.family != AF_IB {
            let (ip, _) = FromBytes::read_from_prefix(storage.as_bytes()).map_err(|_| EINVAL)?;
            return Self::of_ip(ip);
        }
        let service = u64::from_be_bytes(raw.service) & u64::from_be_bytes(raw.service_mask);
        let pkey = Some(u16::from_be_bytes(raw.pkey)).filter(|&pkey| pkey != 0);
        Ok(Some(Self {
            address: (raw.gid, service as u16).into(),
            native: Some((pkey.unwrap_or(DEFAULT_PKEY), ServiceId(service))),
        }))
    }

    /// See [`Id::set_family`](crate::cma::Id::set_family).
    pub(super) fn family(&self) -> Result<Option<(u16, Option<PortSpace>)>> {
        let Some((pkey, service)) = self.native else {
            return Ok(None);
        };
        match service.port() {
            Some((PortSpace(0), _)) => Ok(Some((pkey, None))),
            Some((space @ (PortSpace::TCP | PortSpace::UDP | PortSpace::IB), _)) => {
                Ok(Some((pkey, Some(space))))
            }
            _ => Err(EPROTONOSUPPORT),
        }
    }
}

fn len_of(family: u16) -> u16 {
    match family {
        AF_INET => 16,
        AF_INET6 => size_of::<Raw>() as u16,
        AF_IB => size_of::<RawIb>() as u16,
        _ => 0,
    }
}

fn store(bytes: &[u8]) -> (Storage, u16) {
    let padded: [u8; size_of::<Storage>()] = padded(bytes).unwrap_or([0; size_of::<Storage>()]);
    let [low, high, ..] = padded;
    (
        zerocopy::transmute!(padded),
        len_of(u16::from_ne_bytes([low, high])),
    )
}

/// An IP address, and its length.
pub(super) fn store_ip(address: Option<SocketAddr>) -> (Storage, u16) {
    store(to_user(address).as_bytes())
}

/// Likewise for a GID.
pub(super) fn store_gid(gid: Gid, pkey: u16, service: ServiceId) -> (Storage, u16) {
    let raw = RawIb {
        family: AF_IB,
        pkey: pkey.to_be_bytes(),
        gid: gid.0,
        service: service.0.to_be_bytes(),
        service_mask: [0xff; 8],
        ..RawIb::default()
    };
    store(raw.as_bytes())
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
        dlid: address.lid,
        sl: address.service_level,
        src_path_bits: address.path_bits,
        is_global: address.is_global.into(),
        port_num: address.port,
        ..Default::default()
    }
}

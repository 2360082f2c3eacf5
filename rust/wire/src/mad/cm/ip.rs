// SPDX-License-Identifier: GPL-2.0

//! How the RDMA CM puts IP addresses and ports into CM messages (IBTA annex A11).

use core::net::{IpAddr, Ipv6Addr, SocketAddr};

use crate::reader::Reader;

/// How much of a request's private data the [`IpHeader`] takes.
pub const IP_HEADER_LEN: usize = 36;

/// A space of 65,536 ports, numbered as in `enum rdma_port_space`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PortSpace(pub u16);

impl PortSpace {
    /// Datagram QPs that share multicast groups with IPoIB.
    pub const IPOIB: Self = Self(0x0002);
    /// Connected QPs.
    pub const TCP: Self = Self(0x0106);
    /// Datagram QPs.
    pub const UDP: Self = Self(0x0111);
    /// QPs of any type.
    pub const IB: Self = Self(0x013f);
}

/// What a request wants to reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ServiceId(pub u64);

impl ServiceId {
    /// Returns the service of a port (IBTA A11.5).
    pub fn of_port(space: PortSpace, port: u16) -> Self {
        Self((u64::from(space.0) << 16) | u64::from(port))
    }

    /// Returns the port, if the service has that form.
    pub fn port(self) -> Option<(PortSpace, u16)> {
        (self.0 >> 32 == 0).then_some((PortSpace((self.0 >> 16) as u16), self.0 as u16))
    }
}

/// The start of the private data of a REQ or SIDR_REQ (IBTA A11.4). The destination's port is in
/// the service ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IpHeader {
    /// Who asks.
    pub source: SocketAddr,
    /// Whom, in the same family.
    pub destination: IpAddr,
}

impl IpHeader {
    /// Returns the header and the application's data, if the versions are known ones.
    pub fn parse(private: &[u8]) -> Option<(Self, &[u8])> {
        let mut reader = Reader(private);
        let [version, ip_version, port @ ..] = reader.bytes::<4>().ok()?;
        let mut address = || match (version >> 4, ip_version >> 4, reader.bytes::<16>().ok()?) {
            (0, 4, [.., a, b, c, d]) => Some(IpAddr::from([a, b, c, d])),
            (0, 6, bytes) => Some(IpAddr::from(bytes)),
            _ => None,
        };
        let header = Self {
            source: SocketAddr::new(address()?, u16::from_be_bytes(port)),
            destination: address()?,
        };
        Some((header, reader.0))
    }

    /// Returns a field of private data with the header and then `data`, unless that is too long.
    pub fn with_data<const N: usize>(&self, data: &[u8]) -> Option<[u8; N]> {
        // An IPv4 address has zeros before it (CA11-5), and not the prefix that a GID has.
        let octets = |ip| match ip {
            IpAddr::V4(ip) => Ipv6Addr::from(u128::from(ip.to_bits())).octets(),
            IpAddr::V6(ip) => ip.octets(),
        };
        let fields: [&[u8]; 5] = [
            &[0, if self.source.is_ipv4() { 0x40 } else { 0x60 }],
            &self.source.port().to_be_bytes(),
            &octets(self.source.ip()),
            &octets(self.destination),
            data,
        ];
        let mut private = [0; N];
        crate::mad::write_at(&mut private, 0, &fields).ok()?;
        Some(private)
    }
}

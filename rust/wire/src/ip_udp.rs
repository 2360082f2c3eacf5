// SPDX-License-Identifier: GPL-2.0

//! The IP and UDP headers around a packet (IBTA A17.3.1, A17.3.2).
//!
//! The ICRC covers most of their bytes, so the transport lays them out itself and does not leave
//! that to the IP stack.

use core::net::IpAddr;

use crate::{Gid, Qpn};

/// The UDP port that RoCEv2 packets are sent to (CA17-20).
pub const UDP_PORT: u16 = 4791;

const PROTOCOL_UDP: u8 = 17;
pub(crate) const FLOW_LABEL_MASK: u32 = (1 << 20) - 1;

/// The ECN field, in the low bits of a traffic class, and its values.
mod ecn {
    pub(super) const MASK: u8 = 0b11;
    pub(super) const CAPABLE: u8 = 0b10;
    pub(super) const CONGESTED: u8 = 0b11;
}

/// Offsets in the IPv4 header, and its constants.
pub(crate) mod v4 {
    pub(crate) const TOS: usize = 1;
    pub(crate) const TOTAL_LENGTH: usize = 2;
    pub(crate) const ID: usize = 4;
    pub(crate) const FRAGMENT: usize = 6;
    pub(crate) const TTL: usize = 8;
    pub(crate) const PROTOCOL: usize = 9;
    pub(crate) const CHECKSUM: usize = 10;
    pub(crate) const SOURCE: usize = 12;
    pub(crate) const DESTINATION: usize = 16;
    pub(crate) const LEN: usize = 20;

    /// Version 4, and a header of five words: no options.
    pub(crate) const VERSION_IHL: u8 = 0x45;
    pub(crate) const DONT_FRAGMENT: u16 = 0x4000;
    /// The more-fragments flag and the fragment offset.
    pub(crate) const FRAGMENTED: u16 = 0x3fff;
}

/// Offsets in the IPv6 header, and its constants.
pub(crate) mod v6 {
    pub(crate) const PAYLOAD_LENGTH: usize = 4;
    pub(crate) const NEXT_HEADER: usize = 6;
    pub(crate) const HOP_LIMIT: usize = 7;
    pub(crate) const SOURCE: usize = 8;
    pub(crate) const DESTINATION: usize = 24;
    pub(crate) const LEN: usize = 40;

    /// The first word, less the traffic class and the flow label.
    pub(crate) const VERSION: u32 = 6 << 28;
}

/// Offsets in the UDP header.
mod udp {
    pub(super) const SOURCE_PORT: usize = 0;
    pub(super) const DESTINATION_PORT: usize = 2;
    pub(super) const LENGTH: usize = 4;
    pub(super) const CHECKSUM: usize = 6;
    pub(super) const LEN: usize = 8;
}

/// Returns the UDP source port of a connection, which is the same from both its ends.
///
/// Routers hash the port to choose among equal paths (IBTA A17.9.4). It comes from the flow label
/// or, if that is zero, from the two QP numbers.
pub fn source_port(flow_label: u32, local: Qpn, remote: Qpn) -> u16 {
    const FIRST_PORT: u16 = 0xc000;
    let label = match flow_label & FLOW_LABEL_MASK {
        0 => {
            let product = u64::from(local.get()).wrapping_mul(remote.get().into());
            let folded = product ^ (product >> 20);
            (folded ^ (folded >> 40)) as u32 & FLOW_LABEL_MASK
        }
        label => label,
    };
    FIRST_PORT | (label ^ (label >> 14)) as u16
}

/// What all the packets of one connection have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flow {
    /// The sender's address.
    pub source: Gid,
    /// The receiver's address.
    pub destination: Gid,
    /// The UDP source port; see [`source_port`].
    pub source_port: u16,
    /// The IPv6 traffic class or IPv4 TOS.
    pub traffic_class: u8,
    /// The IPv6 hop limit or IPv4 TTL.
    pub hop_limit: u8,
    /// The IPv6 flow label, in the low 20 bits.
    pub flow_label: u32,
}

/// An IP header without options or extension headers, and a UDP header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IpUdpHeaders {
    bytes: [u8; Self::MAX_LEN],
    ipv6: bool,
}

impl IpUdpHeaders {
    /// The length with IPv6, which is the longer.
    pub const MAX_LEN: usize = v6::LEN + udp::LEN;
    pub(crate) const IPV4_LEN: usize = v4::LEN + udp::LEN;

    #[inline]
    const fn zeroed(ipv6: bool) -> Self {
        Self {
            bytes: [0; Self::MAX_LEN],
            ipv6,
        }
    }

    /// Lays out the headers of an empty datagram, with DF set (CA17-7) and both checksums zero.
    ///
    /// Returns `None` if the two addresses are of different families.
    pub fn new(flow: &Flow) -> Option<Self> {
        let mut this = Self::zeroed(flow.source.to_ip().is_ipv6());
        match (flow.source.to_ip(), flow.destination.to_ip()) {
            (IpAddr::V4(source), IpAddr::V4(destination)) => {
                this.put(0, [v4::VERSION_IHL, flow.traffic_class]);
                this.put(v4::FRAGMENT, v4::DONT_FRAGMENT.to_be_bytes());
                this.put(v4::TTL, [flow.hop_limit]);
                this.put(v4::PROTOCOL, [PROTOCOL_UDP]);
                this.put(v4::SOURCE, source.octets());
                this.put(v4::DESTINATION, destination.octets());
            }
            (IpAddr::V6(source), IpAddr::V6(destination)) => {
                let class = u32::from(flow.traffic_class) << 20;
                let label = flow.flow_label & FLOW_LABEL_MASK;
                this.put(0, (v6::VERSION | class | label).to_be_bytes());
                this.put(v6::NEXT_HEADER, [PROTOCOL_UDP]);
                this.put(v6::HOP_LIMIT, [flow.hop_limit]);
                this.put(v6::SOURCE, source.octets());
                this.put(v6::DESTINATION, destination.octets());
            }
            _ => return None,
        }
        this.put_udp(udp::SOURCE_PORT, flow.source_port);
        this.put_udp(udp::DESTINATION_PORT, UDP_PORT);
        this.set_payload_len(0);
        Some(this)
    }

    /// Copies the headers from the start of an IP packet.
    ///
    /// Returns `None` for IP options, extension headers, fragments and anything but UDP. So it does
    /// for an IPv6 header with IPv4-mapped addresses, which could pass for an IPv4 peer's.
    // Inlined, the copy is taken apart into single bytes.
    #[inline(never)]
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        if bytes.first()? >> 4 == 6 {
            return Self::parse_ipv6(bytes.first_chunk()?);
        }
        let bytes: &[u8; Self::IPV4_LEN] = bytes.first_chunk()?;
        let fragment = u16::from_be_bytes([bytes[v4::FRAGMENT], bytes[v4::FRAGMENT + 1]]);
        // CA17-24 drops a packet that breaks CA17-3, CA17-7, CA17-8 or CA17-10.
        let plain = bytes[0] == v4::VERSION_IHL
            && bytes[v4::PROTOCOL] == PROTOCOL_UDP
            && fragment & v4::FRAGMENTED == 0;
        plain.then(|| {
            let mut this = Self::zeroed(false);
            this.put(0, *bytes);
            this
        })
    }

    fn parse_ipv6(bytes: &[u8; Self::MAX_LEN]) -> Option<Self> {
        let is_native = |at: usize| {
            let address = bytes.get(at..).and_then(<[u8]>::first_chunk);
            address.is_some_and(|&address| Gid(address).to_ip().is_ipv6())
        };
        // CA17-16 leaves no place for an extension header.
        let plain = bytes[v6::NEXT_HEADER] == PROTOCOL_UDP
            && is_native(v6::SOURCE)
            && is_native(v6::DESTINATION);
        plain.then_some(Self {
            bytes: *bytes,
            ipv6: true,
        })
    }

    /// Returns the headers as they go on the wire: 28 bytes, or 48 with IPv6.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        let len = if self.ipv6 {
            Self::MAX_LEN
        } else {
            Self::IPV4_LEN
        };
        self.bytes.get(..len).unwrap_or_default()
    }

    /// Returns whether the IP header is IPv6.
    #[inline]
    pub fn is_ipv6(&self) -> bool {
        self.ipv6
    }

    /// Returns the sender's address.
    #[inline]
    pub fn source(&self) -> Gid {
        self.address(v4::SOURCE, v6::SOURCE)
    }

    /// Returns the receiver's address.
    #[inline]
    pub fn destination(&self) -> Gid {
        self.address(v4::DESTINATION, v6::DESTINATION)
    }

    /// Returns whether `other` has the same two addresses, the other way round.
    #[inline]
    pub fn is_reverse_of(&self, other: &Self) -> bool {
        // As integers: the kernel's `memcmp` would be a call.
        let v4 = |of: &Self, at| u32::from_ne_bytes(of.get(at));
        let v6 = |of: &Self, at| u128::from_ne_bytes(of.get(at));
        let sends_to = |from: &Self, to: &Self| match self.ipv6 {
            true => v6(from, v6::DESTINATION) == v6(to, v6::SOURCE),
            false => v4(from, v4::DESTINATION) == v4(to, v4::SOURCE),
        };
        self.ipv6 == other.ipv6 && sends_to(self, other) && sends_to(other, self)
    }

    /// Returns whether the packet is for a multicast group.
    #[inline]
    pub fn is_multicast(&self) -> bool {
        match self.ipv6 {
            true => matches!(self.get(v6::DESTINATION), [0xff]),
            false => matches!(self.get(v4::DESTINATION), [224..=239]),
        }
    }

    /// Returns the IPv4 ID, or zero for IPv6.
    #[inline]
    pub fn id(&self) -> u16 {
        if self.ipv6 {
            0
        } else {
            u16::from_be_bytes(self.get(v4::ID))
        }
    }

    /// Sets the IPv4 ID. IPv6 has none.
    #[inline]
    pub fn set_id(&mut self, id: u16) {
        if !self.ipv6 {
            self.put(v4::ID, id.to_be_bytes());
        }
    }

    /// Returns whether a router has marked the packet as having met congestion.
    #[inline]
    pub fn is_marked(&self) -> bool {
        (self.bytes[1] >> self.ecn_shift()) & ecn::MASK == ecn::CONGESTED
    }

    /// Lets routers mark the packet where they would otherwise drop it, or else gives it the ECN
    /// field of `traffic_class` again.
    #[inline]
    pub fn set_ecn_capable(&mut self, capable: bool, traffic_class: u8) {
        let field = if capable {
            ecn::CAPABLE
        } else {
            traffic_class & ecn::MASK
        };
        let shift = self.ecn_shift();
        self.bytes[1] = (self.bytes[1] & !(ecn::MASK << shift)) | (field << shift);
    }

    /// Both versions have the ECN field in their second byte.
    #[inline]
    fn ecn_shift(&self) -> u8 {
        if self.ipv6 {
            4
        } else {
            0
        }
    }

    /// Sets the IP and UDP lengths for a UDP payload of this many bytes, saturating. The payload
    /// includes the ICRC (CA17-6, CA17-21).
    #[inline]
    pub fn set_payload_len(&mut self, udp_payload: u16) {
        let datagram = udp_payload.saturating_add(udp::LEN as u16);
        self.put_udp(udp::LENGTH, datagram);
        if self.ipv6 {
            self.put(v6::PAYLOAD_LENGTH, datagram.to_be_bytes());
        } else {
            let total = datagram.saturating_add(v4::LEN as u16);
            self.put(v4::TOTAL_LENGTH, total.to_be_bytes());
        }
    }

    /// Returns a copy with ones in the fields that a router may change, as the ICRC sees it
    /// (CA17-22).
    #[inline]
    pub(crate) fn masked(mut self) -> Self {
        if self.ipv6 {
            self.put(0, (v6::VERSION | (u32::MAX >> 4)).to_be_bytes());
            self.put(v6::HOP_LIMIT, [0xff]);
        } else {
            self.put(v4::TOS, [0xff]);
            self.put(v4::TTL, [0xff]);
            self.put(v4::CHECKSUM, [0xff; 2]);
        }
        self.put_udp(udp::CHECKSUM, 0xffff);
        self
    }

    #[inline]
    fn address(&self, in_v4: usize, in_v6: usize) -> Gid {
        if self.ipv6 {
            Gid(self.get(in_v6))
        } else {
            Gid::from_ip(self.get::<4>(in_v4).into())
        }
    }

    // Every offset is one of the constants above, so these bounds checks compile to nothing.

    #[inline]
    fn get<const N: usize>(&self, offset: usize) -> [u8; N] {
        let field = self.bytes.get(offset..).and_then(<[u8]>::first_chunk);
        field.copied().unwrap_or([0; N])
    }

    #[inline]
    fn put<const N: usize>(&mut self, offset: usize, value: [u8; N]) {
        if let Some(field) = self
            .bytes
            .get_mut(offset..)
            .and_then(<[u8]>::first_chunk_mut)
        {
            *field = value;
        }
    }

    #[inline]
    fn put_udp(&mut self, offset: usize, value: u16) {
        let start = if self.ipv6 { v6::LEN } else { v4::LEN };
        self.put(start.wrapping_add(offset), value.to_be_bytes());
    }
}

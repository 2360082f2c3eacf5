// SPDX-License-Identifier: GPL-2.0

//! The 40 bytes that a datagram's receive buffer starts with (IBTA A17.4.5.2).

use crate::ip_udp::{v4, v6, FLOW_LABEL_MASK};
use crate::{Gid, IpUdpHeaders};

/// Where an IPv4 header is put.
const IPV4_AT: usize = Grh::LEN - v4::LEN;

/// What a GRH says of its packet's treatment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GrhFlow {
    /// The traffic class.
    pub traffic_class: u8,
    /// The flow label.
    pub label: u32,
    /// How many routers it may pass.
    pub hop_limit: u8,
}

/// A global route header. RoCEv2 has the packet's IPv6 header in its place, or else zeros and
/// then its IPv4 header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grh(pub [u8; Self::LEN]);

impl Grh {
    /// Its length.
    pub const LEN: usize = v6::LEN;

    /// Returns the header of a packet that came in `ip_udp`, whose lengths must be its own.
    pub fn of(ip_udp: &IpUdpHeaders) -> Self {
        let mut this = Self([0; Self::LEN]);
        let start = if ip_udp.is_ipv6() { 0 } else { IPV4_AT };
        for (to, from) in this.0.iter_mut().skip(start).zip(ip_udp.as_bytes()) {
            *to = *from;
        }
        if !ip_udp.is_ipv6() {
            this.set_ipv4_checksum();
        }
        this
    }

    /// Returns the header of an InfiniBand packet that has `len` bytes from its BTH to its ICRC.
    pub fn new((source, destination): (Gid, Gid), flow: GrhFlow, len: u16) -> Self {
        const VERSION: u32 = 6 << 28;
        const NEXT_IS_BTH: u8 = 0x1b;

        let first =
            VERSION | (u32::from(flow.traffic_class) << 20) | (flow.label & FLOW_LABEL_MASK);
        let fields: [&[u8]; 5] = [
            &first.to_be_bytes(),
            &len.to_be_bytes(),
            &[NEXT_IS_BTH, flow.hop_limit],
            &source.0,
            &destination.0,
        ];
        let mut bytes = fields.into_iter().flatten().copied();
        Self(core::array::from_fn(|_| bytes.next().unwrap_or(0)))
    }

    /// One header stands for a whole batch, so its checksum is not each packet's.
    fn set_ipv4_checksum(&mut self) {
        const AT: usize = IPV4_AT + v4::CHECKSUM;
        (self.0[AT], self.0[AT + 1]) = (0, 0);
        let words = self.0.chunks_exact(2).filter_map(<[u8]>::first_chunk);
        let sum = words.fold(0u16, |sum, word| {
            let (sum, carry) = sum.overflowing_add(u16::from_be_bytes(*word));
            sum.wrapping_add(carry.into())
        });
        [self.0[AT], self.0[AT + 1]] = (!sum).to_be_bytes();
    }

    /// Returns whether it holds an IPv4 header.
    pub fn is_ipv4(&self) -> bool {
        self.0[0] >> 4 != 6
    }

    /// Returns the sender's address.
    pub fn source(&self) -> Gid {
        self.address(v4::SOURCE, v6::SOURCE)
    }

    /// Returns the receiver's address.
    pub fn destination(&self) -> Gid {
        self.address(v4::DESTINATION, v6::DESTINATION)
    }

    /// Returns the traffic class or TOS.
    pub fn traffic_class(&self) -> u8 {
        match self.is_ipv4() {
            true => self.0[IPV4_AT + v4::TOS],
            false => (u32::from_be_bytes(self.get(0)) >> 20) as u8,
        }
    }

    /// Returns the flow label, which is zero for IPv4.
    pub fn flow_label(&self) -> u32 {
        u32::from_be_bytes(self.get(0)) & FLOW_LABEL_MASK
    }

    fn address(&self, in_v4: usize, in_v6: usize) -> Gid {
        match self.is_ipv4() {
            true => Gid::from_ip(self.get::<4>(IPV4_AT.wrapping_add(in_v4)).into()),
            false => Gid(self.get(in_v6)),
        }
    }

    fn get<const N: usize>(&self, offset: usize) -> [u8; N] {
        let field = self.0.get(offset..).and_then(<[u8]>::first_chunk);
        field.copied().unwrap_or([0; N])
    }
}

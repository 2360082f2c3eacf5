// SPDX-License-Identifier: GPL-2.0

//! The invariant CRC, which covers all of a packet that no router may change (IBTA 7.8.1, CA17-22).

use core::marker::PhantomData;

use crate::{IpUdpHeaders, BTH_LEN};

/// The length of the ICRC, which ends every packet.
pub const ICRC_LEN: usize = 4;

/// The CRC's state after the eight bytes of ones that stand for InfiniBand's local route header
/// (CA17-22).
const SEED: u32 = 0xdebb_20e3;

/// The Ethernet CRC-32, which the host has a fast implementation of.
pub trait Crc32 {
    /// Continues `crc` over `bytes`, inverting neither input nor output, as `crc32_le` does.
    fn update(crc: u32, bytes: &[u8]) -> u32;
}

/// An ICRC being computed.
pub struct Icrc<C: Crc32> {
    crc: u32,
    algorithm: PhantomData<C>,
}

impl<C: Crc32> Icrc<C> {
    /// Covers the IP and UDP headers, whose lengths and ID must be final, and the BTH.
    #[inline]
    pub fn begin(ip_udp: &IpUdpHeaders, bth: &[u8; BTH_LEN]) -> Self {
        let ip_udp = ip_udp.masked();
        let mut bth = *bth;
        // Switches may change this byte: FECN, BECN and six reserved bits (IBTA 7.8.1).
        bth[4] = 0xff;
        let crc = match ip_udp.is_ipv6() {
            true => Self::over::<{ IpUdpHeaders::MAX_LEN + BTH_LEN }>(&ip_udp, bth),
            false => Self::over::<{ IpUdpHeaders::IPV4_LEN + BTH_LEN }>(&ip_udp, bth),
        };
        Self {
            crc,
            algorithm: PhantomData,
        }
    }

    /// A call into an accelerated CRC has a fixed cost, so the `N` bytes are joined first.
    #[inline(always)]
    fn over<const N: usize>(ip_udp: &IpUdpHeaders, bth: [u8; BTH_LEN]) -> u32 {
        let mut joined = [0; N];
        if let Some((front, back)) = joined.split_last_chunk_mut() {
            if let Some(ip_udp) = ip_udp.as_bytes().get(..front.len()) {
                front.copy_from_slice(ip_udp);
            }
            *back = bth;
        }
        C::update(SEED, &joined)
    }

    /// Covers the next bytes after the BTH: extension headers, payload and pad.
    #[inline]
    pub fn update(&mut self, bytes: &[u8]) {
        self.crc = C::update(self.crc, bytes);
    }

    /// Returns the ICRC as it goes on the wire.
    #[inline]
    pub fn finish(self) -> [u8; ICRC_LEN] {
        (!self.crc).to_le_bytes()
    }

    /// Returns the ICRC of a packet from its BTH to its pad, unless it is too short for a BTH.
    #[inline]
    pub fn of(ip_udp: &IpUdpHeaders, packet: &[u8]) -> Option<[u8; ICRC_LEN]> {
        let (bth, rest) = packet.split_first_chunk()?;
        let mut icrc = Self::begin(ip_udp, bth);
        icrc.update(rest);
        Some(icrc.finish())
    }

    /// Checks a whole UDP payload and, if its ICRC is right, returns what precedes the ICRC.
    #[inline]
    pub fn verify<'a>(ip_udp: &IpUdpHeaders, datagram: &'a [u8]) -> Option<&'a [u8]> {
        let (packet, claimed) = datagram.split_last_chunk()?;
        (Self::of(ip_udp, packet)? == *claimed).then_some(packet)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The invariant CRC, which covers all of a packet that no router may change (IBTA 7.8.1, CA17-22).

use core::marker::PhantomData;

use crate::ip_udp::v4;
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

/// How much of the BTH the packets of a train have in common: all but the word with the PSN.
const COMMON: usize = 8;

/// What each value of the two bytes of the IPv4 ID adds to the CRC's state after those. A CRC is
/// linear, so that is the same whatever the other bytes are.
static ID_TERMS: [[u32; 256]; 2] = {
    let distance = IpUdpHeaders::IPV4_LEN + COMMON - v4::ID;
    [terms(distance), terms(distance - 1)]
};

/// Returns the CRC, from zero, of each byte followed by zeros that make `len` bytes in all.
const fn terms(len: usize) -> [u32; 256] {
    const POLYNOMIAL: u32 = 0xedb8_8320;
    let mut table = [0; 256];
    let (mut rest, mut byte): (&mut [u32], u32) = (&mut table, 0);
    while let [term, later @ ..] = rest {
        let (mut crc, mut bits) = (byte, len.wrapping_mul(8));
        while bits != 0 {
            crc = (crc >> 1) ^ ((crc & 1).wrapping_neg() & POLYNOMIAL);
            bits = bits.wrapping_sub(1);
        }
        *term = crc;
        (rest, byte) = (later, byte.wrapping_add(1));
    }
    table
}

#[inline]
fn id_term(id: u16) -> u32 {
    let ([high, low], [of_high, of_low]) = (id.to_be_bytes(), &ID_TERMS);
    let term = |table: &[u32; 256], byte| table.get(usize::from(byte)).copied().unwrap_or(0);
    term(of_high, high) ^ term(of_low, low)
}

/// Computes the ICRCs of packets with the same addresses and ports.
///
/// A call into an accelerated CRC has a high fixed cost. So this remembers the state after the
/// headers, and a packet that is like the last takes one call.
pub struct Icrc<C: Crc32> {
    /// The last packet's length, and the start of its BTH.
    last: (usize, u64),
    /// The state after that, had its IPv4 ID been zero.
    state: u32,
    algorithm: PhantomData<C>,
}

impl<C: Crc32> Default for Icrc<C> {
    #[inline]
    fn default() -> Self {
        Self {
            last: (0, 0),
            state: 0,
            algorithm: PhantomData,
        }
    }
}

impl<C: Crc32> Icrc<C> {
    /// Returns the ICRC of a packet from its BTH to its pad, as it goes on the wire, unless the
    /// packet is too short or too long. The lengths in `ip_udp` do not count, nor does its ID.
    #[inline]
    pub fn of(&mut self, ip_udp: &IpUdpHeaders, id: u16, packet: &[u8]) -> Option<[u8; ICRC_LEN]> {
        let (&start, rest) = packet.split_first_chunk::<COMMON>()?;
        let this = (packet.len(), u64::from_ne_bytes(start));
        if this != self.last {
            (self.state, self.last) = (Self::begin(ip_udp, start, packet.len())?, this);
        }
        let id = if ip_udp.is_ipv6() { 0 } else { id_term(id) };
        Some((!C::update(self.state ^ id, rest)).to_le_bytes())
    }

    /// Checks a whole UDP payload and, if its ICRC is right, returns what precedes the ICRC.
    #[inline]
    pub fn verify<'a>(
        &mut self,
        ip_udp: &IpUdpHeaders,
        id: u16,
        datagram: &'a [u8],
    ) -> Option<&'a [u8]> {
        let (packet, claimed) = datagram.split_last_chunk()?;
        (self.of(ip_udp, id, packet)? == *claimed).then_some(packet)
    }

    #[inline(never)]
    fn begin(ip_udp: &IpUdpHeaders, mut start: [u8; COMMON], len: usize) -> Option<u32> {
        let len = len.checked_add(ICRC_LEN).filter(|_| len >= BTH_LEN)?;
        let mut ip_udp = ip_udp.masked();
        ip_udp.set_payload_len(len.try_into().ok()?);
        ip_udp.set_id(0);
        // Switches may change this byte: FECN, BECN and six reserved bits (IBTA 7.8.1).
        start[4] = 0xff;
        Some(match ip_udp.is_ipv6() {
            true => Self::over::<{ IpUdpHeaders::MAX_LEN + COMMON }>(&ip_udp, start),
            false => Self::over::<{ IpUdpHeaders::IPV4_LEN + COMMON }>(&ip_udp, start),
        })
    }

    /// Joins the `N` bytes, for one call.
    #[inline(always)]
    fn over<const N: usize>(ip_udp: &IpUdpHeaders, start: [u8; COMMON]) -> u32 {
        let mut joined = [0; N];
        if let Some((front, back)) = joined.split_last_chunk_mut() {
            if let Some(ip_udp) = ip_udp.as_bytes().get(..front.len()) {
                front.copy_from_slice(ip_udp);
            }
            *back = start;
        }
        C::update(SEED, &joined)
    }
}

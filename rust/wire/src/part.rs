// SPDX-License-Identifier: GPL-2.0

//! The parts of a packet and their lengths.

/// The length of a BTH.
pub const BTH_LEN: usize = 12;

// A bit for each part that can follow the BTH, in their order on the wire.
pub(crate) const XRCETH: u16 = 1 << 0;
pub(crate) const DETH: u16 = 1 << 1;
pub(crate) const FETH: u16 = 1 << 2;
pub(crate) const RETH: u16 = 1 << 3;
pub(crate) const ATOMIC_ETH: u16 = 1 << 4;
pub(crate) const AETH: u16 = 1 << 5;
pub(crate) const ATOMIC_ACK_ETH: u16 = 1 << 6;
pub(crate) const IMM: u16 = 1 << 7;
pub(crate) const IETH: u16 = 1 << 8;
pub(crate) const SACK: u16 = 1 << 9;
pub(crate) const CNP: u16 = 1 << 10;
pub(crate) const RANGES: u16 = 1 << 11;
pub(crate) const PAYLOAD: u16 = 1 << 12;

/// The bits of an XRCETH that number an SRQ. The rest are reserved.
pub(crate) const SRQ_MASK: u32 = 0xff_ffff;

/// The reserved bytes that follow the BTH of a CNP (IBTA A17.9.3).
pub(crate) const CNP_LEN: usize = 16;

/// Returns the length of the BTH and of the headers among `parts`.
#[inline(always)]
pub(crate) const fn headers_len(parts: u16) -> usize {
    let mut headers: &[(u16, usize)] = &[
        (XRCETH, 4),
        (DETH, 8),
        (FETH, 4),
        (RETH, 16),
        (ATOMIC_ETH, 28),
        (AETH, 4),
        (ATOMIC_ACK_ETH, 8),
        (IMM, 4),
        (IETH, 4),
        (SACK, 20),
        (CNP, CNP_LEN),
        (RANGES, 28),
    ];
    let mut total = BTH_LEN;
    while let [(part, len), rest @ ..] = headers {
        if parts & *part != 0 {
            total = total.wrapping_add(*len);
        }
        headers = rest;
    }
    total
}

// SPDX-License-Identifier: GPL-2.0

//! The base transport header, which starts every packet (IBTA 9.2).

use crate::reader::Reader;
use crate::{Opcode, ParseError, Psn, Qpn};

// The second byte.
const SOLICITED: u8 = 1 << 7;
const PAD_SHIFT: u8 = 4;
const PAD_MASK: u8 = 0x3;
const VERSION_MASK: u8 = 0xf;

// The second word.
const BECN: u32 = 1 << 30;
const NEGOTIATES: u32 = 1 << 24;

// The third word.
const ACK_REQUEST: u32 = 1 << 31;

/// A base transport header.
///
/// MigReq, FECN and the other reserved bits are sent as zero and ignored on receipt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bth {
    /// What the packet is.
    pub opcode: Opcode,
    /// Whether the receiver's completion is a solicited event.
    pub solicited: bool,
    /// How many bytes follow the payload, from 0 to 3; see [`pad_len`].
    pub pad: u8,
    /// The partition key.
    pub pkey: u16,
    /// Whether packets in the other direction met congestion. The ICRC does not cover this.
    pub becn: bool,
    /// Whether the sender takes an [`FeatureOffer`](crate::FeatureOffer). This is a reserved bit, which the ICRC
    /// does not cover either.
    pub negotiates: bool,
    /// The QP that the packet is for.
    pub dest_qp: Qpn,
    /// Whether the responder must acknowledge this packet (IBTA 9.2.12).
    pub ack_request: bool,
    /// The packet sequence number.
    pub psn: Psn,
}

impl Bth {
    /// Returns the QP that a packet is for, without parsing the rest.
    #[inline]
    pub fn destination(packet: &[u8]) -> Option<Qpn> {
        let word = packet.get(4..)?.first_chunk()?;
        Some(Qpn::new(u32::from_be_bytes(*word)))
    }

    #[inline]
    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, ParseError> {
        let [code, flags, pkey @ ..] = reader.bytes::<4>()?;
        let destination = reader.u32()?;
        let sequence = reader.u32()?;
        // C9-36.
        if flags & VERSION_MASK != 0 {
            return Err(ParseError::BadVersion);
        }
        Ok(Self {
            opcode: Opcode::from_code(code).ok_or(ParseError::UnknownOpcode)?,
            solicited: flags & SOLICITED != 0,
            pad: (flags >> PAD_SHIFT) & PAD_MASK,
            pkey: u16::from_be_bytes(pkey),
            becn: destination & BECN != 0,
            negotiates: destination & NEGOTIATES != 0,
            dest_qp: Qpn::new(destination),
            ack_request: sequence & ACK_REQUEST != 0,
            psn: Psn::new(sequence),
        })
    }

    /// Returns the header's three words.
    #[inline]
    pub(crate) fn words(&self) -> [u32; 3] {
        let solicited = if self.solicited { SOLICITED } else { 0 };
        let flags = solicited | ((self.pad & PAD_MASK) << PAD_SHIFT);
        let [pkey_high, pkey_low] = self.pkey.to_be_bytes();
        let becn = if self.becn { BECN } else { 0 };
        let negotiates = if self.negotiates { NEGOTIATES } else { 0 };
        let ack_request = if self.ack_request { ACK_REQUEST } else { 0 };
        [
            u32::from_be_bytes([self.opcode.code(), flags, pkey_high, pkey_low]),
            becn | negotiates | self.dest_qp.get(),
            ack_request | self.psn.get(),
        ]
    }
}

/// Returns how many bytes bring a payload to a multiple of four.
#[inline]
pub const fn pad_len(payload_len: u32) -> u8 {
    payload_len.wrapping_neg() as u8 & PAD_MASK
}

/// Returns whether two P_Keys name the same valid partition, and one at least is a full member.
///
/// A packet whose P_Key does not match that of its QP is dropped (C9-43).
#[inline]
pub fn pkey_matches(ours: u16, theirs: u16) -> bool {
    const FULL_MEMBER: u16 = 1 << 15;
    let partition = ours & !FULL_MEMBER;
    partition != 0 && partition == theirs & !FULL_MEMBER && (ours | theirs) & FULL_MEMBER != 0
}

// SPDX-License-Identifier: GPL-2.0

//! The base transport header, which starts every packet (IBTA 9.2).

use crate::reader::Reader;
use crate::{Feature, Opcode, ParseError, Psn, Qpn};

// The second byte.
const SOLICITED: u8 = 1 << 7;
const PAD_SHIFT: u8 = 4;
const PAD_MASK: u8 = 0x3;
const VERSION_MASK: u8 = 0xf;

// The second word.
const BECN: u32 = 1 << 30;
const NEGOTIATES: u32 = 1 << 24;

// The third word.
pub(crate) const ACK_REQUEST: u32 = 1 << 31;
const TAKES_SLICES: u32 = 1 << 26;
const CARRIES_ACK: u32 = 1 << 25;
const TAKES_SEGMENTS: u32 = 1 << 24;

/// How a large segment travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SegmentForm {
    /// As one packet with no ICRC, which must not leave the kernel.
    Whole,
    /// As [`Slice`](crate::Slice)s.
    Sliced,
}

impl SegmentForm {
    /// Returns what both ends must have agreed on.
    #[inline]
    pub const fn feature(self) -> Feature {
        match self {
            Self::Whole => Feature::SEGMENTS,
            Self::Sliced => Feature::SLICES,
        }
    }
}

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
    /// Whether the PSN of an ACK follows the pad. This is a reserved bit, which means that only
    /// after [`Feature::PIGGYBACK`](crate::Feature::PIGGYBACK) has been offered.
    pub carries_ack: bool,
    /// How the sender can be sent large segments. Likewise, with the feature of that form.
    pub takes_segments: Option<SegmentForm>,
    /// The packet sequence number.
    pub psn: Psn,
}

impl Bth {
    /// Returns one that has no flag set, and no pad.
    #[inline]
    pub const fn new(opcode: Opcode, pkey: u16, dest_qp: Qpn, psn: Psn) -> Self {
        Self {
            opcode,
            solicited: false,
            pad: 0,
            pkey,
            becn: false,
            negotiates: false,
            dest_qp,
            ack_request: false,
            carries_ack: false,
            takes_segments: None,
            psn,
        }
    }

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
            carries_ack: sequence & CARRIES_ACK != 0,
            takes_segments: match sequence & (TAKES_SEGMENTS | TAKES_SLICES) {
                TAKES_SEGMENTS => Some(SegmentForm::Whole),
                TAKES_SLICES => Some(SegmentForm::Sliced),
                _ => None,
            },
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
        let bit = |is_set, bit| if is_set { bit } else { 0 };
        let bits = bit(self.ack_request, ACK_REQUEST)
            | bit(self.carries_ack, CARRIES_ACK)
            | match self.takes_segments {
                Some(SegmentForm::Whole) => TAKES_SEGMENTS,
                Some(SegmentForm::Sliced) => TAKES_SLICES,
                None => 0,
            };
        [
            u32::from_be_bytes([self.opcode.code(), flags, pkey_high, pkey_low]),
            becn | negotiates | self.dest_qp.get(),
            bits | self.psn.get(),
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

/// Replaces the P_Key of the packet that starts with these bytes.
#[inline]
pub fn set_pkey(packet: &mut [u8], pkey: u16) {
    if let [_, _, high, low, ..] = packet {
        [*high, *low] = pkey.to_be_bytes();
    }
}

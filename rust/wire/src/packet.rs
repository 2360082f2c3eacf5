// SPDX-License-Identifier: GPL-2.0

//! Parsing an incoming packet.

use crate::reader::Reader;
use crate::{
    part, Aeth, AtomicEth, Bth, Deth, Feth, Mtu, ParseError, Psn, RangeAck, Reth, Sack, ICRC_LEN,
    MAX_HEADERS_LEN,
};

const MAX_PAYLOAD_LEN: usize = Mtu::Bytes4096.bytes() as usize;

/// No UDP payload is longer than this.
pub const MAX_PACKET_LEN: usize = MAX_HEADERS_LEN + MAX_PAYLOAD_LEN + ICRC_LEN;

/// A well-formed packet. It has exactly the extension headers that its opcode calls for, and each
/// is decoded when it is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet<'a> {
    /// The base transport header.
    pub bth: Bth,
    /// The payload, without its pad.
    pub payload: &'a [u8],
    /// All of it, from its BTH to its pad.
    pub bytes: &'a [u8],
    /// The PSN of the ACK that it carries.
    pub ack: Option<Psn>,
}

impl Packet<'_> {
    /// Parses a packet from its BTH to the end of its pad.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Result<Packet<'_>, ParseError> {
        Self::parse_agreed(bytes, false)
    }

    /// Likewise, and if the peer `may_carry_acks`, the word after the pad that the BTH tells of.
    #[inline(always)]
    pub fn parse_agreed(bytes: &[u8], may_carry_acks: bool) -> Result<Packet<'_>, ParseError> {
        let bth = Bth::read(&mut Reader(bytes))?;
        let (bytes, ack) = match bytes.split_last_chunk() {
            Some((rest, &ack)) if bth.carries_ack && may_carry_acks => {
                (rest, Some(Psn::new(u32::from_be_bytes(ack))))
            }
            _ => (bytes, None),
        };
        let padded = bytes.get(bth.opcode.headers_len()..);
        let payload = unpad(&bth, padded.ok_or(ParseError::Truncated)?);
        Ok(Packet {
            bth,
            payload: payload.ok_or(ParseError::BadLength)?,
            bytes,
            ack,
        })
    }

    /// Returns the number of the SRQ that an XRC request is for.
    #[inline]
    pub fn srq(&self) -> Option<u32> {
        Some(self.header(part::XRCETH)?.u32().ok()? & part::SRQ_MASK)
    }

    /// Returns the sender of a datagram.
    #[inline]
    pub fn deth(&self) -> Option<Deth> {
        Deth::read(&mut self.header(part::DETH)?).ok()
    }

    /// Returns the placement type and selectivity of a FLUSH.
    #[inline]
    pub fn feth(&self) -> Option<Feth> {
        self.header(part::FETH)?.u32().ok().map(Feth::from_word)
    }

    /// Returns the target of a WRITE or READ.
    #[inline]
    pub fn reth(&self) -> Option<Reth> {
        Reth::read(&mut self.header(part::RETH)?).ok()
    }

    /// Returns the target and operands of an atomic.
    #[inline]
    pub fn atomic(&self) -> Option<AtomicEth> {
        AtomicEth::read(&mut self.header(part::ATOMIC_ETH)?).ok()
    }

    /// Returns the ACK or NAK in a response.
    #[inline]
    pub fn aeth(&self) -> Option<Aeth> {
        Aeth::read(&mut self.header(part::AETH)?).ok()
    }

    /// Returns what an atomic found in memory.
    #[inline]
    pub fn original(&self) -> Option<u64> {
        self.header(part::ATOMIC_ACK_ETH)?.u64().ok()
    }

    /// Returns immediate data, which the transport does not interpret (IBTA 9.3.6).
    #[inline]
    pub fn imm(&self) -> Option<[u8; 4]> {
        self.header(part::IMM)?.bytes().ok()
    }

    /// Returns the R_Key that a SEND invalidates (IBTA 9.3.7).
    #[inline]
    pub fn invalidate(&self) -> Option<u32> {
        self.header(part::IETH)?.u32().ok()
    }

    /// Returns the out-of-order packets that a selective ACK lists.
    #[inline]
    pub fn sack(&self) -> Option<Sack> {
        Sack::read(&mut self.header(part::SACK)?).ok()
    }

    /// Returns those that a selective ACK lists as ranges.
    #[inline]
    pub fn ranges(&self) -> Option<RangeAck> {
        RangeAck::read(&mut self.header(part::RANGES)?).ok()
    }

    #[inline]
    fn header(&self, part: u16) -> Option<Reader<'_>> {
        let offset = self.bth.opcode.offset_of(part)?;
        self.bytes.get(offset..).map(Reader)
    }

    /// Returns the length of the payload.
    #[inline]
    pub fn payload_len(&self) -> u32 {
        u32::try_from(self.payload.len()).unwrap_or(u32::MAX)
    }
}

#[inline]
fn unpad<'a>(bth: &Bth, padded: &'a [u8]) -> Option<&'a [u8]> {
    let limit = if bth.opcode.has(part::PAYLOAD) {
        MAX_PAYLOAD_LEN
    } else {
        0
    };
    if padded.len() > limit || padded.len() & 3 != 0 {
        return None;
    }
    padded.get(..padded.len().checked_sub(bth.pad.into())?)
}

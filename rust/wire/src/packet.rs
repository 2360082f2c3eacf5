// SPDX-License-Identifier: GPL-2.0

//! Whole packets: parsing what arrives, and laying out the headers of what leaves.

use crate::opcode::part;
use crate::reader::Reader;
use crate::{Aeth, AtomicEth, Bth, Deth, Feth, Mtu, Opcode, Reth, Sack, ICRC_LEN};

/// The length of the longest transport headers, a BTH and an AtomicETH.
pub const MAX_HEADERS_LEN: usize = 40;

const MAX_PAYLOAD_LEN: usize = Mtu::Bytes4096.bytes() as usize;

/// No UDP payload is longer than this.
pub const MAX_PACKET_LEN: usize = MAX_HEADERS_LEN + MAX_PAYLOAD_LEN + ICRC_LEN;

/// Why some bytes are not a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseError {
    /// They end inside a header.
    Truncated,
    /// The transport version is not zero.
    BadVersion,
    /// The opcode is reserved, or of a service that is not supported.
    UnknownOpcode,
    /// The payload is misaligned, shorter than its pad, or too long for the opcode or any MTU.
    BadLength,
}

/// A well-formed packet. It has exactly the extension headers that its opcode calls for, and each is
/// decoded when it is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet<'a> {
    /// The base transport header.
    pub bth: Bth,
    /// The payload, without its pad.
    pub payload: &'a [u8],
    /// All that it was parsed from.
    pub bytes: &'a [u8],
}

impl Packet<'_> {
    /// Parses a packet from its BTH to the end of its pad.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Result<Packet<'_>, ParseError> {
        let bth = Bth::read(&mut Reader(bytes))?;
        let padded = bytes.get(bth.opcode.headers_len()..);
        let payload = unpad(&bth, padded.ok_or(ParseError::Truncated)?);
        Ok(Packet {
            bth,
            payload: payload.ok_or(ParseError::BadLength)?,
            bytes,
        })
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

    /// Returns the verdict in a response.
    #[inline]
    pub fn aeth(&self) -> Option<Aeth> {
        Aeth::read(&mut self.header(part::AETH)?).ok()
    }

    /// Returns what an atomic found in memory.
    #[inline]
    pub fn original(&self) -> Option<u64> {
        self.header(part::ATOMIC_ACK_ETH)?.u64().ok()
    }

    /// Returns immediate data, which the transport does not interpret.
    #[inline]
    pub fn imm(&self) -> Option<[u8; 4]> {
        self.header(part::IMM)?.bytes().ok()
    }

    /// Returns the R_Key that a SEND invalidates.
    #[inline]
    pub fn invalidate(&self) -> Option<u32> {
        self.header(part::IETH)?.u32().ok()
    }

    /// Returns the early packets that a selective ACK lists.
    #[inline]
    pub fn sack(&self) -> Option<Sack> {
        Sack::read(&mut self.header(part::SACK)?).ok()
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

/// The transport headers of an outgoing packet.
///
/// Start with the BTH and offer extension headers in their order on the wire. The opcode decides
/// which are kept, so every packet of a message can be offered the message's RETH and immediate.
#[derive(Clone, Copy)]
pub struct Headers {
    opcode: Opcode,
    bytes: [u8; MAX_HEADERS_LEN],
    len: usize,
}

impl Headers {
    /// Lays out a BTH.
    #[inline]
    pub fn new(bth: &Bth) -> Self {
        let mut headers = Self {
            opcode: bth.opcode,
            bytes: [0; MAX_HEADERS_LEN],
            len: 0,
        };
        for word in bth.words() {
            headers.put(word.to_be_bytes());
        }
        headers
    }

    /// Offers a DETH.
    #[inline]
    pub fn deth(&mut self, deth: Deth) -> &mut Self {
        if self.opcode.has(part::DETH) {
            self.put(deth.qkey.to_be_bytes());
            self.put(deth.source_qp.get().to_be_bytes());
        }
        self
    }

    /// Offers an FETH.
    #[inline]
    pub fn feth(&mut self, feth: Feth) -> &mut Self {
        if self.opcode.has(part::FETH) {
            self.put(feth.word().to_be_bytes());
        }
        self
    }

    /// Offers a RETH.
    #[inline]
    pub fn reth(&mut self, reth: Reth) -> &mut Self {
        if self.opcode.has(part::RETH) {
            self.put(reth.addr.to_be_bytes());
            self.put(reth.key.to_be_bytes());
            self.put(reth.len.to_be_bytes());
        }
        self
    }

    /// Offers an AtomicETH.
    #[inline]
    pub fn atomic(&mut self, atomic: AtomicEth) -> &mut Self {
        if self.opcode.has(part::ATOMIC_ETH) {
            self.put(atomic.addr.to_be_bytes());
            self.put(atomic.key.to_be_bytes());
            self.put(atomic.swap_add.to_be_bytes());
            self.put(atomic.compare.to_be_bytes());
        }
        self
    }

    /// Offers an AETH.
    #[inline]
    pub fn aeth(&mut self, aeth: Aeth) -> &mut Self {
        if self.opcode.has(part::AETH) {
            self.put(aeth.word().to_be_bytes());
        }
        self
    }

    /// Offers the value that an atomic found in memory.
    #[inline]
    pub fn original(&mut self, value: u64) -> &mut Self {
        if self.opcode.has(part::ATOMIC_ACK_ETH) {
            self.put(value.to_be_bytes());
        }
        self
    }

    /// Offers immediate data.
    #[inline]
    pub fn imm(&mut self, imm: [u8; 4]) -> &mut Self {
        if self.opcode.has(part::IMM) {
            self.put(imm);
        }
        self
    }

    /// Offers an R_Key to invalidate.
    #[inline]
    pub fn invalidate(&mut self, key: u32) -> &mut Self {
        if self.opcode.has(part::IETH) {
            self.put(key.to_be_bytes());
        }
        self
    }

    /// Offers the list of a selective ACK.
    pub fn sack(&mut self, sack: Sack) -> &mut Self {
        if self.opcode.has(part::SACK) {
            self.put(sack.duplicates.to_be_bytes());
            self.put(sack.early.to_be_bytes());
        }
        self
    }

    /// Offers the reserved bytes of a CNP.
    pub fn notification(&mut self) -> &mut Self {
        if self.opcode.has(part::CNP) {
            self.put([0; part::CNP_LEN]);
        }
        self
    }

    /// Returns the headers as they go on the wire.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        self.bytes.get(..self.len).unwrap_or_default()
    }

    /// Appends a field. There is room for the headers of any opcode, offered once each.
    #[inline]
    fn put<const N: usize>(&mut self, field: [u8; N]) {
        if let Some(room) = self
            .bytes
            .get_mut(self.len..)
            .and_then(<[u8]>::first_chunk_mut)
        {
            *room = field;
            self.len = self.len.wrapping_add(N);
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Laying out the transport headers of an outgoing packet.

use crate::{
    part::{self, SRQ_MASK},
    Aeth, AtomicEth, Bth, Deth, Feth, Opcode, Psn, RangeAck, Reth, Sack, BTH_LEN,
};

/// The length of the longest transport headers, a BTH, an XRCETH and an AtomicETH.
pub const MAX_HEADERS_LEN: usize = 44;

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
            self.put(sack.out_of_order.to_be_bytes());
        }
        self
    }

    /// Offers the ranges of a selective ACK.
    pub fn ranges(&mut self, ack: RangeAck) -> &mut Self {
        if self.opcode.has(part::RANGES) {
            self.put(ack.duplicates.to_be_bytes());
            for (start, end) in ack.ranges {
                self.put(start.to_be_bytes());
                self.put(end.to_be_bytes());
            }
        }
        self
    }

    /// Turns the finished headers of an RC packet into those of XRC. A request gets an XRCETH that
    /// names `srq`.
    #[cold]
    #[inline(never)]
    pub fn extend(&mut self, srq: u32) {
        const XRCETH_LEN: usize = 4;

        let Some(opcode) = self.opcode.extended() else {
            return;
        };
        (self.opcode, self.bytes[0]) = (opcode, opcode.code());
        if opcode.has(part::XRCETH) {
            let after = BTH_LEN + XRCETH_LEN;
            self.bytes
                .copy_within(BTH_LEN..MAX_HEADERS_LEN - XRCETH_LEN, after);
            self.bytes[BTH_LEN..BTH_LEN + XRCETH_LEN]
                .copy_from_slice(&(srq & SRQ_MASK).to_be_bytes());
            self.len = self.len.wrapping_add(XRCETH_LEN);
        }
    }

    /// Changes the PSN.
    #[inline]
    pub fn set_psn(&mut self, psn: Psn) {
        let [_, number @ ..] = psn.get().to_be_bytes();
        self.bytes[BTH_LEN - 3..BTH_LEN].copy_from_slice(&number);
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

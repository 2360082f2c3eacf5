// SPDX-License-Identifier: GPL-2.0

//! The head of a large segment, which is a [`Train`] that travels as one packet.
//!
//! `Documentation/negotiation.md` has the format.

use crate::reader::Reader;
use crate::{Opcode, Psn, Train};

/// The room for a train's headers: a BTH, a RETH and immediate data.
const HEADERS_LEN: usize = 32;

/// The length of a head.
pub const SEGMENT_HEAD_LEN: usize = HEADERS_LEN + 16;

/// Says that a segment's payload is no copy, but the pages of a memory region. It may be read only
/// for as long as the sender could read them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Loan {
    /// Names the sending QP among all in the kernel. It is not 0.
    pub lender: u32,
    /// The region's key.
    pub key: u32,
    /// The QP's count of failures, if one would end the loan, and else 0.
    pub epoch: u32,
}

impl<'a> Train<'a> {
    /// Lays out the head of its segment.
    #[inline]
    pub fn segment_head(&self, loan: Option<Loan>) -> [u8; SEGMENT_HEAD_LEN] {
        let mut head = [0; SEGMENT_HEAD_LEN];
        let (headers, words) = head.split_at_mut(HEADERS_LEN);
        if let Some(headers) = headers.get_mut(..self.head.bytes.len()) {
            headers.copy_from_slice(self.head.bytes);
        }
        let Loan { lender, key, epoch } = loan.unwrap_or_default();
        let values = [self.head.ack.map_or(0, Psn::get), lender, key, epoch];
        for (word, value) in words.chunks_exact_mut(4).zip(values) {
            word.copy_from_slice(&value.to_be_bytes());
        }
        head
    }

    /// Parses the head of a segment with `len` bytes of payload.
    #[inline]
    pub fn parse_segment(
        head: &'a [u8; SEGMENT_HEAD_LEN],
        len: u32,
    ) -> Option<(Self, Option<Loan>)> {
        let (headers, words) = head.split_at(HEADERS_LEN);
        let headers = headers.get(..Opcode::from_code(*headers.first()?)?.headers_len())?;
        let mut train = Self::new(headers, len, None).filter(|_| len <= Self::MAX_SEGMENT)?;
        let mut reader = Reader(words);
        let [ack, lender, key, epoch] = [(); 4].map(|()| reader.u32().unwrap_or(0));
        train.head.ack = train.head.bth.carries_ack.then(|| Psn::new(ack));
        Some((train, (lender != 0).then_some(Loan { lender, key, epoch })))
    }
}

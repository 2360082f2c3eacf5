// SPDX-License-Identifier: GPL-2.0

//! Feature negotiation, which travels as a COMPARE_SWAP and its response.
//!
//! `Documentation/negotiation.md` has the format.

use crate::AtomicEth;

const CODE_BITS: u32 = 4;
const CODE_MASK: u8 = (1 << CODE_BITS) - 1;

/// The four-bit code of a feature. Zero declines an offer, and hfi1 counts up from one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Feature(u8);

impl Feature {
    /// Selective acknowledgement.
    pub const SELECTIVE: Self = Self(8);
    /// Congestion marks are answered with CNPs, and echoed in ACKs.
    pub const FEEDBACK: Self = Self(9);
    /// A window of thousands of PSNs, and selective ACKs that list ranges.
    pub const WIDE: Self = Self(10);
    /// An ACK may wait for the next request in its direction, and travel in that.
    pub const PIGGYBACK: Self = Self(11);
    /// A [`Train`](crate::Train) may travel as one packet, where it never leaves the kernel.
    pub const SEGMENTS: Self = Self(12);
    /// It may travel as [`Slice`](crate::Slice)s, which fill the link's MTU.
    pub const SLICES: Self = Self(13);

    /// Takes the low four bits of `code`.
    #[inline]
    pub const fn new(code: u8) -> Self {
        Self(code & CODE_MASK)
    }

    /// Returns the code, which is below 16.
    #[inline]
    pub const fn code(self) -> u8 {
        self.0
    }
}

/// What one end says about a feature, in a request or in the answer to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeatureOffer {
    /// Which feature.
    pub feature: Feature,
    /// 60 bits, whose meaning depends on the feature.
    pub parameters: u64,
}

impl FeatureOffer {
    /// The address of a request. No word of memory can be there.
    pub const ADDRESS: u64 = u64::MAX;
    /// The swap field of a request.
    pub const MAGIC: u64 = u64::from_be_bytes(*b"rrdmaFN1");
    /// The answer of an end that does not take the feature.
    pub const DECLINED: Self = Self::from_word(0);

    /// Reads the compare field of a request, or the data of an answer.
    pub const fn from_word(word: u64) -> Self {
        Self {
            feature: Feature::new(word as u8),
            parameters: word >> CODE_BITS,
        }
    }

    /// Returns the compare field of a request, or the data of an answer.
    pub const fn word(self) -> u64 {
        (self.parameters << CODE_BITS) | self.feature.0 as u64
    }

    /// Returns the offer in the operands of a COMPARE_SWAP, if they are one.
    #[inline]
    pub fn from_operands(operands: &AtomicEth) -> Option<Self> {
        ((operands.addr, operands.swap_add) == (Self::ADDRESS, Self::MAGIC))
            .then(|| Self::from_word(operands.compare))
    }

    /// Returns the operands of the COMPARE_SWAP that makes this offer.
    pub fn operands(self) -> AtomicEth {
        AtomicEth {
            addr: Self::ADDRESS,
            key: 0,
            swap_add: Self::MAGIC,
            compare: self.word(),
        }
    }
}

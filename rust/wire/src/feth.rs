// SPDX-License-Identifier: GPL-2.0

//! The flush extended transport header.

/// How far a FLUSH must have taken earlier writes, and which writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Feth {
    /// A set of [`Self::GLOBAL`] and [`Self::PERSISTENT`] (IBTA A19.4.1.1).
    pub placement: u8,
    /// [`Self::RANGE`] or [`Self::REGION`] (IBTA A19.4.1.2).
    pub selectivity: u8,
}

impl Feth {
    /// Everything at the responder can see the data.
    pub const GLOBAL: u8 = 1 << 0;
    /// The data would survive a loss of power.
    pub const PERSISTENT: u8 = 1 << 1;
    /// The range in the RETH.
    pub const RANGE: u8 = 0;
    /// All of the region that the RETH's key names.
    pub const REGION: u8 = 1;

    /// Reads the header's one word.
    #[inline]
    pub fn from_word(word: u32) -> Self {
        let [.., low] = word.to_be_bytes();
        Self {
            placement: low & 0xf,
            selectivity: (low >> 4) & 3,
        }
    }

    /// Returns whether it asks for something, and for nothing that is reserved.
    pub fn is_valid(self) -> bool {
        (1..=Self::GLOBAL | Self::PERSISTENT).contains(&self.placement)
            && self.selectivity <= Self::REGION
    }

    pub(crate) fn word(self) -> u32 {
        u32::from(((self.selectivity & 3) << 4) | (self.placement & 0xf))
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The 24-bit numbers of the transport headers.

const MASK: u32 = (1 << 24) - 1;

macro_rules! number {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name(u32);

        impl $name {
            /// Takes the low 24 bits of `value`.
            #[inline]
            pub const fn new(value: u32) -> Self {
                Self(value & MASK)
            }

            /// Returns the number, which is below 2^24.
            #[inline]
            pub const fn get(self) -> u32 {
                self.0
            }
        }
    };
}

number! {
    /// A queue pair number.
    Qpn
}

number! {
    /// A packet sequence number. PSNs wrap, so they have distances but no total order.
    Psn
}

number! {
    /// A message sequence number: how many requests a responder has completed (IBTA 9.7.7.1).
    Msn
}

impl Psn {
    /// Half the sequence space: this many PSNs before any given one count as its past (IBTA 9.7.1).
    const HALF: u32 = 1 << 23;

    /// Returns the PSN `packets` later.
    #[inline]
    pub const fn plus(self, packets: u32) -> Self {
        Self::new(self.0.wrapping_add(packets))
    }

    /// Returns the following PSN.
    #[inline]
    pub const fn next(self) -> Self {
        self.plus(1)
    }

    /// Returns the preceding PSN.
    #[inline]
    pub const fn previous(self) -> Self {
        self.plus(MASK)
    }

    /// Counts the steps forward from `earlier` to `self`.
    #[inline]
    pub const fn since(self, earlier: Self) -> u32 {
        self.0.wrapping_sub(earlier.0) & MASK
    }

    /// Returns whether `self` is among the 2^23 PSNs before `other`.
    ///
    /// No more than that may be outstanding (C9-61), so a duplicate cannot pass for a later packet.
    #[inline]
    pub const fn precedes(self, other: Self) -> bool {
        self.since(other) >= Self::HALF
    }
}

impl Msn {
    /// Returns the following MSN.
    #[inline]
    pub const fn next(self) -> Self {
        Self::new(self.0.wrapping_add(1))
    }
}

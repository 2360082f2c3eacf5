// SPDX-License-Identifier: GPL-2.0

//! Sets of the PSNs in a window.

use core::ops::{BitAnd, BitOr, BitOrAssign, Range};

/// A set of offsets from the first PSN of a window. Those beyond any window are never in it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct PsnSet(pub(crate) u128);

const _: () = assert!(u128::BITS == crate::limits::MAX_WINDOW);

impl PsnSet {
    #[inline]
    pub(crate) fn only(offset: u32) -> Self {
        Self(1u128.checked_shl(offset).unwrap_or(0))
    }

    #[inline]
    pub(crate) fn below(end: u32) -> Self {
        Self(Self::only(end).0.wrapping_sub(1))
    }

    #[inline]
    pub(crate) fn range(offsets: Range<u32>) -> Self {
        Self::below(offsets.end).without(Self::below(offsets.start))
    }

    #[inline]
    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub(crate) fn remove(&mut self, other: Self) {
        *self = self.without(other);
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub(crate) fn contains(self, offset: u32) -> bool {
        !(self & Self::only(offset)).is_empty()
    }

    pub(crate) fn len(self) -> u32 {
        self.0.count_ones()
    }

    #[inline]
    pub(crate) fn first(self) -> Option<u32> {
        (!self.is_empty()).then(|| self.0.trailing_zeros())
    }

    pub(crate) fn last(self) -> Option<u32> {
        self.0.checked_ilog2()
    }

    /// Counts the members from `offset` up to the first that is absent.
    pub(crate) fn run(self, offset: u32) -> u32 {
        self.slide(offset).0.trailing_ones()
    }

    /// Returns the same PSNs, in a window that starts `packets` later.
    #[inline]
    pub(crate) fn slide(self, packets: u32) -> Self {
        Self(self.0.checked_shr(packets).unwrap_or(0))
    }

    /// Returns the same PSNs, in a window that starts `packets` earlier.
    pub(crate) fn slide_back(self, packets: u32) -> Self {
        Self(self.0.checked_shl(packets).unwrap_or(0))
    }

    pub(crate) fn offsets(mut self) -> impl Iterator<Item = u32> {
        core::iter::from_fn(move || self.first().inspect(|&at| self.remove(Self::only(at))))
    }
}

impl BitOr for PsnSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for PsnSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for PsnSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

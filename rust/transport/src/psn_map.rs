// SPDX-License-Identifier: GPL-2.0

//! Bits for each PSN of a window.

use core::ops::Range;

use rrdma_wire::Psn;

use crate::limits::{BASE_WINDOW, MAX_WINDOW};
use crate::Storage;

const BITS: u32 = u64::BITS;

/// Several bits for each of 64 PSNs. Each kind of bit is a `u64`, in which the first PSN is lowest.
pub(crate) trait Word: Copy + Default + Send {
    /// Clears every bit of the PSNs that are not in `mask`.
    fn keep(&mut self, mask: u64);
}

impl Word for u64 {
    #[inline]
    fn keep(&mut self, mask: u64) {
        *self &= mask;
    }
}

/// A ring of bits, in which each PSN has a fixed place. Offsets count from its base.
///
/// It reaches over [`BASE_WINDOW`] PSNs until it is widened. Offsets beyond its reach have no bit
/// set, and cannot be given one. An operation takes a step for every 64 PSNs of its range.
pub(crate) struct PsnMap<S: Storage, W: Word> {
    base: Psn,
    narrow: [W; (BASE_WINDOW / BITS) as usize],
    wide: Option<S::Extra<W>>,
}

impl<S: Storage, W: Word> Default for PsnMap<S, W> {
    fn default() -> Self {
        Self::new(Psn::default())
    }
}

/// The part of a range that lies in one word.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    /// Counts the words from PSN 0.
    number: usize,
    /// Its PSNs.
    pub(crate) mask: u64,
    /// The offset of the word's lowest bit, wrapping.
    origin: u32,
}

impl Part {
    /// Returns the offset of each of `bits`, in order.
    #[inline]
    pub(crate) fn offsets(self, mut bits: u64) -> impl Iterator<Item = u32> {
        core::iter::from_fn(move || {
            let offset = (bits != 0).then(|| self.origin.wrapping_add(bits.trailing_zeros()));
            bits &= bits.wrapping_sub(1);
            offset
        })
    }

    /// Returns the offset of the last of them.
    #[inline]
    pub(crate) fn last(self, bits: u64) -> Option<u32> {
        Some(self.origin.wrapping_add(bits.checked_ilog2()?))
    }

    /// Returns the bit of an offset.
    #[inline]
    pub(crate) fn bit(self, offset: u32) -> u64 {
        1u64.wrapping_shl(offset.wrapping_sub(self.origin))
    }
}

/// Returns the range that has one offset.
#[inline]
pub(crate) fn only(offset: u32) -> Range<u32> {
    offset..offset.saturating_add(1)
}

/// Returns a word whose lowest `count` bits are set.
#[inline]
fn lowest(count: u32) -> u64 {
    1u64.checked_shl(count).unwrap_or(0).wrapping_sub(1)
}

/// Cuts a range of offsets from `base` at the ends of words. Nothing wraps: PSNs have 24 bits.
#[inline]
fn parts(base: Psn, offsets: Range<u32>, reach: u32) -> impl DoubleEndedIterator<Item = Part> {
    let place = |offset: u32| base.get().wrapping_add(offset.min(reach));
    let (start, end) = (place(offsets.start), place(offsets.end));
    let numbers = match start < end {
        true => start / BITS..end.div_ceil(BITS),
        false => 0..0,
    };
    numbers.map(move |number| {
        let first = number.wrapping_mul(BITS);
        Part {
            number: number as usize,
            mask: lowest(end.wrapping_sub(first)) & !lowest(start.saturating_sub(first)),
            origin: first.wrapping_sub(base.get()),
        }
    })
}

impl<S: Storage, W: Word> PsnMap<S, W> {
    /// Returns an empty one.
    pub(crate) fn new(base: Psn) -> Self {
        Self {
            base,
            narrow: Default::default(),
            wide: None,
        }
    }

    #[inline]
    pub(crate) fn base(&self) -> Psn {
        self.base
    }

    /// Moves the base. The PSNs that go out of reach must have no bit set.
    #[inline]
    pub(crate) fn set_base(&mut self, base: Psn) {
        self.base = base;
    }

    /// Moves the base on, and forgets the PSNs before it.
    #[inline]
    pub(crate) fn advance(&mut self, packets: u32) {
        self.update(0..packets, |word, part| word.keep(!part.mask));
        self.base = self.base.plus(packets);
    }

    #[inline]
    fn words(&self) -> &[W] {
        self.wide.as_deref().unwrap_or(&self.narrow)
    }

    /// Returns how many PSNs it has bits for, which is a power of two.
    #[inline]
    pub(crate) fn reach(&self) -> u32 {
        (self.words().len() as u32).wrapping_mul(BITS)
    }

    /// Makes it reach over `span` PSNs, unless those are too many or memory is short.
    pub(crate) fn widen(&mut self, span: u32) -> Option<()> {
        if span <= self.reach() {
            return Some(());
        }
        let reach = (span <= MAX_WINDOW).then(|| span.next_power_of_two())?;
        let mut wide = S::extra(W::default(), (reach / BITS) as usize)?;
        let last = wide.len().wrapping_sub(1);
        for (mut word, part) in self.read(0..u32::MAX) {
            word.keep(part.mask);
            *wide.get_mut(part.number & last)? = word;
        }
        self.wide = Some(wide);
        Some(())
    }

    #[inline]
    fn read(&self, offsets: Range<u32>) -> impl DoubleEndedIterator<Item = (W, Part)> + '_ {
        let words = self.words();
        let word = |part: Part| words.get(part.number & words.len().wrapping_sub(1));
        parts(self.base, offsets, self.reach()).filter_map(move |part| Some((*word(part)?, part)))
    }

    /// Calls `change` for each word that holds some of a range, in order.
    #[inline]
    pub(crate) fn update(&mut self, offsets: Range<u32>, mut change: impl FnMut(&mut W, Part)) {
        let parts = parts(self.base, offsets, self.reach());
        let words = self.wide.as_deref_mut().unwrap_or(&mut self.narrow);
        let last = words.len().wrapping_sub(1);
        for part in parts {
            if let Some(word) = words.get_mut(part.number & last) {
                change(word, part);
            }
        }
    }

    /// Returns the first offset in a range whose bit `select` gives.
    #[inline]
    pub(crate) fn first(&self, offsets: Range<u32>, select: impl Fn(W) -> u64) -> Option<u32> {
        self.read(offsets)
            .find_map(|(word, part)| part.offsets(select(word) & part.mask).next())
    }

    /// Returns the last.
    #[inline]
    pub(crate) fn last(&self, offsets: Range<u32>, select: impl Fn(W) -> u64) -> Option<u32> {
        (self.read(offsets).rev()).find_map(|(word, part)| part.last(select(word) & part.mask))
    }

    /// Returns how many there are.
    #[inline]
    pub(crate) fn count(&self, offsets: Range<u32>, select: impl Fn(W) -> u64) -> u32 {
        let each = |(word, part): (W, Part)| (select(word) & part.mask).count_ones();
        self.read(offsets).map(each).fold(0, u32::wrapping_add)
    }

    /// Returns whether `select` gives the bit of one offset.
    #[inline]
    pub(crate) fn has(&self, offset: u32, select: impl Fn(W) -> u64) -> bool {
        self.first(only(offset), select).is_some()
    }

    /// Returns the first offset from `offset` on whose bit `select` does not give.
    #[inline]
    pub(crate) fn end_of_run(&self, offset: u32, select: impl Fn(W) -> u64) -> u32 {
        (self.first(offset..u32::MAX, |word| !select(word))).unwrap_or(self.reach())
    }

    /// Returns the offset after the last one before `offset` whose bit it does not give.
    #[inline]
    pub(crate) fn start_of_run(&self, offset: u32, select: impl Fn(W) -> u64) -> u32 {
        (self.last(0..offset, |word| !select(word))).map_or(0, |before| before.wrapping_add(1))
    }

    /// Returns the bits that `select` gives for the first 128 offsets.
    pub(crate) fn bitmap(&self, select: impl Fn(W) -> u64) -> u128 {
        let shifted = |(word, part): (W, Part)| {
            let bits = u128::from(select(word) & part.mask);
            (bits.checked_shl(part.origin)).unwrap_or(bits.wrapping_shr(part.origin.wrapping_neg()))
        };
        (self.read(0..u128::BITS).map(shifted)).fold(0, |all, bits| all | bits)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The requests whose responses have not all arrived: READs, atomics and offers.

use core::ops::Range;

use rrdma_wire::Psn;

use crate::psn_set::PsnSet;

/// The outstanding requests. They all lie in one window, so a bit for each PSN describes any
/// number of them.
///
/// A long READ is sent as several requests. One that is sent again must end where it did the first
/// time, because the responder matches it against its record of the original.
#[derive(Default)]
pub(super) struct RdAtomics {
    /// Where the sets start: the oldest unacknowledged PSN when the newest request was recorded.
    origin: Psn,
    /// The PSN of every response. Those that have arrived stay until `origin` passes them.
    responses: PsnSet,
    /// The PSN of the last response to each request.
    lasts: PsnSet,
    /// Those among `lasts` that end an offer.
    offers: PsnSet,
    /// How many requests count against `max_rd_atomic`: all but the offers.
    counted: u8,
}

impl RdAtomics {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.lasts.is_empty()
    }

    #[inline]
    pub(super) fn has_room(&self, max_rd_atomic: u8) -> bool {
        self.counted < max_rd_atomic
    }

    /// Records a request whose responses take `psns`, in the window that starts at `base`.
    #[inline]
    pub(super) fn push(&mut self, base: Psn, psns: Range<Psn>, is_offer: bool) {
        let last = PsnSet::only(psns.end.previous().since(base));
        let responses = PsnSet::range(psns.start.since(base)..psns.end.since(base));
        self.responses = self.responses(base) | responses;
        self.lasts = self.seen_from(base, self.lasts) | last;
        self.offers = self.seen_from(base, self.offers);
        self.origin = base;
        match is_offer {
            true => self.offers |= last,
            false => self.counted = self.counted.saturating_add(1),
        }
    }

    /// Returns one of the sets, in the window that starts at `base`.
    #[inline]
    fn seen_from(&self, base: Psn, set: PsnSet) -> PsnSet {
        set.slide(base.since(self.origin))
    }

    /// Returns the end of the request that `psn` belongs to.
    #[inline]
    pub(super) fn end_of(&self, psn: Psn) -> Option<Psn> {
        let last = self.seen_from(psn, self.lasts).first()?;
        Some(psn.plus(last).next())
    }

    /// Returns the offsets from `base` of the request that includes `offset`, if one does.
    pub(super) fn around(&self, base: Psn, offset: u32) -> Option<Range<u32>> {
        let responses = self.responses(base);
        if !responses.contains(offset) {
            return None;
        }
        // The request starts after the nearest PSN that ends another, or that is no response.
        let continued = responses.without(self.seen_from(base, self.lasts));
        let before = PsnSet::below(offset).without(continued).last();
        let start = before.map_or(0, |before| before.saturating_add(1));
        Some(start..self.end_of(base.plus(offset))?.since(base))
    }

    /// Returns the PSNs of all the responses, in the window that starts at `base`.
    #[inline]
    pub(super) fn responses(&self, base: Psn) -> PsnSet {
        self.seen_from(base, self.responses)
    }

    /// Forgets the oldest request if its responses stop short of `psn`.
    #[inline]
    pub(super) fn answered_before(&mut self, psn: Psn) {
        let last = psn.previous().since(self.origin);
        if !self.lasts.contains(last) {
            return;
        }
        if !self.offers.contains(last) {
            self.counted = self.counted.saturating_sub(1);
        }
        self.lasts.remove(PsnSet::only(last));
        // Nothing may be left when the PSNs come round to `origin` again.
        if self.lasts.is_empty() {
            *self = Self::default();
        }
    }
}

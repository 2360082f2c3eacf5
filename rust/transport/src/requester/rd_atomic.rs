// SPDX-License-Identifier: GPL-2.0

//! The requests whose responses have not all arrived: READs, atomics and offers.
//!
//! They are marks on the scoreboard, and offsets count from the oldest PSN. A long READ is sent as
//! several requests. One that is sent again must end where it did the first time, because the
//! responder matches it against its record of the original.

use core::ops::Range;

use super::scoreboard::Scoreboard;
use crate::{Storage, MAX_RD_ATOMIC};

impl<S: Storage> Scoreboard<S> {
    #[inline]
    pub(super) fn has_rd_atomics(&self) -> bool {
        self.rd_atomics != 0
    }

    /// Returns whether the responder has a resource for one more.
    #[inline]
    pub(super) fn has_room_for_offer(&self) -> bool {
        self.rd_atomics < MAX_RD_ATOMIC.into()
    }

    /// Likewise for a request that counts against `max_rd_atomic`, as offers do not.
    #[inline]
    pub(super) fn has_room(&self, max_rd_atomic: u8) -> bool {
        self.has_room_for_offer()
            && self.rd_atomics.saturating_sub(self.offers) < max_rd_atomic.into()
    }

    /// Records a request whose responses take `offsets`.
    #[inline]
    pub(super) fn add_rd_atomic(&mut self, offsets: Range<u32>, is_offer: bool) {
        let last = offsets.end.saturating_sub(1);
        self.marks.update(offsets, |marks, part| {
            marks.response |= part.mask;
            if part.last(part.mask) == Some(last) {
                marks.last |= part.bit(last);
                marks.offer |= if is_offer { part.mask } else { 0 };
            }
        });
        self.rd_atomics = self.rd_atomics.saturating_add(1);
        self.offers = self.offers.saturating_add(is_offer.into());
    }

    #[inline]
    pub(super) fn is_response(&self, offset: u32) -> bool {
        self.marks.has(offset, |marks| marks.response)
    }

    /// Returns the end of the first request that ends after `offset`.
    #[inline]
    pub(super) fn end_of_request(&self, offset: u32) -> Option<u32> {
        let last = self.marks.first(offset..u32::MAX, |marks| marks.last)?;
        Some(last.wrapping_add(1))
    }

    /// Returns the offsets of the request that includes `offset`, if one does.
    pub(super) fn request_around(&self, offset: u32) -> Option<Range<u32>> {
        self.is_response(offset).then_some(())?;
        let start = (self.marks).start_of_run(offset, |marks| marks.response & !marks.last);
        Some(start..self.end_of_request(offset)?)
    }
}

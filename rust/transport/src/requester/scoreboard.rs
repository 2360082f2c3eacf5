// SPDX-License-Identifier: GPL-2.0

//! What has become of each outstanding PSN. Offsets count from the oldest.
//!
//! The PSN of a SEND or WRITE packet has arrived once the responder has that packet, and any other
//! once its response is here. While nothing is lost the sets are empty, and only times are kept.

use core::mem::take;
use core::ops::Range;

use rrdma_wire::Psn;

use super::round_trip::RoundTrip;
use crate::congestion::News;
use crate::limits::MAX_WINDOW;
use crate::psn_set::PsnSet;
use crate::{Instant, Storage};

/// The part that going back forgets.
#[derive(Default)]
pub(super) struct Marks {
    pub(super) arrived: PsnSet,
    /// The responder holds the request, and will answer it once a gap before it is filled.
    pub(super) queued: PsnSet,
    /// To be sent again.
    pub(super) lost: PsnSet,
    /// Sent more than once.
    resent: PsnSet,
    /// The responder has executed and answered the PSNs below this offset.
    pub(super) answered: u32,
    /// Whether any of the above may be other than empty.
    in_use: bool,
}

pub(crate) struct Scoreboard<S: Storage> {
    /// When each PSN was last sent or asked for.
    times: S::Slice<Instant>,
    pub(super) marks: Marks,
    /// Responses that have arrived, but could not yet be placed.
    pub(super) shelf: S::Shelf,
    pub(super) round_trip: RoundTrip,
    /// When the last packet to be sent, of those that have arrived, was sent.
    newest: Instant,
    news: News,
}

fn slot(psn: Psn) -> usize {
    (psn.get() % MAX_WINDOW) as usize
}

impl<S: Storage> Scoreboard<S> {
    pub(crate) fn new() -> Option<Self> {
        Some(Self {
            times: S::slice(Instant(0), MAX_WINDOW as usize)?,
            marks: Marks::default(),
            shelf: S::Shelf::default(),
            round_trip: RoundTrip::default(),
            newest: Instant(0),
            news: News::default(),
        })
    }

    pub(crate) fn clear(&mut self) {
        self.forget();
        (self.round_trip, self.newest, self.news) = Default::default();
    }

    /// Forgets all that has arrived out of order.
    pub(crate) fn forget(&mut self) {
        (self.marks, self.shelf) = Default::default();
    }

    /// Returns whether everything has gone in order.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        !self.marks.in_use
    }

    #[inline]
    fn time(&self, psn: Psn) -> Instant {
        self.times.get(slot(psn)).copied().unwrap_or_default()
    }

    /// Records that the PSNs from `first` up to `end` have been sent or asked for.
    #[inline]
    pub(super) fn stamp(&mut self, first: Psn, end: Psn, now: Instant) {
        for n in 0..end.since(first) {
            if let Some(time) = self.times.get_mut(slot(first.plus(n))) {
                *time = now;
            }
        }
    }

    /// Records that it was not for the first time.
    pub(super) fn mark_resent(&mut self, offsets: Range<u32>) {
        let offsets = PsnSet::range(offsets);
        self.marks.lost.remove(offsets);
        self.marks.resent |= offsets;
        self.marks.in_use = true;
    }

    /// Records that PSNs have arrived.
    pub(super) fn mark_arrived(&mut self, base: Psn, offsets: PsnSet, now: Instant) {
        let fresh = offsets.without(self.marks.arrived);
        self.marks.arrived |= fresh;
        self.marks.lost.remove(fresh);
        self.marks.in_use = true;
        let Some(last) = fresh.last() else {
            return;
        };
        self.news.delivered = self.news.delivered.saturating_add(fresh.len());
        let resent = fresh & self.marks.resent;
        if resent.is_empty() {
            return self.measure(base.plus(last), now);
        }
        // There is no telling which copy it was, unless the last has not had the time.
        for offset in (resent | PsnSet::only(last)).offsets() {
            let sent = self.time(base.plus(offset));
            if now.since(sent) >= self.round_trip.least {
                self.newest = self.newest.max(sent);
            }
        }
    }

    #[inline]
    fn measure(&mut self, psn: Psn, now: Instant) {
        let sent = self.time(psn);
        self.newest = self.newest.max(sent);
        self.news.rtt = now.since(sent).max(1);
    }

    /// Moves the oldest PSN on from `base`, by `packets` that have all arrived.
    #[inline]
    pub(super) fn advance(&mut self, base: Psn, packets: u32, now: Instant) {
        if self.is_plain() {
            self.news.delivered = self.news.delivered.saturating_add(packets);
            self.measure(base.plus(packets).previous(), now);
        } else {
            self.mark_arrived(base, PsnSet::below(packets), now);
            self.marks.slide(packets);
        }
    }

    /// Returns which of the first `sent` PSNs there is no word of.
    pub(super) fn missing(&self, sent: u32) -> PsnSet {
        let queued = self
            .marks
            .queued
            .without(PsnSet::below(self.marks.answered));
        PsnSet::below(sent).without(self.marks.arrived | queued)
    }

    /// Counts those of the first `sent` PSNs that are not in the network any more.
    #[inline]
    pub(super) fn landed(&self, sent: u32) -> u32 {
        match self.is_plain() {
            true => 0,
            false => ((self.marks.arrived | self.marks.lost) & PsnSet::below(sent)).len(),
        }
    }

    /// Marks as lost the PSNs that later ones have overtaken, if they are `patience` old. Returns
    /// how many there were, and when the next of those that are younger will be that old.
    pub(super) fn find_losses(
        &mut self,
        base: Psn,
        sent: u32,
        patience: u64,
        now: Instant,
    ) -> (u32, Option<Instant>) {
        let marks = &self.marks;
        let furthest = (marks.arrived | marks.queued).last().unwrap_or(0);
        let suspects =
            self.missing(sent).without(marks.lost) & PsnSet::below(furthest.max(marks.answered));
        let (mut lost, mut next) = (PsnSet::default(), None);
        for offset in suspects.offsets() {
            let time = self.time(base.plus(offset));
            if marks.resent.contains(offset) && time >= self.newest {
                continue;
            }
            match time.after(patience) {
                due if due <= now => lost |= PsnSet::only(offset),
                due => next = Instant::first(next, Some(due)),
            }
        }
        self.marks.lost |= lost;
        self.count_lost(lost.len());
        (lost.len(), next)
    }

    pub(super) fn count_lost(&mut self, packets: u32) {
        self.news.lost = self.news.lost.saturating_add(packets);
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.news.delivered != 0 || self.news.lost != 0 || self.news.rtt != 0
    }

    /// Returns what has been learnt since the last call. `flight` packets are in the network.
    #[inline]
    pub(super) fn take_news(&mut self, flight: u32) -> News {
        let news = take(&mut self.news);
        if news.rtt != 0 {
            self.round_trip.add(news.rtt);
        }
        News {
            flight: flight.saturating_add(news.delivered),
            smoothed_rtt: self.round_trip.smoothed,
            least_rtt: self.round_trip.least,
            ..news
        }
    }
}

impl Marks {
    fn slide(&mut self, packets: u32) {
        let mut all = PsnSet::default();
        for set in [
            &mut self.arrived,
            &mut self.queued,
            &mut self.lost,
            &mut self.resent,
        ] {
            *set = set.slide(packets);
            all |= *set;
        }
        self.answered = self.answered.saturating_sub(packets);
        self.in_use = !all.is_empty() || self.answered != 0;
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What has become of each outstanding PSN. Offsets count from the oldest.
//!
//! The PSN of a SEND or WRITE packet has arrived once the responder has that packet, and any other
//! once its response is here. While nothing is lost the sets are empty, and only times are kept.

use core::mem::take;
use core::ops::Range;

use rrdma_wire::Psn;

use super::rtt::RttEstimator;
use crate::congestion::AckSample;
use crate::limits::MAX_WINDOW;
use crate::psn_set::PsnSet;
use crate::{Instant, Storage};

/// The part that going back forgets.
#[derive(Default)]
pub(super) struct SackState {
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
    pub(super) sack: SackState,
    /// Responses that have arrived, but could not yet be placed.
    pub(super) out_of_order_queue: S::OutOfOrderQueue,
    pub(super) rtt: RttEstimator,
    /// When the last packet to be sent, of those that have arrived, was sent.
    newest: Instant,
    sample: AckSample,
}

fn slot(psn: Psn) -> usize {
    (psn.get() % MAX_WINDOW) as usize
}

impl<S: Storage> Scoreboard<S> {
    pub(crate) fn new() -> Option<Self> {
        Some(Self {
            times: S::slice(Instant(0), MAX_WINDOW as usize)?,
            sack: SackState::default(),
            out_of_order_queue: S::OutOfOrderQueue::default(),
            rtt: RttEstimator::default(),
            newest: Instant(0),
            sample: AckSample::default(),
        })
    }

    pub(crate) fn clear(&mut self) {
        self.forget();
        (self.rtt, self.newest, self.sample) = Default::default();
    }

    /// Forgets all that has arrived out of order.
    pub(crate) fn forget(&mut self) {
        (self.sack, self.out_of_order_queue) = Default::default();
    }

    /// Returns whether everything has gone in order.
    #[inline]
    pub(super) fn is_in_order(&self) -> bool {
        !self.sack.in_use
    }

    #[inline]
    fn time(&self, psn: Psn) -> Instant {
        self.times.get(slot(psn)).copied().unwrap_or_default()
    }

    /// Records that the PSNs from `first` up to `end` have been sent or asked for.
    #[inline]
    pub(super) fn on_sent(&mut self, first: Psn, end: Psn, now: Instant) {
        for n in 0..end.since(first) {
            if let Some(time) = self.times.get_mut(slot(first.plus(n))) {
                *time = now;
            }
        }
    }

    /// Records that it was not for the first time.
    pub(super) fn mark_resent(&mut self, offsets: Range<u32>) {
        let offsets = PsnSet::range(offsets);
        self.sack.lost.remove(offsets);
        self.sack.resent |= offsets;
        self.sack.in_use = true;
    }

    /// Records that PSNs have arrived.
    pub(super) fn mark_arrived(&mut self, base: Psn, offsets: PsnSet, now: Instant) {
        let fresh = offsets.without(self.sack.arrived);
        self.sack.arrived |= fresh;
        self.sack.lost.remove(fresh);
        self.sack.in_use = true;
        let Some(last) = fresh.last() else {
            return;
        };
        self.sample.delivered = self.sample.delivered.saturating_add(fresh.len());
        let resent = fresh & self.sack.resent;
        if resent.is_empty() {
            return self.measure(base.plus(last), now);
        }
        // There is no telling which copy it was, unless the last has not had the time.
        for offset in (resent | PsnSet::only(last)).offsets() {
            let sent = self.time(base.plus(offset));
            if now.since(sent) >= self.rtt.min {
                self.newest = self.newest.max(sent);
            }
        }
    }

    #[inline]
    fn measure(&mut self, psn: Psn, now: Instant) {
        let sent = self.time(psn);
        self.newest = self.newest.max(sent);
        self.sample.rtt = now.since(sent).max(1);
    }

    /// Moves the oldest PSN on from `base`, by `packets` that have all arrived.
    #[inline]
    pub(super) fn advance(&mut self, base: Psn, packets: u32, now: Instant) {
        if self.is_in_order() {
            self.sample.delivered = self.sample.delivered.saturating_add(packets);
            self.measure(base.plus(packets).previous(), now);
        } else {
            self.mark_arrived(base, PsnSet::below(packets), now);
            self.sack.slide(packets);
        }
    }

    /// Returns which of the first `sent` PSNs there is no word of.
    pub(super) fn missing(&self, sent: u32) -> PsnSet {
        let queued = self.sack.queued.without(PsnSet::below(self.sack.answered));
        PsnSet::below(sent).without(self.sack.arrived | queued)
    }

    /// Counts those of the first `sent` PSNs that are not in the network any more.
    #[inline]
    pub(super) fn left_out(&self, sent: u32) -> u32 {
        match self.is_in_order() {
            true => 0,
            false => ((self.sack.arrived | self.sack.lost) & PsnSet::below(sent)).len(),
        }
    }

    /// Marks as lost the PSNs that later ones have overtaken, if they are `reorder_window` old.
    /// Returns how many there were, and when the next of those that are younger will be that old.
    pub(super) fn find_losses(
        &mut self,
        base: Psn,
        sent: u32,
        reorder_window: u64,
        now: Instant,
    ) -> (u32, Option<Instant>) {
        let sack = &self.sack;
        let furthest = (sack.arrived | sack.queued).last().unwrap_or(0);
        let overtaken =
            self.missing(sent).without(sack.lost) & PsnSet::below(furthest.max(sack.answered));
        let (mut lost, mut next) = (PsnSet::default(), None);
        for offset in overtaken.offsets() {
            let time = self.time(base.plus(offset));
            if sack.resent.contains(offset) && time >= self.newest {
                continue;
            }
            match time.after(reorder_window) {
                due if due <= now => lost |= PsnSet::only(offset),
                due => next = Instant::first(next, Some(due)),
            }
        }
        self.sack.lost |= lost;
        self.count_lost(lost.len());
        (lost.len(), next)
    }

    pub(super) fn count_lost(&mut self, packets: u32) {
        self.sample.lost = self.sample.lost.saturating_add(packets);
    }

    #[inline]
    pub(super) fn has_sample(&self) -> bool {
        self.sample.delivered != 0 || self.sample.lost != 0 || self.sample.rtt != 0
    }

    /// Returns what has been learnt since the last call. `in_flight` packets are in the network.
    #[inline]
    pub(super) fn take_sample(&mut self, in_flight: u32) -> AckSample {
        let sample = take(&mut self.sample);
        if sample.rtt != 0 {
            self.rtt.add(sample.rtt);
        }
        AckSample {
            in_flight: in_flight.saturating_add(sample.delivered),
            smoothed_rtt: self.rtt.smoothed,
            min_rtt: self.rtt.min,
            ..sample
        }
    }
}

impl SackState {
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

// SPDX-License-Identifier: GPL-2.0

//! What has become of each outstanding PSN. Offsets count from the oldest.
//!
//! The PSN of a SEND or WRITE packet has arrived once the responder has that packet, and any other
//! once its response is here. While nothing is lost no PSN is marked as arrived.

use core::mem::take;
use core::ops::Range;

use rrdma_wire::Psn;

use super::rtt::RttEstimator;
use super::send_times::SendTimes;
use crate::congestion::AckSample;
use crate::limits::BASE_WINDOW;
use crate::psn_map::{PsnMap, Word};
use crate::{Instant, Storage};

#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    pub(super) arrived: u64,
    /// The responder holds the request, and will answer it once a gap before it is filled.
    queued: u64,
    /// To be sent again.
    pub(super) lost: u64,
    /// Sent more than once.
    resent: u64,
    /// The PSN is that of a response. Going back leaves this and the next two as they are.
    pub(super) response: u64,
    /// Of the last response to a request.
    pub(super) last: u64,
    /// Of the response to an offer.
    pub(super) offer: u64,
}

impl Word for Marks {
    #[inline]
    fn keep(&mut self, mask: u64) {
        let Self {
            arrived,
            queued,
            lost,
            resent,
            response,
            last,
            offer,
        } = self;
        for bits in [arrived, queued, lost, resent, response, last, offer] {
            *bits &= mask;
        }
    }
}

pub(crate) struct Scoreboard<S: Storage> {
    times: SendTimes<S>,
    pub(super) marks: PsnMap<S, Marks>,
    /// No PSN from this offset on has arrived, or is queued.
    furthest: u32,
    /// Nor has any from this one on a mark that going back forgets.
    marked: u32,
    /// The responder has executed and answered the PSNs below this offset.
    pub(super) answered: u32,
    /// How many READs, atomics and offers are outstanding, and how many of those are offers.
    pub(super) rd_atomics: u32,
    pub(super) offers: u32,
    /// Responses that have arrived, but could not yet be placed.
    pub(super) out_of_order_queue: S::OutOfOrderQueue,
    pub(super) rtt: RttEstimator,
    /// When the last packet to be sent, of those that have arrived, was sent.
    newest: Instant,
    sample: AckSample,
}

impl<S: Storage> Scoreboard<S> {
    pub(crate) fn new() -> Option<Self> {
        Some(Self {
            times: SendTimes::new()?,
            marks: PsnMap::default(),
            furthest: 0,
            marked: 0,
            answered: 0,
            rd_atomics: 0,
            offers: 0,
            out_of_order_queue: S::OutOfOrderQueue::default(),
            rtt: RttEstimator::default(),
            newest: Instant(0),
            sample: AckSample::default(),
        })
    }

    /// Starts afresh, with `psn` the first to be sent.
    pub(crate) fn start(&mut self, psn: Psn) {
        self.forget();
        self.marks = PsnMap::new(psn);
        self.times.narrow();
        (self.rd_atomics, self.offers) = (0, 0);
        (self.rtt, self.newest, self.sample) = Default::default();
    }

    /// Forgets all that has arrived out of order.
    pub(super) fn forget(&mut self) {
        self.marks.update(0..take(&mut self.marked), |marks, _| {
            (marks.arrived, marks.queued, marks.lost, marks.resent) = (0, 0, 0, 0);
        });
        (self.furthest, self.answered, self.out_of_order_queue) = Default::default();
    }

    /// Returns how many PSNs can be outstanding.
    #[inline]
    pub(super) fn reach(&self) -> u32 {
        self.times.reach()
    }

    /// Makes room for `span` PSNs, unless memory is short.
    pub(super) fn widen(&mut self, span: u32) -> Option<()> {
        self.marks.widen(span)?;
        self.times.widen(self.marks.base(), self.marks.reach())
    }

    /// Gives that room up. Nothing may be outstanding.
    #[inline]
    pub(super) fn narrow(&mut self) {
        if self.marks.reach() != BASE_WINDOW {
            self.marks = PsnMap::new(self.marks.base());
            self.times.narrow();
        }
    }

    /// Returns whether everything has gone in order.
    #[inline]
    pub(super) fn is_in_order(&self) -> bool {
        self.marked == 0
    }

    /// Records that the PSNs from `first` up to `end` have been sent or asked for.
    #[inline]
    pub(super) fn on_sent(&mut self, first: Psn, end: Psn, now: Instant) {
        self.times.set(first, end.since(first), now);
    }

    /// Records that it was not for the first time.
    pub(super) fn mark_resent(&mut self, offsets: Range<u32>) {
        self.marked = self.marked.max(offsets.end);
        self.marks.update(offsets, |marks, part| {
            marks.lost &= !part.mask;
            marks.resent |= part.mask;
        });
    }

    /// Records that the responder holds the requests for some PSNs.
    pub(super) fn mark_held(&mut self, offsets: Range<u32>, now: Instant) {
        self.marks.update(offsets.clone(), |marks, part| {
            marks.queued |= marks.response & part.mask;
            marks.lost &= !(marks.response & part.mask);
        });
        self.mark_arrived(offsets, |marks| !marks.response, now);
    }

    /// Records that the responder has executed and answered the first `packets`.
    pub(super) fn mark_answered(&mut self, packets: u32, now: Instant) {
        self.mark_arrived(self.answered..packets, |marks| !marks.response, now);
        self.answered = self.answered.max(packets);
    }

    /// Records that the PSNs of a range that `select` gives have arrived.
    #[inline(never)]
    pub(super) fn mark_arrived(
        &mut self,
        offsets: Range<u32>,
        select: fn(&Marks) -> u64,
        now: Instant,
    ) {
        if offsets.is_empty() {
            return;
        }
        self.furthest = self.furthest.max(offsets.end);
        self.marked = self.marked.max(offsets.end);
        let (base, mut last, mut is_ambiguous) = (self.marks.base(), None, false);
        // There is no telling which copy of a packet has come, unless the last has not had the time.
        let mut consider = |offset| {
            let sent = self.times.get(base.plus(offset), now);
            if now.since(sent) >= self.rtt.min {
                self.newest = self.newest.max(sent);
            }
        };
        self.marks.update(offsets, |marks, part| {
            let fresh = select(marks) & !marks.arrived & part.mask;
            if fresh != 0 {
                marks.arrived |= fresh;
                marks.lost &= !fresh;
                self.sample.delivered = self.sample.delivered.saturating_add(fresh.count_ones());
                last = part.last(fresh);
                is_ambiguous |= fresh & marks.resent != 0;
                part.offsets(fresh & marks.resent).for_each(&mut consider);
            }
        });
        match last {
            Some(last) if is_ambiguous => consider(last),
            Some(last) => self.measure(base.plus(last), now),
            None => {}
        }
    }

    #[inline]
    fn measure(&mut self, psn: Psn, now: Instant) {
        let sent = self.times.get(psn, now);
        self.newest = self.newest.max(sent);
        self.sample.rtt = now.since(sent).max(1);
    }

    /// Moves the oldest PSN on by `packets` that have all arrived.
    #[inline]
    pub(super) fn advance(&mut self, packets: u32, now: Instant) {
        let end = self.marks.base().plus(packets);
        if self.is_in_order() {
            self.sample.delivered = self.sample.delivered.saturating_add(packets);
            self.measure(end.previous(), now);
        } else {
            self.mark_arrived(0..packets, |_| u64::MAX, now);
        }
        match self.is_in_order() && self.rd_atomics == 0 {
            true => self.marks.set_base(end),
            false => self.slide(packets),
        }
    }

    #[inline(never)]
    fn slide(&mut self, packets: u32) {
        self.marks.update(0..packets, |marks, part| {
            if marks.last & part.mask != 0 {
                let count = |bits: u64| part.offsets(bits & part.mask).count() as u32;
                self.rd_atomics = self.rd_atomics.saturating_sub(count(marks.last));
                self.offers = self.offers.saturating_sub(count(marks.offer));
            }
            marks.keep(!part.mask);
        });
        self.marks.set_base(self.marks.base().plus(packets));
        for offset in [&mut self.furthest, &mut self.marked, &mut self.answered] {
            *offset = offset.saturating_sub(packets);
        }
    }

    /// Returns the first PSNs in a row that are to be sent again.
    pub(super) fn first_lost(&self) -> Option<Range<u32>> {
        let start = self.marks.first(0..self.furthest, |marks| marks.lost)?;
        Some(start..self.marks.end_of_run(start, |marks| marks.lost))
    }

    /// Returns the last of the first `sent` PSNs that there is no word of.
    pub(super) fn last_missing(&self, sent: u32) -> Option<u32> {
        let unanswered = |marks: Marks| !(marks.arrived | marks.queued);
        (self.marks.last(self.answered..sent, unanswered))
            .or_else(|| (self.marks).last(0..self.answered.min(sent), |marks| !marks.arrived))
    }

    /// Counts those of the first `sent` PSNs that are not in the network any more.
    #[inline]
    pub(super) fn left_out(&self, sent: u32) -> u32 {
        match self.is_in_order() {
            true => 0,
            false => (self.marks).count(0..sent.min(self.furthest), |marks| {
                marks.arrived | marks.lost
            }),
        }
    }

    /// Marks as lost the PSNs that later ones have overtaken, if they are `reorder_window` old.
    /// Returns how many there were, and when the next of those that are younger will be that old.
    pub(super) fn find_losses(
        &mut self,
        sent: u32,
        reorder_window: u64,
        now: Instant,
    ) -> (u32, Option<Instant>) {
        let (base, mut lost, mut next) = (self.marks.base(), 0u32, None);
        self.marks
            .update(0..sent.min(self.furthest), |marks, part| {
                for offset in part.offsets(!(marks.arrived | marks.lost) & part.mask) {
                    let (bit, time) = (part.bit(offset), self.times.get(base.plus(offset), now));
                    let is_queued = marks.queued & bit != 0 && offset >= self.answered;
                    if is_queued || (marks.resent & bit != 0 && time >= self.newest) {
                        continue;
                    }
                    match time.after(reorder_window) {
                        due if due <= now => {
                            (marks.lost, lost) = (marks.lost | bit, lost.wrapping_add(1))
                        }
                        due => next = Instant::first(next, Some(due)),
                    }
                }
            });
        self.count_lost(lost);
        (lost, next)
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

// SPDX-License-Identifier: GPL-2.0

//! Deciding when a train may travel as a large segment, and in which form.
//!
//! A whole one is of use only if it arrives so, and without having left the kernel. Slices are of
//! most use if they arrive together. Both are learnt from ordinary batches, which lose nothing by
//! being cut up. Their receiver says in its own packets how they arrive. A segment has the PSNs of
//! the packets that it stands for, so one that is lost is sent again as those.

use rrdma_wire::{Mtu, SegmentForm, Train};

use crate::Features;

/// After a batch was cut up, this many must arrive whole. A shaper cuts only the larger ones.
const DOUBT: u16 = 1024;

/// After a loss this many packets go as standard ones. The number doubles, up to [`MAX_DOUBLINGS`]
/// times, whenever segments work for fewer than [`SOUND`] packets.
const PAUSE: u32 = 4096;
const MAX_DOUBLINGS: u32 = 10;
const SOUND: u32 = 1 << 16;

/// The least retry count at which a QP can afford to lose a segment.
pub(crate) const MIN_RETRIES: u8 = 2;

/// How packets that were sent as a batch have arrived.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BatchArrival {
    /// Together, without having left this kernel.
    Whole,
    /// One by one.
    Cut,
    /// Cut up, and put together again.
    Merged,
}

#[derive(Default)]
pub(crate) struct LargeSegments {
    arrive_merged: bool,
    arrive_whole: bool,
    doubt: u16,
    /// What the peer last said.
    are_taken: Option<SegmentForm>,
    pause: u32,
    doublings: u32,
    /// How many packets have gone in segments since the last loss.
    sent: u32,
}

impl LargeSegments {
    /// Records how a batch from the peer has arrived.
    #[inline]
    pub(crate) fn on_batch(&mut self, arrival: BatchArrival) {
        self.doubt = match arrival {
            BatchArrival::Whole => self.doubt.saturating_sub(1),
            BatchArrival::Cut | BatchArrival::Merged => DOUBT,
        };
        self.arrive_merged |= arrival == BatchArrival::Merged;
        self.arrive_whole = self.doubt == 0;
    }

    /// Returns the form in which the peer should send segments, if any.
    #[inline]
    pub(crate) fn report(&self, agreed: Features) -> Option<SegmentForm> {
        let form = match (self.arrive_whole, self.arrive_merged) {
            (true, _) => SegmentForm::Whole,
            (false, true) => SegmentForm::Sliced,
            (false, false) => return None,
        };
        agreed.has(form.feature()).then_some(form)
    }

    /// Records what the peer says of ours.
    #[inline]
    pub(crate) fn on_report(&mut self, report: Option<SegmentForm>, agreed: Features) {
        self.are_taken = report.filter(|form| agreed.has(form.feature()));
    }

    /// Returns the form of the next train, if that may be a segment.
    #[inline]
    pub(crate) fn allowed(&self) -> Option<SegmentForm> {
        self.are_taken.filter(|_| self.pause == 0)
    }

    /// Records that packets have left, in whichever form [`Self::allowed`] gave.
    #[inline]
    pub(crate) fn on_sent(&mut self, packets: u32) {
        match self.allowed().is_some() {
            true => self.sent = self.sent.saturating_add(packets),
            false => self.pause = self.pause.saturating_sub(packets),
        }
    }

    /// Records a sign that something which this end has sent is missing.
    pub(crate) fn on_loss(&mut self) {
        self.doublings = match core::mem::take(&mut self.sent) {
            0 => return self.pause = self.pause.max(PAUSE),
            SOUND.. => 0,
            _ => self.doublings.saturating_add(1).min(MAX_DOUBLINGS),
        };
        self.pause = PAUSE << self.doublings;
    }
}

/// Returns how many of `packets` go into the next segment. They are shared out evenly, so that no
/// single one is left over.
#[inline]
pub(crate) fn share(packets: u32, mtu: Mtu) -> u32 {
    let most = Train::MAX_SEGMENT >> mtu.bytes().trailing_zeros();
    match packets.saturating_sub(most) {
        0 => packets,
        excess if excess < most => packets.div_ceil(2),
        _ => most,
    }
}

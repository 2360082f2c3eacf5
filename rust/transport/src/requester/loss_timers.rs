// SPDX-License-Identifier: GPL-2.0

//! The probe timeout and the reorder window, which decide when a packet is taken for lost. All
//! times are in nanoseconds.

use super::rtt::RttEstimator;
use crate::congestion::AckSample;
use crate::{Instant, RequesterConfig};

/// The least wait before a probe. Every wait costs a timer, so it is short only after a loss.
const PROBE_AFTER_LOSS: u64 = 200_000;
const PROBE_OTHERWISE: u64 = 10_000_000;

/// For how many packets a loss counts as recent.
const LOSS_MEMORY: u32 = 4096;

/// The most probes with no answer, whatever the retry count.
const MAX_PROBES: u8 = 6;

/// The allowance for reordering, in 64ths of a round trip: its step and its limit.
const REORDER_UNIT: u64 = 64;
const REORDER_STEP: u32 = 16;
const MAX_REORDER: u32 = 128;

#[derive(Default)]
pub(super) struct LossTimers {
    /// When an answer was last asked for, or came.
    since: Instant,
    /// Probes since an answer came.
    probes: u8,
    /// Probes since a round trip was measured, each of which doubles the wait. An answer to a
    /// probed packet measures nothing, so a wait that is too short would otherwise stay so.
    backoff: u8,
    /// Probes that may yet be reported as duplicates, which says nothing about reordering.
    probe_duplicates: u32,
    /// Packets to go until the last loss is forgotten.
    recent_loss: u32,
    /// How far the reorder window exceeds a round trip, in 64ths. Zero is no window at all.
    reorder: u32,
}

impl LossTimers {
    #[inline]
    pub(super) fn on_ack_req(&mut self, now: Instant) {
        self.since = now;
    }

    #[inline]
    pub(super) fn on_delivery(&mut self, sample: &AckSample, now: Instant) {
        (self.since, self.probes) = (now, 0);
        self.recent_loss = self.recent_loss.saturating_sub(sample.delivered);
        if sample.rtt != 0 {
            self.backoff = 0;
        }
    }

    /// Returns whether a packet has been lost lately.
    #[inline]
    pub(super) fn has_recent_loss(&self) -> bool {
        self.recent_loss != 0
    }

    pub(super) fn on_loss(&mut self) {
        self.recent_loss = LOSS_MEMORY;
        self.reorder = self.reorder.saturating_sub(1);
    }

    /// A probe asks for `packets` again.
    pub(super) fn on_probe(&mut self, packets: u32, now: Instant) {
        self.probes = self.probes.saturating_add(1);
        self.backoff = self.backoff.saturating_add(1);
        (self.since, self.probe_duplicates) = (now, packets.saturating_add(self.probes.into()));
    }

    /// Takes a count of packets that arrived twice. Returns how many were taken for lost too soon.
    pub(super) fn on_duplicates(&mut self, packets: u32) -> u32 {
        let spurious = packets.saturating_sub(self.probe_duplicates);
        self.probe_duplicates = self.probe_duplicates.saturating_sub(packets);
        if spurious != 0 {
            self.reorder = self.reorder.saturating_add(REORDER_STEP).min(MAX_REORDER);
        }
        spurious
    }

    /// Returns how old a packet that has been overtaken must be.
    pub(super) fn reorder_window(&self, rtt: &RttEstimator) -> u64 {
        match self.reorder {
            0 => 0,
            extra => (rtt.smoothed / REORDER_UNIT)
                .saturating_mul(REORDER_UNIT.saturating_add(extra.into())),
        }
    }

    /// Returns when to probe, if nothing is heard until then.
    #[inline]
    pub(super) fn probe_at(&self, rtt: &RttEstimator, config: &RequesterConfig) -> Option<Instant> {
        let timeout = config.timeout_nanos();
        let least = match (self.recent_loss, rtt.smoothed) {
            (1.., 1..) => PROBE_AFTER_LOSS,
            _ => timeout.map_or(PROBE_OTHERWISE, |timeout| PROBE_OTHERWISE.min(timeout / 4)),
        };
        let wait = rtt.upper_bound().max(least);
        let factor = 1u64.checked_shl(self.backoff.into())?;
        let limit = config.probe_limit().min(MAX_PROBES);
        (self.probes < limit).then(|| self.since.after(wait.saturating_mul(factor)))
    }
}

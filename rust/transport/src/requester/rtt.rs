// SPDX-License-Identifier: GPL-2.0

//! How long a round trip takes, smoothed as TCP does it. All times are in nanoseconds.

#[derive(Clone, Copy, Default)]
pub(super) struct RttEstimator {
    /// Zero until one has been measured.
    pub(super) smoothed: u64,
    pub(super) min: u64,
    deviation: u64,
}

impl RttEstimator {
    /// Takes a measurement, which is not zero.
    #[inline]
    pub(super) fn add(&mut self, sample: u64) {
        if self.smoothed == 0 {
            (self.smoothed, self.min, self.deviation) = (sample, sample, sample / 2);
            return;
        }
        let error = self.smoothed.abs_diff(sample);
        self.deviation = self.deviation.saturating_mul(3).saturating_add(error) / 4;
        self.smoothed = self.smoothed.saturating_mul(7).saturating_add(sample) / 8;
        self.min = self.min.min(sample);
    }

    /// Returns a time that few round trips exceed.
    #[inline]
    pub(super) fn upper_bound(&self) -> u64 {
        let margin = self.deviation.saturating_mul(4).max(self.smoothed / 2);
        self.smoothed.saturating_add(margin)
    }
}

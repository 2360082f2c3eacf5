// SPDX-License-Identifier: GPL-2.0

//! Time, which the host passes in.

/// A reading of a monotonic clock, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(pub u64);

impl Instant {
    /// Returns the instant that many milliseconds later.
    #[inline]
    pub fn after_ms(self, millis: u32) -> Self {
        let nanos = u64::from(millis).saturating_mul(1_000_000);
        Self(self.0.saturating_add(nanos))
    }
}

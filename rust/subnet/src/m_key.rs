// SPDX-License-Identifier: GPL-2.0

//! The management key, which keeps a port from obeying the wrong subnet manager (IBTA 14.2.4).

use rrdma_mgmt::Instant;

/// Whether a requester may see the key itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Full,
    KeyHidden,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct MKey {
    /// Zero turns the check off.
    pub(crate) value: u64,
    /// What a Get without the key may see: with 0 everything, 1 all but the key, 2 and 3 nothing
    /// (IBTA 14.2.4.1).
    pub(crate) protection: u8,
    /// How long the key's holder has to show itself after a violation (IBTA 14.2.4.2). Zero is for
    /// ever.
    pub(crate) lease_seconds: u16,
    pub(crate) violations: u16,
    lease_ends: Option<Instant>,
}

impl MKey {
    /// Returns what a Get or Set may do, or counts it as a violation.
    pub(crate) fn check(&mut self, offered: u64, is_set: bool, now: Instant) -> Option<Access> {
        // When the lease runs out, anyone may read the key and take over from a dead manager. Only
        // an SMP can observe that, so it needs no timer.
        if self.lease_ends.take_if(|at| *at <= now).is_some() {
            self.protection = 0;
        }
        if self.value == 0 || offered == self.value {
            self.lease_ends = None;
            return Some(Access::Full);
        }
        match (is_set, self.protection) {
            (false, 0) => Some(Access::Full),
            (false, 1) => Some(Access::KeyHidden),
            _ => {
                self.violations = self.violations.saturating_add(1);
                if self.lease_seconds != 0 {
                    let lease = u32::from(self.lease_seconds).saturating_mul(1000);
                    // Further violations must not put the end off.
                    self.lease_ends.get_or_insert(now.after_ms(lease));
                }
                None
            }
        }
    }
}

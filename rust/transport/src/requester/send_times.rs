// SPDX-License-Identifier: GPL-2.0

//! When each outstanding PSN was last sent, or asked for.

use rrdma_wire::Psn;

use crate::limits::BASE_WINDOW;
use crate::{Instant, Storage};

/// A time is kept in units of 64 ns, and wraps after more than four minutes.
const SHIFT: u32 = 6;

/// A ring, in which each PSN has a fixed place.
pub(super) struct SendTimes<S: Storage> {
    narrow: S::Slice<u32>,
    wide: Option<S::Extra<u32>>,
}

#[inline]
fn place(psn: Psn, len: usize) -> usize {
    psn.get() as usize & len.wrapping_sub(1)
}

impl<S: Storage> SendTimes<S> {
    pub(super) fn new() -> Option<Self> {
        Some(Self {
            narrow: S::slice(0, BASE_WINDOW as usize)?,
            wide: None,
        })
    }

    #[inline]
    fn ring(&self) -> &[u32] {
        self.wide.as_deref().unwrap_or(&self.narrow)
    }

    #[inline]
    pub(super) fn reach(&self) -> u32 {
        self.ring().len() as u32
    }

    /// Keeps the times from `base` on in a ring of `reach`, which is a greater power of two.
    pub(super) fn widen(&mut self, base: Psn, reach: u32) -> Option<()> {
        let (old, mut new) = (self.ring(), S::extra(0, reach as usize)?);
        for psn in (0..self.reach()).map(|offset| base.plus(offset)) {
            *new.get_mut(place(psn, reach as usize))? = *old.get(place(psn, old.len()))?;
        }
        self.wide = Some(new);
        Some(())
    }

    /// Goes back to the base window, and forgets the times.
    pub(super) fn narrow(&mut self) {
        self.wide = None;
    }

    #[inline]
    pub(super) fn set(&mut self, first: Psn, packets: u32, now: Instant) {
        let ring = self.wide.as_deref_mut().unwrap_or(&mut self.narrow);
        let (start, mut left) = (place(first, ring.len()), packets as usize);
        let (wrapped, from_start) = ring.split_at_mut_checked(start).unwrap_or_default();
        for part in [from_start, wrapped] {
            let len = left.min(part.len());
            part.get_mut(..len)
                .unwrap_or_default()
                .fill((now.0 >> SHIFT) as u32);
            left = left.wrapping_sub(len);
        }
    }

    #[inline]
    pub(super) fn get(&self, psn: Psn, now: Instant) -> Instant {
        let (ring, now) = (self.ring(), now.0 >> SHIFT);
        let then = ring.get(place(psn, ring.len())).copied().unwrap_or(0);
        Instant(now.saturating_sub((now as u32).wrapping_sub(then).into()) << SHIFT)
    }
}

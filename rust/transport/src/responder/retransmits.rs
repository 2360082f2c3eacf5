// SPDX-License-Identifier: GPL-2.0

//! The packets of READ responses that a selective requester has asked for again by themselves.

use rrdma_wire::Psn;

use crate::psn_map::PsnMap;
use crate::Storage;

/// Unless it is empty, the base of the map is the first of them.
pub(super) struct Retransmits<S: Storage> {
    psns: PsnMap<S, u64>,
    /// No offset from this one on is among them.
    end: u32,
}

impl<S: Storage> Default for Retransmits<S> {
    fn default() -> Self {
        Self {
            psns: PsnMap::default(),
            end: 0,
        }
    }
}

impl<S: Storage> Retransmits<S> {
    #[inline]
    pub(super) fn first(&self) -> Option<Psn> {
        (self.end != 0).then(|| self.psns.base())
    }

    /// Adds `packets` from `psn` on, unless they are too far from the others or memory is short.
    pub(super) fn add(&mut self, psn: Psn, packets: u32) -> Option<()> {
        if packets == 0 {
            return Some(());
        }
        let old = self.first().unwrap_or(psn);
        let base = if psn.precedes(old) { psn } else { old };
        let offsets = psn.since(base)..psn.since(base).saturating_add(packets);
        let end = old.since(base).saturating_add(self.end).max(offsets.end);
        self.psns.widen(end)?;
        self.psns.set_base(base);
        self.psns.update(offsets, |bits, part| *bits |= part.mask);
        self.end = end;
        Some(())
    }

    pub(super) fn remove(&mut self, psn: Psn, packets: u32) {
        let Some(base) = self.first() else {
            return;
        };
        let offset = |psn: Psn| {
            if psn.precedes(base) {
                0
            } else {
                psn.since(base)
            }
        };
        let offsets = offset(psn)..offset(psn.plus(packets));
        self.psns.update(offsets, |bits, part| *bits &= !part.mask);
        match self.psns.first(0..self.end, |bits| bits) {
            None => *self = Self::default(),
            Some(first) => {
                self.psns.set_base(base.plus(first));
                self.end = self.end.wrapping_sub(first);
            }
        }
    }
}

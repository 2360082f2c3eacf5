// SPDX-License-Identifier: GPL-2.0

//! Telling a domain's owner what has gone wrong, and finding out why a key has denied an access.
//! Injected faults are found by the same owner.

use super::{split, Domain};
use crate::{
    faults::{Fault, Occasion},
    reasons::{Event, Op, Right, Why},
    types::AccessFlag,
};
use rrdma_transport::Sge;
use rrdma_wire::{Gid, Qpn};

impl Domain {
    pub(crate) fn event(&self, why: Why) -> Event {
        Event::of_owner(&self.owner, self.device, why)
    }

    /// Adds to its owner's events in `rrdma events`. `peer` has sent the packet that it is about.
    ///
    /// From any context.
    #[cold]
    #[inline(never)]
    pub fn report(&self, qp: Option<Qpn>, peer: Option<Gid>, why: Why) {
        let peer = peer.map(|gid| gid.to_ip());
        Event {
            qp,
            peer,
            ..self.event(why)
        }
        .record();
    }

    pub(crate) fn occasion(&self, qp: Qpn) -> Occasion<'_> {
        Occasion {
            device: self.device,
            process: self.owner.process(),
            qp: Some(qp),
        }
    }

    /// Returns a fault that one of its QPs is to have now, of those that `fits`. Ask
    /// [`faults::any`](crate::faults::any) first. The contexts are those of [`Domain::report`].
    #[cold]
    pub fn inject(&self, qp: Qpn, fits: &dyn Fn(Fault) -> bool) -> Option<Fault> {
        self.occasion(qp).inject(fits)
    }

    /// Finds why `op` has just been denied on `span`. Never sleeps.
    #[cold]
    #[inline(never)]
    pub fn diagnose(&self, op: Op, span: Sge) -> Why {
        let (len, addr, key, right) = (span.len, span.addr.into(), span.key.into(), op.right());
        if self.fast_region(span.key).is_some() {
            return Why::FastRegionDenied { op, len };
        }
        let Some(region) = self.region(span.key) else {
            return match (right, self.windows.get(split(span.key).0)) {
                (None, _) => Why::LkeyUnknown { op, len, key },
                (Some(_), None) => Why::RkeyUnknown { op, len, addr },
                (Some(_), Some(_)) => Why::WindowDenied { op, len, addr },
            };
        };
        match right {
            Some(right) if !region.allows(flag(right)) => {
                return Why::MrLacksRight { op, right, key }
            }
            None if !matches!(op, Op::Gather | Op::Prefetch)
                && !region.allows(AccessFlag::LocalWrite) =>
            {
                return Why::MrNotWritable { op, key }
            }
            _ => {}
        }
        let before = region.layout.iova.saturating_sub(span.addr);
        let end = span
            .addr
            .saturating_sub(region.layout.iova)
            .saturating_add(len.into());
        match (before, end.saturating_sub(region.size()), right) {
            (0, 0, _) => Why::MemoryUnavailable,
            (0, by, None) => Why::LocalPastMr {
                op,
                len,
                addr,
                by,
                key,
            },
            (0, by, Some(_)) => Why::RemotePastMr {
                op,
                len,
                addr,
                by,
                key,
            },
            (by, _, None) => Why::LocalBeforeMr {
                op,
                len,
                addr,
                by,
                key,
            },
            (by, _, Some(_)) => Why::RemoteBeforeMr {
                op,
                len,
                addr,
                by,
                key,
            },
        }
    }
}

fn flag(right: Right) -> AccessFlag {
    match right {
        Right::Write => AccessFlag::RemoteWrite,
        Right::Read => AccessFlag::RemoteRead,
        Right::Atomic => AccessFlag::RemoteAtomic,
        Right::Flush => AccessFlag::FlushGlobal,
        Right::Persist => AccessFlag::FlushPersistent,
    }
}

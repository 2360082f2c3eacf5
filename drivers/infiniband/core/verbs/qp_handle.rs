// SPDX-License-Identifier: GPL-2.0

//! Changing the state of a queue pair, which the CM does without owning it.

use super::{until_resolved, QpChange};
use crate::{
    device::Device,
    reasons::{Because, Refused, Verb, VerbResult},
    restrack::QpRecord,
    types::QpState,
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::trace;

/// Refers to a queue pair. Once that has been destroyed, its methods fail with `EIO`.
#[derive(Clone)]
pub(crate) struct QpHandle {
    pub(crate) record: Arc<QpRecord>,
    pub(crate) device: Arc<Device>,
}

impl QpHandle {
    pub(crate) fn modify(&self, change: &QpChange) -> Result {
        let (domain, qp) = (&self.record.made_from.pd, self.record.number);
        let injected = domain
            .occasion(qp)
            .check(Verb::ModifyQp)
            .map_err(|refused| refused.on(qp));
        injected
            .and_then(|()| until_resolved(|| self.try_modify(change)))
            .map_err(|refused| self.report(Verb::ModifyQp, refused))
    }

    pub(super) fn report(&self, verb: Verb, refused: Refused) -> Error {
        refused.report(verb, |why| self.record.made_from.pd.event(why))
    }

    /// One try of [`until_resolved`].
    pub(super) fn try_modify(&self, change: &QpChange) -> VerbResult {
        self.apply(change)
            .map_err(|refused| refused.on(self.record.number))
    }

    fn apply(&self, change: &QpChange) -> VerbResult {
        let mut attributes = self.record.attributes.lock();
        let queues = self.record.queues().or_system()?;
        let transition = change.transition(self.record.made_from.kind, queues.status())?;
        let changed = change.apply(&self.device, transition, *attributes)?;
        if let (Some(_), Some(address)) = (change.address, &changed.address) {
            address.check_neighbour(&self.device)?;
        }
        if (transition.from, transition.to) == (QpState::Reset, QpState::Init) {
            let len = self.device.qp_counters(changed.port).or_system()?;
            let mut groups = self.device.restrack.qp_groups.lock();
            groups.admit(&self.record, changed.port, len).or_system()?;
        }
        queues.modify(transition, &changed).or_system()?;
        *attributes = changed;
        if trace::qp_state::is_on() && transition.from != transition.to {
            trace::qp_state::emit(
                self.device.index(),
                self.record.number.get(),
                transition.to as u8,
            );
        }
        Ok(())
    }

    /// Moves it to the error state, unless it is in the reset state and so has no work.
    pub(crate) fn fail(&self) -> Result {
        if self.record.queues()?.status().state == QpState::Reset {
            return Ok(());
        }
        self.try_modify(&QpChange {
            state: Some(QpState::Error),
            ..QpChange::default()
        })
        .map_err(|refused| self.report(Verb::ModifyQp, refused))
    }
}

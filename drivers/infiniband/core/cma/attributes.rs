// SPDX-License-Identifier: GPL-2.0

//! The attributes of an ID's QP. A process moves its QP itself, and the CM only knows its number.

use super::Id;
use crate::{
    cm::{connection_change, Negotiated},
    verbs::{Access, QpChange, QpState, QpType},
};
use kernel::prelude::*;
use rrdma_wire::Psn;

impl Id {
    fn negotiated(&self) -> Option<Negotiated> {
        Some(Negotiated {
            parameters: *self.connection()?.parameters()?,
            path: self.path?,
            is_reliable: self.kind.is_reliable(),
            receive_psn: self.psn,
            ack_timeout: self.ack_timeout(),
        })
    }

    /// What to set on the way to `state`.
    pub(crate) fn qp_change(&self, state: QpState) -> Result<QpChange> {
        let source = self.source.as_ref().ok_or(EINVAL)?;
        let mut change = QpChange {
            state: Some(state),
            ..Default::default()
        };
        if state == QpState::Init {
            let index = source
                .port()
                .status()
                .find_pkey(source.pkey)
                .ok_or(ENOENT)?;
            (change.port, change.pkey_index) = (Some(source.port().number()), Some(index));
        }
        match (state, self.kind, self.negotiated()) {
            (QpState::Init, QpType::Ud, _) => change.qkey = Some(self.qkey()),
            (QpState::ReadyToReceive, QpType::Ud, _) => {}
            (QpState::ReadyToSend, QpType::Ud, _) => change.send_psn = Some(Psn::default()),
            // No peer gets any access before it is known.
            (QpState::Init, _, None) => change.access = Some(Access::default()),
            (_, _, agreed) => {
                connection_change(&source.cm, &agreed.ok_or(EINVAL)?, state, &mut change)?
            }
        }
        change.min_rnr_timer = change
            .min_rnr_timer
            .map(|usual| self.options.min_rnr_timer.unwrap_or(usual));
        Ok(change)
    }
}

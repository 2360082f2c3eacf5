// SPDX-License-Identifier: GPL-2.0

//! Moving the QP of a kernel ID through its states.
//!
//! No step is made under the CM's lock, since one can wait seconds for a neighbour.

use super::{ConnParam, Event, EventKind, IdRef};
use crate::verbs::{Qp, QpHandle, QpState};
use kernel::{prelude::*, sync::Arc};
use rrdma_wire::mad::cm::Reason;

impl IdRef {
    /// Moves a new QP to INIT, where it takes receives.
    pub fn init_qp(&self, qp: &Qp) -> Result {
        self.move_qp(&qp.handle(), QpState::Init, None)
    }

    /// Moves a QP from RESET or INIT to RTS, once the peer's request or response has come.
    pub fn ready_qp(&self, qp: &Qp) -> Result {
        self.make_ready(&qp.handle(), None)
    }

    /// Moves a new QP to INIT, and from then on as the connection needs: to RTS on accepting or on
    /// the peer's response, and to the error state on a rejection or on disconnecting. The ID fills
    /// in the QP's part of a [`ConnParam`]. Either of the two may be dropped first.
    pub fn attach_qp(&self, qp: &Qp) -> Result {
        self.init_qp(qp)?;
        self.with_id(|id| id.owner_mut().map(|owner| owner.qp = Some(qp.handle())))
    }

    /// Leaves its QP alone from now on.
    pub fn detach_qp(&self) -> Result {
        self.with_id(|id| id.owner_mut().map(|owner| owner.qp = None))
    }

    fn own_qp(&self) -> Result<Option<QpHandle>> {
        self.with_id(|id| Ok(id.owner()?.qp.clone()))
    }

    pub(super) fn with_own_qp(&self, param: &ConnParam) -> Result<ConnParam> {
        Ok(self.own_qp()?.map_or(*param, |qp| ConnParam {
            qpn: qp.record.number,
            srq: qp.record.made_from.srq.is_some(),
            ..*param
        }))
    }

    pub(super) fn ready_own_qp(&self, answer: Option<&ConnParam>) -> Result {
        self.own_qp()?
            .map_or(Ok(()), |qp| self.make_ready(&qp, answer))
    }

    pub(super) fn fail_own_qp(&self) {
        if let Ok(Some(qp)) = self.own_qp() {
            // It fails only for a QP that has gone.
            let _ = qp.fail();
        }
    }

    /// Ends a connection that could not be set up, as far as there is one.
    pub(super) fn give_up(&self) {
        self.fail_own_qp();
        let _ = self.with_id(|id| id.reject(Reason::CONSUMER, &[]));
    }

    /// Does to an attached QP what an event asks for, before the handler sees it.
    pub(super) fn follow(&self, event: &mut Event) {
        match event.kind {
            EventKind::Rejected => self.fail_own_qp(),
            EventKind::ConnectResponse if matches!(self.own_qp(), Ok(Some(_))) => {
                event.kind = EventKind::Established;
                if let Err(error) = self.ready_own_qp(None).and_then(|()| self.confirm()) {
                    (event.kind, event.status) = (EventKind::ConnectError, error.to_errno());
                    self.give_up();
                }
            }
            _ => {}
        }
    }

    fn make_ready(&self, qp: &QpHandle, answer: Option<&ConnParam>) -> Result {
        [QpState::Init, QpState::ReadyToReceive, QpState::ReadyToSend]
            .into_iter()
            .try_for_each(|state| self.move_qp(qp, state, answer))
    }

    /// The ID still has the depths that the peer asked for. `answer` has those that it will get.
    fn move_qp(&self, qp: &QpHandle, state: QpState, answer: Option<&ConnParam>) -> Result {
        if !Arc::ptr_eq(&self.device()?, &qp.device) {
            return Err(EINVAL);
        }
        let mut change = self.with_id(|id| id.qp_change(state))?;
        if let Some(answer) = answer {
            change.incoming_reads = change.incoming_reads.and(Some(answer.responder_resources));
            change.outgoing_reads = change.outgoing_reads.and(Some(answer.initiator_depth));
        }
        qp.modify(&change)
    }
}

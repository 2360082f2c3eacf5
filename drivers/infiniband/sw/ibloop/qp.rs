// SPDX-License-Identifier: GPL-2.0

//! QP0 and QP1. A send is carried out, at both ends, by the call that posts it.

use crate::{
    cable::{Cable, End, Side},
    cq::Cq,
    work_queues::WorkQueues,
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::fifo::Fifo;
use rrdma_core::{
    faults::{self, Fault},
    provider::{QpInit, QueuePair},
    verbs::{
        Completed, Completion, Outcome, QpAttributes, QpCapacity, QpState, QpStatus, QpType,
        SendWork, Sge, Status, Transition,
    },
};
use rrdma_wire::{mad::MAD_LEN, Opcode, Qpn};

pub(crate) struct Qp {
    cable: Arc<Cable>,
    side: Side,
    number: Qpn,
    capacity: QpCapacity,
    signal_all: bool,
}

impl Qp {
    pub(crate) fn new(cable: &Arc<Cable>, side: Side, init: QpInit<'_, Cq>) -> Result<Self> {
        let number = Qpn::new(match init.kind {
            QpType::Smi => 0,
            QpType::Gsi => 1,
            _ => return Err(EOPNOTSUPP),
        });
        let queues = WorkQueues {
            number,
            state: QpState::Reset,
            receives: Fifo::new(init.capacity.receives as usize)?,
            domain: init.domain.clone(),
            send_cq: init.send_cq.clone(),
            recv_cq: init.recv_cq.clone(),
        };
        let this = Self {
            cable: cable.clone(),
            side,
            number,
            capacity: init.capacity,
            signal_all: init.signal_all,
        };
        this.replace(Some(queues));
        Ok(this)
    }

    /// What was there is dropped outside the lock, since that may sleep.
    fn replace(&self, mut queues: Option<WorkQueues>) {
        self.cable.with(self.side, |end, _| {
            if let Some(slot) = end.qps.get_mut(self.number.get() as usize) {
                core::mem::swap(slot, &mut queues);
            }
        });
    }

    fn queues<'a>(&self, end: &'a mut End) -> Result<&'a mut WorkQueues> {
        end.qps
            .get_mut(self.number.get() as usize)
            .and_then(Option::as_mut)
            .ok_or(EIO)
    }

    fn send(&self, near: &mut End, far: &mut End, work: &SendWork<'_>) -> Result {
        let state = self.queues(near)?.state;
        if state < QpState::ReadyToSend {
            return Err(EINVAL);
        }
        let queues = self.queues(near)?;
        let strikes = |fits: &dyn Fn(Fault) -> bool| {
            faults::any()
                && state == QpState::ReadyToSend
                && queues.domain.inject(self.number, fits).is_some()
        };
        let fails = strikes(&|fault| matches!(fault, Fault::Event(_)));
        let is_dropped = strikes(&|fault| fault.drops(Opcode::datagram(false).code()));
        if fails {
            queues.set_state(QpState::Error);
        }

        let mut buffer = [0; MAD_LEN];
        let datagram = queues.gather(work, &mut buffer);
        let status = datagram.as_ref().err().copied().unwrap_or(Outcome::SUCCESS);
        if work.signaled || self.signal_all || status != Status::Success {
            queues.send_cq.push(
                self.number,
                Completion::bare(work.id, Completed::Send, status),
            );
        }
        match datagram {
            Ok(datagram) => near.send(far, &datagram, is_dropped),
            Err(Outcome::FLUSHED) => {}
            Err(_) => queues.set_state(QpState::SendQueueError),
        }
        Ok(())
    }
}

impl QueuePair for Qp {
    fn number(&self) -> Qpn {
        self.number
    }

    fn capacity(&self) -> QpCapacity {
        self.capacity
    }

    fn status(&self) -> QpStatus {
        let state = self.cable.with(self.side, |end, _| {
            self.queues(end).map(|queues| queues.state)
        });
        QpStatus {
            state: state.unwrap_or(QpState::Error),
            draining: false,
            send_psn: None,
            receive_psn: None,
        }
    }

    fn modify(&self, transition: Transition, _: &QpAttributes) -> Result {
        self.cable.with(self.side, |end, _| {
            let queues = self.queues(end)?;
            match (queues.state, transition.to) {
                // Nothing ever waits in the send queue, so it cannot be held there.
                (_, QpState::SendQueueDrain) => return Err(EOPNOTSUPP),
                (QpState::Error, QpState::ReadyToSend) => return Err(EINVAL),
                (_, state) => queues.set_state(state),
            }
            Ok(())
        })
    }

    fn post_send(&self, work: &SendWork<'_>) -> Result {
        self.cable
            .with(self.side, |near, far| self.send(near, far, work))
    }

    fn post_receive(&self, id: u64, sges: &[Sge]) -> Result {
        self.cable.with(self.side, |end, _| {
            let queues = self.queues(end)?;
            if queues.state == QpState::Reset {
                return Err(EINVAL);
            }
            let sge = sges.first().copied().unwrap_or_default();
            queues.receives.push((id, sge)).map_err(|_| ENOSPC)?;
            // In the error state, this flushes it.
            queues.set_state(queues.state);
            Ok(())
        })
    }
}

impl Drop for Qp {
    fn drop(&mut self) {
        self.replace(None);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The queues of a management QP: taking a datagram from one, and placing it in another.

use crate::cq::Cq;
use kernel::sync::Arc;
use rrdma_abstractions::fifo::Fifo;
use rrdma_core::reasons::{Op, Reason};
use rrdma_core::verbs::{
    AccessFlag, AddressRequest, Completed, Completion, Domain, Operation, Outcome, QpState,
    SendWork, Sge, Status, UdSource,
};
use rrdma_wire::{Grh, Qpn};

/// A packet. The link has no router on it, so a GRH is left out.
pub(crate) struct Datagram<'a> {
    pub(crate) route: AddressRequest,
    pub(crate) from: Qpn,
    pub(crate) to: Qpn,
    pub(crate) payload: &'a [u8],
}

/// What a queue pair keeps under the cable's lock.
pub(crate) struct WorkQueues {
    pub(crate) number: Qpn,
    pub(crate) state: QpState,
    pub(crate) receives: Fifo<(u64, Sge)>,
    pub(crate) domain: Arc<Domain>,
    pub(crate) send_cq: Cq,
    pub(crate) recv_cq: Cq,
}

impl WorkQueues {
    pub(crate) fn set_state(&mut self, state: QpState) {
        self.state = state;
        match state {
            QpState::Reset => self.receives.clear(),
            QpState::Error => {
                while let Some((id, _)) = self.receives.pop() {
                    self.recv_cq.push(
                        self.number,
                        Completion::bare(id, Completed::Recv, Outcome::FLUSHED),
                    );
                }
            }
            _ => {}
        }
    }

    fn denial(&self, op: Op, span: Sge) -> Outcome {
        Status::LocalProtection.because(self.domain.diagnose(op, span).reason())
    }

    /// Places a datagram. `None` if it is dropped.
    pub(crate) fn receive(&mut self, payload: &[u8], source: UdSource) -> Option<()> {
        let len = payload.len().wrapping_add(Grh::LEN) as u32;
        let is_ready = (QpState::ReadyToReceive..QpState::Error).contains(&self.state);
        self.receives
            .front()
            .filter(|(_, sge)| is_ready && sge.len >= len)?;
        let (id, sge) = self.receives.pop()?;

        let placed = self.domain.region(sge.key).and_then(|region| {
            let offset = region.locate(sge.addr, len.into(), Some(AccessFlag::LocalWrite))?;
            region
                .pages()
                .write(offset.wrapping_add(Grh::LEN), payload)
                .ok()
        });
        let status = placed.map_or_else(
            || self.denial(Op::Receive, Sge { len, ..sge }),
            |()| Outcome::SUCCESS,
        );
        let completion = Completion::bare(id, Completed::Recv, status);
        self.recv_cq.push(
            self.number,
            match placed {
                Some(()) => Completion {
                    len,
                    source: Some(source),
                    ..completion
                },
                None => completion,
            },
        );
        placed.or_else(|| {
            self.set_state(QpState::Error);
            None
        })
    }

    /// Copies a send's payload into `buffer`, and finds where it goes.
    pub(crate) fn gather<'a>(
        &self,
        work: &SendWork<'_>,
        buffer: &'a mut [u8],
    ) -> Result<Datagram<'a>, Outcome> {
        if self.state != QpState::ReadyToSend {
            return Err(Outcome::FLUSHED);
        }
        let (Operation::Datagram { to, imm: None }, [sge]) = (work.operation, work.sges) else {
            return Err(Status::LocalQpOperation.because(Reason::BadOpcode));
        };
        let address = self
            .domain
            .address(to.address)
            .ok_or(Status::LocalQpOperation.because(Reason::UnknownAh))?;
        let payload = buffer
            .get_mut(..sge.len as usize)
            .ok_or(Status::LocalLength.because(Reason::DatagramTooLong))?;
        let denial = || self.denial(Op::Gather, *sge);
        let region = self.domain.region(sge.key).ok_or_else(denial)?;
        let offset = region
            .locate(sge.addr, sge.len.into(), None)
            .ok_or_else(denial)?;
        region.pages().read(offset, payload).map_err(|_| denial())?;
        Ok(Datagram {
            route: address.request,
            from: self.number,
            to: to.qp,
            payload,
        })
    }
}

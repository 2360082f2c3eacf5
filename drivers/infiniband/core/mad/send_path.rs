// SPDX-License-Identifier: GPL-2.0

//! Where an engine's output goes: MADs to the link or to the port itself, and messages to agents.

use super::{
    counters::{LayerCounter, Statistics},
    delivery::{Deliveries, Recipient, SendContext},
    qp::{MadQp, Outbound},
    Address, Buffer, Kernel, Message, Outcome,
};
use crate::{
    device::{Device, Port},
    reasons::{Event, Why},
    verbs::{self, AddressRequest},
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::fifo::Fifo;
use rrdma_mgmt::{
    route::{self, Route},
    Counter, Host, Marks, PostError, WrId,
};
use rrdma_wire::mad::Mad;

/// How many MADs can wait for the port itself.
pub(super) const LOCAL_MADS: usize = 64;

/// Room in each queue that agents must leave for the port's own answers, which cannot wait.
const KEPT_FOR_ANSWERS: usize = 32;

pub(super) struct SendPath {
    /// QP0 of a RoCE port has none. It takes agents, since tools register one whatever the port.
    pub(super) mad_qp: Option<KBox<MadQp>>,
    /// MADs from the port to itself.
    pub(super) local: Fifo<Outbound>,
    pub(super) deliveries: Deliveries,
    pub(super) device: Arc<Device>,
    pub(super) port: Arc<Port>,
    pub(super) statistics: Arc<Statistics>,
}

impl SendPath {
    /// Finds at once what would keep a message from being sent.
    pub(super) fn check(&self, to: &Address, message: &[u8]) -> Result {
        self.mad_qp.as_ref().ok_or(EOPNOTSUPP)?;
        self.deliveries.check_room()?;
        if to.is_own_pma(message) {
            return Ok(());
        }
        let port = self.port.number();
        verbs::Address::resolve(&self.device, AddressRequest { port, ..to.route })
            .map(drop)
            .map_err(|refused| refused.errno)
    }

    /// Sends an answer of the port's own.
    pub(super) fn answer(&mut self, mad: &Mad, to: &Address) {
        let outbound = Outbound {
            mad: *mad,
            to: *to,
            wr_id: None,
            is_retransmission: false,
        };
        if self.dispatch(outbound, 0).is_err() {
            self.statistics.bump(LayerCounter::AnswerDropped);
        }
    }

    /// Sends a MAD on its way, unless that leaves less than `spare` room behind it.
    fn dispatch(&mut self, mut outbound: Outbound, spare: usize) -> Result<(), PostError> {
        let mad_qp = self.mad_qp.as_mut().ok_or(PostError::Failed)?;
        let route = match outbound.to.is_own_pma(&outbound.mad) {
            true => Route::Local,
            false => route::outgoing(&mut outbound.mad, self.port.number()),
        };
        match route {
            Route::Local if self.local.room() > spare => {
                self.local.push(outbound).map_err(|_| PostError::Busy)
            }
            Route::Wire if mad_qp.room() > spare => {
                mad_qp.send(outbound).map_err(|_| PostError::Failed)
            }
            Route::Local | Route::Wire => Err(PostError::Busy),
            Route::Discard => {
                self.count(Counter::BadRoute);
                Err(PostError::Failed)
            }
        }
    }
}

impl Host<Kernel> for SendPath {
    fn post(
        &mut self,
        wr_id: WrId,
        mad: &Mad,
        to: &Address,
        marks: Marks,
    ) -> Result<(), PostError> {
        let outbound = Outbound {
            mad: *mad,
            to: *to,
            wr_id: Some(wr_id),
            is_retransmission: marks.retransmission,
        };
        self.dispatch(outbound, KEPT_FOR_ANSWERS)
    }

    fn deliver(&mut self, agent: &Arc<Recipient>, message: Message<'_>, from: &Address) {
        if self.deliveries.add_received(agent, message, from).is_err() {
            self.statistics.bump(LayerCounter::AgentDropped);
        }
    }

    fn finish(
        &mut self,
        agent: &Arc<Recipient>,
        send: SendContext,
        message: Buffer,
        outcome: Outcome<'_>,
    ) {
        self.deliveries.add_ended(agent, send, message, outcome);
    }

    fn count(&mut self, counter: Counter) {
        self.statistics.count(counter);
        if counter.is_drop() {
            let (port, counter) = (self.port.number(), counter.name());
            Event::new(
                None,
                Some(self.device.index()),
                Why::MadDropped { port, counter },
            )
            .record();
        }
    }
}

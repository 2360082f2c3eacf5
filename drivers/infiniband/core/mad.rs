// SPDX-License-Identifier: GPL-2.0

//! The MAD layer: management datagrams on each port's QP0 (SMI) and QP1 (GSI).
//!
//! An [`Agent`] sends and receives them, and a [`Snoop`] watches. Transactions and RMPP are the
//! work of an engine from `rrdma_mgmt`; this module gives each engine a queue pair and a thread.
//! `Documentation/mad.md` states the guarantees.

mod address;
mod agent;
mod counters;
mod delivery;
mod outlet;
mod queues;
mod service;
mod snoop;
mod thread;

pub use address::{Address, GSI_QKEY};
pub use agent::{Agent, Buffer, Ended, Handler, Kernel, Message, Outcome, Request, SendId};
pub(crate) use counters::names as counter_names;
pub use rrdma_mgmt::{Claim, Methods, Qp, Rmpp};
pub use snoop::{Direction, Directions, Endpoint, Snoop, Snooped, Snooper};
pub(crate) use thread::Thread;

use crate::device::{Device, Port};
use counters::Statistics;
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::deferred::Deferred;
use service::Service;

/// The MAD layer of one port.
pub(crate) struct Management {
    smi: Arc<Deferred<Service>>,
    gsi: Arc<Deferred<Service>>,
    statistics: Arc<Statistics>,
    /// The `N` of its `umadN` and `issmN`.
    pub(crate) minor: u32,
}

impl Management {
    /// It does nothing until it is started. All its completions are handled on `thread`.
    pub(crate) fn new(port: &Arc<Port>, minor: u32, thread: &Thread) -> Result<Self> {
        let statistics = Arc::new(Statistics::new()?, GFP_KERNEL)?;
        Ok(Self {
            smi: Service::new(Qp::Smi, port, &statistics, thread)?,
            gsi: Service::new(Qp::Gsi, port, &statistics, thread)?,
            statistics,
            minor,
        })
    }

    fn service(&self, qp: Qp) -> &Arc<Deferred<Service>> {
        match qp {
            Qp::Smi => &self.smi,
            Qp::Gsi => &self.gsi,
        }
    }

    /// Makes the queue pairs. Even if this fails, [`Management::stop`] must follow.
    pub(crate) fn start(&self, device: &Arc<Device>) -> Result {
        Service::start(&self.smi, device)?;
        Service::start(&self.gsi, device)
    }

    /// Destroys the queue pairs and drops every agent's handler.
    pub(crate) fn stop(&self) {
        self.smi.stop();
        self.gsi.stop();
    }

    /// Reads the counter that has this index among [`counter_names`].
    pub(crate) fn counter(&self, index: usize) -> u64 {
        self.statistics.get(index)
    }
}

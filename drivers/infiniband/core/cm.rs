// SPDX-License-Identifier: GPL-2.0

//! The RDMA connection manager: connections by IP address and port, over every link.
//!
//! An [`Id`] is to it what a socket is to TCP. The protocol is [`rrdma_mgmt::cm`]; this module
//! adds addresses, ports, listeners and event queues, and runs it as a MAD agent on each link.
//!
//! One mutex covers the whole [`Table`]. No data passes this way, and it lets a command, a message
//! and a removal each be a single step. It is taken under the lock of the link drivers, and
//! before the locks of a port and of the MAD layer.

mod attachment;
mod attributes;
mod bind;
mod connect;
mod counters;
mod events;
mod id;
mod incoming;
mod index;
mod multicast;
mod port;
mod resolve;
mod table;

pub(crate) use attachment::Attachment;
pub(crate) use connect::{Proposal, RATE};
pub(crate) use counters::{Statistics, COUNTER_NAMES};
pub(crate) use events::{Channel, Delivery, Detail, Offer};
pub(crate) use id::{Creator, Handle, Id, Phase};
pub(crate) use table::Table;

use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_abstractions::{
    deferred::{Deferred, Work},
    new_deferred,
    process::cond_resched,
};

/// Its work is the timers of all IDs.
#[pin_data]
struct Shared {
    #[pin]
    table: Mutex<Table>,
}

impl Work for Shared {
    fn run(this: &Deferred<Self>) {
        with_table(this, Table::expire);
    }
}

fn with_table<R>(shared: &Deferred<Shared>, change: impl FnOnce(&mut Table) -> R) -> R {
    let mut table = shared.table.lock();
    let result = change(&mut table);
    if let Some(deadline) = table.new_deadline() {
        shared.schedule_at(deadline);
    }
    result
}

/// The one connection manager.
#[derive(Clone)]
pub(crate) struct Manager(Arc<Deferred<Shared>>);

impl Manager {
    pub(crate) fn new() -> Result<Self> {
        let shared = try_pin_init!(Shared { table <- new_mutex!(Table::default()) });
        Ok(Self(Arc::pin_init(new_deferred!(shared), GFP_KERNEL)?))
    }

    /// Runs `change` under the lock, so it must not touch user memory.
    pub(crate) fn with<R>(&self, change: impl FnOnce(&mut Table) -> R) -> R {
        with_table(&self.0, change)
    }

    /// Runs `step` until it returns `None`, and lets others have the lock in between.
    fn repeat(&self, mut step: impl FnMut(&mut Table) -> Option<()>) {
        while self.with(&mut step).is_some() {
            cond_resched();
        }
    }
}

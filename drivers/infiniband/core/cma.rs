// SPDX-License-Identifier: GPL-2.0

//! The RDMA connection manager: connections by IP address and port, over every link and over IPoIB.
//!
//! An ID is to it what a socket is to TCP. It adds addresses, ports, listeners and event queues to
//! the InfiniBand CM. Kernel code has a [`CmId`] with a [`Handler`], and a process a file.
//!
//! One mutex covers all IDs. No data passes this way, and it lets a command, a message and a
//! removal each be a single step. No handler is called under it.

mod attributes;
mod bind;
mod client;
mod connect;
mod events;
mod handler;
mod id;
mod incoming;
mod index;
mod infiniband;
mod kernel_id;
mod kernel_qp;
mod multicast;
mod ports;
pub(crate) mod refusals;
mod resolve;
mod table;

pub use crate::cm::{ConnParam, PathRecord};
pub(crate) use client::Service;
pub(crate) use events::{Channel, Delivery};
pub use events::{Detail, Event, EventKind};
pub use handler::{CmId, ConnectRequest, Handler};
pub(crate) use id::{Creator, Handle, Id, IdState, User};
pub use kernel_id::IdRef;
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
    fn new() -> Result<Self> {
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

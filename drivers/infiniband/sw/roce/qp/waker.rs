// SPDX-License-Identifier: GPL-2.0

//! Asking for a turn of a queue pair, from what it owns and so cannot point to it.

use super::Engine;
use kernel::sync::Arc;
use rrdma_abstractions::{
    deferred::{Deferred, Wake, Work},
    sync::Table,
};
use rrdma_wire::Qpn;

#[derive(Clone)]
pub(super) struct Waker {
    pub(super) qps: Arc<Table<Deferred<Engine>>>,
    pub(super) number: Qpn,
}

impl Wake for Waker {
    fn wake(&self) {
        if let Some(engine) = self.qps.get(self.number.get()) {
            engine.schedule();
        }
    }
}

/// As work, it takes the turn in a softirq.
impl Work for Waker {
    fn run(this: &Deferred<Self>) {
        if let Some(engine) = this.qps.get(this.number.get()) {
            Engine::resume(&engine);
        }
    }
}

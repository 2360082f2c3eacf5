// SPDX-License-Identifier: GPL-2.0

//! Asking for a run of a queue pair, from what it owns and so cannot point to it.

use super::{Task, Tasks};
use crate::link_layer::LinkLayer;
use kernel::sync::Arc;
use rrdma_abstractions::deferred::{Deferred, Wake, Work};
use rrdma_wire::Qpn;

pub(super) struct Waker<L: LinkLayer> {
    pub(super) tasks: Arc<Tasks<L>>,
    pub(super) number: Qpn,
}

impl<L: LinkLayer> Wake for Waker<L> {
    fn wake(&self) {
        if let Some(task) = self.tasks.get(self.number.get()) {
            task.schedule();
        }
    }
}

/// As work, it makes the run in a softirq.
impl<L: LinkLayer> Work for Waker<L> {
    fn run(this: &Deferred<Self>) {
        if let Some(task) = this.tasks.get(this.number.get()) {
            Task::resume(&task);
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Asking for a run of a queue pair, from what it owns and so cannot point to it.

use super::{Task, Tasks};
use crate::link_layer::LinkLayer;
use kernel::sync::Arc;
use rrdma_abstractions::deferred::{Deferred, Wake, Work};

pub(super) struct Waker<L: LinkLayer> {
    pub(super) tasks: Arc<Tasks<L>>,
    pub(super) key: u32,
}

impl<L: LinkLayer> Wake for Waker<L> {
    fn wake(&self) {
        if let Some(task) = self.tasks.get(self.key) {
            task.schedule();
        }
    }
}

/// As work, it makes the run in a softirq.
impl<L: LinkLayer> Work for Waker<L> {
    fn run(this: &Deferred<Self>) {
        if let Some(task) = this.tasks.get(this.key) {
            Task::resume(&task);
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Giving a queue pair what it needs to reach other ports.
//!
//! Programs that connect every process to every other leave most of their RC QPs unused. So one of
//! those gets its endpoint when it first sends: in the doorbell, or else from the task's work item.

use super::{Task, Transport};
use crate::link_layer::{LinkLayer, Path};
use kernel::prelude::*;
use rrdma_abstractions::deferred::Deferred;

impl<L: LinkLayer> Task<L> {
    /// UC and UD may lose no packet for lack of room, and writeback may depend on the kernel's QPs.
    pub(crate) fn needs_endpoint_at_once(&self) -> bool {
        self.posting.is_some() || !matches!(self.state.lock().transport, Transport::Rc(_))
    }

    /// Opens the endpoint, unless it has one. Sleeps.
    pub(crate) fn open_endpoint(&self) -> Result {
        if self.endpoint.as_ref().is_some() {
            return Ok(());
        }
        self.cgroup.charge(|| {
            self.endpoint
                .populate(self.port.link.open(self.waker.clone())?);
            // Without this it copies. The kernel's QPs always do: their keys name memory that is
            // not theirs to lend.
            if !self.needs_endpoint_at_once() {
                if let Ok(lender) = self.port.workers.lenders.add(&self.keys.domain) {
                    self.lender.populate(lender);
                }
            }
            Ok(())
        })
    }

    /// Opens the endpoint if a run has missed it. If that fails, the next run misses it too. Sleeps.
    #[inline]
    pub(super) fn open_missed_endpoint(&self) {
        if self.endpoint.as_ref().is_none()
            && core::mem::take(&mut self.state.lock().misses_endpoint)
        {
            let _ = self.open_endpoint();
        }
    }

    /// As [`Task::on_doorbell`], in a system call.
    #[inline]
    pub(crate) fn on_user_doorbell(this: &Deferred<Self>) -> Result {
        let leads_away =
            || (this.state.lock().path.as_ref()).is_some_and(|path| !path.is_loopback());
        if this.endpoint.as_ref().is_none() && leads_away() {
            let _ = this.open_endpoint();
        }
        Self::on_doorbell(this)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Telling a queue pair's owner what has gone wrong. All of this is cold.

use super::{input::Input, run::Run, Task};
use crate::{
    counters::Counter,
    cq::Cq,
    link_layer::{Header, LinkLayer},
};
use rrdma_core::{provider::CompletionQueue, reasons::Why, verbs::Domain};

impl<L: LinkLayer> Task<L> {
    pub(crate) fn domain(&self) -> &Domain {
        &self.keys.domain
    }

    #[cold]
    pub(super) fn explain(&self, why: Why) {
        self.domain().report(Some(self.number), None, why);
    }
}

impl<L: LinkLayer> Run<'_, L> {
    #[cold]
    #[inline(never)]
    pub(super) fn explain_overflow(&self, cq: &Cq) {
        self.task.explain(Why::CqOverflow {
            entries: cq.capacity(),
        });
    }
}

impl<L: LinkLayer> Input<'_, '_, L> {
    /// Counts and explains a packet that the transport is not given.
    #[cold]
    #[inline(never)]
    pub(super) fn drop_packet(&self, header: &L::Header, counter: Counter) {
        let task = self.run.task;
        self.run.statistics.count(counter);
        if let Some(why) = counter.why() {
            task.domain()
                .report(Some(task.number), Some(header.sender()), why);
        }
    }
}

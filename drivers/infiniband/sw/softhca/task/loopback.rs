// SPDX-License-Identifier: GPL-2.0

//! Delivering packets between two queue pairs of one port.

use super::Task;
use crate::{
    counters::Counter,
    link_layer::LinkLayer,
    loopback::{LoopbackQueue, Packets, CAPACITY},
};
use rrdma_abstractions::deferred::{now, Deferred};
use rrdma_transport::Instant;

/// How often packets may go back and forth in one call. A work item does the rest.
const MAX_HOPS: usize = 8;

impl<L: LinkLayer> Task<L> {
    /// Delivers what `sender` has in its loopback queue, and then the answers. No lock is held.
    pub(super) fn deliver_loopback(sender: &Deferred<Self>) {
        let mut answering = None;
        for _ in 0..MAX_HOPS {
            let from = answering.as_deref().unwrap_or(sender);
            let Some(to) = from.loopback.next_qp() else {
                return;
            };
            let Some(receiver) = sender.softirq.tasks.get(to.get()) else {
                let lost = (from.loopback.pop_for(to)).map_or(0, |packets| packets.iter().count());
                sender.port.statistics.add(Counter::UnknownQp, lost);
                continue;
            };
            Self::collect(&receiver, &from.loopback);
            if from.loopback.next_qp().is_some() {
                from.schedule();
            }
            answering = Some(receiver);
        }
        answering.as_deref().unwrap_or(sender).schedule();
    }

    /// Takes the packets that are next in another's loopback queue, and answers into its own.
    fn collect(this: &Deferred<Self>, from: &LoopbackQueue<L::Packets>) {
        Self::run(this, &mut this.state.lock(), Instant(now()), |input| {
            for packets in core::iter::from_fn(|| from.pop_for(this.number)).take(CAPACITY) {
                input.packets(None, packets.header(), packets.iter());
            }
        });
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The MAD layer's counters: those of the code around the engines, and then the engines' own.

use kernel::prelude::*;
use rrdma_abstractions::counters::Counters;
use rrdma_mgmt::Counter;

#[derive(Clone, Copy)]
pub(super) enum LayerCounter {
    Sent,
    Received,
    /// A queue pair failed, and was restarted.
    QpError,
    /// The port's own answer found no room, or no way back.
    AnswerDropped,
    /// An agent had no room for a message.
    AgentDropped,
}

const LAYER_COUNTERS: [&str; 5] = [
    "sent",
    "rcvd",
    "qp_error",
    "answer_dropped",
    "agent_dropped",
];

/// In the order of their indices.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    Iterator::chain(
        LAYER_COUNTERS.into_iter(),
        Counter::ALL.iter().map(|counter| counter.name()),
    )
}

pub(super) struct Statistics(Counters<{ LAYER_COUNTERS.len() + Counter::ALL.len() }>);

impl Statistics {
    pub(super) fn new() -> Result<Self> {
        Counters::new().map(Self)
    }

    pub(super) fn bump(&self, bump: LayerCounter) {
        self.0.add(bump as usize, 1);
    }

    pub(super) fn count(&self, counter: Counter) {
        self.0
            .add(LAYER_COUNTERS.len().wrapping_add(counter as usize), 1);
    }

    pub(super) fn get(&self, index: usize) -> u64 {
        self.0.get(index)
    }
}

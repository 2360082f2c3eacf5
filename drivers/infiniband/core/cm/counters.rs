// SPDX-License-Identifier: GPL-2.0

//! What became of the CM messages that a device did not act on, or could not send.

use crate::device::CounterSource;
use kernel::prelude::*;
use rrdma_abstractions::counters::Counters;

#[derive(Clone, Copy)]
pub(crate) enum Counter {
    /// The kernel itself answered that there is no such service or connection.
    Refused,
    /// It had no use in the state of its connection. Mostly a duplicate.
    Unexpected,
    /// It was about alternate paths, or of no known kind.
    Unsupported,
    BacklogFull,
    NoMemory,
    SendFailed,
}

/// In the order of [`Counter`].
const NAMES: [&str; 6] = [
    "refused",
    "unexpected",
    "unsupported",
    "backlog_full",
    "no_memory",
    "send_failed",
];

/// Those of all its ports together.
pub(crate) struct Statistics(Counters<{ NAMES.len() }>);

impl Statistics {
    pub(crate) fn new() -> Result<Self> {
        Counters::new().map(Self)
    }

    pub(super) fn count(&self, counter: Counter) {
        self.0.add(counter as usize, 1);
    }
}

impl CounterSource for Statistics {
    fn prefix(&self) -> &str {
        "cm"
    }

    fn name(&self, index: usize) -> Option<&str> {
        NAMES.get(index).copied()
    }

    fn read(&self, _port: u8, index: usize) -> u64 {
        self.0.get(index)
    }
}

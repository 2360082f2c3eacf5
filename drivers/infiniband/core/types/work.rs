// SPDX-License-Identifier: GPL-2.0

//! Work requests and completions, as the kernel posts and polls them.

use crate::clock::Timestamp;
use rrdma_transport::{Completion, Operation, Sge};
use rrdma_wire::Qpn;

/// A request for a send queue. It is copied when it is posted.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct SendWork<'a> {
    /// Comes back in its completion.
    pub id: u64,
    /// What to do.
    pub operation: Operation,
    /// The local memory.
    pub sges: &'a [Sge],
    /// Whether success makes a completion. Failure always does.
    pub signaled: bool,
    /// Whether the receiver's completion is a solicited event.
    pub solicited: bool,
    /// Whether to wait for earlier READs and atomics.
    pub fence: bool,
}

impl<'a> SendWork<'a> {
    /// A signaled request.
    pub fn new(id: u64, operation: Operation, sges: &'a [Sge]) -> Self {
        Self {
            id,
            operation,
            sges,
            signaled: true,
            solicited: false,
            fence: false,
        }
    }
}

/// A completion, and whose it is.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct WorkCompletion {
    /// The queue pair.
    pub qp: Qpn,
    /// What ended, and how.
    pub completion: Completion,
    /// When it was added, if its queue is a stamped one.
    pub timestamp: Option<Timestamp>,
    /// For a datagram from a RoCE network, the index of the interface that it came in by. Else 0.
    pub interface: u32,
}

impl WorkCompletion {
    /// Puts the three together.
    #[inline]
    pub fn new(qp: Qpn, completion: Completion, timestamp: Option<Timestamp>) -> Self {
        Self {
            qp,
            completion,
            timestamp,
            interface: 0,
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Asynchronous events.

/// An asynchronous event of a QP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The first request arrived while the QP was ready to receive, but not to send (C11-35).
    Established,
    /// The send queue has drained.
    SendQueueDrained,
    /// The peer's request violated an R_Key, and the QP is in the error state.
    AccessError,
    /// The peer's request was invalid, and the QP is in the error state.
    RequestError,
    /// A receive WQE was malformed, and the QP is in the error state.
    Fatal,
    /// The QP is in the error state, and will complete no more receives of its shared queue.
    LastReceive,
}

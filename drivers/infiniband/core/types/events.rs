// SPDX-License-Identifier: GPL-2.0

//! How an object tells its owner that something happened.

use kernel::sync::Arc;

/// Hears an object's events.
pub trait Listener<E>: Send + Sync {
    /// Called in any context short of a hard interrupt, maybe under a queue pair's lock. So it must
    /// not call the verbs, nor take a lock that is held while posting.
    fn notify(&self, event: E);
}

/// Where a provider sends an object's events.
pub struct Events<E>(pub(crate) Arc<dyn Listener<E>>);

impl<E> Events<E> {
    /// Reports an event. Never sleeps, allocates or calls the provider.
    #[inline]
    pub fn raise(&self, event: E) {
        self.0.notify(event);
    }
}

/// What a completion queue reports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CqEvent {
    /// The completion that it was armed for has been added.
    Completion,
    /// A completion did not fit.
    Overflow,
}

/// Which completions an armed queue reports. The wider request wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Notify {
    /// Errors, and receives whose sender asked for it.
    Solicited,
    /// Any.
    All,
}

/// What a queue pair reports.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum QpEvent {
    /// It failed in a way that no completion can report.
    Fatal,
    /// The peer sent an invalid request.
    RequestError,
    /// The peer tried an access that it may not make.
    AccessError,
    /// The first packet arrived while it was ready only to receive.
    Established,
    /// Its send queue has drained.
    SendQueueDrained,
    /// It is in the error state, and will complete no more receives of its shared queue.
    LastReceive,
}

/// What a shared receive queue reports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SrqEvent {
    /// Fewer receives are left than its limit, which is now unset.
    LimitReached,
}

// SPDX-License-Identifier: GPL-2.0

//! The containers that the host provides.

use core::ops::{Deref, DerefMut};

use rrdma_wire::Psn;

use crate::congestion::Shared;

/// The host's memory.
pub trait Storage {
    /// An owned slice.
    type Slice<T: Send>: DerefMut<Target = [T]> + Send;
    /// One that a connection has only while it needs it.
    type Extra<T: Send>: DerefMut<Target = [T]> + Send;
    /// The out-of-order queue.
    type OutOfOrderQueue: OutOfOrderQueue;
    /// What the QPs that lead to one address have in common.
    type Shared: Shared;

    /// Allocates `len` copies of `value`. Only the creation of a QP calls this.
    fn slice<T: Clone + Send>(value: T, len: usize) -> Option<Self::Slice<T>>;

    /// Likewise while packets are handled, for 32 KiB at most. If it fails, a window stays as it is,
    /// or a READ or atomic request is dropped.
    fn extra<T: Clone + Send>(value: T, len: usize) -> Option<Self::Extra<T>>;
}

/// Copies of packets that came out of order. Their PSNs are less than
/// [`MAX_WINDOW`](crate::MAX_WINDOW) apart.
///
/// A new queue is empty, and dropping one discards what it holds.
pub trait OutOfOrderQueue: Default + Send {
    /// A packet, from its BTH to its pad.
    type Copy: Deref<Target = [u8]>;

    /// Keeps a copy, unless there is no room. A packet that finds none is sent again.
    fn put(&mut self, psn: Psn, packet: &[u8]) -> bool;

    /// Takes a copy out.
    fn take(&mut self, psn: Psn) -> Option<Self::Copy>;
}

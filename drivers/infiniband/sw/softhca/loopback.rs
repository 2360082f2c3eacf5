// SPDX-License-Identifier: GPL-2.0

//! Packets on their way to a queue pair of the same port.
//!
//! The sender adds them under its own task's lock, and the receiver takes them under its own.
//! So they stay in order, and nobody needs both locks.

use kernel::prelude::*;
use rrdma_abstractions::{new_spinlock_bh, sync::SpinLockBh};
use rrdma_wire::Qpn;

/// About a full window of the largest packets.
pub(crate) const CAPACITY: usize = 8;

/// Packets for one queue pair, in the link layer's buffers.
pub trait Packets: Send + Unpin {
    /// See [`LinkLayer::Header`](crate::LinkLayer::Header).
    type Header;

    /// What they would have been wrapped in.
    fn header(&self) -> &Self::Header;

    /// Each from its BTH to its pad.
    fn iter(&self) -> impl Iterator<Item = &[u8]>;
}

struct Slots<P> {
    slots: [Option<(Qpn, P)>; CAPACITY],
    first: usize,
    len: usize,
}

/// What one queue pair has sent to its own port, and nobody has received yet.
#[pin_data]
pub struct LoopbackQueue<P> {
    #[pin]
    inner: SpinLockBh<Slots<P>>,
}

impl<P: Unpin> LoopbackQueue<P> {
    pub(crate) fn new() -> impl PinInit<Self> {
        let slots = Slots {
            slots: Default::default(),
            first: 0,
            len: 0,
        };
        pin_init!(Self { inner <- new_spinlock_bh!(slots) })
    }

    /// Whether [`LoopbackQueue::push`] would fail.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.inner.lock().len == CAPACITY
    }

    /// Adds packets for a queue pair. `ENOBUFS` if there is no room.
    #[inline]
    pub fn push(&self, to: Qpn, packets: P) -> Result {
        let mut inner = self.inner.lock();
        let next = inner.first.wrapping_add(inner.len) % CAPACITY;
        let Some(slot @ None) = inner.slots.get_mut(next) else {
            return Err(ENOBUFS);
        };
        *slot = Some((to, packets));
        inner.len = inner.len.wrapping_add(1);
        Ok(())
    }

    /// Whom the oldest packets are for.
    #[inline]
    pub(crate) fn next_qp(&self) -> Option<Qpn> {
        let inner = self.inner.lock();
        Some(inner.slots.get(inner.first)?.as_ref()?.0)
    }

    /// Takes the oldest packets, if they are for `qp`.
    #[inline]
    pub(crate) fn pop_for(&self, qp: Qpn) -> Option<P> {
        let mut inner = self.inner.lock();
        let first = inner.first;
        let (_, packets) = inner.slots.get_mut(first)?.take_if(|(to, _)| *to == qp)?;
        inner.first = first.wrapping_add(1) % CAPACITY;
        inner.len = inner.len.saturating_sub(1);
        Some(packets)
    }
}

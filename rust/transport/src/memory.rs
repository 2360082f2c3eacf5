// SPDX-License-Identifier: GPL-2.0

//! Names for registered memory, and cutting scatter/gather lists into packets.

use rrdma_wire::Reth;

use crate::MAX_MESSAGE;

/// The size and the alignment of the word that an atomic works on.
pub(crate) const ATOMIC_LEN: u32 = 8;

/// A scatter/gather element: a range of registered memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Sge {
    /// The virtual address.
    pub addr: u64,
    /// The number of bytes.
    pub len: u32,
    /// The L_Key or R_Key.
    pub key: u32,
}

impl Sge {
    /// Returns what is left after the first `bytes`. The host checks the result like any range.
    #[inline]
    pub(crate) fn skip(self, bytes: u32) -> Self {
        Self {
            addr: self.addr.wrapping_add(bytes.into()),
            len: self.len.saturating_sub(bytes),
            key: self.key,
        }
    }
}

impl From<Reth> for Sge {
    #[inline]
    fn from(reth: Reth) -> Self {
        Self {
            addr: reth.addr,
            len: reth.len,
            key: reth.key,
        }
    }
}

/// Adds up the lengths of a list, unless they come to more than a message can hold.
#[inline]
pub(crate) fn total_len(sges: &[Sge]) -> Option<u32> {
    let total = sges
        .iter()
        .try_fold(0u32, |sum, sge| sum.checked_add(sge.len))?;
    (total <= MAX_MESSAGE).then_some(total)
}

/// An address that a requester names in a responder's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Remote {
    /// The virtual address.
    pub addr: u64,
    /// The R_Key.
    pub key: u32,
}

/// The right that an access needs. Local ones come with an L_Key, remote ones with an R_Key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessType {
    /// Gathering the payload of a SEND or WRITE.
    LocalRead,
    /// Scattering the response to a READ or an atomic.
    LocalWrite,
    /// Scattering a received SEND. With a shared receive queue, the key is of that queue's PD.
    Receive,
    /// Serving the peer's READ.
    RemoteRead,
    /// Serving the peer's WRITE.
    RemoteWrite,
    /// Serving the peer's atomic.
    RemoteAtomic,
}

/// Who asks for a key to be invalidated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The QP's own user.
    Local,
    /// The QP's peer.
    Remote,
}

/// Why memory could not be accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The key, its PD, its range or its rights forbid it.
    Denied,
    /// A page is absent, which is never an error. The host brings it in, then calls
    /// [`Rc::transmit`](crate::Rc::transmit).
    NotResident,
}

/// An atomic operation on a 64-bit word in the host's byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    /// Replaces the word if it has a given value.
    CompareSwap {
        /// The value it must have.
        compare: u64,
        /// The value it then gets.
        swap: u64,
    },
    /// Adds to the word, wrapping.
    FetchAdd(u64),
    /// Replaces the word. It needs the right to write, not that for atomics.
    Write(u64),
}

/// The non-empty pieces of a range of bytes in a scatter/gather list.
#[derive(Clone, Debug)]
pub struct Spans<'a> {
    sges: &'a [Sge],
    skip: u32,
    left: u32,
}

impl<'a> Spans<'a> {
    /// Selects `len` bytes from `offset` on, which the list must hold.
    #[inline]
    pub(crate) fn new(sges: &'a [Sge], offset: u32, len: u32) -> Self {
        Self {
            sges,
            skip: offset,
            left: len,
        }
    }

    /// Selects `len` of its bytes, from `offset` on.
    #[inline]
    pub fn part(&self, offset: u32, len: u32) -> Self {
        Self::new(self.sges, self.skip.saturating_add(offset), len)
    }

    /// Returns the total length of the pieces still to come.
    #[inline]
    pub(crate) fn bytes(&self) -> u32 {
        self.left
    }
}

impl Iterator for Spans<'_> {
    type Item = Sge;

    #[inline]
    fn next(&mut self) -> Option<Sge> {
        while self.left != 0 {
            let (sge, rest) = self.sges.split_first()?;
            let mut span = sge.skip(self.skip);
            self.sges = rest;
            self.skip = self.skip.saturating_sub(sge.len);
            if span.len != 0 {
                span.len = span.len.min(self.left);
                self.left = self.left.saturating_sub(span.len);
                return Some(span);
            }
        }
        None
    }
}

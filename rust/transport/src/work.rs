// SPDX-License-Identifier: GPL-2.0

//! Work requests, as the host decodes them from its queues.

use rrdma_wire::{FeatureOffer, Feth, Qpn};

use crate::{Completed, Outcome, Remote};

/// Where a datagram goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Destination {
    /// The number of an address handle.
    pub address: u32,
    /// The QP at that address.
    pub qp: Qpn,
    /// The key that it expects.
    pub qkey: u32,
}

/// Opens a memory window onto part of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bind {
    /// Any key that the window has had.
    pub window: u32,
    /// The low byte of the key that it is to have.
    pub variant: u8,
    /// The region's L_Key.
    pub region: u32,
    /// The address in the region where it starts.
    pub addr: u64,
    /// The number of bytes. Zero closes a window of type 1.
    pub len: u64,
    /// What peers may do, as the verbs' access flags. The transport does not look at them.
    pub access: u32,
}

/// Gives a key to the memory that a fast region has been mapped to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    /// The key that the region is to have. Its low byte is the user's choice.
    pub key: u32,
    /// The address of its first byte.
    pub iova: u64,
    /// What may be done to it, as the verbs' access flags. The transport does not look at them.
    pub access: u32,
}

/// What a send work request asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A SEND.
    Send {
        /// Immediate data for the receiver's completion.
        imm: Option<[u8; 4]>,
    },
    /// A SEND that also invalidates one of the receiver's keys.
    SendInvalidate {
        /// The R_Key.
        key: u32,
    },
    /// A SEND on a datagram QP, which can do nothing else.
    Datagram {
        /// Where it goes.
        to: Destination,
        /// Immediate data for the receiver's completion.
        imm: Option<[u8; 4]>,
    },
    /// An RDMA WRITE.
    Write {
        /// Where the data goes.
        to: Remote,
        /// Immediate data, which makes the WRITE use up a receive.
        imm: Option<[u8; 4]>,
    },
    /// An RDMA READ.
    Read {
        /// Where the data comes from.
        from: Remote,
    },
    /// An atomic compare-and-swap.
    CompareSwap {
        /// The 64-bit word.
        at: Remote,
        /// The value it must have.
        compare: u64,
        /// The value it then gets.
        swap: u64,
    },
    /// An atomic fetch-and-add.
    FetchAdd {
        /// The 64-bit word.
        at: Remote,
        /// What to add to it.
        add: u64,
    },
    /// A FLUSH of earlier WRITEs. It has no local buffers.
    Flush {
        /// The start of the range.
        at: Remote,
        /// Its length.
        len: u32,
        /// What is asked.
        how: Feth,
    },
    /// A WRITE of exactly 8 bytes, which the responder stores as one.
    AtomicWrite {
        /// The 64-bit word.
        to: Remote,
    },
    /// Binding a memory window, which sends nothing.
    Bind(Bind),
    /// Fast registration, which sends nothing. Unlike the other two of its kind, it does not wait
    /// for earlier sends to complete: storage protocols put one ahead of every request.
    Register(Register),
    /// Invalidating one of this end's keys, which sends nothing.
    Invalidate {
        /// The R_Key.
        key: u32,
    },
    /// Reserved for the transport's own offers of features. From a host it is an invalid request.
    Negotiate(FeatureOffer),
    /// The host could not decode the WQE. It completes in its turn, with this error.
    Invalid(Outcome),
}

impl Operation {
    /// Returns whether it has a response of its own, for which an ACK cannot stand in.
    #[inline]
    pub(crate) fn is_rd_atomic(&self) -> bool {
        matches!(self, Self::Read { .. } | Self::Negotiate(_))
            || self.is_atomic()
            || self.has_empty_response()
    }

    /// Returns whether its response is that of a READ of no bytes.
    #[inline]
    pub(crate) fn has_empty_response(&self) -> bool {
        matches!(self, Self::Flush { .. } | Self::AtomicWrite { .. })
    }

    /// Returns whether it is carried out at this end, and so takes no PSN.
    #[inline]
    pub(crate) fn is_local(&self) -> bool {
        matches!(
            self,
            Self::Bind(_) | Self::Register(_) | Self::Invalidate { .. }
        )
    }

    #[inline]
    pub(crate) fn is_atomic(&self) -> bool {
        matches!(self, Self::CompareSwap { .. } | Self::FetchAdd { .. })
    }

    /// Returns what its completion calls it.
    #[inline]
    pub fn kind(&self) -> Completed {
        match self {
            Self::Send { .. }
            | Self::SendInvalidate { .. }
            | Self::Datagram { .. }
            | Self::Negotiate(_)
            | Self::Invalid(_) => Completed::Send,
            Self::Write { .. } => Completed::Write,
            Self::Read { .. } => Completed::Read,
            Self::CompareSwap { .. } => Completed::CompareSwap,
            Self::FetchAdd { .. } => Completed::FetchAdd,
            Self::Flush { .. } => Completed::Flush,
            Self::AtomicWrite { .. } => Completed::AtomicWrite,
            Self::Bind(_) => Completed::Bind,
            Self::Register(_) => Completed::Register,
            Self::Invalidate { .. } => Completed::Invalidate,
        }
    }
}

/// Where the local bytes of a send work request are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    /// In registered memory.
    Gather {
        /// How many SGEs the host filled in.
        count: usize,
    },
    /// In the WQE itself.
    Inline {
        /// The host's own token for the WQE, valid until the request is retired.
        slot: u32,
        /// The number of bytes.
        len: u32,
    },
}

/// A send work request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SendRequest {
    /// The ID to put in the completion.
    pub id: u64,
    /// What to do.
    pub operation: Operation,
    /// The local buffers.
    pub data: Data,
    /// Whether success produces a completion (IBTA 10.7.3.1). Failure always does.
    pub signaled: bool,
    /// Whether the receiver's completion is a solicited event.
    pub solicited: bool,
    /// Whether to wait for earlier READs and atomics before starting (IBTA 10.8.3.3).
    pub fence: bool,
    /// On XRC, the number of the peer's SRQ that it is for.
    pub srq: u32,
}

/// A receive work request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecvRequest {
    /// The ID to put in the completion.
    pub id: u64,
    /// How many SGEs the host filled in, or `None` if the WQE is malformed.
    pub count: Option<usize>,
}

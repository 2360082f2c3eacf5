// SPDX-License-Identifier: GPL-2.0

//! Work completions.

use rrdma_reasons::Reason;
use rrdma_wire::Qpn;

/// How a work request ended, numbered as in `enum ibv_wc_status` (IBTA 11.6.2).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Status {
    /// It was carried out.
    Success = 0,
    /// The message and the local buffers do not fit each other.
    LocalLength = 1,
    /// The work request is malformed, or not possible on this QP.
    LocalQpOperation = 2,
    /// An L_Key does not permit the access.
    LocalProtection = 4,
    /// The QP entered the error state first.
    Flushed = 5,
    /// A memory window could not be bound or invalidated.
    WindowBind = 6,
    /// The response was of the wrong kind for the request.
    BadResponse = 7,
    /// The responder found the request invalid.
    RemoteInvalidRequest = 9,
    /// The R_Key does not permit the access.
    RemoteAccess = 10,
    /// The responder had a fault of its own.
    RemoteOperation = 11,
    /// Every retry went unanswered.
    RetryExceeded = 12,
    /// Every retry found the receiver not ready.
    RnrRetryExceeded = 13,
}

impl Status {
    /// Returns the number that user space sees.
    #[inline]
    pub const fn code(self) -> u32 {
        self as u32
    }

    /// Makes the outcome of a work request that has failed with this status.
    #[inline]
    pub const fn because(self, reason: Reason) -> Outcome {
        Outcome {
            status: self,
            reason: Some(reason),
        }
    }
}

/// A [`Status`], and the reason if that is a failure. Only [`Status::because`] makes a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    status: Status,
    reason: Option<Reason>,
}

impl Outcome {
    /// The work request was carried out.
    pub const SUCCESS: Self = Self {
        status: Status::Success,
        reason: None,
    };
    /// The QP entered the error state first.
    pub const FLUSHED: Self = Status::Flushed.because(Reason::Flushed);

    /// Returns it without its reason.
    #[inline]
    pub const fn status(self) -> Status {
        self.status
    }

    /// Returns why the work request has failed.
    #[inline]
    pub const fn reason(self) -> Option<Reason> {
        self.reason
    }

    /// Returns the `status` that user space sees.
    #[inline]
    pub const fn code(self) -> u32 {
        self.status.code()
    }

    /// Returns the `vendor_err` that user space sees.
    #[inline]
    pub fn vendor_err(self) -> u32 {
        self.reason.map_or(0, Reason::code)
    }
}

impl PartialEq<Status> for Outcome {
    #[inline]
    fn eq(&self, status: &Status) -> bool {
        self.status == *status
    }
}

/// The kind of work that was completed, numbered as in `enum ibv_wc_opcode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Completed {
    /// A SEND.
    Send = 0,
    /// An RDMA WRITE.
    Write = 1,
    /// An RDMA READ.
    Read = 2,
    /// A compare-and-swap.
    CompareSwap = 3,
    /// A fetch-and-add.
    FetchAdd = 4,
    /// Binding a memory window.
    Bind = 5,
    /// Invalidating a key locally.
    Invalidate = 6,
    /// A FLUSH.
    Flush = 8,
    /// An ATOMIC WRITE.
    AtomicWrite = 9,
    /// A fast registration, which only the kernel can ask for.
    Register = 10,
    /// A receive, used by a SEND.
    Recv = 128,
    /// A receive, used by an RDMA WRITE with immediate data.
    RecvWriteImm = 129,
}

impl Completed {
    /// Returns the number that user space sees.
    #[inline]
    pub const fn code(self) -> u32 {
        self as u32
    }
}

/// Who sent a datagram.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UdSource {
    /// The sender's QP.
    pub qp: Qpn,
    /// The sender's LID. RoCE has none.
    pub lid: u16,
    /// The low bits of the LID that it was sent to.
    pub path_bits: u8,
    /// The service level.
    pub service_level: u8,
    /// Where the receiving port's table has the P_Key that it came with.
    pub pkey_index: u8,
    /// Whether the receive buffer starts with a GRH, and not just with room for one.
    pub has_grh: bool,
}

/// A work completion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Completion {
    /// The work request's ID.
    pub id: u64,
    /// How it ended.
    pub status: Outcome,
    /// What it was.
    pub kind: Completed,
    /// The length of the message, or zero after an error.
    pub len: u32,
    /// The immediate data that a receive got.
    pub imm: Option<[u8; 4]>,
    /// The R_Key that a received SEND invalidated.
    pub invalidated: Option<u32>,
    /// Whether the sender of a received message asked for a solicited event.
    pub solicited: bool,
    /// Who sent a received datagram.
    pub source: Option<UdSource>,
}

impl Completion {
    /// Returns a completion that carries nothing but its status.
    #[inline]
    pub fn bare(id: u64, kind: Completed, status: Outcome) -> Self {
        Self {
            id,
            status,
            kind,
            len: 0,
            imm: None,
            invalidated: None,
            solicited: false,
            source: None,
        }
    }
}

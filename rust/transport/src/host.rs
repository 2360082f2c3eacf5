// SPDX-License-Identifier: GPL-2.0

//! What the transport needs from whoever runs it: the kernel driver, or a simulator.

use core::ops::{Deref, DerefMut};

use rrdma_wire::{Headers, Psn};

use crate::congestion::Shared;
use crate::{
    Atomic, Bind, Completion, Fault, Intent, Origin, RecvRequest, Remote, SendRequest, Sge, Spans,
    Status,
};

/// One QP's queues, memory and network.
pub trait Host {
    /// Copies the next posted send, putting its scatter/gather list in `sges`.
    fn fetch_send(&mut self, sges: &mut [Sge]) -> Option<SendRequest>;

    /// Frees the slot of the oldest fetched send. An unsignaled success has no completion.
    fn retire_send(&mut self, completion: Option<&Completion>);

    /// Copies the next posted receive, putting its scatter list in `sges`.
    fn fetch_recv(&mut self, sges: &mut [Sge]) -> Option<RecvRequest>;

    /// Completes the fetched receive. Only one is fetched at a time.
    fn retire_recv(&mut self, completion: &Completion);

    /// Returns whether receives come from a queue that other QPs use too. The error state then
    /// flushes only the one that has been fetched.
    fn shares_receives(&self) -> bool;

    /// Checks the key, PD, range and rights of an access that is yet to come.
    ///
    /// A key can be revoked at any time, so the accesses themselves check again. For that reason
    /// this is not called for a message that takes a single access.
    fn check(&mut self, span: Sge, intent: Intent) -> Result<(), Fault>;

    /// Checks an access and copies `bytes`, which is never empty, to memory. If it is denied, no
    /// byte changes.
    fn write(&mut self, key: u32, addr: u64, intent: Intent, bytes: &[u8]) -> Result<(), Fault>;

    /// Checks and performs an atomic on an aligned word, and returns what the word held before.
    fn atomic(&mut self, at: Remote, op: Atomic) -> Result<u64, Fault>;

    /// Checks a FLUSH of `len` bytes, or else of the key's whole region, and makes the earlier
    /// writes reach the `placement` of its FETH.
    fn flush(&mut self, at: Remote, len: Option<u32>, placement: u8) -> Result<(), Fault>;

    /// Checks and binds a memory window.
    fn bind(&mut self, bind: &Bind) -> Result<(), Fault>;

    /// Checks and invalidates a key.
    fn invalidate(&mut self, key: u32, origin: Origin) -> Result<(), Fault>;

    /// Checks and copies the payload, adds the pad and the ICRC, and sends the packet. After an
    /// error, nothing of this packet is sent.
    fn send(&mut self, packet: Outgoing<'_>) -> Result<(), SendError>;

    /// Offers the host the request in hand, which has met an absent page. Returns whether it keeps
    /// that and all later requests, to hand them over again once the page is in. If it does not,
    /// RC answers with an RNR NAK, and the other services drop the message.
    fn postpone(&mut self) -> bool {
        false
    }

    /// Reports an asynchronous event.
    fn raise(&mut self, event: Event);

    /// Adds one to a counter.
    fn count(&mut self, counter: Counter);
}

/// The host's memory.
pub trait Storage {
    /// An owned slice.
    type Slice<T: Send>: DerefMut<Target = [T]> + Send;
    /// Where early packets wait.
    type Shelf: Shelf;
    /// What the QPs that lead to one address have in common.
    type Shared: Shared;

    /// Allocates `len` copies of `value`. Only the creation of a QP calls this.
    fn slice<T: Clone + Send>(value: T, len: usize) -> Option<Self::Slice<T>>;
}

/// Copies of packets that came before their turn. Their PSNs are less than 128 apart.
///
/// A new shelf is empty, and dropping one discards what it holds.
pub trait Shelf: Default + Send {
    /// A packet, from its BTH to its pad.
    type Copy: Deref<Target = [u8]>;

    /// Keeps a copy, unless there is no room. A packet that finds none is sent again.
    fn put(&mut self, psn: Psn, packet: &[u8]) -> bool;

    /// Takes a copy out.
    fn take(&mut self, psn: Psn) -> Option<Self::Copy>;
}

/// A packet to send.
#[derive(Clone, Debug)]
pub struct Outgoing<'a> {
    /// The BTH, with its pad count set, and the extension headers.
    pub headers: &'a [u8],
    /// Where the payload is.
    pub payload: Payload<'a>,
}

impl<'a> Outgoing<'a> {
    /// Returns a packet that is a whole message and has no payload.
    #[inline]
    pub(crate) fn bare(headers: &'a Headers) -> Self {
        Self {
            headers: headers.as_bytes(),
            payload: Payload::None,
        }
    }
}

/// Where the payload of an outgoing packet is.
#[derive(Clone, Debug)]
pub enum Payload<'a> {
    /// There is none.
    None,
    /// In a WQE.
    Inline {
        /// The token from [`Data::Inline`](crate::Data::Inline).
        slot: u32,
        /// Where the payload starts in the WQE's data.
        offset: u32,
        /// The number of bytes.
        len: u32,
    },
    /// In registered memory.
    Memory {
        /// The pieces, in order.
        spans: Spans<'a>,
        /// The right that their keys must grant.
        intent: Intent,
    },
}

impl<'a> Payload<'a> {
    /// Selects bytes of a list. No key is looked at for an empty payload.
    #[inline]
    pub(crate) fn memory(sges: &'a [Sge], offset: u32, len: u32, intent: Intent) -> Self {
        match len {
            0 => Self::None,
            _ => Self::Memory {
                spans: Spans::new(sges, offset, len),
                intent,
            },
        }
    }

    /// Returns the number of bytes, without the pad.
    #[inline]
    pub fn len(&self) -> u32 {
        match self {
            Self::None => 0,
            Self::Inline { len, .. } => *len,
            Self::Memory { spans, .. } => spans.bytes(),
        }
    }

    /// Returns whether there are no bytes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Why a packet was not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendError {
    /// Its payload could not be read.
    Fault(Fault),
    /// The host has no buffer, or has spent its budget. It calls
    /// [`Rc::transmit`](crate::Rc::transmit) again later.
    Busy,
    /// It will never leave, and its send is to fail like this. Only for UC and UD: RC takes such a
    /// packet for lost.
    Unsendable(Status),
}

impl From<Fault> for SendError {
    #[inline]
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// An asynchronous event of a QP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The first request arrived while the QP was ready to receive, but not to send.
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

/// Something worth counting. Every packet that the transport drops adds to one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// A request packet had been executed before.
    DuplicateRequest,
    /// A request packet came after a gap.
    OutOfSequenceRequest,
    /// An RNR NAK arrived.
    RnrNakReceived,
    /// A request packet was turned away with an RNR NAK.
    RnrNakSent,
    /// A sequence NAK arrived.
    SequenceNakReceived,
    /// An ACK or NAK had to wait behind READ or atomic responses.
    AckDeferred,
    /// A request ran out of retries.
    RetryExceeded,
    /// A request ran out of RNR retries.
    RnrRetryExceeded,
    /// The requester went back to its oldest unacknowledged packet.
    Retry,
    /// A SEND completed at the requester.
    SendSent,
    /// A SEND completed at the responder.
    SendReceived,
    /// A packet arrived in a state that does not take it.
    DroppedInState,
    /// A response was not the next one awaited: it was late, repeated, or came after a gap.
    StaleResponse,
    /// A request was invalid or did not fit its receive, or a packet was not of this service.
    InvalidRequest,
    /// A key did not permit what an incoming packet needed.
    AccessViolation,
    /// A response did not fit its request.
    BadResponse,
    /// An access had to wait for a page.
    NotResident,
    /// A datagram did not have the QP's Q_Key.
    BadQkey,
    /// An unreliable message found no receive.
    NoReceive,
    /// A feature was offered to the peer.
    OfferSent,
    /// A request packet was sent again by itself, because it or its response was missing.
    SelectiveRetry,
    /// A duplicate request was sent, to find out whether the last ones have arrived.
    Probe,
    /// An early packet was dropped, because there was no room to keep it.
    ShelfFull,
    /// A packet arrived with a congestion mark.
    Marked,
    /// A CNP was sent.
    NotificationSent,
    /// A CNP arrived.
    NotificationReceived,
}

// SPDX-License-Identifier: GPL-2.0

//! The counters that a transport asks its host to keep.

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
    /// A request was dropped for lack of memory.
    NoMemory,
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
    /// An out-of-order packet was dropped, because there was no room to keep it.
    OutOfOrderQueueFull,
    /// A packet arrived with a congestion mark.
    Marked,
    /// A CNP was sent.
    NotificationSent,
    /// A CNP arrived.
    NotificationReceived,
}

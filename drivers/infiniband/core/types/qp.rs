// SPDX-License-Identifier: GPL-2.0

//! A queue pair's type, state and attributes.

use super::{Access, Address};
use rrdma_reasons::State;
use rrdma_wire::{Mtu, Psn, Qpn};

/// A transport service. The numbers are those of the user ABI.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
#[non_exhaustive]
pub enum QpType {
    /// QP0, for subnet management. Only the MAD layer has one.
    Smi = 0,
    /// QP1, for all other management. Likewise.
    Gsi = 1,
    /// Reliable connection.
    Rc = 2,
    /// Unreliable connection.
    Uc = 3,
    /// Unreliable datagram.
    Ud = 4,
    /// The end of an XRC connection that sends. Only user space has them.
    XrcInitiator = 9,
    /// The end that receives, into any SRQ of its XRC domain. Likewise.
    XrcTarget = 10,
}

impl QpType {
    /// Whether it is either end of an XRC connection.
    pub fn is_xrc(self) -> bool {
        matches!(self, Self::XrcInitiator | Self::XrcTarget)
    }

    /// Whether its packets are acknowledged.
    pub fn is_reliable(self) -> bool {
        self == Self::Rc || self.is_xrc()
    }
}

/// The sizes of a queue pair's queues.
#[derive(Clone, Copy)]
pub struct QpCapacity {
    /// Work requests in the send queue.
    pub sends: u32,
    /// Work requests in the receive queue.
    pub receives: u32,
    /// Gather entries in a send.
    pub send_sges: u32,
    /// Scatter entries in a receive.
    pub receive_sges: u32,
    /// Bytes of inline data in a send.
    pub inline_bytes: u32,
}

/// What changes as a queue pair runs.
#[derive(Clone, Copy)]
pub struct QpStatus {
    /// Its state.
    pub state: QpState,
    /// Whether it is in [`QpState::SendQueueDrain`] with sends still in flight.
    pub draining: bool,
    /// The PSN of its next request, if it is sending.
    pub send_psn: Option<Psn>,
    /// The PSN that it expects next, if it is receiving.
    pub receive_psn: Option<Psn>,
}

/// A queue pair's state. The numbers are those of the user ABI.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum QpState {
    /// As made.
    Reset = 0,
    /// Receives can be posted.
    Init = 1,
    /// Ready to receive.
    ReadyToReceive = 2,
    /// Ready to send.
    ReadyToSend = 3,
    /// Finishing the sends that it has begun, and beginning no more.
    SendQueueDrain = 4,
    /// An unreliable QP's send failed. It still receives.
    SendQueueError = 5,
    /// Flushing everything.
    Error = 6,
}

/// A legal step, which may also stay in a state.
#[derive(Clone, Copy)]
pub struct Transition {
    /// The state before.
    pub from: QpState,
    /// The state after.
    pub to: QpState,
    /// Whether to raise an event when the send queue has drained.
    pub notify_drained: bool,
}

/// What has been set on a queue pair. A field is valid from the state on that requires it.
#[derive(Clone, Copy, Default)]
pub struct QpAttributes {
    /// Its port, or 0 before it has one.
    pub port: u8,
    /// The index of its P_Key.
    pub pkey_index: u16,
    /// What the port's table had at that index when the QP was last modified.
    pub pkey: u16,
    /// What the peer may do.
    pub access: Access,
    /// The Q_Key of a datagram QP.
    pub qkey: u32,
    /// Where the peer is.
    pub address: Option<Address>,
    /// The path MTU.
    pub mtu: Option<Mtu>,
    /// The peer's QP.
    pub peer: Qpn,
    /// The first PSN to expect.
    pub receive_psn: Psn,
    /// The first PSN to send.
    pub send_psn: Psn,
    /// READs and atomics that the peer may have outstanding.
    pub incoming_reads: u8,
    /// READs and atomics that this QP may have outstanding.
    pub outgoing_reads: u8,
    /// The code of the delay that an RNR NAK asks for.
    pub min_rnr_timer: u8,
    /// The ACK timeout is 4.096 µs times two to this power, or infinite for 0.
    pub timeout: u8,
    /// Retries after timeouts and sequence errors.
    pub retry_count: u8,
    /// Retries after RNR NAKs, or infinite for 7.
    pub rnr_retry: u8,
}

impl From<QpState> for State {
    fn from(state: QpState) -> Self {
        Self::ALL
            .get(state as usize)
            .copied()
            .unwrap_or(Self::Error)
    }
}

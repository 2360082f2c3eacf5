// SPDX-License-Identifier: GPL-2.0

//! The attributes of a QP that the transport obeys.

use rrdma_wire::{pad_len, Bth, Headers, Mtu, Opcode, Psn, Qpn};

use crate::Features;

/// The least `timeout` that is obeyed: 8.4 ms. C9-140 lets an adapter have such a minimum.
///
/// Programs choose shorter ones for hardware, and a peer in software cannot answer within them.
/// C rxe waits for one to two jiffies at least, which is 4 to 8 ms at the usual 250 Hz.
const MIN_TIMEOUT: u8 = 11;

/// Returns the time that a QP's `timeout` attribute stands for, unless that is infinite (C9-140).
#[inline]
pub fn ack_timeout_nanos(timeout: u8) -> Option<u64> {
    (timeout != 0).then(|| 4096 << timeout.clamp(MIN_TIMEOUT, 31))
}

/// The sizes of a QP's queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    /// How many sends can be posted. At most 128 of them are fetched at a time.
    pub send_depth: u32,
    /// The most SGEs in a send.
    pub send_sges: u32,
    /// The most SGEs in a receive.
    pub recv_sges: u32,
}

/// The way to the peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConnectionAttrs {
    /// The peer's QP.
    pub remote: Qpn,
    /// The partition key to send.
    pub pkey: u16,
    /// The path MTU.
    pub mtu: Mtu,
    /// What to negotiate with the peer. Only RC can.
    pub features: Features,
    /// Whether the connection is XRC, which takes a QP from [`Rc::extended`](crate::Rc::extended).
    pub is_extended: bool,
}

impl ConnectionAttrs {
    /// Turns RC headers into those of the connection's service. A request is for `srq`.
    #[inline]
    pub(crate) fn finish(&self, headers: &mut Headers, srq: u32) {
        if self.is_extended {
            headers.extend(srq);
        }
    }

    /// Returns the BTH of a packet to the peer, with no flag set that is about that packet alone.
    #[inline]
    pub(crate) fn bth(&self, opcode: Opcode, psn: Psn, payload_len: u32) -> Bth {
        Bth {
            pad: pad_len(payload_len),
            negotiates: !self.features.is_empty(),
            ..Bth::new(opcode, self.pkey, self.remote, psn)
        }
    }
}

/// The operations that the peer may request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RemoteAccess {
    /// RDMA READ.
    pub read: bool,
    /// RDMA WRITE and ATOMIC WRITE.
    pub write: bool,
    /// Both atomics.
    pub atomic: bool,
    /// The placements that a FLUSH may ask for, as in an FETH.
    pub flush: u8,
}

/// The attributes of the half that executes the peer's requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResponderConfig {
    /// What the peer may request.
    pub access: RemoteAccess,
    /// The timer code to send in RNR NAKs.
    pub min_rnr_timer: u8,
    /// Zero refuses READs and atomics. Any other value admits
    /// [`MAX_RD_ATOMIC`](crate::MAX_RD_ATOMIC) at a time.
    pub max_dest_rd_atomic: u8,
}

/// The attributes of the half that sends requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RequesterConfig {
    /// The ACK timeout is 4.096 µs times two to this power, and at least 8.4 ms. Zero is infinite.
    pub timeout: u8,
    /// How often to send again, without progress, after a timeout or a sequence error (C9-137,
    /// C9-142).
    pub retry_count: u8,
    /// How often to send again, without progress, after an RNR NAK. Seven is infinite (C9-132).
    pub rnr_retry: u8,
    /// How many READ and atomic requests may be outstanding (IBTA 12.7.30).
    pub max_rd_atomic: u8,
}

impl RequesterConfig {
    /// Returns the ACK timeout in nanoseconds, unless it is infinite.
    #[inline]
    pub(crate) fn timeout_nanos(&self) -> Option<u64> {
        ack_timeout_nanos(self.timeout)
    }

    /// Returns how many probes may go unanswered. Each may take the place of a retry, and half of
    /// those are kept for the timeouts.
    #[inline]
    pub(crate) fn probe_limit(&self) -> u8 {
        match self.timeout {
            0 => u8::MAX,
            _ => self.retry_count / 2,
        }
    }

    /// Returns how many RNR retries are allowed, unless there is no limit.
    #[inline]
    pub(crate) fn rnr_limit(&self) -> Option<u8> {
        (self.rnr_retry < 7).then_some(self.rnr_retry)
    }
}

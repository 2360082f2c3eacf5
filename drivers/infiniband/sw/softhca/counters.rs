// SPDX-License-Identifier: GPL-2.0

//! What `rdma statistic` shows. `Documentation/counters.md` says what each counter means.

use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};
use rrdma_abstractions::counters::Counters;
use rrdma_core::{
    provider::{CounterKind, PortCounters},
    verbs::QpCounters,
};
use rrdma_transport::{self as transport, Why};

macro_rules! counters {
    ($($variant:ident = $name:literal,)*) => {
        /// One of the counters. Its number is its index in [`COUNTER_NAMES`].
        #[derive(Clone, Copy)]
        #[allow(missing_docs)]
        pub enum Counter {
            $($variant,)*
        }

        /// The names of the counters.
        pub const COUNTER_NAMES: &[&CStr] = &[$($name,)*];
    };
}

counters! {
    // These have rxe's names, in rxe's order.
    SentPackets = c"sent_pkts",
    ReceivedPackets = c"rcvd_pkts",
    DuplicateRequest = c"duplicate_request",
    OutOfSequenceRequest = c"out_of_seq_request",
    RnrNakReceived = c"rcvd_rnr_err",
    RnrNakSent = c"send_rnr_err",
    SequenceNakReceived = c"rcvd_seq_err",
    AckDeferred = c"ack_deferred",
    RetryExceeded = c"retry_exceeded_err",
    RnrRetryExceeded = c"retry_rnr_exceeded_err",
    Retry = c"completer_retry_err",
    SendError = c"send_err",
    LinkDowned = c"link_downed",
    SendSent = c"rdma_sends",
    SendReceived = c"rdma_recvs",
    SentBytes = c"sent_bytes",
    ReceivedBytes = c"rcvd_bytes",
    // These are for what rxe does not count.
    BadIcrc = c"rcvd_icrc_err",
    Malformed = c"rcvd_malformed",
    UnknownQp = c"rcvd_unknown_qp",
    BadPkey = c"rcvd_pkey_err",
    WrongPeer = c"rcvd_wrong_peer",
    WrongState = c"rcvd_wrong_state",
    StaleResponse = c"rcvd_stale_response",
    InvalidRequest = c"rcvd_invalid_request",
    AccessViolation = c"rcvd_access_err",
    BadResponse = c"rcvd_bad_response",
    NotResident = c"rcvd_not_resident",
    NoBuffer = c"rcvd_no_buffer",
    NoLink = c"rcvd_no_link",
    BadQkey = c"rcvd_qkey_err",
    NoReceive = c"rcvd_no_recv",
    CqOverflow = c"cq_overflow",
    OfferSent = c"sent_offers",
    SelectiveRetry = c"selective_retry",
    Probe = c"sent_probes",
    OutOfOrderQueueFull = c"rcvd_early_no_room",
    Marked = c"rcvd_ecn_marked",
    NotificationSent = c"sent_cnps",
    NotificationReceived = c"rcvd_cnps",
    SentSegments = c"sent_segments",
    ReceivedSegments = c"rcvd_segments",
    RecalledSegments = c"rcvd_recalled_segments",
    SentSlices = c"sent_slices",
    ReceivedSlices = c"rcvd_slices",
    StraySlices = c"rcvd_stray_slices",
    Injected = c"lost_injected",
    // These are optional.
    SentBatches = c"sent_batches",
    ReceivedBatches = c"rcvd_batches",
    LocalPackets = c"local_pkts",
    LocalBytes = c"local_bytes",
}

const OPTIONAL: [Counter; 4] = [
    Counter::SentBatches,
    Counter::ReceivedBatches,
    Counter::LocalPackets,
    Counter::LocalBytes,
];

/// What these count belongs to no queue pair.
const OF_THE_PORT: [Counter; 5] = [
    Counter::LinkDowned,
    Counter::BadIcrc,
    Counter::UnknownQp,
    Counter::NoBuffer,
    Counter::NoLink,
];

/// The bit that stands for an optional counter, or 0 for any other.
fn switch_of(index: usize) -> u32 {
    let position = OPTIONAL
        .iter()
        .position(|&counter| counter as usize == index);
    position.map_or(0, |position| 1 << position)
}

impl Counter {
    /// The reason for the drops that it counts, if it has only one and that has no values.
    #[inline]
    pub(crate) fn why(self) -> Option<Why> {
        match self {
            Self::BadIcrc => Some(Why::BadIcrc),
            Self::Malformed => Some(Why::MalformedPacket),
            Self::BadPkey => Some(Why::WrongPkey),
            Self::WrongPeer => Some(Why::WrongPeer),
            Self::WrongState => Some(Why::QpNotReady),
            _ => None,
        }
    }
}

impl From<transport::Counter> for Counter {
    #[inline]
    fn from(counter: transport::Counter) -> Self {
        use transport::Counter as Theirs;

        match counter {
            Theirs::DuplicateRequest => Self::DuplicateRequest,
            Theirs::OutOfSequenceRequest => Self::OutOfSequenceRequest,
            Theirs::RnrNakReceived => Self::RnrNakReceived,
            Theirs::RnrNakSent => Self::RnrNakSent,
            Theirs::SequenceNakReceived => Self::SequenceNakReceived,
            Theirs::AckDeferred => Self::AckDeferred,
            Theirs::RetryExceeded => Self::RetryExceeded,
            Theirs::RnrRetryExceeded => Self::RnrRetryExceeded,
            Theirs::Retry => Self::Retry,
            Theirs::SendSent => Self::SendSent,
            Theirs::SendReceived => Self::SendReceived,
            Theirs::DroppedInState => Self::WrongState,
            Theirs::StaleResponse => Self::StaleResponse,
            Theirs::InvalidRequest => Self::InvalidRequest,
            Theirs::AccessViolation => Self::AccessViolation,
            Theirs::BadResponse => Self::BadResponse,
            Theirs::NotResident => Self::NotResident,
            Theirs::NoMemory => Self::NoBuffer,
            Theirs::BadQkey => Self::BadQkey,
            Theirs::NoReceive => Self::NoReceive,
            Theirs::OfferSent => Self::OfferSent,
            Theirs::SelectiveRetry => Self::SelectiveRetry,
            Theirs::Probe => Self::Probe,
            Theirs::OutOfOrderQueueFull => Self::OutOfOrderQueueFull,
            Theirs::Marked => Self::Marked,
            Theirs::NotificationSent => Self::NotificationSent,
            Theirs::NotificationReceived => Self::NotificationReceived,
        }
    }
}

/// The counters of one port. Any context can add to them.
pub struct Statistics {
    values: Counters<{ COUNTER_NAMES.len() }>,
    /// The optional ones that are on.
    switches: Atomic<u32>,
}

impl Statistics {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            values: Counters::new()?,
            switches: Atomic::new(0),
        })
    }

    /// Adds to a counter.
    #[inline]
    pub fn add(&self, counter: Counter, amount: usize) {
        self.values.add(counter as usize, amount as u64);
    }

    /// Adds one.
    #[inline]
    pub fn count(&self, counter: Counter) {
        self.add(counter, 1);
    }

    /// Reads the counter that has this index in [`COUNTER_NAMES`].
    pub fn get(&self, index: usize) -> u64 {
        self.values.get(index)
    }

    /// What kind the counter with that index is.
    pub fn kind(&self, index: usize) -> CounterKind {
        match switch_of(index) {
            0 if OF_THE_PORT.iter().any(|&counter| counter as usize == index) => CounterKind::Port,
            0 => CounterKind::Qp,
            switch => CounterKind::Optional {
                is_on: self.switches.load(Relaxed) & switch != 0,
            },
        }
    }

    /// Starts or stops an optional one.
    pub fn switch(&self, index: usize, on: bool) {
        let (switch, mut old) = (switch_of(index), 0);
        let changed = |old: u32| if on { old | switch } else { old & !switch };
        while let Err(seen) = self.switches.cmpxchg(old, changed(old), Relaxed) {
            old = seen;
        }
    }

    /// Whether any optional counter is on.
    #[inline]
    pub fn has_optional(&self) -> bool {
        self.switches.load(Relaxed) != 0
    }

    /// Whether an optional one counts.
    pub fn is_on(&self, optional: Counter) -> bool {
        self.switches.load(Relaxed) & switch_of(optional as usize) != 0
    }

    /// The counters that InfiniBand defines.
    pub fn of_port(&self) -> PortCounters {
        let get = |counter| self.get(counter as usize);
        PortCounters {
            sent_packets: get(Counter::SentPackets),
            sent_bytes: get(Counter::SentBytes),
            send_discards: get(Counter::SendError),
            received_packets: get(Counter::ReceivedPackets),
            received_bytes: get(Counter::ReceivedBytes),
            receive_errors: get(Counter::BadIcrc).wrapping_add(get(Counter::Malformed)),
        }
    }
}

/// Where one queue pair counts: for its port, and for its group in `rdma statistic qp`.
#[derive(Clone, Copy)]
pub struct QpStatistics<'a> {
    /// The port's counters.
    pub port: &'a Statistics,
    pub(crate) group: Option<&'a QpCounters>,
}

impl QpStatistics<'_> {
    /// Adds to a counter of both.
    #[inline]
    pub fn add(&self, counter: Counter, amount: usize) {
        self.port.add(counter, amount);
        if let Some(group) = self.group {
            group.add(counter as usize, amount as u64);
        }
    }

    /// Adds one.
    #[inline]
    pub fn count(&self, counter: Counter) {
        self.add(counter, 1);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What is worth counting.

macro_rules! counters {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// An anomaly. Every MAD that is dropped adds to one of these.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Counter {
            $($(#[$doc])* $variant,)*
        }

        impl Counter {
            /// Every counter, each at the index `counter as usize`.
            pub const ALL: &'static [Self] = &[$(Self::$variant,)*];

            /// Returns a name to show it by.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

impl Counter {
    /// Returns whether it counts dropped MADs, and not what has become of sends or transfers.
    pub const fn is_drop(self) -> bool {
        !matches!(
            self,
            Self::Retry
                | Self::Timeout
                | Self::SendFailed
                | Self::RmppExpired
                | Self::RmppTerminated
        )
    }
}

counters! {
    /// A MAD was shorter than 256 bytes.
    Truncated = "truncated",
    /// A MAD was longer than 256 bytes.
    Oversized = "oversized",
    /// A MAD's base version was not 1.
    BadBaseVersion = "bad_base_version",
    /// An SMP came to QP1, or another class to QP0.
    WrongQp = "wrong_qp",
    /// A CM message had a method other than Send.
    BadMethod = "bad_method",
    /// For the host to count: [`Route::Discard`](crate::route::Route::Discard).
    BadRoute = "bad_route",
    /// For the host to count: [`Verdict::BadKey`](crate::sma::Verdict::BadKey).
    BadKey = "bad_m_key",
    /// No agent had claimed a request.
    Unclaimed = "unclaimed",
    /// No request was waiting for a response.
    UnmatchedResponse = "unmatched_response",
    /// A segment, ACK, STOP or ABORT was dropped because an allocation failed.
    NoMemory = "no_memory",
    /// A send timed out and went again.
    Retry = "retry",
    /// A send timed out for good.
    Timeout = "timeout",
    /// The host could not send a MAD, which ended its send.
    SendFailed = "send_failed",
    /// An ACK, STOP or ABORT found the queue full, or the host could not send it.
    RmppControlDropped = "rmpp_control_dropped",
    /// An RMPP packet broke the protocol, and was answered with ABORT.
    RmppMalformed = "rmpp_malformed",
    /// A segment had arrived before.
    RmppDuplicate = "rmpp_duplicate",
    /// A segment lay beyond the window.
    RmppOutOfWindow = "rmpp_out_of_window",
    /// An RMPP packet belonged to no transfer in progress.
    RmppUnmatched = "rmpp_unmatched",
    /// An ACK told nothing new.
    RmppStaleAck = "rmpp_stale_ack",
    /// A transfer would have passed a limit, and was answered with STOP.
    RmppRefused = "rmpp_refused",
    /// An incoming transfer took too long, or outlived the request that it answers.
    RmppExpired = "rmpp_expired",
    /// The peer ended a transfer with STOP or ABORT.
    RmppTerminated = "rmpp_terminated",
}

// SPDX-License-Identifier: GPL-2.0

//! The InfiniBand transports, as state machines that do no I/O.
//!
//! An [`Rc`], a [`Uc`] or a [`Ud`] takes packets and the time. Through its [`Host`] it fetches work
//! requests, touches memory, and gives out packets and completions. It allocates only when it is
//! created, leaves early packets to a [`Shelf`], and no packet or work request makes it panic.
//! `Documentation/transport.md` describes its behaviour.

// Kbuild supplies `no_std` itself.
#![cfg_attr(not(any(test, MODULE)), no_std)]
#![forbid(unsafe_code)]
#![cfg_attr(
    not(test),
    deny(
        clippy::arithmetic_side_effects,
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::unwrap_used
    )
)]

mod alarm;
mod backpressure;
mod completion;
mod config;
pub mod congestion;
mod cork;
mod host;
mod local;
mod memory;
mod negotiation;
mod psn_set;
mod rc;
mod recv_queue;
mod requester;
mod responder;
mod segment;
mod send_queue;
mod time;
mod uc;
mod ud;
mod work;

pub use alarm::Alarm;
pub use backpressure::Backpressure;
pub use completion::{Completed, Completion, Source, Status};
pub use config::{
    ack_timeout_nanos, Capacity, Path, RemoteAccess, RequesterConfig, ResponderConfig, MAX_MESSAGE,
    MAX_RD_ATOMIC,
};
pub use cork::{Cork, Doorbell};
pub use host::{Counter, Event, Host, Outgoing, Payload, SendError, Shelf, Storage};
pub use memory::{Atomic, Fault, Intent, Origin, Remote, Sge, Spans};
pub use negotiation::Features;
pub use rc::{Phase, Rc, WrongPhase};
pub use time::Instant;
pub use uc::Uc;
pub use ud::{DatagramConfig, DatagramHost, Ud, CONTROLLED_QKEY};
pub use work::{Bind, Data, Destination, Operation, RecvRequest, SendRequest};

// SPDX-License-Identifier: GPL-2.0

//! The InfiniBand transports, as state machines that do no I/O.
//!
//! An [`Rc`], a [`Uc`] or a [`Ud`] takes packets and the time. Through its [`Host`] it fetches work
//! requests, touches memory, and gives out packets and completions. It allocates only when it is
//! created, when its window widens, and for the peer's READs. It leaves out-of-order packets to an [`OutOfOrderQueue`]. No
//! packet or work request makes it panic.
//! `Documentation/transport.md` describes its behaviour.
//!
//! "IBTA 9.7.1" is a clause of the InfiniBand Architecture Specification, volume 1, or of an annex.
//! "C9-61", "o9-66" and "CA17-22" are its compliance statements.
//!
//! The modules form layers. None imports from a layer above its own, or in a circle.
//!
//! | Layer | Modules |
//! |---|---|
//! | A QP of each service | `rc`, `uc`, `ud` |
//! | The two halves of a QP | `requester`, `responder` |
//! | Work in progress | `message`, `send_queue`, `recv_queue`, `local`, `failure`, `psn_map` |
//! | What the host provides | `host`, `storage` |
//! | Attributes and what passes through the host | `config`, `work`, `outgoing` |
//! | Algorithms | [`congestion`], `negotiation`, `alarm`, `backpressure`, `cork`, `delayed_ack`, `large` |
//! | Values | `memory`, `completion`, `event`, `counter`, `state`, `time`, `limits` |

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
mod counter;
mod delayed_ack;
mod event;
mod failure;
mod host;
mod large;
mod limits;
mod local;
mod memory;
mod message;
mod negotiation;
mod outgoing;
mod psn_map;
mod rc;
mod recv_queue;
mod requester;
mod responder;
mod send_queue;
mod state;
mod storage;
mod time;
mod uc;
mod ud;
mod work;

pub use alarm::Alarm;
pub use backpressure::Backpressure;
pub use completion::{Completed, Completion, Outcome, Status, UdSource};
pub use config::{
    ack_timeout_nanos, Capacity, ConnectionAttrs, RemoteAccess, RequesterConfig, ResponderConfig,
};
pub use cork::{Cork, Doorbell};
pub use counter::Counter;
pub use event::Event;
pub use host::{Host, Inbound};
pub use large::BatchArrival;
pub use limits::{MAX_MESSAGE, MAX_RD_ATOMIC, MAX_WINDOW};
pub use memory::{AccessType, Atomic, Fault, Origin, Remote, Sge, Spans};
pub use negotiation::Features;
pub use outgoing::{Outgoing, OutgoingTrain, Payload, SendError};
pub use rc::Rc;
pub use rrdma_reasons::{Reason, Why};
pub use state::{InvalidTransition, TransportState};
pub use storage::{OutOfOrderQueue, Storage};
pub use time::Instant;
pub use uc::Uc;
pub use ud::{DatagramConfig, DatagramHost, Ud, CONTROLLED_QKEY};
pub use work::{Bind, Data, Destination, Operation, RecvRequest, Register, SendRequest};

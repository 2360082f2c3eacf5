// SPDX-License-Identifier: GPL-2.0

//! InfiniBand management, as state machines that do no I/O.
//!
//! An [`Engine`] runs the MAD transactions of one QP: agents, retries, response matching and RMPP.
//! What happens below it is the host's to arrange, from the parts in [`route`], [`pma`] and
//! [`snoop`]. Above it, [`cm`] sets connections up and takes them down.
//! Every allocation may fail, and no MAD causes a panic.
//! `Documentation/mad-transactions.md` describes the behaviour.
//!
//! "IBTA 9.7.1" is a clause of the InfiniBand Architecture Specification, volume 1, or of an annex.
//! "C9-61", "o9-66" and "CA17-22" are its compliance statements.
//!
//! The modules form layers. None imports from a layer above its own, or in a circle.
//!
//! | Layer | Modules |
//! |---|---|
//! | One QP's MAD layer | `engine` |
//! | One send or transfer | `transaction`, `rmpp` |
//! | Agents and the host | `agent`, `send`, `host` |
//! | Protocols that need no engine | [`cm`], [`pma`], [`route`], [`snoop`] |
//! | Values and helpers | [`sma`], `qp`, `counter`, `storage`, [`fields`], `time`, [`limits`] |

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

mod agent;
pub mod cm;
mod counter;
mod engine;
pub mod fields;
mod host;
pub mod limits;
pub mod pma;
mod qp;
mod rmpp;
pub mod route;
mod send;
pub mod sma;
pub mod snoop;
mod storage;
mod time;
mod transaction;

pub use agent::{AgentId, MadRegistration, Methods, RegisterError, Rmpp};
pub use counter::Counter;
pub use engine::{Engine, Unsupported, Usage};
pub use host::{Address, Bytes, Host, Marks, Message, Outcome, PostError, Types, WrId};
pub use qp::Qp;
pub use send::{Outgoing, SendError, SendId};
pub use storage::{Buffer, List, NoMemory, Storage};
pub use time::Instant;

// SPDX-License-Identifier: GPL-2.0

//! Why a verb is refused, a work request fails or a packet is dropped, and the record of that.
//!
//! A [`Reason`] is one byte, which hot paths pass around. A [`Why`] is a reason with its values,
//! and is made only once something has gone wrong. Nothing here allocates or does I/O.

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

mod declare;
mod list;
mod record;
mod values;
mod words;

pub use list::{Group, Reason, Why};
pub use record::{Entry, Record, Shared};
pub use values::{Attributes, Errno, Name, Request, Secret};
pub use words::{Limit, Object, Op, Right, State, Verb};

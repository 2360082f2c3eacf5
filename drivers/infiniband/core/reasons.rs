// SPDX-License-Identifier: GPL-2.0

//! Why things fail: refusals that carry their reason, and the journal behind `rrdma events`.
//!
//! The list of reasons is in `rrdma_reasons`, since the transport has them too.

mod journal;
mod refused;

pub(crate) use journal::{Event, Journal};
pub(crate) use refused::{errno, refuse, Because};
pub use refused::{Refused, VerbResult};
pub use rrdma_reasons::{Attributes, Errno, Limit, Object, Op, Reason, Right, State, Verb, Why};

// SPDX-License-Identifier: GPL-2.0

//! The InfiniBand communication manager: CM messages over QP1, along a [`PathRecord`].
//!
//! The state machine of one connection is [`rrdma_mgmt::cm`]. This layer gives it a MAD agent, and
//! says what a path means for its messages and for its QP. It knows no IP address and no listener:
//! those, and the table of connections, are [`crate::cma`]'s.

mod attributes;
mod counters;
mod messages;
mod path;
mod port;

pub(crate) use attributes::{connection_change, Negotiated};
pub(crate) use counters::{Counter, Statistics};
pub use messages::ConnParam;
pub(crate) use messages::{transport, MAX_RETRIES, RESPONSE_TIMEOUT};
pub(crate) use path::PathKey;
pub use path::PathRecord;
pub(crate) use port::{Arrival, Attachment, CmPort, Receiver};

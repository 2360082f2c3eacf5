// SPDX-License-Identifier: GPL-2.0

//! A channel adapter in software: QPs, CQs, SRQs, their rings and their timers, for any link layer.
//!
//! The protocol is in `rrdma_transport`. This crate gives it queues and memory, in the formats of
//! the stock rxe provider, and a [`LinkLayer`] gives it a network. A driver makes an [`Hca`], has
//! that make its verbs objects, and hands it the packets that arrive. The ports of an
//! [`Hca`] share its QP numbers, its counters and its congestion control.
//!
//! # Lock order
//!
//! 1. A queue pair's attachments, then the changes of multicast groups, then whatever the link layer
//!    takes to join one.
//! 2. A queue pair's task, within the settings of congestion control. Nobody holds two.
//! 3. The link layer's buffers, then a lender's epoch.
//! 4. A loopback queue, a completion queue, a shared receive queue, a memory window, the table of
//!    destinations or one of them, or the locks below the link layer.

mod counters;
mod cq;
mod destinations;
mod hca;
mod limits;
mod link_layer;
mod loans;
mod loopback;
mod multicast;
mod out_of_order;
mod port;
mod qp;
mod ring;
mod srq;
mod task;
mod work_queues;

pub use counters::{Counter, QpStatistics, Statistics, COUNTER_NAMES};
pub use cq::Cq;
pub use hca::Hca;
pub use limits::{CAPABILITIES, LIMITS, RXE_ABI};
pub use link_layer::{
    Flow, Header, LinkLayer, OutgoingSegment, Partition, Path, Segment, SegmentPayload, Sender,
    Sent, Wait,
};
pub use loopback::{LoopbackQueue, Packets};
pub use out_of_order::run_flags;
pub use port::Workers;
pub use qp::Qp;

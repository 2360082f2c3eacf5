// SPDX-License-Identifier: GPL-2.0

//! The verbs objects. Kernel code makes them through a [`Consumer`].
//!
//! Each has one owner, and is destroyed when that drops it, which sleeps. An object holds those
//! that it needs, so that they can be found to be in use. Posting, polling and arming never sleep.

mod address;
mod advice;
mod backing;
mod consumer;
mod counter_set;
mod cq;
mod cq_pool;
mod drain;
mod fast_mr;
mod flow;
mod mr;
mod mw;
mod page_work;
mod pager;
mod pd;
mod polling;
mod qp;
mod qp_handle;
mod srq;
mod transfer;
mod transitions;
mod ucontext;
mod xrc_target;
mod xrcd;

pub use crate::{
    keys::{Domain, FastRegion, Mapped, Region},
    types::{
        Access, AccessFlag, Address, AddressRequest, CqEvent, Direction, Events, Filter, Listener,
        Notify, QpAttributes, QpCapacity, QpCounters, QpEvent, QpState, QpStatus, QpType, SendWork,
        SrqAttributes, SrqChange, SrqEvent, Traffic, Transition, WorkCompletion,
    },
};
pub(crate) use address::until_resolved;
pub use address::Ah;
pub(crate) use advice::Advice;
pub(crate) use backing::{of_dma_buf, DmaBufRange, UserRange};
pub use consumer::{Consumer, QpOptions, QpSpec};
pub(crate) use counter_set::{CounterSet, Point, Quantity};
pub use cq::Cq;
pub use cq_pool::CqPool;
pub use fast_mr::FastMr;
pub(crate) use flow::Flow;
pub use mr::Mr;
pub(crate) use mw::Mw;
pub use page_work::PageRequest;
pub(crate) use pager::Faults;
pub use pager::Pager;
pub use pd::Pd;
pub(crate) use polling::PollingQueues;
pub use polling::{CompletionHandler, PollContext, PolledCq};
pub use qp::{Qp, Unposted};
pub(crate) use qp_handle::QpHandle;
pub use rrdma_transport::{
    Bind, Completed, Completion, Destination, Operation, Outcome, Register, Remote, Sge, Status,
    UdSource,
};
pub use srq::Srq;
pub use transfer::Transfer;
pub use transitions::QpChange;
pub(crate) use ucontext::Ucontext;
pub(crate) use xrc_target::TargetOpening;
pub(crate) use xrcd::{Xrcd, XrcdFiles};

use kernel::time::{delay::fsleep, Delta};

/// Sleeps until something is true, which as a rule it soon is.
fn wait_until(mut is_true: impl FnMut() -> bool) {
    const LONGEST_US: i64 = 10_000;
    let mut pause_us = 50;
    while !is_true() {
        fsleep(Delta::from_micros(pause_us));
        pause_us = pause_us.saturating_mul(2).min(LONGEST_US);
    }
}

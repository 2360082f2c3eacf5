// SPDX-License-Identifier: GPL-2.0

//! The verbs objects. Kernel code makes them through a [`Consumer`].
//!
//! Each has one owner, and is destroyed when that drops it, which sleeps. An object holds those
//! that it needs, so that they can be found to be in use. Posting, polling and arming never sleep.

mod address;
mod consumer;
mod counter_set;
mod cq;
mod drain;
mod flow;
mod mr;
mod mw;
mod pager;
mod pd;
mod qp;
mod srq;
mod transitions;
mod ucontext;

pub use crate::{
    keys::{Domain, Region},
    types::{
        Access, AccessFlag, Address, AddressRequest, CqEvent, Direction, Events, Filter, Listener,
        Notify, QpAttributes, QpCapacity, QpCounters, QpEvent, QpState, QpStatus, QpType, SendWork,
        SrqAttributes, SrqChange, SrqEvent, Traffic, Transition, WorkCompletion,
    },
};
pub(crate) use address::until_resolved;
pub use address::Ah;
pub use consumer::{Consumer, QpSpec};
pub(crate) use counter_set::{CounterSet, Point, Quantity};
pub use cq::Cq;
pub(crate) use flow::Flow;
pub use mr::Mr;
pub(crate) use mw::Mw;
pub(crate) use pager::Faults;
pub use pager::{PageRequest, Pager};
pub use pd::Pd;
pub use qp::Qp;
pub use rrdma_transport::{
    Bind, Completed, Completion, Destination, Operation, Remote, Sge, Status, UdSource,
};
pub(crate) use srq::Srq;
pub use transitions::QpChange;
pub(crate) use ucontext::Ucontext;

// SPDX-License-Identifier: GPL-2.0

//! The verbs objects. Kernel code makes them through a [`Consumer`].
//!
//! Each has one owner, and is destroyed when that drops it, which sleeps. An object holds those
//! that it needs, so that they can be found to be in use. Posting, polling and arming never sleep.

mod address;
mod consumer;
mod counter_set;
mod cq;
mod events;
mod flow;
mod mr;
mod mw;
mod pager;
mod pd;
mod qp;
mod qp_counters;
mod resources;
mod srq;
mod transitions;
mod work;

pub(crate) use address::until_resolved;
pub use address::{Address, AddressRequest, Ah};
pub use consumer::{Consumer, QpSpec};
pub(crate) use counter_set::{CounterSet, Point, Quantity};
pub(crate) use cq::CqRecord;
pub use cq::{Cq, CqEvent, Notify};
pub use events::{Events, Listener};
pub use flow::{Direction, Filter, Traffic};
pub(crate) use flow::{Flow, Masked};
pub(crate) use mr::MrRecord;
pub use mr::{Access, Mr, Region, Right};
pub(crate) use mw::{Mw, Window, WindowType};
pub(crate) use pager::Faults;
pub use pager::{PageRequest, Pager};
pub use pd::{Domain, Pd};
pub use qp::{Qp, QpCapacity, QpEvent, QpStatus, QpType};
pub(crate) use qp::{QpRecord, QpRequest};
pub use qp_counters::QpCounters;
pub(crate) use qp_counters::{Group, QpGroups, Rule};
pub(crate) use resources::{Hold, Owner, Resources, Session, Users};
pub use rrdma_transport::{
    Bind, Completed, Completion, Destination, Operation, Remote, Sge, Source, Status,
};
pub(crate) use srq::{Srq, SrqRecord};
pub use srq::{SrqAttributes, SrqChange, SrqEvent};
pub use transitions::{QpAttributes, QpChange, QpState, Transition};
pub use work::{SendWork, WorkCompletion};

// SPDX-License-Identifier: GPL-2.0

//! Plain values that all layers share. [`crate::verbs`] and [`crate::device`] export the public ones.

mod access;
mod address;
mod device;
mod events;
mod fault;
mod flow;
mod id_table;
mod ownership;
mod qp;
mod qp_counters;
mod setting;
mod srq;
mod work;

pub use access::{Access, AccessFlag};
pub use address::{Address, AddressRequest};
pub use device::{DeviceAttributes, Limits, OnDemand, UserAbi};
pub use events::{CqEvent, Events, Listener, Notify, QpEvent, SrqEvent};
pub use fault::Fault;
pub(crate) use flow::Masked;
pub use flow::{Direction, Filter, Traffic};
pub(crate) use id_table::{IdEntry, IdTable};
pub(crate) use ownership::{Owner, UseCount, UseRef};
pub use qp::{QpAttributes, QpCapacity, QpState, QpStatus, QpType, Transition};
pub use qp_counters::QpCounters;
pub use setting::Setting;
pub use srq::{SrqAttributes, SrqChange};
pub use work::{SendWork, WorkCompletion};

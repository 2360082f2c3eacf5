// SPDX-License-Identifier: GPL-2.0

//! The MAD layer: management datagrams on each port's QP0 (SMI) and QP1 (GSI).
//!
//! An [`Agent`] sends and receives them, and a [`Snoop`] watches. Transactions and RMPP are the
//! work of an engine from `rrdma_mgmt`; this module gives each engine a queue pair and a thread.
//! `Documentation/mad.md` states the guarantees.

mod address;
mod agent;
mod counters;
mod delivery;
mod port;
mod qp;
mod qp_task;
mod send_path;
mod snoop;
mod thread;
mod trace;

pub use address::{Address, GSI_QKEY};
pub use agent::{
    Agent, Buffer, Ended, Growable, Handler, Kernel, Message, Outcome, Request, SendId,
};
pub(crate) use port::Service;
pub use rrdma_mgmt::{MadRegistration, Methods, Qp, Rmpp};
pub use snoop::{Direction, Directions, Endpoint, Snoop, SnoopRecord, Snooped, Snooper};

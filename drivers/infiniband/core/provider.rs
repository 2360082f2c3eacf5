// SPDX-License-Identifier: GPL-2.0

//! What a driver implements.
//!
//! The core validates every request against the device's limits and the verbs rules before a
//! provider sees it. It calls these methods, and drops the objects, in process context, unless a
//! method says otherwise. It drops all of them by the time the device's
//! [`Registration`](crate::registry::Registration) is gone.
//!
//! A device that has fast regions is for storage, so it must post, poll and arm in any context, a hard
//! interrupt included.
//!
//! An object that is made with [`UserData`] is for user space, which posts and polls through
//! shared memory. Any other is for the kernel, which uses the methods.

mod erased;
mod tuning;
mod user_data;

pub(crate) use erased::{ErasedCq, ErasedProvider};
pub use tuning::{Overrides, Parameter, Tuning, Values};
pub use user_data::UserData;
pub(crate) use user_data::{Mappings, MmapEntry};

use crate::{
    clock::Clock,
    keys::Domain,
    types::{
        CqEvent, Events, Filter, Notify, QpAttributes, QpCapacity, QpCounters, QpEvent, QpStatus,
        QpType, SendWork, Setting, SrqAttributes, SrqChange, SrqEvent, Traffic, Transition,
        WorkCompletion,
    },
};
use core::any::Any;
use kernel::{
    prelude::*,
    sync::{aref::ARef, Arc},
};
use rrdma_abstractions::net::{NetDevice, Rtnl};
use rrdma_mgmt::sma::Verdict;
use rrdma_transport::Sge;
use rrdma_wire::{mad::Mad, Gid, Qpn};

/// What a device says of itself while it runs.
pub trait Adapter: Send + Sync + 'static {
    /// The names of the driver's own counters.
    fn counter_names(&self) -> &[&CStr];

    /// Reads the counter that has that index among the names.
    fn counter(&self, port: u8, index: usize) -> u64;

    /// What kind the counter with that index is.
    fn counter_kind(&self, _port: u8, _index: usize) -> CounterKind {
        CounterKind::Port
    }

    /// Starts or stops a [`CounterKind::Optional`] one, which keeps its value.
    fn switch_counter(&self, _port: u8, _index: usize, _on: bool) {}

    /// Reads the counters that every port has.
    fn port_counters(&self, port: u8) -> PortCounters;

    /// The clock that stamps its completions, if it has one. Must not sleep.
    fn clock(&self) -> Option<&dyn Clock> {
        None
    }

    /// What `rrdma dev` shows and sets.
    fn settings(&self) -> &[Setting];

    /// What `rrdma cc` shows and sets, if the device controls congestion.
    fn congestion(&self) -> Option<&Tuning> {
        None
    }

    /// The agent that configures its InfiniBand ports, if it has any.
    fn subnet_agent(&self) -> Option<&dyn SubnetAgent> {
        None
    }

    /// Tells a link which network devices its GIDs are from: its own, then those stacked on it,
    /// each after the one below. It comes again after any change to them or to their addresses,
    /// and if it fails. A reference to one must go when that is no longer listed. The list is empty
    /// once the link's own has gone, which can be long before the link does.
    fn set_interfaces(&self, _rtnl: &Rtnl, _interfaces: &[ARef<NetDevice>]) -> Result {
        Ok(())
    }

    /// Tells user space of a new address handle. `number` is not 0.
    fn describe_ah(&self, _number: u32, _user: &mut UserData<'_>) -> Result {
        Ok(())
    }
}

/// One device, as its driver sees it.
pub trait Provider: Adapter {
    /// The driver's completion queue.
    type Cq: CompletionQueue;
    /// The driver's queue pair.
    type Qp: QueuePair;

    /// Makes a completion queue.
    fn create_cq(&self, init: CqInit, user: Option<&mut UserData<'_>>) -> Result<Self::Cq>;

    /// Makes a queue pair in the reset state. A type that it lacks gives `EOPNOTSUPP`.
    ///
    /// The MAD layer makes one [`QpType::Gsi`] for each port, and one [`QpType::Smi`] for each
    /// InfiniBand port, before the device is shown to anyone else.
    fn create_qp(
        &self,
        init: QpInit<'_, Self::Cq>,
        user: Option<&mut UserData<'_>>,
    ) -> Result<Self::Qp>;

    /// Makes a shared receive queue, with no limit set.
    fn create_srq(
        &self,
        _init: SrqInit<'_>,
        _user: Option<&mut UserData<'_>>,
    ) -> Result<KBox<dyn SharedReceiveQueue>> {
        Err(EOPNOTSUPP)
    }
}

/// The subnet management and performance agents of a device's ports.
pub trait SubnetAgent {
    /// Handles a valid MAD whose route ends at `port`. Changes are reported through
    /// [`Port::set_status`](crate::device::Port::set_status).
    fn process(&self, port: u8, request: &Mad, answer: &mut Mad) -> Verdict;

    /// Sets the capability that says that a subnet manager runs on `port`.
    fn set_is_sm(&self, port: u8, is_sm: bool);

    /// The NodeDescription that it starts with, padded with zeros.
    fn description(&self) -> [u8; 64];

    /// Sets the NodeDescription that it answers with.
    fn set_description(&self, description: &[u8]);
}

/// What a completion queue is made from.
pub struct CqInit {
    /// The least number of completions that it must hold.
    pub entries: u32,
    /// Whether each gets the time of [`Adapter::clock`], which then exists.
    pub stamped: bool,
    /// Where its events go.
    pub events: Events<CqEvent>,
}

/// What a queue pair is made from.
pub struct QpInit<'a, Cq: ?Sized> {
    /// Its transport.
    pub kind: QpType,
    /// The port of a QP0 or QP1. Any other is given its port when it is modified.
    pub port: u8,
    /// The memory and the address handles that it may use.
    pub domain: &'a Arc<Domain>,
    /// Where its sends complete.
    pub send_cq: &'a Cq,
    /// Where its receives complete.
    pub recv_cq: &'a Cq,
    /// Where its receives come from, if it is to have no receive queue of its own.
    pub srq: Option<&'a dyn SharedReceiveQueue>,
    /// The number of an XRC target's domain. Such a QP takes its receives, its completion queue and
    /// its keys from the SRQ that each request names, and has no use for those here.
    pub xrcd: Option<u32>,
    /// The least that its queues must hold.
    pub capacity: QpCapacity,
    /// Whether every send makes a completion.
    pub signal_all: bool,
    /// Where its asynchronous events go.
    pub events: Events<QpEvent>,
}

/// What a shared receive queue is made from.
pub struct SrqInit<'a> {
    /// The memory that its receives may use.
    pub domain: &'a Arc<Domain>,
    /// The least number of receives that it must hold.
    pub receives: u32,
    /// The least number of scatter entries that each must hold.
    pub sges: u32,
    /// Where its asynchronous events go.
    pub events: Events<SrqEvent>,
    /// For XRC, the number of its domain, and the [`Provider::Cq`] where its receives complete.
    pub xrc: Option<(u32, &'a dyn Any)>,
}

/// A driver's shared receive queue. Its queue pairs may outlive it, and must tolerate that.
pub trait SharedReceiveQueue: Send + Sync + 'static {
    /// Lets the driver find its own type again in a [`QpInit`].
    fn as_any(&self) -> &dyn Any;

    /// What XRC requests name it by.
    fn number(&self) -> u32 {
        0
    }

    /// What it really holds, and its limit.
    fn attributes(&self) -> SrqAttributes;

    /// Adds to a queue for the kernel: `ENOSPC` if it is full. Called in any context.
    fn post_receive(&self, id: u64, sges: &[Sge]) -> Result;

    /// Applies all of a change, or none of it. `EINVAL` if more is posted than the new size, or
    /// if the limit is above the size. Calls do not overlap.
    fn modify(&self, change: SrqChange, user: &mut UserData<'_>) -> Result;
}

/// A driver's completion queue. Its queue pairs may outlive it, and must tolerate that.
pub trait CompletionQueue: Send + Sync + 'static {
    /// How many completions it holds.
    fn capacity(&self) -> u32;

    /// Asks for one [`CqEvent::Completion`], at the next completion of that kind. Must not sleep.
    fn arm(&self, notify: Notify);

    /// Takes the oldest completion of a queue for the kernel. Must not sleep.
    fn poll(&self) -> Option<WorkCompletion>;

    /// How many completions a queue for the kernel has for `poll`. Must not sleep.
    fn backlog(&self) -> u32;

    /// Makes a queue for user space hold at least `entries`, and keeps what it holds. `EINVAL` if
    /// that is more. Changes nothing if it fails. Calls do not overlap.
    fn resize(&self, _entries: u32, _user: &mut UserData<'_>) -> Result {
        Err(EOPNOTSUPP)
    }
}

/// A driver's queue pair. Once it is dropped it touches no memory and raises no event.
pub trait QueuePair: Send + Sync + 'static {
    /// Its number.
    fn number(&self) -> Qpn;

    /// What its queues really hold.
    fn capacity(&self) -> QpCapacity;

    /// What changes as it runs.
    fn status(&self) -> QpStatus;

    /// Makes a legal transition, after which all of `attributes` apply. Changes nothing if it
    /// fails. Calls do not overlap, but the QP may have entered the error state by itself.
    fn modify(&self, transition: Transition, attributes: &QpAttributes) -> Result;

    /// Adds to the send queue of a QP for the kernel: `ENOSPC` if it is full, `EINVAL` before the
    /// QP has been ready to send. Must not sleep.
    fn post_send(&self, work: &SendWork<'_>) -> Result;

    /// Likewise for a chain, of which it takes none after the first error.
    fn post_sends(&self, chain: &mut dyn Iterator<Item = Result<SendWork<'_>>>) -> Result {
        for work in chain {
            self.post_send(&work?)?;
        }
        Ok(())
    }

    /// Likewise for the receive queue, which takes work from the INIT state on.
    fn post_receive(&self, id: u64, sges: &[Sge]) -> Result;

    /// Whether a QP in the error state has completed all that was posted to it.
    fn is_flushed(&self) -> bool {
        true
    }

    /// Has a UD QP receive what is sent to a multicast group, if it does not already.
    fn attach(&self, _group: Gid) -> Result {
        Err(EOPNOTSUPP)
    }

    /// Undoes that. `EINVAL` if the QP is not attached to the group.
    fn detach(&self, _group: Gid) -> Result {
        Err(EINVAL)
    }

    /// Whether it is attached to any group.
    fn is_attached(&self) -> bool {
        false
    }

    /// Its own settings of [`Adapter::congestion`], if those apply to it.
    fn overrides(&self) -> Option<&Overrides> {
        None
    }

    /// A setting of congestion control has changed, at any scope.
    fn retune(&self) {}

    /// Gives `add` the names and values that `rdma -dd resource show qp` is to show.
    fn details(&self, _add: &mut dyn FnMut(&CStr, &CStr) -> Result) -> Result {
        Ok(())
    }

    /// Has it add to `counters` whatever it adds to its port's, in place of any earlier ones.
    fn count_in(&self, _counters: Option<Arc<QpCounters>>) {}

    /// Starts to count the packets that match `filter`. `ENOMEM` if it has too many flows.
    fn add_flow(&self, _id: u32, _filter: &Filter) -> Result {
        Err(EOPNOTSUPP)
    }

    /// What a flow has counted, which includes the packets of all completed work.
    fn read_flow(&self, _id: u32) -> Traffic {
        Traffic::default()
    }

    /// Reads a flow for the last time.
    fn remove_flow(&self, _id: u32) -> Traffic {
        Traffic::default()
    }

    /// User space has added to the send queue.
    fn doorbell(&self) -> Result {
        Err(EOPNOTSUPP)
    }
}

/// What there is to know about one of a driver's own counters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CounterKind {
    /// It is of the port as a whole.
    Port,
    /// It is kept for groups of queue pairs as well: see [`QueuePair::count_in`].
    Qp,
    /// Likewise, but it counts only while an administrator has it on.
    Optional {
        /// Whether it does now.
        is_on: bool,
    },
}

/// The counters that InfiniBand defines for a port's traffic, as far as software has them.
#[derive(Clone, Copy, Default)]
pub struct PortCounters {
    /// Packets sent.
    pub sent_packets: u64,
    /// Their bytes.
    pub sent_bytes: u64,
    /// Packets that could not be sent.
    pub send_discards: u64,
    /// Packets received.
    pub received_packets: u64,
    /// Their bytes.
    pub received_bytes: u64,
    /// Packets that arrived damaged.
    pub receive_errors: u64,
}

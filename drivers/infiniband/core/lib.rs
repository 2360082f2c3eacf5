// SPDX-License-Identifier: GPL-2.0

//! The RDMA core: devices, the verbs objects, and the interfaces that user space reaches them by.
//!
//! It is loaded instead of the C `ib_core`. A driver implements [`provider::Provider`] and holds a
//! [`registry::Registration`], directly or through a [`link::LinkType`]. Kernel code learns of
//! devices as a [`registry::Client`], and uses them through a [`verbs::Consumer`], a
//! [`cma::CmId`], an [`sa::SaClient`], a [`mad::Agent`] or a [`mad::Snoop`].
//!
//! Comments cite volume 1 of the InfiniBand Architecture Specification by clause, as "IBTA 10.3.1"
//! or "A17.5.6" for an annex, or by compliance statement, as "C10-72" or "o10-37.2.30".
//!
//! # Layers
//!
//! The modules are declared below from the top down, and each uses only those after it.
//! `tools/lint/layers.toml` has the same list, for `make lint` to check.
//!
//! # Contexts
//!
//! On a device that has fast regions, posting, polling, arming, [`FastMr::map`] and [`CmId::notify`] can be called from a
//! hard interrupt, and with interrupts off. Nothing else can.
//!
//! | Call | From a softirq, or under a spinlock | Under the RTNL |
//! |---|---|---|
//! | Those just named | Yes | Yes |
//! | [`Mr::read`], [`Mr::write`], [`Device::now`], dropping a [`mad::Snoop`] | Yes | Yes |
//! | The requests of an [`sa::SaClient`], which can also be made with interrupts off | Yes | Yes |
//! | Reading a [`Device`] or a [`Port`]; making and modifying verbs objects | No | Yes |
//! | Dropping verbs objects, [`Qp::drain`], the rest of [`mad`], all of [`cma`] | No | No |
//! | Making or dropping a registration of a device, a client or a link type | No | No |
//!
//! | Callback | Runs in | May sleep | Must not |
//! |---|---|---|---|
//! | [`verbs::Listener`] | A softirq or the poster's thread, maybe under a QP's lock | No | Call the verbs |
//! | [`verbs::CompletionHandler`] | Its CQ's [`verbs::PollContext`] | In a thread | Drain or drop that CQ |
//! | [`mad::Snooper`] | The MAD layer's thread, under a spinlock | No | |
//! | [`mad::Handler`] | The MAD layer's thread | Yes | |
//! | [`sa::PathHandler`], [`sa::MemberHandler`] | A workqueue, one call at a time for a port | Yes | Flush that port's client |
//! | [`cma::Handler`] | A workqueue, one call at a time for an ID | Yes | Drop an ID whose handler is dropping its own |
//! | [`device::EventHandler`], [`Client::event`] | A workqueue, or whoever changes the device | Yes | Subscribe to that device, or unsubscribe |
//! | [`Client::add`], [`Client::remove`] | Whoever registers or unregisters | Yes | Register or unregister |
//!
//! # Lock order
//!
//! 1. The link drivers, whose lock covers making and deleting links; or a snoop stream's attachment.
//! 2. The registry's clients, whose lock covers every change of devices and clients.
//! 3. A port's event handlers, then a device's; or the handlers of a port's SA client.
//! 4. A context's objects, a `umad` file's agents, the CM's table, the sysfs tree, or a device's
//!    description.
//! 5. The MAD layer's callbacks, then a management QP's task.
//! 6. A device's resource tracking.
//! 7. A QP's attributes, then a device's groups of QPs; or a flow's meter.
//! 8. The RTNL, then a network device's own lock, then the list of links.
//! 9. The provider's own locks, a context's mappings, a receive list of `umad` or of the CM, or the
//!    registry's devices.
//! 10. A port's state, a device's home, or a table of minors or of client data.
//! 11. A fast region, an event queue, or a list of snoopers and then a stream's buffer.
//! 12. The journal of events, or the rules of fault injection.
//!
//! User memory is never touched under any of them, so a process that stalls in a page fault
//! cannot hold up another.
//!
//! [`FastMr::map`]: verbs::FastMr::map
//! [`CmId::notify`]: cma::CmId::notify
//! [`Qp::drain`]: verbs::Qp::drain
//! [`Mr::read`]: verbs::Mr::read
//! [`Mr::write`]: verbs::Mr::write
//! [`Device`]: device::Device
//! [`Device::now`]: device::Device::now
//! [`Port`]: device::Port
//! [`Client::add`]: registry::Client::add
//! [`Client::remove`]: registry::Client::remove
//! [`Client::event`]: registry::Client::event

mod uapi;

pub mod cma;

mod cm;

pub mod sa;

pub mod link;
pub mod mad;

pub mod registry;
pub mod verbs;

pub mod device;

mod restrack;

pub mod provider;

mod keys;

pub mod faults;

pub mod reasons;

mod types;

pub mod clock;
pub mod ids;

use kernel::prelude::*;
use rrdma_abstractions::{netlink::Protocol, sync::Publication};

module! {
    type: Core,
    name: "rrdma_core",
    authors: ["The rrdma developers"],
    description: "RDMA core in Rust, in place of ib_core",
    license: "GPL",
    // The kernel asks for this when a `NETLINK_RDMA` socket is opened.
    alias: ["net-pf-16-proto-20"],
    imports_ns: ["DMA_BUF"],
}

/// A module that calls this depends on this one. It does nothing else.
#[inline(never)]
pub fn require() {}

const THIS_MODULE: &ThisModule = kernel::module::this_module::<Core>();

/// The fields go in the reverse order of their creation.
struct Core {
    _uapi: uapi::Service,
    _cma: cma::Service,
    _sa: sa::Service,
    _mad: mad::Service,
    _links: link::Service,
    _registry: Publication<registry::Registry>,
    _polling: Publication<verbs::PollingQueues>,
    _faults: Publication<verbs::Faults>,
    _rules: Publication<faults::Rules>,
    _journal: Publication<reasons::Journal>,
    _netlink: Protocol<uapi::Nldev>,
}

impl kernel::Module for Core {
    fn init(_: &'static ThisModule) -> Result<Self> {
        // Of all that the two stacks would both own, only this can be tried for without a warning.
        let netlink = Protocol::register().inspect_err(|&error| {
            if error == EEXIST {
                pr_err!("NETLINK_RDMA is taken, or memory is short: if the C ib_core is loaded, unload it first\n");
            }
        })?;
        Ok(Self {
            _journal: reasons::Journal::publish()?,
            _rules: faults::Rules::publish()?,
            _faults: verbs::Faults::publish()?,
            _polling: verbs::PollingQueues::publish()?,
            _registry: registry::Registry::publish()?,
            _links: link::Service::new()?,
            // These register clients, each of which uses those before it.
            _mad: mad::Service::new()?,
            _sa: sa::Service::new()?,
            _cma: cma::Service::new()?,
            _uapi: uapi::Service::new()?,
            _netlink: netlink,
        })
    }
}

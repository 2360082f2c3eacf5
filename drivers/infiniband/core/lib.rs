// SPDX-License-Identifier: GPL-2.0

//! The RDMA core: devices, the verbs objects, and the interfaces that user space reaches them by.
//!
//! It is loaded instead of the C `ib_core`. A driver implements [`provider::Provider`] and
//! registers a [`device::Device`], directly or through a [`link::LinkType`]. Kernel code uses a
//! device through a [`verbs::Consumer`], a [`mad::Agent`] or a [`mad::Snoop`].
//!
//! # Lock order
//!
//! 1. The link drivers, whose lock covers making and deleting links; or a snoop stream's attachment.
//! 2. The registry's devices.
//! 3. A port's audience, then a device's clients.
//! 4. A context's objects, a `umad` file's agents, the CM's table, or a device's description.
//! 5. The MAD layer's callbacks, then a management QP's service.
//! 6. A device's trackers.
//! 7. A QP's attributes, then a device's groups of QPs; or a flow's meter.
//! 8. The RTNL, then a network device's own lock, then the list of links.
//! 9. The provider's own locks, a context's mappings, or the inbox of a `umad` file or of the CM.
//! 10. A port's state.
//! 11. An event queue, or a list of snoopers and then a stream's buffer.
//!
//! User memory is never touched under any of them, so a process that stalls in a page fault
//! cannot hold up another.

pub mod clock;
mod cm;
pub mod device;
pub mod ids;
pub mod link;
pub mod mad;
mod nldev;
pub mod provider;
mod registry;
mod settings;
mod sysfs;
mod ucma;
mod umad;
mod user;
mod uverbs;
pub mod verbs;

pub use registry::delete_links_of;

use kernel::prelude::*;
use rrdma_abstractions::{
    netlink::{Family, Protocol},
    sync::Publication,
};

module! {
    type: Core,
    name: "rrdma_core",
    authors: ["The rrdma developers"],
    description: "RDMA core in Rust, in place of ib_core",
    license: "GPL",
    // The kernel asks for this when a `NETLINK_RDMA` socket is opened.
    alias: ["net-pf-16-proto-20"],
}

/// A module that calls this depends on this one. It does nothing else.
#[inline(never)]
pub fn require() {}

const THIS_MODULE: &ThisModule = kernel::module::this_module::<Core>();

/// The fields go in the reverse order of their creation.
struct Core {
    _settings: Family<settings::Settings>,
    _watcher: link::Watcher,
    _registry: Publication<registry::Registry>,
    _netlink: Protocol<nldev::Nldev>,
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
            _registry: registry::Registry::publish()?,
            _watcher: link::Watcher::new()?,
            _settings: settings::Settings::register()?,
            _netlink: netlink,
        })
    }
}

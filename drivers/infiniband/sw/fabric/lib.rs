// SPDX-License-Identifier: GPL-2.0

//! A whole InfiniBand subnet in software, some of whose adapters are devices.
//!
//! `rrdma_subnet` has the nodes, their agents and the forwarding. This crate makes that a link layer
//! for `rrdma_softhca`, and loads one subnet for `rrdma fabric`. Other modules can have a [`Fabric`]
//! of their own.
//!
//! A packet crosses all switches in the call that sends it, and then waits in the inbox of its last
//! port. A softirq takes it from there, so no QP's lock is ever taken under another's.
//!
//! # Lock order
//!
//! 1. The loaded subnet, then the core's registry.
//! 2. The publishing of port states, or a QP's task.
//! 3. The subnet.
//! 4. An inbox.

mod batch;
mod device;
mod fabric;
mod inbox;
mod link_layer;
mod losses;
mod memory;
mod netlink;
mod network;
mod receive;
mod status;
mod transmit;

pub use device::Attachment;
pub use fabric::{refusal, Builder, Fabric};
pub use memory::Memory;

use kernel::prelude::*;

module! {
    type: Module,
    name: "rrdma_fabric",
    authors: ["The rrdma developers"],
    description: "An InfiniBand subnet in software",
    license: "GPL",
    // The kernel asks for this when `rrdma fabric` looks the family up.
    alias: ["net-pf-16-proto-16-family-rrdma_fabric"],
}

struct Module {
    _netlink: netlink::Service,
}

impl kernel::Module for Module {
    fn init(_: &'static ThisModule) -> Result<Self> {
        netlink::Service::new().map(|_netlink| Self { _netlink })
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The interfaces to user space. Each owns its class and its minors.

mod minors;
mod nldev;
mod settings;
mod sysfs;
mod ucma;
mod umad;
mod user;
mod uverbs;

pub(crate) use nldev::Nldev;

use crate::registry::ClientRegistration;
use kernel::prelude::*;
use rrdma_abstractions::netlink::Family;

/// Keeps the interfaces open. The fields go in the reverse order of their creation.
pub(crate) struct Service {
    _settings: Family<settings::Settings>,
    _monitor: ClientRegistration<nldev::Monitor>,
    _ucma: ucma::Service,
    _uverbs: uverbs::Service,
    _umad: umad::Service,
    _sysfs: sysfs::Service,
}

impl Service {
    /// A device is added to the clients in this order. So udev finds its directory when it hears
    /// of a node, and whoever hears of it from `rdma monitor` finds both.
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            _sysfs: sysfs::Service::new()?,
            _umad: umad::Service::new()?,
            _uverbs: uverbs::Service::new()?,
            _ucma: ucma::Service::new()?,
            _monitor: nldev::Monitor::register()?,
            _settings: settings::Settings::register()?,
        })
    }
}

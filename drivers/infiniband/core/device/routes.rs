// SPDX-License-Identifier: GPL-2.0

//! Where the kernel's routes lead from a link's port.
//!
//! Each method starts from one of its GIDs, and the interface that has that.

use super::Port;
use kernel::prelude::*;
use rrdma_abstractions::net::{NamespaceTag, Route, RouteKey};
use rrdma_wire::{Gid, UDP_PORT};

fn route(namespace: &NamespaceTag, interface: u32, from: Gid, to: Gid) -> Result<Route> {
    let key = RouteKey {
        interface,
        source: (from.to_ip(), 0).into(),
        destination: (to.to_ip(), UDP_PORT).into(),
        traffic_class: 0,
    };
    Route::find(namespace, &key)
}

impl Port {
    /// Whether `to` is the port itself. That it is in the GID table does not say so: its interface
    /// may be in another VRF, or be another link for a link-local address.
    pub(crate) fn is_own(&self, interface: u32, from: Gid, to: Gid) -> bool {
        let is_on = |interface| {
            self.find_entry(|entry| (entry.gid, entry.interface) == (to, interface))
                .is_some()
        };
        let is_listed = self.find_gid(&to).is_some();
        let (true, Some(namespace)) = (is_listed, &self.namespace) else {
            return is_listed;
        };
        // An address has no route while its interface is down, or while it is tentative.
        is_on(interface)
            || route(namespace, interface, from, to)
                .is_ok_and(|route| route.is_local() && is_on(route.interface()))
    }

    /// Whether packets for `to` can leave at once. If not, the kernel is asking for their next hop.
    pub(crate) fn probe(&self, interface: u32, from: Gid, to: Gid) -> Result<bool> {
        let Some(namespace) = self.namespace.as_ref().filter(|_| !to.is_multicast()) else {
            return Ok(true);
        };
        let route = route(namespace, interface, from, to)?;
        Ok(route.is_local() || route.neighbour().ok_or(ENOBUFS)?.probe())
    }
}

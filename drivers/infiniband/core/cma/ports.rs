// SPDX-License-Identifier: GPL-2.0

//! The ports that the CM runs on, and choosing one by its addresses.

use crate::{
    cm::{CmPort, PathRecord},
    device::{Device, GidEntry, Port, PortState},
};
use core::net::{IpAddr, SocketAddr, SocketAddrV6};
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::Arc,
};
use rrdma_abstractions::net::{Namespace, NamespaceTag};
use rrdma_wire::Gid;

/// The id of the namespace of a port's network device.
pub(super) fn namespace_of(port: &Port) -> Option<usize> {
    port.namespace.as_ref().map(NamespaceTag::id)
}

/// One of a port's addresses.
#[derive(Clone)]
pub(crate) struct LocalAddress {
    pub(super) cm: Arc<CmPort>,
    pub(crate) gid: Gid,
    pub(super) interface: u32,
}

impl LocalAddress {
    fn find(cm: &Arc<CmPort>, wanted: impl Fn(&GidEntry) -> bool) -> Option<Self> {
        let (_, GidEntry { gid, interface, .. }) = cm.port.find_entry(wanted)?;
        let cm = cm.clone();
        Some(Self { cm, gid, interface })
    }

    pub(crate) fn device(&self) -> &Arc<Device> {
        &self.cm.device
    }

    pub(crate) fn port(&self) -> &Port {
        &self.cm.port
    }

    pub(super) fn path_to(&self, destination: Gid) -> PathRecord {
        PathRecord::on_ethernet(self.port(), (self.gid, self.interface), destination)
    }

    /// A link-local address gets this interface as its scope.
    pub(super) fn socket_address(&self, ip: IpAddr, port: u16) -> SocketAddr {
        match ip {
            IpAddr::V6(ip) if ip.is_unicast_link_local() => {
                SocketAddrV6::new(ip, port, 0, self.interface).into()
            }
            _ => SocketAddr::new(ip, port),
        }
    }
}

/// The ports, by namespace and then by the index of their device.
#[derive(Default)]
pub(super) struct Ports(RBTree<(usize, u32), Arc<CmPort>>);

impl Ports {
    pub(super) fn add(&mut self, cm: &Arc<CmPort>) -> Result {
        let key = (namespace_of(&cm.port).ok_or(EINVAL)?, cm.device.index());
        self.0
            .insert(RBTreeNodeReservation::new(GFP_KERNEL)?.into_node(key, cm.clone()));
        Ok(())
    }

    pub(super) fn remove(&mut self, cm: &CmPort) {
        if let Some(namespace) = namespace_of(&cm.port) {
            self.0.remove(&(namespace, cm.device.index()));
        }
    }

    pub(super) fn get(&self, namespace: usize, device: u32) -> Option<&Arc<CmPort>> {
        self.0.get(&(namespace, device))
    }

    /// Looks at every port, which is good enough for `rdma resource`.
    pub(super) fn namespace_of(&self, device: u32) -> Option<usize> {
        self.0.keys().find(|key| key.1 == device).map(|key| key.0)
    }

    fn within<'a>(&'a self, namespace: &'a Namespace) -> impl Iterator<Item = &'a Arc<CmPort>> {
        let is_visible = |cm: &&Arc<CmPort>| cm.device.is_visible_from(namespace.id());
        let namespace = namespace.id();
        let from = move |device| {
            let key = *self.0.cursor_lower_bound(&(namespace, device))?.current().0;
            self.get(namespace, key.1).filter(|_| key.0 == namespace)
        };
        core::iter::successors(from(0), move |last| {
            from(last.device.index().checked_add(1)?)
        })
        .filter(is_visible)
    }

    /// The port that has an address on an interface, or on any if that is 0.
    pub(super) fn with_address(
        &self,
        namespace: &Namespace,
        ip: IpAddr,
        interface: u32,
    ) -> Option<LocalAddress> {
        let gid = Gid::from_ip(ip);
        let is_it =
            |entry: &GidEntry| entry.gid == gid && [0, entry.interface].contains(&interface);
        self.within(namespace)
            .find_map(|cm| LocalAddress::find(cm, is_it))
    }

    /// Some address of some active port.
    pub(super) fn any(&self, namespace: &Namespace) -> Option<LocalAddress> {
        let mut active =
            (self.within(namespace)).filter(|cm| cm.port.status().state == PortState::Active);
        active.find_map(|cm| LocalAddress::find(cm, |_| true))
    }
}

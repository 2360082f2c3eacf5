// SPDX-License-Identifier: GPL-2.0

//! The ports that the CM runs on, and choosing one by its addresses.

use crate::{
    cm::{CmPort, PathRecord},
    device::{Device, GidEntry, Port, PortState, DEFAULT_PKEY},
};
use core::net::{IpAddr, SocketAddr, SocketAddrV6};
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::Arc,
};
use rrdma_abstractions::net::{Namespace, NamespaceTag, NetDevice};
use rrdma_wire::Gid;

/// In place of a namespace: an InfiniBand port serves each one that has an IPoIB interface on it.
const INFINIBAND: usize = 0;

/// A port's namespace, the index of its device, and its number.
pub(super) type PortKey = (usize, u32, u8);

/// The id of the namespace of a port's network device.
pub(super) fn namespace_of(port: &Port) -> Option<usize> {
    port.namespace.as_ref().map(NamespaceTag::id)
}

pub(super) fn key_of(device: &Device, port: &Port) -> Option<PortKey> {
    let namespace = namespace_of(port).or((!port.is_roce()).then_some(INFINIBAND))?;
    Some((namespace, device.index(), port.number()))
}

pub(super) fn has_address(interface: &NetDevice, ip: IpAddr) -> bool {
    let mut has_it = false;
    interface.for_each_address(|own| has_it |= own == ip);
    has_it
}

/// One of a port's addresses.
#[derive(Clone)]
pub(crate) struct LocalAddress {
    pub(super) cm: Arc<CmPort>,
    pub(crate) gid: Gid,
    /// That of the GID, or of the IPoIB interface if there is one.
    pub(super) ip: IpAddr,
    /// The interface that has `ip`, or 0.
    pub(super) interface: u32,
    pub(crate) pkey: u16,
}

impl LocalAddress {
    pub(super) fn new(cm: &Arc<CmPort>, (gid, interface): (Gid, u32), pkey: u16) -> Self {
        let (cm, ip) = (cm.clone(), gid.to_ip());
        Self {
            cm,
            gid,
            ip,
            interface,
            pkey,
        }
    }

    fn find(cm: &Arc<CmPort>, wanted: impl Fn(&GidEntry) -> bool) -> Option<Self> {
        let (_, GidEntry { gid, interface, .. }) = cm.port.find_entry(wanted)?;
        Some(Self::new(cm, (gid, interface), DEFAULT_PKEY))
    }

    /// The GID of an InfiniBand port, if that is in the partition.
    fn native(cm: &Arc<CmPort>, pkey: u16) -> Option<Self> {
        let status = cm.port.status();
        (status.find_pkey(pkey)).map(|_| Self::new(cm, (status.subnet().gid, 0), pkey))
    }

    pub(crate) fn device(&self) -> &Arc<Device> {
        &self.cm.device
    }

    pub(crate) fn port(&self) -> &Port {
        &self.cm.port
    }

    fn is_active(&self) -> bool {
        self.port().status().state == PortState::Active
    }

    pub(super) fn path_to(&self, destination: Gid) -> PathRecord {
        match self.port().is_roce() {
            true => PathRecord::on_ethernet(self.port(), (self.gid, self.interface), destination),
            false => PathRecord::unresolved(self.gid, destination, self.pkey),
        }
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

#[derive(Default)]
pub(super) struct Ports(RBTree<PortKey, Arc<CmPort>>);

impl Ports {
    pub(super) fn add(&mut self, cm: &Arc<CmPort>) -> Result {
        let key = key_of(&cm.device, &cm.port).ok_or(EINVAL)?;
        self.0
            .insert(RBTreeNodeReservation::new(GFP_KERNEL)?.into_node(key, cm.clone()));
        Ok(())
    }

    pub(super) fn remove(&mut self, cm: &CmPort) {
        if let Some(key) = key_of(&cm.device, &cm.port) {
            self.0.remove(&key);
        }
    }

    pub(super) fn get(&self, key: PortKey) -> Option<&Arc<CmPort>> {
        self.0.get(&key)
    }

    /// Looks at every port, which is good enough for `rdma resource`.
    pub(super) fn namespace_of(&self, device: u32) -> Option<usize> {
        let cm = self.0.values().find(|cm| cm.device.index() == device)?;
        Some(namespace_of(&cm.port).unwrap_or_else(|| cm.device.home().id()))
    }

    fn within(&self, namespace: usize) -> impl Iterator<Item = &Arc<CmPort>> {
        let from = move |device, port| {
            let key = *self
                .0
                .cursor_lower_bound(&(namespace, device, port))?
                .current()
                .0;
            self.get(key).filter(|_| key.0 == namespace)
        };
        core::iter::successors(from(0, 0), move |last| {
            from(last.device.index(), last.port.number().checked_add(1)?)
        })
    }

    /// Those of a kind that a namespace can see.
    fn visible<'a>(
        &'a self,
        kind: usize,
        to: &'a Namespace,
    ) -> impl Iterator<Item = &'a Arc<CmPort>> {
        (self.within(kind)).filter(|cm| cm.device.is_visible_from(to.id()))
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
        (self.visible(namespace.id(), namespace))
            .find_map(|cm| LocalAddress::find(cm, is_it))
            .or_else(|| self.with_ipoib_address(namespace, ip, interface))
    }

    fn with_ipoib_address(
        &self,
        namespace: &Namespace,
        ip: IpAddr,
        interface: u32,
    ) -> Option<LocalAddress> {
        self.within(INFINIBAND).next()?;
        let ipoib = namespace.find_ipoib(|netdev, ipoib| {
            [0, ipoib.interface].contains(&interface) && has_address(netdev, ip)
        })?;
        let (interface, port) = (
            ipoib.interface,
            self.with_gid(namespace, Gid(ipoib.gid), ipoib.pkey)?,
        );
        Some(LocalAddress {
            ip,
            interface,
            ..port
        })
    }

    fn natives<'a>(
        &'a self,
        namespace: &'a Namespace,
        pkey: u16,
    ) -> impl Iterator<Item = LocalAddress> + 'a {
        (self.visible(INFINIBAND, namespace)).filter_map(move |cm| LocalAddress::native(cm, pkey))
    }

    /// The InfiniBand port that has a GID.
    pub(super) fn with_gid(
        &self,
        namespace: &Namespace,
        gid: Gid,
        pkey: u16,
    ) -> Option<LocalAddress> {
        self.natives(namespace, pkey).find(|port| port.gid == gid)
    }

    /// That, or else an active one: in the same subnet, unless the GID is no port's.
    pub(super) fn toward_gid(
        &self,
        namespace: &Namespace,
        gid: Gid,
        pkey: u16,
    ) -> Option<LocalAddress> {
        let is_near = |port: &LocalAddress| {
            gid.is_multicast()
                || gid.to_ip().is_loopback()
                || port.gid.0.first_chunk::<8>() == gid.0.first_chunk()
        };
        (self.with_gid(namespace, gid, pkey)).or_else(|| {
            self.natives(namespace, pkey)
                .find(|port| port.is_active() && is_near(port))
        })
    }

    /// A port of an InfiniBand device, whoever can see that: the one with `gid`, or the first.
    pub(super) fn of_device(
        &self,
        device: &Device,
        gid: Option<Gid>,
        pkey: u16,
    ) -> Option<LocalAddress> {
        let is_it = |port: &&Arc<Port>| gid.is_none_or(|gid| port.find_gid(&gid).is_some());
        let port = device.ports().iter().find(is_it)?;
        let cm = self.get((INFINIBAND, device.index(), port.number()))?;
        Some(LocalAddress::new(cm, (port.status().subnet().gid, 0), pkey))
    }

    /// Some address of some active port of the namespace's own.
    pub(super) fn any(&self, namespace: &Namespace) -> Option<LocalAddress> {
        let links = self.visible(namespace.id(), namespace);
        let is_home = |port: &LocalAddress| port.device().home().id() == namespace.id();
        let links = links.filter_map(|cm| LocalAddress::find(cm, |_| true));
        Iterator::chain(links, self.natives(namespace, DEFAULT_PKEY).filter(is_home))
            .find(LocalAddress::is_active)
    }
}

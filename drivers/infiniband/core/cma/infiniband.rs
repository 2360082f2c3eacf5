// SPDX-License-Identifier: GPL-2.0

//! Addresses on InfiniBand, where a port's IP addresses are those of its IPoIB interfaces.

use super::{
    bind::MAX_BACKLOG,
    incoming::Wanted,
    index::Key,
    ports::{has_address, LocalAddress},
    Handle, IdState, PathRecord, Table,
};
use crate::device::{Device, DEFAULT_PKEY};
use core::net::{IpAddr, SocketAddr};
use kernel::prelude::*;
use rrdma_abstractions::net::{Ipoib, Namespace, NamespaceTag, Route, RouteKey};
use rrdma_mgmt::cm;
use rrdma_wire::{
    mad::cm::{IpHeader, ServiceId},
    Gid,
};

/// The part of a P_Key that names the partition.
const PARTITION: u16 = 0x7fff;

fn route(namespace: &Namespace, interface: u32, from: IpAddr, to: IpAddr) -> Result<Route> {
    let key = RouteKey {
        interface,
        source: (from, 0).into(),
        destination: (to, 0).into(),
        traffic_class: 0,
    };
    Route::find(&NamespaceTag::new(namespace), &key)
}

impl LocalAddress {
    /// The GID behind an IP address. `None` while the kernel is asking for it.
    pub(super) fn ipoib_neighbour(&self, namespace: &Namespace, ip: IpAddr) -> Result<Option<Gid>> {
        let route = route(namespace, self.interface, self.ip, ip)?;
        if route.is_local() {
            let own = namespace.find_ipoib(|interface, _| has_address(interface, ip));
            return Ok(Some(Gid(own.ok_or(EHOSTUNREACH)?.gid)));
        }
        let neighbour = route.neighbour().ok_or(ENOBUFS)?;
        Ok(neighbour
            .probe()
            .then(|| neighbour.gid())
            .flatten()
            .map(Gid))
    }

    fn is_under(&self, ipoib: &Ipoib) -> bool {
        Gid(ipoib.gid) == self.gid && (ipoib.pkey ^ self.pkey) & PARTITION == 0
    }

    /// Whether a namespace may answer for this port and partition. That it can see the device is not
    /// enough: anybody can make a namespace, and has every port number in it.
    fn belongs_to(&self, namespace: &Namespace) -> bool {
        self.device().home().id() == namespace.id()
            || (namespace.find_ipoib(|_, ipoib| self.is_under(ipoib))).is_some()
    }

    /// The address that a request is for, if this port and partition have it in the namespace.
    /// Nothing proves the sender's, but there must be a way back to it.
    fn claimed_by(&self, header: &IpHeader, namespace: &Namespace) -> Option<Self> {
        let (ip, peer) = (header.destination, header.source.ip());
        let ipoib = namespace
            .find_ipoib(|interface, ipoib| self.is_under(ipoib) && has_address(interface, ip))?;
        let interface = ipoib.interface;
        route(namespace, interface, ip, peer).ok()?;
        Some(Self {
            ip,
            interface,
            ..self.clone()
        })
    }
}

impl Table {
    /// Finds who listens for a request that has reached an InfiniBand port. `sender` is the
    /// communication ID or the request ID in it.
    pub(super) fn infiniband_listener<'a>(
        &self,
        at: &LocalAddress,
        path: &PathRecord,
        (sender, service): (u32, ServiceId),
        private: &'a [u8],
    ) -> Option<Wanted<'a>> {
        let device = at.device();
        let by_gid = |listener, port| Wanted {
            listener,
            source: at.clone(),
            local: SocketAddr::new(at.ip, port),
            remote: SocketAddr::new(path.destination.to_ip(), 0),
            private,
        };
        if let Some(listener) = self.index.first(Key::Service(device.index(), service.0)) {
            return Some(by_gid(listener, 0));
        }
        let (space, port) = service.port()?;
        let listeners = |ip, is_native| {
            self.index.holders(space, port).filter_map(move |listener| {
                let id = self.get(listener).ok()?;
                let namespace = &id.creator().ok()?.namespace;
                (id.native.is_some() == is_native
                    && device.is_visible_from(namespace.id())
                    && id.listens_for(ip, device.index()))
                .then_some((listener, namespace))
            })
        };
        let by_ip = IpHeader::parse(private).and_then(|(header, private)| {
            let is_loopback = header.destination.is_loopback() || header.source.ip().is_loopback();
            listeners(header.destination, false).find_map(|(listener, namespace)| {
                let source = match is_loopback {
                    true => (self.is_sent_from(namespace, at, path, sender)).then(|| at.clone())?,
                    false => at.claimed_by(&header, namespace)?,
                };
                Some(Wanted {
                    listener,
                    local: source.socket_address(header.destination, port),
                    remote: source.socket_address(header.source.ip(), header.source.port()),
                    source,
                    private,
                })
            })
        });
        // Only then, since a listener by GID takes whatever is in the private data.
        by_ip.or_else(|| {
            let found = listeners(at.ip, true).find(|(_, namespace)| at.belongs_to(namespace));
            found.map(|(listener, _)| by_gid(listener, port))
        })
    }

    /// Whether the CM wrote a request's IP header, for an ID of that namespace on the same port. A
    /// sender by GID writes its own, and could claim the loopback address.
    fn is_sent_from(
        &self,
        namespace: &Namespace,
        at: &LocalAddress,
        path: &PathRecord,
        sender: u32,
    ) -> bool {
        let key = Key::Wire(path.key(at.device()), cm::Key::Local(sender));
        let id = self.index.first(key).and_then(|id| self.get(id).ok());
        let creator = id
            .filter(|id| id.native.is_none())
            .and_then(|id| id.creator().ok());
        path.source_lid == path.destination_lid
            && creator.is_some_and(|creator| creator.namespace.id() == namespace.id())
    }

    /// Has a new ID take the requests for a service on all ports of a device.
    pub(super) fn listen_for(
        &mut self,
        handle: Handle,
        device: &Device,
        service: ServiceId,
    ) -> Result {
        let source = self
            .ports
            .of_device(device, None, DEFAULT_PKEY)
            .ok_or(EOPNOTSUPP)?;
        if self
            .index
            .first(Key::Service(device.index(), service.0))
            .is_some()
        {
            return Err(EBUSY);
        }
        self.settle(
            handle,
            source,
            service,
            IdState::Listening { room: MAX_BACKLOG },
        )
    }

    /// Makes a new ID ready to connect to a service along a path.
    pub(super) fn set_path(
        &mut self,
        handle: Handle,
        device: &Device,
        path: PathRecord,
        service: ServiceId,
    ) -> Result {
        let source = self.ports.of_device(device, Some(path.source), path.pkey);
        self.settle(
            handle,
            source.ok_or(EINVAL)?,
            service,
            IdState::RouteResolved,
        )?;
        self.change(handle, |id| {
            (id.remote, id.path) = (Some((path.destination.to_ip(), 0).into()), Some(path));
            Ok(())
        })
    }

    fn settle(
        &mut self,
        handle: Handle,
        source: LocalAddress,
        service: ServiceId,
        state: IdState,
    ) -> Result {
        self.change(handle, |id| {
            let IdState::Idle = id.state else {
                return Err(EINVAL);
            };
            (id.native, id.local) = (Some(source.pkey), Some((source.ip, 0).into()));
            (id.state, id.service, id.source) = (state, Some(service), Some(source));
            Ok(())
        })
    }
}

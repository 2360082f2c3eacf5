// SPDX-License-Identifier: GPL-2.0

//! From a peer's IP address to a device and a path, by the kernel's routes and neighbours.

use super::{
    bind::scope,
    events::{Event, EventKind},
    ports::LocalAddress,
    Handle, Id, IdState, Table,
};
use crate::reasons::{errno, Why};
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use kernel::prelude::*;
use rrdma_abstractions::{
    deferred::now,
    net::{NamespaceTag, Route, RouteKey},
};
use rrdma_wire::{Gid, UDP_PORT};

const NS_PER_MS: u64 = 1_000_000;
const FIRST_PAUSE_NS: u64 = NS_PER_MS / 4;
const LONGEST_PAUSE_NS: u64 = 250 * NS_PER_MS;

/// Looks at the neighbour table at growing intervals. Programs rely on an error for a host that
/// is not there.
pub(crate) struct NeighbourProbe {
    pub(super) next: u64,
    pause: u64,
    give_up: u64,
    /// What the ID was bound to, and is again if this fails.
    before: (Option<SocketAddr>, Option<LocalAddress>),
}

fn unspecified(like: SocketAddr) -> IpAddr {
    match like {
        SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    }
}

impl Table {
    /// Binds to `local` first, if the ID is not bound yet. The outcome is an event.
    pub(crate) fn resolve_address(
        &mut self,
        handle: Handle,
        local: Option<SocketAddr>,
        mut remote: SocketAddr,
        timeout_ms: u32,
    ) -> Result {
        self.change(handle, |id| id.owner_mut()?.events.reserve())?;
        if matches!(self.get(handle)?.state, IdState::Idle) {
            self.bind(handle, local.unwrap_or((unspecified(remote), 0).into()))?;
        }
        let id = self.get(handle)?;
        let mut local = match (&id.state, id.local) {
            (IdState::Bound, Some(local)) if local.is_ipv4() == remote.is_ipv4() => local,
            _ => return Err(EINVAL),
        };
        if remote.ip().is_unspecified() {
            remote.set_ip(match remote {
                _ if id.source.is_some() => local.ip(),
                SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
            });
        }
        let source = self.source_towards(id, remote)?;
        self.change(handle, |id| {
            let Some(source) = source else {
                id.creator()?.explain(
                    None,
                    Why::CmNoDevice {
                        address: remote.ip(),
                    },
                );
                id.report(Event::new(EventKind::AddressError, ENODEV.to_errno()));
                return Ok(());
            };
            // No GID is a loopback address, so the device talks to itself by one that it has.
            let destination = match remote.ip() {
                ip if ip.is_loopback() => source.gid,
                ip => Gid::from_ip(ip),
            };
            if id.source.is_none() {
                local = match remote.ip().is_loopback() {
                    true => SocketAddr::new(remote.ip(), local.port()),
                    false => source.socket_address(source.gid.to_ip(), local.port()),
                };
            }
            (id.remote, id.path) = (Some(remote), Some(source.path_to(destination)));
            id.state = IdState::Probing(NeighbourProbe {
                next: 0,
                pause: FIRST_PAUSE_NS,
                give_up: now().saturating_add(u64::from(timeout_ms).saturating_mul(NS_PER_MS)),
                before: (id.local.replace(local), id.source.replace(source)),
            });
            id.probe()
        })
    }

    /// Fails if there is no route, and gives `None` if the route is not through an RDMA device.
    fn source_towards(&self, id: &Id, remote: SocketAddr) -> Result<Option<LocalAddress>> {
        let (namespace, ip) = (&id.creator()?.namespace, remote.ip());
        if id.source.is_some() {
            return Ok(id.source.clone());
        }
        if ip.is_loopback() {
            return Ok(self.ports.any(namespace));
        }
        let key = RouteKey {
            interface: scope(remote)?,
            source: (unspecified(remote), 0).into(),
            destination: (ip, UDP_PORT).into(),
            traffic_class: 0,
        };
        match Route::find(&NamespaceTag::new(namespace), &key) {
            Ok(route) => {
                let from = if route.is_local() { ip } else { route.source() };
                Ok(self.ports.with_address(namespace, from, route.interface()))
            }
            // It can still be a link's own address: in a VRF, or on an interface that is down.
            Err(error) => {
                let own = self.ports.with_address(namespace, ip, key.interface);
                own.ok_or(error).map(Some)
            }
        }
    }
}

impl Id {
    fn is_reachable(&self) -> Result<bool> {
        let (source, path) = self.source.as_ref().zip(self.path).ok_or(EINVAL)?;
        let (port, interface) = (source.port(), source.interface);
        Ok(port.is_own(interface, source.gid, path.destination)
            || port.probe(interface, source.gid, path.destination)?)
    }

    /// PathKey the probing with an event, or sets the time of the next look.
    pub(super) fn probe(&mut self) -> Result {
        let outcome = self.is_reachable();
        let (IdState::Probing(probe), now) = (&mut self.state, now()) else {
            return Err(EINVAL);
        };
        let error = match outcome {
            Ok(true) => {
                self.state = IdState::AddressResolved;
                self.report(Event::new(EventKind::AddressResolved, 0));
                return Ok(());
            }
            Ok(false) if now < probe.give_up => {
                probe.next = now.saturating_add(probe.pause).min(probe.give_up);
                probe.pause = probe.pause.saturating_mul(2).min(LONGEST_PAUSE_NS);
                return Ok(());
            }
            Ok(false) => ETIMEDOUT,
            Err(error) => error,
        };
        if let (Some(owner), Some(remote)) = (&self.owner, self.remote) {
            let (address, errno) = (remote.ip(), errno(error));
            owner
                .creator
                .explain(self.source.as_ref(), Why::CmUnresolved { address, errno });
        }
        (self.local, self.source) = core::mem::take(&mut probe.before);
        (self.state, self.remote, self.path) = (IdState::Bound, None, None);
        self.report(Event::new(EventKind::AddressError, error.to_errno()));
        Ok(())
    }

    /// RoCE has no subnet administrator to ask, so the event comes at once.
    pub(crate) fn resolve_route(&mut self) -> Result {
        self.owner_mut()?.events.reserve()?;
        let (IdState::AddressResolved, Some(source), Some(path)) =
            (&self.state, &self.source, &mut self.path)
        else {
            return Err(EINVAL);
        };
        path.mtu = source.port().status().mtu;
        path.traffic_class = self.options.traffic_class.unwrap_or(0);
        self.state = IdState::RouteResolved;
        self.report(Event::new(EventKind::RouteResolved, 0));
        Ok(())
    }
}

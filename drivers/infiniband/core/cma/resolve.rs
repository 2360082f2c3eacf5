// SPDX-License-Identifier: GPL-2.0

//! From a peer's IP address to a device and a path, by the kernel's routes and neighbours, and
//! on InfiniBand by the subnet administrator.

use super::{
    bind::scope,
    events::{Event, EventKind},
    ports::LocalAddress,
    Handle, Id, IdState, Manager, Table,
};
use crate::{
    reasons::{errno, Why},
    sa::{self, PathHandler},
};
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{
    deferred::now,
    net::{NamespaceTag, Route, RouteKey},
};
use rrdma_wire::{mad::cm::ServiceId, Gid, UDP_PORT};

const NS_PER_MS: u64 = 1_000_000;
const FIRST_PAUSE_NS: u64 = NS_PER_MS / 4;
const LONGEST_PAUSE_NS: u64 = 250 * NS_PER_MS;

/// A query outlives its ID, and holds up others of its port while the administrator is silent.
const LONGEST_QUERY_MS: u32 = 60_000;

const PATH_QUERY: u64 = sa::PathRecord::SERVICE
    | sa::PathRecord::DESTINATION
    | sa::PathRecord::SOURCE
    | sa::PathRecord::REVERSIBLE
    | sa::PathRecord::PATHS
    | sa::PathRecord::PKEY;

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
                    false => source.socket_address(source.ip, local.port()),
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
        if let Some(pkey) = id.native {
            return Ok(self.ports.toward_gid(namespace, Gid::from_ip(ip), pkey));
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
    /// Whether the peer's GID is known, and packets can leave for it.
    fn is_reachable(&mut self) -> Result<bool> {
        let (source, path) = self.source.as_ref().zip(self.path).ok_or(EINVAL)?;
        let (port, interface) = (source.port(), source.interface);
        if port.is_roce() {
            return Ok(port.is_own(interface, source.gid, path.destination)
                || port.probe(interface, source.gid, path.destination)?);
        }
        let ip = self.remote.ok_or(EINVAL)?.ip();
        if self.native.is_some() || ip.is_loopback() || ip.is_multicast() {
            return Ok(true);
        }
        let gid = source.ipoib_neighbour(&self.creator()?.namespace, ip)?;
        self.path = Some(gid.map_or(path, |gid| source.path_to(gid)));
        Ok(gid.is_some())
    }

    /// Ends the probing with an event, or sets the time of the next look.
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

    fn end_route_query(&mut self, answer: Result<sa::PathRecord>) -> Result {
        let (IdState::AskingForPath, Some(asked)) = (&self.state, self.path) else {
            return Err(EINVAL);
        };
        match answer {
            Ok(path) => {
                (self.state, self.path) = (IdState::RouteResolved, Some(path.into()));
                self.report(Event::new(EventKind::RouteResolved, 0));
            }
            Err(error) => {
                self.state = IdState::AddressResolved;
                self.report(Event::new(EventKind::RouteError, error.to_errno()));
                let (address, errno) = (asked.destination.to_ip(), errno(error));
                (self.creator()?).explain(self.source.as_ref(), Why::CmNoPath { address, errno });
            }
        }
        Ok(())
    }
}

struct RouteQuery(Manager, Handle);

impl PathHandler for RouteQuery {
    fn resolved(&self, path: Result<sa::PathRecord>) {
        // It fails if the ID has gone, or has lost its device.
        let _ = (self.0).with(|table| table.change(self.1, |id| id.end_route_query(path)));
    }
}

impl Table {
    /// The outcome is an event. RoCE has no subnet administrator to ask, so there it comes at once.
    pub(crate) fn resolve_route(&mut self, handle: Handle, timeout_ms: u32) -> Result {
        self.change(handle, |id| {
            id.owner_mut()?.events.reserve()?;
            let administrator = id.administrator();
            let (IdState::AddressResolved, Some(source), Some(path), Some(remote)) =
                (&id.state, &id.source, &mut id.path, id.remote)
            else {
                return Err(EINVAL);
            };
            let class = id.options.traffic_class;
            let Some(administrator) = administrator else {
                path.mtu = source.port().status().mtu;
                path.traffic_class = class.unwrap_or_else(|| source.port().default_traffic_class());
                id.state = IdState::RouteResolved;
                id.report(Event::new(EventKind::RouteResolved, 0));
                return Ok(());
            };
            let wanted = sa::PathRecord {
                service: id
                    .service
                    .unwrap_or(ServiceId::of_port(id.space, remote.port()))
                    .0,
                qos_class: class.unwrap_or(0).into(),
                ..(&*path).into()
            };
            let mask = PATH_QUERY | class.map_or(0, |_| sa::PathRecord::QOS_CLASS);
            let handler = Arc::new(RouteQuery(Manager::get()?, handle), GFP_KERNEL_ACCOUNT)?;
            let timeout_ms = timeout_ms.min(LONGEST_QUERY_MS);
            administrator.query_path(&wanted, mask, timeout_ms, handler, GFP_KERNEL_ACCOUNT)?;
            id.state = IdState::AskingForPath;
            Ok(())
        })
    }
}

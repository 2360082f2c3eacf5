// SPDX-License-Identifier: GPL-2.0

//! Local addresses and ports: options, binding, listening, and finding a request's listener.
//!
//! Each namespace has its own ports, which have nothing to do with those of TCP and UDP.

use super::{
    index::Key,
    ports::{namespace_of, LocalAddress},
    Handle, Id, IdState, Table,
};
use core::net::{IpAddr, Ipv4Addr, SocketAddr};
use kernel::prelude::*;
use rrdma_abstractions::crypto::random;
use rrdma_wire::{mad::cm::PortSpace, Gid};

pub(super) const MAX_BACKLOG: u32 = 1024;
pub(super) const MAX_ACK_TIMEOUT: u8 = 31;

impl Id {
    pub(crate) fn set_traffic_class(&mut self, class: u8) -> Result {
        self.options.traffic_class = Some(class);
        Ok(())
    }

    pub(crate) fn set_ack_timeout(&mut self, exponent: u8) -> Result {
        if !self.kind.is_reliable() || exponent > MAX_ACK_TIMEOUT {
            return Err(EINVAL);
        }
        self.options.ack_timeout = Some(exponent);
        Ok(())
    }

    /// Once the ID is bound others may rely on sharing its port, so this can only be turned on.
    pub(crate) fn set_reuses_address(&mut self, on: bool) -> Result {
        match (&self.state, on) {
            (IdState::Listening { .. }, _) => return Err(EINVAL),
            (IdState::Idle, _) | (_, true) => self.options.reuses_address = on,
            _ => return Err(EINVAL),
        }
        Ok(())
    }

    /// Listening checks the port again, so a bound ID may still change this.
    pub(crate) fn set_one_family(&mut self, on: bool) -> Result {
        if !matches!(self.state, IdState::Idle | IdState::Bound) {
            return Err(EINVAL);
        }
        self.options.one_family = Some(on);
        Ok(())
    }

    /// Says of which kind the next address is: with `native`, a GID in that partition. Its port is in
    /// the space given, which only the one for any type of QP can leave to the address.
    pub(crate) fn set_family(&mut self, native: Option<(u16, Option<PortSpace>)>) -> Result {
        let (pkey, space) = native.unzip();
        let space = space.flatten().unwrap_or(self.space);
        match self.state {
            _ if space != self.space && self.space != PortSpace::IB => return Err(EPROTONOSUPPORT),
            IdState::Idle => (self.native, self.space) = (pkey, space),
            _ if pkey.is_some() != self.native.is_some() => return Err(EINVAL),
            _ => {}
        }
        Ok(())
    }

    /// Whether it takes a request for `address` that came through `device`.
    pub(super) fn listens_for(&self, address: IpAddr, device: u32) -> bool {
        let Some(local) = self.local.map(|local| local.ip()) else {
            return false;
        };
        let has_family = local.is_ipv4() == address.is_ipv4()
            || (local.is_ipv6() && self.options.one_family == Some(false));
        matches!(self.state, IdState::Listening { .. })
            && (local == address || (local.is_unspecified() && has_family))
            && (self.source.as_ref()).is_none_or(|source| source.device().index() == device)
    }
}

/// What an ID wants of a port.
struct PortRequest {
    address: SocketAddr,
    shares: bool,
    one_family: bool,
}

impl Table {
    pub(crate) fn bind(&mut self, handle: Handle, mut address: SocketAddr) -> Result {
        let id = self.get(handle)?;
        if !matches!(id.state, IdState::Idle) {
            return Err(EINVAL);
        }
        let namespace = &id.creator()?.namespace;
        let source = self.source_for(id, address)?;
        let default = || address.is_ipv4() || namespace.binds_ipv6_only();
        let one_family = id.options.one_family.unwrap_or_else(default);
        if address.port() == 0 {
            address.set_port(self.unused_port(id)?);
        } else if namespace.may_bind(address.port()) {
            let shares = id.options.reuses_address;
            self.check_port(
                handle,
                &PortRequest {
                    address,
                    shares,
                    one_family,
                },
            )?;
        } else {
            return Err(EACCES);
        }
        self.change(handle, |id| {
            id.owner_mut()?.holds_port = true;
            id.options.one_family = Some(one_family);
            (id.state, id.local, id.source) = (IdState::Bound, Some(address), source);
            Ok(())
        })
    }

    /// The wildcard and loopback addresses belong to no device in particular.
    fn source_for(&self, id: &Id, address: SocketAddr) -> Result<Option<LocalAddress>> {
        let (ip, namespace) = (address.ip(), &id.creator()?.namespace);
        if ip.is_unspecified() || ip.is_loopback() {
            return Ok(None);
        }
        if let Some(pkey) = id.native {
            let port = self.ports.with_gid(namespace, Gid::from_ip(ip), pkey);
            return port.ok_or(ENODEV).map(Some);
        }
        match self.ports.with_address(namespace, ip, scope(address)?) {
            Some(source) => Ok(Some(source)),
            None if namespace.has_address(ip) => Err(ENODEV),
            None => Err(EADDRNOTAVAIL),
        }
    }

    /// The errors are those of the C stack, which programs tell apart.
    fn check_port(&self, handle: Handle, wanted: &PortRequest) -> Result {
        let id = self.get(handle)?;
        let key = Key::Port(
            id.space,
            wanted.address.port(),
            id.creator()?.namespace.id(),
        );
        for other in self.index.all(key).filter(|&other| other != handle) {
            let other = self.get(other)?;
            let (ours, theirs) = (wanted.address, other.local.ok_or(EINVAL)?);
            // Any of a port's IP addresses can be reached by its GID.
            if id.native.is_some() != other.native.is_some() {
                return Err(EADDRINUSE);
            }
            let both_keep_to_one = wanted.one_family && other.options.one_family == Some(true);
            if (wanted.shares && other.options.reuses_address)
                || (both_keep_to_one && ours.is_ipv4() != theirs.is_ipv4())
            {
                continue;
            }
            if ours.ip().is_unspecified() || theirs.ip().is_unspecified() {
                return Err(EADDRNOTAVAIL);
            }
            if ours.ip() == theirs.ip() && scope(ours) == scope(theirs) {
                return Err(EADDRINUSE);
            }
        }
        Ok(())
    }

    fn unused_port(&self, id: &Id) -> Result<u16> {
        let namespace = &id.creator()?.namespace;
        let ports = namespace.ephemeral_ports();
        let start = (random() as usize).checked_rem(ports.len()).unwrap_or(0);
        let is_free = |&port: &u16| {
            self.index
                .first(Key::Port(id.space, port, namespace.id()))
                .is_none()
        };
        let mut candidates = Iterator::chain(ports.clone().skip(start), ports.take(start));
        candidates.find(is_free).ok_or(EADDRNOTAVAIL)
    }

    pub(crate) fn listen(&mut self, handle: Handle, backlog: u32) -> Result {
        if matches!(self.get(handle)?.state, IdState::Idle) {
            self.change(handle, |id| id.set_family(None))?;
            self.bind(handle, (Ipv4Addr::UNSPECIFIED, 0).into())?;
        }
        let id = self.get(handle)?;
        let (IdState::Bound, Some(address)) = (&id.state, id.local) else {
            return Err(EINVAL);
        };
        // A listener shares with nobody, or a request could be for either.
        let (shares, one_family) = (false, id.options.one_family == Some(true));
        self.check_port(
            handle,
            &PortRequest {
                address,
                shares,
                one_family,
            },
        )?;
        let room = match backlog {
            1..MAX_BACKLOG => backlog,
            _ => MAX_BACKLOG,
        };
        self.change(handle, |id| {
            (id.state, id.options.reuses_address) = (IdState::Listening { room }, false);
            Ok(())
        })
    }

    pub(super) fn listener(
        &self,
        at: &LocalAddress,
        space: PortSpace,
        address: SocketAddr,
    ) -> Option<Handle> {
        let device = at.device().index();
        let mut holders =
            self.index
                .all(Key::Port(space, address.port(), namespace_of(at.port())?));
        holders.find(|&handle| {
            self.get(handle)
                .is_ok_and(|id| id.native.is_none() && id.listens_for(address.ip(), device))
        })
    }
}

/// The interface that an address is on: 0 for any, but a link-local one must name it.
pub(super) fn scope(address: SocketAddr) -> Result<u32> {
    match address {
        SocketAddr::V6(address) if address.ip().is_unicast_link_local() => Some(address.scope_id())
            .filter(|&scope| scope != 0)
            .ok_or(EINVAL),
        _ => Ok(0),
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Messages from peers: to their IDs, to a listener, or back with a refusal.

use super::{
    events::{Event, EventKind},
    id::Owner,
    index::Key,
    ports::LocalAddress,
    Detail, Handle, Id, IdState, Table,
};
use crate::{
    cm::{transport, Arrival, CmPort, ConnParam, Counter, PathRecord},
    faults,
    reasons::{self, Why},
    verbs::QpType,
};
use core::net::SocketAddr;
use kernel::{prelude::*, sync::Arc};
use rrdma_mgmt::cm::{refusal, route, Connection, Exchange, Lookup, Route};
use rrdma_wire::{
    mad::cm::{IpHeader, Message, Reason, Req, ServiceId},
    Gid,
};

/// Why a message got no ID.
enum Failure {
    Refuse(Reason),
    /// The sender will try again, and may have more luck.
    Drop(Counter),
}

/// A request that has found its listener.
pub(super) struct Wanted<'a> {
    pub(super) listener: Handle,
    pub(super) source: LocalAddress,
    pub(super) local: SocketAddr,
    pub(super) remote: SocketAddr,
    pub(super) private: &'a [u8],
}

impl Table {
    pub(super) fn receive(&mut self, port: &Arc<CmPort>, arrival: &Arrival) {
        let Arrival { path, tid, message } = arrival;
        // What a port sends to itself has had its occasion as it left.
        let is_own = || match path.is_roce() {
            true => port.port.find_gid(&path.destination).is_some(),
            false => path.source_lid == path.destination_lid,
        };
        if faults::any() && !is_own() && port.loses(&message.to_mad(*tid)) {
            return;
        }
        let source = LocalAddress::new(port, (path.source, path.interface), path.pkey);
        match self.dispatch(&source, arrival) {
            Ok(()) => {}
            Err(Failure::Drop(why)) => port.count(why),
            Err(Failure::Refuse(reason)) => match refusal(message, reason) {
                Some(answer) => {
                    port.count(Counter::Refused);
                    if !matches!(message, Message::Dreq(_)) {
                        let why = Why::CmRequestRefused { code: reason.0 };
                        let mut event =
                            reasons::Event::new(None, Some(source.device().index()), why);
                        event.peer = Some(path.destination.to_ip());
                        event.record();
                    }
                    port.send(path, &answer.to_mad(*tid));
                }
                None => port.count(Counter::Unexpected),
            },
        }
    }

    fn dispatch(&mut self, source: &LocalAddress, arrival: &Arrival) -> Result<(), Failure> {
        let (path_key, message) = (arrival.path.key(source.device()), &arrival.message);
        let find = |key| {
            let handle = self.index.first(Key::Wire(path_key, key))?;
            Some((handle, self.get(handle).ok()?.exchange()?))
        };
        match (route(message, find), message) {
            (Route::To(handle), _) => self.deliver(handle, arrival),
            (Route::New, Message::Req(req)) => self.request(source, arrival, req),
            (Route::New, Message::SidrReq(req)) => {
                let wanted = self.wanted(
                    source,
                    &arrival.path,
                    (req.request_id, req.service),
                    &req.private,
                )?;
                if !self
                    .get(wanted.listener)
                    .is_ok_and(|id| id.kind == QpType::Ud)
                {
                    return Err(Failure::Refuse(Reason::INVALID_TRANSPORT));
                }
                let exchange = Exchange::Lookup(Lookup::asked(arrival.tid, req));
                self.admit(&wanted, arrival.path, exchange, Detail::None)
            }
            (Route::Stale { old, new }, _) => {
                let _ = self.change(old, Id::disconnect);
                let (Some(new), Message::Rep(rep)) = (new, message) else {
                    return Err(Failure::Refuse(Reason::STALE));
                };
                let _ = self.change(new, |id| {
                    id.with_connection(|new, host| new.found_stale(host, rep))
                });
                Ok(())
            }
            (Route::New | Route::Stray, _) => Err(Failure::Refuse(Reason::INVALID_COMM_ID)),
        }
    }

    fn deliver(&mut self, handle: Handle, arrival: &Arrival) -> Result<(), Failure> {
        let outcome = self.change(handle, |id| {
            let is_unread = id.owner().is_ok_and(|owner| owner.listener.is_some());
            id.with_exchange(|exchange, host| {
                let had_use = exchange.receive(host, arrival.tid, &arrival.message);
                (had_use, is_unread && !exchange.is_pending())
            })
        });
        let (had_use, is_withdrawn) = outcome.unwrap_or_default();
        // Nobody has heard of the request, so it need not take up the backlog any longer.
        if is_withdrawn {
            let _ = self.destroy(handle);
        }
        had_use
            .then_some(())
            .ok_or(Failure::Drop(Counter::Unexpected))
    }

    fn wanted<'a>(
        &self,
        source: &LocalAddress,
        path: &PathRecord,
        (sender, service): (u32, ServiceId),
        private: &'a [u8],
    ) -> Result<Wanted<'a>, Failure> {
        let no_service = || Failure::Refuse(Reason::INVALID_SERVICE_ID);
        if !path.is_roce() {
            return (self.infiniband_listener(source, path, (sender, service), private))
                .ok_or_else(no_service);
        }
        let (space, port) = service.port().ok_or_else(no_service)?;
        let (header, private) = IpHeader::parse(private).ok_or_else(no_service)?;
        // Programs decide whom to trust by these addresses, so they must be those of the packet.
        // Only a port that talks to itself may call either end the loopback address.
        let is_true = |claimed, actual: Gid| {
            Gid::from_ip(claimed) == actual
                || (claimed.is_loopback() && path.destination == source.gid)
        };
        if !is_true(header.destination, source.gid)
            || !is_true(header.source.ip(), path.destination)
        {
            return Err(Failure::Refuse(Reason::INVALID_GID));
        }
        let local = source.socket_address(header.destination, port);
        Ok(Wanted {
            listener: self.listener(source, space, local).ok_or_else(no_service)?,
            source: source.clone(),
            local,
            remote: source.socket_address(header.source.ip(), header.source.port()),
            private,
        })
    }

    fn request(
        &mut self,
        source: &LocalAddress,
        arrival: &Arrival,
        req: &Req,
    ) -> Result<(), Failure> {
        let path = arrival.path.with_req(req);
        let wanted = self.wanted(
            source,
            &path.unwrap_or(arrival.path),
            (req.local_id, req.service),
            &req.private,
        )?;
        let fits = |id: &Id| {
            !matches!(id.kind, QpType::Ud | QpType::XrcInitiator)
                && transport(id.kind) == (req.transport, req.extended_transport)
        };
        if !self.get(wanted.listener).is_ok_and(fits) {
            return Err(Failure::Refuse(Reason::INVALID_TRANSPORT));
        }
        let path = path.ok_or(Failure::Refuse(Reason::INVALID_MTU))?;
        let comm_id = self.unused_comm_id(path.key(source.device()));
        let guid = source.device().attributes().node_guid;
        let exchange = Exchange::Connection(Connection::requested(comm_id, guid, arrival.tid, req));
        self.admit(
            &wanted,
            path,
            exchange,
            Detail::Connection(ConnParam::of_req(req)),
        )
    }

    /// Makes the ID of a request at the listener's expense, and puts it in the backlog.
    fn admit(
        &mut self,
        wanted: &Wanted<'_>,
        mut path: PathRecord,
        exchange: Exchange,
        detail: Detail,
    ) -> Result<(), Failure> {
        let no_memory = |_: Error| Failure::Drop(Counter::NoMemory);
        let (source, listener) = (
            &wanted.source,
            self.get(wanted.listener).map_err(no_memory)?,
        );
        let (IdState::Listening { room: room @ 1.. }, Some(parent)) =
            (&listener.state, &listener.owner)
        else {
            if let Ok(creator) = listener.creator() {
                creator.explain(
                    Some(source),
                    Why::CmBacklogFull {
                        address: wanted.local,
                    },
                );
            }
            return Err(Failure::Drop(Counter::BacklogFull));
        };
        let (room, options) = (room.saturating_sub(1), listener.options);
        let (space, kind, native) = (
            listener.space,
            listener.kind,
            listener.native.map(|_| source.pkey),
        );
        let (creator, channel) = (parent.creator.clone(), parent.channel.clone());
        path.traffic_class = options.traffic_class.unwrap_or(path.traffic_class);

        let make = || {
            let mut id = Id::new(Owner::new(creator.clone(), channel, None)?, space, kind)?;
            id.owner_mut()?.listener = Some(wanted.listener);
            (id.options, id.native) = (options, native);
            (id.local, id.remote) = (Some(wanted.local), Some(wanted.remote));
            (id.source, id.path) = (Some(source.clone()), Some(path));
            id.state = IdState::Exchanging(KBox::new(exchange, GFP_KERNEL_ACCOUNT)?);
            id.report(Event::new(EventKind::ConnectRequest, 0).with(detail, wanted.private));
            self.insert(id)
        };
        creator.cgroup.charge(make).map_err(no_memory)?;
        let taken = self.change(wanted.listener, |listener| {
            listener.state = IdState::Listening { room };
            Ok(())
        });
        taken.map_err(no_memory)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What an owner says to its peer, and how what the protocol reports becomes an event.

use super::{
    bind::MAX_ACK_TIMEOUT,
    events::{Event, EventKind, Events},
    index::Key,
    ports::LocalAddress,
    Creator, Detail, Handle, Id, IdState, Table,
};
use crate::{
    cm::{transport, ConnParam, PathKey, PathRecord, MAX_RETRIES, RESPONSE_TIMEOUT},
    reasons::Why,
    verbs::QpType,
};
use core::net::SocketAddr;
use kernel::prelude::*;
use rrdma_abstractions::{crypto::random, deferred::now};
use rrdma_mgmt::{
    cm::{self, Connection, Exchange, Lookup, WrongState},
    Instant,
};
use rrdma_wire::mad::{
    cm::{padded, IpHeader, Reason, Rep, Req, ServiceId, SidrRep, SidrReq, SidrStatus},
    Mad,
};

/// 0.54 s, as in the C stack.
const ACK_TIMEOUT: u8 = 17;

/// An ID, as its exchange sees it.
pub(super) struct Host<'a> {
    source: &'a LocalAddress,
    path: &'a PathRecord,
    peer: Option<SocketAddr>,
    owner: Option<(&'a Creator, &'a mut Events)>,
}

/// Why a connection or a lookup has failed, if that is what the event says.
fn failure(event: &cm::Event<'_>, peer: SocketAddr) -> Option<Why> {
    Some(match event {
        cm::Event::Rejected { reason, .. } => match *reason {
            Reason::INVALID_SERVICE_ID => Why::CmNoListener { peer },
            Reason::CONSUMER => Why::CmPeerRefused { peer },
            Reason(code) => Why::CmRejected { peer, code },
        },
        cm::Event::Resolved(rep) => match rep.status {
            SidrStatus::OK => return None,
            SidrStatus::UNSUPPORTED => Why::CmNoListener { peer },
            SidrStatus::REJECTED => Why::CmPeerRefused { peer },
            SidrStatus(code) => Why::CmRejected {
                peer,
                code: code.into(),
            },
        },
        cm::Event::Unreachable | cm::Event::Disconnected { timed_out: true } => {
            Why::CmTimeout { peer }
        }
        _ => return None,
    })
}

impl cm::Host for Host<'_> {
    fn now(&self) -> Instant {
        Instant(now())
    }

    fn send(&mut self, mad: &Mad) {
        self.source.cm.send(self.path, mad);
    }

    fn report(&mut self, event: cm::Event<'_>) {
        let why = self.peer.and_then(|peer| failure(&event, peer));
        if let (Some(why), Some((creator, _))) = (why, &self.owner) {
            creator.explain(Some(self.source), why);
        }
        let timed_out = ETIMEDOUT.to_errno();
        let event = match event {
            cm::Event::Accepted(rep) => {
                let detail = Detail::Connection(ConnParam::of_rep(rep));
                Event::new(EventKind::ConnectResponse, 0).with(detail, &rep.private)
            }
            cm::Event::Established => Event::new(EventKind::Established, 0),
            cm::Event::Rejected { reason, private } => {
                Event::new(EventKind::Rejected, reason.0.into()).with(Detail::None, private)
            }
            cm::Event::Unreachable => Event::new(EventKind::Unreachable, timed_out),
            cm::Event::Disconnected { timed_out: true } => {
                Event::new(EventKind::Disconnected, timed_out)
            }
            cm::Event::Disconnected { timed_out: false } => Event::new(EventKind::Disconnected, 0),
            cm::Event::TimeWaitExit => Event::new(EventKind::TimeWaitExit, 0),
            cm::Event::Resolved(rep) => match (rep.status, self.path.address(self.source.port())) {
                (SidrStatus::OK, Ok(address)) => {
                    let (qpn, qkey) = (rep.qpn, rep.qkey);
                    let detail = Detail::Datagram { qpn, qkey, address };
                    Event::new(EventKind::Established, 0).with(detail, &rep.private)
                }
                (SidrStatus::OK, Err(error)) => {
                    Event::new(EventKind::AddressError, error.to_errno())
                }
                (SidrStatus(status), _) => Event::new(EventKind::Unreachable, status.into())
                    .with(Detail::None, &rep.private),
            },
        };
        if let Some((_, events)) = &mut self.owner {
            events.push(event);
        }
    }
}

impl Table {
    /// A communication ID that is hard to guess, and not in use on this path.
    pub(super) fn unused_comm_id(&self, path_key: PathKey) -> u32 {
        loop {
            let id = random() as u32;
            if id != 0
                && self
                    .index
                    .first(Key::Wire(path_key, cm::Key::Local(id)))
                    .is_none()
            {
                return id;
            }
        }
    }

    pub(crate) fn connect(&mut self, handle: Handle, param: &ConnParam, private: &[u8]) -> Result {
        let comm_id = self.unused_comm_id(self.get(handle)?.path_key().ok_or(EINVAL)?);
        self.change(handle, |id| id.connect(comm_id, param, private))
    }
}

impl Id {
    pub(super) fn report(&mut self, event: Event) {
        if let Some(owner) = &mut self.owner {
            owner.events.push(event);
        }
    }

    /// The owner's choice, or else what the REQ said.
    pub(crate) fn ack_timeout(&self) -> u8 {
        let agreed = || Some(self.connection()?.parameters()?.ack_timeout);
        // It is twice a packet's lifetime, and both are exponents (IBTA 12.7.34).
        let of_path = || {
            Some(
                self.path?
                    .packet_life?
                    .saturating_add(1)
                    .min(MAX_ACK_TIMEOUT),
            )
        };
        self.options
            .ack_timeout
            .or_else(agreed)
            .or_else(of_path)
            .unwrap_or(ACK_TIMEOUT)
    }

    fn split(&mut self) -> Result<(&mut IdState, Host<'_>)> {
        let (source, path) = self.source.as_ref().zip(self.path.as_ref()).ok_or(EINVAL)?;
        let owner = self
            .owner
            .as_mut()
            .map(|owner| (&*owner.creator, &mut owner.events));
        Ok((
            &mut self.state,
            Host {
                source,
                path,
                peer: self.remote,
                owner,
            },
        ))
    }

    pub(super) fn with_exchange<R>(
        &mut self,
        call: impl FnOnce(&mut Exchange, &mut Host<'_>) -> R,
    ) -> Result<R> {
        match self.split()? {
            (IdState::Exchanging(exchange), mut host) => Ok(call(exchange, &mut host)),
            _ => Err(EINVAL),
        }
    }

    pub(super) fn with_connection<R>(
        &mut self,
        call: impl FnOnce(&mut Connection, &mut Host<'_>) -> R,
    ) -> Result<R> {
        self.with_exchange(|exchange, host| match exchange {
            Exchange::Connection(connection) => Ok(call(connection, host)),
            Exchange::Lookup(_) => Err(EINVAL),
        })?
    }

    fn connect(&mut self, comm_id: u32, param: &ConnParam, private: &[u8]) -> Result {
        let (IdState::RouteResolved, Some(local), Some(remote)) =
            (&self.state, self.local, self.remote)
        else {
            return Err(EINVAL);
        };
        // A group's address is resolved only to find the device to join it on, and an XRC target
        // only accepts.
        if remote.ip().is_multicast() || self.kind == QpType::XrcTarget {
            return Err(EINVAL);
        }
        let (kind, psn) = (self.kind, self.psn);
        let service = (self.service).unwrap_or(ServiceId::of_port(self.space, remote.port()));
        let ack_timeout = self.ack_timeout();
        let header = self.native.is_none().then_some(IpHeader {
            source: local,
            destination: remote.ip(),
        });
        // Allocated first, so that nothing fails after the request has left.
        let room = KBox::new_uninit(GFP_KERNEL_ACCOUNT)?;
        let (state, mut host) = self.split()?;
        let (source, path) = (host.source, host.path);
        let exchange = if kind == QpType::Ud {
            let req = SidrReq {
                request_id: comm_id,
                pkey: path.pkey,
                service,
                private: private_data(header, private)?,
            };
            Exchange::Lookup(Lookup::ask(&mut host, &req, RESPONSE_TIMEOUT, MAX_RETRIES))
        } else {
            let (transport, extended_transport) = transport(kind);
            let req = Req {
                local_id: comm_id,
                guid: source.device().attributes().node_guid,
                transport,
                extended_transport,
                private: private_data(header, private)?,
                ..param.req(path, service, psn, ack_timeout)
            };
            Exchange::Connection(Connection::connect(&mut host, &req))
        };
        *state = IdState::Exchanging(KBox::write(room, exchange));
        Ok(())
    }

    /// Accepts a request. From here on its events are reported, with `uid`.
    pub(crate) fn accept(&mut self, uid: u64, param: &ConnParam, private: &[u8]) -> Result {
        let (psn, qkey, kind) = (self.psn, self.qkey(), self.kind);
        self.with_exchange(|exchange, host| match exchange {
            Exchange::Connection(connection) => {
                let mut rep = Rep {
                    private: padded(private).ok_or(EINVAL)?,
                    ..param.rep(psn)
                };
                if kind == QpType::XrcTarget {
                    rep.eecn = core::mem::take(&mut rep.qpn);
                }
                allowed(connection.accept(host, rep))
            }
            Exchange::Lookup(lookup) => {
                let rep = SidrRep {
                    status: SidrStatus::OK,
                    qpn: param.qpn,
                    qkey,
                    private: padded(private).ok_or(EINVAL)?,
                    ..Default::default()
                };
                allowed(lookup.answer(host, rep))
            }
        })??;
        self.owner_mut()?.events.uid = Some(uid);
        Ok(())
    }

    pub(crate) fn reject(&mut self, reason: Reason, private: &[u8]) -> Result {
        self.with_exchange(|exchange, host| match exchange {
            Exchange::Connection(connection) => {
                allowed(connection.reject(host, reason, padded(private).ok_or(EINVAL)?))
            }
            Exchange::Lookup(lookup) => {
                let rep = SidrRep {
                    status: SidrStatus::REJECTED,
                    private: padded(private).ok_or(EINVAL)?,
                    ..Default::default()
                };
                allowed(lookup.answer(host, rep))
            }
        })?
    }

    /// The active side's QP is ready.
    pub(crate) fn confirm(&mut self) -> Result {
        self.with_connection(|connection, host| allowed(connection.confirm(host)))?
    }

    /// The passive side's QP has received a packet.
    pub(crate) fn notify(&mut self) -> Result {
        self.with_connection(|connection, host| match connection.notify(host) {
            Err(WrongState) if connection.is_established() => Err(EISCONN),
            outcome => allowed(outcome),
        })?
    }

    /// Succeeds even if the connection has ended already, since the caller cannot know.
    pub(crate) fn disconnect(&mut self) -> Result {
        self.with_exchange(|exchange, host| {
            if let Exchange::Connection(connection) = exchange {
                connection.disconnect(host);
            }
        })
    }
}

fn allowed(outcome: Result<(), WrongState>) -> Result {
    outcome.map_err(|WrongState| EINVAL)
}

fn private_data<const N: usize>(header: Option<IpHeader>, data: &[u8]) -> Result<[u8; N]> {
    (header.map_or_else(|| padded(data), |header| header.with_data(data))).ok_or(EINVAL)
}

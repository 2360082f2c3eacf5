// SPDX-License-Identifier: GPL-2.0

//! The way from a queue pair to its peer: the headers that its packets get, and their route.

use crate::{flows::Medium, interface::Interface};
use core::net::SocketAddr;
use kernel::prelude::*;
use rrdma_abstractions::{
    crypto::random,
    net::{Batch, Form, Route, RouteKey, Socket},
};
use rrdma_core::verbs::Address;
use rrdma_softhca::Path;
use rrdma_wire::{source_port, Flow, Gid, IpUdpHeaders, Qpn, ICRC_LEN, UDP_PORT};

/// Programs written for InfiniBand ask for a hop limit of 0 or 1, meaning that they expect no
/// router. An IP router is a different thing, so they get the usual limit.
const DEFAULT_HOP_LIMIT: u8 = 64;

pub(crate) struct RocePath {
    /// Its ID is that of the next packet.
    pub(crate) ip_udp: IpUdpHeaders,
    pub(crate) peer: Qpn,
    /// Whether the peer has shown that it is rrdma. Any other gets packets to the letter of the
    /// RoCEv2 annex, which a joined batch is not: its packets have UDP checksums (A17.3.2.4).
    is_rrdma: bool,
    /// Whether a joined batch has gone. From then on every packet has a UDP checksum.
    has_sent_joined: bool,
    traffic_class: u8,
    /// `None` if the peer is on the same device.
    wire: Option<Wire>,
}

struct Wire {
    key: RouteKey,
    route: Option<Route>,
}

impl Wire {
    #[inline]
    fn route(&mut self, interface: &Interface) -> Result<&Route> {
        if !self.route.as_ref().is_some_and(Route::is_current) {
            // A stale route must not stay if there is no new one: it holds on to its device.
            self.route = None;
            self.route = Some(Route::find(&interface.namespace, &self.key)?);
        }
        self.route.as_ref().ok_or(ENETUNREACH)
    }
}

impl RocePath {
    pub(crate) fn new(address: &Address, local: Qpn, peer: Qpn) -> Result<Self> {
        let request = &address.request;
        let flow = Flow {
            source: address.source,
            destination: request.destination,
            source_port: source_port(request.flow_label, local, peer),
            traffic_class: request.traffic_class,
            hop_limit: match request.hop_limit {
                0 | 1 => DEFAULT_HOP_LIMIT,
                limit => limit,
            },
            flow_label: request.flow_label,
        };
        let mut ip_udp = IpUdpHeaders::new(&flow).ok_or(EINVAL)?;
        ip_udp.set_id(random() as u16);

        let key = RouteKey {
            interface: address.interface,
            source: SocketAddr::new(flow.source.to_ip(), flow.source_port),
            destination: SocketAddr::new(flow.destination.to_ip(), UDP_PORT),
            traffic_class: flow.traffic_class,
        };
        let wire = (!address.is_local).then_some(Wire { key, route: None });
        Ok(Self {
            ip_udp,
            peer,
            is_rrdma: false,
            has_sent_joined: false,
            traffic_class: flow.traffic_class,
            wire,
        })
    }

    /// Its route as of now, unless it is local.
    #[inline]
    pub(crate) fn route(&mut self, interface: &Interface) -> Result<&Route> {
        self.wire.as_mut().ok_or(EINVAL)?.route(interface)
    }

    /// Whether its packets of `len` bytes must be [linear](Batch::linear). Else the stack would
    /// need pages in a row for each, and none would leave while memory is fragmented.
    #[inline]
    pub(crate) fn needs_linear(&self, len: usize) -> bool {
        let route = || self.wire.as_ref()?.route.as_ref();
        len > Batch::WITHIN_A_PAGE && route().is_some_and(Route::copies_fragments)
    }

    /// In which form its packets can travel in batches, if they can.
    ///
    /// The ICRC covers the IPv4 ID that segmentation will give a packet. Within a tunnel, some
    /// NICs give all of a batch the same.
    #[inline]
    pub(crate) fn form(&self, interface: &Interface) -> Option<Form> {
        let Some(wire) = &self.wire else {
            return Some(Form::Joined);
        };
        let route = wire.route.as_ref().filter(|_| interface.batches())?;
        let needs_linear =
            || route.copies_fragments() && route.mtu() as usize > Batch::WITHIN_A_PAGE;
        match self.is_rrdma && !needs_linear() {
            true => (self.ip_udp.is_ipv6() || !route.may_encapsulate()).then_some(Form::Joined),
            false => (!self.has_sent_joined && route.keeps_headers()).then_some(Form::Listed),
        }
    }

    /// What the last batch left by.
    #[inline]
    pub(crate) fn medium(&self) -> Medium<'_> {
        match &self.wire {
            Some(Wire {
                key,
                route: Some(route),
            }) => Medium::Sent(key, route),
            _ => Medium::Local,
        }
    }

    /// Sends the packets that have just been numbered. For no `socket`, see
    /// [`Socket::send_unowned`].
    pub(crate) fn send(
        &mut self,
        interface: &Interface,
        socket: Option<&Socket>,
        mut batch: Batch,
    ) -> Result {
        if self.has_sent_joined {
            batch.ask_for_checksum();
        }
        self.has_sent_joined |= batch.is_joined();
        let route = self.wire.as_mut().ok_or(EINVAL)?.route(interface)?;
        let (next_id, headers) = (self.ip_udp.id(), &mut self.ip_udp);
        headers.set_payload_len(batch.bytes().try_into()?);
        headers.set_id(next_id.wrapping_sub(batch.count()));
        let result = match socket {
            Some(socket) => socket.send(route, headers.as_bytes(), batch),
            None => Socket::send_unowned(route, headers.as_bytes(), batch),
        };
        headers.set_id(next_id);
        result
    }
}

impl Path for RocePath {
    fn destination(&self) -> Gid {
        self.ip_udp.destination()
    }

    #[inline]
    fn is_loopback(&self) -> bool {
        self.wire.is_none()
    }

    #[inline]
    fn room(&self) -> Option<usize> {
        let mtu = self.wire.as_ref()?.route.as_ref()?.mtu() as usize;
        mtu.checked_sub(self.ip_udp.as_bytes().len())?
            .checked_sub(ICRC_LEN)
    }

    /// Unless they are ours to use, the ECN bits are those that the program has asked for.
    #[inline]
    fn set_peer(&mut self, is_rrdma: bool, is_ecn_capable: bool) {
        self.is_rrdma = is_rrdma;
        self.ip_udp
            .set_ecn_capable(is_ecn_capable, self.traffic_class);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The way from a queue pair to its peer: the headers that its packets get, and their route.

use crate::{flows::Carrier, link::Link};
use core::net::SocketAddr;
use kernel::prelude::*;
use rrdma_abstractions::{
    crypto::random,
    net::{Batch, Route, RouteKey},
};
use rrdma_core::verbs::Address;
use rrdma_wire::{source_port, Envelope, Flow, Qpn, UDP_PORT};

/// Programs written for InfiniBand ask for a hop limit of 0 or 1, meaning that they expect no
/// router. An IP router is a different thing, so they get the usual limit.
const DEFAULT_HOP_LIMIT: u8 = 64;

pub(crate) struct Path {
    /// Its ID is that of the next packet.
    pub(crate) envelope: Envelope,
    pub(crate) peer: Qpn,
    /// The address handle that it was made from, or 0 for a connection.
    pub(crate) handle: u32,
    /// `None` if the peer is on the same device.
    wire: Option<Wire>,
}

struct Wire {
    key: RouteKey,
    route: Option<Route>,
}

impl Wire {
    #[inline]
    fn route(&mut self, link: &Link) -> Result<&Route> {
        if !self.route.as_ref().is_some_and(Route::is_current) {
            // A stale route must not stay if there is no new one: it holds on to its device.
            self.route = None;
            self.route = Some(Route::find(&link.netdev, &self.key)?);
        }
        self.route.as_ref().ok_or(ENETUNREACH)
    }
}

impl Path {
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
        let mut envelope = Envelope::new(&flow).ok_or(EINVAL)?;
        envelope.set_id(random() as u16);

        let key = RouteKey {
            interface: address.interface,
            source: SocketAddr::new(flow.source.to_ip(), flow.source_port),
            destination: SocketAddr::new(flow.destination.to_ip(), UDP_PORT),
            traffic_class: flow.traffic_class,
        };
        let wire = (!address.is_local).then_some(Wire { key, route: None });
        Ok(Self {
            envelope,
            peer,
            handle: 0,
            wire,
        })
    }

    /// Fails if there is no route.
    pub(crate) fn check(&mut self, link: &Link) -> Result {
        self.wire
            .as_mut()
            .map_or(Ok(()), |wire| wire.route(link).map(drop))
    }

    #[inline]
    pub(crate) fn is_local(&self) -> bool {
        self.wire.is_none()
    }

    /// What the last batch left by.
    #[inline]
    pub(crate) fn carrier(&self) -> Carrier<'_> {
        match &self.wire {
            Some(Wire {
                key,
                route: Some(route),
            }) => Carrier::Sent(key, route),
            _ => Carrier::Local,
        }
    }

    /// Sends the packets that have just been numbered.
    pub(crate) fn send(&mut self, link: &Link, batch: Batch) -> Result {
        let route = self.wire.as_mut().ok_or(EINVAL)?.route(link)?;
        let (next_id, headers) = (self.envelope.id(), &mut self.envelope);
        headers.set_payload_len(batch.bytes().try_into()?);
        headers.set_id(next_id.wrapping_sub(batch.count()));
        let result = route.send(headers.as_bytes(), batch);
        headers.set_id(next_id);
        result
    }
}

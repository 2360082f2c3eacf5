// SPDX-License-Identifier: GPL-2.0

//! The ports that the CM runs on: choosing one by its addresses, and sending from it.

use super::{counters::Counter, index::Ends};
use crate::{
    device::{Device, GidEntry, Port, PortState},
    mad::{Address, Agent, Request},
    verbs::AddressRequest,
};
use core::net::{IpAddr, SocketAddr, SocketAddrV6};
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::Arc,
};
use rrdma_abstractions::{crypto::random, net::Namespace};
use rrdma_wire::{mad::Mad, Gid, Mtu, Qpn};

const GSI_QP: Qpn = Qpn::new(1);
const HOP_LIMIT: u8 = 64;
const FLOW_LABEL_MASK: u32 = 0xf_ffff;

/// A link's port, with the CM's agent on it.
pub(super) struct Station {
    pub(super) device: Arc<Device>,
    pub(super) port: Arc<Port>,
    /// The `id()` of the namespace of its network device.
    pub(super) namespace: usize,
    pub(super) agent: Agent,
}

impl Station {
    fn source(self: &Arc<Self>, wanted: impl Fn(&GidEntry) -> bool) -> Option<Source> {
        let (_, entry) = self.port.find_entry(wanted)?;
        Some(Source::new(self, &entry))
    }
}

/// One of a port's addresses.
#[derive(Clone)]
pub(crate) struct Source {
    station: Arc<Station>,
    pub(crate) gid: Gid,
    pub(super) interface: u32,
}

/// The way from a [`Source`] to a peer.
#[derive(Clone, Copy)]
pub(crate) struct Path {
    pub(crate) destination: Gid,
    pub(crate) mtu: Mtu,
    pub(crate) traffic_class: u8,
    pub(crate) hop_limit: u8,
    pub(crate) flow_label: u32,
}

impl Path {
    /// The flow label chooses the UDP source port, so a random one spreads connections over links.
    pub(super) fn new(source: &Source, destination: Gid) -> Self {
        Self {
            destination,
            mtu: source.port().status().mtu,
            traffic_class: 0,
            hop_limit: HOP_LIMIT,
            flow_label: random() as u32 & FLOW_LABEL_MASK,
        }
    }
}

impl Source {
    pub(super) fn new(station: &Arc<Station>, entry: &GidEntry) -> Self {
        Self {
            station: station.clone(),
            gid: entry.gid,
            interface: entry.interface,
        }
    }

    pub(crate) fn device(&self) -> &Device {
        &self.station.device
    }

    pub(crate) fn port(&self) -> &Port {
        &self.station.port
    }

    pub(super) fn namespace(&self) -> usize {
        self.station.namespace
    }

    pub(super) fn ends(&self, peer: Gid) -> Ends {
        Ends::new(self.device().index(), self.gid, peer)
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

    /// The slot is looked up each time, because the address may have gone and come back.
    pub(super) fn address(&self, path: &Path) -> Result<AddressRequest> {
        let is_it = |entry: &GidEntry| (entry.gid, entry.interface) == (self.gid, self.interface);
        let (source_index, _) = self.port().find_entry(is_it).ok_or(EADDRNOTAVAIL)?;
        Ok(AddressRequest {
            port: self.port().number(),
            is_global: true,
            destination: path.destination,
            source_index,
            hop_limit: path.hop_limit,
            traffic_class: path.traffic_class,
            flow_label: path.flow_label,
            ..Default::default()
        })
    }

    /// The exchanges repeat what is lost, so the MAD layer waits for no response.
    pub(super) fn send(&self, path: &Path, mad: &Mad) {
        let send = || {
            let to = Address {
                qp: GSI_QP,
                route: self.address(path)?,
            };
            let mut message = KVVec::new();
            message.extend_from_slice(mad, GFP_KERNEL)?;
            self.station.agent.send(Request {
                message,
                to,
                timeout_ms: 0,
                retries: 0,
                token: 0,
            })
        };
        if send().is_err() {
            self.count(Counter::SendFailed);
        }
    }

    pub(super) fn count(&self, counter: Counter) {
        self.device().cm_statistics.add(counter as usize, 1);
    }
}

/// The stations, by namespace and then by the index of their device.
#[derive(Default)]
pub(super) struct Ports(RBTree<(usize, u32), Arc<Station>>);

impl Ports {
    pub(super) fn add(&mut self, station: &Arc<Station>) -> Result {
        let key = (station.namespace, station.device.index());
        self.0
            .insert(RBTreeNodeReservation::new(GFP_KERNEL)?.into_node(key, station.clone()));
        Ok(())
    }

    pub(super) fn remove(&mut self, station: &Station) {
        self.0.remove(&(station.namespace, station.device.index()));
    }

    pub(super) fn get(&self, namespace: usize, device: u32) -> Option<&Arc<Station>> {
        self.0.get(&(namespace, device))
    }

    /// Looks at every station, which is good enough for `rdma resource`.
    pub(super) fn namespace_of(&self, device: u32) -> Option<usize> {
        self.0.keys().find(|key| key.1 == device).map(|key| key.0)
    }

    fn within<'a>(&'a self, namespace: &'a Namespace) -> impl Iterator<Item = &'a Arc<Station>> {
        let is_visible = |station: &&Arc<Station>| station.device.is_visible_from(namespace.id());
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
    ) -> Option<Source> {
        let gid = Gid::from_ip(ip);
        let is_it =
            |entry: &GidEntry| entry.gid == gid && [0, entry.interface].contains(&interface);
        self.within(namespace)
            .find_map(|station| station.source(is_it))
    }

    /// Some address of some active port.
    pub(super) fn any(&self, namespace: &Namespace) -> Option<Source> {
        let mut active = (self.within(namespace))
            .filter(|station| station.port.status().state == PortState::Active);
        active.find_map(|station| station.source(|_| true))
    }
}

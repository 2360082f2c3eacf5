// SPDX-License-Identifier: GPL-2.0

//! UDP port 4791: open in a network namespace for as long as that has a link.

use crate::{link_layer::Roce, receive};
use core::convert::Infallible;
use kernel::{
    prelude::*,
    sync::{new_mutex, rcu, Arc, Mutex},
};
use rrdma_abstractions::{
    counters::Counters,
    net::{Arrival, NamespaceRef, Receiver, UdpPort},
    netlink::Refusal,
    sync::{Entry, Table},
};
use rrdma_softhca::Hca;
use rrdma_wire::UDP_PORT;

/// Passes what arrives in a namespace to the link of the interface that it came in by, or else of
/// the nearest one below that.
struct Demux {
    /// By interface index.
    links: Arc<Table<Arc<Hca<Roce>>>>,
    /// Packets that came in by an interface with no link.
    strays: Counters<1>,
}

impl Receiver for Demux {
    const PORT: u16 = UDP_PORT;

    fn receive(&self, arrival: Arrival<'_>) {
        let below = || {
            let rcu = rcu::read_lock();
            core::iter::successors(arrival.device.parent(&rcu), |device| device.parent(&rcu))
                .find_map(|device| self.links.get(device.index()))
        };
        match self.links.get(arrival.device.index()).or_else(below) {
            Some(hca) => receive::from_wire(&hca, arrival),
            None => self.strays.add(0, receive::count(arrival.contents) as u64),
        }
    }
}

struct OpenPort {
    namespace: usize,
    links: usize,
    demux: Arc<Demux>,
    _port: UdpPort<Demux>,
}

impl OpenPort {
    fn open(namespace: &NamespaceRef) -> Result<Self, Refusal> {
        let demux = Demux {
            links: Table::new()?,
            strays: Counters::new()?,
        };
        let demux = Arc::new(demux, GFP_KERNEL)?;
        let port = UdpPort::open(namespace, &demux).map_err(|error| match error {
            _ if error == EADDRINUSE => Refusal::new(error, fmt!("UDP port {UDP_PORT} is in use")),
            _ => error.into(),
        })?;
        Ok(Self {
            namespace: namespace.id(),
            links: 0,
            demux,
            _port: port,
        })
    }
}

/// The namespaces in which the port is open.
#[pin_data]
pub(crate) struct UdpPorts {
    #[pin]
    open: Mutex<KVec<OpenPort>>,
}

impl UdpPorts {
    pub(crate) fn new() -> Result<Arc<Self>> {
        Arc::pin_init(
            pin_init!(Self { open <- new_mutex!(KVec::new()) }),
            GFP_KERNEL,
        )
    }

    /// Has a link receive in its netdev's namespace, until the result is dropped.
    pub(crate) fn attach(self: &Arc<Self>, hca: &Arc<Hca<Roce>>) -> Result<Attachment, Refusal> {
        let interface = &hca.link().interface;
        let share = self.share(&interface.namespace.upgrade()?)?;
        let entry = share
            .demux
            .links
            .insert::<Infallible>(interface.netdev.index(), hca.clone())?;
        Ok(Attachment {
            _entry: entry,
            share,
        })
    }

    fn share(self: &Arc<Self>, namespace: &NamespaceRef) -> Result<Share, Refusal> {
        let mut open = self.open.lock();
        let is_it = |port: &OpenPort| port.namespace == namespace.id();
        if !open.iter().any(is_it) {
            open.push(OpenPort::open(namespace)?, GFP_KERNEL)?;
        }
        let port = open.iter_mut().find(|port| is_it(port)).ok_or(ENOMEM)?;
        port.links = port.links.saturating_add(1);
        Ok(Share {
            ports: self.clone(),
            demux: port.demux.clone(),
        })
    }
}

/// Keeps a port open.
struct Share {
    ports: Arc<UdpPorts>,
    demux: Arc<Demux>,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.ports.open.lock().retain(|port| {
            if Arc::ptr_eq(&port.demux, &self.demux) {
                port.links = port.links.saturating_sub(1);
            }
            port.links > 0
        });
    }
}

/// Once this is dropped, no packet is being passed to its link.
pub(crate) struct Attachment {
    _entry: Entry<Arc<Hca<Roce>>>,
    share: Share,
}

impl Attachment {
    /// How many packets the namespace has dropped because their interface has no link.
    pub(crate) fn strays(&self) -> u64 {
        self.share.demux.strays.get(0)
    }
}

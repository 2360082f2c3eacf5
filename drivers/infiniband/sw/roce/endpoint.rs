// SPDX-License-Identifier: GPL-2.0

//! UDP port 4791: open in a network namespace for as long as that has a link.

use crate::{link::Link, receive};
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
use rrdma_wire::UDP_PORT;

/// Passes what arrives in a namespace to the link of the interface that it came in by, or else of
/// the nearest one below that.
struct Switch {
    /// By interface index.
    links: Arc<Table<Arc<Link>>>,
    /// Packets that came in by an interface with no link.
    strays: Counters<1>,
}

impl Receiver for Switch {
    const PORT: u16 = UDP_PORT;

    fn receive(&self, arrival: Arrival<'_>) {
        let below = || {
            let rcu = rcu::read_lock();
            core::iter::successors(arrival.device.parent(&rcu), |device| device.parent(&rcu))
                .find_map(|device| self.links.get(device.index()))
        };
        match self.links.get(arrival.device.index()).or_else(below) {
            Some(link) => receive::from_wire(&link, arrival),
            None => self
                .strays
                .add(0, arrival.datagrams.map_or(1, Iterator::count) as u64),
        }
    }
}

struct Endpoint {
    namespace: usize,
    links: usize,
    switch: Arc<Switch>,
    _port: UdpPort<Switch>,
}

impl Endpoint {
    fn open(namespace: &NamespaceRef) -> Result<Self, Refusal> {
        let switch = Switch {
            links: Table::new()?,
            strays: Counters::new()?,
        };
        let switch = Arc::new(switch, GFP_KERNEL)?;
        let port = UdpPort::open(namespace, &switch).map_err(|error| match error {
            _ if error == EADDRINUSE => Refusal::new(error, fmt!("UDP port {UDP_PORT} is in use")),
            _ => error.into(),
        })?;
        Ok(Self {
            namespace: namespace.id(),
            links: 0,
            switch,
            _port: port,
        })
    }
}

/// The namespaces in which the port is open.
#[pin_data]
pub(crate) struct Endpoints {
    #[pin]
    open: Mutex<KVec<Endpoint>>,
}

impl Endpoints {
    pub(crate) fn new() -> Result<Arc<Self>> {
        Arc::pin_init(
            pin_init!(Self { open <- new_mutex!(KVec::new()) }),
            GFP_KERNEL,
        )
    }

    /// Has a link receive in its netdev's namespace, until the result is dropped.
    pub(crate) fn attach(self: &Arc<Self>, link: &Arc<Link>) -> Result<Attachment, Refusal> {
        let share = self.share(&link.namespace.upgrade()?)?;
        let entry = share
            .switch
            .links
            .insert::<Infallible>(link.netdev.index(), link.clone())?;
        Ok(Attachment {
            _entry: entry,
            share,
        })
    }

    fn share(self: &Arc<Self>, namespace: &NamespaceRef) -> Result<Share, Refusal> {
        let mut open = self.open.lock();
        let is_it = |endpoint: &Endpoint| endpoint.namespace == namespace.id();
        if !open.iter().any(is_it) {
            open.push(Endpoint::open(namespace)?, GFP_KERNEL)?;
        }
        let endpoint = open
            .iter_mut()
            .find(|endpoint| is_it(endpoint))
            .ok_or(ENOMEM)?;
        endpoint.links = endpoint.links.saturating_add(1);
        Ok(Share {
            endpoints: self.clone(),
            switch: endpoint.switch.clone(),
        })
    }
}

/// Keeps an endpoint open.
struct Share {
    endpoints: Arc<Endpoints>,
    switch: Arc<Switch>,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.endpoints.open.lock().retain(|endpoint| {
            if Arc::ptr_eq(&endpoint.switch, &self.switch) {
                endpoint.links = endpoint.links.saturating_sub(1);
            }
            endpoint.links > 0
        });
    }
}

/// Once this is dropped, no packet is being passed to its link.
pub(crate) struct Attachment {
    _entry: Entry<Arc<Link>>,
    share: Share,
}

impl Attachment {
    /// How many packets the namespace has dropped because their interface has no link.
    pub(crate) fn strays(&self) -> u64 {
        self.share.switch.strays.get(0)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The flows of one queue pair.
//!
//! They live under its engine's lock, which a turn holds from its first completion until its last
//! packet has left. So whoever has polled a completion finds that request's packets counted.
//!
//! The packets of a batch differ in no field that a filter can look at, so a batch is matched once.

use crate::link::Link;
use kernel::prelude::*;
use rrdma_abstractions::net::{Frame, LinkHeader, Route, RouteKey};
use rrdma_core::verbs::{Direction, Filter, Traffic};
use rrdma_wire::Envelope;

/// Each is tried on every batch, in a softirq.
const MAX_FLOWS: usize = 64;
/// For how many unresolved destinations a flow keeps packets in suspense.
const MAX_UNRESOLVED: usize = 8;

/// Where the Ethernet header of a batch can be found.
#[derive(Clone, Copy)]
pub(crate) enum Carrier<'a> {
    /// It passed between two QPs of the device, and has none.
    Local,
    Received(Frame<'a>),
    Sent(&'a RouteKey, &'a Route),
}

impl Carrier<'_> {
    fn header(self, link: &Link) -> Option<LinkHeader> {
        match self {
            Self::Local => Some(link.netdev.own_header()),
            Self::Received(frame) => Some(frame.header()),
            Self::Sent(_, route) => route.link_header(),
        }
    }
}

/// Packets that the stack took before it had the address of their next hop. Whether they match
/// shows once it does.
struct Unresolved {
    key: RouteKey,
    traffic: Traffic,
}

pub(crate) struct Flow {
    id: u32,
    filter: Filter,
    total: Traffic,
    /// The oldest first. Its room is allocated with the flow.
    unresolved: KVec<Unresolved>,
}

impl Flow {
    pub(crate) fn new(id: u32, filter: &Filter) -> Result<Self> {
        let room = match filter.looks_at_link() {
            true => MAX_UNRESOLVED,
            false => 0,
        };
        Ok(Self {
            id,
            filter: *filter,
            total: Traffic::default(),
            unresolved: KVec::with_capacity(room, GFP_KERNEL_ACCOUNT)?,
        })
    }

    #[inline(never)]
    fn count_by_link(&mut self, link: &Link, carrier: Carrier<'_>, ipv6: bool, traffic: Traffic) {
        self.resolve(link);
        let header = carrier.header(link);
        let verdict = header.and_then(|header| self.filter.matches_link(&header, ipv6));
        match (verdict, carrier) {
            (Some(true), _) => self.total.add(traffic),
            (None, Carrier::Sent(key, _)) => self.suspend(key, traffic),
            _ => {}
        }
    }

    /// A next hop that has not answered while so many others were tried is taken to be absent.
    fn suspend(&mut self, key: &RouteKey, traffic: Traffic) {
        let way = |key: &RouteKey| (key.interface, key.destination);
        let mut waiting = self.unresolved.iter_mut();
        if let Some(earlier) = waiting.find(|earlier| way(&earlier.key) == way(key)) {
            return earlier.traffic.add(traffic);
        }
        if self.unresolved.len() == MAX_UNRESOLVED {
            let _oldest = self.unresolved.remove(0);
        }
        let key = *key;
        let _has_room = (self.unresolved).push_within_capacity(Unresolved { key, traffic });
    }

    fn resolve(&mut self, link: &Link) {
        self.unresolved.retain(|Unresolved { key, traffic }| {
            let route = Route::find(&link.namespace, key).ok();
            let verdict = route
                .and_then(|route| route.link_header())
                .and_then(|header| self.filter.matches_link(&header, key.source.is_ipv6()));
            if verdict == Some(true) {
                self.total.add(*traffic);
            }
            verdict.is_none()
        });
    }

    fn read(&mut self, link: &Link) -> Traffic {
        self.resolve(link);
        self.total
    }
}

#[derive(Default)]
pub(crate) struct Flows(KVec<KBox<Flow>>);

impl Flows {
    /// A table with no flows, and room for the most.
    pub(crate) fn with_room() -> Result<Self> {
        Ok(Self(KVec::with_capacity(MAX_FLOWS, GFP_KERNEL_ACCOUNT)?))
    }

    /// `spare` is from [`Flows::with_room`], and is used for the first flow. `ENOMEM` if the table
    /// is full.
    pub(crate) fn add(&mut self, flow: KBox<Flow>, spare: Self) -> Result {
        if self.0.capacity() == 0 {
            *self = spare;
        }
        self.0.push_within_capacity(flow).map_err(|_| ENOMEM)
    }

    pub(crate) fn read(&mut self, link: &Link, id: u32) -> Traffic {
        let flow = self.0.iter_mut().find(|flow| flow.id == id);
        flow.map_or_else(Traffic::default, |flow| flow.read(link))
    }

    pub(crate) fn remove(&mut self, link: &Link, id: u32) -> Traffic {
        let total = self.read(link, id);
        self.0.retain(|flow| flow.id != id);
        total
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Counts packets that have the same headers.
    #[inline(never)]
    pub(crate) fn count(
        &mut self,
        link: &Link,
        direction: Direction,
        (carrier, envelope): (Carrier<'_>, &Envelope),
        traffic: Traffic,
    ) {
        for flow in &mut self.0 {
            if !flow.filter.matches(direction, envelope) {
                continue;
            }
            match flow.filter.looks_at_link() {
                true => flow.count_by_link(link, carrier, envelope.is_ipv6(), traffic),
                false => flow.total.add(traffic),
            }
        }
    }
}

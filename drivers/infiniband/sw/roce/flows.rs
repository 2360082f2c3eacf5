// SPDX-License-Identifier: GPL-2.0

//! Counting the packets that match a filter.
//!
//! The packets of a batch differ in no field that a filter can look at, so a batch is matched once.

use crate::interface::Interface;
use kernel::prelude::*;
use rrdma_abstractions::net::{Frame, LinkHeader, Route, RouteKey};
use rrdma_core::verbs::{Direction, Filter, Traffic};
use rrdma_wire::IpUdpHeaders;

/// For how many unresolved destinations a flow keeps packets in suspense.
const MAX_UNRESOLVED: usize = 8;

/// Where the Ethernet header of a batch can be found.
#[derive(Clone, Copy)]
pub(crate) enum Medium<'a> {
    /// It passed between two QPs of the device, and has none.
    Local,
    Received(Frame<'a>),
    Sent(&'a RouteKey, &'a Route),
}

impl Medium<'_> {
    fn header(self, interface: &Interface) -> Option<LinkHeader> {
        match self {
            Self::Local => Some(interface.netdev.own_header()),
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

pub(crate) struct FlowCounter {
    filter: Filter,
    total: Traffic,
    /// The oldest first. Its room is allocated with the flow.
    unresolved: KVec<Unresolved>,
}

impl FlowCounter {
    pub(crate) fn new(filter: &Filter) -> Result<Self> {
        let room = match filter.looks_at_link() {
            true => MAX_UNRESOLVED,
            false => 0,
        };
        Ok(Self {
            filter: *filter,
            total: Traffic::default(),
            unresolved: KVec::with_capacity(room, GFP_KERNEL_ACCOUNT)?,
        })
    }

    #[inline(never)]
    fn count_by_link(
        &mut self,
        interface: &Interface,
        medium: Medium<'_>,
        ipv6: bool,
        traffic: Traffic,
    ) {
        self.resolve(interface);
        let header = medium.header(interface);
        let verdict = header.and_then(|header| self.filter.matches_link(&header, ipv6));
        match (verdict, medium) {
            (Some(true), _) => self.total.add(traffic),
            (None, Medium::Sent(key, _)) => self.suspend(key, traffic),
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

    fn resolve(&mut self, interface: &Interface) {
        self.unresolved.retain(|Unresolved { key, traffic }| {
            let route = Route::find(&interface.namespace, key).ok();
            let verdict = route
                .and_then(|route| route.link_header())
                .and_then(|header| self.filter.matches_link(&header, key.source.is_ipv6()));
            if verdict == Some(true) {
                self.total.add(*traffic);
            }
            verdict.is_none()
        });
    }

    pub(crate) fn read(&mut self, interface: &Interface) -> Traffic {
        self.resolve(interface);
        self.total
    }

    /// Counts packets that have the same headers, if they match.
    #[inline(never)]
    pub(crate) fn count(
        &mut self,
        interface: &Interface,
        direction: Direction,
        (medium, ip_udp): (Medium<'_>, &IpUdpHeaders),
        traffic: Traffic,
    ) {
        match (
            self.filter.matches(direction, ip_udp),
            self.filter.looks_at_link(),
        ) {
            (true, true) => self.count_by_link(interface, medium, ip_udp.is_ipv6(), traffic),
            (true, false) => self.total.add(traffic),
            (false, _) => {}
        }
    }
}

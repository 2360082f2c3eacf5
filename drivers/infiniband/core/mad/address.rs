// SPDX-License-Identifier: GPL-2.0

//! Where a MAD goes, or came from.

use crate::{
    device::Port,
    verbs::{AddressRequest, UdSource},
};
use rrdma_wire::{
    mad::{Class, Header, PERMISSIVE_LID},
    Grh, Qpn,
};

/// The Q_Key of every QP1. QP0 has none.
pub const GSI_QKEY: u32 = 0x8001_0000;

/// A peer's queue pair, and the way to it. A received MAD comes with the address to reply to.
#[derive(Clone, Copy, Default)]
pub struct Address {
    /// The peer's QP.
    pub qp: Qpn,
    /// The way there. Its port is ignored: an agent has only one.
    pub route: AddressRequest,
}

impl Address {
    /// The way back to the sender of a datagram that came in by `interface`.
    pub(super) fn of_sender(port: &Port, source: &UdSource, grh: &Grh, interface: u32) -> Self {
        let mut route = AddressRequest::default();
        if !port.is_roce() {
            (route.lid, route.path_bits) = (source.lid, source.path_bits);
            route.service_level = source.service_level;
            route.pkey_index = source.pkey_index.into();
        }
        if source.has_grh {
            route.is_global = true;
            route.destination = grh.source();
            // Several interfaces can have one address: a VLAN shares its parent's link-local one.
            let to = grh.destination();
            let exact = port.find_entry(|entry| (entry.gid, entry.interface) == (to, interface));
            let index = exact.map(|(index, _)| index).or_else(|| port.find_gid(&to));
            // If the address is not in the table, the reply fails as it would from an empty slot.
            route.source_index = index.unwrap_or(u8::MAX);
            route.hop_limit = u8::MAX;
            route.traffic_class = grh.traffic_class();
            route.flow_label = grh.flow_label();
        }
        Self {
            qp: source.qp,
            route,
        }
    }

    /// Whether `mad` is for the port's own performance agent, or from it.
    ///
    /// `perfquery` asks by the port's own LID and with no GRH. On RoCE, and before a subnet manager
    /// has run, that LID is 0.
    pub(super) fn is_own_pma(&self, mad: &[u8]) -> bool {
        !self.route.is_global
            && self.route.lid == 0
            && Header::parse(mad).is_ok_and(|header| header.class == Class::PERFORMANCE)
    }
}

impl rrdma_mgmt::Address for Address {
    fn same_peer(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.route, &other.route);
        if ours.is_global && theirs.is_global {
            return ours.destination == theirs.destination;
        }
        ours.lid == theirs.lid || [ours.lid, theirs.lid].contains(&PERMISSIVE_LID)
    }
}

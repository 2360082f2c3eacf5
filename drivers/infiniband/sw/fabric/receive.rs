// SPDX-License-Identifier: GPL-2.0

//! Checking what has reached a port, and handing it to the port's soft HCA.

use crate::{
    batch::{Arrival, Batch, Contents},
    inbox::Receiver,
    link_layer::InfiniBand,
    network::Network,
    status,
};
use kernel::sync::Arc;
use rrdma_softhca::{Counter, Hca};
use rrdma_wire::{mad::PERMISSIVE_LID, pkey_matches, Bth, Qpn};

pub(crate) struct PortReceiver {
    pub(crate) hca: Arc<Hca<InfiniBand>>,
    pub(crate) port: u8,
}

impl Receiver for PortReceiver {
    fn receive(&self, batch: &Batch) {
        let (hca, link, envelope) = (&self.hca, self.hca.link(), batch.envelope);
        let id = link.port(self.port);
        let Some(port) = link.network.status(id) else {
            return;
        };
        // QP0 is in no partition.
        let first = batch.packets.first();
        let is_smp = first.and_then(|first| Bth::destination(first)) == Some(Qpn::new(0));
        let matches = match is_smp {
            true => u32::MAX,
            false => (port.pkeys.iter().rev()).fold(0, |set, &own| {
                (set << 1) | u32::from(pkey_matches(own, envelope.pkey))
            }),
        };
        let has_path_bits = envelope.dlid != PERMISSIVE_LID && !envelope.is_multicast();
        let mask = if has_path_bits {
            status::path_mask(&port)
        } else {
            0
        };
        let arrival = Arrival {
            envelope,
            port: self.port,
            path_bits: (envelope.dlid & mask) as u8,
            matches,
            is_foreign: envelope.origin != Some(link.node),
        };
        let packets = Contents(batch.packets.iter());
        let drop_all = |counter| {
            batch
                .packets
                .iter()
                .for_each(|_| hca.drop_packet(&arrival, counter))
        };
        match envelope.global.map(|(destination, _)| destination) {
            // A sender gets a copy of its own packet, whether or not it has a use for that.
            Some(group)
                if envelope.is_multicast() && !arrival.is_foreign && !hca.has_members(group) => {}
            _ if matches == 0 => {
                Network::with(&link.network, |subnet, _, courier| {
                    batch.packets.iter().for_each(|_| subnet.count_bad_pkey(id));
                    rrdma_subnet::Host::changed(courier, id, false);
                });
                drop_all(Counter::BadPkey);
            }
            Some(group) if envelope.is_multicast() => {
                packets.for_each(|packet| hca.receive_multicast(group, (), &arrival, packet))
            }
            // A group is named by its GID.
            None if envelope.is_multicast() => drop_all(Counter::Malformed),
            Some(gid) if gid != status::gid(&port) => drop_all(Counter::WrongPeer),
            _ => hca.receive((), &arrival, packets),
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What a queue pair is told of the IP and UDP headers of its packets.

use rrdma_abstractions::net::Batch;
use rrdma_core::verbs::UdSource;
use rrdma_softhca::{Header, Packets};
use rrdma_wire::{Gid, Grh, IpUdpHeaders, ICRC_LEN};

#[derive(Clone, Copy)]
pub(crate) struct RoceHeader {
    pub(crate) ip_udp: IpUdpHeaders,
    /// What the packets came in by, or 0 if they never left the device.
    pub(crate) interface: u32,
    pub(crate) is_whole: Option<bool>,
}

impl Header for RoceHeader {
    #[inline]
    fn is_marked(&self) -> bool {
        self.ip_udp.is_marked()
    }

    #[inline]
    fn is_whole(&self) -> Option<bool> {
        self.is_whole
    }

    fn source(&self, len: usize) -> (UdSource, Option<Grh>) {
        // One header stands for a whole batch, so its lengths are not this packet's.
        let mut own = self.ip_udp;
        own.set_payload_len(len.wrapping_add(ICRC_LEN) as u16);
        let source = UdSource {
            // RoCE has no service level. Hardware puts the kind of header there, and UCX relies on it.
            service_level: if own.is_ipv6() { 1 } else { 2 },
            ..UdSource::default()
        };
        (source, Some(Grh::of(&own)))
    }

    fn sender(&self) -> Gid {
        self.ip_udp.source()
    }

    fn interface(&self) -> u32 {
        self.interface
    }
}

/// Packets for a queue pair of the same device. They have no ICRC, since no wire can damage them.
pub(crate) struct LoopbackBatch {
    pub(crate) header: RoceHeader,
    pub(crate) batch: Batch,
}

impl Packets for LoopbackBatch {
    type Header = RoceHeader;

    #[inline]
    fn header(&self) -> &RoceHeader {
        &self.header
    }

    #[inline]
    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.batch.datagrams()
    }
}

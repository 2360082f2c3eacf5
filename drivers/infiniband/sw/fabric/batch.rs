// SPDX-License-Identifier: GPL-2.0

//! Packets on their way, and what their routing headers say.

use core::ops::Deref;
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};
use rrdma_abstractions::reserve::Buffer;
use rrdma_core::verbs::UdSource;
use rrdma_softhca::{Header, Packets, Partition};
use rrdma_subnet::plan::NodeId;
use rrdma_wire::{Gid, Grh, GrhFlow, ICRC_LEN};

const LRH_LEN: usize = 8;

/// The LIDs of multicast groups.
const MULTICAST_LIDS: core::ops::Range<u16> = 0xc000..0xffff;

/// How many batches of one QP can be on their way. A link loses nothing for lack of room, so the
/// sender waits, as it would for credits.
const CREDITS: u32 = 8;

/// What a sender puts in the LRH and the GRH.
#[derive(Clone, Copy, Default)]
pub(crate) struct Envelope {
    pub(crate) slid: u16,
    pub(crate) dlid: u16,
    pub(crate) service_level: u8,
    pub(crate) pkey: u16,
    /// The sender's GID. Without a GRH it is only for events, and zero for the subnet's own agents.
    pub(crate) source: Gid,
    /// The rest of the GRH, if there is one.
    pub(crate) global: Option<(Gid, GrhFlow)>,
    /// The attached node that has sent it.
    pub(crate) origin: Option<NodeId>,
}

impl Envelope {
    pub(crate) fn is_multicast(&self) -> bool {
        MULTICAST_LIDS.contains(&self.dlid)
    }

    /// What a port counts for `packets` that have `len` bytes from their BTHs to their pads.
    pub(crate) fn wire_bytes(&self, packets: usize, len: usize) -> usize {
        let overhead = self
            .global
            .map_or(LRH_LEN + ICRC_LEN, |_| LRH_LEN + Grh::LEN + ICRC_LEN);
        overhead.wrapping_mul(packets).wrapping_add(len)
    }
}

/// How many batches of a QP are on their way.
pub(crate) type InFlight = Arc<Atomic<u32>>;

/// One of those.
pub(crate) struct Credit(InFlight);

impl Credit {
    /// The caller holds the QP's lock, so nobody else takes one meanwhile.
    pub(crate) fn take(in_flight: &InFlight) -> Option<Self> {
        (in_flight.load(Relaxed) < CREDITS).then(|| {
            in_flight.add(1, Relaxed);
            Self(in_flight.clone())
        })
    }
}

impl Drop for Credit {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

/// Packets for one QP or group, each from its BTH to its pad. Nothing can damage them, so they have
/// no CRCs.
pub(crate) struct Batch {
    pub(crate) envelope: Envelope,
    pub(crate) packets: KVec<Buffer>,
    pub(crate) credit: Option<Credit>,
}

/// The packets of a batch. It has a name, since that of a closure would make symbols too long.
pub(crate) struct Contents<'a>(pub(crate) core::slice::Iter<'a, Buffer>);

impl<'a> Iterator for Contents<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        self.0.next().map(Deref::deref)
    }
}

/// An envelope, as the port that has received it sees it.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub(crate) envelope: Envelope,
    pub(crate) port: u8,
    pub(crate) path_bits: u8,
    /// A bit for each entry of the port's table that matches the P_Key.
    pub(crate) matches: u32,
    pub(crate) is_foreign: bool,
}

impl Header for Arrival {
    fn port(&self) -> u8 {
        self.port
    }

    /// By the table as it is now, which a subnet manager can change under a QP.
    fn admits(&self, partition: Partition, _: u16) -> bool {
        let is_member = |index: u8| self.matches.checked_shr(index.into()).unwrap_or(0) & 1 != 0;
        partition.port == self.port && partition.index.is_none_or(is_member)
    }

    fn is_foreign(&self) -> bool {
        self.is_foreign
    }

    fn is_marked(&self) -> bool {
        false
    }

    fn is_whole(&self) -> Option<bool> {
        None
    }

    fn source(&self, len: usize) -> (UdSource, Option<Grh>) {
        let envelope = &self.envelope;
        let source = UdSource {
            lid: envelope.slid,
            path_bits: self.path_bits,
            service_level: envelope.service_level,
            pkey_index: (self.matches.trailing_zeros() % u32::BITS) as u8,
            ..UdSource::default()
        };
        let len = len.wrapping_add(ICRC_LEN) as u16;
        let grh = |(destination, flow)| Grh::new((envelope.source, destination), flow, len);
        (source, envelope.global.map(grh))
    }

    fn sender(&self) -> Gid {
        self.envelope.source
    }

    fn interface(&self) -> u32 {
        0
    }
}

/// A port's packets to itself pass through its inbox too, so a QP's loopback queue stays empty.
pub(crate) enum NoPackets {}

impl Packets for NoPackets {
    type Header = Arrival;

    fn header(&self) -> &Arrival {
        match *self {}
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        core::iter::empty()
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The subnet as the link layer of a soft HCA.

use crate::{
    batch::{Arrival, InFlight, NoPackets},
    network::Network,
    transmit::{LidPath, Transmitter},
};
use core::convert::Infallible;
use kernel::{
    cpu::CpuId,
    prelude::*,
    static_lock_class,
    sync::{atomic::Atomic, Arc, LockClassKey},
};
use rrdma_abstractions::deferred::{Deferred, Wake};
use rrdma_core::{
    reasons::Why,
    verbs::{Address, Filter, Traffic},
};
use rrdma_softhca::{Counter, LinkLayer, OutgoingSegment, SegmentPayload, Sender, Sent};
use rrdma_subnet::plan::{NodeId, PortId};
use rrdma_transport::{Fault, SendError};
use rrdma_wire::{Gid, Mtu, Qpn};

/// One attached node.
pub(crate) struct InfiniBand {
    pub(crate) network: Arc<Deferred<Network>>,
    pub(crate) node: NodeId,
}

impl InfiniBand {
    pub(crate) fn port(&self, port: u8) -> PortId {
        let node = self.node;
        PortId { node, port }
    }
}

impl LinkLayer for InfiniBand {
    type Path = LidPath;
    type Header = Arrival;
    type Frame<'a> = ();
    type Packets = NoPackets;
    type Endpoint = InFlight;
    type Flow = Infallible;
    type Transmitter<'a> = Transmitter<'a>;

    /// A port that a subnet manager has given less discards what is too long.
    fn mtu(&self) -> Mtu {
        Mtu::Bytes4096
    }

    /// The link loses nothing and has no delay, so the features would gain nothing.
    fn negotiates(&self) -> bool {
        false
    }

    fn resolve(&self, address: &Address, from: Qpn, to: Qpn) -> Result<LidPath> {
        let address = address.request;
        Ok(LidPath { address, from, to })
    }

    /// An adapter cannot know whether a LID leads anywhere.
    fn check(&self, _: &mut LidPath) -> Result {
        Ok(())
    }

    fn open(&self, _: Arc<dyn Wake>) -> Result<InFlight> {
        Ok(Arc::new(Atomic::new(0), GFP_KERNEL_ACCOUNT)?)
    }

    fn is_from(arrival: &Arrival, path: &LidPath) -> bool {
        let (envelope, peer) = (&arrival.envelope, &path.address);
        let has_both_gids = peer.is_global && envelope.global.is_some();
        (arrival.port, envelope.slid) == (peer.port, peer.lid)
            && (!has_both_gids || envelope.source == peer.destination)
    }

    fn batches(&self, _: &LidPath) -> bool {
        false
    }

    /// A port has one inbox.
    fn can_overtake(_: CpuId, _: Option<&InFlight>) -> bool {
        false
    }

    fn begin<'a>(&'a self, sender: Sender<'a, Self>) -> Transmitter<'a> {
        Transmitter {
            network: &self.network,
            node: self.node,
            partition: sender.partition,
            in_flight: sender.endpoint,
            statistics: sender.statistics,
            now: sender.now,
            batch: None,
            sent: Sent::default(),
            loss: None,
        }
    }

    fn transmit(
        transmitter: &mut Transmitter<'_>,
        path: &mut LidPath,
        len: usize,
        is_read_response: bool,
        fill: impl FnMut(&mut [u8]) -> Result<(), Fault>,
    ) -> Result<(), SendError> {
        transmitter.add(path, len, is_read_response, fill)
    }

    fn carries_segments(&self, _: &LidPath) -> bool {
        false
    }

    fn transmit_segment(
        _: &mut Transmitter<'_>,
        _: &mut LidPath,
        _: &OutgoingSegment,
        _: SegmentPayload<'_>,
    ) -> Result<(), SendError> {
        Err(Fault::Denied.into())
    }

    fn flush(transmitter: &mut Transmitter<'_>, path: &mut LidPath) {
        transmitter.flush(path);
    }

    fn count_received(
        transmitter: &mut Transmitter<'_>,
        _: Option<()>,
        arrival: &Arrival,
        packets: usize,
        len: usize,
    ) {
        let bytes = arrival.envelope.wire_bytes(packets, len);
        (transmitter.statistics).add(Counter::ReceivedPackets, packets);
        transmitter.statistics.add(Counter::ReceivedBytes, bytes);
    }

    fn end(transmitter: &mut Transmitter<'_>) -> Sent {
        transmitter.sent
    }

    fn take_loss(transmitter: &mut Transmitter<'_>) -> Option<Why> {
        transmitter.loss.take()
    }

    fn multicast_classes() -> [Pin<&'static LockClassKey>; 2] {
        [static_lock_class!(), static_lock_class!()]
    }

    /// It is the subnet administrator that has the switches bring a group's packets here.
    fn join(&self, _: Gid) -> Result {
        Ok(())
    }

    fn leave(&self, _: Gid) {}

    fn create_flow(&self, _: &Filter) -> Result<Infallible> {
        Err(EOPNOTSUPP)
    }

    fn read_flow(&self, flow: &mut Infallible) -> Traffic {
        match *flow {}
    }
}

// SPDX-License-Identifier: GPL-2.0

//! RoCEv2 as the link layer of a soft HCA.

use crate::{
    flows::{FlowCounter, Medium},
    header::{LoopbackBatch, RoceHeader},
    interface::Interface,
    multicast::Multicast,
    path::RocePath,
    pools::Pools,
    statistics::PacketStatistics,
    transmit::{Targets, Transmitter},
};
use kernel::{
    cpu::CpuId,
    prelude::*,
    static_lock_class,
    sync::{Arc, LockClassKey},
};
use rrdma_abstractions::{
    deferred::{is_online, Wake},
    net::{has_backlog, is_receiving, Form, Frame, Rtnl, Socket},
};
use rrdma_core::verbs::{Address, Direction, Filter, Traffic};
use rrdma_softhca::{LinkLayer, OutgoingSegment, Path, SegmentPayload, Sender, Sent};
use rrdma_transport::{Fault, SendError};
use rrdma_wire::{Gid, Mtu, Qpn};

pub(crate) struct Roce {
    pub(crate) interface: Interface,
    pub(crate) multicast: Multicast,
    pub(crate) pools: Arc<Pools>,
}

impl LinkLayer for Roce {
    type Path = RocePath;
    type Header = RoceHeader;
    type Frame<'a> = Frame<'a>;
    type Packets = LoopbackBatch;
    type Endpoint = Socket;
    type Flow = FlowCounter;
    type Transmitter<'a> = Transmitter<'a>;

    fn mtu(&self) -> Mtu {
        Mtu::for_link(self.interface.netdev.mtu()).unwrap_or(Mtu::Bytes256)
    }

    fn negotiates(&self) -> bool {
        self.interface.negotiates()
    }

    fn resolve(&self, address: &Address, from: Qpn, to: Qpn) -> Result<RocePath> {
        RocePath::new(address, from, to)
    }

    fn check(&self, path: &mut RocePath) -> Result {
        path.route(&self.interface).map(drop)
    }

    fn open(&self, waker: Arc<dyn Wake>) -> Result<Socket> {
        Socket::new(&self.interface.namespace.upgrade()?, waker)
    }

    #[inline]
    fn is_from(header: &RoceHeader, path: &RocePath) -> bool {
        header.ip_udp.is_reverse_of(&path.ip_udp)
    }

    #[inline]
    fn batches(&self, path: &RocePath) -> bool {
        path.form(&self.interface).is_some()
    }

    /// veth and `lo` pass a packet to the backlog of the CPU that sends it. A qdisc lets packets
    /// out on whichever CPU has last added one, and the far end of a tunnel has a queue on each CPU.
    #[inline]
    fn can_overtake(cpu: CpuId, socket: Option<&Socket>) -> bool {
        has_backlog(cpu)
            || (socket.is_some_and(|socket| {
                (socket.queued() != 0 && is_online(cpu)) || is_receiving(cpu)
            }))
    }

    #[inline]
    fn begin<'a>(&'a self, sender: Sender<'a, Self>) -> Transmitter<'a> {
        let to = Targets {
            interface: &self.interface,
            pools: &self.pools,
            loopback: sender.loopback,
            socket: sender.endpoint,
        };
        let (counters, flows) = (sender.statistics, sender.flows);
        Transmitter::new(
            to,
            PacketStatistics { counters, flows },
            sender.backpressure,
            sender.now,
        )
    }

    #[inline]
    fn transmit(
        transmitter: &mut Transmitter<'_>,
        path: &mut RocePath,
        len: usize,
        is_read_response: bool,
        fill: impl FnMut(&mut [u8]) -> Result<(), Fault>,
    ) -> Result<(), SendError> {
        transmitter.add(path, len, is_read_response, fill)
    }

    #[inline]
    fn carries_segments(&self, path: &RocePath) -> bool {
        !path.is_loopback() && path.form(&self.interface) == Some(Form::Joined)
    }

    #[inline]
    fn transmit_segment(
        transmitter: &mut Transmitter<'_>,
        path: &mut RocePath,
        segment: &OutgoingSegment,
        payload: SegmentPayload<'_>,
    ) -> Result<(), SendError> {
        transmitter.send_segment(path, segment, payload)
    }

    #[inline]
    fn flush(transmitter: &mut Transmitter<'_>, path: &mut RocePath) {
        transmitter.flush(path);
    }

    #[inline(always)]
    fn count_received(
        Transmitter { to, statistics, .. }: &mut Transmitter<'_>,
        frame: Option<Frame<'_>>,
        header: &RoceHeader,
        packets: usize,
        len: usize,
    ) {
        let headers = (
            frame.map_or(Medium::Local, Medium::Received),
            &header.ip_udp,
        );
        statistics.add_batch(to.interface, Direction::Ingress, headers, packets, len);
    }

    #[inline]
    fn end(transmitter: &mut Transmitter<'_>) -> Sent {
        transmitter.sent
    }

    fn multicast_classes() -> [Pin<&'static LockClassKey>; 2] {
        [static_lock_class!(), static_lock_class!()]
    }

    fn join(&self, group: Gid) -> Result {
        self.multicast.join(&Rtnl::lock(), group)
    }

    fn leave(&self, group: Gid) {
        self.multicast.leave(&Rtnl::lock(), group);
    }

    fn create_flow(&self, filter: &Filter) -> Result<FlowCounter> {
        FlowCounter::new(filter)
    }

    fn read_flow(&self, flow: &mut FlowCounter) -> Traffic {
        flow.read(&self.interface)
    }
}

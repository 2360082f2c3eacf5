// SPDX-License-Identifier: GPL-2.0

//! What a soft HCA needs from the network below it.

use crate::{
    counters::QpStatistics,
    loopback::{LoopbackQueue, Packets},
};
use core::ops::Range;
use kernel::{
    cpu::CpuId,
    prelude::*,
    sync::{Arc, LockClassKey},
};
use rrdma_abstractions::{deferred::Wake, mm::Pages};
use rrdma_core::{
    reasons::Why,
    verbs::{Address, Filter, Traffic, UdSource},
};
use rrdma_transport::{Backpressure, Fault, Instant, SendError};
use rrdma_wire::{pkey_matches, Gid, Grh, Mtu, Qpn, SEGMENT_HEAD_LEN};

/// Carries packets, from their BTH to their pad, between ports. All that wraps those is its own
/// affair, the ICRC included.
///
/// It hands what arrives to [`Hca::receive`](crate::Hca::receive). Unless they say otherwise, its
/// methods are called under a QP's spinlock, and so must not sleep.
pub trait LinkLayer: Sized + Send + Sync + 'static {
    /// The way from a QP to one peer.
    type Path: Path;
    /// What a packet came wrapped in.
    type Header: Header;
    /// What else is known of packets while they are being received, for counting them.
    type Frame<'a>: Copy;
    /// Packets on their way to a QP of the same port.
    type Packets: Packets<Header = Self::Header>;
    /// What one QP needs to reach other ports. Dropping it may sleep.
    type Endpoint: Send + Sync;
    /// What counts the packets that match a filter.
    type Flow: Send;
    /// Sends and counts during one run of a QP's task.
    type Transmitter<'a>;

    /// The most that a packet can carry now.
    fn mtu(&self) -> Mtu;

    /// Whether new connections negotiate features.
    fn negotiates(&self) -> bool;

    /// Makes the path from the QP `from` to the QP `to` at an address.
    fn resolve(&self, address: &Address, from: Qpn, to: Qpn) -> Result<Self::Path>;

    /// Fails unless a path to another port leads somewhere now. May sleep.
    fn check(&self, path: &mut Self::Path) -> Result;

    /// Makes a QP's endpoint, which tells `waker` when a [`Wait::ForRoom`] is over. May sleep.
    fn open(&self, waker: Arc<dyn Wake>) -> Result<Self::Endpoint>;

    /// Whether packets with this header are from the peer of `path`.
    fn is_from(header: &Self::Header, path: &Self::Path) -> bool;

    /// Whether several packets cost little more than one on this path.
    fn batches(&self, path: &Self::Path) -> bool;

    /// Whether packets that were sent from `cpu` could still be overtaken by one from another CPU.
    ///
    /// With an `endpoint`, the answer must be sure, however much that costs. That is
    /// asked for a QP that cannot mend their order.
    fn can_overtake(cpu: CpuId, endpoint: Option<&Self::Endpoint>) -> bool;

    /// Starts a run.
    fn begin<'a>(&'a self, sender: Sender<'a, Self>) -> Self::Transmitter<'a>;

    /// Sends a packet of `len` bytes, all of which `fill` must write. It may be kept until the next
    /// [`LinkLayer::flush`], unless the sender has [`Sender::backpressure`].
    ///
    /// A response to a READ is marked, because no window bounds those.
    fn transmit(
        transmitter: &mut Self::Transmitter<'_>,
        path: &mut Self::Path,
        len: usize,
        is_read_response: bool,
        fill: impl FnMut(&mut [u8]) -> Result<(), Fault>,
    ) -> Result<(), SendError>;

    /// Whether [`LinkLayer::transmit_segment`] can be used on this path.
    fn carries_segments(&self, path: &Self::Path) -> bool;

    /// Sends a large segment, after the packets that were kept. It must arrive whole at
    /// [`Hca::receive_segment`](crate::Hca::receive_segment) in this kernel, or not at all.
    fn transmit_segment(
        transmitter: &mut Self::Transmitter<'_>,
        path: &mut Self::Path,
        segment: &OutgoingSegment,
        payload: SegmentPayload<'_>,
    ) -> Result<(), SendError>;

    /// Sends the packets that were kept. It comes before the path changes, and before the run ends.
    fn flush(transmitter: &mut Self::Transmitter<'_>, path: &mut Self::Path);

    /// Counts `packets` that the QP has been given, with `len` bytes in all. They have no frame if
    /// they came from a loopback queue.
    fn count_received(
        transmitter: &mut Self::Transmitter<'_>,
        frame: Option<Self::Frame<'_>>,
        header: &Self::Header,
        packets: usize,
        len: usize,
    );

    /// Ends a run.
    fn end(transmitter: &mut Self::Transmitter<'_>) -> Sent;

    /// Says why the network has lost packets of this run, where the link layer can know that.
    #[inline]
    fn take_loss(_transmitter: &mut Self::Transmitter<'_>) -> Option<Why> {
        None
    }

    /// The lockdep classes of the two locks that are held around [`LinkLayer::join`]. They are each
    /// link layer's own, since one takes a lock there that the users of another hold already.
    fn multicast_classes() -> [Pin<&'static LockClassKey>; 2];

    /// Has the port receive what is sent to a multicast group. May sleep. Calls of this and of
    /// [`LinkLayer::leave`] alternate for a group, and do not overlap.
    fn join(&self, group: Gid) -> Result;

    /// Undoes that. May sleep.
    fn leave(&self, group: Gid);

    /// Makes a flow, which has counted nothing. May sleep.
    fn create_flow(&self, filter: &Filter) -> Result<Self::Flow>;

    /// What a flow has counted.
    fn read_flow(&self, flow: &mut Self::Flow) -> Traffic;
}

/// See [`LinkLayer::Path`].
pub trait Path: Send + Unpin {
    /// The peer's address.
    fn destination(&self) -> Gid;

    /// Whether it leads back to the port itself, by [`Sender::loopback`].
    fn is_loopback(&self) -> bool;

    /// The longest packet that the link toward the peer took when it was last used.
    fn room(&self) -> Option<usize>;

    /// Says whether the peer has shown that it is rrdma, and whether the sender heeds ECN marks.
    fn set_peer(&mut self, is_rrdma: bool, is_ecn_capable: bool);
}

/// See [`LinkLayer::Header`].
pub trait Header: Copy + Send + Unpin {
    /// The port that the packets have arrived at.
    #[inline]
    fn port(&self) -> u8 {
        1
    }

    /// Whether a QP may take one of the packets, which has `pkey`.
    #[inline]
    fn admits(&self, partition: Partition, pkey: u16) -> bool {
        pkey_matches(partition.pkey, pkey)
    }

    /// Whether they come from another device.
    #[inline]
    fn is_foreign(&self) -> bool {
        self.interface() != 0
    }

    /// Whether the network has marked the packet as congested.
    fn is_marked(&self) -> bool;

    /// If the packets were sent as a batch, whether a large segment would have arrived in its place.
    fn is_whole(&self) -> Option<bool>;

    /// What the receiver of a datagram of `len` bytes is told of its sender, apart from the QP.
    fn source(&self, len: usize) -> (UdSource, Option<Grh>);

    /// The port that has sent the packet.
    fn sender(&self) -> Gid;

    /// What a completion for the kernel gives as its interface.
    fn interface(&self) -> u32;
}

/// The port that a QP is on, and its place in that port's P_Key table.
#[derive(Clone, Copy, Default)]
pub struct Partition {
    /// The port's number, or 0 in the reset state.
    pub port: u8,
    /// The place. QP0 and QP1 have none: they serve all partitions of their port.
    pub index: Option<u8>,
    /// What the table had there when the QP was last modified.
    pub pkey: u16,
}

/// A large segment to send, without its payload.
pub struct OutgoingSegment {
    /// Its head.
    pub head: [u8; SEGMENT_HEAD_LEN],
    /// The length of its payload.
    pub len: usize,
    /// The path MTU.
    pub mtu: Mtu,
    /// It counts as so many packets, with so many bytes from their BTHs to their pads.
    pub counts_as: (usize, usize),
    /// As for [`LinkLayer::transmit`].
    pub is_read_response: bool,
}

/// Where the payload of an [`OutgoingSegment`] comes from.
pub enum SegmentPayload<'a> {
    /// These pages, from an offset on. They [can be lent](Pages::can_be_lent).
    Lent(Pages<'a>, usize),
    /// This writes the bytes from an offset on.
    Copied(&'a mut Fill<'a>),
}

pub(crate) type Fill<'a> = dyn FnMut(usize, &mut [u8]) -> Result<(), Fault> + 'a;

/// The payload of a large segment that has arrived.
pub trait Segment {
    /// The number of bytes.
    fn size(&self) -> usize;

    /// Copies bytes from `offset` on.
    fn read(&self, offset: usize, to: &mut [u8]) -> Result;

    /// Copies some of them to `at`, as [`Pages::write`] would.
    fn copy_to(&self, bytes: Range<usize>, pages: &Pages<'_>, at: usize) -> Result;
}

/// One of a QP's flows.
pub struct Flow<F> {
    pub(crate) id: u32,
    /// The link layer's part.
    pub counter: F,
}

/// What a QP lends its link layer for one run.
pub struct Sender<'a, L: LinkLayer> {
    /// A program's RC QP gets one only when it first sends to another port, since many never do.
    /// Until then its READ responses wait, and its other packets go without.
    pub endpoint: Option<&'a L::Endpoint>,
    /// Where packets for the port itself go.
    pub loopback: &'a LoopbackQueue<L::Packets>,
    /// Only a QP that would never send a packet again has this. None of its packets may be dropped
    /// on this machine for lack of room.
    pub backpressure: Option<&'a mut Backpressure>,
    /// Where it sends from.
    pub partition: Partition,
    /// Where to count its packets.
    pub statistics: QpStatistics<'a>,
    /// They count them too.
    pub flows: &'a mut [KBox<Flow<L::Flow>>],
    /// When the run began.
    pub now: Instant,
}

/// What a packet that could not go is waiting for, besides another run.
#[derive(Clone, Copy)]
pub enum Wait {
    /// A time.
    Until(Instant),
    /// The endpoint's waker, or else the endpoint.
    ForRoom,
}

/// What became of the packets of one run.
#[derive(Clone, Copy, Default)]
pub struct Sent {
    /// Some have gone toward another port.
    pub used_wire: bool,
    /// Some are in the loopback queue.
    pub used_loopback: bool,
    /// Why the last could not go, if that was not for a full loopback queue.
    pub wait: Option<Wait>,
}

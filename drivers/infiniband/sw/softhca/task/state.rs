// SPDX-License-Identifier: GPL-2.0

//! What a queue pair keeps under its lock.

use super::{paging::Paging, slices::Reassembly, Transport};
use crate::{
    link_layer::{Flow, LinkLayer, Partition},
    srq::SharedQueue,
    work_queues::{RecvQueue, SendQueue},
};
use kernel::{cpu::CpuId, prelude::*, sync::Arc};
use rrdma_core::verbs::{QpCounters, Traffic};
use rrdma_transport::{Alarm, Backpressure, Cork, TransportState};
use rrdma_wire::Qpn;

/// Where a queue pair's receives come from.
pub(crate) enum Receives {
    Own(RecvQueue),
    Shared(Arc<SharedQueue>),
    /// On XRC each request names an SRQ. This is the one that the latest receive is from.
    Named(Option<u32>),
}

impl Receives {
    #[inline]
    pub(crate) fn own(&self) -> Option<&RecvQueue> {
        match self {
            Self::Own(queue) => Some(queue),
            Self::Shared(_) | Self::Named(_) => None,
        }
    }
}

pub(super) struct WorkQueues {
    pub(super) sends: SendQueue,
    pub(super) receives: Receives,
    /// The address handle and the QP of the latest datagram.
    pub(super) aimed_at: (u32, Qpn),
}

pub(crate) struct State<L: LinkLayer> {
    pub(crate) transport: Transport,
    pub(super) queues: WorkQueues,
    /// A connection's path, or that of a datagram QP's latest send.
    pub(crate) path: Option<L::Path>,
    pub(crate) partition: Partition,
    pub(crate) paging: Paging<L::Header>,
    /// Those of its group in `rdma statistic qp`.
    pub(crate) counters: Option<Arc<QpCounters>>,
    pub(crate) flows: KVec<KBox<Flow<L::Flow>>>,
    pub(super) alarm: Alarm,
    pub(super) backpressure: Backpressure,
    /// Where requests were last sent from, and where responses were.
    pub(super) request_cpu: Option<CpuId>,
    pub(super) response_cpu: Option<CpuId>,
    pub(super) cork: Cork,
    pub(super) reassembly: Option<Reassembly<L::Header>>,
    /// Whether it has had packets for another port, and no endpoint.
    pub(super) misses_endpoint: bool,
}

impl<L: LinkLayer> Unpin for State<L> {}

impl<L: LinkLayer> State<L> {
    /// Boxed, to keep it off the stack on its way into the task.
    #[inline(never)]
    pub(crate) fn new(
        transport: Transport,
        sends: SendQueue,
        receives: Receives,
    ) -> Result<KBox<Self>> {
        let room = KBox::new_uninit(GFP_KERNEL_ACCOUNT)?;
        Ok(room.write(Self {
            paging: Paging::new(matches!(transport, Transport::Rc(_))),
            transport,
            queues: WorkQueues {
                sends,
                receives,
                aimed_at: Default::default(),
            },
            path: None,
            partition: Partition::default(),
            counters: None,
            flows: KVec::new(),
            alarm: Alarm::default(),
            backpressure: Backpressure::default(),
            request_cpu: None,
            response_cpu: None,
            cork: Cork::default(),
            reassembly: None,
            misses_endpoint: false,
        }))
    }

    /// Forgets the peer, and all posted work.
    pub(crate) fn clear(&mut self) {
        self.queues.sends.slots.discard();
        if let Receives::Own(receives) = &mut self.queues.receives {
            receives.slots.discard();
        }
        self.path = None;
        self.paging.clear();
        self.reassembly = None;
        self.backpressure = Backpressure::default();
    }

    /// Whether no work is posted or under way.
    pub(crate) fn is_idle(&self) -> bool {
        let receives = self.queues.receives.own();
        self.queues.sends.slots.len() == 0 && receives.is_none_or(|queue| queue.slots.len() == 0)
    }

    /// The CPU that has sent requests, if it is another and they could still be overtaken.
    #[inline]
    pub(super) fn requests_behind(&self, endpoint: Option<&L::Endpoint>) -> Option<CpuId> {
        let cpu = self.request_cpu.filter(|&cpu| cpu != CpuId::current())?;
        let unreliable = endpoint.filter(|_| !matches!(self.transport, Transport::Rc(_)));
        L::can_overtake(cpu, unreliable).then_some(cpu)
    }

    /// Likewise for responses.
    pub(super) fn responses_behind(&self) -> Option<CpuId> {
        (self.response_cpu).filter(|&cpu| cpu != CpuId::current() && L::can_overtake(cpu, None))
    }

    /// Whether small sends can leave as one batch.
    #[inline]
    pub(super) fn batches(&self, link: &L) -> bool {
        matches!(&self.transport, Transport::Rc(rc) if rc.qp_state() == TransportState::ReadyToSend)
            && self.path.as_ref().is_some_and(|path| link.batches(path))
    }

    pub(crate) fn read_flow(&mut self, link: &L, id: u32) -> Traffic {
        let flow = self.flows.iter_mut().find(|flow| flow.id == id);
        flow.map_or_else(Traffic::default, |flow| link.read_flow(&mut flow.counter))
    }
}

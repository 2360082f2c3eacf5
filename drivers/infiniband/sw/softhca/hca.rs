// SPDX-License-Identifier: GPL-2.0

//! One soft HCA: making its queue pairs, and getting packets to them.

use crate::{
    counters::{Counter, Statistics},
    cq::Cq,
    link_layer::{Header, LinkLayer, Segment},
    multicast::Groups,
    port::{Port, Workers},
    qp::Qp,
    srq::{Srq, XrcSrqs},
    task::{key, Task, Tasks},
};
use core::iter;
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{sync::Table, uapi};
use rrdma_core::{
    ids::IdSequence,
    provider::{QpInit, SharedReceiveQueue, SrqInit, Tuning, UserData},
    reasons::Why,
    verbs::QpType,
};
use rrdma_wire::{Bth, Gid, Qpn, SEGMENT_HEAD_LEN};

/// The destination QP of every multicast packet.
const MULTICAST_QP: Qpn = Qpn::new(0xff_ffff);

const SMI: u32 = 0;
const GSI: u32 = 1;

/// 0 and 1 are for management, and the last number means multicast.
const ORDINARY_NUMBERS: core::ops::Range<u32> = 2..0xff_ffff;

/// A channel adapter on the link layer `L`.
pub struct Hca<L: LinkLayer> {
    port: Arc<Port<L>>,
    tasks: Arc<Tasks<L>>,
    groups: Arc<Groups<L>>,
    xrc_srqs: Arc<XrcSrqs>,
    numbers: IdSequence,
}

impl<L: LinkLayer> Hca<L> {
    /// Makes one that has no objects.
    pub fn new(link: L, workers: Workers) -> Result<Self> {
        let port = Port::new(link, workers)?;
        Ok(Self {
            tasks: Table::new()?,
            groups: Groups::new(port.clone())?,
            xrc_srqs: Table::new()?,
            numbers: IdSequence::default(),
            port,
        })
    }

    /// Its link layer.
    #[inline]
    pub fn link(&self) -> &L {
        &self.port.link
    }

    /// Its port's counters.
    #[inline]
    pub fn statistics(&self) -> &Statistics {
        &self.port.statistics
    }

    /// Its settings of congestion control.
    pub fn congestion(&self) -> &Tuning {
        &self.port.congestion
    }

    /// See [`Provider::create_qp`](rrdma_core::provider::Provider::create_qp).
    pub fn create_qp(
        &self,
        init: QpInit<'_, Cq>,
        user: Option<&mut UserData<'_>>,
    ) -> Result<Qp<L>> {
        let is_free =
            |number| ORDINARY_NUMBERS.contains(&number) && self.tasks.get(number).is_none();
        let number = match init.kind {
            QpType::Smi => SMI,
            QpType::Gsi => GSI,
            _ => self.numbers.find(is_free).ok_or(ENOMEM)?,
        };
        Qp::new(
            &self.port,
            &self.tasks,
            (&self.groups, &self.xrc_srqs),
            Qpn::new(number),
            init,
            user,
        )
    }

    /// See [`Provider::create_srq`](rrdma_core::provider::Provider::create_srq).
    pub fn create_srq(
        &self,
        init: SrqInit<'_>,
        user: Option<&mut UserData<'_>>,
    ) -> Result<KBox<dyn SharedReceiveQueue>> {
        let xrc = init.xrc;
        let mut srq = Srq::new(init, user)?;
        if let Some((xrcd, cq)) = xrc {
            let is_free = |number| number != 0 && self.xrc_srqs.get(number).is_none();
            let number = self.numbers.find(is_free).ok_or(ENOMEM)?;
            srq.extend(
                &self.xrc_srqs,
                number,
                xrcd,
                cq.downcast_ref().ok_or(EINVAL)?,
            )?;
        }
        Ok(KBox::new(srq, GFP_KERNEL_ACCOUNT)?)
    }

    /// See [`Adapter::describe_ah`](rrdma_core::provider::Adapter::describe_ah).
    pub fn describe_ah(&self, ah_num: u32, user: &mut UserData<'_>) -> Result {
        user.reply(&uapi::rxe_create_ah_resp {
            ah_num,
            reserved: 0,
        })
    }

    /// Counts a packet that the link layer drops, and adds that to `rrdma events`.
    #[cold]
    #[inline(never)]
    pub fn drop_packet(&self, header: &L::Header, counter: Counter) {
        self.statistics().count(counter);
        self.explain(header, counter.why());
    }

    #[cold]
    #[inline(never)]
    fn drop_strays(&self, header: &L::Header, number: Option<Qpn>, packets: usize) {
        self.statistics().add(Counter::UnknownQp, packets);
        self.explain(header, number.map(|qp| Why::UnknownQp { qp: qp.get() }));
    }

    /// What is no QP's is the kernel's, as the port's own QP is.
    fn explain(&self, header: &L::Header, why: Option<Why>) {
        if let (Some(why), Some(task)) = (why, self.tasks.get(GSI)) {
            task.domain().report(None, Some(header.sender()), why);
        }
    }

    /// Takes packets that arrived together and intact, each from its BTH to its pad. It answers them
    /// before it returns, and does not sleep.
    #[inline]
    pub fn receive<'p>(
        &self,
        frame: L::Frame<'_>,
        header: &L::Header,
        packets: impl Iterator<Item = &'p [u8]>,
    ) {
        let mut packets = packets.peekable();
        // They are nearly always for one queue pair, which then answers all of them at once.
        while let Some(number) = packets.peek().map(|packet| Bth::destination(packet)) {
            let its =
                iter::from_fn(|| packets.next_if(|packet| Bth::destination(packet) == number));
            match number.and_then(|number| self.tasks.get(key(header.port(), number))) {
                Some(task) => Task::on_packets(&task, frame, header, its),
                None => self.drop_strays(header, number, its.count()),
            }
        }
    }

    /// Likewise for a large segment, which must never have left this kernel.
    #[inline(never)]
    pub fn receive_segment(
        &self,
        frame: L::Frame<'_>,
        header: &L::Header,
        head: &[u8; SEGMENT_HEAD_LEN],
        payload: &impl Segment,
    ) {
        match Bth::destination(head).and_then(|number| self.tasks.get(number.get())) {
            Some(task) => Task::on_segment(&task, frame, header, (head, payload)),
            None => self.drop_strays(header, Bth::destination(head), 1),
        }
    }

    /// Whether any queue pair is attached to a multicast group.
    pub fn has_members(&self, group: Gid) -> bool {
        self.groups.members(group).next().is_some()
    }

    /// Takes one packet to a multicast group, which every attached queue pair of its port gets.
    #[inline(never)]
    pub fn receive_multicast(
        &self,
        group: Gid,
        frame: L::Frame<'_>,
        header: &L::Header,
        packet: &[u8],
    ) {
        let mut delivered = false;
        if Bth::destination(packet) == Some(MULTICAST_QP) {
            for task in self
                .groups
                .members(group)
                .filter_map(|number| self.tasks.get(number))
                // One that has no port yet counts the packet as dropped.
                .filter(|task| [0, header.port()].contains(&task.state.lock().partition.port))
            {
                Task::on_packets(&task, frame, header, iter::once(packet));
                delivered = true;
            }
        }
        if !delivered {
            self.statistics().count(Counter::UnknownQp);
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What the transport is given for one run: a queue pair's queues, memory and path.

use super::{
    memory::Memory,
    paging::Paging,
    state::{Receives, WorkQueues},
    Keys, Task,
};
use crate::{
    counters::{Counter, QpStatistics},
    cq::Cq,
    link_layer::{LinkLayer, Sender, Sent},
};
use rrdma_abstractions::trace;
use rrdma_core::{
    faults,
    verbs::{Direction, QpEvent},
};
use rrdma_transport::{
    self as transport, AccessType, Atomic, Bind, Completion, DatagramHost, Destination, Event,
    Fault, Host, Origin, Outgoing, OutgoingTrain, Payload, Reason, RecvRequest, Register, Remote,
    SendError, SendRequest, Sge, Status, Why,
};
use rrdma_wire::{pad_len, Mtu, Psn, BTH_LEN};

/// What a run left for the task to see to.
pub(super) struct Outcome {
    pub(super) sent: Sent,
    /// Requests may be among what was sent.
    pub(super) took_sends: bool,
    /// What the QP must fail with, since a completion was lost or a fault injected.
    pub(super) failure: Option<QpEvent>,
}

/// What surrounds the payload of an outgoing packet.
pub(super) struct Layout<'a> {
    pub(super) headers: &'a [u8],
    /// Of the payload.
    pub(super) len: u32,
    pub(super) ack: Option<Psn>,
}

impl Layout<'_> {
    #[inline]
    pub(super) fn packet_len(&self) -> usize {
        let trailer = usize::from(pad_len(self.len)) | (usize::from(self.ack.is_some()) << 2);
        self.headers
            .len()
            .wrapping_add(self.len as usize)
            .wrapping_add(trailer)
    }

    /// Writes all of a packet but its payload, and returns the room for that.
    #[inline]
    pub(super) fn frame<'p>(&self, packet: &'p mut [u8]) -> Option<&'p mut [u8]> {
        let (front, rest) = packet.split_at_mut_checked(self.headers.len())?;
        let (body, trailer) = rest.split_at_mut_checked(self.len as usize)?;
        // Most packets have only a BTH, which needs no call.
        match (
            <&mut [u8; BTH_LEN]>::try_from(&mut *front),
            self.headers.first_chunk(),
        ) {
            (Ok(front), Some(bth)) => *front = *bth,
            _ => front.copy_from_slice(self.headers),
        }
        if !trailer.is_empty() {
            trailer.fill(0);
            if let Some((ack, room)) = self.ack.zip(trailer.last_chunk_mut()) {
                *room = ack.get().to_be_bytes();
            }
        }
        Some(body)
    }
}

pub(super) struct Run<'a, L: LinkLayer> {
    pub(super) task: &'a Task<L>,
    pub(super) path: &'a mut Option<L::Path>,
    /// Whether to look for new sends. A run that only answers the peer's requests leaves them to
    /// their doorbell, which may be ringing on another CPU.
    pub(super) takes_sends: bool,
    /// What the packets in hand came in by, or 0.
    pub(super) interface: u32,
    pub(super) statistics: QpStatistics<'a>,
    pub(super) transmitter: L::Transmitter<'a>,
    pub(super) queues: &'a mut WorkQueues,
    pub(super) memory: Memory<'a, L::Header>,
    /// How many more packets it may send.
    pub(super) budget: u32,
    pub(super) failure: Option<QpEvent>,
}

impl<'a, L: LinkLayer> Run<'a, L> {
    #[inline]
    pub(super) fn new(
        task: &'a Task<L>,
        queues: &'a mut WorkQueues,
        path: &'a mut Option<L::Path>,
        paging: &'a mut Paging<L::Header>,
        sender: Sender<'a, L>,
        budget: u32,
    ) -> Self {
        Self {
            task,
            path,
            takes_sends: false,
            interface: 0,
            statistics: sender.statistics,
            transmitter: task.port.link.begin(sender),
            queues,
            memory: Memory::new(&task.keys, paging),
            budget,
            failure: None,
        }
    }

    #[inline]
    pub(super) fn paging(&mut self) -> &mut Paging<L::Header> {
        self.memory.paging
    }

    /// Sends what is left. It borrows, since moving the run would copy it.
    #[inline]
    pub(super) fn end(&mut self) -> Outcome {
        if let Some(path) = self.path {
            L::flush(&mut self.transmitter, path);
        }
        if let Some(why) = L::take_loss(&mut self.transmitter) {
            self.task.explain(why);
        }
        let mut sent = L::end(&mut self.transmitter);
        // What the budget has held back can go at once, whatever else is waiting.
        sent.wait.take_if(|_| self.budget == 0);
        Outcome {
            sent,
            took_sends: self.takes_sends,
            failure: self.failure,
        }
    }

    #[inline]
    pub(super) fn complete(&mut self, cq: &Cq, completion: &Completion) {
        self.task.trace_completion(completion);
        if cq
            .push(self.task.number, completion, self.interface)
            .is_err()
        {
            self.statistics.count(Counter::CqOverflow);
            self.explain_overflow(cq);
            self.failure = Some(QpEvent::Fatal);
        }
    }
}

impl<L: LinkLayer> Host for Run<'_, L> {
    #[inline]
    fn fetch_send(&mut self, sges: &mut [Sge]) -> Option<SendRequest> {
        if self.takes_sends && trace::post_send::is_on() {
            return self.task.trace_send(self.queues.sends.fetch(sges));
        }
        self.takes_sends.then(|| self.queues.sends.fetch(sges))?
    }

    /// The slot goes first, or a program that posts again at once would find the ring full.
    #[inline]
    fn retire_send(&mut self, completion: Option<&Completion>) {
        if completion.is_some_and(|completion| completion.status != Status::Success) {
            self.task.recall_loans();
        }
        self.queues.sends.slots.release();
        if let Some(completion) = completion {
            self.complete(&self.task.send_cq, completion);
        }
    }

    #[inline]
    fn fetch_recv(&mut self, sges: &mut [Sge]) -> Option<RecvRequest> {
        let request = match &mut self.queues.receives {
            Receives::Own(queue) => queue.fetch(sges),
            Receives::Shared(srq) => srq.fetch(sges),
            Receives::Named(_) => self.fetch_named(sges),
        };
        match trace::post_recv::is_on() {
            true => self.task.trace_receive(request),
            false => request,
        }
    }

    #[inline]
    fn retire_recv(&mut self, completion: &Completion) {
        match &mut self.queues.receives {
            Receives::Own(queue) => queue.slots.release(),
            Receives::Shared(_) => {}
            &mut Receives::Named(srq) => return self.retire_named(srq, completion),
        }
        self.complete(&self.task.recv_cq, completion);
        if faults::any() {
            self.inject_at_receive(completion);
        }
    }

    fn shares_receives(&self) -> bool {
        self.queues.receives.own().is_none()
    }

    fn select_srq(&mut self, number: u32) -> bool {
        self.memory.select_srq(number)
    }

    #[inline]
    fn check(&mut self, span: Sge, access_type: AccessType) -> Result<(), Fault> {
        self.memory.check(span, access_type)
    }

    #[inline]
    fn write(
        &mut self,
        key: u32,
        addr: u64,
        access_type: AccessType,
        bytes: &[u8],
    ) -> Result<(), Fault> {
        self.memory.write(key, addr, access_type, bytes)
    }

    fn atomic(&mut self, at: Remote, op: Atomic) -> Result<u64, Fault> {
        self.memory.atomic(at, op)
    }

    fn flush(&mut self, at: Remote, len: Option<u32>, placement: u8) -> Result<(), Fault> {
        self.memory.flush(at, len, placement)
    }

    fn bind(&mut self, bind: &Bind) -> Result<(), Fault> {
        let Keys { domain, qp, .. } = &self.task.keys;
        domain.bind(*qp, bind).ok_or(Fault::Denied)
    }

    fn register(&mut self, register: &Register) -> Result<(), Fault> {
        let region = self.task.keys.domain.fast_region(register.key);
        region
            .and_then(|region| region.register(register))
            .ok_or(Fault::Denied)
    }

    fn invalidate(&mut self, key: u32, origin: Origin) -> Result<(), Fault> {
        let domain = self.memory.domain(AccessType::RemoteWrite);
        domain
            .invalidate(self.task.number, key, origin)
            .ok_or(Fault::Denied)
    }

    fn send(
        &mut self,
        Outgoing {
            headers,
            payload,
            ack,
        }: Outgoing<'_>,
    ) -> Result<(), SendError> {
        let left = self.budget.checked_sub(1).ok_or(SendError::Busy)?;
        if faults::any() && self.loses(headers, Direction::Egress) {
            self.budget = left;
            return Ok(());
        }
        // The transport sends only in states that have a path.
        let path = self.path.as_mut().ok_or(Fault::Denied)?;
        let layout = Layout {
            headers,
            len: payload.len(),
            ack,
        };
        let is_read_response = matches!(
            payload,
            Payload::Memory {
                access_type: AccessType::RemoteRead,
                ..
            }
        );
        L::transmit(
            &mut self.transmitter,
            path,
            layout.packet_len(),
            is_read_response,
            |packet| {
                let body = layout.frame(packet).ok_or(Fault::Denied)?;
                match payload.clone() {
                    Payload::None => Ok(()),
                    Payload::Inline { slot, offset, .. } => self
                        .queues
                        .sends
                        .read_inline(slot, offset, body)
                        .map_err(|_| Fault::Denied),
                    Payload::Memory { spans, access_type } => {
                        self.memory.gather(spans, access_type, body)
                    }
                }
            },
        )?;
        if trace::packet_out::is_on() {
            self.task.trace_out(headers, layout.len);
        }
        self.budget = left;
        Ok(())
    }

    #[inline]
    fn send_train(&mut self, train: &OutgoingTrain<'_>) -> Result<u32, SendError> {
        self.send_segment_or_packets(train)
    }

    fn postpone(&mut self) -> bool {
        self.paging().postpone()
    }

    fn raise(&mut self, event: Event) {
        self.task.events.raise(match event {
            Event::Established => QpEvent::Established,
            Event::SendQueueDrained => QpEvent::SendQueueDrained,
            Event::AccessError => QpEvent::AccessError,
            Event::RequestError => QpEvent::RequestError,
            Event::Fatal => QpEvent::Fatal,
            Event::LastReceive if self.is_xrc_initiator() => return,
            Event::LastReceive => QpEvent::LastReceive,
        });
    }

    #[inline]
    fn inject(&mut self) -> Option<transport::Outcome> {
        faults::any().then(|| self.inject_at_send())?
    }

    fn explain(&mut self, why: Why) {
        self.task.explain(why);
    }

    #[cold]
    #[inline(never)]
    fn explain_denial(&mut self) -> Reason {
        let why = self.memory.diagnose();
        // It names keys, which on XRC may be those of another user than the QP's maker.
        let owner = self.memory.domain(AccessType::RemoteWrite);
        owner.report(Some(self.task.number), None, why);
        why.reason()
    }

    #[inline]
    fn count(&mut self, counter: transport::Counter) {
        if matches!(counter, transport::Counter::DroppedInState) {
            self.task.explain(Why::QpNotReady);
        }
        self.task.trace_count(counter);
        self.statistics.count(counter.into());
    }
}

impl<L: LinkLayer> DatagramHost for Run<'_, L> {
    fn aim(&mut self, to: &Destination) -> Option<Mtu> {
        let (task, link) = (self.task, &self.task.port.link);
        // Looked up every time, since the handle may have been destroyed.
        let address = task.keys.domain.address(to.address)?;
        if self.path.is_none() || self.queues.aimed_at != (to.address, to.qp) {
            let path = link.resolve(&address, task.number, to.qp).ok()?;
            self.queues.aimed_at = (to.address, to.qp);
            if let Some(mut old) = self.path.replace(path) {
                L::flush(&mut self.transmitter, &mut old);
            }
        }
        Some(link.mtu())
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What the transport is given for one turn: a queue pair's queues, memory and path.

use super::{memory::Memory, paging::Paging, Engine};
use crate::{
    counters::Counter,
    cq::Cq,
    ledger::Ledger,
    output::{Output, Wait},
    path::Path,
    srq::Srq,
    work_queues::{RecvQueue, SendQueue},
};
use rrdma_core::verbs::QpEvent;
use rrdma_transport::{
    self as transport, Atomic, Bind, Completion, DatagramHost, Destination, Event, Fault, Host,
    Intent, Origin, Outgoing, Payload, RecvRequest, Remote, SendError, SendRequest, Sge,
};
use rrdma_wire::{pad_len, Mtu};

/// Where a queue pair's receives come from.
pub(super) enum Receives {
    Own(RecvQueue),
    Shared(Srq),
}

impl Receives {
    #[inline]
    pub(super) fn own(&self) -> Option<&RecvQueue> {
        match self {
            Self::Own(queue) => Some(queue),
            Self::Shared(_) => None,
        }
    }
}

pub(super) struct Queues {
    pub(super) sends: SendQueue,
    pub(super) receives: Receives,
}

/// What a turn left for the engine to see to.
pub(super) struct Outcome {
    /// Packets have gone onto the wire.
    pub(super) used_wire: bool,
    /// Requests may be among them.
    pub(super) took_sends: bool,
    /// A completion was lost.
    pub(super) overflowed: bool,
    /// There is something new in the outbox.
    pub(super) has_parcels: bool,
    pub(super) wait: Option<Wait>,
}

pub(super) struct Turn<'a> {
    pub(super) engine: &'a Engine,
    /// A connection's path, or that of a datagram QP's latest send.
    pub(super) path: &'a mut Option<Path>,
    /// Whether to look for new sends. A turn that only answers the peer's requests leaves them to
    /// their doorbell, which may be ringing on another CPU.
    pub(super) takes_sends: bool,
    /// What the packets in hand came in by, or 0.
    pub(super) interface: u32,
    queues: &'a mut Queues,
    memory: Memory<'a>,
    output: Output<'a>,
    overflowed: bool,
}

impl<'a> Turn<'a> {
    #[inline]
    pub(super) fn new(
        engine: &'a Engine,
        queues: &'a mut Queues,
        path: &'a mut Option<Path>,
        paging: &'a mut Paging,
        output: Output<'a>,
    ) -> Self {
        Self {
            engine,
            path,
            takes_sends: false,
            interface: 0,
            queues,
            memory: Memory::new(engine, paging),
            output,
            overflowed: false,
        }
    }

    #[inline]
    pub(super) fn paging(&mut self) -> &mut Paging {
        self.memory.paging
    }

    /// Sends what is left. It borrows, since moving the turn would copy it.
    #[inline]
    pub(super) fn end(&mut self) -> Outcome {
        if let Some(path) = self.path {
            self.output.flush(path);
        }
        Outcome {
            used_wire: self.output.used_wire,
            took_sends: self.takes_sends,
            overflowed: self.overflowed,
            has_parcels: self.output.has_parcels,
            wait: self.output.wait,
        }
    }

    #[inline]
    pub(super) fn ledger(&mut self) -> &mut Ledger<'a> {
        &mut self.output.ledger
    }

    #[inline]
    fn complete(&mut self, cq: &Cq, completion: &Completion) {
        if cq
            .push(self.engine.number, completion, self.interface)
            .is_err()
        {
            self.ledger().count(Counter::CqOverflow);
            self.overflowed = true;
        }
    }
}

impl Host for Turn<'_> {
    #[inline]
    fn fetch_send(&mut self, sges: &mut [Sge]) -> Option<SendRequest> {
        self.takes_sends.then(|| self.queues.sends.fetch(sges))?
    }

    /// The slot goes first, or a program that posts again at once would find the ring full.
    #[inline]
    fn retire_send(&mut self, completion: Option<&Completion>) {
        self.queues.sends.slots.release();
        if let Some(completion) = completion {
            self.complete(&self.engine.send_cq, completion);
        }
    }

    #[inline]
    fn fetch_recv(&mut self, sges: &mut [Sge]) -> Option<RecvRequest> {
        match &mut self.queues.receives {
            Receives::Own(queue) => queue.fetch(sges),
            Receives::Shared(srq) => srq.fetch(sges),
        }
    }

    #[inline]
    fn retire_recv(&mut self, completion: &Completion) {
        if let Receives::Own(queue) = &mut self.queues.receives {
            queue.slots.release();
        }
        self.complete(&self.engine.recv_cq, completion);
    }

    fn shares_receives(&self) -> bool {
        self.queues.receives.own().is_none()
    }

    #[inline]
    fn check(&mut self, span: Sge, intent: Intent) -> Result<(), Fault> {
        self.memory.check(span, intent)
    }

    #[inline]
    fn write(&mut self, key: u32, addr: u64, intent: Intent, bytes: &[u8]) -> Result<(), Fault> {
        self.memory.write(key, addr, intent, bytes)
    }

    fn atomic(&mut self, at: Remote, op: Atomic) -> Result<u64, Fault> {
        self.memory.atomic(at, op)
    }

    fn flush(&mut self, at: Remote, len: Option<u32>, placement: u8) -> Result<(), Fault> {
        self.memory.flush(at, len, placement)
    }

    fn bind(&mut self, bind: &Bind) -> Result<(), Fault> {
        let Engine { domain, number, .. } = self.engine;
        domain.bind(*number, bind).ok_or(Fault::Denied)
    }

    fn invalidate(&mut self, key: u32, origin: Origin) -> Result<(), Fault> {
        let Engine { domain, number, .. } = self.engine;
        domain.invalidate(*number, key, origin).ok_or(Fault::Denied)
    }

    fn send(&mut self, Outgoing { headers, payload }: Outgoing<'_>) -> Result<(), SendError> {
        // The transport sends only in states that have a path.
        let path = self.path.as_mut().ok_or(Fault::Denied)?;
        let (len, pad) = (payload.len() as usize, usize::from(pad_len(payload.len())));
        self.output.add(
            path,
            headers.len().wrapping_add(len).wrapping_add(pad),
            matches!(
                payload,
                Payload::Memory {
                    intent: Intent::RemoteRead,
                    ..
                }
            ),
            |packet| {
                let (front, rest) = packet
                    .split_at_mut_checked(headers.len())
                    .ok_or(Fault::Denied)?;
                let (body, padding) = rest.split_at_mut_checked(len).ok_or(Fault::Denied)?;
                front.copy_from_slice(headers);
                if pad != 0 {
                    padding.fill(0);
                }
                match payload.clone() {
                    Payload::None => Ok(()),
                    Payload::Inline { slot, offset, .. } => self
                        .queues
                        .sends
                        .read_inline(slot, offset, body)
                        .map_err(|_| Fault::Denied),
                    Payload::Memory { spans, intent } => self.memory.gather(spans, intent, body),
                }
            },
        )
    }

    fn postpone(&mut self) -> bool {
        self.paging().postpone()
    }

    fn raise(&mut self, event: Event) {
        self.engine.events.raise(match event {
            Event::Established => QpEvent::Established,
            Event::SendQueueDrained => QpEvent::SendQueueDrained,
            Event::AccessError => QpEvent::AccessError,
            Event::RequestError => QpEvent::RequestError,
            Event::Fatal => QpEvent::Fatal,
            Event::LastReceive => QpEvent::LastReceive,
        });
    }

    #[inline]
    fn count(&mut self, counter: transport::Counter) {
        self.ledger().count(counter.into());
    }
}

impl DatagramHost for Turn<'_> {
    fn aim(&mut self, to: &Destination) -> Option<Mtu> {
        let engine = self.engine;
        // Looked up every time, since the handle may have been destroyed.
        let address = engine.domain.address(to.address)?;
        if self
            .path
            .as_ref()
            .is_none_or(|path| (path.handle, path.peer) != (to.address, to.qp))
        {
            let mut path = Path::new(&address, engine.number, to.qp).ok()?;
            path.handle = to.address;
            if let Some(mut old) = self.path.replace(path) {
                self.output.flush(&mut old);
            }
        }
        Some(Mtu::for_link(engine.link.netdev.mtu()).unwrap_or(Mtu::Bytes256))
    }
}

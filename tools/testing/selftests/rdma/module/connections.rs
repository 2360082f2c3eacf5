// SPDX-License-Identifier: GPL-2.0

//! The RDMA CM from the kernel. The listener is in the caller's namespace, at 192.0.2.2.

use crate::mad::{sleep, slot, soon, take, Slot};
use core::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Full},
        Arc,
    },
};
use rrdma_abstractions::net::NamespaceRef;
use rrdma_core::{
    cma::{CmId, ConnParam, ConnectRequest, Event, EventKind, Handler, IdRef},
    verbs::{
        AccessFlag, Consumer, Cq, Listener, Mr, Operation, Qp, QpCapacity, QpSpec, QpType,
        SendWork, Status,
    },
};

const NAME: &CStr = c"rrdma_selftest";
const SERVER: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::new(192, 0, 2, 2), 7471));
/// The length of a message of the stock `rdma_client`.
const LEN: u32 = 16;

struct Ignore;

impl<E> Listener<E> for Ignore {
    fn notify(&self, _: E) {}
}

/// A QP with one receive posted, into the start of its memory.
struct End {
    qp: Qp,
    cq: Cq,
    memory: Mr,
}

impl End {
    fn new(id: &IdRef) -> Result<Self> {
        let consumer = Consumer::new(id.device()?, NAME);
        let (pd, ignore) = (consumer.create_pd()?, Arc::new(Ignore, GFP_KERNEL)?);
        let cq = consumer.create_cq(8, ignore.clone())?;
        let capacity = QpCapacity {
            sends: 2,
            receives: 2,
            send_sges: 1,
            receive_sges: 1,
            inline_bytes: 0,
        };
        let spec = QpSpec {
            kind: QpType::Rc,
            pd: &pd,
            send_cq: &cq,
            recv_cq: &cq,
            capacity,
        };
        let qp = consumer.create_qp(spec, ignore)?;
        let memory = consumer.create_mr(&pd, 64, AccessFlag::LocalWrite.into())?;
        id.init_qp(&qp)?;
        qp.post_receive(0, &[memory.sge(0, LEN)])?;
        Ok(Self { qp, cq, memory })
    }

    fn param(&self) -> ConnParam {
        ConnParam {
            qpn: self.qp.number(),
            retry_count: 7,
            rnr_retry: 7,
            ..ConnParam::default()
        }
    }

    fn completes(&self) -> Result {
        let succeeded = || matches!(self.cq.poll(), Ok(Some(polled)) if polled.completion.status == Status::Success);
        check!(soon(succeeded));
        Ok(())
    }

    fn send(&self, offset: usize) -> Result {
        let sges = [self.memory.sge(offset, LEN)];
        self.qp
            .post_send(&SendWork::new(0, Operation::Send { imm: None }, &sges))
    }
}

/// The events of an ID so far, as decimal pairs of digits, and how its handler has fared.
struct Log {
    events: Atomic<u64>,
    status: Atomic<i32>,
    failures: Atomic<u32>,
}

impl Log {
    fn new() -> Result<Arc<Self>> {
        let (events, status, failures) = (Atomic::new(0), Atomic::new(0), Atomic::new(0));
        Ok(Arc::new(
            Self {
                events,
                status,
                failures,
            },
            GFP_KERNEL,
        )?)
    }

    fn add(events: u64, kind: EventKind) -> u64 {
        events
            .wrapping_mul(100)
            .wrapping_add(kind as u64)
            .wrapping_add(1)
    }

    fn note(&self, event: &Event, outcome: Result) {
        if event.kind == EventKind::TimeWaitExit {
            return;
        }
        self.failures.fetch_add(outcome.is_err().into(), Full);
        self.status.xchg(event.status, Full);
        self.events
            .xchg(Self::add(self.events.load(Acquire), event.kind), Full);
    }

    fn reaches(&self, kinds: &[EventKind]) -> Result {
        let wanted = kinds.iter().copied().fold(0, Self::add);
        check!(soon(|| self.events.load(Acquire) == wanted));
        check!(self.failures.load(Acquire) == 0);
        Ok(())
    }
}

/// Sends the peer's message back, and drops its own ID when the connection ends.
struct Passive {
    log: Arc<Log>,
    id: Slot<CmId>,
    end: Slot<End>,
}

impl Passive {
    fn handle(&self, kind: EventKind) -> Result {
        let end = take(&self.end).ok_or(ENOENT)?;
        if kind != EventKind::Established {
            drop(take(&self.id));
            // Whoever unloads the module now must wait for this.
            sleep(100);
            return end.qp.drain(|_| {});
        }
        let outcome = end.completes().and_then(|()| end.send(0));
        *self.end.lock() = Some(end);
        outcome
    }
}

impl Handler for Passive {
    fn event(&self, _: &IdRef, event: &Event) {
        self.log.note(event, self.handle(event.kind));
    }
}

/// Accepts a request unless its private data says "no".
struct Listening {
    log: Arc<Log>,
    /// The latest ID that it has accepted.
    accepted: Slot<CmId>,
}

impl Listening {
    fn accept(&self, request: ConnectRequest<'_>) -> Result {
        let (log, end) = (self.log.clone(), slot(None)?);
        let passive = Passive {
            log,
            id: self.accepted.clone(),
            end: end.clone(),
        };
        let id = request.into_id(Arc::new(passive, GFP_KERNEL)?)?;
        check!(id.local_address()? == SERVER);
        let made = End::new(&id)?;
        id.ready_qp(&made.qp)?;
        let param = made.param();
        *end.lock() = Some(made);
        id.accept(&param, b"welcome")?;
        drop(take(&self.accepted));
        *self.accepted.lock() = Some(id);
        Ok(())
    }
}

impl Handler for Listening {
    fn event(&self, _: &IdRef, event: &Event) {
        pr_info!("the listener got event {}\n", event.kind as u32);
    }

    fn request(&self, request: ConnectRequest<'_>) {
        if !request.event.private().starts_with(b"no") {
            let outcome = self.accept(request);
            self.log.failures.fetch_add(outcome.is_err().into(), Full);
        }
    }
}

pub(crate) struct Server {
    listener: Option<CmId>,
    accepted: Slot<CmId>,
    log: Arc<Log>,
}

/// An accepted ID and its handler refer to each other.
impl Drop for Server {
    fn drop(&mut self) {
        self.listener = None;
        drop(take(&self.accepted));
    }
}

pub(crate) fn listen() -> Result<Server> {
    let (log, accepted) = (Log::new()?, slot(None)?);
    let handler = Listening {
        log: log.clone(),
        accepted: accepted.clone(),
    };
    let listener = CmId::new(
        NamespaceRef::current()?,
        NAME,
        Arc::new(handler, GFP_KERNEL)?,
    )?;
    listener.bind(SERVER)?;
    listener.listen(4)?;
    Ok(Server {
        listener: Some(listener),
        accepted,
        log,
    })
}

struct Active {
    log: Arc<Log>,
    private: &'static [u8],
    end: Slot<Arc<End>>,
}

impl Active {
    fn handle(&self, id: &IdRef, event: &Event) -> Result {
        match event.kind {
            EventKind::AddressResolved => id.resolve_route(),
            EventKind::RouteResolved => {
                let end = Arc::new(End::new(id)?, GFP_KERNEL)?;
                *self.end.lock() = Some(end.clone());
                id.connect(&end.param(), self.private)
            }
            EventKind::ConnectResponse => {
                check!(event.private().starts_with(b"welcome"));
                let end = self.end.lock().clone().ok_or(ENOENT)?;
                id.ready_qp(&end.qp).and_then(|()| id.confirm())
            }
            _ => Ok(()),
        }
    }
}

impl Handler for Active {
    fn event(&self, id: &IdRef, event: &Event) {
        self.log.note(event, self.handle(id, event));
    }
}

fn connect(private: &'static [u8]) -> Result<(CmId, Arc<Active>)> {
    let active = Active {
        log: Log::new()?,
        private,
        end: slot(None)?,
    };
    let active = Arc::new(active, GFP_KERNEL)?;
    let id = CmId::new(NamespaceRef::current()?, NAME, active.clone())?;
    id.resolve_address(None, SERVER, 5000)?;
    Ok((id, active))
}

pub(crate) fn echo_and_disconnect() -> Result {
    use EventKind::*;

    let server = listen()?;
    let (id, active) = connect(b"yes")?;
    active
        .log
        .reaches(&[AddressResolved, RouteResolved, ConnectResponse])?;
    check!(id.remote_address()? == SERVER && id.path()?.destination.to_ip() == SERVER.ip());

    let (end, mut echoed) = (take(&active.end).ok_or(ENOENT)?, [0; LEN as usize]);
    end.memory.write(32, b"there and back..")?;
    end.send(32)?;
    end.completes().and_then(|()| end.completes())?;
    end.memory.read(0, &mut echoed)?;
    check!(echoed == *b"there and back..");

    id.disconnect()?;
    active.log.reaches(&[
        AddressResolved,
        RouteResolved,
        ConnectResponse,
        Disconnected,
    ])?;
    server.log.reaches(&[Established, Disconnected])?;
    check!(server.accepted.lock().is_none());
    Ok(())
}

pub(crate) fn drop_a_request() -> Result {
    use EventKind::*;

    let _server = listen()?;
    let (_id, active) = connect(b"no")?;
    active
        .log
        .reaches(&[AddressResolved, RouteResolved, Rejected])?;
    // The consumer's own refusal.
    check!(active.log.status.load(Acquire) == 28);
    Ok(())
}

// SPDX-License-Identifier: GPL-2.0

//! The CM's MAD agent on one port.
//!
//! The MAD layer has one thread for all ports, and the table of connections can be busy for long.
//! So the agent only queues each message, and a work item takes it on.

use super::{counters::Statistics, Counter, PathRecord};
use crate::{
    device::{Device, Port},
    faults::{self, Fault, Occasion},
    mad::{
        self, Address, Agent, Ended, Handler, MadRegistration, Methods, Outcome, Qp, Request, Rmpp,
    },
    sa::SaClient,
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        new_mutex, Arc, Mutex,
    },
    time::{delay::fsleep, Delta},
};
use rrdma_abstractions::{
    deferred::{now, Deferred, Work},
    fifo::Fifo,
    new_deferred,
};
use rrdma_wire::{
    mad::{
        cm::{Message, CLASS_VERSION},
        Class, Header, Mad, Method,
    },
    Qpn,
};

const GSI_QP: Qpn = Qpn::new(1);

/// How many messages can wait for the receiver.
const QUEUE_LEN: usize = 2048;
/// How many one run takes before other work is served.
const BUDGET: usize = 32;
/// How long the last messages get to leave a port that is closing.
const LINGER_NS: u64 = 1_000_000_000;

/// A message, and the way back to its sender.
pub(crate) struct Arrival {
    pub(crate) path: PathRecord,
    pub(crate) tid: u64,
    pub(crate) message: Message,
}

/// Takes the messages of one port, in order and from a work item.
pub(crate) trait Receiver: Send + Sync {
    /// Returns whether anyone was there to take it.
    fn receive(&self, arrival: &Arrival) -> bool;
}

/// What the agent's handler and its senders share.
struct Progress {
    statistics: Arc<Statistics>,
    /// Sends that have not ended.
    unsent: Atomic<usize>,
}

#[pin_data]
struct ReceiveQueue {
    receiver: KBox<dyn Receiver>,
    port: Arc<Port>,
    progress: Arc<Progress>,
    #[pin]
    queue: Mutex<Fifo<KBox<Arrival>>>,
}

impl Handler for Deferred<ReceiveQueue> {
    fn received(&self, mad: mad::Message<'_>, from: &Address) -> Result {
        let parse = |mad: &Mad| {
            let header = Header::parse(mad).ok()?;
            Some(Arrival {
                path: PathRecord::back_to(&self.port, &from.route)?,
                tid: header.tid,
                message: Message::parse(header.attr_id, mad)?,
            })
        };
        let Some(arrival) = mad.first_chunk().and_then(parse) else {
            self.progress.statistics.count(Counter::Unsupported);
            return Ok(());
        };
        let arrival = KBox::new(arrival, GFP_KERNEL)?;
        self.queue.lock().push(arrival).map_err(|_| ENOBUFS)?;
        self.schedule();
        Ok(())
    }

    fn ended(&self, send: Ended<'_>) -> Result {
        self.progress.unsent.fetch_sub(1, Relaxed);
        if !matches!(send.outcome, Outcome::Sent) {
            self.progress.statistics.count(Counter::SendFailed);
        }
        Ok(())
    }
}

impl Work for ReceiveQueue {
    fn run(this: &Deferred<Self>) {
        for _ in 0..BUDGET {
            let Some(arrival) = this.queue.lock().pop() else {
                return;
            };
            if !this.receiver.receive(&arrival) {
                this.progress.statistics.count(Counter::Unexpected);
            }
        }
        this.schedule();
    }
}

/// A port from which CM messages can be sent.
pub(crate) struct CmPort {
    pub(crate) device: Arc<Device>,
    pub(crate) port: Arc<Port>,
    /// On InfiniBand.
    pub(crate) sa: Option<SaClient>,
    agent: Agent,
    progress: Arc<Progress>,
}

impl CmPort {
    /// Whether a rule of `rrdma fault` loses a message.
    #[cold]
    pub(crate) fn loses(&self, mad: &Mad) -> bool {
        let at = Occasion {
            device: self.device.index(),
            process: None,
            qp: None,
        };
        Header::parse(mad).is_ok_and(|header| {
            at.inject(&|fault| fault == Fault::DropCm(header.attr_id))
                .is_some()
        })
    }

    /// The state machines repeat what is lost, so the MAD layer waits for no response.
    pub(crate) fn send(&self, path: &PathRecord, mad: &Mad) {
        if faults::any() && self.loses(mad) {
            return;
        }
        let send = || {
            let to = Address {
                qp: GSI_QP,
                route: path.address(&self.port)?,
            };
            let mut message = KVVec::new();
            message.extend_from_slice(mad, GFP_KERNEL)?;
            self.agent.send(Request {
                message,
                to,
                timeout_ms: 0,
                retries: 0,
                token: 0,
            })
        };
        // Counted first, since the send can end before the call returns.
        self.progress.unsent.add(1, Relaxed);
        if send().is_err() {
            self.progress.unsent.fetch_sub(1, Relaxed);
            self.count(Counter::SendFailed);
        }
    }

    pub(crate) fn count(&self, counter: Counter) {
        self.progress.statistics.count(counter);
    }
}

/// Keeps the CM running on a port. It must outlive all other references to its [`CmPort`].
///
/// Dropping it waits for the receiver, and so must be under no lock that that takes.
pub(crate) struct Attachment {
    pub(crate) port: Arc<CmPort>,
    _queue: Arc<Deferred<ReceiveQueue>>,
}

impl Attachment {
    pub(crate) fn new(
        device: &Arc<Device>,
        port: &Arc<Port>,
        statistics: Arc<Statistics>,
        receiver: KBox<dyn Receiver>,
    ) -> Result<Self> {
        let unsent = Atomic::new(0);
        let progress = Arc::new(Progress { statistics, unsent }, GFP_KERNEL)?;
        let (fifo, shared) = (Fifo::new(QUEUE_LEN)?, progress.clone());
        let queue = try_pin_init!(ReceiveQueue {
            receiver,
            port: port.clone(),
            progress: shared,
            queue <- new_mutex!(fifo),
        });
        let queue = Arc::pin_init(new_deferred!(queue), GFP_KERNEL)?;
        let requests = MadRegistration {
            class: Class::COMMUNICATION,
            class_version: CLASS_VERSION,
            methods: Methods::of(&[Method::SEND]),
            oui: Default::default(),
        };
        let port = CmPort {
            agent: Agent::new(
                device,
                port.number(),
                Qp::Gsi,
                Some(requests),
                Rmpp::None,
                queue.clone(),
            )?,
            sa: SaClient::of(device, port.number()).ok(),
            device: device.clone(),
            port: port.clone(),
            progress,
        };
        Ok(Self {
            port: Arc::new(port, GFP_KERNEL)?,
            _queue: queue,
        })
    }
}

/// An agent takes its unsent messages with it, and those are the DREQs that tell the peers.
impl Drop for Attachment {
    fn drop(&mut self) {
        let give_up = now().saturating_add(LINGER_NS);
        while self.port.progress.unsent.load(Relaxed) != 0 && now() < give_up {
            fsleep(Delta::from_millis(1));
        }
    }
}

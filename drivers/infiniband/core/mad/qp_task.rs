// SPDX-License-Identifier: GPL-2.0

//! Running one management queue pair: handling its completions, on the MAD layer's thread.
//!
//! An agent posts from its own context. Everything that has crossed the queue pair, and everything
//! that the port sends to itself, then passes through [`QpTask::crossed`], the one place that snoops.

use super::{
    counters::{LayerCounter, Statistics},
    delivery::Deliveries,
    qp::{Inbound, MadCompletion, MadQp, Outbound},
    send_path::{SendPath, LOCAL_MADS},
    snoop::{SnoopRecord, Snoopers},
    thread::{Callbacks, Thread},
    Address, Direction, Kernel, Qp,
};
use crate::{
    device::{Device, Port},
    verbs::{Listener, QpType, Status},
};
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_abstractions::{
    deferred::{now, Deferred, Work},
    fifo::Fifo,
    new_deferred,
};
use rrdma_mgmt::{
    pma::Pma,
    route::{self, Route},
    sma::Verdict,
    Counter, Engine, Host, Instant,
};
use rrdma_wire::mad::{Header, Mad, MAD_LEN};
use zerocopy::FromZeros;

/// How many MADs one run handles before the other queue pairs are served.
const BUDGET: usize = 32;

struct Running {
    engine: Engine<Kernel>,
    send_path: SendPath,
    pma: Pma,
    /// When the timer will go off. One that is early does no harm.
    timer: Option<Instant>,
}

#[pin_data]
pub(super) struct QpTask {
    qp: Qp,
    port: Arc<Port>,
    statistics: Arc<Statistics>,
    pub(super) snoopers: Snoopers,
    pub(super) callbacks: Arc<Callbacks>,
    /// What it has while the device is registered. That refers back to the task and to the
    /// device, so only [`QpTask::stop`] frees it.
    #[pin]
    running: Mutex<Option<KBox<Running>>>,
}

/// Whatever a queue reports, there are completions to look at.
impl<E> Listener<E> for Deferred<QpTask> {
    fn notify(&self, _: E) {
        self.schedule();
    }
}

impl QpTask {
    pub(super) fn new(
        qp: Qp,
        port: &Arc<Port>,
        statistics: &Arc<Statistics>,
        thread: &Thread,
    ) -> Result<Arc<Deferred<Self>>> {
        let task = try_pin_init!(Self {
            qp,
            port: port.clone(),
            statistics: statistics.clone(),
            snoopers: Snoopers::new()?,
            callbacks: thread.callbacks.clone(),
            running <- new_mutex!(None),
        });
        Arc::pin_init(new_deferred!(task, Some(thread.queue.clone())), GFP_KERNEL)
    }

    pub(super) fn start(this: &Arc<Deferred<Self>>, device: &Arc<Device>) -> Result {
        let kind = match this.qp {
            Qp::Smi => Some(QpType::Smi).filter(|_| !this.port.is_roce()),
            Qp::Gsi => Some(QpType::Gsi),
        };
        // Locked first, so that the first completion does not find the task stopped.
        let mut running = this.running.lock();
        let mad_qp = kind.map(|kind| MadQp::new(device, &this.port, kind, this.clone()));
        *running = Some(this.running_with(device, mad_qp.transpose()?)?);
        Ok(())
    }

    /// Out of line: a provider makes the queue pair on what stack its own caller has left.
    #[inline(never)]
    fn running_with(
        &self,
        device: &Arc<Device>,
        mad_qp: Option<KBox<MadQp>>,
    ) -> Result<KBox<Running>> {
        let room = KBox::new_uninit(GFP_KERNEL)?;
        Ok(room.write(Running {
            engine: Engine::new(self.qp),
            send_path: SendPath {
                mad_qp,
                local: Fifo::new(LOCAL_MADS)?,
                deliveries: Deliveries::default(),
                device: device.clone(),
                port: self.port.clone(),
                statistics: self.statistics.clone(),
            },
            pma: Pma::new(self.port.number()),
            timer: None,
        }))
    }

    pub(super) fn stop(&self) {
        // As a callback, so that an agent that is dropped meanwhile waits for its handler to go.
        let mut running = None;
        self.callbacks.exclusively(|| {
            running = self.running.lock().take();
            // Without the lock, since a handler's destructor may use an agent.
            for recipient in running.iter().flat_map(|running| running.engine.agents()) {
                drop(recipient.take());
            }
        });
    }

    /// Works on the engine, and then posts what that has made ready. `EIO` once it has stopped.
    pub(super) fn with<R>(
        this: &Deferred<Self>,
        work: impl FnOnce(&mut Engine<Kernel>, &mut SendPath) -> Result<R>,
    ) -> Result<R> {
        let mut running = this.running.lock();
        let running = running.as_deref_mut().ok_or(EIO)?;
        let result = work(&mut running.engine, &mut running.send_path);
        Self::post(this, running);
        if !running.send_path.deliveries.is_empty() {
            this.schedule();
        }
        result
    }

    /// Runs the engine's timers, posts what is ready, and arranges the next run.
    fn post(this: &Deferred<Self>, running: &mut Running) {
        let now = Instant(now());
        // If a queue is full, its completions bring another run.
        running.engine.poll(&mut running.send_path, now);
        if !running.send_path.local.is_empty() {
            this.schedule();
        }
        running.timer.take_if(|timer| *timer <= now);
        let is_sooner = |new: &Instant| running.timer.is_none_or(|set| *new < set);
        if let Some(deadline) = running.engine.deadline().filter(is_sooner) {
            running.timer = Some(deadline);
            this.schedule_at(deadline.0);
        }
    }

    /// Handles the next MAD that has crossed the queue pair. `None` if there is none.
    fn take_from_link(&self, running: &mut Running) -> Option<()> {
        let mut inbound = Inbound::new_zeroed();
        match running.send_path.mad_qp.as_mut()?.poll(&mut inbound)? {
            MadCompletion::Sent(outbound, status) => {
                self.sent(running, &outbound, Direction::Send, status, false)
            }
            MadCompletion::Received(len, from) => {
                let bytes = inbound.get(..len)?;
                let record = SnoopRecord {
                    direction: Direction::Receive,
                    status: Status::Success,
                    is_local: false,
                    is_retransmission: false,
                };
                self.snoop(running, bytes, &from, record);
                self.receive(running, bytes, &from, false);
            }
        }
        Some(())
    }

    /// Handles the next MAD from the port to itself. It is both sent and received, but shown once:
    /// a request as it leaves, and an answer as it arrives.
    fn take_local(&self, running: &mut Running) -> Option<()> {
        let outbound = running.send_path.local.pop()?;
        let direction = match Header::parse(&outbound.mad) {
            Ok(header) if header.is_response() => Direction::Receive,
            _ => Direction::Send,
        };
        self.sent(running, &outbound, direction, Status::Success, true);
        self.receive(running, &outbound.mad, &outbound.to, true);
        Some(())
    }

    fn snoop(&self, running: &Running, mad: &[u8], peer: &Address, record: SnoopRecord) {
        super::trace::crossed(&running.send_path.device, &self.port, mad, record.direction);
        self.statistics.bump(match record.direction {
            Direction::Send => LayerCounter::Sent,
            Direction::Receive => LayerCounter::Received,
        });
        self.snoopers
            .show(&self.callbacks, &self.port, self.qp, mad, peer, record);
    }

    fn sent(
        &self,
        running: &mut Running,
        outbound: &Outbound,
        direction: Direction,
        status: Status,
        is_local: bool,
    ) {
        let record = SnoopRecord {
            direction,
            status,
            is_local,
            is_retransmission: outbound.is_retransmission,
        };
        self.snoop(running, &outbound.mad, &outbound.to, record);
        if let Some(wr_id) = outbound.wr_id {
            running
                .engine
                .sent(&mut running.send_path, wr_id, status == Status::Success);
        }
    }

    /// Offers a MAD to the port's own agents, and then to the engine's.
    fn receive(&self, running: &mut Running, bytes: &[u8], from: &Address, is_local: bool) {
        let mut mad = match self.qp.validate(bytes) {
            Ok((mad, _)) => *mad,
            Err(counter) => return running.send_path.count(counter),
        };
        if !is_local && route::incoming(&mut mad, self.port.number()) == Route::Discard {
            return running.send_path.count(Counter::BadRoute);
        }
        let mut answer = [0; MAD_LEN];
        match self.ask_port(running, &mad, &mut answer) {
            Verdict::Answered => {}
            Verdict::Consumed => return,
            Verdict::BadKey => return running.send_path.count(Counter::BadKey),
            Verdict::Unclaimed => {
                match running
                    .engine
                    .receive(&mut running.send_path, &mad, from, Instant(now()))
                {
                    Some(unsupported) => unsupported.write(&mut answer),
                    None => return,
                }
            }
        }
        running.send_path.answer(&answer, from);
    }

    fn ask_port(&self, running: &mut Running, request: &Mad, answer: &mut Mad) -> Verdict {
        let device = &running.send_path.device;
        let Ok(provider) = device.provider() else {
            return Verdict::Unclaimed;
        };
        let counters = || device.port_counters(&self.port).unwrap_or_default();
        match provider.subnet_agent() {
            Some(agent) => agent.process(self.port.number(), request, answer),
            None if running.pma.process(request, answer, counters) => Verdict::Answered,
            None => Verdict::Unclaimed,
        }
    }

    /// Handles a batch of completions, and returns what agents have yet to be told.
    fn poll(this: &Deferred<Self>) -> Option<Deliveries> {
        let mut running = this.running.lock();
        let running = running.as_deref_mut()?;
        let step = |running: &mut Running| {
            this.take_local(running)
                .or(this.take_from_link(running))
                .is_some()
        };
        let is_drained = !(0..BUDGET).all(|_| step(running));
        // A completion that came just before the queue was armed raises no event.
        if let Some(mad_qp) = &running.send_path.mad_qp {
            mad_qp.arm();
        }
        if !is_drained || step(running) {
            this.schedule();
        }
        if running
            .send_path
            .mad_qp
            .as_mut()
            .is_some_and(|mad_qp| mad_qp.recover() == Ok(true))
        {
            this.statistics.bump(LayerCounter::QpError);
        }
        Self::post(this, running);
        Some(core::mem::take(&mut running.send_path.deliveries))
    }
}

impl Work for QpTask {
    fn run(this: &Deferred<Self>) {
        // A stopped task can be dropped by a handler's destructor, which then waits for this run.
        if this.running.lock().is_none() {
            return;
        }
        this.callbacks.exclusively(|| {
            let deliveries = Self::poll(this).unwrap_or_default();
            this.callbacks.drop_postponed();
            deliveries.make(|| this.statistics.bump(LayerCounter::AgentDropped));
        });
    }
}

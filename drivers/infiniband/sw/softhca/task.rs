// SPDX-License-Identifier: GPL-2.0

//! A queue pair's task: running its transport.
//!
//! It runs wherever its input turns up, under the QP's lock. These are the ways in:
//!
//! | Entry point | Called by |
//! |---|---|
//! | [`Task::on_doorbell`] | Whoever posts a send |
//! | [`Task::on_packets`] | The link layer, mostly in its receive softirq |
//! | [`Task::on_change`] | Modify QP |
//! | [`Task::on_timer`] | A work item: at a deadline, after a page fault, or for what a budget left |
//!
//! All end in [`Task::run`], and that in [`Task::rearm`], which alone decides when the next run is.
//!
//! # Order
//!
//! A link layer may pass a packet to a backlog of the CPU that sends it. If the next were sent from
//! another CPU meanwhile it could overtake, which the peer would take for a loss. So for as long as
//! [`LinkLayer::can_overtake`] says so, the runs that send are made on that CPU, in a softirq.

mod chain;
mod endpoint;
mod explain;
mod flush;
mod inject;
mod input;
mod loopback;
mod memory;
mod paging;
mod posting;
mod receive_train;
mod run;
mod send_train;
mod slices;
mod state;
mod trace;
mod transport;
mod waker;
mod xrc;

pub(crate) use state::{Receives, State};
pub(crate) use transport::Transport;

use crate::{
    counters::QpStatistics,
    cq::Cq,
    link_layer::{LinkLayer, Segment, Sender, Wait},
    loans::Lender,
    loopback::LoopbackQueue,
    port::Port,
    srq::XrcDomain,
};
use input::Input;
use kernel::{
    cpu::CpuId,
    prelude::*,
    sync::{Arc, SetOnce, SpinLockIrq},
};
use posting::Posting;
use rrdma_abstractions::{
    deferred::{now, Deferred, Wake, Work},
    init::from_box,
    mm::{MemoryCgroup, Watch},
    new_deferred, new_spinlock_bh,
    sync::{SpinLockBh, SpinLockBhGuard, Table},
};
use rrdma_core::{
    provider::QpInit,
    verbs::{Domain, Events, Pager, QpEvent, QpState},
};
use rrdma_transport::{AccessType, Doorbell, Instant, TransportState};
use rrdma_wire::{Qpn, SEGMENT_HEAD_LEN};
use run::{Outcome, Run};
use waker::Waker;

/// The most packets that are sent under one hold of the lock. A work item sends the rest.
const BUDGET: u32 = 128;

/// How long a queue pair in the error state waits, after its receive queue was touched, for the
/// receive to have been posted.
const FLUSH_DELAY_NS: u64 = 1_000_000;

/// The least time between the runs of a queue pair that waits for room, and has a deadline which
/// it cannot meet until then.
const BLOCKED_NS: u64 = 1_000_000;

/// The tasks of one HCA, by their [`key`].
pub(crate) type Tasks<L> = Table<Deferred<Task<L>>>;

/// A QP's number, with its port above that if it is QP0 or QP1, since each port has those.
#[inline]
pub(crate) fn key(port: u8, number: Qpn) -> u32 {
    match number.get() {
        number @ ..=1 => (u32::from(port.wrapping_sub(1)) << 24) | number,
        number => number,
    }
}

type Locked<'a, L> = SpinLockBhGuard<'a, State<L>>;

#[pin_data]
pub(crate) struct Task<L: LinkLayer> {
    #[pin]
    pub(crate) state: SpinLockBh<State<L>>,
    #[pin]
    loopback: LoopbackQueue<L::Packets>,
    /// Makes a run on a given CPU.
    #[pin]
    softirq: Deferred<Waker<L>>,
    waker: Arc<dyn Wake>,
    /// For a queue pair of the kernel's.
    posting: Option<Pin<KBox<SpinLockIrq<Posting>>>>,
    endpoint: SetOnce<L::Endpoint>,
    /// A program's RC QP has one from when it has an endpoint.
    lender: SetOnce<Lender>,
    /// Its maker's, which pays for what a run allocates.
    cgroup: MemoryCgroup,
    pager: Pager,
    /// A program rings no doorbell for a receive, yet the error state must flush it.
    receive_watch: Option<Watch>,
    pub(crate) number: Qpn,
    pub(crate) port: Arc<Port<L>>,
    keys: Keys,
    send_cq: Cq,
    recv_cq: Cq,
    events: Events<QpEvent>,
}

/// Where a queue pair's keys are looked up.
struct Keys {
    qp: Qpn,
    domain: Arc<Domain>,
    /// That of its shared receive queue, or else the same.
    receive_domain: Arc<Domain>,
    /// An XRC target's. Its own two domains are empty, and each request's SRQ has the keys.
    xrcd: Option<XrcDomain>,
}

impl Keys {
    #[inline]
    fn domain_for(&self, access_type: AccessType) -> &Domain {
        match access_type {
            AccessType::Receive => &self.receive_domain,
            _ => &self.domain,
        }
    }
}

impl<L: LinkLayer> Task<L> {
    pub(crate) fn new(
        port: Arc<Port<L>>,
        tasks: Arc<Tasks<L>>,
        number: Qpn,
        init: QpInit<'_, Cq>,
        (mut state, xrcd): (KBox<State<L>>, Option<XrcDomain>),
        is_kernel: bool,
    ) -> Result<impl PinInit<Self, Error> + use<'_, L>> {
        let keys = Keys {
            qp: number,
            domain: init.domain.clone(),
            receive_domain: match &state.queues.receives {
                Receives::Own(_) | Receives::Named(_) => init.domain.clone(),
                Receives::Shared(srq) => srq.domain.clone(),
            },
            xrcd,
        };
        let key = key(init.port, number);
        let work = move || Waker {
            tasks: tasks.clone(),
            key,
        };
        let waker: Arc<dyn Wake> = Arc::new(work(), GFP_KERNEL_ACCOUNT)?;
        let posting = is_kernel.then(|| Posting::new(&mut state)).transpose()?;
        let watched = (state.queues.receives.own()).filter(|_| !is_kernel);
        let receive_watch = watched.map(|queue| queue.slots.ring.watch(waker.clone()));
        let (pager, softirqs) = (Pager::new(waker.clone())?, port.workers.softirqs.clone());
        Ok(try_pin_init!(Self {
            state <- new_spinlock_bh!(from_box(state)),
            loopback <- LoopbackQueue::new(),
            softirq <- new_deferred!(Ok::<_, Error>(work()), Some(softirqs)),
            waker,
            posting,
            endpoint: SetOnce::new(),
            lender: SetOnce::new(),
            cgroup: MemoryCgroup::current(),
            pager,
            receive_watch,
            number,
            port,
            keys,
            send_cq: init.send_cq.clone(),
            recv_cq: init.recv_cq.clone(),
            events: init.events,
        }))
    }

    /// Sends what has been posted.
    #[inline]
    pub(crate) fn on_doorbell(this: &Deferred<Self>) -> Result {
        let mut state = this.state.lock();
        if let TransportState::Reset | TransportState::Init | TransportState::ReadyToReceive =
            state.transport.qp_state()
        {
            return Err(EINVAL);
        }
        let start = Instant(now());
        let (posted, can_wait) = state.queues.sends.peek();
        let can_wait = can_wait && state.batches(&this.port.link);
        let verdict = state.cork.on_doorbell(start, posted, can_wait);
        if let (Doorbell::Hold, Some(deadline)) = (verdict, state.cork.deadline()) {
            Self::wake_by(this, &mut state, start, deadline);
            return Ok(());
        }
        match state.requests_behind(this.endpoint.as_ref()) {
            Some(cpu) => this.softirq.schedule_on(cpu),
            None => {
                Self::send(this, state, start);
                if verdict == Doorbell::SendAndTime {
                    let end = Instant(now());
                    this.state.lock().cork.on_sent(posted, start, end);
                }
            }
        }
        Ok(())
    }

    /// Takes packets from the link layer, and answers them.
    #[inline]
    pub(crate) fn on_packets<'p>(
        this: &Deferred<Self>,
        frame: L::Frame<'_>,
        header: &L::Header,
        packets: impl Iterator<Item = &'p [u8]>,
    ) {
        Self::run_and_unlock(this, this.state.lock(), Instant(now()), |input| {
            input.packets(Some(frame), header, packets)
        });
    }

    /// Likewise for a large segment.
    #[inline]
    pub(crate) fn on_segment(
        this: &Deferred<Self>,
        frame: L::Frame<'_>,
        header: &L::Header,
        (head, payload): (&[u8; SEGMENT_HEAD_LEN], &impl Segment),
    ) {
        Self::run_and_unlock(this, this.state.lock(), Instant(now()), |input| {
            input.segment(frame, header, head, payload)
        });
    }

    /// Takes the lock, once an ACK that was waiting for the program's answer has left. Without
    /// that the peer's send would fail, although it has been received.
    pub(crate) fn lock_for_change(this: &Deferred<Self>) -> Locked<'_, L> {
        let mut state = this.state.lock();
        if !state.transport.release_ack() {
            return state;
        }
        Self::run_and_unlock(this, state, Instant(now()), |_| ());
        this.state.lock()
    }

    /// Ends the loans of its sends' buffers, which the program is about to get back.
    pub(crate) fn recall_loans(&self) {
        self.lender.as_ref().inspect(|lender| lender.recall());
    }

    /// Changes the state, and lets the transport act on that.
    pub(crate) fn on_change(
        this: &Deferred<Self>,
        change: impl FnOnce(&mut State<L>) -> Result,
    ) -> Result {
        let mut state = Self::lock_for_change(this);
        change(&mut state)?;
        Self::send(this, state, Instant(now()));
        Ok(())
    }

    /// Does what is due or left over, in a thread.
    fn on_timer(this: &Deferred<Self>) {
        this.open_missed_endpoint();
        let mut state = this.state.lock();
        let is_due = state.alarm.on_waking(Instant(now())) && state.transport.has_failed();
        // Only when the timer says so: at once would be before the access that has woken us.
        if let Some(watch) = this.unarmed_watch().filter(|_| is_due) {
            drop(state);
            watch.arm();
            state = this.state.lock();
        }
        match (state.requests_behind(this.endpoint.as_ref())).or_else(|| state.responses_behind()) {
            Some(cpu) => this.softirq.schedule_on(cpu),
            None => Self::finish(this, state),
        }
    }

    /// Likewise, in a softirq of the CPU that the run was passed to.
    fn resume(this: &Deferred<Self>) {
        let state = this.state.lock();
        // A doorbell may have rung elsewhere since this was asked for. Responses count for less, or
        // with both directions behind the run would only go back and forth.
        match state.requests_behind(this.endpoint.as_ref()) {
            Some(cpu) => this.softirq.schedule_on(cpu),
            None => Self::finish(this, state),
        }
    }

    fn finish(this: &Deferred<Self>, mut state: Locked<'_, L>) {
        let parked = state.paging.collect(&this.pager);
        let outcome = Self::run(this, &mut state, Instant(now()), |input| {
            input.run.takes_sends = true;
            parked.into_iter().for_each(|request| input.replay(request));
        });
        if outcome.sent.used_wire {
            state.response_cpu = state.request_cpu;
        }
        drop(state);
        // An earlier run may have left packets there.
        Self::deliver_loopback(this);
    }

    fn send(this: &Deferred<Self>, state: Locked<'_, L>, now: Instant) {
        Self::run_and_unlock(this, state, now, |input| input.run.takes_sends = true);
    }

    /// The receiver of a loopback packet takes its own lock, so it gets it only after ours is free.
    #[inline]
    fn run_and_unlock(
        this: &Deferred<Self>,
        mut state: Locked<'_, L>,
        now: Instant,
        input: impl FnOnce(&mut Input<'_, '_, L>),
    ) {
        let outcome = Self::run(this, &mut state, now, input);
        drop(state);
        if outcome.sent.used_loopback {
            Self::deliver_loopback(this);
        }
    }

    /// Gives the transport its input, lets it send, and arranges its next run.
    #[inline]
    fn run(
        this: &Deferred<Self>,
        state: &mut State<L>,
        now: Instant,
        input: impl FnOnce(&mut Input<'_, '_, L>),
    ) -> Outcome {
        let is_reliable = matches!(state.transport, Transport::Rc(_));
        // Whatever the run is for, the others go on with a send that they have begun.
        let must_not_send = !is_reliable && state.requests_behind(this.endpoint.as_ref()).is_some();
        let transport = &mut state.transport;
        let was_sound = !transport.has_failed();
        let (mut more, outcome) = this.cgroup.charge(|| {
            let sender = Sender {
                endpoint: this.endpoint.as_ref(),
                loopback: &this.loopback,
                backpressure: (!is_reliable).then_some(&mut state.backpressure),
                statistics: QpStatistics {
                    port: &this.port.statistics,
                    group: state.counters.as_deref(),
                },
                flows: &mut state.flows,
                partition: state.partition,
                now,
            };
            let (queues, paging) = (&mut state.queues, &mut state.paging);
            let budget = if must_not_send { 0 } else { BUDGET };
            let mut run = Run::new(this, queues, &mut state.path, paging, sender, budget);
            input(&mut Input {
                transport,
                run: &mut run,
                cork: &mut state.cork,
                reassembly: &mut state.reassembly,
                partition: state.partition,
                now,
            });
            run.takes_sends |= transport.has_failed();
            if run.takes_sends {
                state.cork.release(now);
            }
            (transport.transmit(&mut run, now), run.end())
        });

        state.paging.dispatch(&this.pager, &this.keys);
        if outcome.sent.used_wire {
            match outcome.took_sends || !is_reliable {
                true => state.request_cpu = Some(CpuId::current()),
                false => state.response_cpu = Some(CpuId::current()),
            }
        }
        if this.endpoint.as_ref().is_none()
            && (outcome.sent.used_wire || outcome.sent.wait.is_some())
        {
            state.misses_endpoint = true;
            this.schedule();
        }
        if let (Some(event), true) = (outcome.failure, was_sound) {
            transport.fail();
            this.events.raise(event);
            more = true;
        }
        if was_sound && transport.has_failed() {
            this.trace_failure();
            Self::announce(this, QpState::Error);
        }
        Self::rearm(this, state, now, more.then_some(outcome.sent.wait));
        outcome
    }

    /// Sets the timer. If the transport has more to send, `left` says what that waits for.
    #[inline(always)]
    fn rearm(
        this: &Deferred<Self>,
        state: &mut State<L>,
        now: Instant,
        left: Option<Option<Wait>>,
    ) {
        let own = || match state.transport.has_failed() {
            true => this.unarmed_watch().map(|_| now.after(FLUSH_DELAY_NS)),
            false => Instant::first(state.transport.deadline(), state.cork.deadline()),
        };
        let deadline = match left {
            None => own(),
            Some(None) => return this.schedule(),
            Some(Some(Wait::Until(deadline))) => Some(deadline),
            Some(Some(Wait::ForRoom)) => own().map(|deadline| deadline.max(now.after(BLOCKED_NS))),
        };
        match deadline {
            Some(deadline) => Self::wake_by(this, state, now, deadline),
            None if state.alarm.on_rest(now) => this.cancel_deadline(),
            None => {}
        }
    }

    /// Makes sure of a run no later than `deadline`.
    #[inline]
    fn wake_by(this: &Deferred<Self>, state: &mut State<L>, now: Instant, deadline: Instant) {
        if state.alarm.on_deadline(now, deadline) {
            this.schedule_at(deadline.0);
        }
    }

    fn unarmed_watch(&self) -> Option<&Watch> {
        self.receive_watch
            .as_ref()
            .filter(|watch| !watch.is_armed())
    }
}

impl<L: LinkLayer> Work for Task<L> {
    fn run(this: &Deferred<Self>) {
        Self::on_timer(this);
    }
}

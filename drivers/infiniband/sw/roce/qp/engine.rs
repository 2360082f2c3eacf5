// SPDX-License-Identifier: GPL-2.0

//! Running a queue pair's transport.
//!
//! It runs wherever its input turns up: in the doorbell call, or in the receive softirq. A work
//! item takes over only at a deadline, or when there is more to send than one budget allows.
//!
//! # Order
//!
//! veth and loopback pass a packet to the backlog of the CPU that sends it. If the next were sent
//! from another CPU meanwhile it could overtake, which the peer would take for a loss. So for as
//! long as that backlog lasts, the turns that send are taken there, in a softirq. A qdisc lets
//! packets out on whichever CPU has last added one, so UC and UD, which cannot mend the order, also
//! stay for as long as any is queued.

use super::{
    host::{Outcome, Queues, Receives, Turn},
    input::Input,
    paging::Paging,
    transport::Transport,
    waker::Waker,
};
use crate::{
    cq::Cq,
    flows::Carrier,
    ledger::Observers,
    link::Link,
    outbox::Outbox,
    output::{Outlets, Output, Wait},
    path::Path,
    receive,
    work_queues::{Poster, SendQueue},
};
use kernel::{
    cpu::CpuId,
    prelude::*,
    sync::{Arc, SetOnce},
};
use rrdma_abstractions::{
    deferred::{is_online, now, Deferred, Wake, Work},
    mm::Watch,
    net::{has_backlog, Frame, Socket},
    new_deferred, new_spinlock_bh,
    sync::{SpinLockBh, SpinLockBhGuard},
};
use rrdma_core::{
    provider::QpInit,
    verbs::{Domain, Events, Pager, QpEvent},
};
use rrdma_transport::{Alarm, Backpressure, Cork, Doorbell, Instant, Intent, Phase};
use rrdma_wire::{Envelope, Qpn};

/// How long a queue pair in the error state waits, after its receive queue was touched, for the
/// receive to have been posted.
const FLUSH_DELAY_NS: u64 = 1_000_000;

/// The least time between the turns of a queue pair that waits for room, and has a deadline which
/// it cannot meet until then.
const BLOCKED_NS: u64 = 1_000_000;

pub(super) struct State {
    pub(super) transport: Transport,
    queues: Queues,
    /// For a queue pair of the kernel's.
    pub(super) poster: Option<Poster>,
    pub(super) path: Option<Path>,
    pub(super) paging: Paging,
    pub(super) observers: Observers,
    alarm: Alarm,
    backpressure: Backpressure,
    /// Where requests were last sent from, and where responses were.
    request_cpu: Option<CpuId>,
    response_cpu: Option<CpuId>,
    cork: Cork,
}

impl State {
    pub(super) fn new(transport: Transport, sends: SendQueue, receives: Receives) -> Self {
        Self {
            transport,
            queues: Queues { sends, receives },
            poster: None,
            path: None,
            paging: Paging::default(),
            observers: Observers::default(),
            alarm: Alarm::default(),
            backpressure: Backpressure::default(),
            request_cpu: None,
            response_cpu: None,
            cork: Cork::default(),
        }
    }

    /// Forgets the peer, and all posted work.
    pub(super) fn clear(&mut self) {
        self.queues.sends.slots.discard();
        if let Receives::Own(receives) = &mut self.queues.receives {
            receives.slots.discard();
        }
        self.path = None;
        self.paging.clear();
        self.backpressure = Backpressure::default();
    }

    /// Makes sure of a turn no later than `deadline`.
    #[inline]
    fn wake_by(&mut self, engine: &Deferred<Engine>, now: Instant, deadline: Instant) {
        if self.alarm.on_deadline(now, deadline) {
            engine.schedule_at(deadline.0);
        }
    }

    /// The CPU that has sent requests, if it is another and they could still be overtaken.
    #[inline]
    fn requests_behind(&self, engine: &Engine) -> Option<CpuId> {
        let is_queued = |cpu| {
            !matches!(self.transport, Transport::Rc(_))
                && (engine.socket.as_ref()).is_some_and(|socket| socket.queued() != 0)
                && is_online(cpu)
        };
        (self.request_cpu)
            .filter(|&cpu| cpu != CpuId::current() && (has_backlog(cpu) || is_queued(cpu)))
    }

    /// Likewise for responses.
    fn responses_behind(&self) -> Option<CpuId> {
        (self.response_cpu).filter(|&cpu| cpu != CpuId::current() && has_backlog(cpu))
    }

    /// Whether small sends can leave as one batch.
    #[inline]
    fn batches(&self, link: &Link) -> bool {
        matches!(&self.transport, Transport::Rc(rc) if rc.phase() == Phase::ReadyToSend)
            && self.path.as_ref().is_some_and(|path| path.batches(link))
    }
}

#[pin_data]
pub(crate) struct Engine {
    #[pin]
    pub(super) state: SpinLockBh<State>,
    #[pin]
    pub(crate) outbox: SpinLockBh<Outbox>,
    /// Takes a turn on a given CPU.
    #[pin]
    softirq: Deferred<Waker>,
    waker: Arc<dyn Wake>,
    socket: SetOnce<Socket>,
    pub(super) pager: Pager,
    /// A program rings no doorbell for a receive, yet the error state must flush it.
    receive_watch: Option<Watch>,
    pub(super) number: Qpn,
    pub(super) link: Arc<Link>,
    pub(super) domain: Arc<Domain>,
    /// That of its shared receive queue, or else the same.
    pub(super) receive_domain: Arc<Domain>,
    pub(super) send_cq: Cq,
    pub(super) recv_cq: Cq,
    pub(super) events: Events<QpEvent>,
}

impl Engine {
    pub(super) fn new(
        link: Arc<Link>,
        number: Qpn,
        init: QpInit<'_, Cq>,
        state: State,
    ) -> Result<impl PinInit<Self, Error> + use<'_>> {
        let receive_domain = match &state.queues.receives {
            Receives::Own(_) => init.domain.clone(),
            Receives::Shared(srq) => srq.domain().clone(),
        };
        let qps = link.qps.clone();
        let work = Waker { qps, number };
        let waker: Arc<dyn Wake> = Arc::new(work.clone(), GFP_KERNEL_ACCOUNT)?;
        let watched = (state.queues.receives.own()).filter(|_| state.poster.is_none());
        let receive_watch = watched.map(|queue| queue.slots.ring.watch(waker.clone()));
        let (pager, softirqs) = (Pager::new(waker.clone())?, link.workers.softirqs.clone());
        Ok(try_pin_init!(Self {
            state <- new_spinlock_bh!(state),
            outbox <- new_spinlock_bh!(Outbox::default()),
            softirq <- new_deferred!(Ok::<_, Error>(work), Some(softirqs)),
            waker,
            socket: SetOnce::new(),
            pager,
            receive_watch,
            number,
            link,
            domain: init.domain.clone(),
            receive_domain,
            send_cq: init.send_cq.clone(),
            recv_cq: init.recv_cq.clone(),
            events: init.events,
        }))
    }

    /// Gives it what it needs for the wire, unless it has that. Sleeps.
    pub(super) fn open_socket(&self) -> Result {
        if self.socket.as_ref().is_none() {
            let namespace = self.link.namespace.upgrade()?;
            self.socket
                .populate(Socket::new(&namespace, self.waker.clone())?);
        }
        Ok(())
    }

    /// Where the keys of an access are looked up.
    #[inline]
    pub(super) fn domain_for(&self, intent: Intent) -> &Domain {
        match intent {
            Intent::Receive => &self.receive_domain,
            _ => &self.domain,
        }
    }

    /// Takes packets from the wire, and answers them.
    #[inline]
    pub(crate) fn receive<'p>(
        this: &Deferred<Self>,
        frame: Frame<'_>,
        envelope: &Envelope,
        packets: impl Iterator<Item = &'p [u8]>,
    ) {
        Self::run_turn(this, this.state.lock(), Instant(now()), |input| {
            input.packets(Carrier::Received(frame), envelope, packets)
        });
    }

    /// Takes the packets that are next in another queue pair's outbox, and answers into its own.
    pub(crate) fn collect(this: &Deferred<Self>, from: &SpinLockBh<Outbox>) {
        Self::turn(this, &mut this.state.lock(), Instant(now()), |input| {
            let next = || from.lock().pop_for(this.number);
            for parcel in core::iter::from_fn(next).take(Outbox::CAPACITY) {
                input.packets(Carrier::Local, &parcel.envelope, parcel.batch.datagrams());
            }
        });
    }

    /// Sends what has been posted, and what `post` adds to that.
    #[inline]
    pub(super) fn doorbell(
        this: &Deferred<Self>,
        post: impl FnOnce(&mut State) -> Result,
    ) -> Result {
        let mut state = this.state.lock();
        if let Phase::Reset | Phase::Init | Phase::ReadyToReceive = state.transport.phase() {
            return Err(EINVAL);
        }
        post(&mut state)?;
        let start = Instant(now());
        let (posted, can_wait) = state.queues.sends.peek();
        let can_wait = can_wait && state.batches(&this.link);
        let verdict = state.cork.on_doorbell(start, posted, can_wait);
        if let (Doorbell::Hold, Some(deadline)) = (verdict, state.cork.deadline()) {
            state.wake_by(this, start, deadline);
            return Ok(());
        }
        match state.requests_behind(this) {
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

    /// Changes the state, and lets the transport act on that.
    pub(super) fn change(
        this: &Deferred<Self>,
        change: impl FnOnce(&mut State) -> Result,
    ) -> Result {
        let mut state = this.state.lock();
        change(&mut state)?;
        Self::send(this, state, Instant(now()));
        Ok(())
    }

    fn send(this: &Deferred<Self>, state: SpinLockBhGuard<'_, State>, now: Instant) {
        Self::run_turn(this, state, now, |input| input.turn.takes_sends = true);
    }

    /// Takes a turn, unlocks, and delivers what was sent to a queue pair of the same device.
    #[inline]
    fn run_turn(
        this: &Deferred<Self>,
        mut state: SpinLockBhGuard<'_, State>,
        now: Instant,
        input: impl FnOnce(&mut Input<'_, '_>),
    ) {
        let outcome = Self::turn(this, &mut state, now, input);
        drop(state);
        if outcome.has_parcels {
            receive::from_outbox(&this.link, this);
        }
    }

    /// Gives the transport its input, lets it send, and arranges its next turn.
    #[inline]
    fn turn(
        this: &Deferred<Self>,
        state: &mut State,
        now: Instant,
        input: impl FnOnce(&mut Input<'_, '_>),
    ) -> Outcome {
        let is_reliable = matches!(state.transport, Transport::Rc(_));
        // Whatever the turn is for, the others go on with a send that they have begun.
        let must_not_send = !is_reliable && state.requests_behind(this).is_some();
        let transport = &mut state.transport;
        let was_sound = !transport.has_failed();
        let (mut more, outcome) = {
            let outlets = Outlets {
                link: &this.link,
                outbox: &this.outbox,
                socket: this.socket.as_ref(),
            };
            let backpressure = (!is_reliable).then_some(&mut state.backpressure);
            let mut output = Output::new(outlets, &mut state.observers, backpressure, now);
            if must_not_send {
                output.budget = 0;
            }
            let (queues, paging) = (&mut state.queues, &mut state.paging);
            let mut turn = Turn::new(this, queues, &mut state.path, paging, output);
            input(&mut Input {
                transport,
                turn: &mut turn,
                cork: &mut state.cork,
                now,
            });
            turn.takes_sends |= transport.has_failed();
            if turn.takes_sends {
                state.cork.release(now);
            }
            (transport.transmit(&mut turn, now), turn.end())
        };

        state.paging.dispatch(this);
        if outcome.used_wire {
            match outcome.took_sends || !is_reliable {
                true => state.request_cpu = Some(CpuId::current()),
                false => state.response_cpu = Some(CpuId::current()),
            }
        }
        if outcome.overflowed && was_sound {
            transport.fail();
            this.events.raise(QpEvent::Fatal);
            more = true;
        }
        let own = || match transport.has_failed() {
            true => this.unarmed_watch().map(|_| now.after(FLUSH_DELAY_NS)),
            false => Instant::first(transport.deadline(), state.cork.deadline()),
        };
        let deadline = match (more, outcome.wait, this.socket.as_ref()) {
            (false, ..) => own(),
            (true, Some(Wait::Until(deadline)), _) => Some(deadline),
            (true, Some(Wait::Below(bytes)), Some(socket)) => {
                socket.wake_below(bytes);
                own().map(|deadline| deadline.max(now.after(BLOCKED_NS)))
            }
            (true, ..) => {
                this.schedule();
                return outcome;
            }
        };
        match deadline {
            Some(deadline) => state.wake_by(this, now, deadline),
            None if state.alarm.on_rest(now) => this.cancel_deadline(),
            None => {}
        }
        outcome
    }

    fn unarmed_watch(&self) -> Option<&Watch> {
        self.receive_watch
            .as_ref()
            .filter(|watch| !watch.is_armed())
    }

    /// Does what is left over, in a softirq.
    pub(super) fn resume(this: &Deferred<Self>) {
        let state = this.state.lock();
        // A doorbell may have rung elsewhere since this was asked for. Responses count for less, or
        // with both directions behind the turn would only go back and forth.
        match state.requests_behind(this) {
            Some(cpu) => this.softirq.schedule_on(cpu),
            None => Self::finish(this, state),
        }
    }

    fn finish(this: &Deferred<Self>, mut state: SpinLockBhGuard<'_, State>) {
        let parked = state.paging.collect(this);
        let outcome = Self::turn(this, &mut state, Instant(now()), |input| {
            input.turn.takes_sends = true;
            parked.into_iter().for_each(|request| input.replay(request));
        });
        if outcome.used_wire {
            state.response_cpu = state.request_cpu;
        }
        drop(state);
        // An earlier turn may have left parcels behind.
        receive::from_outbox(&this.link, this);
    }
}

impl Work for Engine {
    fn run(this: &Deferred<Self>) {
        let mut state = this.state.lock();
        let is_due = state.alarm.on_waking(Instant(now())) && state.transport.has_failed();
        // Only when the timer says so: at once would be before the access that has woken us.
        if let Some(watch) = this.unarmed_watch().filter(|_| is_due) {
            drop(state);
            watch.arm();
            state = this.state.lock();
        }
        match state
            .requests_behind(this)
            .or_else(|| state.responses_behind())
        {
            Some(cpu) => this.softirq.schedule_on(cpu),
            None => Self::finish(this, state),
        }
    }
}

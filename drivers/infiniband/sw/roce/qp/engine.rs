// SPDX-License-Identifier: GPL-2.0

//! Running a queue pair's transport.
//!
//! It runs wherever its input turns up: in the doorbell call, or in the receive softirq. A work
//! item takes over only at a deadline, or when there is more to send than one budget allows.

use super::{
    host::{Outcome, Queues, Receives, Turn},
    paging::{Paging, Parked},
    transport::Transport,
};
use crate::{
    counters::Counter,
    cq::Cq,
    flows::Carrier,
    ledger::Observers,
    link::Link,
    outbox::Outbox,
    path::Path,
    receive,
    work_queues::{Poster, SendQueue},
};
use kernel::{
    cpu::CpuId,
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};
use rrdma_abstractions::{
    deferred::{now, Deferred, Work},
    net::Frame,
    new_spinlock_bh,
    sync::{SpinLockBh, SpinLockBhGuard},
};
use rrdma_core::{
    device::DEFAULT_PKEY,
    provider::QpInit,
    verbs::{Direction, Domain, Events, QpEvent},
};
use rrdma_transport::{Alarm, Cork, Doorbell, Instant, Intent, Phase};
use rrdma_wire::{pkey_matches, Envelope, Grh, Packet, Qpn, ICRC_LEN};

/// How long to wait for memory.
const STARVED_NS: u64 = 1_000_000;

/// Posting a receive rings no doorbell, so a queue pair in the error state has to look for
/// receives to flush. It looks less and less often, within these bounds.
const FLUSH_INTERVAL_NS: core::ops::RangeInclusive<u64> = 1_000_000..=256_000_000;

pub(super) struct State {
    pub(super) transport: Transport,
    queues: Queues,
    /// For a queue pair of the kernel's.
    pub(super) poster: Option<Poster>,
    pub(super) path: Option<Path>,
    paging: Paging,
    pub(super) observers: Observers,
    alarm: Alarm,
    flush_interval: u64,
    /// Where requests were last sent from.
    cpu: Option<CpuId>,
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
            flush_interval: *FLUSH_INTERVAL_NS.start(),
            cpu: None,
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
        self.paging = Paging::default();
        self.flush_interval = *FLUSH_INTERVAL_NS.start();
    }

    /// Makes sure of a turn no later than `deadline`.
    #[inline]
    fn wake_by(&mut self, engine: &Deferred<Engine>, now: Instant, deadline: Instant) {
        if self.alarm.on_deadline(now, deadline) {
            engine.schedule_at(deadline.0);
        }
    }

    /// Whether small sends can leave as one batch.
    #[inline]
    fn batches(&self, link: &Link) -> bool {
        matches!(&self.transport, Transport::Rc(rc) if rc.phase() == Phase::ReadyToSend)
            && (link.batches() || self.path.as_ref().is_some_and(Path::is_local))
    }
}

#[pin_data]
pub(crate) struct Engine {
    #[pin]
    pub(super) state: SpinLockBh<State>,
    #[pin]
    pub(crate) outbox: SpinLockBh<Outbox>,
    /// How many turns have sent requests and are still unlocking, which is when their CPU's softirq
    /// takes the packets on. One that is preempted there overlaps with later ones.
    unlocking: Atomic<u32>,
    pub(super) number: Qpn,
    pub(super) link: Arc<Link>,
    pub(super) domain: Arc<Domain>,
    /// That of its shared receive queue, or else the same.
    pub(super) receive_domain: Arc<Domain>,
    pub(super) send_cq: Cq,
    pub(super) recv_cq: Cq,
    pub(super) events: Events<QpEvent>,
}

/// The transport's input for one turn.
struct Input<'a, 'b> {
    transport: &'a mut Transport,
    turn: &'a mut Turn<'b>,
    cork: &'a mut Cork,
    now: Instant,
}

impl Input<'_, '_> {
    /// Checks packets that came in one envelope, and hands them over.
    #[inline]
    fn packets<'p>(
        &mut self,
        carrier: Carrier<'_>,
        envelope: &Envelope,
        packets: impl Iterator<Item = &'p [u8]>,
    ) {
        let refusal = match (&self.transport, &self.turn.path) {
            (Transport::Ud(_), _) => None,
            (_, None) => Some(Counter::WrongState),
            (_, Some(path)) if envelope.is_reverse_of(&path.envelope) => None,
            (_, Some(_)) => Some(Counter::WrongPeer),
        };
        let (mut count, mut len) = (0usize, 0usize);
        for bytes in packets {
            (count, len) = (count.wrapping_add(1), len.wrapping_add(bytes.len()));
            match (&Packet::parse(bytes), refusal) {
                (Err(_), _) => self.turn.ledger().count(Counter::Malformed),
                (_, Some(refusal)) => self.turn.ledger().count(refusal),
                (Ok(packet), None) if pkey_matches(DEFAULT_PKEY, packet.bth.pkey) => {
                    self.packet(envelope, packet, bytes)
                }
                (Ok(_), None) => self.turn.ledger().count(Counter::BadPkey),
            }
        }
        let ledger = self.turn.ledger();
        ledger.batch(Direction::Ingress, (carrier, envelope), count, len);
    }

    #[inline]
    fn packet(&mut self, envelope: &Envelope, packet: &Packet<'_>, bytes: &[u8]) {
        match self.transport {
            Transport::Rc(rc) => {
                match packet.bth.opcode.kind().is_response() {
                    true => self.turn.takes_sends = true,
                    false => self.cork.interrupt(),
                }
                rc.receive(self.turn, self.now, packet, envelope.is_marked());
            }
            Transport::Uc(uc) => uc.receive(self.turn, packet),
            Transport::Ud(_) => {
                let mut own = *envelope;
                own.set_payload_len(bytes.len().wrapping_add(ICRC_LEN) as u16);
                self.datagram(Grh::of(&own), packet, bytes);
            }
        }
    }

    #[inline]
    fn datagram(&mut self, grh: Grh, packet: &Packet<'_>, bytes: &[u8]) {
        let Transport::Ud(ud) = self.transport else {
            return;
        };
        if !self.turn.paging().holds_datagrams() {
            ud.receive(self.turn, &grh, packet);
        }
        let paging = self.turn.paging();
        if paging.holds_datagrams() && paging.park(grh, bytes).is_err() {
            self.turn.ledger().count(Counter::NoReceive);
        }
    }
}

impl Engine {
    pub(super) fn new(
        link: Arc<Link>,
        number: Qpn,
        init: QpInit<'_, Cq>,
        state: State,
    ) -> impl PinInit<Self, Error> + use<'_> {
        let receive_domain = match &state.queues.receives {
            Receives::Own(_) => init.domain.clone(),
            Receives::Shared(srq) => srq.domain().clone(),
        };
        try_pin_init!(Self {
            state <- new_spinlock_bh!(state),
            outbox <- new_spinlock_bh!(Outbox::default()),
            unlocking: Atomic::new(0),
            number,
            link,
            domain: init.domain.clone(),
            receive_domain,
            send_cq: init.send_cq.clone(),
            recv_cq: init.recv_cq.clone(),
            events: init.events,
        })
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
        // Packets pass through queues of the CPU that sends them. From another, new requests could
        // overtake those in flight, and the responder would take that for a loss.
        let in_flight = state.queues.sends.slots.holds_any() || this.unlocking.load(Relaxed) != 0;
        match state.cpu {
            Some(cpu) if in_flight && cpu != CpuId::current() => this.schedule_on(cpu),
            _ => {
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
        if outcome.sent_requests {
            this.unlocking.fetch_add(1, Relaxed);
        }
        drop(state);
        if outcome.sent_requests {
            this.unlocking.fetch_sub(1, Relaxed);
        }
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
        let transport = &mut state.transport;
        let was_sound = !transport.has_failed();
        let (mut more, outcome) = {
            let mut turn = Turn::new(
                this,
                &mut state.queues,
                &mut state.path,
                &mut state.paging,
                &mut state.observers,
            );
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

        if state.paging.is_waiting() {
            this.schedule();
        }
        if outcome.sent_requests {
            state.cpu = Some(CpuId::current());
        }
        if outcome.overflowed && was_sound {
            transport.fail();
            this.events.raise(QpEvent::Fatal);
            more = true;
        }
        let deadline = match (more, transport.has_failed()) {
            (true, _) if outcome.starved => Some(now.after(STARVED_NS)),
            (true, _) => {
                this.schedule();
                return outcome;
            }
            (false, true) => Some(now.after(state.flush_interval)),
            (false, false) => Instant::first(transport.deadline(), state.cork.deadline()),
        };
        match deadline {
            Some(deadline) => state.wake_by(this, now, deadline),
            None if state.alarm.on_rest(now) => this.cancel_deadline(),
            None => {}
        }
        outcome
    }
}

impl Work for Engine {
    fn run(this: &Deferred<Self>) {
        let mut state = this.state.lock();
        let mut parked = KVec::new();
        if let Some((miss, end)) = state.paging.wanted() {
            drop(state);
            let result = miss.serve(this, end);
            state = this.state.lock();
            parked = state.paging.served(miss, result);
        }
        let now = Instant(now());
        if state.alarm.on_waking(now) && state.transport.has_failed() {
            state.flush_interval = state
                .flush_interval
                .saturating_mul(2)
                .min(*FLUSH_INTERVAL_NS.end());
        }
        Self::run_turn(this, state, now, |input| {
            input.turn.takes_sends = true;
            for Parked { grh, bytes } in &parked {
                if let Ok(packet) = Packet::parse(bytes) {
                    input.datagram(*grh, &packet, bytes);
                }
            }
        });
        // An earlier turn may have left parcels behind.
        receive::from_outbox(&this.link, this);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The requester: the half of a QP that sends requests and sees them through.
//!
//! This file has its state and its timer. [`request`] sends and [`response`] takes the answers.
//! After a loss [`retry`] goes back to the oldest unacknowledged packet, and [`selective`] recovers
//! selectively where the peer has agreed to that. [`train`] deals with many packets at a time.

mod loss_timers;
mod pipe;
mod rd_atomic;
mod request;
mod response;
mod retry;
mod rtt;
mod scoreboard;
mod selective;
mod send_times;
mod stream;
mod train;
mod window;

use rrdma_wire::{Feature, Psn};

use self::loss_timers::LossTimers;
use self::pipe::Pipe;
pub(crate) use self::scoreboard::Scoreboard;
use self::stream::Stream;
use self::window::{Growth, Window};
use crate::congestion::Congestion;
use crate::large::LargeSegments;
use crate::limits::{BASE_WINDOW, MAX_WINDOW};
use crate::message::Feedback;
use crate::negotiation::Negotiation;
use crate::send_queue::SendQueue;
use crate::{
    ConnectionAttrs, Event, Host, Instant, Outcome, RequesterConfig, Storage, TransportState,
};

/// Nanoseconds. A program that refills its send queue only once that is empty keeps its window.
const KEEP_WIDE: u64 = 1_000_000;

/// The parts of a QP that the requester works with, and that exist in every state.
pub(crate) struct RequesterResources<S: Storage> {
    pub(crate) queue: SendQueue<S>,
    pub(crate) scoreboard: Scoreboard<S>,
    pub(crate) negotiation: Negotiation,
    pub(crate) congestion: Congestion<S::Shared>,
    pub(crate) segments: LargeSegments,
}

impl<S: Storage> RequesterResources<S> {
    #[inline]
    pub(crate) fn is_selective(&self) -> bool {
        self.negotiation.agreed().has(Feature::SELECTIVE)
    }
}

/// Whether new requests may start.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Running,
    Draining { notify: bool },
    Drained,
}

/// What the requester is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Timer {
    Idle,
    /// A response that it asked for. This is the transport timer (IBTA 9.7.6.1.3).
    Response {
        since: Instant,
    },
    /// The end of the pause that an RNR NAK demanded (C9-130).
    Rnr {
        until: Instant,
    },
}

/// The PSNs keep the order `unacked <= next <= unsent`, at most `reach` apart. `unsent`
/// stays where it is after going back, because a response may be for any PSN that was ever sent
/// (IBTA 9.7.6.1.1).
///
/// A method that returns an [`Outcome`] as its error has found the fate of the oldest send. The
/// caller completes that send and moves the QP to the error state.
pub(crate) struct Requester {
    path: ConnectionAttrs,
    pub(crate) config: RequesterConfig,
    mode: Mode,
    /// The oldest PSN not yet acknowledged. It belongs to the oldest send.
    unacked: Psn,
    /// The PSN to send next. It belongs to the send under the queue's cursor.
    next: Psn,
    /// The first PSN that has never been sent.
    unsent: Psn,
    /// The PSN after the last one that a response was asked for.
    ack_req_end: Psn,
    window: Window,
    /// The window of the congestion control, in this run of the task.
    congestion_window: u32,
    /// How many PSNs between `unacked` and `next` have arrived or been lost, in this run of the
    /// task.
    left_out: u32,
    /// How many PSNs the scoreboard has room for, in this run of the task.
    reach: u32,
    pipe: Pipe,
    /// What its next request is to say. Sending one takes the ACK.
    pub(crate) feedback: Feedback,
    timer: Timer,
    /// Retries since the peer last showed that it is there.
    retries: u8,
    /// Probes that repeated the oldest packet with no answer, and that no timeout has made up for.
    probe_retries: u8,
    /// RNR retries since the last progress.
    rnr_retries: u8,
    /// Whether it has gone back since the last progress. Further signs of a gap are then echoes
    /// of the same loss.
    recovering: bool,
    loss_timers: LossTimers,
    stream: Stream,
    /// When a packet that has been overtaken will be taken for lost.
    reorder_timer: Option<Instant>,
    narrow_timer: Option<Instant>,
    /// The responder's count of duplicates, as last heard.
    duplicates: u32,
}

impl Requester {
    pub(crate) fn new(
        path: ConnectionAttrs,
        psn: Psn,
        config: RequesterConfig,
        window: u32,
    ) -> Self {
        Self {
            path,
            config,
            mode: Mode::Running,
            unacked: psn,
            next: psn,
            unsent: psn,
            ack_req_end: psn,
            window: Window::new(window),
            congestion_window: MAX_WINDOW,
            left_out: 0,
            reach: BASE_WINDOW,
            pipe: Pipe::new(),
            feedback: Feedback::default(),
            timer: Timer::Idle,
            retries: 0,
            probe_retries: 0,
            rnr_retries: 0,
            recovering: false,
            loss_timers: LossTimers::default(),
            stream: Stream::default(),
            reorder_timer: None,
            narrow_timer: None,
            duplicates: 0,
        }
    }

    pub(crate) fn psn(&self) -> Psn {
        self.unsent
    }

    /// Returns whether it has asked for a response that has not come.
    #[inline]
    pub(crate) fn is_waiting(&self) -> bool {
        self.timer != Timer::Idle
    }

    pub(crate) fn qp_state(&self) -> TransportState {
        match self.mode {
            Mode::Running => TransportState::ReadyToSend,
            Mode::Draining { .. } => TransportState::Draining,
            Mode::Drained => TransportState::Drained,
        }
    }

    pub(crate) fn drain(&mut self, notify: bool) {
        if self.mode == Mode::Running {
            self.mode = Mode::Draining { notify };
        }
    }

    pub(crate) fn resume(&mut self) {
        self.mode = Mode::Running;
    }

    #[inline]
    pub(crate) fn deadline<S: Storage>(&self, res: &RequesterResources<S>) -> Option<Instant> {
        let recovery = Instant::first(self.probe_at(res), self.reorder_timer);
        let pace = res.congestion.requests.pacer.deadline();
        let timer = (self.timer_expires().or(self.ack_probe_at())).or(self.narrow_timer);
        Instant::first(Instant::first(timer, recovery), pace)
    }

    #[inline]
    fn probe_at<S: Storage>(&self, res: &RequesterResources<S>) -> Option<Instant> {
        if !res.is_selective() || !matches!(self.timer, Timer::Response { .. }) {
            return None;
        }
        // Once retries have begun, too few may be left to make up for a probe.
        if self.retries != 0 {
            return None;
        }
        self.loss_timers.probe_at(&res.scoreboard.rtt, &self.config)
    }

    #[inline]
    fn timer_expires(&self) -> Option<Instant> {
        match self.timer {
            Timer::Idle => None,
            Timer::Response { since } => Some(since.after(self.config.timeout_nanos()?)),
            Timer::Rnr { until } => Some(until),
        }
    }

    /// Returns whether [`Self::transmit`] could have anything to do. It has not when the QP only
    /// answers its peer. If all is quiet, this looks for a new send.
    #[inline]
    pub(crate) fn finds_work<S: Storage>(
        &self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
    ) -> bool {
        let is_quiet = res.queue.is_empty()
            && self.mode == Mode::Running
            && self.deadline(res).is_none()
            && !res.scoreboard.has_sample()
            && res.congestion.requests.is_idle();
        let RequesterResources {
            queue, negotiation, ..
        } = res;
        !is_quiet || self.refill(host, queue, negotiation).is_some()
    }

    /// Runs the timer and sends what it may. Returns whether the host stopped it short.
    #[inline(never)]
    pub(crate) fn transmit<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
    ) -> Result<bool, Outcome> {
        if self.timer_expires().is_some_and(|at| at <= now) {
            self.expire(host, res, now)?;
        }
        self.process_acks(res, now);
        if self.probe_at(res).is_some_and(|at| at <= now) {
            self.probe(host, res, now);
        }
        let paused = matches!(self.timer, Timer::Rnr { .. });
        let busy = !paused
            && (self.send_requests(host, res, now)
                || (self.widen(res) && self.send_requests(host, res, now))
                || self.send_ack_probe(host, res, now));
        self.narrow(res, now);

        let oldest = res.queue.oldest().map(|(work, _)| work);
        // A local error waits until its send is the oldest, so that completions stay in order.
        if let Some(status) = oldest.and_then(|work| work.error) {
            return Err(status);
        }
        if let Mode::Draining { notify } = self.mode {
            if oldest.is_none_or(|work| work.first == self.unsent) {
                self.mode = Mode::Drained;
                if notify {
                    host.raise(Event::SendQueueDrained);
                }
            }
        }
        Ok(busy)
    }

    /// Finds losses, and updates the loss timers and the congestion control, once for all the
    /// responses since the task last ran.
    #[inline]
    fn process_acks<S: Storage>(&mut self, res: &mut RequesterResources<S>, now: Instant) {
        self.reorder_timer = None;
        if !res.scoreboard.is_in_order() {
            self.find_losses(res, now);
        }
        let sent = self.next.since(self.unacked);
        self.left_out = res.scoreboard.left_out(sent);
        let sample = res
            .scoreboard
            .take_sample(sent.saturating_sub(self.left_out));
        if sample.delivered != 0 {
            self.loss_timers.on_delivery(&sample, now);
            self.probe_retries = 0;
            if res.negotiation.window() == MAX_WINDOW && self.pipe.update(now, &sample, sent) {
                let is_lossy = self.loss_timers.has_recent_loss();
                self.window.set_ceiling(self.pipe.ceiling(), is_lossy);
            }
        }
        self.reach = res.scoreboard.reach();
        let (mtu, window) = (self.path.mtu, self.window.size());
        self.congestion_window = res.congestion.limit_requests(now, mtu, sample, window);
        if self.pipe.is_draining() {
            self.congestion_window = 1;
        }
    }

    /// Gives the scoreboard the room that the window calls for, once half of what it has is in use.
    /// That is twice the window: new packets follow while a lost one is sent again.
    #[inline]
    fn widen<S: Storage>(&mut self, res: &mut RequesterResources<S>) -> bool {
        let wanted = self.window.size().saturating_mul(2).min(MAX_WINDOW);
        let is_short = self.pipe.ceiling() > BASE_WINDOW
            && self.reach < wanted
            && self.next.since(self.unacked) >= self.reach / 2;
        if !is_short || res.scoreboard.widen(wanted).is_none() {
            return false;
        }
        self.reach = res.scoreboard.reach();
        true
    }

    /// Gives that room up once the send queue has been empty for [`KEEP_WIDE`].
    #[inline]
    fn narrow<S: Storage>(&mut self, res: &mut RequesterResources<S>, now: Instant) {
        if self.reach == BASE_WINDOW || !res.queue.is_empty() {
            self.narrow_timer = None;
        } else if *self.narrow_timer.get_or_insert(now.after(KEEP_WIDE)) <= now {
            res.scoreboard.narrow();
            (self.reach, self.narrow_timer) = (BASE_WINDOW, None);
        }
    }

    /// Records that a response has been asked for, which will cover the PSNs before `end`.
    #[inline]
    fn await_response(&mut self, end: Psn, now: Instant) {
        self.ack_req_end = end;
        if end == self.next {
            self.stream.on_covered();
        }
        self.loss_timers.on_ack_req(now);
        // A later request does not restart the timer: only progress does (IBTA 9.7.6.1.3).
        if self.timer == Timer::Idle {
            self.timer = Timer::Response { since: now };
        }
    }

    /// Records that everything before `psn` has arrived.
    #[inline]
    fn progress<S: Storage>(&mut self, res: &mut RequesterResources<S>, psn: Psn, now: Instant) {
        let packets = psn.since(self.unacked);
        if !self.window.is_open() {
            let growth = match res.is_selective() {
                true => Growth::Selective,
                false if res.negotiation.is_under_way() => Growth::Negotiating,
                false => Growth::Standard,
            };
            self.window.on_progress(packets, growth);
        }
        res.scoreboard.advance(packets, now);
        self.unacked = psn;
        // After going back, a late response can overtake the retransmission.
        if self.next.precedes(psn) {
            self.next = psn;
        }
        if self.next == psn {
            self.stream.on_covered();
        }
        self.timer = if psn.precedes(self.ack_req_end) {
            Timer::Response { since: now }
        } else {
            Timer::Idle
        };
        // Both counts are for one request, so progress restores them (IBTA 9.9.2.1.1).
        (self.retries, self.probe_retries) = (0, 0);
        self.rnr_retries = 0;
        self.recovering = false;
    }
}

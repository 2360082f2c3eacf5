// SPDX-License-Identifier: GPL-2.0

//! Congestion control. `Documentation/congestion.md` describes the algorithms and their sources.
//!
//! Once in each run of the QP's task, an `Algorithm` is told what has happened, and gives a window
//! and a rate. The requester keeps to the window, and a `Pacer` to the rate. A READ counts as the
//! responses that it asks for, so a requester controls all the traffic that it causes. Responses
//! are paced only for a requester that does not, and sends CNPs instead.

mod config;
mod dcqcn;
mod delay;
mod dip;
mod ldcp;
mod pacer;
mod window;

use rrdma_wire::{Feature, Mtu};

pub use self::config::{Choice, Config, Parameter, Values, PARAMETERS};
use self::dcqcn::Dcqcn;
use self::delay::Delay;
use self::dip::Dip;
pub use self::dip::{Destination, Shared};
use self::ldcp::Ldcp;
pub(crate) use self::pacer::Pacer;
use crate::limits::{BASE_WINDOW, MAX_WINDOW};
use crate::{Features, Instant};

const MICROSECOND: u64 = 1000;
const SECOND: u64 = 1_000_000_000;

/// How long a response may take to be marked and reported.
const RESPONSE_LIFE: u64 = SECOND / 10;

/// Returns `value * numerator / denominator`, saturating.
#[inline]
fn scale(value: u64, numerator: u64, denominator: u64) -> u64 {
    let product = value.saturating_mul(numerator);
    product.checked_div(denominator).unwrap_or(u64::MAX)
}

/// What a requester has learnt from responses since the task last ran. Times are in nanoseconds,
/// and zero if unknown.
#[derive(Clone, Copy, Default)]
pub(crate) struct AckSample {
    /// Packets that got through.
    pub(crate) delivered: u32,
    /// Packets that did not.
    pub(crate) lost: u32,
    /// Packets that were in flight before that was known.
    pub(crate) in_flight: u32,
    /// The round trip of the latest to get through.
    pub(crate) rtt: u64,
    pub(crate) smoothed_rtt: u64,
    pub(crate) min_rtt: u64,
}

/// All that an algorithm has to go by.
struct Signals<'a> {
    config: &'a Config,
    now: Instant,
    /// The bits in a full packet's payload.
    packet: u64,
    sample: AckSample,
    /// The bits of payload that have been paced since the task last ran.
    sent: u64,
    /// Whether the pacer held a packet back in that run.
    held: bool,
    /// Whether a CNP has arrived.
    cnp_received: bool,
    /// Whether the packets that were delivered had been marked.
    marked: bool,
}

/// What an algorithm allows.
#[derive(Clone, Copy)]
struct Limit {
    /// Packets in flight.
    window: u32,
    /// Bits of payload a second, or zero for any.
    rate: u64,
}

impl Limit {
    const OPEN: Self = Self {
        window: MAX_WINDOW,
        rate: 0,
    };
}

trait Algorithm {
    fn update(&mut self, signals: &Signals<'_>) -> Limit;
}

/// The state of whichever algorithm is at work.
enum Control {
    None,
    Dcqcn(Dcqcn),
    Dip,
    Ldcp(Ldcp),
    Delay(Delay),
}

/// The traffic of one half of a QP.
#[derive(Default)]
pub(crate) struct Flow {
    pub(crate) pacer: Pacer,
    cnp_received: bool,
    marked: bool,
}

impl Flow {
    /// Returns whether there is no rate to keep up, and no reason to start one.
    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        !self.cnp_received && !self.marked && !self.pacer.is_pacing()
    }

    #[inline]
    fn signals<'a>(&mut self, config: &'a Config, now: Instant, mtu: Mtu) -> Signals<'a> {
        Signals {
            config,
            now,
            packet: u64::from(mtu.bytes()).saturating_mul(8),
            sample: AckSample::default(),
            sent: self.pacer.take_sent(),
            held: self.pacer.deadline().is_some(),
            cnp_received: core::mem::take(&mut self.cnp_received),
            marked: core::mem::take(&mut self.marked),
        }
    }
}

/// The congestion control of one QP.
pub(crate) struct Congestion<D> {
    config: Config,
    /// Whether the peer has agreed to report marks.
    feedback: bool,
    /// The algorithm that was chosen, or what stands in for it.
    running: Choice,
    control: Control,
    shared: Option<D>,
    pub(crate) requests: Flow,
    pub(crate) responses: Flow,
    response_control: Dcqcn,
    /// Until when a CNP may be about a response.
    responding_until: Instant,
    /// Whether the peer is owed a CNP.
    pub(crate) cnp_pending: bool,
    /// When it may be owed another.
    next_cnp_at: Instant,
}

impl<D: Shared> Congestion<D> {
    pub(crate) fn new(config: Config) -> Self {
        let mut this = Self {
            config,
            feedback: false,
            running: Choice::None,
            control: Control::None,
            shared: None,
            requests: Flow::default(),
            responses: Flow::default(),
            response_control: Dcqcn::default(),
            responding_until: Instant(0),
            cnp_pending: false,
            next_cnp_at: Instant(0),
        };
        this.choose();
        this
    }

    pub(crate) fn config(&self) -> &Config {
        &self.config
    }

    pub(crate) fn running(&self) -> Choice {
        self.running
    }

    pub(crate) fn configure(&mut self, config: Config) {
        self.config = config;
        self.choose();
    }

    pub(crate) fn share(&mut self, shared: D) {
        self.shared = Some(shared);
        self.choose();
    }

    /// Follows the negotiation.
    #[inline]
    pub(crate) fn agree(&mut self, features: Features) {
        if features.has(Feature::FEEDBACK) && !self.feedback {
            self.feedback = true;
            self.choose();
        }
    }

    /// Starts the algorithm that should be running, unless it is.
    fn choose(&mut self) {
        let choice = match self.config.algorithm {
            Choice::Ldcp if !self.feedback => Choice::Dcqcn,
            Choice::Dip if self.shared.is_none() => Choice::Dcqcn,
            choice => choice,
        };
        if core::mem::replace(&mut self.running, choice) == choice {
            return;
        }
        self.control = match choice {
            Choice::None => Control::None,
            Choice::Dcqcn => Control::Dcqcn(Dcqcn::default()),
            Choice::Dip => Control::Dip,
            Choice::Ldcp => Control::Ldcp(Ldcp::default()),
            Choice::Delay => Control::Delay(Delay::default()),
        };
        self.response_control = Dcqcn::default();
        (self.requests, self.responses) = Default::default();
    }

    /// Returns the window that a connection starts with.
    pub(crate) fn initial_window(&self) -> u32 {
        match self.running {
            Choice::None => BASE_WINDOW,
            _ => self.config.initial_window,
        }
    }

    #[inline]
    fn heeds_marks(&self) -> bool {
        !matches!(self.running, Choice::None | Choice::Delay)
    }

    /// Returns whether a mark on one of this QP's packets would slow it down.
    #[inline]
    pub(crate) fn is_ecn_capable(&self) -> bool {
        self.heeds_marks() && (self.feedback || self.config.ecn)
    }

    /// Returns whether ACKs say that the requests before them were marked.
    #[inline]
    pub(crate) fn echoes(&self) -> bool {
        self.feedback
    }

    pub(crate) fn on_cnp(&mut self) {
        self.requests.cnp_received = true;
        self.responses.cnp_received = self.heeds_marks();
    }

    #[inline]
    pub(crate) fn on_echo(&mut self) {
        self.requests.marked = true;
    }

    pub(crate) fn on_marked_request(&mut self, now: Instant) {
        // One CNP may stand for several marked packets (CA17-44).
        if now >= self.next_cnp_at {
            self.cnp_pending = true;
            self.next_cnp_at = now.after(scale(self.config.cnp_interval.into(), MICROSECOND, 1));
        }
    }

    pub(crate) fn on_marked_response(&mut self, now: Instant) {
        if self.feedback && self.heeds_marks() {
            (self.requests.cnp_received, self.requests.marked) = (true, true);
        } else {
            self.on_marked_request(now);
        }
    }

    /// Sets the pace of requests for one run of the task, and returns their window. The requester
    /// has a `window` of its own as well.
    #[inline]
    pub(crate) fn limit_requests(
        &mut self,
        now: Instant,
        mtu: Mtu,
        sample: AckSample,
        window: u32,
    ) -> u32 {
        let signals = Signals {
            sample,
            ..self.requests.signals(&self.config, now, mtu)
        };
        let pacer = &mut self.requests.pacer;
        let limit = match (&mut self.control, &self.shared) {
            (Control::Dcqcn(dcqcn), _) => dcqcn.update(&signals),
            (Control::Ldcp(ldcp), _) => ldcp.update(&signals),
            (Control::Delay(delay), _) => delay.update(&signals),
            (Control::Dip, Some(shared)) => Dip { shared, pacer }.update(&signals),
            (Control::Dip | Control::None, _) => Limit::OPEN,
        };
        match window.min(limit.window) {
            // A wide window must not leave in one burst. Half a round trip lets it double in each.
            window if window > BASE_WINDOW && limit.rate == 0 => {
                let bits = signals.packet.saturating_mul(window.into());
                let rate = scale(bits, 2 * SECOND, sample.smoothed_rtt);
                pacer.begin_in_bursts(now, rate, signals.packet.saturating_mul(BASE_WINDOW.into()));
            }
            _ => pacer.begin(now, limit.rate, signals.packet),
        }
        limit.window
    }

    /// Sets the pace of responses for one run of the task, in which some are `due` or none is.
    #[inline]
    pub(crate) fn limit_responses(&mut self, now: Instant, mtu: Mtu, due: bool) {
        let flow = &mut self.responses;
        // A CNP does not say which half it is for. One that is not sending cannot be meant.
        if due {
            self.responding_until = now.after(RESPONSE_LIFE);
        }
        flow.cnp_received &= now < self.responding_until;
        if flow.cnp_received || flow.pacer.is_pacing() {
            let signals = flow.signals(&self.config, now, mtu);
            let limit = self.response_control.update(&signals);
            flow.pacer.begin(now, limit.rate, signals.packet);
        }
    }
}

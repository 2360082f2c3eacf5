// SPDX-License-Identifier: GPL-2.0

//! A reliable connection: the QP state machine around a requester and a responder.

mod receive;
mod transmit;

use rrdma_wire::{Feature, Mtu, Psn, SegmentForm, Service};

use crate::congestion::{Choice, Config, Congestion};
use crate::delayed_ack::DelayedAck;
use crate::large::LargeSegments;
use crate::negotiation::Negotiation;
use crate::requester::{Requester, RequesterResources, Scoreboard};
use crate::responder::{Responder, ResponderQueues};
use crate::send_queue::SendQueue;
use crate::{
    Capacity, ConnectionAttrs, Features, Host, Instant, InvalidTransition, Outcome,
    RequesterConfig, ResponderConfig, Storage, TransportState,
};

// A QP spends its life in the largest variant, and a transition must not allocate.
#[expect(clippy::large_enum_variant)]
// A plain tag is quicker to test than one that hides in a field's spare values.
#[repr(u8)]
enum State {
    Reset,
    Init,
    Receiving {
        responder: Responder,
        /// Whether [`Established`](crate::Event::Established) has been raised.
        established: bool,
    },
    Connected {
        responder: Responder,
        requester: Requester,
        /// Whether the requester sends before the responder next time.
        requester_first: bool,
        delayed_ack: DelayedAck,
    },
    Error {
        /// Takes no more requests, but still sends the responses that it owes.
        responder: Option<Responder>,
    },
}

/// The transport of one RC QP, or of either end of an XRC connection.
pub struct Rc<S: Storage> {
    state: State,
    service: Service,
    requester_resources: RequesterResources<S>,
    responder_queues: ResponderQueues<S>,
}

impl<S: Storage> Rc<S> {
    /// Creates a QP in the reset state, or returns `None` if memory is short.
    pub fn new(capacity: Capacity) -> Option<Self> {
        Some(Self {
            state: State::Reset,
            service: Service::Rc,
            requester_resources: RequesterResources {
                queue: SendQueue::new(&capacity)?,
                scoreboard: Scoreboard::new()?,
                negotiation: Negotiation::default(),
                congestion: Congestion::new(Config::default()),
                segments: LargeSegments::default(),
            },
            responder_queues: ResponderQueues::new(capacity.recv_sges)?,
        })
    }

    /// Makes a new QP one of XRC (IBTA annex A14), unless memory is short. Its requests then name an
    /// SRQ, and it asks [`Host::select_srq`] for the one that the peer's name. It must offer no
    /// features.
    pub fn extended(&mut self) -> Option<()> {
        self.service = Service::Xrc;
        self.responder_queues.extend()
    }

    /// Returns whether it is of XRC.
    pub fn is_extended(&self) -> bool {
        self.service == Service::Xrc
    }

    /// Allocates now what the peer's READs and atomics would have it allocate later. That is for a
    /// new QP which must work when memory is short.
    pub fn reserve(&mut self) -> Option<()> {
        self.responder_queues.reserve()
    }

    /// Returns the QP's state.
    pub fn qp_state(&self) -> TransportState {
        match &self.state {
            State::Reset => TransportState::Reset,
            State::Init => TransportState::Init,
            State::Receiving { .. } => TransportState::ReadyToReceive,
            State::Connected { requester, .. } => requester.qp_state(),
            State::Error { .. } => TransportState::Error,
        }
    }

    /// Returns whether the QP is in the error state.
    #[inline]
    pub fn has_failed(&self) -> bool {
        matches!(self.state, State::Error { .. })
    }

    /// Returns the PSN of the next new request, if the QP can send.
    pub fn send_psn(&self) -> Option<Psn> {
        match &self.state {
            State::Connected { requester, .. } => Some(requester.psn()),
            _ => None,
        }
    }

    /// Returns the PSN expected of the peer's next new request, if the QP can receive.
    pub fn receive_psn(&self) -> Option<Psn> {
        self.responder().map(Responder::psn)
    }

    /// Returns when [`Self::transmit`] must next be called, even if nothing else happens.
    pub fn deadline(&self) -> Option<Instant> {
        let responses = self
            .requester_resources
            .congestion
            .responses
            .pacer
            .deadline();
        match &self.state {
            State::Connected {
                requester,
                delayed_ack,
                ..
            } => {
                let responses = Instant::first(responses, delayed_ack.deadline());
                Instant::first(requester.deadline(&self.requester_resources), responses)
            }
            _ => responses,
        }
    }

    /// Returns the features that both ends have agreed to.
    pub fn agreed(&self) -> Features {
        self.requester_resources.negotiation.agreed()
    }

    /// Returns whether the peer has shown that it is rrdma. That is some round trips before an
    /// agreement, whose offer waits for the next send.
    #[inline]
    pub fn peer_is_rrdma(&self) -> bool {
        self.requester_resources.negotiation.knows_peer()
    }

    /// Returns whether the peer's packets may carry ACKs; see
    /// [`Packet::parse_agreed`](rrdma_wire::Packet::parse_agreed).
    #[inline]
    pub fn takes_carried_acks(&self) -> bool {
        self.requester_resources
            .negotiation
            .may_be_used(Feature::PIGGYBACK)
    }

    /// Returns whether the peer may send large segments in this form.
    #[inline]
    pub fn takes_segments(&self, form: SegmentForm) -> bool {
        self.requester_resources
            .negotiation
            .may_be_used(form.feature())
    }

    /// Returns the path MTU, if the QP can receive.
    #[inline]
    pub fn mtu(&self) -> Option<Mtu> {
        self.responder().map(|responder| responder.path().mtu)
    }

    /// Ends the wait of an ACK for the program's answer, and returns whether one was waiting. Call
    /// this, and then [`Self::transmit`], before the QP changes its state or is destroyed.
    pub fn release_ack(&mut self) -> bool {
        let State::Connected {
            responder,
            delayed_ack,
            ..
        } = &mut self.state
        else {
            return false;
        };
        delayed_ack.interrupt();
        responder.has_pending_ack()
    }

    /// Returns the congestion control that is at work. DCQCN stands in for one that cannot be.
    pub fn algorithm(&self) -> Choice {
        self.requester_resources.congestion.running()
    }

    /// Returns whether the host is to send this QP's packets as ECN-capable.
    #[inline]
    pub fn is_ecn_capable(&self) -> bool {
        self.requester_resources.congestion.is_ecn_capable()
    }

    /// Changes the congestion control, in any state. Call [`Self::transmit`] afterwards.
    pub fn set_congestion(&mut self, config: Config) {
        self.requester_resources.congestion.configure(config);
    }

    /// Gives the QP the state of the address that it leads to, until it is reset.
    pub fn set_destination(&mut self, shared: S::Shared) {
        self.requester_resources.congestion.share(shared);
    }

    /// Moves to RESET, forgetting all fetched work without completing it.
    pub fn reset(&mut self) {
        self.state = State::Reset;
        self.requester_resources.queue.clear();
        self.requester_resources.scoreboard.start(Psn::default());
        self.requester_resources.segments = LargeSegments::default();
        self.requester_resources.negotiation = Negotiation::default();
        self.requester_resources.congestion =
            Congestion::new(*self.requester_resources.congestion.config());
        self.responder_queues.clear();
    }

    /// Moves from RESET or INIT to INIT.
    pub fn init(&mut self) -> Result<(), InvalidTransition> {
        let (State::Reset | State::Init) = self.state else {
            return Err(InvalidTransition);
        };
        self.state = State::Init;
        Ok(())
    }

    /// Moves from INIT to RTR, expecting the peer to start at `psn`.
    pub fn ready_to_receive(
        &mut self,
        path: ConnectionAttrs,
        psn: Psn,
        config: ResponderConfig,
    ) -> Result<(), InvalidTransition> {
        let State::Init = self.state else {
            return Err(InvalidTransition);
        };
        self.requester_resources.negotiation = Negotiation::new(path.features);
        let responder = Responder::new(path, psn, config);
        self.state = State::Receiving {
            responder,
            established: false,
        };
        Ok(())
    }

    /// Moves from RTR to RTS, starting at `psn`.
    pub fn ready_to_send(
        &mut self,
        psn: Psn,
        config: RequesterConfig,
    ) -> Result<(), InvalidTransition> {
        let State::Receiving { responder, .. } = self.state else {
            return Err(InvalidTransition);
        };
        self.requester_resources.scoreboard.start(psn);
        let window = self.requester_resources.congestion.initial_window();
        let requester = Requester::new(responder.path(), psn, config, window);
        self.state = State::Connected {
            responder,
            requester,
            requester_first: false,
            delayed_ack: DelayedAck::default(),
        };
        Ok(())
    }

    /// Changes the attributes of whichever halves exist. The deadline may change with them.
    pub fn reconfigure(&mut self, responder: ResponderConfig, requester: RequesterConfig) {
        match &mut self.state {
            State::Receiving {
                responder: half, ..
            } => half.config = responder,
            State::Connected {
                responder: half,
                requester: other,
                ..
            } => {
                half.config = responder;
                other.config = requester;
            }
            State::Reset | State::Init | State::Error { .. } => {}
        }
    }

    /// Moves from RTS or SQD to SQD: sends that have started finish, and no others start.
    ///
    /// [`Self::transmit`] sees when they have. If `notify`, it then raises
    /// [`SendQueueDrained`](crate::Event::SendQueueDrained).
    pub fn drain(&mut self, notify: bool) -> Result<(), InvalidTransition> {
        self.requester().map(|requester| requester.drain(notify))
    }

    /// Moves from SQD or RTS to RTS.
    pub fn resume(&mut self) -> Result<(), InvalidTransition> {
        self.requester().map(Requester::resume)
    }

    /// Moves to the error state, in which [`Self::transmit`] flushes both queues.
    pub fn fail(&mut self) {
        if !self.has_failed() {
            self.enter_error(None);
        }
    }

    fn fail_send(&mut self, host: &mut impl Host, status: Outcome) {
        self.requester_resources.queue.fail(host, status);
        self.fail_after_responses();
    }

    /// Enters the error state for a reason of the transport's own.
    fn fail_after_responses(&mut self) {
        if let Some(&responder) = self.responder() {
            self.enter_error(Some(responder));
        }
    }

    fn enter_error(&mut self, responder: Option<Responder>) {
        self.state = State::Error { responder };
        self.requester_resources.scoreboard.start(Psn::default());
        self.requester_resources.congestion.responses = Default::default();
        self.responder_queues.clear_out_of_order();
    }

    fn responder(&self) -> Option<&Responder> {
        match &self.state {
            State::Receiving { responder, .. } | State::Connected { responder, .. } => {
                Some(responder)
            }
            _ => None,
        }
    }

    fn requester(&mut self) -> Result<&mut Requester, InvalidTransition> {
        match &mut self.state {
            State::Connected { requester, .. } => Ok(requester),
            _ => Err(InvalidTransition),
        }
    }
}

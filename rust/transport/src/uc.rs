// SPDX-License-Identifier: GPL-2.0

//! An unreliable connection: SENDs and WRITEs of any length, which nothing acknowledges
//! (IBTA 9.8.2).

use rrdma_wire::{Opcode, Packet, Psn, Service};

use crate::message::{Feedback, Piece};
use crate::recv_queue::RecvQueue;
use crate::responder::Responder;
use crate::send_queue::SendQueue;
use crate::{
    failure, local, Capacity, ConnectionAttrs, Counter, Event, Fault, Host, InvalidTransition,
    Outcome, Reason, RemoteAccess, ResponderConfig, SendError, Status, Storage, TransportState,
};

/// The most packets sent, and work requests flushed from each queue, in one call.
const BURST: u32 = 256;

/// The transport of one UC QP.
pub struct Uc<S: Storage> {
    qp_state: TransportState,
    /// Present from RTR until the QP is reset or fails.
    responder: Option<Responder>,
    /// The PSN of the next packet.
    psn: Psn,
    established: bool,
    notify_drained: bool,
    sends: SendQueue<S>,
    receives: RecvQueue<S>,
}

impl<S: Storage> Uc<S> {
    /// Creates a QP in the reset state, or returns `None` if memory is short.
    pub fn new(capacity: Capacity) -> Option<Self> {
        Some(Self {
            qp_state: TransportState::Reset,
            responder: None,
            psn: Psn::default(),
            established: false,
            notify_drained: false,
            // A send is complete once it has left (C9-180), so only one is ever held.
            sends: SendQueue::new(&Capacity {
                send_depth: 1,
                ..capacity
            })?,
            receives: RecvQueue::new(capacity.recv_sges)?,
        })
    }

    /// Returns the QP's state.
    pub fn qp_state(&self) -> TransportState {
        self.qp_state
    }

    /// Returns the PSN of the next packet, if the QP has been given one.
    pub fn send_psn(&self) -> Option<Psn> {
        self.has_sent().then_some(self.psn)
    }

    /// Returns the PSN expected of the peer's next packet, if the QP can receive.
    pub fn receive_psn(&self) -> Option<Psn> {
        self.responder.as_ref().map(Responder::psn)
    }

    fn has_sent(&self) -> bool {
        self.responder.is_some() && self.qp_state != TransportState::ReadyToReceive
    }

    fn enter(&mut self, qp_state: TransportState, allowed: bool) -> Result<(), InvalidTransition> {
        allowed
            .then(|| self.qp_state = qp_state)
            .ok_or(InvalidTransition)
    }

    /// Moves to RESET, forgetting all fetched work without completing it.
    pub fn reset(&mut self) {
        self.qp_state = TransportState::Reset;
        self.responder = None;
        self.established = false;
        self.sends.clear();
        self.receives.clear();
    }

    /// Moves from RESET or INIT to INIT.
    pub fn init(&mut self) -> Result<(), InvalidTransition> {
        self.enter(
            TransportState::Init,
            matches!(self.qp_state, TransportState::Reset | TransportState::Init),
        )
    }

    /// Moves from INIT to RTR. The peer may do nothing but SEND until [`Self::allow`] is called.
    pub fn ready_to_receive(
        &mut self,
        path: ConnectionAttrs,
        psn: Psn,
    ) -> Result<(), InvalidTransition> {
        self.enter(
            TransportState::ReadyToReceive,
            self.qp_state == TransportState::Init,
        )?;
        self.responder = Some(Responder::new(path, psn, ResponderConfig::default()));
        Ok(())
    }

    /// Sets what the peer may request, if the QP can receive.
    pub fn allow(&mut self, access: RemoteAccess) {
        if let Some(responder) = &mut self.responder {
            responder.config.access = access;
        }
    }

    /// Moves from RTR to RTS, starting at `psn`.
    pub fn ready_to_send(&mut self, psn: Psn) -> Result<(), InvalidTransition> {
        self.enter(
            TransportState::ReadyToSend,
            self.qp_state == TransportState::ReadyToReceive,
        )?;
        self.psn = psn;
        Ok(())
    }

    /// Moves from RTS or SQD to SQD: the send that has started finishes, and no other starts.
    pub fn drain(&mut self, notify: bool) -> Result<(), InvalidTransition> {
        if !matches!(
            self.qp_state,
            TransportState::Draining | TransportState::Drained
        ) {
            self.enter(
                TransportState::Draining,
                self.qp_state == TransportState::ReadyToSend,
            )?;
            self.notify_drained = notify;
        }
        Ok(())
    }

    /// Moves from RTS, SQD or SQE to RTS.
    pub fn resume(&mut self) -> Result<(), InvalidTransition> {
        self.enter(TransportState::ReadyToSend, self.has_sent())
    }

    /// Moves to the error state, in which [`Self::transmit`] flushes both queues.
    pub fn fail(&mut self) {
        self.qp_state = TransportState::Error;
        self.responder = None;
    }

    /// Takes a packet whose ICRC, P_Key and addresses the host has checked.
    pub fn receive(&mut self, host: &mut impl Host, packet: &Packet<'_>) {
        if packet.bth.opcode.service() != Service::Uc {
            return failure::wrong_service(host, packet);
        }
        let Some(responder) = &mut self.responder else {
            return host.count(Counter::DroppedInState);
        };
        if self.qp_state == TransportState::ReadyToReceive && !self.established {
            self.established = true;
            host.raise(Event::Established);
        }
        if responder
            .receive_unreliable(host, &mut self.receives, packet)
            .is_err()
        {
            self.fail();
        }
    }

    /// Sends, or flushes. Returns `true` if more is left, for which the host must call again.
    pub fn transmit(&mut self, host: &mut impl Host) -> bool {
        if matches!(
            self.qp_state,
            TransportState::ReadyToSend | TransportState::Draining
        ) && self.send_all(host)
        {
            return true;
        }
        if self.qp_state == TransportState::Draining && !self.is_mid_message() {
            self.qp_state = TransportState::Drained;
            if self.notify_drained {
                host.raise(Event::SendQueueDrained);
            }
        }
        let failed = matches!(
            self.qp_state,
            TransportState::SendError | TransportState::Error
        );
        let sends = failed && (0..BURST).all(|_| self.sends.flush_one(host));
        let receives = self.qp_state == TransportState::Error
            && (0..BURST).all(|_| self.receives.flush_one(host));
        sends || receives
    }

    fn is_mid_message(&self) -> bool {
        self.sends
            .current()
            .is_some_and(|(work, _)| work.first != self.psn)
    }

    /// Returns whether it stopped with packets that could go. A failure stops only the send queue.
    fn send_all(&mut self, host: &mut impl Host) -> bool {
        let Some(path) = self.responder.as_ref().map(Responder::path) else {
            return false;
        };
        for _ in 0..BURST {
            if self.qp_state == TransportState::Draining && !self.is_mid_message() {
                return false;
            }
            self.sends.refill(host, self.psn, path.mtu);
            let Some((work, sges)) = self.sends.current() else {
                return false;
            };
            let piece = Piece {
                path: &path,
                work,
                sges,
                psn: self.psn,
                end: self.psn.next(),
                feedback: Feedback::default(),
            };
            let status = match (work.error, piece.opcode().and_then(Opcode::unreliable)) {
                (Some(status), _) => status,
                (None, None) if work.request.operation.is_local() => {
                    local::execute(host, &work.request.operation)
                }
                (None, None) => Status::LocalQpOperation.because(Reason::BadOpcode),
                (None, Some(opcode)) => match piece.send(host, opcode, false) {
                    Ok(()) => {
                        self.psn = self.psn.next();
                        if self.psn != work.end {
                            continue;
                        }
                        Outcome::SUCCESS
                    }
                    Err(SendError::Busy) => return true,
                    Err(SendError::Unsendable(status)) => status,
                    Err(SendError::Fault(Fault::Denied)) => failure::denied(host),
                    Err(SendError::Fault(Fault::NotResident)) => {
                        host.count(Counter::NotResident);
                        return false;
                    }
                },
            };
            self.sends.retire(host, status);
            if status != Status::Success {
                self.qp_state = TransportState::SendError;
                return false;
            }
        }
        true
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Unreliable datagrams: each send is one packet, to a destination of its own (IBTA 9.8.3).

use rrdma_wire::{pad_len, Bth, Deth, Grh, Headers, Mtu, Opcode, Packet, Psn, Qpn, Service};

use crate::recv_queue::RecvQueue;
use crate::send_queue::SendQueue;
use crate::{
    failure, AccessType, Capacity, Completed, Completion, Counter, Data, Destination, Event, Fault,
    Host, InvalidTransition, Operation, Outcome, Outgoing, Payload, Reason, SendError, Status,
    Storage, TransportState, UdSource, Why,
};

/// The most work requests taken from each queue in one call. User space can post for ever.
const BURST: u32 = 256;

/// In a work request, a Q_Key with this bit stands for the QP's own (C10-15). So only a QP that was
/// allowed to have such a key can send with it.
pub const CONTROLLED_QKEY: u32 = 1 << 31;

/// What a datagram QP needs beyond a [`Host`].
pub trait DatagramHost: Host {
    /// Directs the next packet. Returns the most that it can carry, or `None` if the address
    /// handle is not one that this QP may use.
    fn aim(&mut self, to: &Destination) -> Option<Mtu>;
}

/// The attributes of a datagram QP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DatagramConfig {
    /// The partition key to send.
    pub pkey: u16,
    /// The key that a packet must have to be received.
    pub qkey: u32,
}

/// The transport of one UD QP.
pub struct Ud<S: Storage> {
    number: Qpn,
    qp_state: TransportState,
    /// Its attributes, which may change in any state.
    pub config: DatagramConfig,
    psn: Psn,
    notify_drained: bool,
    sends: SendQueue<S>,
    receives: RecvQueue<S>,
}

impl<S: Storage> Ud<S> {
    /// Creates a QP in the reset state, or returns `None` if memory is short.
    pub fn new(number: Qpn, capacity: Capacity) -> Option<Self> {
        Some(Self {
            number,
            qp_state: TransportState::Reset,
            config: DatagramConfig::default(),
            psn: Psn::default(),
            notify_drained: false,
            // A send is complete once it has left, so only one is ever held.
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

    fn has_sent(&self) -> bool {
        matches!(
            self.qp_state,
            TransportState::ReadyToSend | TransportState::Drained | TransportState::SendError
        )
    }

    fn enter(&mut self, qp_state: TransportState, allowed: bool) -> Result<(), InvalidTransition> {
        allowed
            .then(|| self.qp_state = qp_state)
            .ok_or(InvalidTransition)
    }

    /// Moves to RESET, forgetting all fetched work without completing it.
    pub fn reset(&mut self) {
        self.qp_state = TransportState::Reset;
        self.notify_drained = false;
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

    /// Moves from INIT to RTR.
    pub fn ready_to_receive(&mut self) -> Result<(), InvalidTransition> {
        self.enter(
            TransportState::ReadyToReceive,
            self.qp_state == TransportState::Init,
        )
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

    /// Moves from RTS or SQD to SQD. No send is ever half done, so the queue is drained at once;
    /// if `notify`, the next [`Self::transmit`] says so.
    pub fn drain(&mut self, notify: bool) -> Result<(), InvalidTransition> {
        self.enter(
            TransportState::Drained,
            matches!(
                self.qp_state,
                TransportState::ReadyToSend | TransportState::Drained
            ),
        )?;
        self.notify_drained |= notify;
        Ok(())
    }

    /// Moves from RTS, SQD or SQE to RTS.
    pub fn resume(&mut self) -> Result<(), InvalidTransition> {
        self.enter(TransportState::ReadyToSend, self.has_sent())
    }

    /// Moves to the error state, in which [`Self::transmit`] flushes both queues.
    pub fn fail(&mut self) {
        self.qp_state = TransportState::Error;
    }

    /// Takes a packet whose ICRC and P_Key the host has checked. `source` lacks the sender's QP.
    ///
    /// Anyone can send to a datagram QP, so no packet may cost it a receive or change its state
    /// unless it is delivered. One that is too long is dropped, and the receive stays.
    pub fn receive(
        &mut self,
        host: &mut impl Host,
        source: UdSource,
        grh: Option<&Grh>,
        packet: &Packet<'_>,
    ) {
        let (Service::Ud, Some(deth)) = (packet.bth.opcode.service(), packet.deth()) else {
            return failure::wrong_service(host, packet);
        };
        if !self.has_sent() && self.qp_state != TransportState::ReadyToReceive {
            return host.count(Counter::DroppedInState);
        }
        // A wrong Q_Key (C9-50), no receive (C9-207) and too short a receive (C9-205) are all
        // silent drops.
        if deth.qkey != self.config.qkey {
            let (from, qkey) = (deth.source_qp.get(), self.config.qkey.into());
            return failure::dropped(host, Counter::BadQkey, Why::WrongQkey { from, qkey });
        }
        let Some(receive) = self.receives.get_or_fetch(host) else {
            return failure::dropped(host, Counter::NoReceive, Why::NoReceive);
        };
        let Some(room) = receive.room else {
            let status = failure::explained(host, Status::LocalQpOperation, Why::ReceiveMalformed);
            return self.fail_receive(host, Counter::InvalidRequest, status);
        };
        let len = packet.payload_len().saturating_add(Grh::LEN as u32);
        if len > room {
            let why = Why::DatagramReceiveTooShort {
                len: packet.payload_len(),
                room,
            };
            return failure::dropped(host, Counter::InvalidRequest, why);
        }

        let header = self.receives.spans(0, Grh::LEN as u32);
        let payload = self.receives.spans(Grh::LEN as u32, packet.payload_len());
        match grh
            .map_or(Ok(()), |grh| {
                header.fill(host, AccessType::Receive, grh.0.as_slice())
            })
            .and_then(|()| payload.fill(host, AccessType::Receive, packet.payload))
        {
            Ok(()) => {}
            Err(Fault::NotResident) => {
                host.postpone();
                return host.count(Counter::NotResident);
            }
            Err(Fault::Denied) => {
                let status = failure::denied(host);
                return self.fail_receive(host, Counter::AccessViolation, status);
            }
        }
        let completion = Completion {
            len,
            imm: packet.imm(),
            solicited: packet.bth.solicited,
            source: Some(UdSource {
                qp: deth.source_qp,
                has_grh: grh.is_some(),
                ..source
            }),
            ..Completion::bare(receive.id, Completed::Recv, Outcome::SUCCESS)
        };
        host.count(Counter::SendReceived);
        self.receives.complete(host, &completion);
    }

    fn fail_receive(&mut self, host: &mut impl Host, counter: Counter, status: Outcome) {
        host.count(counter);
        self.receives.fail(host, status);
        self.fail();
    }

    /// Sends, or flushes. Returns `true` if more is left, for which the host must call again.
    pub fn transmit(&mut self, host: &mut impl DatagramHost) -> bool {
        if core::mem::take(&mut self.notify_drained) {
            host.raise(Event::SendQueueDrained);
        }
        if self.qp_state == TransportState::ReadyToSend && self.send_all(host) {
            return true;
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

    /// Returns whether it stopped with sends that could go. A failure stops only the send queue.
    fn send_all(&mut self, host: &mut impl DatagramHost) -> bool {
        for _ in 0..BURST {
            self.sends.refill(host, self.psn, Mtu::Bytes4096);
            let status = match self.send_one(host) {
                Ok(None) => return false,
                Ok(Some(status)) => status,
                Err(SendError::Busy) => return true,
                Err(SendError::Unsendable(status)) => status,
                Err(SendError::Fault(Fault::Denied)) => failure::denied(host),
                Err(SendError::Fault(Fault::NotResident)) => {
                    host.count(Counter::NotResident);
                    return false;
                }
            };
            self.sends.retire(host, status);
            if status != Status::Success {
                self.qp_state = TransportState::SendError;
                return false;
            }
            self.psn = self.psn.next();
        }
        true
    }

    /// Returns how the current send ended, if there is one.
    fn send_one(&self, host: &mut impl DatagramHost) -> Result<Option<Outcome>, SendError> {
        let Some((work, sges)) = self.sends.current() else {
            return Ok(None);
        };
        let (None, Operation::Datagram { to, imm }) = (work.error, work.request.operation) else {
            return Ok(work
                .error
                .or(Some(Status::LocalQpOperation.because(Reason::BadOpcode))));
        };
        match host.aim(&to) {
            None => return Ok(Some(Status::LocalQpOperation.because(Reason::UnknownAh))),
            // A datagram is one packet (C9-200).
            Some(mtu) if work.len > mtu.bytes() => {
                let (len, mtu) = (work.len, mtu.bytes());
                let why = Why::DatagramTooLong { len, mtu };
                return Ok(Some(failure::explained(host, Status::LocalLength, why)));
            }
            Some(_) => {}
        }

        let mut headers = Headers::new(&Bth {
            solicited: work.request.solicited,
            pad: pad_len(work.len),
            ..Bth::new(
                Opcode::datagram(imm.is_some()),
                self.config.pkey,
                to.qp,
                self.psn,
            )
        });
        headers.deth(Deth {
            qkey: if to.qkey & CONTROLLED_QKEY == 0 {
                to.qkey
            } else {
                self.config.qkey
            },
            source_qp: self.number,
        });
        headers.imm(imm.unwrap_or_default());
        let payload = match work.request.data {
            Data::Inline { slot, len } if len != 0 => Payload::Inline {
                slot,
                offset: 0,
                len,
            },
            _ => Payload::memory(sges, 0, work.len, AccessType::LocalRead),
        };
        host.send(Outgoing {
            headers: headers.as_bytes(),
            payload,
            ack: None,
        })?;
        Ok(Some(Outcome::SUCCESS))
    }
}

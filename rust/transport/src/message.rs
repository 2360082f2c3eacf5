// SPDX-License-Identifier: GPL-2.0

//! Cutting a SEND or a WRITE into packets, which both connected services do alike (IBTA 9.7.3.3,
//! 9.7.3.4).

use rrdma_wire::{Bth, Headers, Opcode, Position, Psn, Reth, SegmentForm, Train};

use crate::send_queue::Work;
use crate::{
    AccessType, ConnectionAttrs, Data, Fault, Host, Operation, Outgoing, OutgoingTrain, Payload,
    Remote, SendError, Sge, Spans,
};

/// What a request tells an rrdma peer about the other direction.
#[derive(Clone, Copy, Default)]
pub(crate) struct Feedback {
    /// The PSN of an ACK.
    pub(crate) ack: Option<Psn>,
    pub(crate) takes_segments: Option<SegmentForm>,
}

/// Some PSNs of a send: one packet of a SEND or a WRITE, a train of them, or another request.
pub(crate) struct Piece<'a> {
    pub(crate) path: &'a ConnectionAttrs,
    pub(crate) work: &'a Work,
    pub(crate) sges: &'a [Sge],
    pub(crate) psn: Psn,
    /// The PSN after the last.
    pub(crate) end: Psn,
    pub(crate) feedback: Feedback,
}

impl Piece<'_> {
    /// Returns its RC opcode, if the work is a SEND or an ordinary WRITE.
    #[inline]
    pub(crate) fn opcode(&self) -> Option<Opcode> {
        let work = self.work;
        let position = Position::new(self.psn == work.first, self.end == work.end);
        match work.request.operation {
            Operation::Send { imm } => Some(Opcode::send(position, imm.is_some())),
            Operation::Write { imm, .. } => Some(Opcode::write(position, imm.is_some())),
            Operation::SendInvalidate { .. } => Some(Opcode::send_invalidate(position)),
            _ => None,
        }
    }

    /// Returns the offset of its bytes in the message, and their number.
    #[inline]
    pub(crate) fn extent(&self) -> (u32, u32) {
        (self.work).extent(self.path.mtu, self.psn, self.end.since(self.psn))
    }

    /// Returns its BTH, for a packet with this much payload.
    #[inline]
    pub(crate) fn bth(&self, opcode: Opcode, ack_request: bool, len: u32) -> Bth {
        Bth {
            ack_request,
            carries_ack: self.feedback.ack.is_some(),
            takes_segments: self.feedback.takes_segments,
            ..self.path.bth(opcode, self.psn, len)
        }
    }

    /// Sends it as one packet.
    #[inline(always)]
    pub(crate) fn send(
        &self,
        host: &mut impl Host,
        opcode: Opcode,
        ack_request: bool,
    ) -> Result<(), SendError> {
        let (offset, len) = self.extent();
        let payload = match self.work.request.data {
            Data::Inline { .. } if len == 0 => Payload::None,
            Data::Inline { slot, .. } => Payload::Inline { slot, offset, len },
            Data::Gather { .. } => {
                if opcode.position() == Position::First {
                    self.check_message(host)?;
                }
                Payload::memory(self.sges, offset, len, AccessType::LocalRead)
            }
        };
        let mut headers = self.headers(self.bth(opcode, ack_request, len));
        self.path.finish(&mut headers, self.work.request.srq);
        host.send(Outgoing {
            headers: headers.as_bytes(),
            payload,
            ack: self.feedback.ack,
        })
    }

    /// Sends it as a train, which takes a list of SGEs. Returns how many packets have left.
    #[inline]
    pub(crate) fn send_train(
        &self,
        host: &mut impl Host,
        ack_request: bool,
        may_be_segment: Option<SegmentForm>,
    ) -> Result<u32, SendError> {
        let (opcode, (offset, len)) = (self.opcode().ok_or(Fault::Denied)?, self.extent());
        if opcode.position().starts() {
            self.check_message(host)?;
        }
        let headers = self.headers(self.bth(opcode, ack_request, 0));
        host.send_train(&OutgoingTrain {
            layout: Train::new(headers.as_bytes(), len, self.feedback.ack).ok_or(Fault::Denied)?,
            spans: Spans::new(self.sges, offset, len),
            access_type: AccessType::LocalRead,
            mtu: self.path.mtu,
            may_be_segment,
        })
    }

    /// A bad L_Key further on must not leave the peer with half a message.
    #[inline]
    fn check_message(&self, host: &mut impl Host) -> Result<(), Fault> {
        Spans::new(self.sges, 0, self.work.len).check(host, AccessType::LocalRead)
    }

    #[inline(always)]
    fn headers(&self, bth: Bth) -> Headers {
        let work = self.work;
        let uses_receive = !matches!(work.request.operation, Operation::Write { imm: None, .. });
        let mut headers = Headers::new(&Bth {
            solicited: work.request.solicited && uses_receive && bth.opcode.position().ends(),
            ..bth
        });
        let reth = |to: Remote| Reth {
            addr: to.addr,
            key: to.key,
            len: work.len,
        };
        match work.request.operation {
            Operation::Send { imm } => headers.imm(imm.unwrap_or_default()),
            Operation::Write { to, imm } => headers.reth(reth(to)).imm(imm.unwrap_or_default()),
            Operation::AtomicWrite { to } => headers.reth(reth(to)),
            Operation::SendInvalidate { key } => headers.invalidate(key),
            _ => &mut headers,
        };
        headers
    }
}

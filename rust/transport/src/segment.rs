// SPDX-License-Identifier: GPL-2.0

//! Cutting a SEND or a WRITE into packets, which both connected services do alike (IBTA 9.7.3.3,
//! 9.7.3.4).

use rrdma_wire::{Bth, Headers, Opcode, Position, Psn, Reth};

use crate::send_queue::Work;
use crate::{
    AccessType, ConnectionAttrs, Data, Host, Operation, Outgoing, Payload, Remote, SendError, Sge,
    Spans,
};

/// One packet of a SEND or a WRITE.
pub(crate) struct Segment<'a> {
    pub(crate) path: &'a ConnectionAttrs,
    pub(crate) work: &'a Work,
    pub(crate) sges: &'a [Sge],
    pub(crate) psn: Psn,
}

impl Segment<'_> {
    /// Returns its RC opcode, if the work is a SEND or an ordinary WRITE.
    #[inline]
    pub(crate) fn opcode(&self) -> Option<Opcode> {
        let work = self.work;
        let position = Position::new(self.psn == work.first, self.psn.next() == work.end);
        match work.request.operation {
            Operation::Send { imm } => Some(Opcode::send(position, imm.is_some())),
            Operation::Write { imm, .. } => Some(Opcode::write(position, imm.is_some())),
            Operation::SendInvalidate { .. } => Some(Opcode::send_invalidate(position)),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn send(
        &self,
        host: &mut impl Host,
        opcode: Opcode,
        ack_request: bool,
    ) -> Result<(), SendError> {
        let (work, position) = (self.work, opcode.position());
        let (offset, len) = work.extent(self.path.mtu, self.psn, 1);
        let payload = match work.request.data {
            Data::Inline { .. } if len == 0 => Payload::None,
            Data::Inline { slot, .. } => Payload::Inline { slot, offset, len },
            Data::Gather { .. } => {
                // A bad L_Key further on must not leave the peer with half a message.
                if position == Position::First {
                    Spans::new(self.sges, 0, work.len).check(host, AccessType::LocalRead)?;
                }
                Payload::memory(self.sges, offset, len, AccessType::LocalRead)
            }
        };

        let uses_receive = !matches!(work.request.operation, Operation::Write { imm: None, .. });
        let mut headers = Headers::new(&Bth {
            solicited: work.request.solicited && uses_receive && position.ends(),
            ack_request,
            ..self.path.bth(opcode, self.psn, len)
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
        host.send(Outgoing {
            headers: headers.as_bytes(),
            payload,
        })
    }
}

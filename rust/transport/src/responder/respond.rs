// SPDX-License-Identifier: GPL-2.0

//! Sending responses in PSN order: those to READs and atomics, then the ACK or NAK (C9-63).

use core::slice;

use rrdma_wire::{Aeth, Bth, Headers, Nak, Opcode, Syndrome};

use super::out_of_order::OutOfOrder;
use super::resources::{Response, ResponseData};
use super::{Failed, PendingAck, Responder, ResponderQueues};
use crate::congestion::Pacer;
use crate::{
    AccessType, Counter, Event, Fault, Host, Instant, Outgoing, Payload, SendError, Sge, Storage,
};

/// The most packets sent in one call. The peer can ask for millions with a single READ.
const BURST: u32 = 256;

impl Responder {
    /// Sends what is owed. Returns whether it stopped with more that could be sent.
    pub(crate) fn transmit<S: Storage>(
        &mut self,
        host: &mut impl Host,
        ResponderQueues {
            resources,
            out_of_order,
            ..
        }: &mut ResponderQueues<S>,
        pacer: &mut Pacer,
        now: Instant,
    ) -> Result<bool, Failed> {
        for _ in 0..BURST {
            let Some(response) = resources.next_response(self.path.mtu) else {
                return Ok(self.send_ack(host, out_of_order).is_err());
            };
            if !pacer.admits(now) {
                return Ok(false);
            }
            let psn = response.psn;
            match self.send_response(host, &response) {
                Ok(len) => {
                    pacer.charge(|| len);
                    // This packet acknowledges the earlier ones, so an older ACK would be stale.
                    self.pending_ack
                        .take_if(|pending_ack| pending_ack.psn.precedes(psn));
                    resources.sent(&response);
                }
                Err(SendError::Busy | SendError::Unsendable(_)) => return Ok(true),
                Err(SendError::Fault(Fault::NotResident)) => {
                    host.count(Counter::NotResident);
                    return Ok(false);
                }
                Err(SendError::Fault(Fault::Denied)) => {
                    host.count(Counter::AccessViolation);
                    if !resources.was_answered(&response) {
                        host.raise(Event::AccessError);
                        resources.abandon();
                        // The NAK has the PSN of the response that it replaces (C9-112).
                        let syndrome = Syndrome::Nak(Nak::RemoteAccess);
                        self.pending_ack = Some(PendingAck { psn, syndrome });
                        return Err(Failed);
                    }
                    // A needless retry can outlive the region, once the READ has completed. An
                    // error in a duplicate gets no NAK (C9-115).
                    resources.skip(&response, self.path.mtu);
                }
            }
        }
        Ok(true)
    }

    fn send_ack<S: Storage>(
        &mut self,
        host: &mut impl Host,
        out_of_order: &OutOfOrder<S>,
    ) -> Result<(), SendError> {
        let (opcode, psn, syndrome) = match self.pending_ack {
            None if !self.sack_pending => return Ok(()),
            Some(PendingAck { psn, syndrome })
                if syndrome != Syndrome::Ack || (!self.sack_pending && out_of_order.is_empty()) =>
            {
                (Opcode::ACKNOWLEDGE, psn, syndrome)
            }
            _ => (Opcode::SELECTIVE_ACK, self.expected, Syndrome::Ack),
        };
        let mut headers = Headers::new(&Bth {
            becn: self.echo,
            ..self.path.bth(opcode, psn, 0)
        });
        match opcode == Opcode::ACKNOWLEDGE {
            true => headers.aeth(Aeth {
                syndrome,
                msn: self.msn,
            }),
            false => headers.sack(out_of_order.sack(self.duplicates)),
        };
        host.send(Outgoing::bare(&headers))?;
        (self.pending_ack, self.sack_pending, self.echo) = (None, false, false);
        Ok(())
    }

    /// Returns the length of the payload.
    #[inline]
    fn send_response(&self, host: &mut impl Host, response: &Response) -> Result<u32, SendError> {
        let aeth = Aeth {
            syndrome: Syndrome::Ack,
            msn: response.msn,
        };
        let source = match response.data {
            ResponseData::Read(source) => source,
            ResponseData::Done(_) => Sge::default(),
            ResponseData::Atomic(original) => {
                let bth = self.path.bth(Opcode::ATOMIC_ACKNOWLEDGE, response.psn, 0);
                host.send(Outgoing::bare(
                    Headers::new(&bth).aeth(aeth).original(original),
                ))?;
                return Ok(0);
            }
        };
        let opcode = Opcode::read_response(response.position);
        let mut headers = Headers::new(&self.path.bth(opcode, response.psn, source.len));
        headers.aeth(aeth);
        host.send(Outgoing {
            headers: headers.as_bytes(),
            payload: Payload::memory(
                slice::from_ref(&source),
                0,
                source.len,
                AccessType::RemoteRead,
            ),
        })?;
        Ok(source.len)
    }
}

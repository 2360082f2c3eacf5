// SPDX-License-Identifier: GPL-2.0

//! Sending responses in PSN order: those to READs and atomics, then the ACK or NAK.

use core::slice;

use rrdma_wire::{Aeth, Bth, Headers, Msn, Nak, Opcode, Position, Psn, Syndrome};

use super::early::Early;
use super::resources::{Answer, Resource, Response};
use super::{Failed, Inbox, Responder, Verdict};
use crate::congestion::Pacer;
use crate::{
    Counter, Event, Fault, Host, Instant, Intent, Outgoing, Payload, SendError, Sge, Storage,
};

/// The most packets sent in one call. The peer can ask for millions with a single READ.
const BURST: u32 = 256;

impl Responder {
    /// Sends what is owed. Returns whether it stopped with more that could be sent.
    pub(crate) fn transmit<S: Storage>(
        &mut self,
        host: &mut impl Host,
        Inbox {
            resources, early, ..
        }: &mut Inbox<S>,
        pacer: &mut Pacer,
        now: Instant,
    ) -> Result<bool, Failed> {
        for _ in 0..BURST {
            let Some(resource) = resources.oldest_due() else {
                return Ok(self.send_verdict(host, early).is_err());
            };
            if !pacer.admits(now) {
                return Ok(false);
            }
            let repair = resource.repair(self.path.mtu);
            let psn = repair.map_or(resource.rest.psn, |(psn, _)| psn);
            let len = match resource.rest.answer {
                Answer::Read(source) => source.len.min(self.path.mtu.bytes()),
                _ => 0,
            };
            let is_over = match repair {
                None => self.send_response(host, resource).map(Position::ends),
                Some((_, source)) => self
                    .send_data(host, psn, resource.msn, Position::Only, source)
                    .map(|()| resource.repaired()),
            };
            match is_over {
                Ok(is_over) => {
                    pacer.charge(|| repair.map_or(len, |(_, source)| source.len));
                    // This packet acknowledges the earlier ones, so an older ACK would be stale.
                    self.verdict.take_if(|verdict| verdict.psn.precedes(psn));
                    if is_over {
                        resources.finish();
                    }
                }
                Err(SendError::Busy | SendError::Unsendable(_)) => return Ok(true),
                Err(SendError::Fault(Fault::NotResident)) => {
                    host.count(Counter::NotResident);
                    return Ok(false);
                }
                Err(SendError::Fault(Fault::Denied)) => {
                    host.count(Counter::AccessViolation);
                    if !resource.answered {
                        host.raise(Event::AccessError);
                        resources.abandon();
                        let syndrome = Syndrome::Nak(Nak::RemoteAccess);
                        self.verdict = Some(Verdict { psn, syndrome });
                        return Err(Failed);
                    }
                    // A needless retry can outlive the region, once the READ has completed.
                    resources.finish();
                }
            }
        }
        Ok(true)
    }

    fn send_verdict<S: Storage>(
        &mut self,
        host: &mut impl Host,
        early: &Early<S>,
    ) -> Result<(), SendError> {
        let (opcode, psn, syndrome) = match self.verdict {
            None if !self.owes_sack => return Ok(()),
            Some(Verdict { psn, syndrome })
                if syndrome != Syndrome::Ack || (!self.owes_sack && early.is_empty()) =>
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
            false => headers.sack(early.sack(self.duplicates)),
        };
        host.send(Outgoing::bare(&headers))?;
        (self.verdict, self.owes_sack, self.echo) = (None, false, false);
        Ok(())
    }

    /// Sends the next packet of a resource.
    fn send_response(
        &self,
        host: &mut impl Host,
        resource: &mut Resource,
    ) -> Result<Position, SendError> {
        match resource.rest.answer {
            Answer::Read(source) => self.send_read_response(host, resource, source),
            Answer::Done(_) => self.send_read_response(host, resource, Sge::default()),
            Answer::Atomic(original) | Answer::Offer(original) => {
                let bth = self
                    .path
                    .bth(Opcode::ATOMIC_ACKNOWLEDGE, resource.rest.psn, 0);
                let aeth = Aeth {
                    syndrome: Syndrome::Ack,
                    msn: resource.msn,
                };
                host.send(Outgoing::bare(
                    Headers::new(&bth).aeth(aeth).original(original),
                ))?;
                Ok(Position::Only)
            }
        }
    }

    fn send_read_response(
        &self,
        host: &mut impl Host,
        resource: &mut Resource,
        source: Sge,
    ) -> Result<Position, SendError> {
        let (psn, mtu) = (resource.rest.psn, self.path.mtu);
        let len = source.len.min(mtu.bytes());
        let position = Position::new(!resource.started, len == source.len);
        self.send_data(host, psn, resource.msn, position, Sge { len, ..source })?;
        resource.started = true;
        resource.rest = Response {
            psn: psn.next(),
            answer: Answer::Read(source.skip(len)),
        };
        Ok(position)
    }

    /// Sends a packet of a READ response.
    #[inline]
    fn send_data(
        &self,
        host: &mut impl Host,
        psn: Psn,
        msn: Msn,
        position: Position,
        source: Sge,
    ) -> Result<(), SendError> {
        let opcode = Opcode::read_response(position);
        let mut headers = Headers::new(&self.path.bth(opcode, psn, source.len));
        headers.aeth(Aeth {
            syndrome: Syndrome::Ack,
            msn,
        });
        host.send(Outgoing {
            headers: headers.as_bytes(),
            payload: Payload::memory(slice::from_ref(&source), 0, source.len, Intent::RemoteRead),
        })
    }
}

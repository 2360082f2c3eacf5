// SPDX-License-Identifier: GPL-2.0

//! The responder of a UC QP. A message that has lost a packet, or cannot be executed, is dropped
//! (IBTA 9.8.2.2).

use rrdma_wire::{Kind, Packet};

use super::{Failed, Responder, ResponderError};
use crate::recv_queue::RecvQueue;
use crate::{Counter, Host, Status, Storage};

impl Responder {
    /// Only a fault in the QP's own receive is an error. A dropped message leaves the receive that
    /// it had begun to fill for the next one.
    pub(crate) fn receive_unreliable<S: Storage>(
        &mut self,
        host: &mut impl Host,
        receives: &mut RecvQueue<S>,
        packet: &Packet<'_>,
    ) -> Result<(), Failed> {
        // The start of a message is taken whatever its PSN, which is how the ends meet again
        // (C9-184).
        if packet.bth.opcode.position().starts() {
            if self.message.take().is_some() {
                host.count(Counter::OutOfSequenceRequest);
            }
        } else if packet.bth.psn != self.expected || self.message.is_none() {
            // The rest of the message is lost with the missing packet (C9-186, C9-188).
            self.message = None;
            host.count(Counter::OutOfSequenceRequest);
            return Ok(());
        }
        self.expected = packet.bth.psn.next();

        let Err(error) = self.execute_unreliable(host, receives, packet) else {
            return Ok(());
        };
        if matches!(error, ResponderError::NotResident) && host.postpone() {
            host.count(Counter::NotResident);
            self.expected = packet.bth.psn;
            return Ok(());
        }
        let reason = self.explain(host, receives, Some(packet), error);
        self.message = None;
        let (counter, status) = match error {
            ResponderError::NoReceive => (Counter::NoReceive, None),
            ResponderError::NoMemory => (Counter::NoMemory, None),
            ResponderError::NotResident => (Counter::NotResident, None),
            ResponderError::Invalid(_) => (Counter::InvalidRequest, None),
            ResponderError::Access | ResponderError::ReservedAddress => {
                (Counter::AccessViolation, None)
            }
            ResponderError::ReceiveTooShort => (Counter::InvalidRequest, Some(Status::LocalLength)),
            ResponderError::ReceiveDenied => {
                (Counter::AccessViolation, Some(Status::LocalProtection))
            }
            ResponderError::ReceiveMalformed => {
                (Counter::InvalidRequest, Some(Status::LocalQpOperation))
            }
        };
        host.count(counter);
        status.map_or(Ok(()), |status| {
            receives.fail(host, status.because(reason));
            Err(Failed)
        })
    }

    fn execute_unreliable<S: Storage>(
        &mut self,
        host: &mut impl Host,
        receives: &mut RecvQueue<S>,
        packet: &Packet<'_>,
    ) -> Result<(), ResponderError> {
        self.check_opcode_sequence(packet)?;
        self.check_operation_offered(packet)?;
        self.check_payload_length(packet)?;
        match packet.bth.opcode.kind() {
            Kind::Send => self.execute_send(host, receives, packet, packet.payload),
            _ => self.execute_write(host, receives, packet, packet.payload),
        }
    }
}

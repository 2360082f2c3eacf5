// SPDX-License-Identifier: GPL-2.0

//! The responder's fast path: many packets of one SEND or WRITE at a time.

use rrdma_wire::{Kind, Train};

use super::{Responder, ResponderQueues};
use crate::{Host, Inbound, Storage};

impl Responder {
    /// Executes a train, if it is the next and nothing is wrong with it. The checks and the steps are
    /// those for a packet, so a train that fails one changes no state.
    #[inline]
    pub(crate) fn receive_train<S: Storage, H: Host>(
        &mut self,
        host: &mut H,
        queues: &mut ResponderQueues<S>,
        train: &Train<'_>,
        payload: &impl Inbound<H>,
    ) -> Option<()> {
        let (head, packets) = (&train.head, train.packets(self.path.mtu)?);
        (head.bth.psn == self.expected && queues.out_of_order.is_empty()).then_some(())?;
        self.check_opcode_sequence(head).ok()?;
        self.check_operation_offered(head).ok()?;
        let receives = &mut queues.receives;
        match head.bth.opcode.kind() {
            Kind::Send => self.execute_send(host, receives, head, payload).ok()?,
            _ => self.execute_write(host, receives, head, payload).ok()?,
        }
        self.expected = self.expected.plus(packets);
        self.on_executed(host, &queues.resources, &head.bth, self.expected.previous());
        Some(())
    }
}

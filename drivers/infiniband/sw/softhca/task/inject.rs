// SPDX-License-Identifier: GPL-2.0

//! The faults of `rrdma fault` that a queue pair can have. This runs only while there is a rule.

use super::run::Run;
use crate::{counters::Counter, link_layer::LinkLayer};
use rrdma_core::{faults::Fault, verbs::Direction};
use rrdma_transport::{Completion, Host, Outcome, OutgoingTrain, Reason, SendError, Status};

impl<L: LinkLayer> Run<'_, L> {
    fn fault(&self, fits: &dyn Fn(Fault) -> bool) -> Option<Fault> {
        self.task.domain().inject(self.task.number, fits)
    }

    /// Returns how the send that has just been fetched is to fail.
    #[cold]
    #[inline(never)]
    pub(super) fn inject_at_send(&mut self) -> Option<Outcome> {
        let fits = |fault| matches!(fault, Fault::Complete(_) | Fault::Event(_));
        match self.failure.is_none().then(|| self.fault(&fits))?? {
            Fault::Complete(status) => Some(status.because(Reason::InjectedCompletion)),
            Fault::Event(event) => {
                self.failure = Some(event);
                Some(Outcome::FLUSHED)
            }
            _ => None,
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn inject_at_receive(&mut self, completion: &Completion) {
        // The MAD layer's QPs fail only as they send.
        let is_ordinary = self.task.number.get() > 1;
        if completion.status == Status::Success && self.failure.is_none() && is_ordinary {
            if let Some(Fault::Event(event)) = self.fault(&|fault| matches!(fault, Fault::Event(_)))
            {
                self.failure = Some(event);
            }
        }
    }

    /// Whether the packet that starts with these bytes is to be lost.
    #[cold]
    #[inline(never)]
    pub(super) fn loses(&self, packet: &[u8], direction: Direction) -> bool {
        let strikes = |&opcode| {
            self.fault(&|fault| fault.drops(opcode, direction))
                .is_some()
        };
        let is_lost = packet.first().is_some_and(strikes);
        if is_lost {
            self.statistics.count(Counter::Injected);
        }
        is_lost
    }

    /// Gives each packet of a train its own occasion.
    #[cold]
    #[inline(never)]
    pub(super) fn send_singly(&mut self, train: &OutgoingTrain<'_>) -> Result<u32, SendError> {
        train.for_each_packet(|packet| self.send(packet))
    }
}

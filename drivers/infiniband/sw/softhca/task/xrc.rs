// SPDX-License-Identifier: GPL-2.0

//! An XRC target's receives, which come from the SRQ that a request names and complete in its CQ.

use super::{run::Run, state::Receives};
use crate::link_layer::LinkLayer;
use rrdma_core::faults;
use rrdma_transport::{Completion, RecvRequest, Sge};

impl<L: LinkLayer> Run<'_, L> {
    pub(super) fn is_xrc_initiator(&self) -> bool {
        matches!(self.queues.receives, Receives::Named(_)) && self.task.keys.xrcd.is_none()
    }

    #[inline(never)]
    pub(super) fn fetch_named(&mut self, sges: &mut [Sge]) -> Option<RecvRequest> {
        let srq = self.memory.srq.as_ref()?;
        self.queues.receives = Receives::Named(Some(srq.number));
        srq.queue.fetch(sges)
    }

    /// If the SRQ has been destroyed meanwhile, its receives have gone with it.
    #[inline(never)]
    pub(super) fn retire_named(&mut self, number: Option<u32>, completion: &Completion) {
        let xrcd = self.task.keys.xrcd.as_ref();
        if let Some(srq) = xrcd.zip(number).and_then(|(xrcd, number)| xrcd.srq(number)) {
            self.complete(&srq.cq, completion);
        }
        if faults::any() {
            self.inject_at_receive(completion);
        }
    }
}

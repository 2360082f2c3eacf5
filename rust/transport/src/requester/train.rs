// SPDX-License-Identifier: GPL-2.0

//! The requester's fast path: many packets of one message at a time.

use rrdma_wire::{Syndrome, Train};

use super::request::Conditions;
use super::{Requester, RequesterResources};
use crate::send_queue::Work;
use crate::{large, AccessType, Data, Host, Inbound, Instant, Operation, Spans, Storage};

impl Requester {
    /// Returns how many packets of a SEND or WRITE go next.
    #[inline]
    pub(super) fn train_length(&self, work: &Work, conditions: Conditions) -> u32 {
        let packets = work.end.since(self.next).min(self.room());
        if packets == 1
            || !conditions.may_be_train
            || matches!(work.request.data, Data::Inline { .. })
        {
            return 1;
        }
        if conditions.may_be_segment.is_some() {
            return large::share(packets, self.path.mtu);
        }
        // Only the last packet of a train can ask for an ACK.
        let uncovered = self.next.since(self.ack_req_end);
        let packets = packets.min(self.ack_interval().saturating_sub(uncovered).max(1));
        // Its packets are all new, or all sent again.
        match self.unsent.since(self.next) {
            0 => packets,
            repeats => packets.min(repeats),
        }
    }

    /// Places READ responses, if they are the next and nothing is wrong with them.
    #[inline]
    pub(crate) fn receive_train<S: Storage, H: Host>(
        &mut self,
        host: &mut H,
        res: &mut RequesterResources<S>,
        now: Instant,
        train: &Train<'_>,
        payload: &impl Inbound<H>,
    ) -> Option<()> {
        let (psn, packets) = (train.head.bth.psn, train.packets(self.path.mtu)?);
        let is_awaited = psn.since(self.unacked) < self.unsent.since(self.unacked);
        let is_ack = train
            .head
            .aeth()
            .is_none_or(|aeth| aeth.syndrome == Syndrome::Ack);
        (is_awaited && is_ack && res.scoreboard.is_in_order()).then_some(())?;
        self.acknowledge(host, res, now, psn).ok()?;

        let (work, sges) = res.queue.oldest().filter(|_| self.unacked == psn)?;
        let (offset, len) = work.extent(self.path.mtu, psn, packets);
        let fits = len == train.len && packets <= res.scoreboard.end_of_request(0)?;
        (fits && matches!(work.request.operation, Operation::Read { .. })).then_some(())?;
        let spans = Spans::new(sges, offset, len);
        spans.fill(host, AccessType::LocalWrite, payload).ok()?;
        self.pass_responses(host, res, now, packets);
        Some(())
    }
}

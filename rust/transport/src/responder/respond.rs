// SPDX-License-Identifier: GPL-2.0

//! Sending responses in PSN order: those to READs and atomics, then the ACK or NAK (C9-63).

use core::slice;

use rrdma_wire::{Aeth, Bth, Headers, Nak, Opcode, SegmentForm, Syndrome, Train};

use super::out_of_order::OutOfOrder;
use super::resources::{Response, ResponseData};
use super::{Failed, PendingAck, Responder, ResponderQueues};
use crate::congestion::Pacer;
use crate::large::{self, LargeSegments};
use crate::{
    AccessType, Counter, Event, Fault, Host, Instant, Outgoing, OutgoingTrain, Payload, SendError,
    Sge, Spans, Storage,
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
        segments: &mut LargeSegments,
        now: Instant,
    ) -> Result<bool, Failed> {
        let (mtu, is_extended, mut left) = (self.path.mtu, self.path.is_extended, BURST);
        while left != 0 {
            let may_be_segment = segments.allowed();
            let share = |packets: u32| match (pacer.admits_trains() && !is_extended, may_be_segment)
            {
                (false, _) => 1,
                (true, Some(_)) => large::share(packets, mtu),
                (true, None) => packets.min(left),
            };
            let Some(response) = resources.next_response(mtu, share) else {
                return Ok(self.send_ack(host, out_of_order).is_err());
            };
            if !pacer.admits(now) {
                return Ok(false);
            }
            if is_extended {
                host.select_srq(resources.srq_of(&response));
            }
            let psn = response.psn;
            left = left.saturating_sub(response.packets);
            match self.send_response(host, &response, may_be_segment) {
                Ok((packets, len)) => {
                    pacer.charge(|| len);
                    segments.on_sent(packets);
                    // This packet acknowledges the earlier ones, so an older ACK would be stale.
                    self.pending_ack
                        .take_if(|pending_ack| pending_ack.psn.precedes(psn));
                    resources.sent(&response, packets);
                }
                Err(SendError::Busy | SendError::Unsendable(_)) => return Ok(true),
                Err(SendError::Fault(Fault::NotResident)) => {
                    host.count(Counter::NotResident);
                    return Ok(false);
                }
                Err(SendError::Fault(Fault::Denied)) => {
                    host.count(Counter::AccessViolation);
                    if !resources.was_answered(&response) {
                        host.explain_denial();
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
            _ => (out_of_order.opcode(), self.expected, Syndrome::Ack),
        };
        let mut headers = Headers::new(&Bth {
            becn: self.echo,
            takes_segments: self.takes_segments,
            ..self.path.bth(opcode, psn, 0)
        });
        match opcode {
            Opcode::SELECTIVE_ACK => headers.sack(out_of_order.sack(self.duplicates)),
            Opcode::RANGE_ACK => headers.ranges(out_of_order.ranges(self.duplicates)),
            _ => headers.aeth(Aeth {
                syndrome,
                msn: self.msn,
            }),
        };
        self.path.finish(&mut headers, 0);
        host.send(Outgoing::bare(&headers))?;
        (self.pending_ack, self.sack_pending, self.echo) = (None, false, false);
        Ok(())
    }

    /// Returns how many packets have left, and the length of their payload.
    #[inline]
    fn send_response(
        &self,
        host: &mut impl Host,
        response: &Response,
        may_be_segment: Option<SegmentForm>,
    ) -> Result<(u32, u32), SendError> {
        let aeth = Aeth {
            syndrome: Syndrome::Ack,
            msn: response.msn,
        };
        let source = match response.data {
            ResponseData::Read(source) => source,
            ResponseData::Done(_) => Sge::default(),
            ResponseData::Atomic(original) => {
                let bth = self.path.bth(Opcode::ATOMIC_ACKNOWLEDGE, response.psn, 0);
                let mut headers = Headers::new(&bth);
                self.path.finish(headers.aeth(aeth).original(original), 0);
                host.send(Outgoing::bare(&headers))?;
                return Ok((1, 0));
            }
        };
        let opcode = Opcode::read_response(response.position);
        let (sges, access_type, mtu) = (
            slice::from_ref(&source),
            AccessType::RemoteRead,
            self.path.mtu,
        );
        let is_train = response.packets > 1;
        let padded = if is_train { 0 } else { source.len };
        let mut headers = Headers::new(&self.path.bth(opcode, response.psn, padded));
        self.path.finish(headers.aeth(aeth), 0);
        let headers = headers.as_bytes();
        if is_train {
            let packets = host.send_train(&OutgoingTrain {
                layout: Train::new(headers, source.len, None).ok_or(Fault::Denied)?,
                spans: Spans::new(sges, 0, source.len),
                access_type,
                mtu,
                may_be_segment,
            })?;
            return Ok((packets, mtu.times(packets).min(source.len)));
        }
        host.send(Outgoing {
            headers,
            payload: Payload::memory(sges, 0, source.len, access_type),
            ack: None,
        })?;
        Ok((1, source.len))
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The fast path for sending: many packets of one message, with one look at its memory.

use super::run::{Layout, Run};
use crate::{
    counters::Counter,
    link_layer::{Fill, LinkLayer, OutgoingSegment, Path, SegmentPayload},
};
use rrdma_abstractions::trace;
use rrdma_core::faults;
use rrdma_transport::{AccessType, Fault, Host, OutgoingTrain, SendError};
use rrdma_wire::{SegmentForm, Slicer};

/// How much of the budget a large segment takes. It costs as much as a few packets at this end, and
/// its receiver's softirq has a budget of its own.
const SEGMENT_COST: u32 = 16;

impl<L: LinkLayer> Run<'_, L> {
    /// See [`Host::send_train`].
    #[inline(never)]
    pub(super) fn send_segment_or_packets(
        &mut self,
        train: &OutgoingTrain<'_>,
    ) -> Result<u32, SendError> {
        if faults::any() {
            return self.send_singly(train);
        }
        let path = self.path.as_ref().ok_or(Fault::Denied)?;
        let slicer = || Slicer::new(&train.layout, train.mtu, path.room()?);
        match train.may_be_segment {
            Some(SegmentForm::Whole) if self.task.port.link.carries_segments(path) => {
                self.send_segment(train)
            }
            Some(SegmentForm::Sliced) => match slicer() {
                Some(slicer) => self.send_slices(train, &slicer),
                None => self.send_packets(train),
            },
            _ => self.send_packets(train),
        }
    }

    /// If this fails half way, the peer drops those that have left.
    fn send_slices(
        &mut self,
        train: &OutgoingTrain<'_>,
        slicer: &Slicer,
    ) -> Result<u32, SendError> {
        let path = self.path.as_mut().ok_or(Fault::Denied)?;
        self.budget.checked_sub(1).ok_or(SendError::Busy)?;
        let is_read_response = train.access_type == AccessType::RemoteRead;
        let mut send = |read: &mut Fill<'_>| {
            (0..slicer.count()).try_for_each(|index| {
                let len = slicer.packet_len(index);
                L::transmit(
                    &mut self.transmitter,
                    path,
                    len,
                    is_read_response,
                    |packet| {
                        let (offset, body) = slicer.frame(index, packet).ok_or(Fault::Denied)?;
                        read(offset, body)
                    },
                )
            })
        };
        let from_pinned = self.memory.pinned(train).map(|(region, start)| {
            let pages = region.pages();
            send(&mut |offset, to| {
                (pages.read(start.wrapping_add(offset), to)).map_err(|_| Fault::Denied)
            })
        });
        from_pinned.unwrap_or_else(|| {
            send(&mut |offset, to| {
                let spans = train.spans.part(offset as u32, to.len() as u32);
                self.memory.gather(spans, train.access_type, to)
            })
        })?;
        if trace::packet_out::is_on() {
            self.task
                .trace_train_out(&train.layout.head.bth, train.layout.len);
        }
        self.statistics.add(Counter::SentSlices, slicer.count());
        self.budget = self.budget.saturating_sub(slicer.count() as u32);
        Ok(train.mtu.packets(train.layout.len))
    }

    fn send_segment(&mut self, train: &OutgoingTrain<'_>) -> Result<u32, SendError> {
        let path = self.path.as_mut().ok_or(Fault::Denied)?;
        let left = self.budget.checked_sub(1).ok_or(SendError::Busy)?;
        let (packets, is_read_response) = (
            train.mtu.packets(train.layout.len),
            train.access_type == AccessType::RemoteRead,
        );
        let segment = |loan| OutgoingSegment {
            head: train.layout.segment_head(loan),
            len: train.layout.len as usize,
            mtu: train.mtu,
            counts_as: (packets as usize, train.layout.packet_bytes(train.mtu)),
            is_read_response,
        };
        let lender = self.task.lender.as_ref();
        let transmitter = &mut self.transmitter;
        let lent = lender.and_then(|lender| {
            let (region, offset) = self.memory.pinned(train)?;
            let segment = segment(Some(lender.lend(region, is_read_response)));
            let payload = SegmentPayload::Lent(region.pages(), offset);
            Some(L::transmit_segment(transmitter, path, &segment, payload))
        });
        lent.unwrap_or_else(|| {
            let mut fill = |offset: usize, to: &mut [u8]| {
                let spans = train.spans.part(offset as u32, to.len() as u32);
                self.memory.gather(spans, train.access_type, to)
            };
            L::transmit_segment(
                transmitter,
                path,
                &segment(None),
                SegmentPayload::Copied(&mut fill),
            )
        })?;
        if trace::packet_out::is_on() {
            self.task
                .trace_train_out(&train.layout.head.bth, train.layout.len);
        }
        self.statistics.count(Counter::SentSegments);
        self.budget = left.saturating_sub(SEGMENT_COST - 1);
        Ok(packets)
    }

    fn send_packets(&mut self, train: &OutgoingTrain<'_>) -> Result<u32, SendError> {
        let Some((region, start)) = self.memory.pinned(train) else {
            return train.for_each_packet(|packet| self.send(packet));
        };
        let path = self.path.as_mut().ok_or(Fault::Denied)?;
        let (pages, is_read_response) =
            (region.pages(), train.access_type == AccessType::RemoteRead);
        train.for_each_header(|index, headers, len| {
            let left = self.budget.checked_sub(1).ok_or(SendError::Busy)?;
            let ack = train.layout.head.ack.filter(|_| index == 0);
            let (layout, offset) = (
                Layout { headers, len, ack },
                train.mtu.times(index) as usize,
            );
            L::transmit(
                &mut self.transmitter,
                path,
                layout.packet_len(),
                is_read_response,
                |packet| {
                    let body = layout.frame(packet).ok_or(Fault::Denied)?;
                    pages
                        .read(start.wrapping_add(offset), body)
                        .map_err(|_| Fault::Denied)
                },
            )?;
            if trace::packet_out::is_on() {
                self.task.trace_out(headers, len);
            }
            self.budget = left;
            Ok(())
        })
    }
}

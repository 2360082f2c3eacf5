// SPDX-License-Identifier: GPL-2.0

//! The fast path for receiving: many packets of one message, with one look at its memory.
//!
//! They are the middle packets in a batch, or a large segment. What the transport does not take as
//! a train goes to it packet by packet, so every error and every loss has only one way.

use super::{
    chain::Chain,
    input::Input,
    run::{Layout, Run},
    transport::Transport,
};
use crate::{
    counters::Counter,
    link_layer::{Header, LinkLayer, Segment},
    loans::Borrowed,
    out_of_order::Bounded,
};
use core::iter::Peekable;
use rrdma_core::{faults, verbs::Direction};
use rrdma_transport::{AccessType, BatchArrival, Fault, Inbound, Sge};
use rrdma_wire::{
    Loan, Middles, Mtu, Packet, SegmentForm, Train, BTH_LEN, MAX_HEADERS_LEN, SEGMENT_HEAD_LEN,
};

/// The most middle packets in a train. Their list is on the stack, which for a QP's peer on the same
/// port is that of whoever has posted.
const MAX_MIDDLES: usize = 32;

struct SegmentPayload<'a, S> {
    segment: &'a S,
    borrowed: Borrowed<'a>,
}

impl<L: LinkLayer, S: Segment> Inbound<Run<'_, L>> for SegmentPayload<'_, S> {
    #[inline]
    fn size(&self) -> u32 {
        self.segment.size() as u32
    }

    fn place(
        &self,
        run: &mut Run<'_, L>,
        span: Sge,
        access_type: AccessType,
        offset: u32,
    ) -> Result<(), Fault> {
        let shift = |at: usize| at.wrapping_add(offset as usize);
        let place = || {
            run.memory
                .write_train(span, access_type, &|part, pages, at| {
                    self.segment
                        .copy_to(shift(part.start)..shift(part.end), pages, at)
                })
        };
        self.borrowed.hold(place).unwrap_or(Err(Fault::Denied))
    }
}

impl<'b, L: LinkLayer> Input<'_, 'b, L> {
    /// Returns whether the transport has taken a train.
    #[inline]
    fn offer(
        &mut self,
        header: &L::Header,
        train: &Train<'_>,
        payload: &impl Inbound<Run<'b, L>>,
    ) -> bool {
        if header.is_marked() || self.run.paging().is_postponing() || faults::any() {
            return false;
        }
        self.prepare_for(&train.head);
        let is_taken = match self.transport {
            Transport::Rc(rc) => rc.receive_train(self.run, self.now, train, payload),
            Transport::Uc(_) | Transport::Ud(_) => false,
        };
        if is_taken {
            self.run.task.trace_in(&train.head.bth, train.len);
        }
        is_taken
    }

    /// Takes a middle packet that has passed the checks, and those like it that follow.
    #[inline(never)]
    pub(super) fn middles<'p>(
        &mut self,
        header: &L::Header,
        mut middles: Middles,
        first: &'p [u8],
        later: &mut Peekable<impl Iterator<Item = &'p [u8]>>,
    ) {
        let mut packets = [first; MAX_MIDDLES];
        let mut count = 1usize;
        for slot in packets.iter_mut().skip(1) {
            let Some(packet) = later.next_if(|packet| middles.add(packet)) else {
                break;
            };
            (*slot, count) = (packet, count.wrapping_add(1));
        }
        let packets = packets.get(..count).unwrap_or_default();
        let each = first.len().saturating_sub(BTH_LEN);
        let payload = SegmentPayload {
            segment: &Chain::new(packets, BTH_LEN),
            borrowed: Borrowed::COPY,
        };
        let is_full = matches!(&self.transport, Transport::Rc(rc) if rc.mtu().is_some_and(|mtu| mtu.bytes() as usize == each));
        let headers = middles.headers();
        let train = Train::new(headers.as_bytes(), payload.segment.size() as u32, None);
        if is_full && train.is_some_and(|train| self.offer(header, &train, &payload)) {
            return;
        }
        for bytes in packets {
            self.parse(bytes)
                .inspect(|packet| self.take_slowly(header, packet, bytes));
        }
    }

    /// Takes a large segment.
    #[inline]
    pub(super) fn segment(
        &mut self,
        frame: L::Frame<'_>,
        header: &L::Header,
        head: &[u8; SEGMENT_HEAD_LEN],
        segment: &impl Segment,
    ) {
        if let Err(why) = self.try_segment(frame, header, head, segment) {
            self.run.statistics.count(why);
        }
    }

    fn try_segment(
        &mut self,
        frame: L::Frame<'_>,
        header: &L::Header,
        head: &[u8; SEGMENT_HEAD_LEN],
        segment: &impl Segment,
    ) -> Result<(), Counter> {
        self.refusal(header).map_or(Ok(()), Err)?;
        let mtu = self.segment_mtu(SegmentForm::Whole)?;
        let (train, loan) = self.check_segment(header, head, segment, mtu)?;
        let packets = mtu.packets(train.len);
        if let Transport::Rc(rc) = self.transport {
            rc.on_batch(BatchArrival::Whole);
        }
        let transmitter = &mut self.run.transmitter;
        L::count_received(
            transmitter,
            Some(frame),
            header,
            packets as usize,
            train.packet_bytes(mtu),
        );
        self.run.statistics.count(Counter::ReceivedSegments);

        let lenders = &self.run.task.port.workers.lenders;
        let taken = lenders.borrow(loan, |borrowed| {
            self.take_segment(header, &train, mtu, &SegmentPayload { segment, borrowed })
        });
        taken.unwrap_or(Err(Counter::RecalledSegments))
    }

    /// Takes a large segment whose slices have all arrived. Those have been counted.
    pub(super) fn sliced_segment(
        &mut self,
        header: &L::Header,
        mtu: Mtu,
        bodies: &mut [&[u8]],
    ) -> Result<(), Counter> {
        let start = bodies.first_mut().ok_or(Counter::Malformed)?;
        let (head, payload) = start.split_first_chunk().ok_or(Counter::Malformed)?;
        *start = payload;
        let segment = &Chain::new(bodies, 0);
        let (train, None) = self.check_segment(header, head, segment, mtu)? else {
            return Err(Counter::Malformed);
        };
        self.take_segment(
            header,
            &train,
            mtu,
            &SegmentPayload {
                segment,
                borrowed: Borrowed::COPY,
            },
        )
    }

    /// Returns the path MTU, if the peer may send segments in this form.
    #[inline]
    pub(super) fn segment_mtu(&self, form: SegmentForm) -> Result<Mtu, Counter> {
        match &self.transport {
            Transport::Rc(rc) if rc.takes_segments(form) => rc.mtu().ok_or(Counter::WrongState),
            _ => Err(Counter::Malformed),
        }
    }

    #[inline]
    fn check_segment<'h>(
        &self,
        header: &L::Header,
        head: &'h [u8; SEGMENT_HEAD_LEN],
        segment: &impl Segment,
        mtu: Mtu,
    ) -> Result<(Train<'h>, Option<Loan>), Counter> {
        let (train, loan) = Train::parse_segment(head, segment.size() as u32)
            .filter(|(train, _)| train.packets(mtu).is_some())
            .ok_or(Counter::Malformed)?;
        let is_member = header.admits(self.partition, train.head.bth.pkey);
        is_member.then_some((train, loan)).ok_or(Counter::BadPkey)
    }

    #[inline]
    fn take_segment(
        &mut self,
        header: &L::Header,
        train: &Train<'_>,
        mtu: Mtu,
        payload: &SegmentPayload<'_, impl Segment>,
    ) -> Result<(), Counter> {
        match self.offer(header, train, payload) {
            true => Ok(()),
            false => self.split(header, train, mtu, payload),
        }
    }

    /// Takes the packets that a segment stands for.
    #[cold]
    fn split(
        &mut self,
        header: &L::Header,
        train: &Train<'_>,
        mtu: Mtu,
        payload: &SegmentPayload<'_, impl Segment>,
    ) -> Result<(), Counter> {
        let room = MAX_HEADERS_LEN.wrapping_add(mtu.bytes() as usize);
        let mut buffer = Bounded::<u8>::of_defaults(room).ok_or(Counter::NoBuffer)?;
        // A packet may be kept and parsed again, so its bytes do not tell of the ACK.
        let (mut train, mut ack) = (*train, train.head.ack);
        train.head.ack = None;
        for index in 0..mtu.packets(train.len) {
            let (headers, len) = train.packet(index, mtu);
            let layout = Layout {
                headers: headers.as_bytes(),
                len,
                ack: None,
            };
            let bytes = buffer
                .get_mut(..layout.packet_len())
                .ok_or(Counter::Malformed)?;
            let body = layout.frame(bytes).ok_or(Counter::Malformed)?;
            let read = || payload.segment.read(mtu.times(index) as usize, body);
            (payload.borrowed.hold(read).and_then(Result::ok)).ok_or(Counter::RecalledSegments)?;
            let packet = Packet::parse(bytes).map_err(|_| Counter::Malformed)?;
            self.take_slowly(
                header,
                &Packet {
                    ack: ack.take(),
                    ..packet
                },
                bytes,
            );
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn take_slowly(&mut self, header: &L::Header, packet: &Packet<'_>, bytes: &[u8]) {
        // What has never left the device has had its occasion as it was sent.
        if faults::any() && header.is_foreign() && self.run.loses(bytes, Direction::Ingress) {
            return;
        }
        self.take(header, packet, bytes);
    }
}

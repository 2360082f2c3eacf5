// SPDX-License-Identifier: GPL-2.0

//! What the kernel does with batches and large segments.

use rrdma_transport::{BatchArrival, Instant};
use rrdma_wire::{pad_len, Middles, Packet, SegmentForm, Slice, Train, BTH_LEN, SEGMENT_HEAD_LEN};

use super::{Machine, Node};
use rrdma_transport::{AccessType, Fault, Inbound, Sge};

/// The first byte of a large segment on a link. No opcode has this value.
pub(super) const SEGMENT: u8 = 0xff;

/// What an Ethernet frame has room for over IPv4.
pub(super) const SLICE_LEN: usize = 1468;

/// How packets that are due at the same time arrive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Batches {
    /// One by one. Large segments are lost.
    #[default]
    None,
    /// Together, as after GRO. Large segments are lost.
    Merged,
    /// Together, as on a veth pair.
    Whole,
}

pub(super) fn segment(bytes: &[u8]) -> Option<(Train<'_>, &[u8])> {
    let (head, payload) = bytes
        .strip_prefix(&[SEGMENT])?
        .split_first_chunk::<SEGMENT_HEAD_LEN>()?;
    Some((
        Train::parse_segment(head, payload.len() as u32).unwrap().0,
        payload,
    ))
}

struct Joined<'a>(&'a [u8]);

impl Inbound<Machine> for Joined<'_> {
    fn size(&self) -> u32 {
        self.0.len() as u32
    }

    fn place(
        &self,
        host: &mut Machine,
        span: Sge,
        access_type: AccessType,
        offset: u32,
    ) -> Result<(), Fault> {
        self.0.place(host, span, access_type, offset)
    }
}

impl Node {
    pub(super) fn receive_batch(
        &mut self,
        now: u64,
        batch: &[Vec<u8>],
        how: Batches,
        marked: bool,
    ) {
        if batch.len() > 1 {
            self.rc.on_batch(match how {
                Batches::Whole => BatchArrival::Whole,
                Batches::Merged => BatchArrival::Merged,
                Batches::None => BatchArrival::Cut,
            });
        }
        let mut rest = batch;
        while let [first, later @ ..] = rest {
            if let Some((train, payload)) = segment(first) {
                if how == Batches::Whole {
                    self.rc.on_batch(BatchArrival::Whole);
                    self.receive_segment(now, SegmentForm::Whole, &train, payload, marked);
                }
                rest = later;
                continue;
            }
            if let Some(slice) = Slice::parse(first) {
                self.receive_slice(now, &slice, marked);
                rest = later;
                continue;
            }
            let packet = Packet::parse_agreed(first, self.rc.takes_carried_acks()).unwrap();
            let mut middles = Middles::new(&packet).filter(|_| !marked);
            let like_it = |bytes: &&Vec<u8>| middles.as_mut().is_some_and(|it| it.add(bytes));
            let packets;
            (packets, rest) = rest.split_at(1 + later.iter().take_while(like_it).count());
            let is_taken = middles
                .filter(|_| packets.len() > 1)
                .is_some_and(|middles| {
                    let payload: Vec<u8> = packets
                        .iter()
                        .flat_map(|bytes| &bytes[BTH_LEN..])
                        .copied()
                        .collect();
                    let headers = middles.headers();
                    self.receive_train(
                        now,
                        &Train::new(headers.as_bytes(), payload.len() as u32, None).unwrap(),
                        &payload,
                    )
                });
            if !is_taken {
                packets
                    .iter()
                    .for_each(|bytes| self.receive_marked(now, bytes, marked));
            }
        }
    }

    fn receive_train(&mut self, now: u64, train: &Train<'_>, payload: &[u8]) -> bool {
        let is_taken = self
            .rc
            .receive_train(&mut self.host, Instant(now), train, &Joined(payload));
        self.host.trains_taken += usize::from(is_taken);
        is_taken
    }

    fn receive_slice(&mut self, now: u64, slice: &Slice<'_>, marked: bool) {
        let host = &mut self.host;
        if (host.slices_psn.replace(slice.psn), host.slices.len()) != (Some(slice.psn), slice.index)
        {
            host.slices.clear();
        }
        if host.slices.len() == slice.index {
            host.slices.push(slice.body.to_vec());
        }
        if host.slices.len() == slice.count {
            let bytes = [vec![SEGMENT], std::mem::take(&mut host.slices).concat()].concat();
            let (train, payload) = segment(&bytes).unwrap();
            self.receive_segment(now, SegmentForm::Sliced, &train, payload, marked);
        }
    }

    fn receive_segment(
        &mut self,
        now: u64,
        form: SegmentForm,
        train: &Train<'_>,
        payload: &[u8],
        marked: bool,
    ) {
        let Some(mtu) = self.rc.mtu() else {
            return;
        };
        assert!(self.rc.takes_segments(form));
        if !marked && self.receive_train(now, train, payload) {
            return;
        }
        let mut total = 0;
        for (index, part) in payload.chunks(mtu.bytes() as usize).enumerate() {
            let (headers, len) = train.packet(index as u32, mtu);
            let mut bytes = [headers.as_bytes(), part, &[0; 3][..pad_len(len).into()]].concat();
            bytes.extend(
                train
                    .head
                    .ack
                    .filter(|_| index == 0)
                    .iter()
                    .flat_map(|psn| psn.get().to_be_bytes()),
            );
            total += bytes.len();
            self.receive_marked(now, &bytes, marked);
        }
        assert_eq!(total, train.packet_bytes(mtu));
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What the kernel does with batches and large segments.

use rrdma_transport::Instant;
use rrdma_wire::{pad_len, Middles, Packet, Train, BTH_LEN, SEGMENT_HEAD_LEN};

use super::{Machine, Node};
use rrdma_transport::{AccessType, Fault, Inbound, Sge};

/// The first byte of a large segment on a link. No opcode has this value.
pub(super) const SEGMENT: u8 = 0xff;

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
            self.rc.on_batch(how == Batches::Whole);
        }
        let mut rest = batch;
        while let [first, later @ ..] = rest {
            if let Some((train, payload)) = segment(first) {
                if how == Batches::Whole {
                    self.receive_segment(now, &train, payload, marked);
                }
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

    fn receive_segment(&mut self, now: u64, train: &Train<'_>, payload: &[u8], marked: bool) {
        let Some(mtu) = self.rc.mtu() else {
            return;
        };
        assert!(self.rc.takes_segments());
        self.rc.on_batch(true);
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

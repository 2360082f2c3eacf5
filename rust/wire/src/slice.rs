// SPDX-License-Identifier: GPL-2.0

//! A large segment in packets that fill the link's MTU, each with an ICRC.
//!
//! A path MTU is a power of two, so standard packets leave a third of an Ethernet frame unused.
//! `Documentation/negotiation.md` has the format.

use core::ops::Range;

use crate::{pad_len, Mtu, Psn, Train, BTH_LEN, SEGMENT_HEAD_LEN};

/// The most slices of one segment.
pub const MAX_SLICES: usize = 64;

const OPCODE: u8 = 0xc2;

/// A BTH, an index, a count and two reserved bytes.
const HEADER_LEN: usize = BTH_LEN + 4;

/// A slice carries at least this much, so that [`MAX_SLICES`] are enough.
const MIN_BODY: usize = 1024;
const MAX_BODY: usize = 4096;

/// One packet of a sliced segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice<'a> {
    /// The segment's first.
    pub psn: Psn,
    /// Counts from 0, and is less than `count`.
    pub index: usize,
    /// How many the segment has: [`MAX_SLICES`] at most.
    pub count: usize,
    /// The bodies of all of them are the segment's head and its payload.
    pub body: &'a [u8],
}

impl<'a> Slice<'a> {
    /// Parses a packet from its BTH to its pad, if it is a slice.
    #[inline]
    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        let (header, rest) = packet.split_first_chunk::<HEADER_LEN>()?;
        let [OPCODE, flags, .., high, middle, low, index, count, _, _] = *header else {
            return None;
        };
        let (pad, version) = (usize::from((flags >> 4) & 3), flags & 0xf);
        let body = rest.get(..rest.len().checked_sub(pad)?)?;
        let is_bounded = usize::from(count) <= MAX_SLICES && body.len() <= MAX_BODY;
        (version == 0 && index < count && is_bounded).then_some(Self {
            psn: Psn::new(u32::from_be_bytes([0, high, middle, low])),
            index: index.into(),
            count: count.into(),
            body,
        })
    }
}

/// Lays out the slices of one segment. All but the last have the same length.
pub struct Slicer {
    head: [u8; SEGMENT_HEAD_LEN],
    /// Of the head and the payload.
    len: usize,
    /// Of a full slice's body.
    each: usize,
    count: usize,
}

impl Slicer {
    /// Slices a train for a link that takes `room` bytes from BTH to pad, if that saves packets.
    #[inline]
    pub fn new(train: &Train<'_>, mtu: Mtu, room: usize) -> Option<Self> {
        let each = room.checked_sub(HEADER_LEN)?.min(MAX_BODY) & !3;
        let len = (train.len as usize).checked_add(SEGMENT_HEAD_LEN)?;
        let count = (each >= MIN_BODY).then(|| len.div_ceil(each))?;
        (count < mtu.packets(train.len) as usize && count <= MAX_SLICES).then(|| Self {
            head: train.segment_head(None),
            len,
            each,
            count,
        })
    }

    /// Returns how many slices there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// Returns which bytes of the head and the payload a slice has.
    #[inline]
    fn body(&self, index: usize) -> Range<usize> {
        let start = index.wrapping_mul(self.each);
        start..start.wrapping_add(self.each).min(self.len)
    }

    /// Returns the length of a slice, from its BTH to its pad.
    #[inline]
    pub fn packet_len(&self, index: usize) -> usize {
        HEADER_LEN.wrapping_add(self.body(index).len().wrapping_add(3) & !3)
    }

    /// Writes all of a slice but its part of the payload. Returns that part's offset in the
    /// payload, and the room for it.
    #[inline]
    pub fn frame<'p>(&self, index: usize, packet: &'p mut [u8]) -> Option<(usize, &'p mut [u8])> {
        let bytes = self.body(index);
        let (header, rest) = packet.split_first_chunk_mut::<HEADER_LEN>()?;
        let (body, pad) = rest.split_at_mut_checked(bytes.len())?;
        let [_, _, p0, p1, _, q0, q1, q2, _, s0, s1, s2, ..] = self.head;
        let flags = pad_len(bytes.len() as u32) << 4;
        let (index, count) = (index as u8, self.count as u8);
        *header = [
            OPCODE, flags, p0, p1, 0, q0, q1, q2, 0, s0, s1, s2, index, count, 0, 0,
        ];
        if !pad.is_empty() {
            pad.fill(0);
        }
        if let Some(offset) = bytes.start.checked_sub(SEGMENT_HEAD_LEN) {
            return Some((offset, body));
        }
        let (head, body) = body.split_first_chunk_mut()?;
        *head = self.head;
        Some((0, body))
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Consecutive packets of one RC message, described as one.

use crate::bth::ACK_REQUEST;
use crate::{pad_len, Bth, Headers, Kind, Mtu, Opcode, Packet, Position, Psn, Service, BTH_LEN};

/// Consecutive packets of a SEND, a WRITE or a READ response.
///
/// It has the headers that one packet would have if there were no MTU. So its opcode says whether
/// it starts its message and whether it ends it, and its PSN is the first. AckReq is that of the
/// last packet, and an ACK travels in the first. Whoever has the train knows where its payload is.
#[derive(Clone, Copy, Debug)]
pub struct Train<'a> {
    /// The headers, as a packet with no payload.
    pub head: Packet<'a>,
    /// The length of the payload, without a pad.
    pub len: u32,
}

impl<'a> Train<'a> {
    /// The most bytes in a large segment. With all headers, that stays below 64 KiB.
    pub const MAX_SEGMENT: u32 = 63 << 10;

    /// Describes `len` bytes, which are not none, behind `headers`, which must have no pad count.
    #[inline]
    pub fn new(headers: &'a [u8], len: u32, ack: Option<Psn>) -> Option<Self> {
        let head = Packet::parse(headers).ok()?;
        let opcode = head.bth.opcode;
        let has_data = matches!(opcode.kind(), Kind::Send | Kind::Write | Kind::ReadResponse);
        (has_data && opcode.service() == Service::Rc && head.payload.is_empty() && len != 0)
            .then_some(Self {
                head: Packet { ack, ..head },
                len,
            })
    }

    /// Counts its packets, unless one that does not end the message would be short (C9-92).
    #[inline]
    pub fn packets(&self, mtu: Mtu) -> Option<u32> {
        let packets = mtu.packets(self.len);
        (self.head.bth.opcode.position().ends() || mtu.times(packets) == self.len)
            .then_some(packets)
    }

    /// Adds up the lengths of its packets, each from its BTH to its pad.
    #[inline]
    pub fn packet_bytes(&self, mtu: Mtu) -> usize {
        let more = mtu.packets(self.len).saturating_sub(1) as usize;
        // Both ends of a READ response have an AETH.
        let is_doubled = self.head.bth.opcode == Opcode::READ_RESPONSE_ONLY && more != 0;
        let words = usize::from(is_doubled).wrapping_add(self.head.ack.is_some().into());
        let headers = self
            .head
            .bytes
            .len()
            .wrapping_add(more.wrapping_mul(BTH_LEN));
        headers.wrapping_add(
            (self.len.div_ceil(4) as usize)
                .wrapping_add(words)
                .wrapping_mul(4),
        )
    }

    /// Returns the headers of one of its packets, and the length of that one's payload.
    pub fn packet(&self, index: u32, mtu: Mtu) -> (Headers, u32) {
        let (head, rest) = (&self.head, self.len.saturating_sub(mtu.times(index)));
        let (is_first, is_last, len) = (index == 0, rest <= mtu.bytes(), rest.min(mtu.bytes()));
        let whole = head.bth.opcode.position();
        let position = Position::new(is_first && whole.starts(), is_last && whole.ends());
        let mut headers = Headers::new(&Bth {
            opcode: head.bth.opcode.at(position),
            solicited: head.bth.solicited && is_last,
            pad: pad_len(len),
            ack_request: head.bth.ack_request && is_last,
            carries_ack: head.ack.is_some() && is_first,
            psn: head.bth.psn.plus(index),
            ..head.bth
        });
        if position != Position::Middle {
            head.reth().map(|reth| headers.reth(reth));
            head.aeth().map(|aeth| headers.aeth(aeth));
            head.imm().map(|imm| headers.imm(imm));
            head.invalidate().map(|key| headers.invalidate(key));
        }
        (headers, len)
    }
}

/// Middle packets that have arrived one after the other, and can be taken as a [`Train`].
pub struct Middles {
    /// Of the train.
    bth: Bth,
    /// What the BTH of the next must start with, and its length.
    start: u64,
    packet_len: usize,
    count: u32,
}

impl Middles {
    /// Starts with a packet, if it is a middle one of RC.
    #[inline]
    pub fn new(packet: &Packet<'_>) -> Option<Self> {
        let bth = packet.bth;
        let is_plain = bth.opcode.position() == Position::Middle && bth.pad == 0;
        (is_plain && bth.opcode.service() == Service::Rc && packet.ack.is_none()).then_some(())?;
        Some(Self {
            bth,
            start: u64::from_ne_bytes(*packet.bytes.first_chunk()?),
            packet_len: packet.bytes.len(),
            count: 1,
        })
    }

    /// Adds a packet, if it is the next and like the others. Returns whether it was.
    #[inline]
    pub fn add(&mut self, packet: &[u8]) -> bool {
        let Some(&[start @ .., flags, high, middle, low]) = packet.first_chunk::<BTH_LEN>() else {
            return false;
        };
        let follows = u64::from_ne_bytes(start) == self.start
            && Psn::new(u32::from_be_bytes([0, high, middle, low]))
                == self.bth.psn.plus(self.count)
            && packet.len() == self.packet_len;
        if follows {
            self.bth.ack_request |= u32::from_be_bytes([flags, 0, 0, 0]) & ACK_REQUEST != 0;
            self.count = self.count.wrapping_add(1);
        }
        follows
    }

    /// Returns the headers of the train.
    #[inline]
    pub fn headers(&self) -> Headers {
        Headers::new(&self.bth)
    }
}

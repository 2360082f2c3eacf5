// SPDX-License-Identifier: GPL-2.0

//! A packet, or a train of them, that the host is asked to send.

use rrdma_wire::{Headers, Mtu, Psn, SegmentForm, Train};

use crate::{AccessType, Fault, Outcome, Sge, Spans};

/// A packet to send.
#[derive(Clone, Debug)]
pub struct Outgoing<'a> {
    /// The BTH, with its pad count set, and the extension headers.
    pub headers: &'a [u8],
    /// Where the payload is.
    pub payload: Payload<'a>,
    /// The PSN of an ACK, which follows the pad as a big-endian word.
    pub ack: Option<Psn>,
}

impl<'a> Outgoing<'a> {
    /// Returns a packet that is a whole message and has no payload.
    #[inline]
    pub(crate) fn bare(headers: &'a Headers) -> Self {
        Self {
            headers: headers.as_bytes(),
            payload: Payload::None,
            ack: None,
        }
    }
}

/// Consecutive packets of an RC message, to be sent together.
#[derive(Clone, Debug)]
pub struct OutgoingTrain<'a> {
    /// Their headers, and the length of their payload.
    pub layout: Train<'a>,
    /// Where their payload is.
    pub spans: Spans<'a>,
    /// The right that its keys must grant.
    pub access_type: AccessType,
    /// The path MTU.
    pub mtu: Mtu,
    /// How they may travel as one large segment, if they may.
    pub may_be_segment: Option<SegmentForm>,
}

impl OutgoingTrain<'_> {
    /// Gives `send` the index, the headers and the payload length of one packet after another,
    /// until it fails. Returns how many it took, or its error if that is none.
    #[inline]
    pub fn for_each_header(
        &self,
        mut send: impl FnMut(u32, &[u8], u32) -> Result<(), SendError>,
    ) -> Result<u32, SendError> {
        let (train, packets) = (&self.layout, self.mtu.packets(self.layout.len));
        let (mut headers, mut len) = train.packet(0, self.mtu);
        for index in 0..packets {
            match index {
                0 => {}
                // It differs from the one before in nothing else.
                2.. if index.wrapping_add(1) < packets => {
                    headers.set_psn(train.head.bth.psn.plus(index))
                }
                _ => (headers, len) = train.packet(index, self.mtu),
            }
            if let Err(error) = send(index, headers.as_bytes(), len) {
                return if index == 0 { Err(error) } else { Ok(index) };
            }
        }
        Ok(packets)
    }

    /// Likewise, with whole packets.
    #[inline]
    pub fn for_each_packet(
        &self,
        mut send: impl FnMut(Outgoing<'_>) -> Result<(), SendError>,
    ) -> Result<u32, SendError> {
        self.for_each_header(|index, headers, len| {
            send(Outgoing {
                headers,
                payload: Payload::Memory {
                    spans: self.spans.part(self.mtu.times(index), len),
                    access_type: self.access_type,
                },
                ack: self.layout.head.ack.filter(|_| index == 0),
            })
        })
    }
}

/// Where the payload of an outgoing packet is.
#[derive(Clone, Debug)]
pub enum Payload<'a> {
    /// There is none.
    None,
    /// In a WQE.
    Inline {
        /// The token from [`Data::Inline`](crate::Data::Inline).
        slot: u32,
        /// Where the payload starts in the WQE's data.
        offset: u32,
        /// The number of bytes.
        len: u32,
    },
    /// In registered memory.
    Memory {
        /// The pieces, in order.
        spans: Spans<'a>,
        /// The right that their keys must grant.
        access_type: AccessType,
    },
}

impl<'a> Payload<'a> {
    /// Selects bytes of a list. No key is looked at for an empty payload.
    #[inline]
    pub(crate) fn memory(sges: &'a [Sge], offset: u32, len: u32, access_type: AccessType) -> Self {
        match len {
            0 => Self::None,
            _ => Self::Memory {
                spans: Spans::new(sges, offset, len),
                access_type,
            },
        }
    }

    /// Returns the number of bytes, without the pad.
    #[inline]
    pub fn len(&self) -> u32 {
        match self {
            Self::None => 0,
            Self::Inline { len, .. } => *len,
            Self::Memory { spans, .. } => spans.bytes(),
        }
    }

    /// Returns whether there are no bytes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Why a packet was not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendError {
    /// Its payload could not be read.
    Fault(Fault),
    /// The host has no buffer, or has spent its budget. It calls
    /// [`Rc::transmit`](crate::Rc::transmit) again later.
    Busy,
    /// It will never leave, and its send is to fail like this. Only for UC and UD: RC takes such a
    /// packet for lost.
    Unsendable(Outcome),
}

impl From<Fault> for SendError {
    #[inline]
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! A packet that the host is asked to send.

use rrdma_wire::Headers;

use crate::{AccessType, Fault, Sge, Spans, Status};

/// A packet to send.
#[derive(Clone, Debug)]
pub struct Outgoing<'a> {
    /// The BTH, with its pad count set, and the extension headers.
    pub headers: &'a [u8],
    /// Where the payload is.
    pub payload: Payload<'a>,
}

impl<'a> Outgoing<'a> {
    /// Returns a packet that is a whole message and has no payload.
    #[inline]
    pub(crate) fn bare(headers: &'a Headers) -> Self {
        Self {
            headers: headers.as_bytes(),
            payload: Payload::None,
        }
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
    Unsendable(Status),
}

impl From<Fault> for SendError {
    #[inline]
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

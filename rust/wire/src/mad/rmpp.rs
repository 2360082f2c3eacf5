// SPDX-License-Identifier: GPL-2.0

//! The header of the reliable multi-packet protocol (RMPP).

use super::{read_from, write_at, Header, HEADER_LEN};
use crate::ParseError;

const ACTIVE: u8 = 1 << 0;
const FIRST: u8 = 1 << 1;
const LAST: u8 = 1 << 2;
const TIME_SHIFT: u8 = 3;

/// What an RMPP packet is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RmppType(pub u8);

impl RmppType {
    /// A segment.
    pub const DATA: Self = Self(1);
    /// Acknowledges segments and opens the window.
    pub const ACK: Self = Self(2);
    /// The receiver cannot go on.
    pub const STOP: Self = Self(3);
    /// Either side saw an error of the protocol.
    pub const ABORT: Self = Self(4);
}

/// Why a transfer was stopped or aborted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RmppStatus(pub u8);

impl RmppStatus {
    /// The status of DATA and ACK.
    pub const NORMAL: Self = Self(0);
    /// The status of STOP: the receiver is out of resources.
    pub const RESOURCES_EXHAUSTED: Self = Self(1);
    /// The whole transfer took too long.
    pub const TOTAL_TIME_TOO_LONG: Self = Self(118);
    /// The Last flag disagrees with the payload length.
    pub const BAD_LENGTH: Self = Self(119);
    /// The First flag disagrees with the segment number.
    pub const BAD_SEGMENT: Self = Self(120);
    /// The type is unknown.
    pub const BAD_TYPE: Self = Self(121);
    /// An ACK's window ends before the segment that it acknowledges.
    pub const WINDOW_TOO_SMALL: Self = Self(122);
    /// An ACK names a segment that cannot have been sent.
    pub const SEGMENT_TOO_BIG: Self = Self(123);
    /// The status does not fit the type.
    pub const ILLEGAL_STATUS: Self = Self(124);
    /// The RMPP version is not supported.
    pub const UNSUPPORTED_VERSION: Self = Self(125);
    /// The sender ran out of retries.
    pub const TOO_MANY_RETRIES: Self = Self(126);
    /// Anything else.
    pub const UNSPECIFIED: Self = Self(127);
}

/// An RMPP header (IBTA 13.6.2.1).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RmppHeader {
    /// The version of the protocol.
    pub version: u8,
    /// What the packet is.
    pub kind: RmppType,
    /// Five bits: the sender answers within 4.096 µs times two to this power.
    pub response_time: u8,
    /// Whether the MAD uses RMPP. If not, the other fields mean nothing.
    pub active: bool,
    /// Whether this is the first segment.
    pub first: bool,
    /// Whether this is the last segment.
    pub last: bool,
    /// The reason, in STOP and ABORT.
    pub status: RmppStatus,
    /// The number of this segment, from 1. In an ACK, that of the last one received in order.
    pub segment: u32,
    /// In an ACK, the last segment that may be sent. In a last segment, its payload length. In
    /// a first one, that of all segments together, or 0 if unknown. Payload is all that follows
    /// this header, so it counts the class's header once for every segment.
    pub length_or_window: u32,
}

impl RmppHeader {
    /// The only version.
    pub const VERSION: u8 = 1;

    /// The `response_time` that promises nothing.
    pub const NO_RESPONSE_TIME: u8 = 0x1f;

    /// Returns an active header with no segment number, length or status.
    #[inline]
    pub fn new(kind: RmppType) -> Self {
        Self {
            version: Self::VERSION,
            kind,
            response_time: Self::NO_RESPONSE_TIME,
            active: true,
            ..Self::default()
        }
    }

    /// Reads the RMPP header of `mad`, whatever its class.
    #[inline]
    pub fn parse(mad: &[u8]) -> Result<Self, ParseError> {
        let mut reader = read_from(mad, HEADER_LEN)?;
        let [version, kind, flags, status] = reader.bytes()?;
        Ok(Self {
            version,
            kind: RmppType(kind),
            response_time: flags >> TIME_SHIFT,
            active: flags & ACTIVE != 0,
            first: flags & FIRST != 0,
            last: flags & LAST != 0,
            status: RmppStatus(status),
            segment: reader.u32()?,
            length_or_window: reader.u32()?,
        })
    }

    /// Returns the RMPP header if the class of `mad` has one, and it is active.
    #[inline]
    pub fn if_active(mad: &[u8]) -> Option<Self> {
        let class = Header::parse(mad).ok()?.class;
        let rmpp = Self::parse(mad).ok()?;
        (class.has_rmpp() && rmpp.active).then_some(rmpp)
    }

    /// Writes the RMPP header of `mad`.
    #[inline]
    pub fn write(&self, mad: &mut [u8]) -> Result<(), ParseError> {
        let flag = |set, bit| if set { bit } else { 0 };
        let flags = (self.response_time << TIME_SHIFT)
            | flag(self.active, ACTIVE)
            | flag(self.first, FIRST)
            | flag(self.last, LAST);
        let fields: [&[u8]; 3] = [
            &[self.version, self.kind.0, flags, self.status.0],
            &self.segment.to_be_bytes(),
            &self.length_or_window.to_be_bytes(),
        ];
        write_at(mad, HEADER_LEN, &fields)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Where each segment lies in a message.

use rrdma_wire::mad::{Class, Mad, RmppHeader, RmppType, MAD_LEN, RMPP_HEADER_END};

use crate::fields::put;

/// The payload of every segment but the last.
const FULL_PAYLOAD: u32 = (MAD_LEN - RMPP_HEADER_END) as u32;

/// The geometry of a class's segments.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// The length of the headers that every segment repeats.
    pub(crate) headers: usize,
    /// The data in a full segment.
    pub(crate) data: usize,
}

impl Layout {
    pub(crate) fn of(class: Class) -> Self {
        let headers = class.data_offset();
        Self {
            headers,
            data: MAD_LEN.saturating_sub(headers),
        }
    }

    /// Returns how many segments a message takes. One with no data still takes one.
    pub(crate) fn segments(self, message_len: usize) -> u32 {
        let last_byte = message_len.saturating_sub(self.headers).saturating_sub(1);
        let before_last = last_byte.checked_div(self.data).unwrap_or(0);
        u32::try_from(before_last).map_or(u32::MAX, |count| count.saturating_add(1))
    }

    /// Returns where a segment's data starts in the message.
    pub(crate) fn offset(self, segment: u32) -> usize {
        let before = (segment.saturating_sub(1) as usize).saturating_mul(self.data);
        before.saturating_add(self.headers)
    }

    /// Returns how much data a last segment holds, if it can have that much payload.
    pub(crate) fn data_in(self, payload: u32) -> Option<usize> {
        let pad = FULL_PAYLOAD.checked_sub(payload)?;
        self.data.checked_sub(pad as usize)
    }

    /// Returns the last segment's number and data length, if a transfer can have that much payload.
    pub(crate) fn end_of(self, total_payload: u32) -> Option<(u32, usize)> {
        let before_last = total_payload.checked_sub(1)? / FULL_PAYLOAD;
        let payload = total_payload.checked_sub(before_last.checked_mul(FULL_PAYLOAD)?)?;
        Some((before_last.checked_add(1)?, self.data_in(payload)?))
    }

    /// Builds one segment of `message` in `mad`, which is all zeros.
    pub(crate) fn cut(self, message: &[u8], segment: u32, mad: &mut Mad) {
        let total = self.segments(message.len());
        let data = |segment| message.get(self.offset(segment)..).unwrap_or_default();
        put(mad, 0, message.get(..self.headers).unwrap_or_default());
        put(mad, self.headers, data(segment));

        let pad = self.data.saturating_sub(data(total).len()) as u32;
        // The first segment has the length of the whole transfer, and the last its own.
        let counted = match segment {
            1 => total,
            _ if segment == total => 1,
            _ => 0,
        };
        let rmpp = RmppHeader {
            first: segment == 1,
            last: segment == total,
            segment,
            length_or_window: counted.saturating_mul(FULL_PAYLOAD).saturating_sub(pad),
            ..RmppHeader::new(RmppType::DATA)
        };
        // A whole MAD has room for every header.
        let _ = rmpp.write(mad);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Putting the segments of an incoming transfer together.

use rrdma_wire::mad::{Header, Mad, RmppHeader, RmppStatus};

use super::{Control, Layout};
use crate::fields::put;
use crate::limits::{MAX_MESSAGE, TRANSFER_TIMEOUT_MS, WINDOW};
use crate::{Address, AgentId, Buffer, Bytes, Instant, SendId, Types};

// `Partial::ahead` has a bit for each segment of the window.
const _: () = assert!(WINDOW <= u64::BITS);

/// The record of an incoming transfer, which outlasts the transfer to recognise duplicates.
pub(crate) struct Transfer<T: Types> {
    pub(crate) agent: AgentId,
    pub(crate) header: Header,
    pub(crate) peer: T::Address,
    /// The request that this answers.
    pub(crate) request: Option<SendId>,
    pub(crate) expires: Instant,
    /// The first window of the response, which the requester of a double-sided transfer sets.
    pub(crate) response_window: u32,
    /// The message, until it is complete.
    pub(crate) partial: Option<Partial<Bytes<T>>>,
    /// The latest ACK, from which a STOP or ABORT is made too.
    pub(crate) reply: Control,
}

impl<T: Types> Transfer<T> {
    pub(crate) fn new(
        agent: AgentId,
        header: &Header,
        first: &Mad,
        peer: &T::Address,
        request: Option<SendId>,
        now: Instant,
    ) -> Self {
        Self {
            agent,
            header: *header,
            peer: *peer,
            request,
            expires: now.after_ms(TRANSFER_TIMEOUT_MS),
            response_window: 1,
            partial: Some(Partial::new(Layout::of(header.class))),
            reply: Control::reverse_direction(header, first),
        }
    }

    /// Returns whether a MAD, going either way, is of the same transaction.
    pub(crate) fn same_transaction(&self, header: &Header, peer: &T::Address) -> bool {
        self.header.tid == header.tid
            && self.header.class == header.class
            && self.header.class_version == header.class_version
            && self.peer.same_peer(peer)
    }

    pub(crate) fn bytes(&self) -> usize {
        let partial = self.partial.as_ref();
        partial.map_or(0, |partial| partial.message.len())
    }
}

/// A message that lacks segments. Those that come out of order are kept, so reordering costs no
/// timeout.
pub(crate) struct Partial<B> {
    pub(crate) message: B,
    layout: Layout,
    /// All segments up to this one have arrived.
    received: u32,
    /// Bit `n` says that segment `received + 1 + n` has arrived.
    ahead: u64,
    /// The last segment that the sender may send.
    allowed: u32,
    /// The last segment's number and data length, once either end of the transfer has told.
    end: Option<(u32, usize)>,
}

/// What a segment did to a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Duplicate,
    OutOfWindow,
    Stored,
    WindowFilled,
    Complete,
}

/// Why a transfer cannot go on.
#[derive(Clone, Copy)]
pub(crate) enum ReassemblyError {
    BadLength,
    TooBig,
    NoMemory,
}

impl ReassemblyError {
    pub(crate) fn status(self) -> RmppStatus {
        match self {
            Self::BadLength => RmppStatus::BAD_LENGTH,
            Self::TooBig | Self::NoMemory => RmppStatus::RESOURCES_EXHAUSTED,
        }
    }
}

impl<B: Buffer> Partial<B> {
    fn new(layout: Layout) -> Self {
        Self {
            message: B::default(),
            layout,
            received: 0,
            ahead: 0,
            allowed: 1,
            end: None,
        }
    }

    /// Makes `reply` an ACK of what has arrived.
    pub(crate) fn ack(&self, reply: Control) -> Control {
        reply.ack(self.received, self.allowed)
    }

    /// Adds a segment. The message may grow by `room` bytes.
    pub(crate) fn add(
        &mut self,
        mad: &Mad,
        rmpp: &RmppHeader,
        room: usize,
    ) -> Result<Progress, ReassemblyError> {
        if rmpp.segment > self.allowed {
            return Ok(Progress::OutOfWindow);
        }
        let distance = rmpp.segment.checked_sub(self.received.saturating_add(1));
        let bit = distance.and_then(|distance| 1u64.checked_shl(distance));
        let Some(bit) = bit.filter(|bit| self.ahead & bit == 0) else {
            return Ok(Progress::Duplicate);
        };
        let len = self.data_len(rmpp).ok_or(ReassemblyError::BadLength)?;
        self.store(mad, rmpp.segment, len, room)?;

        self.ahead |= bit;
        let run = self.ahead.trailing_ones();
        self.ahead = self.ahead.checked_shr(run).unwrap_or(0);
        self.received = self.received.saturating_add(run);
        if self.end.is_some_and(|(last, _)| last == self.received) {
            Ok(Progress::Complete)
        } else if self.received == self.allowed {
            self.allowed = self.allowed.saturating_add(WINDOW);
            Ok(Progress::WindowFilled)
        } else {
            Ok(Progress::Stored)
        }
    }

    /// Returns how much data a new segment holds, if it agrees with the others on the end.
    fn data_len(&mut self, rmpp: &RmppHeader) -> Option<usize> {
        if rmpp.first && rmpp.length_or_window != 0 {
            self.end = Some(self.layout.end_of(rmpp.length_or_window)?);
        }
        if !rmpp.last {
            let fits = self.end.is_none_or(|(last, _)| rmpp.segment < last);
            return fits.then_some(self.layout.data);
        }
        let len = self.layout.data_in(rmpp.length_or_window)?;
        let end = (rmpp.segment, len);
        let nothing_follows = self.message.len() <= self.layout.offset(rmpp.segment);
        (*self.end.get_or_insert(end) == end && nothing_follows).then_some(len)
    }

    fn store(
        &mut self,
        mad: &Mad,
        segment: u32,
        len: usize,
        room: usize,
    ) -> Result<(), ReassemblyError> {
        let reach = |(segment, len)| self.layout.offset(segment).saturating_add(len);
        let needed = reach((segment, len));
        let growth = needed.saturating_sub(self.message.len());
        // An announced length can refuse a transfer early, but reserves nothing: it costs a
        // hostile peer one packet.
        if self.end.map_or(needed, reach) > MAX_MESSAGE || growth > room {
            return Err(ReassemblyError::TooBig);
        }
        if growth != 0 {
            let grown = self.message.grow_to(needed);
            grown.map_err(|_| ReassemblyError::NoMemory)?;
        }
        let (headers, data) = mad
            .split_at_checked(self.layout.headers)
            .unwrap_or_default();
        if segment == 1 {
            put(&mut self.message, 0, headers);
        }
        let data = data.get(..len).unwrap_or_default();
        put(&mut self.message, self.layout.offset(segment), data);
        Ok(())
    }
}

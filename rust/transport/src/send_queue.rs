// SPDX-License-Identifier: GPL-2.0

//! Private copies of the sends that have been fetched and not yet retired.
//!
//! User space can rewrite a WQE at any time, so each is read once and validated here, and
//! retransmission works from the copy.

use core::ops::Range;

use rrdma_wire::{FeatureOffer, Mtu, Psn};

use crate::limits::BASE_WINDOW;
use crate::memory::{total_len, ATOMIC_LEN};
use crate::negotiation::{Negotiation, MAX_OFFERS};
use crate::{
    failure, local, Capacity, Completed, Completion, Counter, Data, Host, Operation, Outcome,
    Reason, SendRequest, Sge, Status, Storage, MAX_MESSAGE,
};

/// The most sends that are under way. Each takes a PSN at least, so they can fill the base window.
const MAX_FETCHED: u32 = BASE_WINDOW;

/// Offers are queued together with the send that they go ahead of.
const MIN_SLOTS: u32 = MAX_OFFERS as u32 + 1;

/// A send, and the PSNs that it takes.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    pub(crate) request: SendRequest,
    /// The length of the message.
    pub(crate) len: u32,
    pub(crate) first: Psn,
    /// The PSN after the last.
    pub(crate) end: Psn,
    /// A local error, to be reported once the earlier sends have completed.
    pub(crate) error: Option<Outcome>,
}

impl Work {
    const UNUSED: Self = Self {
        request: SendRequest {
            id: 0,
            operation: Operation::Invalid(Outcome::FLUSHED),
            data: Data::Gather { count: 0 },
            signaled: false,
            solicited: false,
            fence: false,
            srq: 0,
        },
        len: 0,
        first: Psn::new(0),
        end: Psn::new(0),
        error: None,
    };

    fn offering(offer: FeatureOffer, psn: Psn) -> Self {
        Self {
            request: SendRequest {
                operation: Operation::Negotiate(offer),
                ..Self::UNUSED.request
            },
            first: psn,
            end: psn.next(),
            ..Self::UNUSED
        }
    }

    /// Returns whether it is the transport's own, of which the host knows nothing.
    #[inline]
    pub(crate) fn is_offer(&self) -> bool {
        matches!(self.request.operation, Operation::Negotiate(_)) && self.error.is_none()
    }

    /// Returns whether it is a SEND or an ordinary WRITE, with nothing wrong.
    #[inline]
    pub(crate) fn is_message(&self) -> bool {
        use Operation::{Send, SendInvalidate, Write};
        matches!(
            self.request.operation,
            Send { .. } | SendInvalidate { .. } | Write { .. }
        ) && self.error.is_none()
    }

    /// Returns whether it is a registration that has been carried out. All else takes a PSN.
    #[inline]
    fn is_registered(&self) -> bool {
        self.first == self.end
    }

    /// Returns the offset in the message, and the length, of the bytes that some PSNs carry.
    #[inline]
    pub(crate) fn extent(&self, mtu: Mtu, psn: Psn, packets: u32) -> (u32, u32) {
        let offset = mtu.times(psn.since(self.first));
        (
            offset,
            self.len.saturating_sub(offset).min(mtu.times(packets)),
        )
    }
}

/// Returns the length of a request's message, or what is wrong with the request.
#[inline]
fn validate(request: &SendRequest, sges: &[Sge]) -> Result<u32, Outcome> {
    const BAD_OPCODE: Outcome = Status::LocalQpOperation.because(Reason::BadOpcode);
    const BAD_WQE: Outcome = Status::LocalQpOperation.because(Reason::BadWqe);
    const BAD_LENGTH: Outcome = Status::LocalLength.because(Reason::BadLength);

    let len = match (request.operation, request.data) {
        (Operation::Invalid(status), _) if status != Status::Success => return Err(status),
        (Operation::Invalid(_) | Operation::Negotiate(_), _) => return Err(BAD_OPCODE),
        (operation, _) if operation.is_local() => Some(0),
        (Operation::Flush { how, .. }, _) if how.is_valid() => Some(0),
        (Operation::Flush { .. }, _) => return Err(BAD_OPCODE),
        (operation, Data::Inline { .. })
            if operation.is_rd_atomic() && !operation.has_empty_response() =>
        {
            return Err(Status::LocalQpOperation.because(Reason::InlineRead))
        }
        (_, Data::Inline { len, .. }) => (len <= MAX_MESSAGE).then_some(len),
        (_, Data::Gather { count }) => total_len(sges.get(..count).ok_or(BAD_WQE)?),
    };
    match (len, request.operation) {
        (Some(len), Operation::AtomicWrite { .. }) if len != ATOMIC_LEN => Err(BAD_LENGTH),
        (Some(len), operation) if !operation.is_atomic() => Ok(len),
        (Some(ATOMIC_LEN..), _) => Ok(ATOMIC_LEN),
        _ => Err(BAD_LENGTH),
    }
}

/// A ring of sends. Its indices run freely, and are masked on use.
pub(crate) struct SendQueue<S: Storage> {
    /// A power of two of them.
    works: S::Slice<Work>,
    /// `max_sges` for each of `works`.
    sges: S::Slice<Sge>,
    max_sges: usize,
    head: usize,
    /// The send that the next packet is taken from, between `head` and `tail`.
    cursor: usize,
    tail: usize,
}

impl<S: Storage> SendQueue<S> {
    pub(crate) fn new(capacity: &Capacity) -> Option<Self> {
        let slots = capacity
            .send_depth
            .clamp(MIN_SLOTS, MAX_FETCHED)
            .next_power_of_two() as usize;
        let max_sges = capacity.send_sges as usize;
        Some(Self {
            works: S::slice(Work::UNUSED, slots)?,
            sges: S::slice(Sge::default(), slots.checked_mul(max_sges)?)?,
            max_sges,
            head: 0,
            cursor: 0,
            tail: 0,
        })
    }

    pub(crate) fn clear(&mut self) {
        self.head = self.tail;
        self.rewind();
    }

    /// Returns how many sends can be under way.
    #[inline]
    pub(crate) fn slots(&self) -> u32 {
        self.works.len() as u32
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.head == self.tail
    }

    /// Returns the oldest send, with its SGEs.
    pub(crate) fn oldest(&self) -> Option<(&Work, &[Sge])> {
        self.get(self.head)
    }

    /// Returns the send under the cursor, with its SGEs.
    pub(crate) fn current(&self) -> Option<(&Work, &[Sge])> {
        self.get(self.cursor)
    }

    /// Moves the cursor past the current send.
    pub(crate) fn advance(&mut self) {
        self.cursor = self.cursor.wrapping_add(1);
    }

    /// Moves the cursor to the oldest send.
    pub(crate) fn rewind(&mut self) {
        self.cursor = self.head;
    }

    /// Records a local error in the current send.
    pub(crate) fn set_error(&mut self, status: Outcome) {
        self.set_error_at(self.cursor, status);
    }

    /// Returns the index of the send that an outstanding PSN belongs to.
    pub(crate) fn find(&self, psn: Psn) -> Option<usize> {
        let fetched = 0..self.tail.wrapping_sub(self.head);
        fetched.map(|n| self.head.wrapping_add(n)).find(|&index| {
            self.get(index)
                .is_some_and(|(work, _)| psn.since(work.first) < work.end.since(work.first))
        })
    }

    /// Records a local error in the send with this index.
    pub(crate) fn set_error_at(&mut self, index: usize, status: Outcome) {
        let slot = self.slot(index);
        if let Some(work) = self.works.get_mut(slot) {
            work.error = Some(status);
        }
    }

    /// Fetches a send to start at `first`, if the cursor has passed all the others.
    #[inline]
    pub(crate) fn refill(&mut self, host: &mut impl Host, first: Psn, mtu: Mtu) -> Option<()> {
        (self.cursor == self.tail).then(|| self.fetch(host, first, mtu))?
    }

    /// Returns whether the current send is an unsignaled SEND or WRITE, and another SEND or WRITE
    /// has been posted that can follow it at once.
    #[inline]
    pub(crate) fn is_followed(&mut self, host: &mut impl Host, mtu: Mtu) -> bool {
        let is_plain = |work: &Work| work.is_message() && !work.request.fence;
        let end = match self.current() {
            Some((work, _)) if !work.request.signaled && is_plain(work) => work.end,
            _ => return false,
        };
        let next = self.cursor.wrapping_add(1);
        if next == self.tail {
            self.fetch(host, end, mtu);
        }
        self.get(next).is_some_and(|(work, _)| is_plain(work))
    }

    fn fetch(&mut self, host: &mut impl Host, first: Psn, mtu: Mtu) -> Option<()> {
        if self.tail.wrapping_sub(self.head) == self.works.len() {
            return None;
        }
        let slot = self.slot(self.tail);
        let range = self.sge_range(slot);
        let (work, sges) = (self.works.get_mut(slot)?, self.sges.get_mut(range)?);
        let request = host.fetch_send(sges)?;
        let checked = validate(&request, sges);
        let len = checked.unwrap_or(0);
        // A READ takes as many PSNs as its responses do (C9-66).
        let end = first.plus(mtu.packets(len));
        *work = Work {
            request,
            len,
            first,
            end,
            error: checked.err().or_else(|| host.inject()),
        };
        self.tail = self.tail.wrapping_add(1);
        Some(())
    }

    /// As [`Self::refill`], but puts offers ahead of the send.
    ///
    /// Offers never go alone. If the peer has gone, there is thus a send that would have failed
    /// anyway, and the program sees what it would have seen without them.
    #[cold]
    pub(crate) fn refill_with_offers(
        &mut self,
        host: &mut impl Host,
        negotiation: &mut Negotiation,
        first: Psn,
        mtu: Mtu,
    ) -> Option<()> {
        let fetched = self.tail.wrapping_sub(self.head);
        if self.works.len().saturating_sub(fetched) <= MAX_OFFERS {
            return None;
        }
        self.refill(host, first, mtu)?;
        let mut work = *self.current()?.0;
        if work.error.is_some() || work.request.operation.is_local() {
            return Some(());
        }
        for offer in negotiation.take_offers() {
            let (from, to) = (self.slot(self.tail.wrapping_sub(1)), self.slot(self.tail));
            *self.works.get_mut(from)? = Work::offering(offer, work.first);
            (work.first, work.end) = (work.first.next(), work.end.next());
            *self.works.get_mut(to)? = work;
            let (from, to) = (self.sge_range(from), self.sge_range(to));
            self.sges.copy_within(from, to.start);
            self.tail = self.tail.wrapping_add(1);
            host.count(Counter::OfferSent);
        }
        Some(())
    }

    /// Carries out the registration under the cursor, and passes it. Returns whether that succeeded.
    ///
    /// It stays in the queue, without a PSN, so that it completes in its turn. Going back does not
    /// repeat it.
    pub(crate) fn register(&mut self, host: &mut impl Host) -> bool {
        let slot = self.slot(self.cursor);
        let Some(work) = self.works.get_mut(slot) else {
            return false;
        };
        if !work.is_registered() {
            let status = local::execute(host, &work.request.operation);
            if status != Status::Success {
                work.error = Some(status);
                return false;
            }
            work.end = work.first;
        }
        match self.cursor == self.head {
            true => _ = self.retire(host, Outcome::SUCCESS),
            false => self.advance(),
        }
        true
    }

    /// Completes the oldest of the host's sends in error.
    pub(crate) fn fail(&mut self, host: &mut impl Host, status: Outcome) {
        while self.oldest().is_some_and(|(work, _)| work.is_offer()) {
            self.retire(host, status);
        }
        self.retire(host, status);
    }

    /// Completes the oldest send, and returns whether there was one. Success also completes the
    /// registrations that were waiting for it.
    #[inline]
    pub(crate) fn retire(&mut self, host: &mut impl Host, status: Outcome) -> bool {
        let had_one = self.retire_one(host, status);
        while status == Status::Success
            && self.oldest().is_some_and(|(work, _)| work.is_registered())
        {
            self.retire_one(host, status);
        }
        had_one
    }

    fn retire_one(&mut self, host: &mut impl Host, status: Outcome) -> bool {
        let Some((work, _)) = self.oldest() else {
            return false;
        };
        if !work.is_offer() {
            let request = &work.request;
            let mut completion = Completion::bare(request.id, request.operation.kind(), status);
            if status == Status::Success {
                completion.len = work.len;
                if completion.kind == Completed::Send {
                    host.count(Counter::SendSent);
                }
            } else {
                failure::of_request(host, request, work.len, status);
            }
            host.retire_send(
                (request.signaled || status != Status::Success).then_some(&completion),
            );
        }
        if self.cursor == self.head {
            self.advance();
        }
        self.head = self.head.wrapping_add(1);
        true
    }

    /// Flushes the oldest send, fetched or not, and returns whether there was one.
    pub(crate) fn flush_one(&mut self, host: &mut impl Host) -> bool {
        if self.retire(host, Outcome::FLUSHED) {
            return true;
        }
        let scratch = self.sges.get_mut(..self.max_sges).unwrap_or_default();
        let Some(request) = host.fetch_send(scratch) else {
            return false;
        };
        let kind = request.operation.kind();
        host.retire_send(Some(&Completion::bare(request.id, kind, Outcome::FLUSHED)));
        true
    }

    /// The SGEs past a send's own count are stale, but they lie beyond its length too.
    pub(crate) fn get(&self, index: usize) -> Option<(&Work, &[Sge])> {
        if index == self.tail {
            return None;
        }
        let slot = self.slot(index);
        Some((self.works.get(slot)?, self.sges.get(self.sge_range(slot))?))
    }

    fn slot(&self, index: usize) -> usize {
        index & self.works.len().wrapping_sub(1)
    }

    fn sge_range(&self, slot: usize) -> Range<usize> {
        let start = slot.wrapping_mul(self.max_sges);
        start..start.wrapping_add(self.max_sges)
    }
}

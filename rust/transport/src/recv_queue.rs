// SPDX-License-Identifier: GPL-2.0

//! The receive that the responder has fetched and not yet completed.

use crate::memory::total_len;
use crate::{Completed, Completion, Event, Host, Outcome, Sge, Spans, Storage, MAX_MESSAGE};

/// A private copy of a receive work request.
#[derive(Clone, Copy)]
pub(crate) struct Receive {
    pub(crate) id: u64,
    /// How many bytes it holds, or `None` if the WQE is malformed.
    pub(crate) room: Option<u32>,
}

pub(crate) struct RecvQueue<S: Storage> {
    sges: S::Slice<Sge>,
    current: Option<Receive>,
    /// Whether [`Event::LastReceive`] has been raised.
    detached: bool,
}

impl<S: Storage> RecvQueue<S> {
    pub(crate) fn new(max_sges: u32) -> Option<Self> {
        Some(Self {
            sges: S::slice(Sge::default(), max_sges as usize)?,
            current: None,
            detached: false,
        })
    }

    pub(crate) fn clear(&mut self) {
        self.detached = false;
        self.current = None;
    }

    /// Returns the current receive, fetching one if there is none.
    pub(crate) fn get_or_fetch(&mut self, host: &mut impl Host) -> Option<Receive> {
        if self.current.is_none() {
            let request = host.fetch_recv(&mut self.sges)?;
            let sges = request.count.and_then(|count| self.sges.get(..count));
            self.current = Some(Receive {
                id: request.id,
                room: sges.map(|sges| total_len(sges).unwrap_or(MAX_MESSAGE)),
            });
        }
        self.current
    }

    pub(crate) fn has_fetched(&self) -> bool {
        self.current.is_some()
    }

    /// Returns how many bytes the current receive holds.
    pub(crate) fn room(&self) -> u32 {
        self.current.and_then(|receive| receive.room).unwrap_or(0)
    }

    /// Selects bytes of the current receive, which must lie within its room.
    pub(crate) fn spans(&self, offset: u32, len: u32) -> Spans<'_> {
        Spans::new(&self.sges, offset, len)
    }

    pub(crate) fn complete(&mut self, host: &mut impl Host, completion: &Completion) {
        self.current = None;
        host.retire_recv(completion);
    }

    /// Completes the current receive in error, and returns whether there was one.
    pub(crate) fn fail(&mut self, host: &mut impl Host, status: Outcome) -> bool {
        let Some(receive) = self.current else {
            return false;
        };
        self.complete(host, &Completion::bare(receive.id, Completed::Recv, status));
        true
    }

    /// Flushes the oldest receive, fetched or not, and returns whether there was one.
    pub(crate) fn flush_one(&mut self, host: &mut impl Host) -> bool {
        if !host.shares_receives() {
            return self.get_or_fetch(host).is_some() && self.fail(host, Outcome::FLUSHED);
        }
        self.fail(host, Outcome::FLUSHED);
        if !core::mem::replace(&mut self.detached, true) {
            host.raise(Event::LastReceive);
        }
        false
    }
}

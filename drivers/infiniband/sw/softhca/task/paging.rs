// SPDX-License-Identifier: GPL-2.0

//! Waiting for pages of memory that is not pinned.
//!
//! An access that finds a page absent leaves a [`Miss`], and the transport pauses. The queue pair's
//! pager faults the page in, and the transport tries again. Requests that arrive meanwhile are kept,
//! so the peer sees only a delay.

use super::Keys;
use crate::out_of_order::Bounded;
use core::ops::Range;
use kernel::prelude::*;
use rrdma_abstractions::deferred::now;
use rrdma_core::verbs::{PageRequest, Pager, QpAttributes};
use rrdma_transport::{ack_timeout_nanos, AccessType, Fault};

/// How much more of a message is brought in along with the page that it misses.
const READ_AHEAD: usize = 2 << 20;

/// How many packets can wait for a page: a full window, and what a timeout sends again.
const MAX_PARKED: usize = 256;

/// An access that found a page absent.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Miss {
    /// The region's own, also where the access came through a window.
    pub(super) key: u32,
    pub(super) bytes: Range<usize>,
    pub(super) access_type: AccessType,
}

/// A request that waits for a page, or behind one that does.
pub(super) struct Parked<H> {
    pub(super) header: H,
    pub(super) bytes: Bounded<u8>,
}

pub(crate) struct Paging<H> {
    /// Others that miss meanwhile will miss again.
    wanted: Option<Miss>,
    /// What the pager has been given. After a reset that is no longer what is wanted.
    serving: Option<Miss>,
    /// When it was given that.
    since: u64,
    /// It could not be served, so the access is denied when it is tried again.
    failed: Option<Miss>,
    /// The region and bytes of the message that was last checked as a whole.
    message: (u32, Range<usize>),
    /// A request has missed, so the others must queue up.
    is_postponing: bool,
    /// For how long they may, if not for ever.
    longest: Option<u64>,
    parked: KVec<Parked<H>>,
}

impl<H> Paging<H> {
    pub(super) fn new() -> Self {
        Self {
            wanted: None,
            serving: None,
            since: 0,
            failed: None,
            message: (0, 0..0),
            is_postponing: false,
            longest: None,
            parked: KVec::new(),
        }
    }

    pub(super) fn clear(&mut self) {
        *self = Self {
            serving: self.serving.take(),
            ..Self::new()
        };
    }

    /// A requester that hears nothing runs out of retries, while RNR NAKs can keep it waiting for
    /// ever, or fail it at once. Its settings are unknown, so it is taken to have the same as this
    /// end. NAKs start when half of its retries have gone, unless it would not stand one.
    pub(crate) fn configure(&mut self, attributes: &QpAttributes) {
        let tries = u64::from(attributes.retry_count).saturating_add(1);
        self.longest = ack_timeout_nanos(attributes.timeout)
            .filter(|_| attributes.rnr_retry != 0)
            .map(|timeout| timeout.saturating_mul(tries) / 2);
    }

    #[inline]
    pub(super) fn expect_message(&mut self, key: u32, bytes: Range<usize>) {
        self.message = (key, bytes);
    }

    /// Takes note of a miss, and returns what the transport is to be told.
    #[cold]
    pub(super) fn miss(&mut self, miss: Miss) -> Fault {
        if self.failed.take_if(|failed| *failed == miss).is_some() {
            return Fault::Denied;
        }
        self.wanted.get_or_insert(miss);
        Fault::NotResident
    }

    #[inline]
    pub(super) fn is_waiting_for(&self, access_type: AccessType) -> bool {
        matches!(&self.wanted, Some(miss) if miss.access_type == access_type)
    }

    /// Gives the pager what is wanted, if it is free.
    #[inline]
    pub(super) fn dispatch(&mut self, pager: &Pager, keys: &Keys) {
        if self.wanted.is_some() && self.serving.is_none() {
            self.start(pager, keys);
        }
    }

    #[cold]
    fn start(&mut self, pager: &Pager, keys: &Keys) {
        (self.serving, self.since) = (self.wanted.clone(), now());
        let (Some(miss), (key, message)) = (&self.serving, &self.message) else {
            return;
        };
        let request = PageRequest {
            key: miss.key,
            bytes: miss.bytes.clone(),
            read_ahead: match *key == miss.key && message.contains(&miss.bytes.start) {
                true => message.end.min(miss.bytes.end.saturating_add(READ_AHEAD)),
                false => miss.bytes.end,
            },
            writes: !matches!(
                miss.access_type,
                AccessType::LocalRead | AccessType::RemoteRead
            ),
        };
        pager.start(keys.domain_for(miss.access_type), request);
    }

    /// Ends the wait, if the fault has ended. Returns the requests that are to be received again.
    #[inline]
    pub(super) fn collect(&mut self, pager: &Pager) -> KVec<Parked<H>> {
        let Some(outcome) = self.serving.as_ref().and_then(|_| pager.outcome()) else {
            return KVec::new();
        };
        let served = self.serving.take();
        if self.wanted == served {
            self.wanted = None;
            self.failed = served.filter(|_| outcome.is_err());
        }
        self.is_postponing = false;
        core::mem::take(&mut self.parked)
    }

    fn is_overdue(&self) -> bool {
        let waited = || now().saturating_sub(self.since);
        self.serving.is_some() && self.longest.is_some_and(|longest| waited() > longest)
    }

    /// See [`Host::postpone`](rrdma_transport::Host::postpone).
    pub(super) fn postpone(&mut self) -> bool {
        self.is_postponing = !self.is_overdue();
        self.is_postponing
    }

    /// Whether a request has to be parked. When that has gone on for too long, those that were are
    /// dropped: the requester is about to be told to send them again.
    #[inline]
    pub(super) fn is_postponing(&mut self) -> bool {
        if self.is_postponing && self.is_overdue() {
            (self.is_postponing, self.parked) = (false, KVec::new());
        }
        self.is_postponing
    }

    /// Keeps a request, if there is room.
    #[cold]
    pub(super) fn park(&mut self, request: Parked<H>) -> Option<()> {
        (self.parked.len() < MAX_PARKED).then_some(())?;
        self.parked.push(request, GFP_ATOMIC | __GFP_NOWARN).ok()
    }
}

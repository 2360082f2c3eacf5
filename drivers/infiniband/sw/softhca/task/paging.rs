// SPDX-License-Identifier: GPL-2.0

//! Waiting for pages of memory that is not pinned.
//!
//! An access that finds a page absent leaves a [`Miss`], and the transport pauses. The queue pair's
//! pager faults the page in, and the transport tries again. Requests that arrive meanwhile are kept,
//! so the peer sees only a delay.

use super::Keys;
use crate::out_of_order::{run_flags, Bounded};
use core::ops::Range;
use kernel::prelude::*;
use rrdma_abstractions::deferred::now;
use rrdma_core::verbs::{PageRequest, Pager, QpAttributes};
use rrdma_transport::{ack_timeout_nanos, AccessType, Fault};

/// How much more of a message is brought in along with the page that it misses.
const READ_AHEAD: usize = 2 << 20;

/// How many packets can wait for a page: a full window, and what a timeout sends again.
const MAX_PARKED: usize = 256;

/// Likewise for UC and UD, whose peer has no window and sends nothing again.
const MAX_PARKED_UNRELIABLE: usize = 2048;

/// And how many bytes, since all queue pairs share the room for them.
const MAX_PARKED_BYTES: usize = 2 << 20;

/// What the pager is to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// Bring pages in, for this kind of access.
    Pages(AccessType),
    /// Write them back to persistent memory.
    WriteBack,
}

/// An access that found a page absent.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Miss {
    /// The region's own, also where the access came through a window.
    pub(super) key: u32,
    pub(super) bytes: Range<usize>,
    pub(super) need: Need,
    /// On XRC, the SRQ whose PD has the region.
    pub(super) srq: Option<u32>,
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
    /// It has been written back, so the FLUSH succeeds when it is tried again.
    written_back: Option<Miss>,
    /// The region and bytes of the message that was last checked as a whole.
    message: (u32, Range<usize>),
    /// A request has missed, so the others must queue up.
    is_postponing: bool,
    /// For how long they may, if not for ever.
    longest: Option<u64>,
    parked: KVec<Parked<H>>,
    /// Their lengths, if there are any.
    parked_bytes: usize,
    is_reliable: bool,
}

impl<H> Paging<H> {
    pub(super) fn new(is_reliable: bool) -> Self {
        Self {
            wanted: None,
            serving: None,
            since: 0,
            failed: None,
            written_back: None,
            message: (0, 0..0),
            is_postponing: false,
            longest: None,
            parked: KVec::new(),
            parked_bytes: 0,
            is_reliable,
        }
    }

    pub(super) fn clear(&mut self) {
        *self = Self {
            // No later FLUSH may take an earlier write-back for its own.
            serving: self.serving.take().map(|miss| Miss { key: 0, ..miss }),
            ..Self::new(self.is_reliable)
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

    /// Likewise for a FLUSH that has too much to write back at once.
    pub(super) fn write_back(&mut self, miss: Miss) -> Result<(), Fault> {
        match self.written_back.take() {
            Some(done) if done == miss => Ok(()),
            _ => Err(self.miss(miss)),
        }
    }

    #[inline]
    pub(super) fn is_waiting_for(&self, access_type: AccessType) -> bool {
        matches!(&self.wanted, Some(miss) if miss.need == Need::Pages(access_type))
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
        let srq = (keys.xrcd.as_ref().zip(miss.srq)).and_then(|(xrcd, number)| xrcd.srq(number));
        let domain = |access_type| {
            srq.as_ref()
                .map_or(keys.domain_for(access_type), |srq| &srq.queue.domain)
        };
        let Need::Pages(access_type) = miss.need else {
            return pager.write_back(
                domain(AccessType::RemoteWrite),
                miss.key,
                miss.bytes.clone(),
            );
        };
        let request = PageRequest {
            key: miss.key,
            bytes: miss.bytes.clone(),
            read_ahead: match *key == miss.key && message.contains(&miss.bytes.start) {
                true => message.end.min(miss.bytes.end.saturating_add(READ_AHEAD)),
                false => miss.bytes.end,
            },
            writes: !matches!(access_type, AccessType::LocalRead | AccessType::RemoteRead),
        };
        pager.start(domain(access_type), request);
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
            (self.failed, self.written_back) = match outcome {
                Ok(()) => (None, served.filter(|miss| miss.need == Need::WriteBack)),
                Err(EAGAIN) => (None, None),
                Err(_) => (served, None),
            };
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
        let most = if self.is_reliable {
            MAX_PARKED
        } else {
            MAX_PARKED_UNRELIABLE
        };
        let before = if self.parked.is_empty() {
            0
        } else {
            self.parked_bytes
        };
        let bytes = before.saturating_add(request.bytes.len());
        (self.parked.len() < most && bytes <= MAX_PARKED_BYTES).then_some(())?;
        self.parked.push(request, run_flags()).ok()?;
        self.parked_bytes = bytes;
        Some(())
    }
}

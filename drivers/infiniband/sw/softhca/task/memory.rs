// SPDX-License-Identifier: GPL-2.0

//! Registered memory, reached by key. Every access checks its key, range and right.

use super::{
    paging::{Miss, Need, Paging},
    Keys,
};
use crate::srq::XrcSrq;
use core::{cell::Cell, ops::Range, ptr};
use kernel::error::{code::EAGAIN, Result};
use rrdma_abstractions::{mm::Pages, sync::SleepableGuard};
use rrdma_core::{
    reasons::{Op, Why},
    verbs::{AccessFlag, Domain, Region},
};
use rrdma_transport::{AccessType, Atomic, Fault, OutgoingTrain, Remote, Sge, Spans};

#[inline]
fn right_for(access_type: AccessType) -> Option<AccessFlag> {
    match access_type {
        AccessType::LocalRead => None,
        AccessType::LocalWrite | AccessType::Receive => Some(AccessFlag::LocalWrite),
        AccessType::RemoteRead => Some(AccessFlag::RemoteRead),
        AccessType::RemoteWrite => Some(AccessFlag::RemoteWrite),
        AccessType::RemoteAtomic => Some(AccessFlag::RemoteAtomic),
    }
}

/// The memory that a queue pair can reach, for one run.
pub(super) struct Memory<'a, H> {
    keys: &'a Keys,
    pub(super) paging: &'a mut Paging<H>,
    /// The packets of a run nearly always use one region, so it is looked up once.
    last: Option<(&'a Domain, u32, SleepableGuard<'a, Region>)>,
    /// On an XRC target, the SRQ of the request in hand.
    pub(super) srq: Option<SleepableGuard<'a, XrcSrq>>,
    /// The latest access that was denied. It is explained only if that fails a request.
    pub(super) denied: Cell<Option<(Op, Sge)>>,
}

impl<'a, H> Memory<'a, H> {
    #[inline]
    pub(super) fn new(keys: &'a Keys, paging: &'a mut Paging<H>) -> Self {
        Self {
            keys,
            paging,
            last: None,
            srq: None,
            denied: Cell::new(None),
        }
    }

    /// See [`Host::select_srq`](rrdma_transport::Host::select_srq).
    #[inline(never)]
    pub(super) fn select_srq(&mut self, number: u32) -> bool {
        if self.srq_number() != Some(number) {
            self.srq = self.keys.xrcd.as_ref().and_then(|xrcd| xrcd.srq(number));
        }
        self.srq.is_some()
    }

    pub(super) fn srq_number(&self) -> Option<u32> {
        self.srq.as_ref().map(|srq| srq.number)
    }

    /// Where the key of such an access is.
    pub(super) fn domain(&self, access_type: AccessType) -> &Domain {
        match &self.srq {
            Some(srq) => &srq.queue.domain,
            None => self.keys.domain_for(access_type),
        }
    }

    #[cold]
    fn deny(&self, key: u32, addr: u64, len: usize, access_type: AccessType) -> Fault {
        let op = match access_type {
            AccessType::LocalRead => Op::Gather,
            AccessType::LocalWrite => Op::Scatter,
            AccessType::Receive => Op::Receive,
            AccessType::RemoteRead => Op::Read,
            AccessType::RemoteWrite => Op::Write,
            AccessType::RemoteAtomic => Op::Atomic,
        };
        let len = len as u32;
        self.denied.set(Some((op, Sge { addr, len, key })));
        Fault::Denied
    }

    /// Finds why the latest access was denied. If no key has denied one, its pages have.
    pub(super) fn diagnose(&self) -> Why {
        match self.denied.take() {
            Some((Op::Receive, span)) => {
                self.domain(AccessType::Receive).diagnose(Op::Receive, span)
            }
            Some((op, span)) => self.domain(AccessType::RemoteWrite).diagnose(op, span),
            None => Why::MemoryUnavailable,
        }
    }

    /// If the key is a fast region's, checks an access and calls `access` for each piece of it.
    #[inline]
    fn with_pieces(
        &self,
        span: Sge,
        access_type: AccessType,
        mut access: impl FnMut(Pages<'_>, usize, Range<usize>) -> Option<()>,
    ) -> Option<Result<(), Fault>> {
        let domain = self.keys.domain_for(access_type);
        let outcome = domain.fast_region(span.key)?.access(
            domain,
            span.key,
            (span.addr, span.len.into()),
            right_for(access_type),
            |region, offset, part| access(region.pages(), offset, part),
        );
        Some(outcome.ok_or_else(|| self.deny(span.key, span.addr, span.len as usize, access_type)))
    }

    #[inline(always)]
    fn region(&mut self, domain: &'a Domain, key: u32) -> Option<&Region> {
        if !matches!(self.last, Some((of, last, _)) if last == key && ptr::eq(of, domain)) {
            self.last = domain.region(key).map(|region| (domain, key, region));
        }
        self.last.as_ref().map(|(.., region)| &**region)
    }

    /// If all of a train's payload is in one pinned region that allows it to be read, returns the
    /// region and the offset.
    #[inline]
    pub(super) fn pinned(&mut self, train: &OutgoingTrain<'_>) -> Option<(&Region, usize)> {
        let span = train
            .spans
            .clone()
            .next()
            .filter(|span| span.len == train.layout.len)?;
        let region = self.region(self.keys.domain_for(train.access_type), span.key)?;
        let offset = region.locate(span.addr, span.len.into(), right_for(train.access_type))?;
        region.pages().can_be_lent().then_some((region, offset))
    }

    /// Checks a write, and has `copy` make it: of which bytes of `span`, to which pages, and where.
    /// An absent page is left for the packet that meets it.
    pub(super) fn write_train(
        &mut self,
        span: Sge,
        access_type: AccessType,
        copy: &dyn Fn(Range<usize>, &Pages<'_>, usize) -> Result,
    ) -> Result<(), Fault> {
        let scattered = self.with_pieces(span, access_type, |pages, at, part| {
            copy(part, &pages, at).ok()
        });
        scattered.unwrap_or_else(|| {
            let len = span.len as usize;
            self.locate(span.key, span.addr, len, access_type, |region, at| {
                copy(0..len, &region.pages(), at)
            })?
            .map_err(|_| Fault::Denied)
        })
    }

    /// Checks an access, and calls `access` with the region and the offset in it.
    #[inline]
    fn locate<R>(
        &mut self,
        key: u32,
        addr: u64,
        len: usize,
        access_type: AccessType,
        access: impl FnOnce(&Region, usize) -> R,
    ) -> Result<R, Fault> {
        let domain = self.keys.domain_for(access_type);
        match self.region(domain, key) {
            Some(region) => region
                .locate(addr, len as u64, right_for(access_type))
                .map(|offset| access(region, offset)),
            None => self.locate_elsewhere(key, (addr, len as u64), access_type, access),
        }
        .ok_or_else(|| self.deny(key, addr, len, access_type))
    }

    /// Likewise for a key that no region of the QP's own has: that of a window, or one on XRC.
    #[inline(never)]
    fn locate_elsewhere<R>(
        &self,
        key: u32,
        (addr, len): (u64, u64),
        access_type: AccessType,
        access: impl FnOnce(&Region, usize) -> R,
    ) -> Option<R> {
        let (domain, right) = (self.domain(access_type), right_for(access_type));
        match (self.srq.as_ref().and_then(|_| domain.region(key)), right) {
            (Some(region), _) => Some(access(&region, region.locate(addr, len, right)?)),
            (None, None | Some(AccessFlag::LocalWrite)) => None,
            (None, Some(right)) => {
                domain.through_window(self.keys.qp, key, (addr, len), right, access)
            }
        }
    }

    /// Checks an access, and calls `access` with the pages and the offset in them.
    #[inline]
    fn with<R>(
        &mut self,
        key: u32,
        addr: u64,
        len: usize,
        access_type: AccessType,
        access: impl FnOnce(Pages<'_>, usize) -> Result<R>,
    ) -> Result<R, Fault> {
        self.locate(key, addr, len, access_type, |region, offset| {
            access(region.pages(), offset).map_err(|error| (error, region.key(), offset))
        })?
        .map_err(|(error, key, offset)| {
            let bytes = offset..offset.wrapping_add(len);
            match error == EAGAIN {
                true => self.paging.miss(Miss {
                    key,
                    bytes,
                    need: Need::Pages(access_type),
                    srq: self.srq_number(),
                }),
                false => Fault::Denied,
            }
        })
    }

    #[inline]
    pub(super) fn check(&mut self, span: Sge, access_type: AccessType) -> Result<(), Fault> {
        if let Some(outcome) = self.with_pieces(span, access_type, |_, _, _| Some(())) {
            return outcome;
        }
        let len = span.len as usize;
        let (key, offset) =
            self.locate(span.key, span.addr, len, access_type, |region, offset| {
                (region.key(), offset)
            })?;
        self.paging
            .expect_message(key, offset..offset.wrapping_add(len));
        // A response that misses is dropped, so one that is asked for now would be dropped too.
        match access_type == AccessType::LocalWrite && self.paging.is_waiting_for(access_type) {
            true => Err(Fault::NotResident),
            false => Ok(()),
        }
    }

    #[inline]
    pub(super) fn write(
        &mut self,
        key: u32,
        addr: u64,
        access_type: AccessType,
        bytes: &[u8],
    ) -> Result<(), Fault> {
        let span = Sge {
            addr,
            len: bytes.len() as u32,
            key,
        };
        let scattered = self.with_pieces(span, access_type, |memory, offset, part| {
            memory.write(offset, bytes.get(part)?).ok()
        });
        if let Some(outcome) = scattered {
            return outcome;
        }
        self.with(key, addr, bytes.len(), access_type, |memory, offset| {
            memory.write(offset, bytes)
        })
    }

    /// Fills all of `to`, or fails: what is left there would be another sender's data.
    #[inline(always)]
    pub(super) fn gather(
        &mut self,
        spans: Spans<'_>,
        access_type: AccessType,
        mut to: &mut [u8],
    ) -> Result<(), Fault> {
        for span in spans {
            let piece;
            (piece, to) = to
                .split_at_mut_checked(span.len as usize)
                .ok_or(Fault::Denied)?;
            let gathered = self.with_pieces(span, access_type, |memory, offset, part| {
                memory.read(offset, piece.get_mut(part)?).ok()
            });
            if gathered.transpose()?.is_some() {
                continue;
            }
            self.with(
                span.key,
                span.addr,
                piece.len(),
                access_type,
                |memory, offset| memory.read(offset, piece),
            )?;
        }
        to.is_empty().then_some(()).ok_or(Fault::Denied)
    }

    pub(super) fn atomic(&mut self, at: Remote, op: Atomic) -> Result<u64, Fault> {
        let access_type = match op {
            Atomic::Write(_) => AccessType::RemoteWrite,
            _ => AccessType::RemoteAtomic,
        };
        let apply = |memory: Pages<'_>, offset| match op {
            Atomic::CompareSwap { compare, swap } => memory.compare_swap(offset, compare, swap),
            Atomic::FetchAdd(add) => memory.fetch_add(offset, add),
            Atomic::Write(new) => memory.swap(offset, new),
        };
        const WORD: usize = size_of::<u64>();
        let (span, mut old) = (
            Sge {
                addr: at.addr,
                len: WORD as u32,
                key: at.key,
            },
            0,
        );
        let applied = self.with_pieces(span, access_type, |memory, offset, part| {
            old = (part.len() == WORD).then(|| apply(memory, offset))?.ok()?;
            Some(())
        });
        match applied {
            Some(outcome) => outcome.map(|()| old),
            None => self.with(at.key, at.addr, WORD, access_type, apply),
        }
    }
}

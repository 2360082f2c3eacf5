// SPDX-License-Identifier: GPL-2.0

//! Building packets in batches, and sending those off.

use crate::{
    counters::Counter,
    ledger::{Ledger, Observers},
    link::Link,
    outbox::{Outbox, Parcel},
    path::Path,
};
use rrdma_abstractions::{
    crypto::crc32_le,
    net::{Batch, PagePool},
    sync::{SpinLockBh, SpinLockBhGuard},
};
use rrdma_core::verbs::Direction;
use rrdma_transport::{Fault, SendError};
use rrdma_wire::{Crc32, Icrc, ICRC_LEN};

/// The most packets that are sent under one hold of a lock. A work item sends the rest.
const BUDGET: u32 = 128;

/// The kernel's CRC, which uses whatever the CPU has for it.
pub(crate) struct KernelCrc;

impl Crc32 for KernelCrc {
    #[inline]
    fn update(crc: u32, bytes: &[u8]) -> u32 {
        crc32_le(crc, bytes)
    }
}

/// One burst of a queue pair's packets. It must end with [`Output::flush`].
pub(crate) struct Output<'a> {
    link: &'a Link,
    outbox: &'a SpinLockBh<Outbox>,
    pub(crate) ledger: Ledger<'a>,
    pool: Option<SpinLockBhGuard<'a, PagePool>>,
    batch: Option<Batch>,
    budget: u32,
    /// Whether a packet had to wait for memory.
    pub(crate) starved: bool,
    /// Whether any went to the outbox.
    pub(crate) has_parcels: bool,
}

impl<'a> Output<'a> {
    #[inline]
    pub(crate) fn new(
        link: &'a Link,
        outbox: &'a SpinLockBh<Outbox>,
        observers: &'a mut Observers,
    ) -> Self {
        Self {
            link,
            outbox,
            ledger: Ledger::new(link, observers),
            pool: None,
            batch: None,
            budget: BUDGET,
            starved: false,
            has_parcels: false,
        }
    }

    /// Whether it has taken any packet.
    #[inline]
    pub(crate) fn is_used(&self) -> bool {
        self.budget < BUDGET
    }

    /// Adds a packet of `len` bytes from BTH to pad, all of which `fill` must write.
    #[inline]
    pub(crate) fn add(
        &mut self,
        path: &mut Path,
        len: usize,
        mut fill: impl FnMut(&mut [u8]) -> Result<(), Fault>,
    ) -> Result<(), SendError> {
        let left = self.budget.checked_sub(1).ok_or(SendError::Busy)?;
        let len = len.saturating_add(if path.is_local() { 0 } else { ICRC_LEN });
        let may_join = path.is_local() || self.link.batches();
        if !self
            .batch
            .as_ref()
            .is_some_and(|batch| may_join && batch.accepts(len))
        {
            self.flush(path);
            if path.is_local() && self.outbox.lock().is_full() {
                return Err(SendError::Busy);
            }
        }

        // The ICRC is over the copy, so it is right even if the program is changing its buffer.
        // It covers the IP header that this packet will have once the batch is segmented.
        path.envelope.set_payload_len(len as u16);
        let build = |bytes: &mut [u8]| {
            if path.is_local() {
                return fill(bytes);
            }
            let (packet, icrc) = bytes.split_last_chunk_mut().ok_or(Fault::Denied)?;
            fill(packet)?;
            *icrc = Icrc::<KernelCrc>::of(&path.envelope, packet).ok_or(Fault::Denied)?;
            Ok(())
        };
        if !self.append(len, build)? {
            self.starved = true;
            return Err(SendError::Busy);
        }
        path.envelope.set_id(path.envelope.id().wrapping_add(1));
        self.budget = left;
        Ok(())
    }

    /// Returns `false` if there is no memory.
    #[inline]
    fn append(
        &mut self,
        len: usize,
        build: impl FnOnce(&mut [u8]) -> Result<(), Fault>,
    ) -> Result<bool, Fault> {
        if self.batch.is_none() && len <= Batch::SMALL {
            self.batch = Batch::in_head(len, build)?;
            return Ok(self.batch.is_some());
        }
        if self.pool.is_none() {
            self.pool = self.link.pools.lock();
        }
        match (&mut self.batch, &mut self.pool) {
            (_, None) => Ok(false),
            (Some(batch), Some(pool)) => batch.push(pool, len, build),
            (None, Some(pool)) => {
                self.batch = Batch::new(pool, len, build)?;
                Ok(self.batch.is_some())
            }
        }
    }

    /// Sends the batch that is being built. If it is dropped on the way, that is a loss like any
    /// other.
    ///
    /// This runs under the engine's lock, as TCP sends under its socket's. Devices that loop a
    /// packet back queue it for a softirq, which waits until the lock is released.
    #[inline]
    pub(crate) fn flush(&mut self, path: &mut Path) {
        if let Some(batch) = self.batch.take() {
            self.send(path, batch);
        }
    }

    #[inline(never)]
    fn send(&mut self, path: &mut Path, batch: Batch) {
        let count = usize::from(batch.count());
        let mut bytes = batch.bytes();
        let sent = if path.is_local() {
            self.has_parcels = true;
            self.outbox.lock().push(Parcel {
                envelope: path.envelope,
                to: path.peer,
                batch,
            })
        } else {
            bytes = bytes.saturating_sub(ICRC_LEN.wrapping_mul(count));
            path.send(self.link, batch).is_ok()
        };
        if sent {
            self.ledger.batch(
                Direction::Egress,
                (path.carrier(), &path.envelope),
                count,
                bytes,
            );
        } else {
            self.ledger.add(Counter::SendError, count);
        }
    }
}

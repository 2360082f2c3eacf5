// SPDX-License-Identifier: GPL-2.0

//! Building packets in batches, and sending those off.

use crate::{
    header::{LoopbackBatch, RoceHeader},
    interface::Interface,
    path::RocePath,
    pools::Pools,
    statistics::PacketStatistics,
};
use kernel::prelude::*;
use rrdma_abstractions::{
    crypto::crc32_le,
    net::{Batch, Form, PagePool, SegmentBuilder, Socket},
    sync::SpinLockBhGuard,
};
use rrdma_core::verbs::Direction;
use rrdma_softhca::{Counter, LoopbackQueue, OutgoingSegment, Path, SegmentPayload, Sent, Wait};
use rrdma_transport::{Backpressure, Fault, Instant, Reason, SendError, Status};
use rrdma_wire::{Crc32, Icrc, BTH_LEN, ICRC_LEN};

/// How long to wait for memory.
const STARVED_NS: u64 = 1_000_000;

/// READ responses wait while an RC QP has this many bytes of buffer in the machine's queues: the
/// peer can ask for any amount. Its requests are bound by their window, which follows the path. If
/// they waited too, a queue that has stopped would keep them from ever running out of retries.
const MOST_QUEUED: u32 = 1 << 20;

/// No less than the buffer of one packet takes.
const PACKET_BUFFER: u32 = 10 << 10;

/// Where a queue pair's packets can go.
#[derive(Clone, Copy)]
pub(crate) struct Targets<'a> {
    pub(crate) interface: &'a Interface,
    pub(crate) pools: &'a Pools,
    pub(crate) loopback: &'a LoopbackQueue<LoopbackBatch>,
    pub(crate) socket: Option<&'a Socket>,
}

/// The kernel's CRC, which uses whatever the CPU has for it.
pub(crate) struct KernelCrc;

impl Crc32 for KernelCrc {
    #[inline]
    fn update(crc: u32, bytes: &[u8]) -> u32 {
        crc32_le(crc, bytes)
    }
}

/// One burst of a queue pair's packets. It must end with [`Transmitter::flush`].
pub(crate) struct Transmitter<'a> {
    pub(crate) to: Targets<'a>,
    pub(crate) statistics: PacketStatistics<'a>,
    /// Only for packets that nobody would send again.
    backpressure: Option<&'a mut Backpressure>,
    now: Instant,
    pool: Option<SpinLockBhGuard<'a, PagePool>>,
    batch: Option<Batch>,
    /// The form in which more may join that batch, once one has asked to.
    form: Option<Form>,
    /// For the packets of that batch.
    icrc: Icrc<KernelCrc>,
    pub(crate) sent: Sent,
}

impl<'a> Transmitter<'a> {
    #[inline]
    pub(crate) fn new(
        to: Targets<'a>,
        statistics: PacketStatistics<'a>,
        backpressure: Option<&'a mut Backpressure>,
        now: Instant,
    ) -> Self {
        Self {
            to,
            statistics,
            backpressure,
            now,
            pool: None,
            batch: None,
            form: None,
            icrc: Icrc::default(),
            sent: Sent::default(),
        }
    }

    fn pause(&mut self, wait: Wait) -> SendError {
        self.sent.wait = Some(wait);
        SendError::Busy
    }

    /// Waits until the socket has fewer than `bytes` queued.
    fn pause_for_room(&mut self, bytes: u32) -> SendError {
        self.to.socket.inspect(|socket| socket.wake_below(bytes));
        self.pause(Wait::ForRoom)
    }

    /// Adds a packet of `len` bytes from BTH to pad, all of which `fill` must write.
    #[inline]
    pub(crate) fn add(
        &mut self,
        path: &mut RocePath,
        len: usize,
        is_read_response: bool,
        mut fill: impl FnMut(&mut [u8]) -> Result<(), Fault>,
    ) -> Result<(), SendError> {
        let len = len.saturating_add(if path.is_loopback() { 0 } else { ICRC_LEN });
        let mut is_owned = true;
        if !self.can_join(path, len) {
            self.flush(path);
            is_owned = self.check_room(path, is_read_response)?;
            (self.form, self.icrc) = (None, Icrc::default());
        }

        // The ICRC is over the copy, so it is right even if the program is changing its buffer.
        // It covers the IP header that this packet will have once the batch is segmented.
        let build = |bytes: &mut [u8], icrc: &mut Icrc<KernelCrc>| {
            if path.is_loopback() {
                return fill(bytes);
            }
            let (packet, end) = bytes.split_last_chunk_mut().ok_or(Fault::Denied)?;
            fill(packet)?;
            *end = icrc
                .of(&path.ip_udp, path.ip_udp.id(), packet)
                .ok_or(Fault::Denied)?;
            Ok(())
        };
        if !self.append(path, len, build)? {
            return Err(self.starved());
        }
        path.ip_udp.set_id(path.ip_udp.id().wrapping_add(1));
        match self.backpressure.is_some() && !path.is_loopback() {
            true => self.send_unreliable(path, is_owned),
            false => Ok(()),
        }
    }

    #[inline(always)]
    fn can_join(&mut self, path: &RocePath, len: usize) -> bool {
        if !self.batch.as_ref().is_some_and(|batch| batch.accepts(len)) {
            return false;
        }
        self.form = self.form.or_else(|| path.form(self.to.interface));
        self.form.is_some()
    }

    fn starved(&mut self) -> SendError {
        self.pause(Wait::Until(self.now.after(STARVED_NS)))
    }

    /// See [`LinkLayer::transmit_segment`](rrdma_softhca::LinkLayer::transmit_segment).
    pub(crate) fn send_segment(
        &mut self,
        path: &mut RocePath,
        segment: &OutgoingSegment,
        payload: SegmentPayload<'_>,
    ) -> Result<(), SendError> {
        self.flush(path);
        self.check_room(path, segment.is_read_response)?;
        // The path is known to carry a middle packet.
        let piece = (segment.mtu.bytes() as usize).wrapping_add(BTH_LEN + ICRC_LEN);
        let batch = match (
            SegmentBuilder::new(&segment.head, segment.len, piece),
            payload,
        ) {
            (None, _) => None,
            (Some(builder), SegmentPayload::Lent(pages, offset)) => {
                Some(builder.lend(&pages, offset).map_err(|_| Fault::Denied)?)
            }
            (Some(builder), SegmentPayload::Copied(fill)) => {
                self.pool = self.pool.take().or_else(|| self.to.pools.lock());
                self.pool
                    .as_mut()
                    .map_or(Ok(None), |pool| builder.copy(pool, fill))?
            }
        };
        let batch = batch.ok_or_else(|| self.starved())?;
        path.ip_udp
            .set_id(path.ip_udp.id().wrapping_add(batch.count()));
        if self.send_as(path, batch, true, segment.counts_as).is_err() {
            self.statistics
                .counters
                .add(Counter::SendError, segment.counts_as.0);
        }
        Ok(())
    }

    /// Checks that another batch has somewhere to go. Returns whether the socket is to own it.
    #[inline]
    fn check_room(
        &mut self,
        path: &mut RocePath,
        is_read_response: bool,
    ) -> Result<bool, SendError> {
        if path.is_loopback() {
            let has_room = !self.to.loopback.is_full();
            return has_room.then_some(true).ok_or(SendError::Busy);
        }
        let queued = || self.to.socket.map_or(0, Socket::queued);
        let Some(backpressure) = &mut self.backpressure else {
            return match is_read_response && (self.to.socket.is_none() || queued() >= MOST_QUEUED) {
                true => Err(self.pause_for_room(MOST_QUEUED / 4 * 3)),
                false => Ok(true),
            };
        };
        if !backpressure.admits(self.now, queued()) {
            let low_water = backpressure.low_water();
            return Err(self.pause_for_room(low_water));
        }
        // The neighbour was known when the address was given, but the table may have forgotten
        // it. The stack then keeps some packets, and drops the oldest for more without a word.
        let route = path
            .route(self.to.interface)
            .ok()
            .filter(|route| !route.is_local());
        match route.map(|route| route.neighbour()) {
            None => Ok(true),
            Some(Some(neighbour)) if neighbour.is_known() => Ok(true),
            Some(Some(neighbour)) if neighbour.can_queue(PACKET_BUFFER) => Ok(false),
            Some(_) => Err(self.refused()),
        }
    }

    /// Sends the one packet of the batch, so that its fate is known before its send completes.
    #[inline(never)]
    fn send_unreliable(&mut self, path: &mut RocePath, is_owned: bool) -> Result<(), SendError> {
        let batch = self.batch.take().ok_or(SendError::Busy)?;
        let sent = self.send(path, batch, is_owned);
        if sent == Err(ENOBUFS) || sent == Err(ENOMEM) {
            return Err(self.refused());
        }
        if let Some(backpressure) = &mut self.backpressure {
            backpressure.on_sent();
        }
        if sent.is_err() {
            self.statistics.counters.count(Counter::SendError);
        }
        // With no route or no carrier it is lost, as it would be beyond this machine.
        match sent == Err(EMSGSIZE) {
            true => Err(SendError::Unsendable(
                Status::LocalLength.because(Reason::RouteMtu),
            )),
            false => Ok(()),
        }
    }

    /// The packet in hand has found no room in a queue that others fill too.
    #[cold]
    fn refused(&mut self) -> SendError {
        let (now, backpressure) = (self.now, self.backpressure.as_mut());
        match backpressure.and_then(|backpressure| backpressure.on_refusal(now)) {
            Some(again) => self.pause(Wait::Until(again)),
            None => {
                self.statistics.counters.count(Counter::SendError);
                SendError::Unsendable(Status::LocalQpOperation.because(Reason::TransmitStalled))
            }
        }
    }

    /// Returns `false` if there is no memory.
    #[inline(always)]
    fn append(
        &mut self,
        path: &RocePath,
        len: usize,
        build: impl FnOnce(&mut [u8], &mut Icrc<KernelCrc>) -> Result<(), Fault>,
    ) -> Result<bool, Fault> {
        let build = |bytes: &mut [u8]| build(bytes, &mut self.icrc);
        if self.batch.is_none() && len <= Batch::SMALL {
            self.batch = Batch::in_head(len, build)?;
            return Ok(self.batch.is_some());
        }
        if self.pool.is_none() {
            self.pool = self.to.pools.lock();
        }
        match (&mut self.batch, &mut self.pool) {
            (_, None) => Ok(false),
            (Some(batch), Some(pool)) => {
                batch.push(self.form.unwrap_or(Form::Joined), pool, len, build)
            }
            (None, Some(pool)) => {
                self.batch = match path.needs_linear(len) {
                    true => Batch::linear(pool, len, build)?,
                    false => Batch::new(pool, len, build)?,
                };
                Ok(self.batch.is_some())
            }
        }
    }

    /// Sends the batch that is being built. If it is dropped on the way, that is a loss like any
    /// other.
    ///
    /// This runs under the QP's lock, as TCP sends under its socket's. Devices that loop a
    /// packet back queue it for a softirq, which waits until the lock is released.
    #[inline]
    pub(crate) fn flush(&mut self, path: &mut RocePath) {
        if let Some(batch) = self.batch.take() {
            let count = batch.count();
            if self.send(path, batch, true).is_err() {
                self.statistics
                    .counters
                    .add(Counter::SendError, count.into());
            }
        }
    }

    #[inline]
    fn send(&mut self, path: &mut RocePath, batch: Batch, is_owned: bool) -> Result {
        let count = usize::from(batch.count());
        let icrcs = if path.is_loopback() {
            0
        } else {
            ICRC_LEN.wrapping_mul(count)
        };
        let bytes = batch.bytes().saturating_sub(icrcs);
        self.send_as(path, batch, is_owned, (count, bytes))
    }

    /// Sends a batch, and counts so many packets and bytes.
    #[inline(never)]
    fn send_as(
        &mut self,
        path: &mut RocePath,
        batch: Batch,
        is_owned: bool,
        (count, bytes): (usize, usize),
    ) -> Result {
        if path.is_loopback() {
            self.sent.used_loopback = true;
            let header = RoceHeader {
                ip_udp: path.ip_udp,
                interface: 0,
                is_whole: None,
            };
            self.to
                .loopback
                .push(path.peer, LoopbackBatch { header, batch })?;
        } else {
            self.sent.used_wire = true;
            path.send(
                self.to.interface,
                self.to.socket.filter(|_| is_owned),
                batch,
            )?;
        }
        let headers = (path.medium(), &path.ip_udp);
        self.statistics
            .add_batch(self.to.interface, Direction::Egress, headers, count, bytes);
        Ok(())
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Memory regions for fast registration.

use crate::{
    device::Device,
    keys::{join, Domain, FastRegion, Mapped},
    restrack::MrRecord,
    types::{IdEntry, UseRef},
};
use kernel::prelude::*;
use rrdma_abstractions::{alloc::MAY_FAIL, crypto::random, sync::Entry};

/// A region that lends scattered memory to a peer for one transfer.
///
/// [`FastMr::map`] chooses the memory, and an [`Operation::Register`] opens it. An
/// [`Operation::Invalidate`] closes it, and so does the peer's [`Operation::SendInvalidate`]. Once
/// either has completed no access is in flight, and the region can be registered again.
///
/// # Examples
///
/// Two pieces of a buffer, which the peer may write as if they were one:
///
/// ```
/// use kernel::prelude::*;
/// use rrdma_core::verbs::*;
///
/// fn lend(qp: &Qp, region: &FastMr, buffer: &Mr, turn: u8) -> Result<Remote> {
///     region.map(buffer.key(), [(8192, 100), (0, 4096)]);
///     let (key, access) = (region.key(turn), AccessFlag::LocalWrite | AccessFlag::RemoteWrite);
///     let register = Register { key, iova: 0, access: access.into() };
///     qp.post_send(&SendWork::new(1, Operation::Register(register), &[]))?;
///     Ok(Remote { addr: 0, key })
/// }
/// # Ok::<(), Error>(())
/// ```
///
/// [`Operation::Register`]: super::Operation::Register
/// [`Operation::Invalidate`]: super::Operation::Invalidate
/// [`Operation::SendInvalidate`]: super::Operation::SendInvalidate
pub struct FastMr {
    /// Dropping it waits for the accesses in flight.
    region: Entry<FastRegion>,
    entry: IdEntry<MrRecord>,
    index: u32,
    first_variant: u8,
}

impl FastMr {
    pub(super) fn new(device: &Device, pd: UseRef<Domain>, segments: u32) -> Result<Self> {
        match device.attributes().limits.fast_mr_segments {
            0 => return Err(EOPNOTSUPP),
            most if segments > most => return Err(EINVAL),
            _ => {}
        }
        let is_free = |index| pd.is_unused(index, 0..=u8::MAX);
        let (index, first_variant) = (device.keys.find(is_free).ok_or(ENOMEM)?, random() as u8);
        // NFS asks for more of these under writeback, and sends nothing until it has the answer.
        // After a refusal it goes on with those that it has. To wait for memory would deadlock.
        let flags = GFP_KERNEL_ACCOUNT | MAY_FAIL;
        let region = FastRegion::new(first_variant, segments as usize)?;
        let region = pd
            .fast_regions
            .as_ref()
            .ok_or(EINVAL)?
            .insert_with_flags(index, region, flags)?;
        let key = join(index, first_variant);
        let record = MrRecord {
            pd,
            key,
            iova: 0,
            len: 0,
        };
        let entry = device.restrack.mrs.insert_with_flags(|_| record, flags)?;
        Ok(Self {
            region,
            entry,
            index,
            first_variant,
        })
    }

    /// Its number in `rdma resource`.
    pub fn id(&self) -> u32 {
        self.entry.id()
    }

    /// One of its 256 keys. It starts with that of turn 0. Taking the next for each registration
    /// keeps a peer's stale key from working.
    pub fn key(&self, turn: u8) -> u32 {
        join(self.index, self.first_variant.wrapping_add(turn))
    }

    /// Chooses its memory: the addresses and lengths of pieces of the region whose key is `source`.
    /// It takes as many as fit. From here until it is registered, its key opens nothing.
    ///
    /// It can be called in any context, and reads the list with interrupts off.
    pub fn map(&self, source: u32, list: impl IntoIterator<Item = (u64, u32)>) -> Mapped {
        self.region.map(source, list.into_iter())
    }
}

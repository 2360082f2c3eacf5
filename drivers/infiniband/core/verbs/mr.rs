// SPDX-License-Identifier: GPL-2.0

//! Memory regions.

use crate::{
    device::Device,
    keys::{join, Backing, Domain, Region},
    restrack::MrRecord,
    types::{Access, AccessFlag, IdEntry, UseRef},
};
use core::convert::Infallible;
use kernel::{page::PAGE_SIZE, prelude::*, sync::Arc};
use rrdma_abstractions::{
    crypto::random,
    mm::{DirectMap, OnDemandMemory, PinnedMemory},
    sync::Entry,
};
use rrdma_transport::Sge;

/// A memory region.
pub struct Mr {
    /// Dropping it waits for the accesses in flight, and then unpins.
    region: Entry<Region>,
    entry: IdEntry<MrRecord>,
}

impl Mr {
    /// Registers `len` bytes of the calling process, which peers address from `iova` on.
    pub(crate) fn new(
        device: &Device,
        pd: UseRef<Domain>,
        address: u64,
        len: u64,
        iova: u64,
        access: Access,
    ) -> Result<Self> {
        let (limits, on_demand) = (
            &device.attributes().limits,
            access.contains(AccessFlag::OnDemand),
        );
        if access.contains(AccessFlag::FlushPersistent) || (on_demand && limits.on_demand.is_none())
        {
            return Err(EOPNOTSUPP);
        }
        let writable = access.contains(AccessFlag::LocalWrite);
        if (access.contains_any(AccessFlag::RemoteWrite | AccessFlag::RemoteAtomic) && !writable)
            || (address ^ iova) as usize % PAGE_SIZE != 0
            || len > limits.mr_size
            || iova.checked_add(len).is_none()
        {
            return Err(EINVAL);
        }
        let (address, size) = (address.try_into()?, len.try_into()?);
        let memory = match on_demand {
            true => Backing::OnDemand(Arc::new(
                OnDemandMemory::new(address, size, writable)?,
                GFP_KERNEL_ACCOUNT,
            )?),
            false => Backing::Pinned(PinnedMemory::new(address, size, writable)?),
        };
        Self::register(device, pd, memory, (iova, len), access)
    }

    pub(super) fn allocate(
        device: &Device,
        pd: UseRef<Domain>,
        len: usize,
        access: Access,
    ) -> Result<Self> {
        let memory = Backing::Pinned(PinnedMemory::allocate(len)?);
        Self::register(device, pd, memory, (0, len as u64), access)
    }

    /// It has no remote right, so its key is no R_Key.
    pub(super) fn for_dma(device: &Device, pd: UseRef<Domain>, memory: DirectMap) -> Result<Self> {
        let (memory, access) = (Backing::Direct(memory), AccessFlag::LocalWrite.into());
        Self::register(device, pd, memory, (0, u64::MAX), access)
    }

    fn register(
        device: &Device,
        pd: UseRef<Domain>,
        memory: Backing,
        (iova, len): (u64, u64),
        access: Access,
    ) -> Result<Self> {
        // The low byte of a key belongs to its user, who may change it in a memory window.
        let variant = random() as u8;
        let is_free = |index| pd.is_unused(index, variant..=variant);
        let key = join(device.keys.find(is_free).ok_or(ENOMEM)?, variant);
        let region = Region::new(memory, key, iova, len, access)?;
        Ok(Self {
            region: pd.regions.insert::<Infallible>(key, region)?,
            entry: device
                .restrack
                .mrs
                .insert(MrRecord { pd, key, iova, len })?,
        })
    }

    pub(crate) fn id(&self) -> u32 {
        self.entry.id()
    }

    /// A region with a window bound cannot be deregistered (IBTA 10.6.7.2.6).
    pub(crate) fn is_in_use(&self) -> bool {
        self.region
            .windows
            .as_ref()
            .is_some_and(|windows| windows.count() > 0)
    }

    /// The local key, which is also the remote one.
    pub fn key(&self) -> u32 {
        self.region.key()
    }

    /// Names some of its bytes in a work request.
    pub fn sge(&self, offset: usize, len: u32) -> Sge {
        Sge {
            addr: self.region.iova.wrapping_add(offset as u64),
            len,
            key: self.region.key(),
        }
    }

    /// Copies from it, in any context. Beyond its end is `EFAULT`.
    pub fn read(&self, offset: usize, to: &mut [u8]) -> Result {
        self.region.pages().read(offset, to)
    }

    /// Copies into it, likewise.
    pub fn write(&self, offset: usize, from: &[u8]) -> Result {
        self.region.pages().write(offset, from)
    }
}

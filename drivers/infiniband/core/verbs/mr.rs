// SPDX-License-Identifier: GPL-2.0

//! Memory regions.

use crate::{
    device::Device,
    keys::{join, Backing, Domain, Region},
    reasons::{refuse, Because, Limit, Refused, VerbResult, Why},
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

fn pin(address: usize, size: usize, writable: bool) -> VerbResult<PinnedMemory> {
    PinnedMemory::new(address, size, writable).map_err(|error| {
        let (addr, len) = ((address as u64).into(), size as u64);
        let why = match PinnedMemory::limit_in_the_way(address, size) {
            Some(most) => Why::MemlockLimit {
                len,
                most: most as u64,
            },
            None if error == ENOMEM => Why::NoMemory,
            None if error == EINVAL => Why::MrBadRange { addr, len },
            None => Why::MrNotMapped { addr, len },
        };
        Refused::new(error, why)
    })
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
    ) -> VerbResult<Self> {
        let (flags, addr) = (access.into(), address.into());
        let (limits, on_demand) = (
            &device.attributes().limits,
            access.contains(AccessFlag::OnDemand),
        );
        if access.contains(AccessFlag::FlushPersistent) || (on_demand && limits.on_demand.is_none())
        {
            return refuse(EOPNOTSUPP, Why::BadAccessFlags { flags });
        }
        let writable = access.contains(AccessFlag::LocalWrite);
        if access.contains_any(AccessFlag::RemoteWrite | AccessFlag::RemoteAtomic) && !writable {
            return refuse(EINVAL, Why::MrNeedsLocalWrite { flags });
        }
        if (address ^ iova) as usize % PAGE_SIZE != 0 {
            let iova = iova.into();
            return refuse(EINVAL, Why::MrIovaOffset { addr, iova });
        }
        let bad_range = Why::MrBadRange { addr, len };
        let (Ok(address), Ok(size)) = (address.try_into(), len.try_into()) else {
            return refuse(EINVAL, bad_range);
        };
        if len > limits.mr_size || iova.checked_add(len).is_none() {
            return refuse(EINVAL, bad_range);
        }
        let memory = match on_demand {
            true => Backing::OnDemand(Arc::new(
                OnDemandMemory::new(address, size, writable).because(bad_range)?,
                GFP_KERNEL_ACCOUNT,
            )?),
            false => Backing::Pinned(pin(address, size, writable)?),
        };
        Self::register(device, pd, memory, (iova, len), access)
    }

    pub(super) fn allocate(
        device: &Device,
        pd: UseRef<Domain>,
        len: usize,
        access: Access,
    ) -> VerbResult<Self> {
        let memory = Backing::Pinned(PinnedMemory::allocate(len).because(Why::MrBadRange {
            addr: 0u64.into(),
            len: len as u64,
        })?);
        Self::register(device, pd, memory, (0, len as u64), access)
    }

    /// It has no remote right, so its key is no R_Key.
    pub(super) fn for_dma(
        device: &Device,
        pd: UseRef<Domain>,
        memory: DirectMap,
    ) -> VerbResult<Self> {
        let (memory, access) = (Backing::Direct(memory), AccessFlag::LocalWrite.into());
        Self::register(device, pd, memory, (0, u64::MAX), access)
    }

    fn register(
        device: &Device,
        pd: UseRef<Domain>,
        memory: Backing,
        (iova, len): (u64, u64),
        access: Access,
    ) -> VerbResult<Self> {
        // The low byte of a key belongs to its user, who may change it in a memory window.
        let variant = random() as u8;
        let is_free = |index| pd.is_unused(index, variant..=variant);
        let key = join(
            device.keys.find(is_free).ok_or(ENOMEM).or_system()?,
            variant,
        );
        let region = Region::new(memory, key, iova, len, access).or_system()?;
        Ok(Self {
            region: pd.regions.insert::<Infallible>(key, region).or_system()?,
            entry: device.admit(
                Limit::Mrs,
                &device.restrack.mrs,
                MrRecord { pd, key, iova, len },
            )?,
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

// SPDX-License-Identifier: GPL-2.0

//! Memory regions.

use super::{Domain, Hold, Sge, Users};
use crate::device::{Device, Tracked};
use core::convert::Infallible;
use kernel::{impl_flags, page::PAGE_SIZE, prelude::*, sync::Arc};
use rrdma_abstractions::{
    crypto::random,
    mm::{OnDemandMemory, Pages, PinnedMemory},
    sync::Entry,
    uapi,
};

impl_flags!(
    /// What may be done to a region, or through a queue pair. Reading locally always may.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Access(u32);

    /// One thing that may be done.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum Right {
        /// Receiving, and being the target of a READ or an atomic's result.
        LocalWrite = uapi::IB_UVERBS_ACCESS_LOCAL_WRITE,
        /// RDMA WRITE by a peer.
        RemoteWrite = uapi::IB_UVERBS_ACCESS_REMOTE_WRITE,
        /// RDMA READ by a peer.
        RemoteRead = uapi::IB_UVERBS_ACCESS_REMOTE_READ,
        /// Atomics by a peer.
        RemoteAtomic = uapi::IB_UVERBS_ACCESS_REMOTE_ATOMIC,
        /// Binding memory windows to it.
        Bind = uapi::IB_UVERBS_ACCESS_MW_BIND,
        /// Not a right: the region is not pinned, and its pages are faulted in when needed.
        OnDemand = uapi::IB_UVERBS_ACCESS_ON_DEMAND,
        /// A FLUSH by a peer, for global visibility.
        FlushGlobal = uapi::IB_UVERBS_ACCESS_FLUSH_GLOBAL,
        /// A FLUSH by a peer, for persistence. A queue pair can allow it, but no region.
        FlushPersistent = uapi::IB_UVERBS_ACCESS_FLUSH_PERSISTENT,
    }
);

impl Access {
    /// Reads `IB_UVERBS_ACCESS_*` flags.
    pub(crate) fn from_user(flags: u32) -> Result<Self> {
        // Hints.
        const IGNORED: u32 = uapi::IB_UVERBS_ACCESS_OPTIONAL_RANGE | uapi::IB_UVERBS_ACCESS_HUGETLB;
        let rights = flags & Self::all_bits();
        match flags & !(rights | IGNORED) {
            0 => Ok(Self(rights)),
            uapi::IB_UVERBS_ACCESS_ZERO_BASED => Err(EOPNOTSUPP),
            _ => Err(EINVAL),
        }
    }

    /// Picks what a memory window can grant out of `IB_UVERBS_ACCESS_*` flags.
    pub(super) fn of_window(flags: u32) -> Self {
        Self(flags) & (Right::RemoteWrite | Right::RemoteRead | Right::RemoteAtomic)
    }
}

enum Backing {
    Pinned(PinnedMemory),
    /// A page fault can outlast the region.
    OnDemand(Arc<OnDemandMemory>),
}

/// Registered memory, as a provider finds it by its key.
pub struct Region {
    memory: Backing,
    key: u32,
    iova: u64,
    len: u64,
    access: Access,
    /// Counts the windows that are bound to it, if any may be.
    pub(super) windows: Option<Arc<Users>>,
}

impl Region {
    fn new(memory: Backing, key: u32, iova: u64, len: u64, access: Access) -> Result<Self> {
        let windows = access
            .contains(Right::Bind)
            .then(|| Arc::new(Users::new(), GFP_KERNEL_ACCOUNT));
        Ok(Self {
            memory,
            key,
            iova,
            len,
            access,
            windows: windows.transpose()?,
        })
    }

    /// Whether it grants a right at all.
    pub fn allows(&self, right: Right) -> bool {
        self.access.contains(right)
    }

    /// The key that finds it.
    pub fn key(&self) -> u32 {
        self.key
    }

    /// Checks a range and a right. Returns the offset at which the range begins.
    #[inline]
    pub fn locate(&self, iova: u64, len: u64, right: Option<Right>) -> Option<usize> {
        let offset = iova.checked_sub(self.iova)?;
        let allowed = right.is_none_or(|right| self.access.contains(right));
        (allowed && offset.checked_add(len)? <= self.len).then_some(offset as usize)
    }

    /// Its bytes. Where an access gives `EAGAIN`, a [`Pager`](super::Pager) is the cure.
    #[inline]
    pub fn pages(&self) -> Pages<'_> {
        match &self.memory {
            Backing::Pinned(memory) => memory.pages(),
            Backing::OnDemand(memory) => memory.pages(),
        }
    }

    pub(super) fn on_demand(&self) -> Option<&Arc<OnDemandMemory>> {
        match &self.memory {
            Backing::Pinned(_) => None,
            Backing::OnDemand(memory) => Some(memory),
        }
    }
}

pub(crate) struct MrRecord {
    pub(crate) pd: Hold<Domain>,
    pub(crate) key: u32,
    pub(crate) iova: u64,
    pub(crate) len: u64,
}

/// A memory region.
pub struct Mr {
    /// Dropping it waits for the accesses in flight, and then unpins.
    region: Entry<Region>,
    tracked: Tracked<MrRecord>,
}

impl Mr {
    /// Registers `len` bytes of the calling process, which peers address from `iova` on.
    pub(crate) fn new(
        device: &Device,
        pd: Hold<Domain>,
        address: u64,
        len: u64,
        iova: u64,
        access: Access,
    ) -> Result<Self> {
        let (limits, on_demand) = (
            &device.attributes().limits,
            access.contains(Right::OnDemand),
        );
        if access.contains(Right::FlushPersistent) || (on_demand && limits.on_demand.is_none()) {
            return Err(EOPNOTSUPP);
        }
        let writable = access.contains(Right::LocalWrite);
        if (access.contains_any(Right::RemoteWrite | Right::RemoteAtomic) && !writable)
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
        pd: Hold<Domain>,
        len: usize,
        access: Access,
    ) -> Result<Self> {
        let memory = Backing::Pinned(PinnedMemory::allocate(len)?);
        Self::register(device, pd, memory, (0, len as u64), access)
    }

    fn register(
        device: &Device,
        pd: Hold<Domain>,
        memory: Backing,
        (iova, len): (u64, u64),
        access: Access,
    ) -> Result<Self> {
        // The low byte of a key belongs to its user, who may change it in a memory window.
        let variant = random() as u8;
        let key_of = |index: u32| (index << u8::BITS) | u32::from(variant);
        let is_free = |index| {
            index != 0 && pd.region(key_of(index)).is_none() && pd.windows.get(index).is_none()
        };
        let key = key_of(device.keys.find(is_free).ok_or(ENOMEM)?);
        let region = Region::new(memory, key, iova, len, access)?;
        Ok(Self {
            region: pd.regions.insert::<Infallible>(key, region)?,
            tracked: device
                .resources
                .mrs
                .track(MrRecord { pd, key, iova, len })?,
        })
    }

    pub(crate) fn id(&self) -> u32 {
        self.tracked.id()
    }

    pub(crate) fn is_in_use(&self) -> bool {
        self.region
            .windows
            .as_ref()
            .is_some_and(|windows| windows.count() > 0)
    }

    /// The local key, which is also the remote one.
    pub fn key(&self) -> u32 {
        self.region.key
    }

    /// Names some of its bytes in a work request.
    pub fn sge(&self, offset: usize, len: u32) -> Sge {
        Sge {
            addr: self.region.iova.wrapping_add(offset as u64),
            len,
            key: self.region.key,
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

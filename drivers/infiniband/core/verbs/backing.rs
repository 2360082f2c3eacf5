// SPDX-License-Identifier: GPL-2.0

//! Checking a registration of user memory, and getting hold of that.
//!
//! Pinning can wait for a page fault, so none of this may be called under a context's lock.

use crate::{
    device::Device,
    keys::{Backing, Layout},
    reasons::{errno, refuse, Because, Refused, VerbResult, Why},
    types::{Access, AccessFlag},
};
use kernel::{page::PAGE_SIZE, prelude::*, sync::Arc};
use rrdma_abstractions::{
    mm::{DmaBuf, DmaBufMemory, Importer, OnDemandMemory, PinnedMemory},
    uapi,
};

/// Bytes of the calling process, which peers address from `iova` on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct UserRange {
    pub(crate) address: u64,
    pub(crate) len: u64,
    pub(crate) iova: u64,
}

/// Likewise for a dma-buf, in which the address is an offset.
pub(crate) struct DmaBufRange {
    pub(crate) fd: i32,
    pub(crate) range: UserRange,
}

fn check_access(device: &Device, access: Access) -> VerbResult {
    let (attributes, flags) = (device.attributes(), access.into());
    let persists = attributes.capabilities & uapi::IB_UVERBS_DEVICE_FLUSH_PERSISTENT as u64 != 0;
    if (access.contains(AccessFlag::FlushPersistent) && !persists)
        || (access.contains(AccessFlag::OnDemand) && attributes.limits.on_demand.is_none())
    {
        return refuse(EOPNOTSUPP, Why::BadAccessFlags { flags });
    }
    if access.contains_any(AccessFlag::RemoteWrite | AccessFlag::RemoteAtomic)
        && !access.contains(AccessFlag::LocalWrite)
    {
        return refuse(EINVAL, Why::MrNeedsLocalWrite { flags });
    }
    Ok(())
}

impl UserRange {
    /// With on-demand paging, this asks for an implicit region.
    const EVERYTHING: Self = Self {
        address: 0,
        len: u64::MAX,
        iova: 0,
    };

    fn is_bad(self) -> Why {
        let (addr, len) = (self.address.into(), self.len);
        Why::MrBadRange { addr, len }
    }

    /// Returns its address and its length.
    fn check(self, device: &Device) -> VerbResult<(usize, usize)> {
        if (self.address ^ self.iova) as usize % PAGE_SIZE != 0 {
            let (addr, iova) = (self.address.into(), self.iova.into());
            return refuse(EINVAL, Why::MrIovaOffset { addr, iova });
        }
        let fits = self.len <= device.attributes().limits.mr_size
            && self.iova.checked_add(self.len).is_some();
        match (self.address.try_into(), self.len.try_into()) {
            (Ok(address), Ok(len)) if fits => Ok((address, len)),
            _ => refuse(EINVAL, self.is_bad()),
        }
    }

    fn pin(self, device: &Device, writable: bool) -> VerbResult<Backing> {
        let (address, size) = self.check(device)?;
        let memory = PinnedMemory::new(address, size, writable).map_err(|error| {
            let (addr, len) = (self.address.into(), self.len);
            let why = match PinnedMemory::limit_in_the_way(address, size) {
                Some(most) => Why::MemlockLimit {
                    len,
                    most: most as u64,
                },
                None if error == ENOMEM => Why::NoMemory,
                None if error == EINVAL => self.is_bad(),
                None => Why::MrNotMapped { addr, len },
            };
            Refused::new(error, why)
        })?;
        Ok(Backing::Pinned(Arc::new(memory, GFP_KERNEL_ACCOUNT)?))
    }

    fn follow(self, device: &Device, writable: bool) -> VerbResult<Backing> {
        let memory = match self {
            Self::EVERYTHING => OnDemandMemory::whole(writable).or_system()?,
            _ => {
                let (address, len) = self.check(device)?;
                OnDemandMemory::new(address, len, writable).because(self.is_bad())?
            }
        };
        Ok(Backing::OnDemand(Arc::new(memory, GFP_KERNEL_ACCOUNT)?))
    }

    /// Gets its memory. What an earlier registration of it has `held` is kept, if that will do.
    pub(crate) fn lay_out(
        self,
        device: &Device,
        access: Access,
        held: Option<Backing>,
    ) -> VerbResult<Layout> {
        check_access(device, access)?;
        let writable = access.contains(AccessFlag::LocalWrite);
        let on_demand = access.contains(AccessFlag::OnDemand);
        let will_do = |held: &Backing| {
            held.on_demand().is_some() == on_demand && (held.pages().is_writable() || !writable)
        };
        let memory = match (held.filter(will_do), on_demand) {
            (Some(held), _) => held,
            (None, true) => self.follow(device, writable)?,
            (None, false) => self.pin(device, writable)?,
        };
        let Self { address, len, iova } = self;
        // On-demand memory can change, so it is checked when it is flushed.
        if matches!(&memory, Backing::Pinned(pinned) if access.contains(AccessFlag::FlushPersistent) && !pinned.is_persistent())
        {
            let addr = address.into();
            return refuse(EINVAL, Why::MrNotPersistent { addr, len });
        }
        Ok(Layout {
            memory,
            iova,
            len,
            access,
        })
    }
}

/// Gets the memory of a dma-buf.
pub(crate) fn of_dma_buf(
    device: &Device,
    importer: Arc<Importer>,
    DmaBufRange { fd, range }: DmaBufRange,
    access: Access,
) -> VerbResult<Layout> {
    check_access(device, access)?;
    if access.contains_any(AccessFlag::OnDemand | AccessFlag::FlushPersistent) {
        let flags = access.into();
        return refuse(EOPNOTSUPP, Why::BadAccessFlags { flags });
    }
    let (start, count) = range.check(device)?;
    let buffer = DmaBuf::of(fd).because(Why::NotADmabuf { fd })?;
    let (
        UserRange {
            address: offset,
            len,
            iova,
        },
        size,
    ) = (range, buffer.size() as u64);
    if len == 0 || offset.saturating_add(len) > size {
        return refuse(EINVAL, Why::DmabufRange { offset, len, size });
    }
    let writable = access.contains(AccessFlag::LocalWrite);
    let memory = DmaBufMemory::new(importer, buffer, start, count, writable).map_err(|error| {
        let errno = errno(error);
        Refused::new(error, Why::DmabufRefused { errno })
    })?;
    let memory = Backing::DmaBuf(Arc::new(memory, GFP_KERNEL_ACCOUNT)?);
    Ok(Layout {
        memory,
        iova,
        len,
        access,
    })
}

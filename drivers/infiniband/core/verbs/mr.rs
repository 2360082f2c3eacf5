// SPDX-License-Identifier: GPL-2.0

//! Memory regions.

use super::UserRange;
use crate::{
    device::Device,
    keys::{join, Backing, Domain, Layout, Region},
    reasons::{refuse, Because, Limit, Object, VerbResult, Why},
    restrack::MrRecord,
    types::{Access, AccessFlag, IdEntry, UseRef},
};
use core::convert::Infallible;
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{
    crypto::random,
    mm::{DirectMap, PinnedMemory},
    sync::Entry,
};
use rrdma_transport::Sge;

/// A memory region.
pub struct Mr {
    /// Dropping it waits for the accesses in flight, and then unpins.
    region: Entry<Region>,
    entry: IdEntry<MrRecord>,
    pd: Arc<Domain>,
    /// What it was registered for, if that is a process's own memory.
    range: Option<UserRange>,
}

/// An MR before it is registered again.
pub(crate) struct Earlier {
    pub(crate) range: UserRange,
    pub(crate) layout: Layout,
    pub(crate) generation: u32,
}

/// The low byte of a key belongs to its user, who may change it in a memory window.
fn unused_key(device: &Device, pd: &Domain) -> VerbResult<u32> {
    let variant = random() as u8;
    let index = device
        .keys
        .find(|index| pd.is_unused(index, variant..=variant));
    Ok(join(index.ok_or(ENOMEM).or_system()?, variant))
}

fn record(pd: UseRef<Domain>, region: &Region) -> MrRecord {
    MrRecord {
        pd,
        key: region.key(),
        iova: region.layout.iova,
        len: region.size(),
    }
}

impl Mr {
    pub(super) fn allocate(
        device: &Device,
        pd: UseRef<Domain>,
        len: usize,
        access: Access,
    ) -> VerbResult<Self> {
        if access.contains(AccessFlag::FlushPersistent) {
            let flags = access.into();
            return refuse(EINVAL, Why::BadAccessFlags { flags });
        }
        let (addr, size) = (0u64.into(), len as u64);
        let memory = PinnedMemory::allocate(len).because(Why::MrBadRange { addr, len: size })?;
        let memory = Backing::Pinned(Arc::new(memory, GFP_KERNEL)?);
        Self::new(
            device,
            pd,
            Layout {
                memory,
                iova: 0,
                len: size,
                access,
            },
            None,
        )
    }

    /// It has no remote right, so its key is no R_Key.
    pub(super) fn for_dma(
        device: &Device,
        pd: UseRef<Domain>,
        memory: DirectMap,
    ) -> VerbResult<Self> {
        let layout = Layout {
            memory: Backing::Direct(Arc::new(memory, GFP_KERNEL)?),
            iova: 0,
            len: u64::MAX,
            access: AccessFlag::LocalWrite.into(),
        };
        Self::new(device, pd, layout, None)
    }

    pub(crate) fn new(
        device: &Device,
        pd: UseRef<Domain>,
        layout: Layout,
        range: Option<UserRange>,
    ) -> VerbResult<Self> {
        let key = unused_key(device, &pd)?;
        let region = Region::new(layout, key, 0).or_system()?;
        let region = pd.regions.insert::<Infallible>(key, region).or_system()?;
        Ok(Self {
            pd: (*pd).clone(),
            entry: device.admit(Limit::Mrs, &device.restrack.mrs, record(pd, &region))?,
            region,
            range,
        })
    }

    /// What a new registration starts from.
    pub(crate) fn earlier(&self) -> VerbResult<Earlier> {
        Ok(Earlier {
            range: self.range.ok_or(EOPNOTSUPP).because(Why::DmabufRereg)?,
            layout: self.region.layout.clone(),
            generation: self.region.generation(),
        })
    }

    /// Registers it again (IBTA 11.2.8.6), or changes nothing. It keeps its key, unless a new PD has
    /// that. The old rights hold for accesses in flight until the result is dropped.
    pub(crate) fn replace(
        &mut self,
        device: &Device,
        pd: Option<UseRef<Domain>>,
        (layout, range): (Layout, UserRange),
        since: u32,
    ) -> VerbResult<Entry<Region>> {
        // Another thread's change, made while this one was pinning, would be undone.
        if self.is_in_use() || self.region.generation() != since {
            let (object, handle) = (Object::Mr, self.id());
            return refuse(EBUSY, Why::InUse { object, handle });
        }
        let (key, generation) = (self.key(), self.region.generation().wrapping_add(1));
        let pd = pd.filter(|pd| !Arc::ptr_eq(pd, &self.pd));
        let old = match &pd {
            None => self
                .region
                .replace(Region::new(layout, key, generation).or_system()?),
            Some(pd) => {
                let key = if pd.is_key_unused(key) {
                    key
                } else {
                    unused_key(device, pd)?
                };
                let region = Region::new(layout, key, generation).or_system()?;
                let region = pd.regions.insert::<Infallible>(key, region);
                region.map(|region| core::mem::replace(&mut self.region, region))
            }
        };
        let old = old.or_system()?;
        self.entry.update(|old| {
            *old = record(pd.unwrap_or_else(|| old.pd.clone()), &self.region);
            self.pd = (*old.pd).clone();
        });
        self.range = Some(range);
        Ok(old)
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
            addr: self.region.layout.iova.wrapping_add(offset as u64),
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

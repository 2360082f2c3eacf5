// SPDX-License-Identifier: GPL-2.0

//! Registered memory.

use crate::types::{Access, AccessFlag, UseCount};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::mm::{DirectMap, OnDemandMemory, Pages, PinnedMemory};

pub(crate) enum Backing {
    Pinned(PinnedMemory),
    /// A page fault can outlast the region.
    OnDemand(Arc<OnDemandMemory>),
    /// That of a DMA key.
    Direct(DirectMap),
}

/// Registered memory, as a provider finds it by its key.
pub struct Region {
    memory: Backing,
    key: u32,
    pub(crate) iova: u64,
    pub(super) len: u64,
    access: Access,
    /// Counts the windows that are bound to it, if any may be.
    pub(crate) windows: Option<Arc<UseCount>>,
}

impl Region {
    pub(crate) fn new(
        memory: Backing,
        key: u32,
        iova: u64,
        len: u64,
        access: Access,
    ) -> Result<Self> {
        let windows = access
            .contains(AccessFlag::Bind)
            .then(|| Arc::new(UseCount::new(), GFP_KERNEL_ACCOUNT));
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
    pub fn allows(&self, right: AccessFlag) -> bool {
        self.access.contains(right)
    }

    /// The key that finds it.
    pub fn key(&self) -> u32 {
        self.key
    }

    /// Checks a range and a right. Returns the offset at which the range begins.
    #[inline]
    pub fn locate(&self, iova: u64, len: u64, right: Option<AccessFlag>) -> Option<usize> {
        let offset = iova.checked_sub(self.iova)?;
        let allowed = right.is_none_or(|right| self.access.contains(right));
        (allowed && offset.checked_add(len)? <= self.len).then_some(offset as usize)
    }

    /// Its bytes. Where an access gives `EAGAIN`, a [`Pager`](crate::verbs::Pager) is the cure.
    #[inline]
    pub fn pages(&self) -> Pages<'_> {
        match &self.memory {
            Backing::Pinned(memory) => memory.pages(),
            Backing::OnDemand(memory) => memory.pages(),
            Backing::Direct(memory) => memory.pages(),
        }
    }

    pub(crate) fn on_demand(&self) -> Option<&Arc<OnDemandMemory>> {
        match &self.memory {
            Backing::Pinned(_) | Backing::Direct(_) => None,
            Backing::OnDemand(memory) => Some(memory),
        }
    }
}

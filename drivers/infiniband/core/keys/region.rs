// SPDX-License-Identifier: GPL-2.0

//! Registered memory.

use crate::types::{Access, AccessFlag, UseCount};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::mm::{DirectMap, DmaBufMemory, OnDemandMemory, Pages, PinnedMemory};

/// What is behind a region. It can outlast that: in a page fault, in a write-back, or in the region
/// that has taken its place.
#[derive(Clone)]
pub(crate) enum Backing {
    Pinned(Arc<PinnedMemory>),
    OnDemand(Arc<OnDemandMemory>),
    DmaBuf(Arc<DmaBufMemory>),
    /// That of a DMA key.
    Direct(Arc<DirectMap>),
}

impl Backing {
    #[inline]
    pub(crate) fn pages(&self) -> Pages<'_> {
        match self {
            Self::Pinned(memory) => memory.pages(),
            Self::OnDemand(memory) => memory.pages(),
            Self::DmaBuf(memory) => memory.pages(),
            Self::Direct(memory) => memory.pages(),
        }
    }

    pub(crate) fn on_demand(&self) -> Option<&Arc<OnDemandMemory>> {
        match self {
            Self::OnDemand(memory) => Some(memory),
            _ => None,
        }
    }
}

/// What a region is made from.
#[derive(Clone)]
pub(crate) struct Layout {
    pub(crate) memory: Backing,
    pub(crate) iova: u64,
    pub(crate) len: u64,
    pub(crate) access: Access,
}

/// Registered memory, as a provider finds it by its key.
pub struct Region {
    pub(crate) layout: Layout,
    key: u32,
    generation: u32,
    /// Counts the windows that are bound to it, if any may be.
    pub(crate) windows: Option<Arc<UseCount>>,
}

impl Region {
    pub(crate) fn new(layout: Layout, key: u32, generation: u32) -> Result<Self> {
        let windows = (layout.access)
            .contains(AccessFlag::Bind)
            .then(|| Arc::new(UseCount::new(), GFP_KERNEL_ACCOUNT));
        Ok(Self {
            layout,
            key,
            generation,
            windows: windows.transpose()?,
        })
    }

    /// Whether it grants a right at all.
    pub fn allows(&self, right: AccessFlag) -> bool {
        self.layout.access.contains(right)
    }

    /// The key that finds it.
    pub fn key(&self) -> u32 {
        self.key
    }

    /// How often its MR has been registered again, which can leave the key as it was.
    #[inline]
    pub fn generation(&self) -> u32 {
        self.generation
    }

    /// Whether its pages are always present.
    pub fn is_pinned(&self) -> bool {
        self.layout.memory.on_demand().is_none()
    }

    /// Its number of bytes.
    pub fn size(&self) -> u64 {
        self.layout.len
    }

    /// Checks a range and a right. Returns the offset at which the range begins.
    #[inline]
    pub fn locate(&self, iova: u64, len: u64, right: Option<AccessFlag>) -> Option<usize> {
        let offset = iova.checked_sub(self.layout.iova)?;
        let allowed = right.is_none_or(|right| self.layout.access.contains(right));
        (allowed && offset.checked_add(len)? <= self.layout.len).then_some(offset as usize)
    }

    /// Its bytes. Where an access gives `EAGAIN`, a [`Pager`](crate::verbs::Pager) is the cure.
    #[inline]
    pub fn pages(&self) -> Pages<'_> {
        self.layout.memory.pages()
    }
}

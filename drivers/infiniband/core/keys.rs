// SPDX-License-Identifier: GPL-2.0

//! What a key opens: the tables of a protection domain, with its regions and windows.
//!
//! A provider looks here for every access, from any context.

mod explain;
mod fast;
mod region;
mod window;

pub use fast::{FastRegion, Mapped};
pub use region::Region;
pub(crate) use region::{Backing, Layout};
pub(crate) use window::{Window, WindowType};

use crate::types::{Address, Owner, UseCount};
use core::ops::RangeInclusive;
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::sync::{SleepableGuard, Table};
use rrdma_transport::Origin;
use rrdma_wire::Qpn;

/// A key is an index, and a low byte that its user may change.
fn split(key: u32) -> (u32, u8) {
    (key >> u8::BITS, key as u8)
}

pub(crate) fn join(index: u32, variant: u8) -> u32 {
    (index << u8::BITS) | u32::from(variant)
}

/// What the queue pairs of one protection domain can reach.
///
/// Each domain has tables of its own, so a key or a handle from another simply is not found.
pub struct Domain {
    pub(crate) regions: Arc<Table<Region>>,
    /// By the part of a key that binding does not change.
    pub(crate) windows: Arc<Table<Window>>,
    /// Likewise. Only a domain of the kernel's has them.
    pub(crate) fast_regions: Option<Arc<Table<FastRegion>>>,
    pub(crate) addresses: Arc<Table<Address>>,
    pub(crate) owner: Owner,
    /// The index of its device.
    device: u32,
    pub(crate) use_count: UseCount,
}

impl Domain {
    pub(crate) fn new(owner: Owner, device: u32) -> Result<Arc<Self>> {
        let domain = Self {
            regions: Table::new()?,
            windows: Table::new()?,
            fast_regions: matches!(owner, Owner::Kernel(_))
                .then(Table::new)
                .transpose()?,
            addresses: Table::new()?,
            owner,
            device,
            use_count: UseCount::new(),
        };
        Ok(Arc::new(domain, GFP_KERNEL_ACCOUNT)?)
    }

    /// The index of its device.
    #[inline]
    pub fn device_index(&self) -> u32 {
        self.device
    }

    /// Whether it is the kernel's, whose work request IDs are pointers that must not be shown.
    pub fn is_kernel(&self) -> bool {
        matches!(self.owner, Owner::Kernel(_))
    }

    /// Finds a memory region by its local or remote key, from any context.
    ///
    /// Deregistration waits for the guard, so it should last for a batch of packets at most.
    #[inline]
    pub fn region(&self, key: u32) -> Option<SleepableGuard<'_, Region>> {
        self.regions.get(key)
    }

    /// Finds the fast region that a key could be of, whatever its low byte.
    #[inline]
    pub fn fast_region(&self, key: u32) -> Option<SleepableGuard<'_, FastRegion>> {
        self.fast_regions.as_ref()?.get(split(key).0)
    }

    /// Whether a key with one of these low bytes would be new to it.
    pub(crate) fn is_unused(&self, index: u32, mut variants: RangeInclusive<u8>) -> bool {
        index != 0
            && self.windows.get(index).is_none()
            && self.fast_region(join(index, 0)).is_none()
            && variants.all(|variant| self.region(join(index, variant)).is_none())
    }

    pub(crate) fn is_key_unused(&self, key: u32) -> bool {
        let (index, variant) = split(key);
        self.is_unused(index, variant..=variant)
    }

    /// Invalidates a window or a fast region, on behalf of `qp` or its peer. Never sleeps.
    pub fn invalidate(&self, qp: Qpn, key: u32, origin: Origin) -> Option<()> {
        match self.fast_region(key) {
            Some(region) => region.invalidate(key, origin),
            None => self.invalidate_window(qp, key, origin),
        }
    }

    /// Finds what an address handle names, from any context.
    #[inline]
    pub fn address(&self, number: u32) -> Option<Address> {
        self.addresses.get(number).map(|address| *address)
    }
}

impl AsRef<UseCount> for Domain {
    fn as_ref(&self) -> &UseCount {
        &self.use_count
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What a key opens: the tables of a protection domain, with its regions and windows.
//!
//! A provider looks here for every access, from any context.

mod region;
mod window;

pub(crate) use region::Backing;
pub use region::Region;
pub(crate) use window::{join, Window, WindowType};

use crate::types::{Address, Owner, UseCount};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::sync::{SleepableGuard, Table};

/// What the queue pairs of one protection domain can reach.
///
/// Each domain has tables of its own, so a key or a handle from another simply is not found.
pub struct Domain {
    pub(crate) regions: Arc<Table<Region>>,
    /// By the part of a key that binding does not change.
    pub(crate) windows: Arc<Table<Window>>,
    pub(crate) addresses: Arc<Table<Address>>,
    pub(crate) owner: Owner,
    pub(crate) use_count: UseCount,
}

impl Domain {
    pub(crate) fn new(owner: Owner) -> Result<Arc<Self>> {
        let domain = Self {
            regions: Table::new()?,
            windows: Table::new()?,
            addresses: Table::new()?,
            owner,
            use_count: UseCount::new(),
        };
        Ok(Arc::new(domain, GFP_KERNEL_ACCOUNT)?)
    }

    /// Finds a memory region by its local or remote key, from any context.
    ///
    /// Deregistration waits for the guard, so it should last for a batch of packets at most.
    #[inline]
    pub fn region(&self, key: u32) -> Option<SleepableGuard<'_, Region>> {
        self.regions.get(key)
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

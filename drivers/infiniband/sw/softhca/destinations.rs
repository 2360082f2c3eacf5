// SPDX-License-Identifier: GPL-2.0

//! The state of congestion control that a device's connections to one address share.

use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::Arc,
};
use rrdma_abstractions::{new_spinlock_bh, sync::SpinLockBh};
use rrdma_transport::congestion::{Destination, Shared};
use rrdma_wire::Gid;

struct Entry {
    state: Arc<SpinLockBh<Destination>>,
    users: usize,
}

#[pin_data]
pub(crate) struct Destinations {
    #[pin]
    entries: SpinLockBh<RBTree<[u8; 16], Entry>>,
}

impl Destinations {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let entries = new_spinlock_bh!(RBTree::new());
        Arc::pin_init(pin_init!(Self { entries <- entries }), GFP_KERNEL)
    }

    /// Finds the state of an address, or starts it afresh.
    pub(crate) fn join(self: &Arc<Self>, address: Gid) -> Result<Membership> {
        let node = RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)?;
        let mut state =
            Arc::pin_init(new_spinlock_bh!(Destination::default()), GFP_KERNEL_ACCOUNT)?;
        let mut entries = self.entries.lock();
        if let Some(entry) = entries.get_mut(&address.0) {
            entry.users = entry.users.saturating_add(1);
            state = entry.state.clone();
        } else {
            let state = state.clone();
            entries.insert(node.into_node(address.0, Entry { state, users: 1 }));
        }
        Ok(Membership {
            destinations: self.clone(),
            address,
            state,
        })
    }
}

/// One connection's hold on the state of its address. Dropping it does not sleep.
pub(crate) struct Membership {
    destinations: Arc<Destinations>,
    address: Gid,
    state: Arc<SpinLockBh<Destination>>,
}

impl Shared for Membership {
    fn with<R>(&self, access: impl FnOnce(&mut Destination) -> R) -> R {
        access(&mut self.state.lock())
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let mut entries = self.destinations.entries.lock();
        match entries.get_mut(&self.address.0) {
            Some(entry) if entry.users > 1 => entry.users = entry.users.saturating_sub(1),
            _ => drop(entries.remove(&self.address.0)),
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Multicast groups: which queue pairs of a port are attached to which.

use crate::{limits::LIMITS, link_layer::LinkLayer, port::Port};
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::{Arc, Mutex},
};
use rrdma_abstractions::{new_spinlock_bh, sync::SpinLockBh};
use rrdma_wire::{Gid, Qpn};

#[pin_data]
pub(crate) struct Groups<L> {
    port: Arc<Port<L>>,
    /// How many attachments there are. It is locked for the whole of a change, so that only the
    /// first member joins a group and only the last leaves it.
    #[pin]
    count: Mutex<u32>,
    /// Each key is a group and a QP number.
    #[pin]
    members: SpinLockBh<RBTree<([u8; 16], u32), ()>>,
}

impl<L: LinkLayer> Groups<L> {
    pub(crate) fn new(port: Arc<Port<L>>) -> Result<Arc<Self>> {
        let [_, class] = L::multicast_classes();
        let groups = pin_init!(Self {
            port,
            count <- Mutex::new(0, c"Groups::count", class),
            members <- new_spinlock_bh!(RBTree::new()),
        });
        Arc::pin_init(groups, GFP_KERNEL)
    }

    pub(crate) fn attach(self: &Arc<Self>, group: Gid, qp: Qpn) -> Result<Attachment<L>> {
        let node = RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)?;
        let mut count = self.count.lock();
        let in_group = self.members(group).count();
        if in_group >= LIMITS.group_members as usize || *count >= LIMITS.attachments {
            return Err(ENOMEM);
        }
        if in_group == 0 {
            self.port.link.join(group)?;
        }
        self.members
            .lock()
            .insert(node.into_node((group.0, qp.get()), ()));
        *count = count.saturating_add(1);
        let groups = self.clone();
        Ok(Attachment { groups, group, qp })
    }

    /// The numbers of a group's QPs. No lock is held between two of them.
    pub(crate) fn members(&self, group: Gid) -> impl Iterator<Item = u32> + '_ {
        let first_from = move |number: u32| {
            let mut members = self.members.lock();
            let cursor = members.cursor_lower_bound_mut(&(group.0, number))?;
            let (&(found, number), ()) = cursor.current();
            (found == group.0).then_some(number)
        };
        core::iter::successors(first_from(0), move |last| {
            first_from(last.saturating_add(1))
        })
    }
}

/// Keeps a queue pair in a group. Dropping it sleeps.
pub(crate) struct Attachment<L: LinkLayer> {
    groups: Arc<Groups<L>>,
    pub(crate) group: Gid,
    qp: Qpn,
}

impl<L: LinkLayer> Drop for Attachment<L> {
    fn drop(&mut self) {
        let groups = &self.groups;
        let mut count = groups.count.lock();
        groups.members.lock().remove(&(self.group.0, self.qp.get()));
        *count = count.saturating_sub(1);
        if groups.members(self.group).next().is_none() {
            groups.port.link.leave(self.group);
        }
    }
}

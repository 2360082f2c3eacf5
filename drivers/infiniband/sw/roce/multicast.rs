// SPDX-License-Identifier: GPL-2.0

//! Multicast groups: which queue pairs of a link are attached to which.
//!
//! A packet to a group always goes to the IP stack, which also loops it back if the link itself is
//! a member.

mod memberships;

use crate::{device::LIMITS, link::Link};
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::{aref::ARef, new_mutex, Arc, Mutex},
};
use memberships::Memberships;
use rrdma_abstractions::{
    net::{Frame, NetDevice, Rtnl},
    new_spinlock_bh,
    sync::SpinLockBh,
};
use rrdma_wire::{Gid, Qpn};

/// The destination QP of every multicast packet.
pub(crate) const MULTICAST_QP: Qpn = Qpn::new(0xff_ffff);

#[derive(Default)]
struct Members {
    /// Each key is a group and a QP number.
    attached: RBTree<([u8; 16], u32), ()>,
    count: u32,
    /// See [`memberships::echoes`].
    echoes: KVec<(u32, bool)>,
}

pub(crate) struct Groups {
    members: Pin<KBox<SpinLockBh<Members>>>,
    memberships: Pin<KBox<Mutex<Memberships>>>,
}

impl Groups {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            members: KBox::pin_init(new_spinlock_bh!(Members::default()), GFP_KERNEL)?,
            memberships: KBox::pin_init(new_mutex!(Memberships::default()), GFP_KERNEL)?,
        })
    }

    pub(crate) fn set_interfaces(&self, rtnl: &Rtnl, interfaces: &[ARef<NetDevice>]) -> Result {
        self.memberships.lock().set_interfaces(rtnl, interfaces)?;
        let echoes = memberships::echoes(interfaces)?;
        self.members.lock().echoes = echoes;
        Ok(())
    }

    /// Whether a packet to a group is only a copy of one that another interface has had.
    pub(crate) fn is_echo(&self, frame: Frame<'_>, ipv6: bool) -> bool {
        !frame.is_looped() && (self.members.lock().echoes).contains(&(frame.interface(), ipv6))
    }

    /// The numbers of a group's QPs. No lock is held between two of them.
    pub(crate) fn members(&self, group: Gid) -> impl Iterator<Item = u32> + '_ {
        let first_from = move |number: u32| {
            let mut members = self.members.lock();
            let cursor = members
                .attached
                .cursor_lower_bound_mut(&(group.0, number))?;
            let (&(found, number), ()) = cursor.current();
            (found == group.0).then_some(number)
        };
        core::iter::successors(first_from(0), move |last| {
            first_from(last.saturating_add(1))
        })
    }
}

/// Keeps a queue pair in a group. Dropping it takes the RTNL.
pub(crate) struct Attachment {
    link: Arc<Link>,
    pub(crate) group: Gid,
    qp: Qpn,
}

impl Attachment {
    /// The RTNL also keeps two of these from passing the limits together.
    pub(crate) fn new(rtnl: &Rtnl, link: &Arc<Link>, group: Gid, qp: Qpn) -> Result<Self> {
        let groups = &link.groups;
        let in_group = groups.members(group).count();
        if in_group >= LIMITS.group_members as usize
            || groups.members.lock().count >= LIMITS.attachments
        {
            return Err(ENOMEM);
        }
        let node =
            RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)?.into_node((group.0, qp.get()), ());
        groups.memberships.lock().join(rtnl, group)?;
        let mut members = groups.members.lock();
        members.attached.insert(node);
        members.count = members.count.saturating_add(1);
        Ok(Self {
            link: link.clone(),
            group,
            qp,
        })
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let (rtnl, groups) = (Rtnl::lock(), &self.link.groups);
        let mut members = groups.members.lock();
        let node = members.attached.remove_node(&(self.group.0, self.qp.get()));
        members.count = members.count.saturating_sub(1);
        drop(members);
        drop(node);
        if groups.members(self.group).next().is_none() {
            groups.memberships.lock().leave(&rtnl, self.group);
        }
    }
}

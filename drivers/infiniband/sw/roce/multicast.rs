// SPDX-License-Identifier: GPL-2.0

//! Keeping each interface of a link in the IP groups that its queue pairs are attached to.
//!
//! Attaching names no interface, so a group is heard on all of them. A packet to a group always
//! goes to the IP stack, which also loops it back if the link itself is a member.

use core::{iter, ptr};
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::{aref::ARef, new_mutex, rcu, Mutex},
};
use rrdma_abstractions::{
    net::{Frame, Membership, NetDevice, Rtnl},
    new_spinlock_bh,
    process::cond_resched,
    sync::SpinLockBh,
};
use rrdma_wire::Gid;

/// See [`echoes`].
type Echoes = KVec<(u32, bool)>;

pub(crate) struct Multicast {
    memberships: Pin<KBox<Mutex<Memberships>>>,
    echoes: Pin<KBox<SpinLockBh<Echoes>>>,
}

impl Multicast {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            memberships: KBox::pin_init(new_mutex!(Memberships::default()), GFP_KERNEL)?,
            echoes: KBox::pin_init(new_spinlock_bh!(KVec::new()), GFP_KERNEL)?,
        })
    }

    pub(crate) fn join(&self, rtnl: &Rtnl, group: Gid) -> Result {
        self.memberships.lock().join(rtnl, group)
    }

    pub(crate) fn leave(&self, rtnl: &Rtnl, group: Gid) {
        self.memberships.lock().leave(rtnl, group);
    }

    pub(crate) fn set_interfaces(&self, rtnl: &Rtnl, interfaces: &[ARef<NetDevice>]) -> Result {
        self.memberships.lock().set_interfaces(rtnl, interfaces)?;
        let echoes = echoes(interfaces)?;
        *self.echoes.lock() = echoes;
        Ok(())
    }

    /// Whether a packet to a group is only a copy of one that another interface has had.
    pub(crate) fn is_echo(&self, frame: Frame<'_>, ipv6: bool) -> bool {
        !frame.is_looped() && self.echoes.lock().contains(&(frame.interface(), ipv6))
    }
}

#[derive(Default)]
struct Memberships {
    /// The link's own comes first.
    interfaces: KVVec<ARef<NetDevice>>,
    groups: RBTree<[u8; 16], KVVec<Membership>>,
    /// Whether some group lacks a membership, because memory was short.
    is_incomplete: bool,
}

/// Adds the memberships that a group lacks. An interface without its family needs none.
fn complete(
    rtnl: &Rtnl,
    group: Gid,
    interfaces: &[ARef<NetDevice>],
    joined: &mut KVVec<Membership>,
) -> Result {
    for interface in interfaces {
        if !joined
            .iter()
            .any(|joined| ptr::eq(joined.device(), &**interface))
        {
            joined.reserve(1, GFP_KERNEL_ACCOUNT)?;
            match Membership::join(rtnl, interface, group.to_ip()) {
                Ok(membership) => joined.push_within_capacity(membership)?,
                Err(error) if error == EAFNOSUPPORT => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}

impl Memberships {
    /// `EAFNOSUPPORT` if no interface has the group's family.
    fn join(&mut self, rtnl: &Rtnl, group: Gid) -> Result {
        let (node, mut joined) = (
            RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)?,
            KVVec::new(),
        );
        let outcome = complete(rtnl, group, &self.interfaces, &mut joined)
            .and_then(|()| joined.first().map(drop).ok_or(EAFNOSUPPORT));
        self.groups.insert(node.into_node(group.0, joined));
        outcome.inspect_err(|_| self.leave(rtnl, group))
    }

    fn leave(&mut self, rtnl: &Rtnl, group: Gid) {
        for mut membership in self.groups.remove(&group.0).into_iter().flatten() {
            membership.leave(rtnl);
        }
    }

    fn set_interfaces(&mut self, rtnl: &Rtnl, new: &[ARef<NetDevice>]) -> Result {
        let address = |device: &ARef<NetDevice>| ptr::from_ref(&**device);
        if !self.is_incomplete
            && self
                .interfaces
                .iter()
                .map(address)
                .eq(new.iter().map(address))
        {
            return Ok(());
        }
        self.is_incomplete = true;
        self.interfaces.clear();
        let mut outcome = Ok(self.interfaces.extend_from_slice(new, GFP_KERNEL)?);
        for (&group, joined) in self.groups.iter_mut() {
            joined.retain(|membership| {
                let stays = new
                    .iter()
                    .any(|device| ptr::eq(membership.device(), &**device));
                if !stays {
                    membership.leave(rtnl);
                }
                stays
            });
            outcome = outcome.and(complete(rtnl, Gid(group), new, joined));
            cond_resched();
        }
        self.is_incomplete = outcome.is_err();
        outcome
    }
}

/// The interfaces whose packets to a group are not to be delivered, each by its index and by
/// whether that goes for IPv6 or for IPv4.
///
/// A macvlan gets a copy of what its parent gets. Of those that share a wire like this, one is
/// heard: the first with an address, since the reverse path filter may have silenced the others.
fn echoes(interfaces: &[ARef<NetDevice>]) -> Result<Echoes> {
    let wire = |device: &NetDevice| {
        let rcu = rcu::read_lock();
        let below = iter::successors(Some(device), |device| {
            device.parent(&rcu).filter(|_| device.is_macvlan())
        });
        below.last().map(NetDevice::index)
    };
    let mut echoes = KVec::new();
    if !interfaces.iter().skip(1).any(|device| device.is_macvlan()) {
        return Ok(echoes);
    }
    for ipv6 in [false, true] {
        let has_address = |device: &&ARef<NetDevice>| {
            let mut found = false;
            device.for_each_address(|address| found |= address.is_ipv6() == ipv6);
            found
        };
        for device in interfaces {
            let mut sharers = interfaces
                .iter()
                .filter(|other| wire(other) == wire(device));
            let heard = sharers.clone().find(has_address).or_else(|| sharers.next());
            if heard.is_some_and(|heard| heard.index() != device.index()) {
                echoes.push((device.index(), ipv6), GFP_KERNEL)?;
            }
        }
    }
    Ok(echoes)
}

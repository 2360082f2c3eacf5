// SPDX-License-Identifier: GPL-2.0

//! Keeping each interface of a link in the IP groups that its queue pairs are attached to.
//!
//! Attaching names no interface, so a group is heard on all of them.

use core::{iter, ptr};
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::{aref::ARef, rcu},
};
use rrdma_abstractions::{
    net::{Membership, NetDevice, Rtnl},
    process::cond_resched,
};
use rrdma_wire::Gid;

#[derive(Default)]
pub(super) struct Memberships {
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
    pub(super) fn join(&mut self, rtnl: &Rtnl, group: Gid) -> Result {
        if self.groups.get(&group.0).is_some() {
            return Ok(());
        }
        let (node, mut joined) = (
            RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)?,
            KVVec::new(),
        );
        let outcome = complete(rtnl, group, &self.interfaces, &mut joined)
            .and_then(|()| joined.first().map(drop).ok_or(EAFNOSUPPORT));
        self.groups.insert(node.into_node(group.0, joined));
        outcome.inspect_err(|_| self.leave(rtnl, group))
    }

    pub(super) fn leave(&mut self, rtnl: &Rtnl, group: Gid) {
        for mut membership in self.groups.remove(&group.0).into_iter().flatten() {
            membership.leave(rtnl);
        }
    }

    pub(super) fn set_interfaces(&mut self, rtnl: &Rtnl, new: &[ARef<NetDevice>]) -> Result {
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
pub(super) fn echoes(interfaces: &[ARef<NetDevice>]) -> Result<KVec<(u32, bool)>> {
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

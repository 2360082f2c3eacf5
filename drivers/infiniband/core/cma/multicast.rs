// SPDX-License-Identifier: GPL-2.0

//! Multicast joins.
//!
//! On RoCE a group's GID is its IP address, so a join only tells its owner how to send there.
//! The interface becomes a member when the library attaches a QP.

use super::{
    connect::QKEY,
    events::{Event, EventKind},
    Channel, Detail, Handle, IdState, Table,
};
use crate::verbs::QpType;
use core::net::IpAddr;
use kernel::{prelude::*, rbtree::RBTreeNodeReservation};
use rrdma_wire::{Gid, Qpn};

/// The most groups of one ID.
const MAX_JOINS: usize = 1024;
const MULTICAST_QPN: Qpn = Qpn::new(0xff_ffff);

pub(super) struct Join {
    id: Handle,
    pub(super) uid: u64,
    /// Whether its one event has been read.
    pub(super) is_read: bool,
}

impl Table {
    /// Returns the handle of the join.
    pub(crate) fn join(&mut self, handle: Handle, group: IpAddr, uid: u64) -> Result<Handle> {
        let node = RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)?;
        let join = self.unused_handle()?;
        self.change(handle, |id| {
            let (QpType::Ud, IdState::Bound | IdState::AddressResolved, Some(source)) =
                (id.kind, &id.state, &id.source)
            else {
                return Err(EINVAL);
            };
            if !group.is_multicast() || group.is_ipv4() != source.gid.to_ip().is_ipv4() {
                return Err(EINVAL);
            }
            let mut path = source.path_to(Gid::from_ip(group));
            path.traffic_class = id.options.traffic_class.unwrap_or(0);
            let detail = Detail::Datagram {
                qpn: MULTICAST_QPN,
                qkey: QKEY,
                address: path.address(source.port())?,
            };
            let mut event = Event::new(EventKind::MulticastJoin, 0).with(detail, &[]);
            event.join = Some(join);

            let owner = id.owner_mut()?;
            if owner.joins.len() >= MAX_JOINS {
                return Err(ENOBUFS);
            }
            owner.events.reserve()?;
            owner.joins.push(join, GFP_KERNEL_ACCOUNT)?;
            owner.events.push(event);
            Ok(())
        })?;
        let (id, is_read) = (handle, false);
        self.joins
            .insert(node.into_node(join, Join { id, uid, is_read }));
        Ok(join)
    }

    /// Returns how many of the join's events were read.
    pub(crate) fn leave(&mut self, channel: &Channel, join: Handle) -> Result<u32> {
        let &Join { id, is_read, .. } = self.joins.get(&join).ok_or(ENOENT)?;
        self.check_owner(channel, id)?;
        self.joins.remove(&join);
        self.change(id, |id| {
            let owner = id.owner_mut()?;
            owner.joins.retain(|other| *other != join);
            owner.events.withdraw(join);
            Ok(is_read.into())
        })
    }
}

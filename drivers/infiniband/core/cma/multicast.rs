// SPDX-License-Identifier: GPL-2.0

//! Multicast joins.
//!
//! On RoCE a group's GID is its IP address, so a join only tells its owner how to send there. The
//! interface becomes a member when the library attaches a QP. On InfiniBand the port joins at the
//! subnet administrator, and the event waits for that.

use super::{
    events::{Event, EventKind},
    ports::LocalAddress,
    Channel, Detail, Handle, Id, IdState, Manager, Table,
};
use crate::{
    reasons::{errno, Why},
    sa::{MemberHandler, MemberRecord, Membership},
    verbs::{AddressRequest, QpType},
};
use core::net::{IpAddr, Ipv4Addr};
use kernel::{prelude::*, rbtree::RBTreeNodeReservation, sync::Arc};
use rrdma_wire::{mad::cm::PortSpace, Gid, Qpn};

/// The most groups of one ID.
const MAX_JOINS: usize = 1024;
const MULTICAST_QPN: Qpn = Qpn::new(0xff_ffff);

/// The Q_Key of the RDMA CM's datagram QPs, apart from those that share IPoIB's groups.
const QKEY: u32 = 0x0123_4567;

pub(super) struct Join {
    id: Handle,
    pub(super) uid: u64,
    /// How many of its events have been read.
    pub(super) read: u32,
    group: Gid,
    membership: Option<Membership>,
}

/// The group that IPoIB maps an address to (RFC 4391). The groups of the RDMA CM's own port spaces
/// have another signature, so that IPoIB does not receive them.
fn ipoib_group(ip: IpAddr, pkey: u16, space: PortSpace) -> Gid {
    let (family, group): (u128, _) = match ip {
        IpAddr::V4(ip) if ip.is_broadcast() => (0x40, ip.to_bits().into()),
        IpAddr::V4(ip) => (0x40, (ip.to_bits() & 0x0fff_ffff).into()),
        IpAddr::V6(ip) => (0x60, ip.to_bits() & (u128::MAX >> 48)),
    };
    let user = if space == PortSpace::UDP { 0x01 } else { 0x1b };
    let front = (0xff12 << 32) | (family << 24) | (user << 16) | u128::from(pkey | 0x8000);
    Gid(((front << 80) | group).to_be_bytes())
}

impl LocalAddress {
    /// The record of its partition's broadcast group, if IPoIB has joined that.
    fn broadcast(&self) -> Option<MemberRecord> {
        let group = ipoib_group(Ipv4Addr::BROADCAST.into(), self.pkey, PortSpace::IPOIB);
        self.cm.sa.as_ref()?.group(group)
    }
}

impl Id {
    pub(super) fn qkey(&self) -> u32 {
        let source = (self.source.as_ref()).filter(|_| self.space == PortSpace::IPOIB);
        (source.and_then(LocalAddress::broadcast)).map_or(QKEY, |group| group.qkey)
    }

    /// What to ask the subnet administrator for. With no address, that chooses the group's GID.
    fn member_record(&self, source: &LocalAddress, ip: IpAddr) -> (MemberRecord, u64) {
        let group = match Gid::from_ip(ip) {
            _ if ip.is_unspecified() => Gid::default(),
            chosen @ Gid([0xff, 0x10..=0x1f, 0xa0, 0x1b, ..]) => chosen,
            gid if self.native.is_some() => gid,
            _ => ipoib_group(ip, source.pkey, self.space),
        };
        let broadcast = source.broadcast();
        let limits = match (self.space, broadcast) {
            (PortSpace::IPOIB, Some(_)) => MemberRecord::LIMITS,
            _ => 0,
        };
        let record = MemberRecord {
            group,
            port: source.gid,
            pkey: source.pkey,
            qkey: self.qkey(),
            ..broadcast.unwrap_or_default()
        };
        (
            record,
            MemberRecord::MEMBERSHIP | MemberRecord::CREATION | limits,
        )
    }
}

fn joined(join: Handle, qkey: u32, address: AddressRequest) -> Event {
    let qpn = MULTICAST_QPN;
    let mut event =
        Event::new(EventKind::MulticastJoin, 0).with(Detail::Datagram { qpn, qkey, address }, &[]);
    event.join = Some(join);
    event
}

struct JoinHandler(Manager, Handle);

impl MemberHandler for JoinHandler {
    fn changed(&self, member: Result<MemberRecord>) {
        // It fails if the join has gone, or if its owner has left too many events unread.
        let _ = self.0.with(|table| table.report_join(self.1, member));
    }
}

impl Table {
    /// Returns the handle of the join.
    pub(crate) fn join(
        &mut self,
        handle: Handle,
        ip: IpAddr,
        only_sends: bool,
        uid: u64,
    ) -> Result<Handle> {
        let node = RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)?;
        let (join, group) = (self.unused_handle()?, Gid::from_ip(ip));
        let membership = self.change(handle, |id| {
            let (QpType::Ud, IdState::Bound | IdState::AddressResolved, Some(source)) =
                (id.kind, &id.state, id.source.clone())
            else {
                return Err(EINVAL);
            };
            let owner = id.owner_mut()?;
            if owner.joins.len() >= MAX_JOINS {
                return Err(ENOBUFS);
            }
            owner.events.reserve()?;
            owner.joins.reserve(1, GFP_KERNEL_ACCOUNT)?;
            let membership = match id.administrator() {
                Some(sa) if ip.is_multicast() || ip.is_unspecified() => {
                    let (mut record, mask) = id.member_record(&source, ip);
                    record.join_state = match only_sends {
                        true => MemberRecord::SEND_ONLY_FULL_MEMBER,
                        false => MemberRecord::FULL_MEMBER,
                    };
                    let handler = Arc::new(JoinHandler(Manager::get()?, join), GFP_KERNEL_ACCOUNT)?;
                    Some(sa.join(&record, mask, handler, GFP_KERNEL_ACCOUNT)?)
                }
                None if ip.is_multicast() && ip.is_ipv4() == source.ip.is_ipv4() => {
                    let mut path = source.path_to(group);
                    path.traffic_class = id.options.traffic_class.unwrap_or(0);
                    id.report(joined(join, QKEY, path.address(source.port())?));
                    None
                }
                _ => return Err(EINVAL),
            };
            id.owner_mut()?.joins.push_within_capacity(join)?;
            Ok(membership)
        })?;
        let (id, read) = (handle, 0);
        self.joins.insert(node.into_node(
            join,
            Join {
                id,
                uid,
                read,
                group,
                membership,
            },
        ));
        Ok(join)
    }

    fn report_join(&mut self, join: Handle, member: Result<MemberRecord>) -> Result {
        let &Join { id, group, .. } = self.joins.get(&join).ok_or(ENOENT)?;
        self.change(id, |id| {
            let source = id.source.as_ref().ok_or(ENODEV)?;
            let event = match member {
                Ok(member) => {
                    let address = AddressRequest {
                        port: source.port().number(),
                        lid: member.lid,
                        service_level: member.service_level,
                        is_global: true,
                        destination: member.group,
                        hop_limit: member.hop_limit,
                        traffic_class: member.traffic_class,
                        flow_label: member.flow_label,
                        ..AddressRequest::default()
                    };
                    joined(join, member.qkey, address)
                }
                Err(error) => {
                    let (address, errno) = (group.to_ip(), errno(error));
                    id.creator()?
                        .explain(Some(source), Why::CmNoPath { address, errno });
                    let mut event = Event::new(EventKind::MulticastError, error.to_errno());
                    event.join = Some(join);
                    event
                }
            };
            id.owner_mut()?.events.reserve()?;
            id.report(event);
            Ok(())
        })
    }

    /// Takes an ID's port out of its groups. The joins stay for their owner to leave.
    pub(super) fn end_memberships(&mut self, handle: Handle) {
        let owner = self.ids.get(&handle).and_then(|id| id.owner.as_ref());
        for join in owner.iter().flat_map(|owner| &owner.joins) {
            if let Some(join) = self.joins.get_mut(join) {
                join.membership = None;
            }
        }
    }

    /// Returns how many of the join's events were read.
    pub(crate) fn leave(&mut self, channel: &Channel, join: Handle) -> Result<u32> {
        let &Join { id, read, .. } = self.joins.get(&join).ok_or(ENOENT)?;
        self.check_owner(channel, id)?;
        self.joins.remove(&join);
        self.change(id, |id| {
            let owner = id.owner_mut()?;
            owner.joins.retain(|other| *other != join);
            owner.events.withdraw(join);
            Ok(read)
        })
    }
}

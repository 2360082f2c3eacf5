// SPDX-License-Identifier: GPL-2.0

//! The MCMemberRecord attribute.

use super::{get, join, Record, Selected};
use crate::{ip_udp::FLOW_LABEL_MASK, Gid};

/// A multicast group, and one port's membership of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct MemberRecord {
    pub group: Gid,
    pub port: Gid,
    pub qkey: u32,
    /// The group's LID.
    pub lid: u16,
    pub mtu: Selected,
    pub traffic_class: u8,
    pub pkey: u16,
    pub rate: Selected,
    pub packet_life: Selected,
    pub service_level: u8,
    pub flow_label: u32,
    pub hop_limit: u8,
    pub scope: u8,
    /// A set of the kinds of membership, such as [`Self::FULL_MEMBER`].
    pub join_state: u8,
    /// Whether another port has joined on its behalf.
    pub is_proxy: bool,
}

#[allow(missing_docs)]
impl MemberRecord {
    pub const ATTRIBUTE: u16 = 0x38;

    /// It sends and receives.
    pub const FULL_MEMBER: u8 = 1 << 0;
    /// It only sends, but keeps the group alive.
    pub const SEND_ONLY_FULL_MEMBER: u8 = 1 << 3;

    /// The bits in a component mask of the group, the port and the join state.
    pub const MEMBERSHIP: u64 = 0b11 | (1 << 16);
    /// Those that making a group takes: Q_Key, traffic class, P_Key, SL and flow label.
    pub const CREATION: u64 = (1 << 2) | (0b11 << 6) | (0b11 << 12);
    /// Those of the MTU, the rate and the hop limit, with their selectors.
    pub const LIMITS: u64 = (0b11 << 4) | (0b11 << 8) | (1 << 14);
}

impl From<Record> for MemberRecord {
    fn from(record: Record) -> Self {
        let [mtu, traffic_class] = get(&record, 38);
        let [rate, packet_life] = get(&record, 42);
        let flow = u32::from_be_bytes(get(&record, 44));
        let [state, proxy] = get(&record, 48);
        Self {
            group: Gid(get(&record, 0)),
            port: Gid(get(&record, 16)),
            qkey: u32::from_be_bytes(get(&record, 32)),
            lid: u16::from_be_bytes(get(&record, 36)),
            mtu: Selected::from_byte(mtu),
            traffic_class,
            pkey: u16::from_be_bytes(get(&record, 40)),
            rate: Selected::from_byte(rate),
            packet_life: Selected::from_byte(packet_life),
            service_level: (flow >> 28) as u8,
            flow_label: (flow >> 8) & FLOW_LABEL_MASK,
            hop_limit: flow as u8,
            scope: state >> 4,
            join_state: state & 0x0f,
            is_proxy: proxy & 0x80 != 0,
        }
    }
}

impl From<&MemberRecord> for Record {
    fn from(member: &MemberRecord) -> Self {
        let flow = (u32::from(member.service_level) << 28)
            | ((member.flow_label & FLOW_LABEL_MASK) << 8)
            | u32::from(member.hop_limit);
        join(&[
            &member.group.0,
            &member.port.0,
            &member.qkey.to_be_bytes(),
            &member.lid.to_be_bytes(),
            &[member.mtu.byte(), member.traffic_class],
            &member.pkey.to_be_bytes(),
            &[member.rate, member.packet_life].map(Selected::byte),
            &flow.to_be_bytes(),
            &[(member.scope << 4) | (member.join_state & 0x0f)],
            &[u8::from(member.is_proxy) << 7],
        ])
    }
}

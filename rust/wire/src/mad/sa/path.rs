// SPDX-License-Identifier: GPL-2.0

//! The PathRecord attribute.

use super::{get, join, Record, Selected};
use crate::{ip_udp::FLOW_LABEL_MASK, Gid};

/// A way from one port to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct PathRecord {
    /// The service that it is wanted for, which can decide its quality.
    pub service: u64,
    pub destination: Gid,
    pub source: Gid,
    pub destination_lid: u16,
    pub source_lid: u16,
    pub flow_label: u32,
    /// Above 1, the path leaves the subnet and its packets need a GRH.
    pub hop_limit: u8,
    pub traffic_class: u8,
    /// Whether the way back has the same properties.
    pub is_reversible: bool,
    /// How many paths a query wants.
    pub paths: u8,
    pub pkey: u16,
    pub qos_class: u16,
    pub service_level: u8,
    pub mtu: Selected,
    pub rate: Selected,
    /// A packet lives for at most 4.096 µs times two to this power.
    pub packet_life: Selected,
    pub preference: u8,
}

/// Apart from the first, these are its bits in a component mask.
#[allow(missing_docs)]
impl PathRecord {
    pub const ATTRIBUTE: u16 = 0x35;

    pub const SERVICE: u64 = 0b11;
    pub const DESTINATION: u64 = 1 << 2;
    pub const SOURCE: u64 = 1 << 3;
    pub const TRAFFIC_CLASS: u64 = 1 << 10;
    pub const REVERSIBLE: u64 = 1 << 11;
    pub const PATHS: u64 = 1 << 12;
    pub const PKEY: u64 = 1 << 13;
    pub const QOS_CLASS: u64 = 1 << 14;
}

impl From<Record> for PathRecord {
    fn from(record: Record) -> Self {
        let flow = u32::from_be_bytes(get(&record, 44));
        let quality = u16::from_be_bytes(get(&record, 52));
        let [traffic_class, paths] = get(&record, 48);
        let [mtu, rate, packet_life, preference] = get(&record, 54);
        Self {
            service: u64::from_be_bytes(get(&record, 0)),
            destination: Gid(get(&record, 8)),
            source: Gid(get(&record, 24)),
            destination_lid: u16::from_be_bytes(get(&record, 40)),
            source_lid: u16::from_be_bytes(get(&record, 42)),
            flow_label: (flow >> 8) & FLOW_LABEL_MASK,
            hop_limit: flow as u8,
            traffic_class,
            is_reversible: paths & 0x80 != 0,
            paths: paths & 0x7f,
            pkey: u16::from_be_bytes(get(&record, 50)),
            qos_class: quality >> 4,
            service_level: quality as u8 & 0x0f,
            mtu: Selected::from_byte(mtu),
            rate: Selected::from_byte(rate),
            packet_life: Selected::from_byte(packet_life),
            preference,
        }
    }
}

impl From<&PathRecord> for Record {
    fn from(path: &PathRecord) -> Self {
        let flow = ((path.flow_label & FLOW_LABEL_MASK) << 8) | u32::from(path.hop_limit);
        let paths = (u8::from(path.is_reversible) << 7) | (path.paths & 0x7f);
        let quality = (path.qos_class << 4) | u16::from(path.service_level & 0x0f);
        join(&[
            &path.service.to_be_bytes(),
            &path.destination.0,
            &path.source.0,
            &path.destination_lid.to_be_bytes(),
            &path.source_lid.to_be_bytes(),
            &flow.to_be_bytes(),
            &[path.traffic_class, paths],
            &path.pkey.to_be_bytes(),
            &quality.to_be_bytes(),
            &[path.mtu, path.rate, path.packet_life].map(Selected::byte),
            &[path.preference],
        ])
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Path records.

use crate::{
    device::{Device, GidEntry, Port, DEFAULT_PKEY},
    sa::{self, Selected},
    types::AddressRequest,
};
use kernel::prelude::*;
use rrdma_abstractions::crypto::random;
use rrdma_wire::{
    mad::{cm::Req, PERMISSIVE_LID},
    Gid, Mtu,
};

const HOP_LIMIT: u8 = 64;
const FLOW_LABEL_MASK: u32 = 0xf_ffff;
/// The code of 10 Gb/s.
const RATE: u8 = 3;

/// The way from a port to a peer, as a subnet administrator would give it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct PathRecord {
    /// The port's own address.
    pub source: Gid,
    /// On RoCE, the index of the interface that has that.
    pub interface: u32,
    /// The peer's address.
    pub destination: Gid,
    /// The port's LID. On RoCE it is the permissive one.
    pub source_lid: u16,
    /// The peer's LID, likewise.
    pub destination_lid: u16,
    /// The partition.
    pub pkey: u16,
    /// The service level.
    pub service_level: u8,
    /// The code of the path's rate. Nothing paces itself by it.
    pub rate: u8,
    /// The path MTU.
    pub mtu: Mtu,
    /// The traffic class.
    pub traffic_class: u8,
    /// The hop limit.
    pub hop_limit: u8,
    /// The flow label.
    pub flow_label: u32,
    /// On InfiniBand, a packet lives for at most 4.096 µs times two to this power.
    pub packet_life: Option<u8>,
}

impl From<sa::PathRecord> for PathRecord {
    fn from(path: sa::PathRecord) -> Self {
        Self {
            source: path.source,
            interface: 0,
            destination: path.destination,
            source_lid: path.source_lid,
            destination_lid: path.destination_lid,
            pkey: path.pkey,
            service_level: path.service_level,
            rate: path.rate.value,
            mtu: Mtu::from_code(path.mtu.value).unwrap_or(Mtu::Bytes256),
            traffic_class: path.traffic_class,
            hop_limit: path.hop_limit,
            flow_label: path.flow_label,
            packet_life: Some(path.packet_life.value),
        }
    }
}

impl From<&PathRecord> for sa::PathRecord {
    fn from(path: &PathRecord) -> Self {
        let lid = |lid| if path.is_roce() { 0 } else { lid };
        Self {
            source: path.source,
            destination: path.destination,
            source_lid: lid(path.source_lid),
            destination_lid: lid(path.destination_lid),
            flow_label: path.flow_label,
            hop_limit: path.hop_limit,
            traffic_class: path.traffic_class,
            is_reversible: true,
            paths: 1,
            pkey: path.pkey,
            service_level: path.service_level,
            mtu: Selected::exactly(path.mtu.code()),
            rate: Selected::exactly(path.rate),
            packet_life: Selected::exactly(path.packet_life.unwrap_or(0)),
            ..Self::default()
        }
    }
}

/// What the messages of a connection are found by, along with their communication IDs. So a third
/// party that guesses an ID still reaches nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PathKey {
    device: u32,
    source: [u8; 16],
    destination: [u8; 16],
}

impl PathRecord {
    /// RoCE has no subnet administrator, so a path follows from its two addresses.
    ///
    /// The flow label chooses the UDP source port. A random one spreads connections over the
    /// network's equal routes.
    pub(crate) fn on_ethernet(
        port: &Port,
        (source, interface): (Gid, u32),
        destination: Gid,
    ) -> Self {
        Self {
            source,
            interface,
            destination,
            source_lid: PERMISSIVE_LID,
            destination_lid: PERMISSIVE_LID,
            pkey: DEFAULT_PKEY,
            service_level: 0,
            rate: RATE,
            mtu: port.status().mtu,
            traffic_class: 0,
            hop_limit: HOP_LIMIT,
            flow_label: random() as u32 & FLOW_LABEL_MASK,
            packet_life: None,
        }
    }

    /// One that has yet to be asked for.
    pub(crate) fn unresolved(source: Gid, destination: Gid, pkey: u16) -> Self {
        let wanted = sa::PathRecord {
            source,
            destination,
            pkey,
            ..Default::default()
        };
        wanted.into()
    }

    /// The way back to the sender of a MAD.
    pub(super) fn back_to(port: &Port, from: &AddressRequest) -> Option<Self> {
        let own = port.gid(from.source_index.into()).ok()?;
        if port.is_roce() {
            return Some(Self {
                traffic_class: from.traffic_class,
                ..Self::on_ethernet(port, (own.gid, own.interface), from.destination)
            });
        }
        let status = port.status();
        let pkey = *status.pkeys().get(usize::from(from.pkey_index))?;
        Some(Self {
            source_lid: status.subnet().lid | u16::from(from.path_bits),
            destination_lid: from.lid,
            service_level: from.service_level,
            mtu: status.mtu,
            traffic_class: from.traffic_class,
            hop_limit: from.hop_limit,
            flow_label: from.flow_label,
            ..Self::unresolved(own.gid, from.destination, pkey)
        })
    }

    /// Adds what only a REQ says. The LIDs and the P_Key stay those that it came with.
    pub(crate) fn with_req(self, req: &Req) -> Option<Self> {
        let path = Self {
            mtu: Mtu::from_code(req.mtu)?,
            flow_label: req.flow_label,
            traffic_class: req.traffic_class,
            ..self
        };
        Some(match self.is_roce() {
            true => path,
            false => Self {
                destination: req.local_gid,
                service_level: req.service_level,
                rate: req.rate,
                hop_limit: req.hop_limit,
                packet_life: Some(req.ack_timeout.saturating_sub(1)),
                ..path
            },
        })
    }

    /// Whether it is on Ethernet.
    pub fn is_roce(&self) -> bool {
        self.packet_life.is_none()
    }

    /// On InfiniBand a message need not have a GRH, so its LID stands for the peer.
    pub(crate) fn key(&self, device: &Device) -> PathKey {
        PathKey {
            device: device.index(),
            source: self.source.0,
            destination: match self.is_roce() {
                true => self.destination.0,
                false => u128::from(self.destination_lid).to_be_bytes(),
            },
        }
    }

    /// What a QP or an address handle needs to take it from `port`.
    pub fn address(&self, port: &Port) -> Result<AddressRequest> {
        let global = AddressRequest {
            port: port.number(),
            service_level: self.service_level,
            is_global: true,
            destination: self.destination,
            hop_limit: self.hop_limit,
            traffic_class: self.traffic_class,
            flow_label: self.flow_label,
            ..Default::default()
        };
        if !self.is_roce() {
            let status = port.status();
            return Ok(AddressRequest {
                lid: self.destination_lid,
                path_bits: (self.source_lid & !(u16::MAX << status.subnet().lmc.min(7))) as u8,
                pkey_index: status.find_pkey(self.pkey).ok_or(EADDRNOTAVAIL)?,
                is_global: self.hop_limit > 1,
                ..global
            });
        }
        // The slot is looked up each time, because the address may have gone and come back.
        let is_it =
            |entry: &GidEntry| (entry.gid, entry.interface) == (self.source, self.interface);
        let (source_index, _) = port.find_entry(is_it).ok_or(EADDRNOTAVAIL)?;
        Ok(AddressRequest {
            source_index,
            ..global
        })
    }
}

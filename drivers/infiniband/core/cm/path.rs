// SPDX-License-Identifier: GPL-2.0

//! Path records.

use crate::{
    device::{Device, GidEntry, Port, DEFAULT_PKEY},
    types::AddressRequest,
};
use kernel::prelude::*;
use rrdma_abstractions::crypto::random;
use rrdma_wire::{mad::PERMISSIVE_LID, Gid, Mtu};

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
        }
    }

    pub(crate) fn key(&self, device: &Device) -> PathKey {
        PathKey {
            device: device.index(),
            source: self.source.0,
            destination: self.destination.0,
        }
    }

    /// The slot is looked up each time, because the address may have gone and come back.
    pub(crate) fn address(&self, port: &Port) -> Result<AddressRequest> {
        let is_it =
            |entry: &GidEntry| (entry.gid, entry.interface) == (self.source, self.interface);
        let (source_index, _) = port.find_entry(is_it).ok_or(EADDRNOTAVAIL)?;
        Ok(AddressRequest {
            port: port.number(),
            service_level: self.service_level,
            is_global: true,
            destination: self.destination,
            source_index,
            hop_limit: self.hop_limit,
            traffic_class: self.traffic_class,
            flow_label: self.flow_label,
            ..Default::default()
        })
    }
}

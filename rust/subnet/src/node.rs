// SPDX-License-Identifier: GPL-2.0

//! The records of nodes and switches.

use core::ops::Range;

use rrdma_mgmt::fields::get;

use crate::plan::{self, Kind, MAX_TEXT};

/// LinearFDBCap: every unicast LID, and 0.
pub(crate) const UNICAST_LIDS: u16 = 0xc000;

/// MulticastFDBCap.
pub(crate) const MULTICAST_LIDS: u16 = 1024;

/// The LIDs in a block of the linear forwarding table.
pub(crate) const LFT_BLOCK: u16 = 64;

/// The LIDs in a block of the multicast forwarding table.
pub(crate) const MFT_BLOCK: u16 = 32;

/// The ports in a mask of the multicast forwarding table.
pub(crate) const MASK_PORTS: u8 = 16;

pub(crate) struct Text {
    /// With zeros after the text.
    pub(crate) padded: [u8; MAX_TEXT],
    len: u8,
}

impl Text {
    /// Keeps as much as fits.
    pub(crate) fn new(text: &[u8]) -> Self {
        Self {
            padded: get(text, 0),
            len: text.len().min(MAX_TEXT) as u8,
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.padded.get(..self.len.into()).unwrap_or_default()
    }
}

pub(crate) struct Node {
    pub(crate) kind: Kind,
    /// Without a switch's port 0.
    pub(crate) port_count: u8,
    pub(crate) guid: u64,
    pub(crate) system_guid: u64,
    pub(crate) vendor_id: u32,
    pub(crate) device_id: u16,
    pub(crate) is_enhanced: bool,
    pub(crate) is_attached: bool,
    pub(crate) id: Text,
    pub(crate) description: Text,
    /// Its part of the subnet's ports, with a switch's port 0.
    pub(crate) ports: Range<usize>,
}

impl Node {
    /// Returns the index of the port with this number.
    pub(crate) fn port(&self, number: u8) -> Option<usize> {
        let place = number.checked_sub((self.kind != Kind::Switch).into())?;
        self.ports.clone().nth(place.into())
    }

    pub(crate) fn plan(&self) -> plan::Node<'_> {
        plan::Node {
            kind: self.kind,
            ports: self.port_count,
            guid: self.guid,
            system_guid: self.system_guid,
            vendor_id: self.vendor_id,
            device_id: self.device_id,
            is_enhanced: self.is_enhanced,
            id: self.id.bytes(),
            description: self.description.bytes(),
        }
    }
}

/// What a switch has beyond other nodes.
#[derive(Default)]
pub(crate) struct Switch {
    /// The index of its port 0.
    pub(crate) first_port: usize,
    pub(crate) port_count: u8,
    /// The first record of its linear forwarding table.
    pub(crate) lft: usize,
    /// The first record of its multicast forwarding table.
    pub(crate) mft: usize,
    /// LinearFDBTop: no higher LID is forwarded.
    pub(crate) top: u16,
    /// The three default ports, which are only kept.
    pub(crate) default_ports: [u8; 3],
    /// LifeTimeValue, which is only kept.
    pub(crate) lifetime: u8,
    /// PortStateChange.
    pub(crate) has_changed: bool,
    /// The number of the last multicast that reached it.
    pub(crate) last_multicast: u64,
    /// While it has a multicast to copy: the port of arrival of the next switch that has.
    pub(crate) next_arrival: Option<usize>,
}

impl Switch {
    /// Returns the index of the port with this number.
    pub(crate) fn port(&self, number: u8) -> Option<usize> {
        (number <= self.port_count).then(|| self.first_port.saturating_add(number.into()))
    }

    /// Returns how many masks cover its ports.
    pub(crate) fn positions(&self) -> u8 {
        (self.port_count / MASK_PORTS).saturating_add(1)
    }

    pub(crate) fn lft_record(&self, block: u32) -> Option<usize> {
        (block < u32::from(UNICAST_LIDS / LFT_BLOCK))
            .then(|| self.lft.saturating_add(block as usize))
    }

    pub(crate) fn mft_record(&self, block: u16, position: u8) -> Option<usize> {
        let row = usize::from(block).saturating_mul(self.positions().into());
        (block < MULTICAST_LIDS / MFT_BLOCK && position < self.positions())
            .then(|| self.mft.saturating_add(row).saturating_add(position.into()))
    }
}

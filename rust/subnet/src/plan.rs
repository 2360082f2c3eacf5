// SPDX-License-Identifier: GPL-2.0

//! What a subnet is built from.

/// The number of unicast LIDs. A switch takes one, and so does each cabled port of an adapter.
pub const MAX_LIDS: u32 = 49_151;

/// The most ports of a node, without a switch's port 0.
pub const MAX_PORTS: u8 = 254;

/// The most bytes of a node's ID or description.
pub const MAX_TEXT: usize = 64;

/// A node's place in the order in which they were added, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

/// A port of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortId {
    /// The node.
    pub node: NodeId,
    /// The port's number, from 1. A switch's own port is 0.
    pub port: u8,
}

/// What a node is, numbered as in NodeInfo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A channel adapter.
    Adapter = 1,
    /// A switch.
    Switch = 2,
    /// A router, which only answers for itself.
    Router = 3,
}

/// A node to add.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node<'a> {
    /// What it is.
    pub kind: Kind,
    /// How many ports it has, without a switch's port 0.
    pub ports: u8,
    /// Its GUID, which is also that of a switch's port 0.
    pub guid: u64,
    /// The GUID of the system that it is part of.
    pub system_guid: u64,
    /// The vendor's OUI.
    pub vendor_id: u32,
    /// The vendor's number for the model.
    pub device_id: u16,
    /// Whether a switch's port 0 is an enhanced one.
    pub is_enhanced: bool,
    /// Its name in the topology file.
    pub id: &'a [u8],
    /// Its first NodeDescription.
    pub description: &'a [u8],
}

/// The signalling rate of a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs)]
pub enum Speed {
    Sdr = 1,
    Ddr = 2,
    Qdr = 3,
    Fdr10 = 4,
    Fdr = 5,
    Edr = 6,
    Hdr = 7,
    Ndr = 8,
    Xdr = 9,
}

impl Speed {
    /// All, in the order of their numbers.
    pub const ALL: [Self; 9] = [
        Self::Sdr,
        Self::Ddr,
        Self::Qdr,
        Self::Fdr10,
        Self::Fdr,
        Self::Edr,
        Self::Hdr,
        Self::Ndr,
        Self::Xdr,
    ];
}

/// A cable to add.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cable {
    /// The ports that it joins.
    pub ends: [PortId; 2],
    /// Its lanes: 1, 2, 4, 8 or 12.
    pub width: u8,
    /// The rate of each.
    pub speed: Speed,
}

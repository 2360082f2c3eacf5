// SPDX-License-Identifier: GPL-2.0

//! Why a plan is refused.

use core::fmt;

use rrdma_mgmt::NoMemory;

use super::{MAX_NODES, MAX_TOTAL_PORTS};
use crate::plan::{NodeId, PortId, MAX_LIDS, MAX_PORTS, MAX_TEXT};

/// What is wrong with a plan. Its text leaves the caller to name the [`node`](Self::node).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildError {
    /// An allocation failed.
    NoMemory,
    /// There is no node.
    Empty,
    /// There are more than [`MAX_NODES`] nodes.
    TooManyNodes,
    /// There are more than [`MAX_TOTAL_PORTS`] ports.
    TooManyPorts,
    /// There are more switches and cabled end ports than LIDs.
    TooManyLids,
    /// A node has no port, or too many.
    BadPortCount(NodeId),
    /// A node's ID or description is too long.
    TextTooLong(NodeId),
    /// A vendor ID does not fit 24 bits.
    BadVendor(NodeId),
    /// A node's GUID is zero.
    NoNodeGuid(NodeId),
    /// A port's GUID is zero, or was not given.
    NoPortGuid(PortId),
    /// A GUID was given for a port of a switch.
    SwitchPortGuid(PortId),
    /// A GUID is used twice.
    DuplicateGuid {
        /// The GUID.
        guid: u64,
        /// Its later user. Port 0 stands for the node itself.
        user: PortId,
    },
    /// No such node has been added.
    NoNode(NodeId),
    /// The node has no such external port.
    NoPort(PortId),
    /// A port has two cables.
    CabledTwice(PortId),
    /// Both ends of a cable are the same port.
    CabledToItself(PortId),
    /// The cable at this port has an impossible number of lanes.
    BadWidth(PortId),
    /// A switch or a router was to be attached.
    NotAnAdapter(NodeId),
    /// A node was to be attached twice.
    AttachedTwice(NodeId),
}

impl BuildError {
    /// Returns the node at fault. One that `add_node` refused has the ID that it would have had.
    pub fn node(&self) -> Option<NodeId> {
        match *self {
            Self::BadPortCount(node)
            | Self::TextTooLong(node)
            | Self::BadVendor(node)
            | Self::NoNodeGuid(node)
            | Self::NoNode(node)
            | Self::NotAnAdapter(node)
            | Self::AttachedTwice(node) => Some(node),
            _ => self.port().map(|port| port.node),
        }
    }

    /// Returns the port at fault.
    pub fn port(&self) -> Option<PortId> {
        match *self {
            Self::NoPortGuid(port)
            | Self::SwitchPortGuid(port)
            | Self::DuplicateGuid { user: port, .. }
            | Self::NoPort(port)
            | Self::CabledTwice(port)
            | Self::CabledToItself(port)
            | Self::BadWidth(port) => Some(port),
            _ => None,
        }
    }
}

impl From<NoMemory> for BuildError {
    fn from(_: NoMemory) -> Self {
        Self::NoMemory
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = self.port().map_or(0, |port| port.port);
        match self {
            Self::NoMemory => f.write_str("there is not enough memory for the subnet"),
            Self::Empty => f.write_str("the subnet has no node"),
            Self::TooManyNodes => write!(f, "the subnet has more than {MAX_NODES} nodes"),
            Self::TooManyPorts => write!(f, "the subnet has more than {MAX_TOTAL_PORTS} ports"),
            Self::TooManyLids => write!(f, "the subnet needs more than {MAX_LIDS} LIDs"),
            Self::BadPortCount(_) => write!(f, "a node has from 1 to {MAX_PORTS} ports"),
            Self::TextTooLong(_) => write!(f, "an ID or description has at most {MAX_TEXT} bytes"),
            Self::BadVendor(_) => f.write_str("a vendor ID has at most 24 bits"),
            Self::NoNodeGuid(_) => f.write_str("the node has no GUID"),
            Self::NoPortGuid(_) => write!(f, "port {port} has no GUID"),
            Self::SwitchPortGuid(_) => write!(f, "port {port} of a switch cannot have a GUID"),
            Self::DuplicateGuid { guid, .. } => write!(f, "GUID {guid:#018x} is used twice"),
            Self::NoNode(node) => write!(f, "there is no node number {}", node.0),
            Self::NoPort(_) => write!(f, "the node has no external port {port}"),
            Self::CabledTwice(_) => write!(f, "port {port} has two cables"),
            Self::CabledToItself(_) => write!(f, "port {port} is cabled to itself"),
            Self::BadWidth(_) => write!(f, "the width at port {port} is not 1, 2, 4, 8 or 12"),
            Self::NotAnAdapter(_) => f.write_str("only a channel adapter can be attached"),
            Self::AttachedTwice(_) => f.write_str("the node is attached twice"),
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Reads a subnet from the output of `ibnetdiscover`, or from a file for ibsim.
//!
//! ```
//! let file = r#"
//!     Switch 8 "leaf"
//!     [3] "node01"[1]  # 4xEDR
//!
//!     Hca 1 "node01"
//! "#;
//! let topology = rrdma_topology::parse(file.as_bytes())?;
//! assert_eq!((topology.nodes.len(), topology.cables.len()), (2, 1));
//! # Ok::<(), rrdma_topology::Error>(())
//! ```

#![forbid(unsafe_code)]

mod cables;
mod cursor;
mod error;
mod guids;
mod lines;
mod rate;
mod records;
mod syntax;

use std::io::BufRead;

pub use error::Error;
pub use rate::speed_name;
pub use rrdma_subnet::plan;

/// A subnet that the kernel will accept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    /// In the order of the file. A [`plan::NodeId`] is a place in this list.
    pub nodes: Vec<Node>,
    /// Each cable once, in the order of first mention.
    pub cables: Vec<plan::Cable>,
}

/// A [`plan::Node`] that owns its text, and the GUIDs of its ports.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub struct Node {
    pub kind: plan::Kind,
    pub ports: u8,
    pub guid: u64,
    pub system_guid: u64,
    pub vendor_id: u32,
    pub device_id: u16,
    pub is_enhanced: bool,
    pub id: Vec<u8>,
    pub description: Vec<u8>,
    /// One for each port of an adapter or router, from port 1. A switch has none.
    pub port_guids: Vec<u64>,
}

impl Node {
    /// Returns the node as a subnet takes it.
    pub fn plan(&self) -> plan::Node<'_> {
        plan::Node {
            kind: self.kind,
            ports: self.ports,
            guid: self.guid,
            system_guid: self.system_guid,
            vendor_id: self.vendor_id,
            device_id: self.device_id,
            is_enhanced: self.is_enhanced,
            id: &self.id,
            description: &self.description,
        }
    }
}

/// Reads a file to its end, or to its first fault. An endless file always has one.
pub fn parse(file: impl BufRead) -> Result<Topology, Error> {
    let mut records = records::read(file)?;
    let wiring = cables::connect(&records)?;
    guids::assign(&mut records, &wiring.port_guids)?;
    Ok(Topology {
        nodes: records.into_iter().map(|record| record.node).collect(),
        cables: wiring.cables,
    })
}

// SPDX-License-Identifier: GPL-2.0

//! The subnet as the kernel reports it.

use std::ops::RangeInclusive;

use rrdma_topology::plan::{Kind, Speed};
use rrdma_topology::speed_name;

use crate::abi::fabric as abi;
use crate::error::Result;
use crate::netlink::{Attributes, Failure, Family};

type Parsed<T> = std::result::Result<T, Failure>;

pub struct Node {
    pub kind: Kind,
    pub port_count: u8,
    pub guid: u64,
    pub system_guid: u64,
    pub vendor_id: u32,
    pub device_id: u16,
    pub is_enhanced: bool,
    pub id: Vec<u8>,
    pub description: Vec<u8>,
    pub device: Option<Vec<u8>>,
    /// Those that have a GUID or a cable.
    pub ports: Vec<Port>,
}

pub struct Port {
    pub number: u8,
    pub state: &'static str,
    pub guid: Option<u64>,
    pub lid: Option<u16>,
    pub cable: Option<Cable>,
}

pub struct Cable {
    /// The place of a node in the list that [`get`] returned.
    pub peer: usize,
    pub peer_port: u8,
    pub width: u8,
    pub speed: &'static str,
    pub is_plugged: bool,
}

/// Returns the nodes in the order of loading. There are none unless a subnet is loaded.
pub fn get(family: &mut Family) -> Result<Vec<Node>> {
    let nodes = match family.dump(abi::CMD_GET) {
        Err(Failure::Refused(libc::ENOENT, _)) => Ok(Vec::new()),
        replies => replies.and_then(|replies| parse(&replies)),
    };
    let nodes = nodes.map_err(|failure| failure.explain("list the subnet"))?;

    // A dump takes many reads, and the subnet can be unloaded between two of them.
    let cables = nodes.iter().flat_map(Node::cables);
    if cables.map(|(_, cable)| cable.peer).max() >= Some(nodes.len()) {
        let cause = "it changed meanwhile; try again".into();
        return Err(Failure::Refused(libc::EINTR, Some(cause)).explain("list the subnet"));
    }
    Ok(nodes)
}

fn parse(replies: &[Vec<u8>]) -> Parsed<Vec<Node>> {
    let mut nodes = Vec::with_capacity(replies.len());
    for reply in replies {
        for nest in Attributes::parse(reply)?.all(abi::ATTR_NODE) {
            nodes.push(Node::parse(&Attributes::parse(nest)?)?);
        }
    }
    Ok(nodes)
}

fn byte(attributes: &Attributes<'_>, kind: u16) -> Parsed<u8> {
    attributes.fixed(kind).map(u8::from_ne_bytes)
}

/// Returns the value that an attribute selects, counting from 1.
fn choice<T: Copy>(attributes: &Attributes<'_>, kind: u16, values: &[T]) -> Parsed<T> {
    let place = usize::from(byte(attributes, kind)?).checked_sub(1);
    let value = place.and_then(|place| values.get(place));
    value.copied().ok_or(Failure::Malformed)
}

impl Node {
    fn parse(node: &Attributes<'_>) -> Parsed<Self> {
        let kinds = [Kind::Adapter, Kind::Switch, Kind::Router];
        let port = |nest| Port::parse(&Attributes::parse(nest)?);
        Ok(Self {
            kind: choice(node, abi::ATTR_KIND, &kinds)?,
            port_count: byte(node, abi::ATTR_PORTS)?,
            guid: u64::from_ne_bytes(node.fixed(abi::ATTR_GUID)?),
            system_guid: u64::from_ne_bytes(node.fixed(abi::ATTR_SYSTEM_GUID)?),
            vendor_id: u32::from_ne_bytes(node.fixed(abi::ATTR_VENDOR_ID)?),
            device_id: u16::from_ne_bytes(node.fixed(abi::ATTR_DEVICE_ID)?),
            is_enhanced: node.optional(abi::ATTR_ENHANCED)? == Some([1]),
            id: node.string(abi::ATTR_ID)?.into(),
            description: node.string(abi::ATTR_DESCRIPTION)?.into(),
            device: node.string(abi::ATTR_DEVICE).ok().map(Vec::from),
            ports: node.all(abi::ATTR_END).map(port).collect::<Parsed<_>>()?,
        })
    }

    pub fn port_numbers(&self) -> RangeInclusive<u8> {
        u8::from(self.kind != Kind::Switch)..=self.port_count
    }

    pub fn cables(&self) -> impl Iterator<Item = (&Port, &Cable)> {
        let ports = self.ports.iter();
        ports.filter_map(|port| Some((port, port.cable.as_ref()?)))
    }
}

impl Port {
    fn parse(port: &Attributes<'_>) -> Parsed<Self> {
        let cable = port.number(abi::ATTR_PEER)?.map(|peer| -> Parsed<_> {
            Ok(Cable {
                peer: peer as usize,
                peer_port: byte(port, abi::ATTR_PEER_PORT)?,
                width: byte(port, abi::ATTR_WIDTH)?,
                speed: speed_name(choice(port, abi::ATTR_SPEED, &Speed::ALL)?),
                is_plugged: byte(port, abi::ATTR_PLUGGED)? != 0,
            })
        });
        Ok(Self {
            number: byte(port, abi::ATTR_PORT)?,
            state: choice(port, abi::ATTR_STATE, &["Down", "Init", "Armed", "Active"])?,
            guid: port.optional(abi::ATTR_GUID)?.map(u64::from_ne_bytes),
            lid: port.optional(abi::ATTR_LID)?.map(u16::from_ne_bytes),
            cable: cable.transpose()?,
        })
    }
}

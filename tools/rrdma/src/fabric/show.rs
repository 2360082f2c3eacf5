// SPDX-License-Identifier: GPL-2.0

//! The subnet as text, and as JSON.

use std::fmt::{self, Display};

use rrdma_topology::plan::Kind;

use super::state::{Node, Port};
use crate::value::{Escaped, Value};

fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Adapter => "adapter",
        Kind::Switch => "switch",
        Kind::Router => "router",
    }
}

/// Shows a line for each node, and below it one for each of its ports.
pub struct Listing<'a>(pub &'a [Node]);

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for node in self.0 {
            write!(f, "{} {}", kind_name(node.kind), Escaped(&node.id))?;
            description(f, node)?;
            write!(f, " guid {:#018x} ports {}", node.guid, node.port_count)?;
            if let Some(device) = &node.device {
                write!(f, " dev {}", Escaped(device))?;
            }
            writeln!(f)?;
            node.ports.iter().try_for_each(|port| self.port(f, port))?;
        }
        Ok(())
    }
}

impl Listing<'_> {
    fn port(&self, f: &mut fmt::Formatter<'_>, port: &Port) -> fmt::Result {
        write!(f, "    {}: {}", port.number, port.state)?;
        if let Some(guid) = port.guid {
            write!(f, " guid {guid:#018x}")?;
        }
        if let Some(lid) = port.lid {
            write!(f, " lid {lid}")?;
        }
        if let Some(cable) = &port.cable {
            let peer = &self.0[cable.peer];
            write!(f, " {}x{}", cable.width, cable.speed)?;
            write!(f, " to {}/{}", Escaped(&peer.id), cable.peer_port)?;
            description(f, peer)?;
            if !cable.is_plugged {
                write!(f, " pulled")?;
            }
        }
        writeln!(f)
    }
}

/// Shows a node's description, unless that only repeats its ID.
fn description(f: &mut fmt::Formatter<'_>, node: &Node) -> fmt::Result {
    if node.description == node.id {
        return Ok(());
    }
    write!(f, " ({})", Escaped(&node.description))
}

pub fn json(nodes: &[Node]) -> Value {
    let node = |node: &Node| {
        let ports = node.ports.iter().map(|port| port_json(nodes, port));
        object([
            ("id", Value::Text(node.id.clone())),
            ("description", Value::Text(node.description.clone())),
            ("kind", Value::word(kind_name(node.kind))),
            ("guid", Value::Hex(node.guid, 64)),
            ("system_guid", Value::Hex(node.system_guid, 64)),
            ("vendor_id", number(node.vendor_id)),
            ("device_id", number(node.device_id)),
            ("enhanced", Value::Bool(node.is_enhanced)),
            ("dev", node.device.clone().map_or(Value::Null, Value::Text)),
            ("port_count", number(node.port_count)),
            ("ports", Value::List(ports.collect())),
        ])
    };
    Value::List(nodes.iter().map(node).collect())
}

fn port_json(nodes: &[Node], port: &Port) -> Value {
    let guid = port.guid.map(|guid| Value::Hex(guid, 64));
    let cable = port.cable.as_ref().map(|cable| {
        object([
            ("peer", Value::Text(nodes[cable.peer].id.clone())),
            ("peer_port", number(cable.peer_port)),
            ("width", number(cable.width)),
            ("speed", Value::word(cable.speed)),
            ("plugged", Value::Bool(cable.is_plugged)),
        ])
    });
    object([
        ("port", number(port.number)),
        ("state", Value::word(port.state)),
        ("guid", guid.unwrap_or(Value::Null)),
        ("lid", port.lid.map_or(Value::Null, number)),
        ("cable", cable.unwrap_or(Value::Null)),
    ])
}

fn number(number: impl Into<u64>) -> Value {
    Value::Number(number.into())
}

fn object<const N: usize>(fields: [(&'static str, Value); N]) -> Value {
    Value::Object(fields.map(|(name, value)| (name.into(), value)).into())
}

// SPDX-License-Identifier: GPL-2.0

//! `rrdma fabric load`: a topology file becomes one request.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rrdma_topology::plan::{Cable, Kind};
use rrdma_topology::{Node, Topology};

use super::names::{self, Attachment};
use crate::abi::fabric as abi;
use crate::args::Word;
use crate::error::{Error, Result};
use crate::netlink::{Builder, Failure};
use crate::value::{Escaped, Printable};

pub fn run(path: &Path, attachments: &[Attachment]) -> Result<()> {
    let (name, topology) = read(path)?;
    let devices = devices(&topology, attachments, &name)?;

    let mut request = Builder::default();
    for (index, node) in topology.nodes.iter().enumerate() {
        let attributes = node_attributes(node, devices.get(&index).copied());
        request = request.nested(abi::ATTR_NODE, &attributes);
    }
    for cable in &topology.cables {
        request = request.nested(abi::ATTR_CABLE, &cable_attributes(cable));
    }
    let loaded = super::open()?.set(abi::CMD_LOAD, &request);
    loaded.map_err(|failure| match failure {
        Failure::Refused(libc::EEXIST, _) => {
            Error::Failed("a subnet is loaded already; run `rrdma fabric unload` first".into())
        }
        failure => failure.explain(&format!("load {name}")),
    })
}

/// Returns the file's name for messages, and its subnet.
fn read(path: &Path) -> Result<(String, Topology)> {
    let (name, parsed) = if path == Path::new("-") {
        let parsed = rrdma_topology::parse(io::stdin().lock());
        ("standard input".into(), parsed)
    } else {
        let name = Printable(path.as_os_str().as_bytes(), &[]).to_string();
        let file = File::open(path).map_err(|error| Error::reading(&name, &error))?;
        (name, rrdma_topology::parse(BufReader::new(file)))
    };
    let topology = parsed.map_err(|error| {
        let line = error.line.map(|line| format!(":{line}"));
        let (line, cause) = (line.unwrap_or_default(), error.cause);
        Error::Failed(format!("{name}{line}: {cause}"))
    })?;
    Ok((name, topology))
}

/// Returns the name of the device for each node that is attached, by the node's place.
fn devices<'a>(
    topology: &Topology,
    attachments: &'a [Attachment],
    file: &str,
) -> Result<HashMap<usize, Word<'a>>> {
    let (mut devices, mut taken) = (HashMap::new(), HashSet::new());
    let known = topology.nodes.iter();
    let known = known.map(|node| (&*node.id, &*node.description));
    for Attachment { node, device } in attachments {
        let index = names::find(known.clone(), node, file)?;
        let problem = if topology.nodes[index].kind != Kind::Adapter {
            "it is not an adapter".into()
        } else if let Some(first) = devices.insert(index, &**device) {
            format!("it is attached as {} already", Escaped(first))
        } else if !taken.insert(device) {
            format!("another node is attached as {}", Escaped(device))
        } else {
            continue;
        };
        let node = Escaped(node);
        return Err(Error::Failed(format!("cannot attach {node}: {problem}")));
    }
    Ok(devices)
}

fn node_attributes(node: &Node, device: Option<Word<'_>>) -> Builder {
    let mut attributes = Builder::default()
        .put(abi::ATTR_KIND, &[node.kind as u8])
        .put(abi::ATTR_PORTS, &[node.ports])
        .put(abi::ATTR_GUID, &node.guid.to_ne_bytes())
        .put(abi::ATTR_SYSTEM_GUID, &node.system_guid.to_ne_bytes())
        .put(abi::ATTR_VENDOR_ID, &node.vendor_id.to_ne_bytes())
        .put(abi::ATTR_DEVICE_ID, &node.device_id.to_ne_bytes())
        .string(abi::ATTR_ID, &node.id)
        .string(abi::ATTR_DESCRIPTION, &node.description);
    if node.is_enhanced {
        attributes = attributes.put(abi::ATTR_ENHANCED, &[1]);
    }
    if let Some(name) = device {
        attributes = attributes.string(abi::ATTR_DEVICE, name);
    }
    for (port, guid) in (1..=node.ports).zip(&node.port_guids) {
        let end = Builder::default()
            .put(abi::ATTR_PORT, &[port])
            .put(abi::ATTR_GUID, &guid.to_ne_bytes());
        attributes = attributes.nested(abi::ATTR_END, &end);
    }
    attributes
}

fn cable_attributes(cable: &Cable) -> Builder {
    let [near, far] = cable.ends;
    Builder::default()
        .put(abi::ATTR_INDEX, &near.node.0.to_ne_bytes())
        .put(abi::ATTR_PORT, &[near.port])
        .put(abi::ATTR_PEER, &far.node.0.to_ne_bytes())
        .put(abi::ATTR_PEER_PORT, &[far.port])
        .put(abi::ATTR_WIDTH, &[cable.width])
        .put(abi::ATTR_SPEED, &[cable.speed as u8])
}

// SPDX-License-Identifier: GPL-2.0

//! Describing the loaded subnet.

use crate::{fabric::Fabric, network::Subnet};
use kernel::prelude::*;
use rrdma_abstractions::{
    netlink::{Attributes, Messages},
    uapi,
};
use rrdma_subnet::{
    plan::{NodeId, PortId, MAX_TEXT},
    PortStatus,
};
use rrdma_wire::mad::cm::padded;

/// Adds a message for each node from `at` on, until one does not fit.
pub(super) fn nodes(fabric: &Fabric, at: &mut u32, to: &mut Messages<'_>) -> Result {
    while *at < fabric.network.read(Subnet::nodes) {
        let (id, device) = (NodeId(*at), fabric.device_name(NodeId(*at)));
        to.add(|message| {
            message.nest(uapi::RRDMA_FABRIC_ATTR_NODE, |entry| {
                if let Some(name) = &device {
                    entry.string(uapi::RRDMA_FABRIC_ATTR_DEVICE, name.as_cstr())?;
                }
                fabric.network.read(|subnet| node(subnet, id, entry))
            })
        })?;
        *at = at.saturating_add(1);
    }
    Ok(())
}

fn put_text(entry: &mut Attributes<'_>, kind: u32, text: &[u8]) -> Result {
    let bytes: [u8; MAX_TEXT + 1] = padded(text).ok_or(EINVAL)?;
    entry.string(kind, CStr::from_bytes_until_nul(&bytes).unwrap_or_default())
}

fn node(subnet: &Subnet, id: NodeId, entry: &mut Attributes<'_>) -> Result {
    let node = subnet.node(id).ok_or(EINVAL)?;
    entry.put(uapi::RRDMA_FABRIC_ATTR_KIND, node.kind as u8)?;
    entry.put(uapi::RRDMA_FABRIC_ATTR_PORTS, node.ports)?;
    entry.put(uapi::RRDMA_FABRIC_ATTR_GUID, node.guid)?;
    entry.put(uapi::RRDMA_FABRIC_ATTR_SYSTEM_GUID, node.system_guid)?;
    entry.put(uapi::RRDMA_FABRIC_ATTR_VENDOR_ID, node.vendor_id)?;
    entry.put(uapi::RRDMA_FABRIC_ATTR_DEVICE_ID, node.device_id)?;
    entry.put(uapi::RRDMA_FABRIC_ATTR_ENHANCED, u8::from(node.is_enhanced))?;
    put_text(entry, uapi::RRDMA_FABRIC_ATTR_ID, node.id)?;
    put_text(entry, uapi::RRDMA_FABRIC_ATTR_DESCRIPTION, node.description)?;
    for port in 0..=node.ports {
        let status = subnet.status(PortId { node: id, port });
        if let Some(status) = status.filter(|it| it.guid.is_some() || it.cable.is_some()) {
            entry.nest(uapi::RRDMA_FABRIC_ATTR_END, |entry| {
                end(port, &status, entry)
            })?;
        }
    }
    Ok(())
}

fn end(port: u8, status: &PortStatus, entry: &mut Attributes<'_>) -> Result {
    entry.put(uapi::RRDMA_FABRIC_ATTR_PORT, port)?;
    entry.put(uapi::RRDMA_FABRIC_ATTR_STATE, status.state as u8)?;
    if let Some(guid) = status.guid {
        entry.put(uapi::RRDMA_FABRIC_ATTR_GUID, guid)?;
        entry.put(uapi::RRDMA_FABRIC_ATTR_LID, status.lid)?;
    }
    if let Some(cable) = status.cable {
        entry.put(uapi::RRDMA_FABRIC_ATTR_PEER, cable.peer.node.0)?;
        entry.put(uapi::RRDMA_FABRIC_ATTR_PEER_PORT, cable.peer.port)?;
        entry.put(uapi::RRDMA_FABRIC_ATTR_WIDTH, cable.width)?;
        entry.put(uapi::RRDMA_FABRIC_ATTR_SPEED, cable.speed as u8)?;
        entry.put(uapi::RRDMA_FABRIC_ATTR_PLUGGED, u8::from(cable.is_plugged))?;
    }
    Ok(())
}

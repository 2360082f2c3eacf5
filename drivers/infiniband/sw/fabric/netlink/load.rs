// SPDX-License-Identifier: GPL-2.0

//! Reading a subnet from a request. The builder checks all that it is given.

use super::{number, port, text};
use crate::{
    device::Attachment,
    fabric::{refusal, Builder, Fabric},
};
use kernel::prelude::*;
use rrdma_abstractions::{
    netlink::{AttributeList, Refusal},
    process::cond_resched,
    uapi,
};
use rrdma_core::device::DeviceName;
use rrdma_subnet::plan::{Cable, Kind, Node, NodeId, PortId, Speed};

/// The most devices of one subnet.
const MAX_ATTACHED: usize = 256;

/// The most ports of one of them. Each has two QPs of the MAD layer's.
const MAX_ATTACHED_PORTS: u8 = 8;

pub(super) fn fabric(request: AttributeList<'_>) -> Result<Fabric, Refusal> {
    let (mut builder, mut attachments) = (Builder::new(), KVec::new());
    read(request, &mut builder, &mut attachments)?;
    Fabric::new(builder, attachments)
}

/// Out of line, so that its refusals take no stack while the devices are registered.
#[inline(never)]
fn read(
    request: AttributeList<'_>,
    builder: &mut Builder,
    attachments: &mut KVec<Attachment>,
) -> Result<(), Refusal> {
    request.each(uapi::RRDMA_FABRIC_ATTR_NODE, |list| {
        cond_resched();
        let planned = node(list)?;
        let node = builder.add_node(&planned).map_err(refusal)?;
        list.each(uapi::RRDMA_FABRIC_ATTR_END, |end| {
            let port = number(end, uapi::RRDMA_FABRIC_ATTR_PORT)?;
            let guid = number(end, uapi::RRDMA_FABRIC_ATTR_GUID)?;
            (builder.set_port_guid(PortId { node, port }, guid)).map_err(refusal)
        })?;
        let Some(name) = list.string(uapi::RRDMA_FABRIC_ATTR_DEVICE)? else {
            return Ok(());
        };
        if attachments.len() >= MAX_ATTACHED || planned.ports > MAX_ATTACHED_PORTS {
            return Err(Refusal::new(
                E2BIG,
                fmt!("at most {MAX_ATTACHED} adapters of up to {MAX_ATTACHED_PORTS} ports can be attached"),
            ));
        }
        Ok(attachments.push(Attachment::new(node, DeviceName::new(name)?)?, GFP_KERNEL)?)
    })?;
    request.each(uapi::RRDMA_FABRIC_ATTR_CABLE, |list| {
        cond_resched();
        builder.add_cable(&cable(list)?).map_err(refusal)
    })
}

fn node(list: AttributeList<'_>) -> Result<Node<'_>, Refusal> {
    let code: u8 = number(list, uapi::RRDMA_FABRIC_ATTR_KIND)?;
    let mut kinds = [Kind::Adapter, Kind::Switch, Kind::Router].into_iter();
    let unknown = || Refusal::new(EINVAL, fmt!("there is no kind of node {code}"));
    Ok(Node {
        kind: kinds.find(|&kind| kind as u8 == code).ok_or_else(unknown)?,
        ports: number(list, uapi::RRDMA_FABRIC_ATTR_PORTS)?,
        guid: number(list, uapi::RRDMA_FABRIC_ATTR_GUID)?,
        system_guid: number(list, uapi::RRDMA_FABRIC_ATTR_SYSTEM_GUID)?,
        vendor_id: number(list, uapi::RRDMA_FABRIC_ATTR_VENDOR_ID)?,
        device_id: number(list, uapi::RRDMA_FABRIC_ATTR_DEVICE_ID)?,
        is_enhanced: list.get(uapi::RRDMA_FABRIC_ATTR_ENHANCED)? == Some(1u8),
        id: text(list, uapi::RRDMA_FABRIC_ATTR_ID)?,
        description: text(list, uapi::RRDMA_FABRIC_ATTR_DESCRIPTION)?,
    })
}

fn cable(list: AttributeList<'_>) -> Result<Cable, Refusal> {
    let peer = PortId {
        node: NodeId(number(list, uapi::RRDMA_FABRIC_ATTR_PEER)?),
        port: number(list, uapi::RRDMA_FABRIC_ATTR_PEER_PORT)?,
    };
    let code: u8 = number(list, uapi::RRDMA_FABRIC_ATTR_SPEED)?;
    let speed = Speed::ALL.into_iter().find(|&speed| speed as u8 == code);
    Ok(Cable {
        ends: [port(list)?, peer],
        width: number(list, uapi::RRDMA_FABRIC_ATTR_WIDTH)?,
        speed: speed.ok_or_else(|| Refusal::new(EINVAL, fmt!("there is no speed {code}")))?,
    })
}

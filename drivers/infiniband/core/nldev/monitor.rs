// SPDX-License-Identifier: GPL-2.0

//! `rdma monitor`.

use super::{identify, COMMAND_BITS};
use crate::device::{Device, Fabric, Port};
use rrdma_abstractions::{netlink::multicast, uapi};

const KIND: u16 = ((uapi::RDMA_NL_NLDEV << COMMAND_BITS) | uapi::RDMA_NLDEV_CMD_MONITOR) as u16;

/// What happened to a device, or to the network device of one of its ports.
#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    Register,
    Unregister,
    Rename,
    NetdevAttach(&'a Port),
    NetdevDetach(&'a Port),
    NetdevRename(&'a Port),
}

pub(crate) fn announce(device: &Device, event: Event<'_>) {
    let (code, port) = match event {
        Event::Register => (uapi::RDMA_REGISTER_EVENT, None),
        Event::Unregister => (uapi::RDMA_UNREGISTER_EVENT, None),
        Event::Rename => (uapi::RDMA_RENAME_EVENT, None),
        Event::NetdevAttach(port) => (uapi::RDMA_NETDEV_ATTACH_EVENT, Some(port)),
        Event::NetdevDetach(port) => (uapi::RDMA_NETDEV_DETACH_EVENT, Some(port)),
        Event::NetdevRename(port) => (uapi::RDMA_NETDEV_RENAME_EVENT, Some(port)),
    };
    let fabric = port.map(|port| port.status().fabric);
    let hears = |namespace| device.is_visible_from(namespace);
    multicast(uapi::RDMA_NL_GROUP_NOTIFY, KIND, hears, |message| {
        identify(message, device, port)?;
        if let Some(Fabric::Ethernet { interface, name }) = fabric {
            message.put(uapi::RDMA_NLDEV_ATTR_NDEV_INDEX, interface)?;
            message.string(uapi::RDMA_NLDEV_ATTR_NDEV_NAME, name.as_cstr())?;
        }
        message.put(uapi::RDMA_NLDEV_ATTR_EVENT_TYPE, code as u8)
    });
}

// SPDX-License-Identifier: GPL-2.0

//! `rdma monitor`.

use super::{identify, COMMAND_BITS};
use crate::{
    device::{Device, Event, Fabric, Port, PortEvent},
    registry::{Client, ClientRegistration},
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{netlink::multicast, uapi};

const KIND: u16 = ((uapi::RDMA_NL_NLDEV << COMMAND_BITS) | uapi::RDMA_NLDEV_CMD_MONITOR) as u16;

pub(in crate::uapi) struct Monitor;

impl Monitor {
    pub(in crate::uapi) fn register() -> Result<ClientRegistration<Self>> {
        ClientRegistration::new(Arc::new(Self, GFP_KERNEL)?)
    }
}

impl Client for Monitor {
    type Data = Arc<Device>;

    fn add(&self, device: &Arc<Device>) -> Result<Option<Arc<Device>>> {
        announce_arrival(device);
        Ok(Some(device.clone()))
    }

    fn remove(&self, device: &Device, _: Arc<Device>) {
        announce_departure(device);
    }

    fn event(&self, device: &Arc<Device>, event: Event) {
        match event {
            Event::Renamed => announce(device, uapi::RDMA_RENAME_EVENT, None),
            Event::Moving => announce_departure(device),
            Event::Moved => announce_arrival(device),
            Event::Port(port, PortEvent::NetdevRenamed) => {
                let port = device.port(port).ok().map(|port| &**port);
                announce(device, uapi::RDMA_NETDEV_RENAME_EVENT, port);
            }
            Event::Port(..) | Event::Removed => {}
        }
    }
}

fn announce_arrival(device: &Device) {
    announce(device, uapi::RDMA_REGISTER_EVENT, None);
    for port in device.ports().iter().filter(|port| port.is_roce()) {
        announce(device, uapi::RDMA_NETDEV_ATTACH_EVENT, Some(port));
    }
}

fn announce_departure(device: &Device) {
    for port in device.ports().iter().filter(|port| port.is_roce()) {
        announce(device, uapi::RDMA_NETDEV_DETACH_EVENT, Some(port));
    }
    announce(device, uapi::RDMA_UNREGISTER_EVENT, None);
}

/// Tells the namespaces that see the device what has happened to it, or to a port's network device.
fn announce(device: &Device, code: u32, port: Option<&Port>) {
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

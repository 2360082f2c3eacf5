// SPDX-License-Identifier: GPL-2.0

//! `rdma dev` and `rdma link`.

use super::{add_about, device, required, Answer};
use crate::{
    device::{Device, DeviceName, Fabric, Port},
    link,
    registry::Registry,
    uapi::{sysfs, ucma, uverbs},
};
use kernel::{prelude::*, str::CString, sync::Arc};
use rrdma_abstractions::{
    net::NamespaceRef,
    netlink::{Messages, Refusal, Request},
    uapi,
};

pub(super) fn describe(device: &Arc<Device>, to: &mut Messages<'_>) -> Result {
    let attributes = device.attributes();
    add_about(to, device, None, |message| {
        // Here the attribute holds the number of ports.
        message.put(
            uapi::RDMA_NLDEV_ATTR_PORT_INDEX,
            device.ports().len() as u32,
        )?;
        message.put(uapi::RDMA_NLDEV_ATTR_CAP_FLAGS, attributes.capabilities)?;
        message.put(uapi::RDMA_NLDEV_ATTR_NODE_GUID, attributes.node_guid)?;
        message.put(uapi::RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, attributes.node_guid)?;
        message.put(
            uapi::RDMA_NLDEV_ATTR_DEV_NODE_TYPE,
            uapi::RDMA_NODE_IB_CA as u8,
        )?;
        let origin = match attributes.is_named_by_user {
            true => uapi::RDMA_NAME_ASSIGN_TYPE_USER,
            false => uapi::RDMA_NAME_ASSIGN_TYPE_UNKNOWN,
        };
        message.put(uapi::RDMA_NLDEV_ATTR_NAME_ASSIGN_TYPE, origin as u8)?;
        let is_roce = device.ports().iter().all(|port| port.is_roce());
        message.string(
            uapi::RDMA_NLDEV_ATTR_DEV_PROTOCOL,
            if is_roce { c"roce" } else { c"ib" },
        )
    })
}

pub(super) fn describe_port(device: &Device, port: &Port, to: &mut Messages<'_>) -> Result {
    let status = port.status();
    add_about(to, device, Some(port), |message| {
        message.put(uapi::RDMA_NLDEV_ATTR_PORT_STATE, status.state.logical().0)?;
        message.put(
            uapi::RDMA_NLDEV_ATTR_PORT_PHYS_STATE,
            status.state.physical().0,
        )?;
        match status.fabric {
            Fabric::Ethernet { interface, name } => {
                message.put(uapi::RDMA_NLDEV_ATTR_NDEV_INDEX, interface)?;
                message.string(uapi::RDMA_NLDEV_ATTR_NDEV_NAME, name.as_cstr())
            }
            Fabric::InfiniBand(subnet) => {
                let prefix = (u128::from_be_bytes(subnet.gid.0) >> u64::BITS) as u64;
                message.put(
                    uapi::RDMA_NLDEV_ATTR_CAP_FLAGS,
                    u64::from(subnet.capabilities),
                )?;
                message.put(uapi::RDMA_NLDEV_ATTR_SUBNET_PREFIX, prefix)?;
                message.put(uapi::RDMA_NLDEV_ATTR_LID, u32::from(subnet.lid))?;
                message.put(uapi::RDMA_NLDEV_ATTR_SM_LID, u32::from(subnet.sm_lid))?;
                message.put(uapi::RDMA_NLDEV_ATTR_LMC, subnet.lmc)
            }
        }
    })
}

/// Tells libibverbs which node in `/dev` is the device's, and which library drives it.
pub(super) fn describe_node(request: &Request<'_>, reply: &mut Messages<'_>) -> Answer {
    let kind = required(
        request.string(uapi::RDMA_NLDEV_ATTR_CHARDEV_TYPE)?,
        "a type",
    )?;
    if kind == ucma::NAME {
        return Ok(describe_cm_node(reply)?);
    }
    if kind != c"uverbs" {
        return Err(Refusal::new(
            ENOENT,
            fmt!("there is no character device of this type"),
        ));
    }
    let device = device(request)?;
    let no_verbs = || Refusal::new(EOPNOTSUPP, fmt!("the device has no verbs for user space"));
    let abi = device.attributes().user_abi.ok_or_else(no_verbs)?;
    let (minor, number) = uverbs::node(&device).ok_or(ENODEV)?;
    let name = CString::try_from_fmt(fmt!("uverbs{minor}"))?;
    Ok(reply.add(|message| {
        message.put(uapi::RDMA_NLDEV_ATTR_CHARDEV, number.encode())?;
        message.put(uapi::RDMA_NLDEV_ATTR_CHARDEV_ABI, u64::from(abi.version))?;
        message.put(uapi::RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, abi.driver_id)?;
        message.string(uapi::RDMA_NLDEV_ATTR_CHARDEV_NAME, &name)
    })?)
}

/// The connection manager has one node for all devices.
fn describe_cm_node(reply: &mut Messages<'_>) -> Result {
    let number = ucma::node().ok_or(ENODEV)?;
    reply.add(|message| {
        message.put(uapi::RDMA_NLDEV_ATTR_CHARDEV, number.encode())?;
        message.put(
            uapi::RDMA_NLDEV_ATTR_CHARDEV_ABI,
            u64::from(ucma::ABI_VERSION),
        )?;
        message.string(uapi::RDMA_NLDEV_ATTR_CHARDEV_NAME, ucma::NAME)
    })
}

pub(super) fn set(request: &Request<'_>) -> Answer {
    request.require_admin()?;
    let device = device(request)?;
    let name = request.string(uapi::RDMA_NLDEV_ATTR_DEV_NAME)?;
    let name = name.map(DeviceName::new).transpose()?;
    let namespace = request.get(uapi::RDMA_NLDEV_NET_NS_FD)?;
    let namespace = namespace.map(NamespaceRef::from_fd).transpose()?;
    if name.is_none() && namespace.is_none() {
        let reason = fmt!("only a device's name and namespace can be set");
        return Err(Refusal::new(EOPNOTSUPP, reason));
    }
    let name = name.unwrap_or(device.name());
    let result = Registry::get()?.rename(&device, name, namespace.as_deref());
    let result = result.and_then(|()| sysfs::update());
    result.map_err(|error| match error {
        _ if error == EEXIST => Refusal::new(error, fmt!("the name is in use")),
        _ if error == EOPNOTSUPP => Refusal::new(
            error,
            fmt!("devices are shared: see `rdma system set netns exclusive`"),
        ),
        _ => error.into(),
    })
}

pub(super) fn add_link(request: &Request<'_>) -> Answer {
    request.require_admin()?;
    let name = required(request.string(uapi::RDMA_NLDEV_ATTR_DEV_NAME)?, "a name")?;
    let kind = required(
        request.string(uapi::RDMA_NLDEV_ATTR_LINK_TYPE)?,
        "a link type",
    )?;
    let netdev = required(
        request.string(uapi::RDMA_NLDEV_ATTR_NDEV_NAME)?,
        "a network device",
    )?;
    link::add(DeviceName::new(name)?, kind, request.namespace(), netdev)
}

pub(super) fn delete_link(request: &Request<'_>) -> Answer {
    request.require_admin()?;
    link::delete(&device(request)?)
}

// SPDX-License-Identifier: GPL-2.0

//! The device commands of `NETLINK_RDMA`: what `rdma` and libibverbs ask.

mod connections;
mod devices;
mod monitor;
mod resources;
mod statistics;
mod system;

pub(super) use monitor::Monitor;

use crate::{
    device::{Device, Port},
    registry::Registry,
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{
    netlink::{Attributes, Cursor, Handler, Messages, Refusal, Request},
    uapi,
};

/// A message type is a client in its high bits, and that client's command in these.
const COMMAND_BITS: u32 = 10;

type Answer = Result<(), Refusal>;

pub(crate) struct Nldev;

fn command(request: &Request<'_>) -> Result<u32, Refusal> {
    let kind = u32::from(request.kind());
    if kind >> COMMAND_BITS != uapi::RDMA_NL_NLDEV {
        return Err(Refusal::new(
            EINVAL,
            fmt!("only the nldev client of NETLINK_RDMA exists"),
        ));
    }
    Ok(kind & ((1 << COMMAND_BITS) - 1))
}

fn unsupported(command: u32) -> Answer {
    Err(Refusal::new(
        EOPNOTSUPP,
        fmt!("rrdma does not support command {command} in this form"),
    ))
}

impl Handler for Nldev {
    fn request(request: &Request<'_>, reply: &mut Messages<'_>) -> Answer {
        match command(request)? {
            uapi::RDMA_NLDEV_CMD_GET => Ok(devices::describe(&device(request)?, reply)?),
            uapi::RDMA_NLDEV_CMD_PORT_GET => with_port(request, reply, devices::describe_port),
            uapi::RDMA_NLDEV_CMD_GET_CHARDEV => devices::describe_node(request, reply),
            uapi::RDMA_NLDEV_CMD_SYS_GET => Ok(system::describe(reply)?),
            uapi::RDMA_NLDEV_CMD_SYS_SET => system::set(request),
            uapi::RDMA_NLDEV_CMD_SET => devices::set(request),
            uapi::RDMA_NLDEV_CMD_NEWLINK => devices::add_link(request),
            uapi::RDMA_NLDEV_CMD_DELLINK => devices::delete_link(request),
            uapi::RDMA_NLDEV_CMD_RES_GET => Ok(resources::summarise(&device(request)?, reply)?),
            uapi::RDMA_NLDEV_CMD_RES_CM_ID_GET => connections::get(request, reply),
            uapi::RDMA_NLDEV_CMD_STAT_GET => statistics::get(request, reply),
            uapi::RDMA_NLDEV_CMD_STAT_SET => statistics::set(request, reply),
            uapi::RDMA_NLDEV_CMD_STAT_DEL => statistics::unbind(request),
            uapi::RDMA_NLDEV_CMD_STAT_GET_STATUS => with_port(request, reply, statistics::describe),
            other => resources::Kind::of(other)
                .map_or_else(|| unsupported(other), |kind| kind.get(request, reply)),
        }
    }

    fn dump(request: &Request<'_>, cursor: &mut Cursor, to: &mut Messages<'_>) -> Answer {
        let [at, ..] = cursor;
        match command(request)? {
            uapi::RDMA_NLDEV_CMD_GET => {
                Ok(Registry::for_each_in(request.namespace(), at, |device| {
                    devices::describe(device, to)
                })?)
            }
            uapi::RDMA_NLDEV_CMD_RES_GET => {
                Ok(Registry::for_each_in(request.namespace(), at, |device| {
                    resources::summarise(device, to)
                })?)
            }
            uapi::RDMA_NLDEV_CMD_PORT_GET => {
                let device = device(request)?;
                for port in device.ports().iter().skip(*at as usize) {
                    devices::describe_port(&device, port, to)?;
                    *at = port.number().into();
                }
                Ok(())
            }
            uapi::RDMA_NLDEV_CMD_RES_CM_ID_GET => connections::dump(request, at, to),
            uapi::RDMA_NLDEV_CMD_STAT_GET => statistics::dump(request, cursor, to),
            other => resources::Kind::of(other)
                .map_or_else(|| unsupported(other), |kind| kind.dump(request, at, to)),
        }
    }

    fn left(namespace: usize) {
        if let Ok(registry) = Registry::get() {
            registry.evacuate(namespace);
        }
    }
}

fn required<T>(value: Option<T>, what: &str) -> Result<T, Refusal> {
    value.ok_or_else(|| Refusal::new(EINVAL, fmt!("the request lacks {what}")))
}

/// The device that a request names.
fn device(request: &Request<'_>) -> Result<Arc<Device>, Refusal> {
    let index: u32 = required(
        request.get(uapi::RDMA_NLDEV_ATTR_DEV_INDEX)?,
        "a device index",
    )?;
    Registry::find_in(request.namespace(), |device| device.index() == index)
        .ok_or_else(|| Refusal::new(EINVAL, fmt!("no device has index {index}")))
}

/// The port that a request names, if it names one.
fn port<'a>(request: &Request<'_>, device: &'a Device) -> Result<Option<&'a Arc<Port>>, Refusal> {
    let number: Option<u32> = request.get(uapi::RDMA_NLDEV_ATTR_PORT_INDEX)?;
    let missing = |_| Refusal::new(EINVAL, fmt!("the device has no such port"));
    number
        .map(|number| device.port(number).map_err(missing))
        .transpose()
}

fn with_port(
    request: &Request<'_>,
    reply: &mut Messages<'_>,
    describe: fn(&Device, &Port, &mut Messages<'_>) -> Result,
) -> Answer {
    let device = device(request)?;
    Ok(describe(
        &device,
        required(port(request, &device)?, "a port")?,
        reply,
    )?)
}

/// Adds a message about a device, or about one of its ports.
fn add_about(
    to: &mut Messages<'_>,
    device: &Device,
    port: Option<&Port>,
    fill: impl FnOnce(&mut Attributes<'_>) -> Result,
) -> Result {
    to.add(|message| {
        identify(message, device, port)?;
        fill(message)
    })
}

fn identify(message: &mut Attributes<'_>, device: &Device, port: Option<&Port>) -> Result {
    message.put(uapi::RDMA_NLDEV_ATTR_DEV_INDEX, device.index())?;
    message.string(uapi::RDMA_NLDEV_ATTR_DEV_NAME, device.name().as_cstr())?;
    port.map_or(Ok(()), |port| {
        message.put(uapi::RDMA_NLDEV_ATTR_PORT_INDEX, u32::from(port.number()))
    })
}

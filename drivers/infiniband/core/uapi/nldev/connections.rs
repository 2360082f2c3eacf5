// SPDX-License-Identifier: GPL-2.0

//! `rdma resource show cm_id`. A wildcard listener is listed under each device of its namespace.

use super::{add_about, device, port, required, Answer};
use crate::{
    cma::{Handle, Id, IdState, Manager, User},
    device::Device,
    uapi::ucma::socket_address,
};
use kernel::prelude::*;
use rrdma_abstractions::{
    netlink::{Attributes, Messages, Refusal, Request},
    uapi,
};
use rrdma_wire::mad::cm::padded;

/// The size of a `struct sockaddr_storage`.
const ADDRESS_LEN: usize = 128;

/// The numbers that `rdma` knows the states by.
fn state(id: &Id) -> u8 {
    match id.state {
        IdState::Idle => 0,
        IdState::Probing(_) => 1,
        IdState::AddressResolved => 2,
        IdState::AskingForPath => 3,
        IdState::RouteResolved => 4,
        IdState::Exchanging(_) if id.connection().is_some_and(|c| c.is_ending()) => 6,
        IdState::Exchanging(_) => 5,
        IdState::Bound => 7,
        IdState::Listening { .. } => 8,
        IdState::Removed => 9,
    }
}

/// Its owner, unless it has none any more or the caller cannot see that.
fn user(id: &Id) -> Option<&User> {
    let user = &id.creator().ok()?.user;
    (!matches!(user, User::Process(process) if process.number().is_none())).then_some(user)
}

fn describe(handle: Handle, id: &Id, user: &User, entry: &mut Attributes<'_>) -> Result {
    entry.put(uapi::RDMA_NLDEV_ATTR_RES_CM_IDN, handle)?;
    match user {
        User::Process(process) => {
            entry.put(uapi::RDMA_NLDEV_ATTR_RES_PID, process.number().unwrap_or(0))?
        }
        User::Kernel(name) => entry.string(uapi::RDMA_NLDEV_ATTR_RES_KERN_NAME, name)?,
    }
    entry.put(uapi::RDMA_NLDEV_ATTR_RES_PS, u32::from(id.space.0))?;
    entry.put(uapi::RDMA_NLDEV_ATTR_RES_STATE, state(id))?;
    if let Some(source) = &id.source {
        entry.put(
            uapi::RDMA_NLDEV_ATTR_PORT_INDEX,
            u32::from(source.port().number()),
        )?;
    }
    if let Some(connection) = id.connection() {
        entry.put(uapi::RDMA_NLDEV_ATTR_RES_LQPN, connection.local_qpn().get())?;
        entry.put(uapi::RDMA_NLDEV_ATTR_RES_TYPE, id.kind as u8)?;
    }
    let addresses = [
        (uapi::RDMA_NLDEV_ATTR_RES_SRC_ADDR, id.local),
        (uapi::RDMA_NLDEV_ATTR_RES_DST_ADDR, id.remote),
    ];
    for (kind, address) in addresses
        .into_iter()
        .filter(|(_, address)| address.is_some())
    {
        entry.put(
            kind,
            padded::<ADDRESS_LEN>(socket_address(address).as_bytes()).ok_or(EINVAL)?,
        )?;
    }
    Ok(())
}

pub(super) fn count(device: &Device) -> Result<u32> {
    Ok(Manager::get()?.with(|table| table.count_on(device.index())))
}

pub(super) fn get(request: &Request<'_>, reply: &mut Messages<'_>) -> Answer {
    let device = device(request)?;
    let handle = required(
        request.get(uapi::RDMA_NLDEV_ATTR_RES_CM_IDN)?,
        "the object's number",
    )?;
    Manager::get()?.with(|table| {
        let found = table
            .next_on(device.index(), handle)
            .filter(|&(next, _)| next == handle);
        let Some((id, user)) = found.and_then(|(_, id)| Some((id, user(id)?))) else {
            return Err(Refusal::new(ENOENT, fmt!("no such object")));
        };
        Ok(add_about(reply, &device, None, |message| {
            describe(handle, id, user, message)
        })?)
    })
}

pub(super) fn dump(request: &Request<'_>, at: &mut u32, to: &mut Messages<'_>) -> Answer {
    let device = device(request)?;
    // `rdma` asks for each port and without one, and would show a wildcard several times.
    let wanted = port(request, &device)?.map(|port| port.number());
    let is_wanted =
        |id: &Id| wanted.is_none() || wanted == id.source.as_ref().map(|it| it.port().number());
    Manager::get()?.with(|table| {
        while let Some((handle, id)) = table.next_on(device.index(), *at) {
            if let Some(user) = user(id).filter(|_| is_wanted(id)) {
                add_about(to, &device, None, |message| {
                    message.nest(uapi::RDMA_NLDEV_ATTR_RES_CM_ID, |list| {
                        list.nest(uapi::RDMA_NLDEV_ATTR_RES_CM_ID_ENTRY, |entry| {
                            describe(handle, id, user, entry)
                        })
                    })
                })?;
            }
            *at = handle.saturating_add(1);
        }
        Ok(())
    })
}

// SPDX-License-Identifier: GPL-2.0

//! The `ioctl()` methods.
//!
//! These are the ones that can say more than a `write()` command, and the one that wraps those
//! commands. For any other, `EPROTONOSUPPORT` makes libibverbs use the command instead.

mod attributes;
mod measure;

use super::{
    call::{Buffers, Call},
    commands,
    context::Context,
};
use crate::{device::GidEntry, uapi::user::Buffer};
use attributes::Attributes;
use kernel::{ioctl::_IOWR, page::PAGE_SIZE, prelude::*};
use rrdma_abstractions::uapi;

/// `struct ib_uverbs_ioctl_hdr`.
#[repr(C)]
#[derive(FromBytes, IntoBytes)]
struct Header {
    length: u16,
    object: u16,
    method: u16,
    attributes: u16,
    reserved1: u64,
    driver_id: u32,
    reserved2: u32,
}

const RDMA_VERBS_IOCTL: u32 = _IOWR::<Header>(uapi::RDMA_IOCTL_MAGIC, 1);

type Method = fn(&Context, &Attributes) -> Result;

/// Finds a method, and the attributes that it knows.
fn method(header: &Header) -> Result<(Method, &'static [u32])> {
    if let Some(found) = measure::method(header.object.into(), header.method.into()) {
        return Ok(found);
    }
    if u32::from(header.object) != uapi::UVERBS_OBJECT_DEVICE {
        return Err(EPROTONOSUPPORT);
    }
    Ok(match header.method.into() {
        uapi::UVERBS_METHOD_INVOKE_WRITE => (
            invoke_write,
            &[
                uapi::UVERBS_ATTR_WRITE_CMD,
                uapi::UVERBS_ATTR_CORE_IN,
                uapi::UVERBS_ATTR_CORE_OUT,
                uapi::UVERBS_ATTR_UHW_IN,
                uapi::UVERBS_ATTR_UHW_OUT,
            ],
        ),
        uapi::UVERBS_METHOD_QUERY_PORT => (
            query_port,
            &[
                uapi::UVERBS_ATTR_QUERY_PORT_PORT_NUM,
                uapi::UVERBS_ATTR_QUERY_PORT_RESP,
            ],
        ),
        uapi::UVERBS_METHOD_QUERY_GID_TABLE => (
            query_gid_table,
            &[
                uapi::UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE,
                uapi::UVERBS_ATTR_QUERY_GID_TABLE_FLAGS,
                uapi::UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES,
                uapi::UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES,
            ],
        ),
        uapi::UVERBS_METHOD_QUERY_GID_ENTRY => (
            query_gid_entry,
            &[
                uapi::UVERBS_ATTR_QUERY_GID_ENTRY_PORT,
                uapi::UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX,
                uapi::UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS,
                uapi::UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY,
            ],
        ),
        _ => return Err(EPROTONOSUPPORT),
    })
}

pub(super) fn run(context: &Context, command: u32, argument: UserPtr) -> Result {
    if command != RDMA_VERBS_IOCTL {
        return Err(ENOTTY);
    }
    let header: Header = Buffer::from_ptr(argument, size_of::<Header>()).read()?;
    let (_, list) = Buffer::from_ptr(argument, header.length.into()).split(size_of::<Header>());
    let expected = usize::from(header.attributes).saturating_mul(attributes::SIZE);
    if usize::from(header.length) != expected.saturating_add(size_of::<Header>())
        || usize::from(header.length) > PAGE_SIZE
    {
        return Err(EINVAL);
    }
    if header.reserved1 != 0 || header.reserved2 != 0 {
        return Err(EPROTONOSUPPORT);
    }
    context.check_alive()?;
    if context
        .device
        .attributes()
        .user_abi
        .is_none_or(|abi| abi.driver_id != header.driver_id)
    {
        return Err(EINVAL);
    }
    let (method, known) = method(&header)?;
    method(context, &Attributes::read(list, known)?)
}

fn invoke_write(context: &Context, attributes: &Attributes) -> Result {
    let call = Call {
        command: attributes
            .number(uapi::UVERBS_ATTR_WRITE_CMD)?
            .ok_or(EINVAL)?,
        buffers: Buffers::Separate {
            request: attributes.input(uapi::UVERBS_ATTR_CORE_IN),
            provider_request: attributes.input(uapi::UVERBS_ATTR_UHW_IN),
            reply: attributes.output(uapi::UVERBS_ATTR_CORE_OUT)?,
            provider_reply: attributes.output(uapi::UVERBS_ATTR_UHW_OUT)?,
        },
    };
    commands::run(context, call)
}

fn query_port(context: &Context, attributes: &Attributes) -> Result {
    let port: u8 = attributes
        .number(uapi::UVERBS_ATTR_QUERY_PORT_PORT_NUM)?
        .ok_or(EINVAL)?;
    let legacy_resp = commands::describe_port(&context.device, port)?;
    let reply = uapi::ib_uverbs_query_port_resp_ex {
        active_speed_ex: legacy_resp.active_speed.into(),
        legacy_resp,
        ..Default::default()
    };
    let shortest = core::mem::offset_of!(uapi::ib_uverbs_query_port_resp_ex, active_speed_ex);
    attributes.reply(uapi::UVERBS_ATTR_QUERY_PORT_RESP, shortest, &reply)
}

fn describe_gid(port: u8, index: usize, entry: GidEntry) -> uapi::ib_uverbs_gid_entry {
    uapi::ib_uverbs_gid_entry {
        gid: zerocopy::transmute!(entry.gid.0),
        gid_index: index as u32,
        port_num: port.into(),
        gid_type: uapi::IB_UVERBS_GID_TYPE_ROCE_V2,
        netdev_ifindex: entry.interface,
    }
}

fn query_gid_entry(context: &Context, attributes: &Attributes) -> Result {
    attributes.no_flags(uapi::UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS)?;
    let port: u8 = attributes
        .number(uapi::UVERBS_ATTR_QUERY_GID_ENTRY_PORT)?
        .ok_or(EINVAL)?;
    let index = attributes
        .number(uapi::UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX)?
        .ok_or(EINVAL)?;
    let entry = describe_gid(port, index, context.device.port(port)?.gid(index)?);
    attributes.reply(
        uapi::UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY,
        size_of_val(&entry),
        &entry,
    )
}

fn query_gid_table(context: &Context, attributes: &Attributes) -> Result {
    attributes.no_flags(uapi::UVERBS_ATTR_QUERY_GID_TABLE_FLAGS)?;
    let size: usize = attributes
        .number(uapi::UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE)?
        .ok_or(EINVAL)?;
    let mut room = attributes.output(uapi::UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES)?;
    if room.len == 0 || room.len.checked_rem(size) != Some(0) {
        return Err(EINVAL);
    }
    let mut count = 0u64;
    for port in context.device.ports() {
        let entries =
            (0..port.gid_table_len()).filter_map(|index| Some((index, port.gid(index).ok()?)));
        for (index, entry) in entries {
            if room.len == 0 {
                return Err(EINVAL);
            }
            let slot;
            (slot, room) = room.split(size);
            slot.write(&describe_gid(port.number(), index, entry))?;
            count = count.saturating_add(1);
        }
    }
    attributes.reply(
        uapi::UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES,
        size_of_val(&count),
        &count,
    )
}

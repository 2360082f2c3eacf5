// SPDX-License-Identifier: GPL-2.0

//! The `ioctl()` methods.
//!
//! These are the ones that can say more than a `write()` command, and the one that wraps those
//! commands. For any other, `EPROTONOSUPPORT` makes libibverbs use the command instead.

mod attributes;
mod measure;
mod memory;

use super::{
    call::{Buffers, Call},
    commands::{self, malformed},
    context::Context,
};
use crate::{
    device::GidEntry,
    reasons::{Because, Verb, VerbResult, Why},
    uapi::user::Buffer,
};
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

type Method = fn(&Context, &Attributes) -> VerbResult;

/// Finds a method, and the attributes that it knows.
fn method(header: &Header) -> Result<(Verb, Method, &'static [u32])> {
    let (object, number) = (header.object.into(), header.method.into());
    if let Some(found) = measure::method(object, number).or_else(|| memory::method(object, number))
    {
        return Ok(found);
    }
    if object != uapi::UVERBS_OBJECT_DEVICE {
        return Err(EPROTONOSUPPORT);
    }
    Ok(match number {
        uapi::UVERBS_METHOD_QUERY_PORT => (
            Verb::QueryPort,
            query_port,
            &[
                uapi::UVERBS_ATTR_QUERY_PORT_PORT_NUM,
                uapi::UVERBS_ATTR_QUERY_PORT_RESP,
            ],
        ),
        uapi::UVERBS_METHOD_QUERY_GID_TABLE => (
            Verb::QueryGid,
            query_gid_table,
            &[
                uapi::UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE,
                uapi::UVERBS_ATTR_QUERY_GID_TABLE_FLAGS,
                uapi::UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES,
                uapi::UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES,
            ],
        ),
        uapi::UVERBS_METHOD_QUERY_GID_ENTRY => (
            Verb::QueryGid,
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
    if (header.object.into(), header.method.into())
        == (uapi::UVERBS_OBJECT_DEVICE, uapi::UVERBS_METHOD_INVOKE_WRITE)
    {
        return invoke_write(context, list);
    }
    let (verb, method, known) = method(&header)?;
    let attributes: Attributes = Attributes::read(list, known)?;
    let done = context
        .inject(verb, None)
        .and_then(|()| method(context, &attributes));
    done.map_err(|refused| {
        // Programs find the empty entries of a GID table by asking for each.
        match refused.errno == ENODATA {
            true => ENODATA,
            false => context.report(verb, refused),
        }
    })
}

fn invoke_write(context: &Context, list: Buffer) -> Result {
    const KNOWN: &[u32] = &[
        uapi::UVERBS_ATTR_WRITE_CMD,
        uapi::UVERBS_ATTR_CORE_IN,
        uapi::UVERBS_ATTR_CORE_OUT,
        uapi::UVERBS_ATTR_UHW_IN,
        uapi::UVERBS_ATTR_UHW_OUT,
    ];
    let attributes = Attributes::<{ KNOWN.len() }>::read(list, KNOWN)?;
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

fn query_port(context: &Context, attributes: &Attributes) -> VerbResult {
    let port: u8 = attributes
        .number(uapi::UVERBS_ATTR_QUERY_PORT_PORT_NUM)
        .because(Why::MalformedCommand)?
        .ok_or_else(malformed)?;
    let legacy_resp = commands::describe_port(&context.device, port)?;
    let reply = uapi::ib_uverbs_query_port_resp_ex {
        active_speed_ex: legacy_resp.active_speed.into(),
        legacy_resp,
        ..Default::default()
    };
    let shortest = core::mem::offset_of!(uapi::ib_uverbs_query_port_resp_ex, active_speed_ex);
    attributes
        .reply(uapi::UVERBS_ATTR_QUERY_PORT_RESP, shortest, &reply)
        .because(Why::MalformedCommand)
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

fn query_gid_entry(context: &Context, attributes: &Attributes) -> VerbResult {
    attributes
        .no_flags(uapi::UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS)
        .because(Why::MalformedCommand)?;
    let port: u8 = attributes
        .number(uapi::UVERBS_ATTR_QUERY_GID_ENTRY_PORT)
        .because(Why::MalformedCommand)?
        .ok_or_else(malformed)?;
    let index: usize = attributes
        .number(uapi::UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX)
        .because(Why::MalformedCommand)?
        .ok_or_else(malformed)?;
    let entry = describe_gid(
        port,
        index,
        context
            .device
            .check_port(port)?
            .gid(index)
            .because(Why::BadGidIndex {
                index: index as u32,
            })?,
    );
    attributes
        .reply(
            uapi::UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY,
            size_of_val(&entry),
            &entry,
        )
        .because(Why::MalformedCommand)
}

fn query_gid_table(context: &Context, attributes: &Attributes) -> VerbResult {
    attributes
        .no_flags(uapi::UVERBS_ATTR_QUERY_GID_TABLE_FLAGS)
        .because(Why::MalformedCommand)?;
    let size: usize = attributes
        .number(uapi::UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE)
        .because(Why::MalformedCommand)?
        .ok_or_else(malformed)?;
    let mut room = attributes
        .output(uapi::UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES)
        .because(Why::MalformedCommand)?;
    if room.len == 0 || room.len.checked_rem(size) != Some(0) {
        return Err(malformed());
    }
    let mut count = 0u64;
    for port in context.device.ports() {
        let entries =
            (0..port.gid_table_len()).filter_map(|index| Some((index, port.gid(index).ok()?)));
        for (index, entry) in entries {
            if room.len == 0 {
                return Err(malformed());
            }
            let slot;
            (slot, room) = room.split(size);
            slot.write(&describe_gid(port.number(), index, entry))
                .or_system()?;
            count = count.saturating_add(1);
        }
    }
    attributes
        .reply(
            uapi::UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES,
            size_of_val(&count),
            &count,
        )
        .because(Why::MalformedCommand)
}

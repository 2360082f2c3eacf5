// SPDX-License-Identifier: GPL-2.0

//! `rdma statistic`: a port's counters, and switching its optional ones.

mod qp;

pub(super) use qp::unbind;

use super::{add_about, device, port, required, with_port, Answer};
use crate::{
    device::{Device, Port},
    provider::CounterKind,
};
use kernel::prelude::*;
use rrdma_abstractions::{
    netlink::{Attributes, Cursor, Messages, Refusal, Request},
    uapi,
};

fn resource(request: &Request<'_>) -> Result<Option<u32>, Refusal> {
    request.get(uapi::RDMA_NLDEV_ATTR_STAT_RES)
}

pub(super) fn get(request: &Request<'_>, reply: &mut Messages<'_>) -> Answer {
    match resource(request)? {
        None => with_port(request, reply, read),
        Some(_) => qp::get(request, reply),
    }
}

pub(super) fn dump(request: &Request<'_>, at: &mut Cursor, to: &mut Messages<'_>) -> Answer {
    match resource(request)? {
        Some(uapi::RDMA_NLDEV_ATTR_RES_QP) => qp::dump(request, at, to),
        // Nothing else has counters of its own.
        _ => device(request).map(drop),
    }
}

pub(super) fn set(request: &Request<'_>, reply: &mut Messages<'_>) -> Answer {
    request.require_admin()?;
    let device = device(request)?;
    let port = required(port(request, &device)?, "a port")?;
    match request.get(uapi::RDMA_NLDEV_ATTR_STAT_MODE)? {
        Some(mode) => qp::set(request, &device, port, mode, reply),
        None => switch_optional(request, &device, port.number()),
    }
}

/// Turns on the optional counters that the request lists, and the others off.
fn switch_optional(request: &Request<'_>, device: &Device, port: u8) -> Answer {
    let provider = device.provider()?;
    let is_optional = |&index: &usize| {
        index < provider.counter_names().len()
            && matches!(
                provider.counter_kind(port, index),
                CounterKind::Optional { .. }
            )
    };
    let mut wanted = None;
    request.each(uapi::RDMA_NLDEV_ATTR_STAT_HWCOUNTERS, |list| {
        let wanted = wanted.insert(KVVec::new());
        list.each(uapi::RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX, |entry| {
            let index = entry.value::<u32>().map(|index| index as usize);
            let index = index
                .filter(is_optional)
                .ok_or_else(|| Refusal::new(EINVAL, fmt!("no such optional counter")))?;
            Ok(wanted.push(index, GFP_KERNEL)?)
        })
    })?;
    let wanted = required(wanted, "a mode, or a list of counters")?;
    for index in (0..provider.counter_names().len()).filter(is_optional) {
        provider.switch_counter(port, index, wanted.contains(&index));
    }
    Ok(())
}

fn read(device: &Device, port: &Port, to: &mut Messages<'_>) -> Result {
    add_about(to, device, Some(port), |message| {
        let is_shown = |kind| kind != CounterKind::Optional { is_on: false };
        list(
            message,
            device,
            port.number(),
            is_shown,
            |entry, index, _| {
                let value = device.counter(port.number(), index)?;
                entry.put(uapi::RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, value)
            },
        )
    })
}

pub(super) fn describe(device: &Device, port: &Port, to: &mut Messages<'_>) -> Result {
    let describe = |entry: &mut Attributes<'_>, index, kind| {
        entry.put(uapi::RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX, index as u32)?;
        match kind {
            CounterKind::Optional { is_on } => entry.put(
                uapi::RDMA_NLDEV_ATTR_STAT_HWCOUNTER_DYNAMIC,
                u8::from(is_on),
            ),
            _ => Ok(()),
        }
    };
    add_about(to, device, Some(port), |message| {
        list(message, device, port.number(), |_| true, describe)
    })
}

/// Names each counter that `is_shown`, and lets `fill` say more of it.
fn list(
    message: &mut Attributes<'_>,
    device: &Device,
    port: u8,
    is_shown: impl Fn(CounterKind) -> bool,
    fill: impl Fn(&mut Attributes<'_>, usize, CounterKind) -> Result,
) -> Result {
    message.nest(uapi::RDMA_NLDEV_ATTR_STAT_HWCOUNTERS, |table| {
        device.for_each_counter(port, |name, index, kind| {
            if !is_shown(kind) {
                return Ok(());
            }
            table.nest(uapi::RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY, |entry| {
                entry.string(uapi::RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, name)?;
                fill(entry, index, kind)
            })
        })
    })
}

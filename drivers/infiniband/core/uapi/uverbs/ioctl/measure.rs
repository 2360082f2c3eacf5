// SPDX-License-Identifier: GPL-2.0

//! The methods that read the clock, and those of counter sets. They have no `write()` form.

use super::{attributes::Attributes, Method};
use crate::{
    uapi::uverbs::context::Context,
    verbs::{CounterSet, Point, Quantity},
};
use kernel::prelude::*;
use rrdma_abstractions::uapi;

pub(super) fn method(object: u32, method: u32) -> Option<(Method, &'static [u32])> {
    Some(match (object, method) {
        (uapi::UVERBS_OBJECT_DEVICE, uapi::RRDMA_METHOD_QUERY_CLOCK) => {
            (query_clock, &[uapi::RRDMA_ATTR_QUERY_CLOCK_TICKS])
        }
        (uapi::UVERBS_OBJECT_COUNTERS, uapi::UVERBS_METHOD_COUNTERS_CREATE) => {
            (create, &[uapi::UVERBS_ATTR_CREATE_COUNTERS_HANDLE])
        }
        (uapi::UVERBS_OBJECT_COUNTERS, uapi::UVERBS_METHOD_COUNTERS_DESTROY) => {
            (destroy, &[uapi::UVERBS_ATTR_DESTROY_COUNTERS_HANDLE])
        }
        (uapi::UVERBS_OBJECT_COUNTERS, uapi::UVERBS_METHOD_COUNTERS_READ) => (
            read,
            &[
                uapi::UVERBS_ATTR_READ_COUNTERS_HANDLE,
                uapi::UVERBS_ATTR_READ_COUNTERS_BUFF,
                uapi::UVERBS_ATTR_READ_COUNTERS_FLAGS,
            ],
        ),
        (uapi::UVERBS_OBJECT_COUNTERS, uapi::RRDMA_METHOD_COUNTERS_ATTACH) => (
            attach,
            &[
                uapi::RRDMA_ATTR_ATTACH_COUNTERS,
                uapi::RRDMA_ATTR_ATTACH_FLOW,
                uapi::RRDMA_ATTR_ATTACH_QUANTITY,
                uapi::RRDMA_ATTR_ATTACH_INDEX,
            ],
        ),
        _ => return None,
    })
}

fn query_clock(context: &Context, attributes: &Attributes) -> Result {
    context.with(|_| Ok(()))?;
    context.clock_period().ok_or(EOPNOTSUPP)?;
    let ticks = context.device.now()?.ticks;
    attributes.reply(
        uapi::RRDMA_ATTR_QUERY_CLOCK_TICKS,
        size_of_val(&ticks),
        &ticks,
    )
}

fn create(context: &Context, attributes: &Attributes) -> Result {
    if context.device.attributes().limits.counter_sets == 0 {
        return Err(EOPNOTSUPP);
    }
    let set = CounterSet::new(&context.device)?;
    attributes.give_handle(uapi::UVERBS_ATTR_CREATE_COUNTERS_HANDLE, set.id())?;
    context.keep(|objects| &mut objects.counter_sets, set.id(), set)
}

fn destroy(context: &Context, attributes: &Attributes) -> Result {
    let handle = attributes.handle(uapi::UVERBS_ATTR_DESTROY_COUNTERS_HANDLE)?;
    let handle = handle.ok_or(EINVAL)?;
    context.with(
        |objects| match objects.counter_sets.get_mut(handle)?.is_bound() {
            true => Err(EBUSY),
            false => objects.counter_sets.take(handle).map(drop),
        },
    )
}

fn read(context: &Context, attributes: &Attributes) -> Result {
    let handle = attributes.handle(uapi::UVERBS_ATTR_READ_COUNTERS_HANDLE)?;
    let flags: Option<u32> = attributes.number(uapi::UVERBS_ATTR_READ_COUNTERS_FLAGS)?;
    let room = attributes.output(uapi::UVERBS_ATTR_READ_COUNTERS_BUFF)?;
    // Nothing is cached, so that preference changes nothing.
    if flags.unwrap_or(0) & !uapi::IB_UVERBS_READ_COUNTERS_PREFER_CACHED != 0
        || room.len == 0
        || room.len.checked_rem(size_of::<u64>()) != Some(0)
    {
        return Err(EINVAL);
    }
    let values = context.with(|objects| objects.counter_sets.get(handle.ok_or(EINVAL)?)?.read())?;
    room.write(values.as_slice())
}

fn attach(context: &Context, attributes: &Attributes) -> Result {
    let set = attributes.handle(uapi::RRDMA_ATTR_ATTACH_COUNTERS)?;
    let flow = attributes.handle(uapi::RRDMA_ATTR_ATTACH_FLOW)?;
    let quantity = attributes.number(uapi::RRDMA_ATTR_ATTACH_QUANTITY)?;
    let index = attributes.number(uapi::RRDMA_ATTR_ATTACH_INDEX)?;
    let point = Point {
        quantity: match quantity.ok_or(EINVAL)? {
            uapi::RRDMA_COUNT_PACKETS => Quantity::Packets,
            uapi::RRDMA_COUNT_BYTES => Quantity::Bytes,
            _ => return Err(EOPNOTSUPP),
        },
        index: index.ok_or(EINVAL)?,
    };
    context.with(|objects| {
        let flow = flow.map(|flow| objects.flows.get(flow)).transpose()?;
        let set = objects.counter_sets.get_mut(set.ok_or(EINVAL)?)?;
        set.attach(point, flow)
    })
}

// SPDX-License-Identifier: GPL-2.0

//! The methods that read the clock, and those of counter sets. They have no `write()` form.

use super::{attributes::Attributes, Method};
use crate::{
    reasons::{Because, Verb, VerbResult, Why},
    uapi::uverbs::{
        commands::{malformed, unsupported},
        context::Context,
    },
    verbs::{CounterSet, Point, Quantity},
};
use rrdma_abstractions::uapi;

pub(super) fn method(object: u32, method: u32) -> Option<(Verb, Method, &'static [u32])> {
    Some(match (object, method) {
        (uapi::UVERBS_OBJECT_DEVICE, uapi::RRDMA_METHOD_QUERY_CLOCK) => (
            Verb::QueryClock,
            query_clock,
            &[uapi::RRDMA_ATTR_QUERY_CLOCK_TICKS],
        ),
        (uapi::UVERBS_OBJECT_COUNTERS, uapi::UVERBS_METHOD_COUNTERS_CREATE) => (
            Verb::CreateCounters,
            create,
            &[uapi::UVERBS_ATTR_CREATE_COUNTERS_HANDLE],
        ),
        (uapi::UVERBS_OBJECT_COUNTERS, uapi::UVERBS_METHOD_COUNTERS_DESTROY) => (
            Verb::DestroyCounters,
            destroy,
            &[uapi::UVERBS_ATTR_DESTROY_COUNTERS_HANDLE],
        ),
        (uapi::UVERBS_OBJECT_COUNTERS, uapi::UVERBS_METHOD_COUNTERS_READ) => (
            Verb::ReadCounters,
            read,
            &[
                uapi::UVERBS_ATTR_READ_COUNTERS_HANDLE,
                uapi::UVERBS_ATTR_READ_COUNTERS_BUFF,
                uapi::UVERBS_ATTR_READ_COUNTERS_FLAGS,
            ],
        ),
        (uapi::UVERBS_OBJECT_COUNTERS, uapi::RRDMA_METHOD_COUNTERS_ATTACH) => (
            Verb::AttachCounters,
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

fn query_clock(context: &Context, attributes: &Attributes) -> VerbResult {
    context.with(|_| Ok(()))?;
    context.clock_period().ok_or_else(unsupported)?;
    let ticks = context.device.now().or_system()?.ticks;
    attributes
        .reply(
            uapi::RRDMA_ATTR_QUERY_CLOCK_TICKS,
            size_of_val(&ticks),
            &ticks,
        )
        .because(Why::MalformedCommand)
}

fn create(context: &Context, attributes: &Attributes) -> VerbResult {
    if context.device.attributes().limits.counter_sets == 0 {
        return Err(unsupported());
    }
    let set = CounterSet::new(&context.device).or_system()?;
    attributes
        .give_handle(uapi::UVERBS_ATTR_CREATE_COUNTERS_HANDLE, set.id())
        .because(Why::MalformedCommand)?;
    context.keep(|objects| &mut objects.counter_sets, set.id(), set)
}

fn destroy(context: &Context, attributes: &Attributes) -> VerbResult {
    let handle = attributes
        .handle(uapi::UVERBS_ATTR_DESTROY_COUNTERS_HANDLE)
        .because(Why::MalformedCommand)?;
    let handle = handle.ok_or_else(malformed)?;
    context.with(|objects| {
        objects
            .counter_sets
            .take_unless(handle, |set| set.is_bound())
            .map(drop)
    })
}

fn read(context: &Context, attributes: &Attributes) -> VerbResult {
    let handle = attributes
        .handle(uapi::UVERBS_ATTR_READ_COUNTERS_HANDLE)
        .because(Why::MalformedCommand)?;
    let flags: Option<u32> = attributes
        .number(uapi::UVERBS_ATTR_READ_COUNTERS_FLAGS)
        .because(Why::MalformedCommand)?;
    let room = attributes
        .output(uapi::UVERBS_ATTR_READ_COUNTERS_BUFF)
        .because(Why::MalformedCommand)?;
    // Nothing is cached, so that preference changes nothing.
    if flags.unwrap_or(0) & !uapi::IB_UVERBS_READ_COUNTERS_PREFER_CACHED != 0
        || room.len == 0
        || room.len.checked_rem(size_of::<u64>()) != Some(0)
    {
        return Err(malformed());
    }
    let values = context.with(|objects| {
        objects
            .counter_sets
            .get(handle.ok_or_else(malformed)?)?
            .read()
            .or_system()
    })?;
    room.write(values.as_slice()).or_system()
}

fn attach(context: &Context, attributes: &Attributes) -> VerbResult {
    let set = attributes
        .handle(uapi::RRDMA_ATTR_ATTACH_COUNTERS)
        .because(Why::MalformedCommand)?;
    let flow = attributes
        .handle(uapi::RRDMA_ATTR_ATTACH_FLOW)
        .because(Why::MalformedCommand)?;
    let quantity = attributes
        .number(uapi::RRDMA_ATTR_ATTACH_QUANTITY)
        .because(Why::MalformedCommand)?;
    let index = attributes
        .number(uapi::RRDMA_ATTR_ATTACH_INDEX)
        .because(Why::MalformedCommand)?;
    let point = Point {
        quantity: match quantity.ok_or_else(malformed)? {
            uapi::RRDMA_COUNT_PACKETS => Quantity::Packets,
            uapi::RRDMA_COUNT_BYTES => Quantity::Bytes,
            _ => return Err(unsupported()),
        },
        index: index.ok_or_else(malformed)?,
    };
    context.with(|objects| {
        let flow = flow.map(|flow| objects.flows.get(flow)).transpose()?;
        let set = objects.counter_sets.get_mut(set.ok_or_else(malformed)?)?;
        set.attach(point, flow).or_system()
    })
}

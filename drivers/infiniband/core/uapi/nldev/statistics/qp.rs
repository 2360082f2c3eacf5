// SPDX-License-Identifier: GPL-2.0

//! `rdma statistic qp`, which calls a group of queue pairs a counter.

use super::{list, resource};
use crate::{
    device::{Device, Port},
    provider::CounterKind,
    restrack::{Group, QpRecord, Rule},
    types::{Owner, QpAttributes},
    uapi::nldev::{add_about, device, port, required, Answer},
};
use kernel::prelude::*;
use rrdma_abstractions::{
    netlink::{Attributes, Cursor, Messages, Refusal, Request},
    uapi,
};

/// A message has one page. In a dump, a larger group goes on in further entries.
const MAX_LISTED: usize = 100;

fn check_resource(request: &Request<'_>) -> Answer {
    match resource(request)? {
        Some(uapi::RDMA_NLDEV_ATTR_RES_QP) => Ok(()),
        _ => Err(Refusal::new(EINVAL, fmt!("only QPs have counters"))),
    }
}

/// As in `rdma resource`, a caller sees nothing of other PID namespaces.
fn is_visible(group: &Group) -> bool {
    match &group.owner {
        Owner::User { process, .. } => process.number().is_some(),
        Owner::Kernel(_) => true,
    }
}

fn members(group: &Group, from: u32) -> impl Iterator<Item = u32> + '_ {
    let first_from = |number: u32| Some(*group.members.cursor_lower_bound(&number)?.current().0);
    core::iter::successors(first_from(from), move |last| {
        first_from(last.saturating_add(1))
    })
}

fn describe_rule(entry: &mut Attributes<'_>, group: &Group) -> Result {
    let Some(rule) = group.rule else {
        return entry.put(
            uapi::RDMA_NLDEV_ATTR_STAT_MODE,
            uapi::RDMA_COUNTER_MODE_MANUAL,
        );
    };
    entry.put(
        uapi::RDMA_NLDEV_ATTR_STAT_MODE,
        uapi::RDMA_COUNTER_MODE_AUTO,
    )?;
    if rule.by_type {
        entry.put(uapi::RDMA_NLDEV_ATTR_RES_TYPE, group.kind as u8)?;
    }
    match &group.owner {
        Owner::User { process, .. } if rule.by_process => {
            entry.put(uapi::RDMA_NLDEV_ATTR_RES_PID, process.number().unwrap_or(0))
        }
        _ => Ok(()),
    }
}

/// Describes a group, with its QPs from number `from` on.
fn describe(
    entry: &mut Attributes<'_>,
    device: &Device,
    (id, group): (u32, &Group),
    from: u32,
) -> Result {
    entry.put(uapi::RDMA_NLDEV_ATTR_PORT_INDEX, u32::from(group.port))?;
    entry.put(uapi::RDMA_NLDEV_ATTR_STAT_COUNTER_ID, id)?;
    describe_rule(entry, group)?;
    entry.nest(uapi::RDMA_NLDEV_ATTR_RES_QP, |table| {
        members(group, from).take(MAX_LISTED).try_for_each(|qp| {
            table.nest(uapi::RDMA_NLDEV_ATTR_RES_QP_ENTRY, |item| {
                item.put(uapi::RDMA_NLDEV_ATTR_RES_LQPN, qp)
            })
        })
    })?;
    let is_shown = |kind| match kind {
        CounterKind::Port => false,
        CounterKind::Qp => true,
        CounterKind::Optional { is_on } => {
            is_on && group.rule.is_none_or(|rule| rule.with_optional)
        }
    };
    list(entry, device, group.port, is_shown, |item, index, _| {
        let value = group.counters.get(index);
        item.put(uapi::RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, value)
    })
}

pub(super) fn dump(
    request: &Request<'_>,
    [next_id, next_qp, ..]: &mut Cursor,
    to: &mut Messages<'_>,
) -> Answer {
    let device = device(request)?;
    let port = port(request, &device)?.map(|port| port.number());
    let state = device.restrack.qp_groups.lock();
    while let Some(at) = state.groups.cursor_lower_bound(next_id) {
        let (&id, group) = at.current();
        if id != *next_id {
            (*next_id, *next_qp) = (id, 0);
        }
        if is_visible(group) && port.is_none_or(|port| port == group.port) {
            add_about(to, &device, None, |message| {
                message.nest(uapi::RDMA_NLDEV_ATTR_STAT_COUNTER, |table| {
                    table.nest(uapi::RDMA_NLDEV_ATTR_STAT_COUNTER_ENTRY, |entry| {
                        describe(entry, &device, (id, group), *next_qp)
                    })
                })
            })?;
            if let Some(unlisted) = members(group, *next_qp).nth(MAX_LISTED) {
                *next_qp = unlisted;
                continue;
            }
        }
        let Some(after) = id.checked_add(1) else {
            break;
        };
        (*next_id, *next_qp) = (after, 0);
    }
    Ok(())
}

/// Answers with one group if the request names one, and otherwise with the port's mode.
pub(super) fn get(request: &Request<'_>, reply: &mut Messages<'_>) -> Answer {
    check_resource(request)?;
    let device = device(request)?;
    let port = required(port(request, &device)?, "a port")?;
    let state = device.restrack.qp_groups.lock();
    if let Some(id) = request.get(uapi::RDMA_NLDEV_ATTR_STAT_COUNTER_ID)? {
        let group = (state.groups.get(&id))
            .filter(|group| group.port == port.number() && is_visible(group))
            .ok_or_else(|| Refusal::new(ENOENT, fmt!("the port has no counter {id}")))?;
        return Ok(add_about(reply, &device, None, |message| {
            describe(message, &device, (id, group), 0)
        })?);
    }
    let rule = state.rule(port.number());
    let mode = match rule {
        Some(_) => uapi::RDMA_COUNTER_MODE_AUTO,
        None if state.has_any(port.number()) => uapi::RDMA_COUNTER_MODE_MANUAL,
        None => uapi::RDMA_COUNTER_MODE_NONE,
    };
    Ok(add_about(reply, &device, Some(port), |message| {
        message.put(uapi::RDMA_NLDEV_ATTR_STAT_MODE, mode)?;
        rule.map_or(Ok(()), |rule| {
            let bit = |is_set, bit| if is_set { bit } else { 0 };
            message.put(
                uapi::RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK,
                bit(rule.by_type, uapi::RDMA_COUNTER_MASK_QP_TYPE)
                    | bit(rule.by_process, uapi::RDMA_COUNTER_MASK_PID),
            )?;
            message.put(
                uapi::RDMA_NLDEV_ATTR_STAT_OPCOUNTER_ENABLED,
                u8::from(rule.with_optional),
            )
        })
    })?)
}

/// The rule that a request for the automatic mode gives. With no criterion, it ends that mode.
fn rule(request: &Request<'_>) -> Result<Option<Rule>, Refusal> {
    let mask = request.get(uapi::RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK)?;
    let mask: u32 = mask.unwrap_or(0);
    if mask & !(uapi::RDMA_COUNTER_MASK_QP_TYPE | uapi::RDMA_COUNTER_MASK_PID) != 0 {
        return Err(Refusal::new(EINVAL, fmt!("QPs are grouped by type or pid")));
    }
    let optional: Option<u8> = request.get(uapi::RDMA_NLDEV_ATTR_STAT_OPCOUNTER_ENABLED)?;
    Ok((mask != 0).then_some(Rule {
        by_type: mask & uapi::RDMA_COUNTER_MASK_QP_TYPE != 0,
        by_process: mask & uapi::RDMA_COUNTER_MASK_PID != 0,
        with_optional: optional.is_some_and(|switch| switch != 0),
    }))
}

/// Runs `act` on the QP that a request names, which stays listed meanwhile.
fn with_qp<R>(
    request: &Request<'_>,
    device: &Device,
    port: &Port,
    mut act: impl FnMut(&QpRecord) -> Result<R, Refusal>,
) -> Result<R, Refusal> {
    let number: u32 = required(request.get(uapi::RDMA_NLDEV_ATTR_RES_LQPN)?, "a QP number")?;
    // A QP has no port until it leaves the reset state.
    let may_be_on =
        |(attributes, _): (QpAttributes, _)| [0, port.number()].contains(&attributes.port);
    let mut outcome = None;
    device.restrack.qps.for_each(|qp| {
        if outcome.is_none() && qp.number.get() == number && qp.query().is_ok_and(may_be_on) {
            outcome = Some(act(qp));
        }
    });
    outcome.unwrap_or_else(|| Err(Refusal::new(ENOENT, fmt!("the port has no QP {number}"))))
}

pub(super) fn set(
    request: &Request<'_>,
    device: &Device,
    port: &Port,
    mode: u32,
    reply: &mut Messages<'_>,
) -> Answer {
    check_resource(request)?;
    let (groups, number) = (&device.restrack.qp_groups, port.number());
    let len = device.qp_counters(number)?;
    if len == 0 {
        return Err(Refusal::new(
            EOPNOTSUPP,
            fmt!("the device does not count by QP"),
        ));
    }
    match mode {
        uapi::RDMA_COUNTER_MODE_AUTO => groups.lock().set_rule(number, rule(request)?),
        uapi::RDMA_COUNTER_MODE_MANUAL => {
            let id = request.get(uapi::RDMA_NLDEV_ATTR_STAT_COUNTER_ID)?;
            let (id, qp) = with_qp(request, device, port, |qp| {
                Ok((groups.lock().bind(qp, number, id, len)?, qp.number.get()))
            })?;
            Ok(add_about(reply, device, Some(port), |message| {
                message.put(uapi::RDMA_NLDEV_ATTR_STAT_COUNTER_ID, id)?;
                message.put(uapi::RDMA_NLDEV_ATTR_RES_LQPN, qp)
            })?)
        }
        _ => Err(Refusal::new(EINVAL, fmt!("the mode is auto or manual"))),
    }
}

pub(in crate::uapi::nldev) fn unbind(request: &Request<'_>) -> Answer {
    request.require_admin()?;
    check_resource(request)?;
    let device = device(request)?;
    let port = required(port(request, &device)?, "a port")?;
    let id = request.get(uapi::RDMA_NLDEV_ATTR_STAT_COUNTER_ID)?;
    let id = required(id, "a counter's number")?;
    let groups = &device.restrack.qp_groups;
    with_qp(request, &device, port, |qp| {
        groups.lock().unbind(qp, port.number(), id)
    })
}

// SPDX-License-Identifier: GPL-2.0

//! The requests behind `rrdma fault`.

use super::events::put_text;
use crate::{
    device::Device,
    faults::{Fault, Rule, Rules, MAX_RULES},
    reasons::{errno, Verb},
    registry::Registry,
};
use kernel::prelude::*;
use rrdma_abstractions::{
    netlink::{Attributes, Messages, Refusal, Request},
    process::ProcessId,
    uapi,
};
use rrdma_wire::Qpn;

/// The errnos from here on are the kernel's own, and some would restart the system call.
const INTERNAL_ERRNOS: u32 = 512;

fn invalid(text: &str) -> Refusal {
    Refusal::new(EINVAL, fmt!("{text}"))
}

pub(super) fn too_many(error: Error) -> Refusal {
    Refusal::new(
        error,
        fmt!("there are {MAX_RULES} rules already; clear some"),
    )
}

fn has_qp(fault: Fault) -> bool {
    use Verb::{AttachMcast, DestroyQp, DetachMcast, ModifyQp, QueryQp};

    match fault {
        Fault::Fail(verb) => matches!(
            verb,
            ModifyQp | QueryQp | DestroyQp | AttachMcast | DetachMcast
        ),
        Fault::DropCm(_) => false,
        _ => true,
    }
}

fn parse(device: &Device, request: &Request<'_>) -> Result<Rule, Refusal> {
    let word = |kind| {
        request
            .string(kind)
            .map(|word| word.map_or(&[][..], CStr::to_bytes))
    };
    let fault = Fault::named(
        word(uapi::RRDMA_ATTR_FAULT_KIND)?,
        word(uapi::RRDMA_ATTR_FAULT_WHAT)?,
    );
    let fault = fault.ok_or_else(|| invalid("there is no such fault; see `rrdma fault help`"))?;
    let mut rule = Rule::new(device.index(), fault);
    rule.after = request
        .get(uapi::RRDMA_ATTR_FAULT_AFTER)?
        .unwrap_or(rule.after);
    rule.every = request
        .get(uapi::RRDMA_ATTR_FAULT_EVERY)?
        .unwrap_or(rule.every);
    rule.times = request
        .get(uapi::RRDMA_ATTR_FAULT_TIMES)?
        .unwrap_or(rule.times);
    if rule.every == 0 {
        return Err(invalid("every cannot be 0"));
    }
    rule.errno = match (request.get(uapi::RRDMA_ATTR_FAULT_ERRNO)?, fault) {
        (None, _) => rule.errno,
        (Some(number @ 1..INTERNAL_ERRNOS), Fault::Fail(_)) => {
            Error::from_errno((number as i32).wrapping_neg())
        }
        (Some(_), Fault::Fail(_)) => return Err(invalid("there is no such errno")),
        (Some(_), _) => return Err(invalid("only a verb can have an errno")),
    };
    rule.qp = match request.get(uapi::RRDMA_ATTR_QPN)? {
        Some(_) if !has_qp(fault) => return Err(invalid("this fault is not of one QP")),
        Some(number) if Qpn::new(number).get() != number => {
            return Err(invalid("a QP number has 24 bits"))
        }
        number => number.map(Qpn::new),
    };
    rule.process = match (request.get(uapi::RRDMA_ATTR_PID)?, fault) {
        (None, _) => None,
        (Some(_), Fault::DropCm(_)) => return Err(invalid("this fault is not of one process")),
        (Some(pid), _) => Some(
            ProcessId::find(pid)
                .ok_or_else(|| Refusal::new(ESRCH, fmt!("there is no process {pid}")))?,
        ),
    };
    Ok(rule)
}

pub(super) fn add(device: &Device, request: &Request<'_>) -> Result<(), Refusal> {
    // Removal waits for this, and then clears the device's rules.
    let _provider = device.provider()?;
    Rules::add(parse(device, request)?).map_err(too_many)
}

pub(super) fn clear(device: &Device) -> Result {
    let provider = device.provider()?;
    Rules::clear(device.index());
    let settings = provider.settings().iter();
    settings
        .filter(|it| it.fault.is_some())
        .for_each(|it| it.set(0));
    Ok(())
}

pub(super) fn dump(request: &Request<'_>, after: &mut u32, to: &mut Messages<'_>) -> Result {
    while let Some(rule) = Rules::next(*after) {
        if let Some(device) = Registry::find_in(request.namespace(), |it| it.index() == rule.device)
        {
            to.add(|message| describe(&device, &rule, message))?;
        }
        *after = rule.id;
    }
    Ok(())
}

fn describe(device: &Device, rule: &Rule, to: &mut Attributes<'_>) -> Result {
    to.string(uapi::RRDMA_ATTR_DEV_NAME, device.name().as_cstr())?;
    put_text(to, uapi::RRDMA_ATTR_FAULT_KIND, &rule.fault.kind())?;
    put_text(to, uapi::RRDMA_ATTR_FAULT_WHAT, &rule.fault.what())?;
    to.put(uapi::RRDMA_ATTR_COUNT, rule.struck)?;
    let is_verb = matches!(rule.fault, Fault::Fail(_));
    let numbers = [
        (uapi::RRDMA_ATTR_FAULT_ID, Some(rule.id)),
        (
            uapi::RRDMA_ATTR_FAULT_ERRNO,
            is_verb.then(|| errno(rule.errno).0.into()),
        ),
        (uapi::RRDMA_ATTR_FAULT_AFTER, Some(rule.after)),
        (uapi::RRDMA_ATTR_FAULT_EVERY, Some(rule.every)),
        (uapi::RRDMA_ATTR_FAULT_TIMES, Some(rule.times)),
        (
            uapi::RRDMA_ATTR_PID,
            rule.process.as_ref().and_then(ProcessId::number),
        ),
        (uapi::RRDMA_ATTR_QPN, rule.qp.map(Qpn::get)),
    ];
    numbers
        .into_iter()
        .try_for_each(|(kind, number)| number.map_or(Ok(()), |number| to.put(kind, number)))
}

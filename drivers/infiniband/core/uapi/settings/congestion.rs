// SPDX-License-Identifier: GPL-2.0

//! Showing and changing the settings of congestion control.

use crate::{
    device::Device,
    provider::{Overrides, Parameter, Tuning, Values},
    restrack::QpRecord,
};
use kernel::{fmt, prelude::*, sync::Arc};
use rrdma_abstractions::{
    netlink::{AttributeList, Attributes, Messages, Refusal, Request},
    uapi,
};

/// What a request is about: a queue pair, or else a port, or else the device.
struct Target {
    port: Option<u8>,
    qp: Option<Arc<QpRecord>>,
}

impl Target {
    fn new(device: &Device, request: &Request<'_>) -> Result<Self, Refusal> {
        let ports = device.ports().len();
        let no_port = |_| Refusal::new(EINVAL, fmt!("the ports are 1 to {ports}"));
        let port = request.get::<u32>(uapi::RRDMA_ATTR_PORT)?;
        let port = port
            .map(|port| device.port(port).map_err(no_port))
            .transpose()?;
        let port = port.map(|port| port.number());
        let Some(number) = request.get::<u32>(uapi::RRDMA_ATTR_QPN)? else {
            return Ok(Self { port, qp: None });
        };
        let mut qp = None;
        device.restrack.qps.for_each(|record| {
            if record.number.get() == number {
                qp = Some(record.clone());
            }
        });
        let no_qp = || Refusal::new(ENOENT, fmt!("there is no QP {number}"));
        // One that has no port yet counts as being on the first.
        let own = qp.as_ref().ok_or_else(no_qp)?.query()?.0.port.max(1);
        match port {
            Some(port) if port != own => Err(no_qp()),
            _ => Ok(Self {
                port: Some(own),
                qp,
            }),
        }
    }

    /// Calls `access` with the device's settings, and those of the queue pair.
    fn with(
        &self,
        device: &Device,
        access: impl FnOnce(&Tuning, Option<&Overrides>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let lacks = |what| Refusal::new(EOPNOTSUPP, fmt!("the {what} has no congestion control"));
        let provider = device.provider()?;
        let tuning = provider.congestion().ok_or_else(|| lacks("device"))?;
        let Some(qp) = &self.qp else {
            return access(tuning, None);
        };
        let queues = qp.queues()?;
        access(tuning, Some(queues.overrides().ok_or_else(|| lacks("QP"))?))
    }
}

pub(super) fn get(
    device: &Device,
    request: &Request<'_>,
    to: &mut Messages<'_>,
) -> Result<(), Refusal> {
    let (target, name) = (Target::new(device, request)?, device.name());
    target.with(device, |tuning, own| {
        Ok(to.add(|message| {
            message.put(uapi::RRDMA_ATTR_DEV_INDEX, device.index())?;
            message.string(uapi::RRDMA_ATTR_DEV_NAME, name.as_cstr())?;
            for (parameter, value, scope) in tuning.view(target.port, own).settings() {
                message.nest(uapi::RRDMA_ATTR_SETTING, |entry| {
                    entry.put(uapi::RRDMA_SETTING_SCOPE, scope as u8)?;
                    describe(parameter, value, entry)
                })?;
            }
            Ok(())
        })?)
    })
}

fn describe(parameter: &Parameter, value: u32, entry: &mut Attributes<'_>) -> Result {
    entry.string(uapi::RRDMA_SETTING_NAME, parameter.name)?;
    entry.put(uapi::RRDMA_SETTING_DEFAULT, parameter.default)?;
    match parameter.values {
        Values::Switch => entry.put(uapi::RRDMA_SETTING_SWITCH, u8::from(value != 0)),
        Values::Names(names) => {
            let chosen = names.get(value as usize).ok_or(EINVAL)?;
            entry.string(uapi::RRDMA_SETTING_CHOICE, chosen)?;
            names
                .iter()
                .try_for_each(|name| entry.string(uapi::RRDMA_SETTING_OPTION, name))
        }
        Values::Range { unit, min, max } => {
            entry.put(uapi::RRDMA_SETTING_NUMBER, value)?;
            entry.string(uapi::RRDMA_SETTING_UNIT, unit)?;
            entry.put(uapi::RRDMA_SETTING_MIN, min)?;
            entry.put(uapi::RRDMA_SETTING_MAX, max)
        }
    }
}

pub(super) fn set(device: &Device, request: &Request<'_>) -> Result<(), Refusal> {
    let target = Target::new(device, request)?;
    target.with(device, |tuning, own| {
        let view = tuning.view(target.port, own);
        let (_, overrides) = view.scopes().next().ok_or(EINVAL)?;
        // All are checked before any is changed.
        request.each(uapi::RRDMA_ATTR_SETTING, |change| {
            parse(tuning.parameters, change).map(drop)
        })?;
        request.each(uapi::RRDMA_ATTR_SETTING, |change| {
            parse(tuning.parameters, change).map(|(index, value)| overrides.set(index, value))
        })
    })?;
    let retune = |qp: &Arc<QpRecord>| {
        // One that is being destroyed has no use for it.
        if let Ok(queues) = qp.queues() {
            queues.retune();
        }
    };
    match &target.qp {
        Some(qp) => retune(qp),
        None => device.restrack.qps.for_each(retune),
    }
    Ok(())
}

/// Finds the index of the parameter that a change names, and the value to give it, if any.
fn parse(
    parameters: &[Parameter],
    change: AttributeList<'_>,
) -> Result<(usize, Option<u32>), Refusal> {
    let name = change.string(uapi::RRDMA_SETTING_NAME)?;
    let mut numbered = parameters.iter().enumerate();
    let Some((index, parameter)) = numbered.find(|(_, known)| Some(known.name) == name) else {
        return Err(Refusal::new(
            ENOENT,
            fmt!("no such parameter; `rrdma cc show` lists them"),
        ));
    };
    let given = (
        change.get::<u8>(uapi::RRDMA_SETTING_SWITCH)?,
        change.get::<u32>(uapi::RRDMA_SETTING_NUMBER)?,
        change.string(uapi::RRDMA_SETTING_CHOICE)?,
        change.get::<u8>(uapi::RRDMA_SETTING_UNSET)?,
    );
    let value = match (parameter.values, given) {
        (_, (None, None, None, Some(1))) => return Ok((index, None)),
        (Values::Switch, (Some(on @ (0 | 1)), None, None, None)) => Some(on.into()),
        (Values::Range { min, max, .. }, (None, Some(number), None, None)) => {
            (min..=max).contains(&number).then_some(number)
        }
        (Values::Names(names), (None, None, Some(chosen), None)) => names
            .iter()
            .position(|&name| name == chosen)
            .map(|at| at as u32),
        _ => None,
    };
    let (name, valid) = (parameter.name, Valid(parameter.values));
    let value = value.ok_or_else(|| Refusal::new(EINVAL, fmt!("{name} takes {valid}")))?;
    Ok((index, Some(value)))
}

/// Says what a parameter can be.
struct Valid(Values);

impl fmt::Display for Valid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Values::Switch => f.write_str("on or off"),
            Values::Range { unit, min, max } => f.write_fmt(fmt!("{min} to {max} {unit}")),
            Values::Names(names) => {
                f.write_str("one of:")?;
                names
                    .iter()
                    .try_for_each(|&name| f.write_fmt(fmt!(" {name}")))
            }
        }
    }
}

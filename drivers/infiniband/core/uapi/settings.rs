// SPDX-License-Identifier: GPL-2.0

//! The generic netlink family behind `rrdma dev`, `rrdma cc`, `rrdma events` and `rrdma fault`.

mod congestion;
mod events;
mod faults;

use crate::{
    device::{Device, Setting},
    faults::Rules,
    reasons::Limit,
    registry::Registry,
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{
    netlink::{AttributeList, Cursor, Family, FamilyStorage, Handler, Messages, Refusal, Request},
    uapi,
};

static FAMILY: FamilyStorage<8> = FamilyStorage::new();

pub(crate) struct Settings;

impl Settings {
    pub(crate) fn register() -> Result<Family<Self>> {
        let name = CStr::from_bytes_with_nul(uapi::RRDMA_GENL_NAME).map_err(|_| EINVAL)?;
        let commands = [
            uapi::RRDMA_CMD_DEV_GET,
            uapi::RRDMA_CMD_DEV_SET,
            uapi::RRDMA_CMD_CC_GET,
            uapi::RRDMA_CMD_CC_SET,
            uapi::RRDMA_CMD_EVENT_GET,
            uapi::RRDMA_CMD_FAULT_GET,
            uapi::RRDMA_CMD_FAULT_ADD,
            uapi::RRDMA_CMD_FAULT_CLEAR,
        ]
        .map(|command| command as u8);
        Family::register(&FAMILY, name, uapi::RRDMA_GENL_VERSION, commands)
    }
}

impl Handler for Settings {
    fn request(request: &Request<'_>, reply: &mut Messages<'_>) -> Result<(), Refusal> {
        let command = u32::from(request.kind());
        if matches!(
            command,
            uapi::RRDMA_CMD_EVENT_GET | uapi::RRDMA_CMD_FAULT_GET
        ) {
            return Err(Refusal::new(EOPNOTSUPP, fmt!("this command is a dump")));
        }
        if !matches!(command, uapi::RRDMA_CMD_DEV_GET | uapi::RRDMA_CMD_CC_GET) {
            request.require_admin()?;
        }
        let device = device(request)?;
        match command {
            uapi::RRDMA_CMD_DEV_GET => Ok(describe(&device, reply)?),
            uapi::RRDMA_CMD_CC_GET => congestion::get(&device, request, reply),
            uapi::RRDMA_CMD_CC_SET => congestion::set(&device, request),
            uapi::RRDMA_CMD_FAULT_ADD => faults::add(&device, request),
            uapi::RRDMA_CMD_FAULT_CLEAR => Ok(faults::clear(&device)?),
            _ => set(&device, request),
        }
    }

    fn dump(
        request: &Request<'_>,
        cursor: &mut Cursor,
        to: &mut Messages<'_>,
    ) -> Result<(), Refusal> {
        if u32::from(request.kind()) == uapi::RRDMA_CMD_EVENT_GET {
            return Ok(events::dump(request, cursor, to)?);
        }
        let [at, ..] = cursor;
        if u32::from(request.kind()) == uapi::RRDMA_CMD_FAULT_GET {
            request.require_admin()?;
            return Ok(faults::dump(request, at, to)?);
        }
        if u32::from(request.kind()) != uapi::RRDMA_CMD_DEV_GET {
            return Err(Refusal::new(EOPNOTSUPP, fmt!("this command is not a dump")));
        }
        // `EIO` is from a device that is being removed.
        let skip_removed = |error| if error == EIO { Ok(()) } else { Err(error) };
        Ok(Registry::for_each_in(request.namespace(), at, |device| {
            describe(device, to).or_else(skip_removed)
        })?)
    }
}

fn device(request: &Request<'_>) -> Result<Arc<Device>, Refusal> {
    let name = request.string(uapi::RRDMA_ATTR_DEV_NAME)?;
    let name = name.ok_or_else(|| Refusal::new(EINVAL, fmt!("the request lacks a device name")))?;
    Device::find_in(request.namespace(), name)
        .ok_or_else(|| Refusal::new(ENODEV, fmt!("no such RDMA device")))
}

fn describe(device: &Arc<Device>, to: &mut Messages<'_>) -> Result {
    let provider = device.provider()?;
    to.add(|message| {
        message.put(uapi::RRDMA_ATTR_DEV_INDEX, device.index())?;
        message.string(uapi::RRDMA_ATTR_DEV_NAME, device.name().as_cstr())?;
        provider.settings().iter().try_for_each(|setting| {
            message.nest(uapi::RRDMA_ATTR_SETTING, |entry| {
                entry.string(uapi::RRDMA_SETTING_NAME, setting.name)?;
                match setting.is_switch {
                    true => entry.put(uapi::RRDMA_SETTING_SWITCH, u8::from(setting.is_on())),
                    false => entry.put(uapi::RRDMA_SETTING_NUMBER, setting.get()),
                }
            })
        })?;
        let mut lowered = Limit::ALL
            .iter()
            .filter(|&&it| device.limit(it) < device.full_limit(it));
        lowered.try_for_each(|&limit| {
            message.nest(uapi::RRDMA_ATTR_SETTING, |entry| {
                events::put_text(entry, uapi::RRDMA_SETTING_NAME, &limit)?;
                entry.put(uapi::RRDMA_SETTING_NUMBER, device.limit(limit))
            })
        })
    })
}

fn set(device: &Device, request: &Request<'_>) -> Result<(), Refusal> {
    let provider = device.provider()?;
    let settings = provider.settings();
    // All are checked before any is changed.
    request.each(uapi::RRDMA_ATTR_SETTING, |change| {
        match parse_limit(device, change)? {
            Some(_) => Ok(()),
            None => parse(settings, change).map(drop),
        }
    })?;
    request.each(uapi::RRDMA_ATTR_SETTING, |change| {
        if let Some((limit, most)) = parse_limit(device, change)? {
            device.lower_limit(limit, most);
            return Ok(());
        }
        let (setting, value) = parse(settings, change)?;
        if let Some(fault) = setting.fault {
            Rules::set_every(device.index(), fault, value).map_err(faults::too_many)?;
        }
        setting.set(value);
        Ok(())
    })
}

/// Finds the limit that a change names, if it names one, and the value to give it.
fn parse_limit(
    device: &Device,
    change: AttributeList<'_>,
) -> Result<Option<(Limit, u32)>, Refusal> {
    let name = change.string(uapi::RRDMA_SETTING_NAME)?.map(CStr::to_bytes);
    let Some(&limit) = Limit::ALL
        .iter()
        .find(|it| Some(it.name().as_bytes()) == name)
    else {
        return Ok(None);
    };
    let (name, full) = (limit.name(), device.full_limit(limit));
    match change.get(uapi::RRDMA_SETTING_NUMBER)? {
        Some(most) if most <= full => Ok(Some((limit, most))),
        _ => Err(Refusal::new(
            EINVAL,
            fmt!("{name} is a number up to {full}"),
        )),
    }
}

/// Finds the setting that a change names, and the value to give it.
fn parse<'a>(
    settings: &'a [Setting],
    change: AttributeList<'_>,
) -> Result<(&'a Setting, u32), Refusal> {
    let name = change.string(uapi::RRDMA_SETTING_NAME)?;
    let Some(setting) = settings.iter().find(|setting| Some(setting.name) == name) else {
        return Err(Refusal::new(ENOENT, fmt!("the device has no such setting")));
    };
    let switch: Option<u8> = change.get(uapi::RRDMA_SETTING_SWITCH)?;
    let name = setting.name;
    match (
        setting.is_switch,
        switch,
        change.get(uapi::RRDMA_SETTING_NUMBER)?,
    ) {
        (true, Some(on @ (0 | 1)), None) => Ok((setting, on.into())),
        (false, None, Some(number)) => Ok((setting, number)),
        (true, ..) => Err(Refusal::new(EINVAL, fmt!("{name} is on or off"))),
        (false, ..) => Err(Refusal::new(EINVAL, fmt!("{name} is a number"))),
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The generic netlink family behind `rrdma dev`, `rrdma cc` and `rrdma events`.

mod congestion;
mod events;

use crate::{
    device::{Device, Setting},
    registry::Registry,
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{
    netlink::{AttributeList, Cursor, Family, FamilyStorage, Handler, Messages, Refusal, Request},
    uapi,
};

static FAMILY: FamilyStorage<5> = FamilyStorage::new();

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
        ]
        .map(|command| command as u8);
        Family::register(&FAMILY, name, uapi::RRDMA_GENL_VERSION, commands)
    }
}

impl Handler for Settings {
    fn request(request: &Request<'_>, reply: &mut Messages<'_>) -> Result<(), Refusal> {
        let command = u32::from(request.kind());
        if command == uapi::RRDMA_CMD_EVENT_GET {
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
        })
    })
}

fn set(device: &Device, request: &Request<'_>) -> Result<(), Refusal> {
    let provider = device.provider()?;
    let settings = provider.settings();
    // All are checked before any is changed.
    request.each(uapi::RRDMA_ATTR_SETTING, |change| {
        parse(settings, change).map(drop)
    })?;
    request.each(uapi::RRDMA_ATTR_SETTING, |change| {
        parse(settings, change).map(|(setting, value)| setting.set(value))
    })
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

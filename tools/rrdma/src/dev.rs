// SPDX-License-Identifier: GPL-2.0

//! `rrdma dev`. Only the kernel knows which settings there are, so a new one needs no change here.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::{Args, Subcommand};

use crate::args::{self, number, Word};
use crate::error::{print, Error, Result};
use crate::netlink::{Attributes, Builder, Failure, Family};
use crate::value::{Escaped, Fields, Pairs, Style, Value};
use crate::{abi, complete};

/// Show and change the settings of devices
///
/// A device has switches, such as gso and negotiate, and numbers. Without a command, they are
/// shown. `set` applies all its changes or none, and needs CAP_NET_ADMIN. It also lowers a
/// limit, by its name in `ibv_devinfo -v`, such as max_qp_wr.
#[derive(Args)]
#[command(
    override_usage = "rrdma dev [show] [DEV]\n       rrdma dev set DEV NAME VALUE [NAME VALUE]...",
    verbatim_doc_comment
)]
pub struct Dev {
    #[command(subcommand)]
    command: Option<Command>,
    #[arg(value_name = "DEV", value_parser = args::device(), hide = true)]
    device: Option<OsString>,
}

#[derive(Subcommand)]
enum Command {
    /// List the settings that each device has
    Show {
        /// Only this device
        #[arg(value_name = "DEV", value_parser = args::device(), add = complete::devices())]
        device: Option<OsString>,
    },
    /// Change settings
    Set {
        /// The device
        #[arg(value_name = "DEV", value_parser = args::device(), add = complete::devices())]
        device: OsString,
        /// Each setting, and then on or off for a switch, or else a number
        #[arg(
            value_name = "NAME VALUE",
            required = true,
            allow_negative_numbers = true,
            add = complete::changes(&[("gso", &["on", "off"]), ("negotiate", &["on", "off"])])
        )]
        changes: Vec<OsString>,
    },
}

impl Dev {
    pub fn run(self, style: Style) -> Result<()> {
        let device = self.device;
        match self.command.unwrap_or(Command::Show { device }) {
            Command::Show { device } => show(device.as_deref().map(OsStr::as_bytes), style),
            Command::Set { device, changes } => {
                set(device.as_bytes(), &args::changes(&changes, "dev")?)
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Setting {
    Switch(bool),
    Number(u32),
}

struct Device {
    index: u32,
    name: Vec<u8>,
    settings: Vec<(Vec<u8>, Setting)>,
}

impl Device {
    fn parse(reply: &[u8]) -> std::result::Result<Self, Failure> {
        let attributes = Attributes::parse(reply)?;
        let mut settings = Vec::new();
        for nest in attributes.all(abi::ATTR_SETTING) {
            let nest = Attributes::parse(nest)?;
            let setting = if nest.has(abi::SETTING_SWITCH) {
                Setting::Switch(nest.fixed(abi::SETTING_SWITCH)? != [0])
            } else if nest.has(abi::SETTING_NUMBER) {
                Setting::Number(u32::from_ne_bytes(nest.fixed(abi::SETTING_NUMBER)?))
            } else {
                // A newer kernel may have more types.
                continue;
            };
            settings.push((nest.string(abi::SETTING_NAME)?.to_vec(), setting));
        }
        Ok(Self {
            index: u32::from_ne_bytes(attributes.fixed(abi::ATTR_DEV_INDEX)?),
            name: attributes.string(abi::ATTR_DEV_NAME)?.to_vec(),
            settings,
        })
    }

    fn fields(&self) -> Fields {
        let field = |(name, setting): &(Vec<u8>, Setting)| {
            let value = match *setting {
                Setting::Switch(on) => Value::Bool(on),
                Setting::Number(number) => Value::Number(number.into()),
            };
            (String::from_utf8_lossy(name).into_owned().into(), value)
        };
        self.settings.iter().map(field).collect()
    }

    fn line(&self) -> String {
        let name = Escaped(&self.name);
        format!("{}: {name}:{}\n", self.index, Pairs(&self.fields()))
    }

    /// The first two keys are those of `rdma -j dev`.
    fn json(&self) -> Value {
        Value::Object(vec![
            ("ifindex".into(), Value::Number(self.index.into())),
            ("ifname".into(), Value::Text(self.name.clone())),
            ("settings".into(), Value::Object(self.fields())),
        ])
    }

    fn setting(&self, name: Word<'_>) -> Result<Setting> {
        if let Some(&(_, setting)) = self.settings.iter().find(|(known, _)| known == name) {
            return Ok(setting);
        }
        // The kernel lists a limit only while it is lowered.
        if name.starts_with(b"max_") {
            return Ok(Setting::Number(0));
        }
        let known = self.settings.iter().map(|(name, _)| Escaped(name));
        let known: Vec<_> = known.map(|name| name.to_string()).collect();
        let known = match known.as_slice() {
            [] => "none".into(),
            names => names.join(", "),
        };
        let (device, name) = (Escaped(&self.name), Escaped(name));
        Err(Error::Failed(format!(
            "{device} has no setting {name}; it has {known}"
        )))
    }

    /// Encodes a new value in the type that the setting has now.
    fn change(&self, name: Word<'_>, value: Word<'_>) -> Result<Builder> {
        let wrong = |expected: &str| {
            let (name, value) = (Escaped(name), Escaped(value));
            Error::Usage(format!("{name} takes {expected}, not {value}"))
        };
        let setting = self.setting(name)?;
        let nest = Builder::default().string(abi::SETTING_NAME, name);
        match (setting, value) {
            (Setting::Switch(_), b"on") => Ok(nest.put(abi::SETTING_SWITCH, &[1])),
            (Setting::Switch(_), b"off") => Ok(nest.put(abi::SETTING_SWITCH, &[0])),
            (Setting::Switch(_), _) => Err(wrong("on or off")),
            (Setting::Number(_), _) => number(value)
                .map(|value: u32| nest.put(abi::SETTING_NUMBER, &value.to_ne_bytes()))
                .ok_or_else(|| wrong(&format!("a number from 0 to {}", u32::MAX))),
        }
    }
}

pub fn open() -> Result<Family> {
    Family::open(abi::GENL_NAME, abi::GENL_VERSION).map_err(|failure| match failure {
        Failure::Refused(libc::ENOENT, _) => Error::not_loaded("rrdma netlink family"),
        failure => failure.explain("find the rrdma netlink family"),
    })
}

pub fn naming(device: Word<'_>) -> Builder {
    Builder::default().string(abi::ATTR_DEV_NAME, device)
}

fn get_one(family: &mut Family, name: Word<'_>) -> Result<Device> {
    family
        .get(abi::CMD_DEV_GET, &naming(name))
        .and_then(|reply| Device::parse(&reply))
        .map_err(|failure| match failure {
            Failure::Refused(libc::ENODEV, _) => Error::no_device(Escaped(name)),
            failure => failure.explain(&format!("read the settings of {}", Escaped(name))),
        })
}

/// Fails unless there is such a device.
pub fn check_exists(family: &mut Family, name: Word<'_>) -> Result<()> {
    get_one(family, name).map(drop)
}

fn get_all(family: &mut Family) -> Result<Vec<Device>> {
    family
        .dump(abi::CMD_DEV_GET)
        .and_then(|replies| replies.iter().map(|reply| Device::parse(reply)).collect())
        .map_err(|failure| failure.explain("list the devices"))
}

pub fn names(family: &mut Family) -> Result<Vec<Vec<u8>>> {
    Ok(get_all(family)?
        .into_iter()
        .map(|device| device.name)
        .collect())
}

fn show(name: Option<Word<'_>>, style: Style) -> Result<()> {
    let mut family = open()?;
    let devices = match name {
        Some(name) => vec![get_one(&mut family, name)?],
        None => get_all(&mut family)?,
    };
    print(&match style {
        Style::Text => devices.iter().map(Device::line).collect(),
        Style::Json { pretty } => {
            Value::List(devices.iter().map(Device::json).collect()).json_line(pretty)
        }
    })
}

fn set(name: Word<'_>, changes: &[(Word<'_>, Word<'_>)]) -> Result<()> {
    let mut family = open()?;
    let device = get_one(&mut family, name)?;
    let mut request = naming(name);
    for (setting, value) in changes {
        request = request.nested(abi::ATTR_SETTING, &device.change(setting, value)?);
    }
    family
        .set(abi::CMD_DEV_SET, &request)
        .map_err(|failure| failure.explain(&format!("change {}", Escaped(name))))
}

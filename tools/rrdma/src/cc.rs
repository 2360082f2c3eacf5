// SPDX-License-Identifier: GPL-2.0

//! `rrdma cc`. The kernel describes the parameters, so a new one needs no change here.

use std::ffi::OsString;
use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use clap::{Args, Subcommand};

use crate::args::{self, number, Place, Word};
use crate::dev::{names, naming, open};
use crate::error::{print, Error, Result};
use crate::netlink::{Attributes, Builder, Failure, Family};
use crate::value::{name_of, until_nul, Escaped, Fields, Names, Style, Value};
use crate::{abi, complete};

/// Show and change congestion control
///
/// A setting is for a device, a port or one RC QP, and the narrowest applies, also to QPs in use.
/// Without a command, the parameters are shown, of which `algorithm` is one. `set` applies all its
/// changes or none, and needs CAP_NET_ADMIN. The VALUE `default` takes a setting back.
#[derive(Args)]
#[command(
    override_usage = "rrdma cc [show] [DEV[/PORT] [--qp N]]\n       \
        rrdma cc set DEV[/PORT] [--qp N] PARAMETER VALUE [PARAMETER VALUE]...",
    verbatim_doc_comment
)]
pub struct Cc {
    #[command(subcommand)]
    command: Option<Command>,
    #[arg(value_name = "DEV[/PORT]", value_parser = args::place(), hide = true)]
    place: Option<Place>,
    /// The RC QP of this number
    #[arg(long, value_name = "N", global = true, value_parser = args::bounded(0..=0xff_ffff_u32))]
    qp: Option<u32>,
}

#[derive(Subcommand)]
enum Command {
    /// List each parameter with its value, the scope that set it and the values that it takes
    Show {
        /// Only this device or port
        #[arg(value_name = "DEV[/PORT]", value_parser = args::place(), add = complete::devices())]
        place: Option<Place>,
    },
    /// Change parameters
    Set {
        /// The device or port
        #[arg(value_name = "DEV[/PORT]", value_parser = args::place(), add = complete::devices())]
        place: Place,
        /// Each parameter, and then one of the values that `show` lists, or `default`
        #[arg(
            value_name = "PARAMETER VALUE",
            required = true,
            allow_negative_numbers = true,
            add = complete::changes(&[
                ("algorithm", &["none", "dcqcn", "dip", "ldcp", "delay", "default"]),
                ("ecn", &["on", "off"]),
            ])
        )]
        changes: Vec<OsString>,
    },
}

impl Cc {
    pub fn run(self, style: Style) -> Result<()> {
        let Self { command, place, qp } = self;
        match command.unwrap_or(Command::Show { place }) {
            Command::Show { place: None } if qp.is_some() => {
                Err(Error::usage("--qp needs a device", "cc"))
            }
            Command::Show { place } => show(place.as_ref().map(|at| Target::new(at, qp)), style),
            Command::Set { place, changes } => {
                set(Target::new(&place, qp), &args::changes(&changes, "cc")?)
            }
        }
    }
}

const SCOPES: Names = &[
    (abi::SCOPE_DEFAULT as u64, "default"),
    (abi::SCOPE_DEVICE as u64, "device"),
    (abi::SCOPE_PORT as u64, "port"),
    (abi::SCOPE_QP as u64, "qp"),
];

/// What a parameter can be.
enum Kind {
    Switch,
    Choice(Vec<Vec<u8>>),
    Number(RangeInclusive<u32>, Vec<u8>),
}

impl Kind {
    fn value(&self, number: u32) -> Value {
        match self {
            Self::Switch => Value::Bool(number != 0),
            Self::Choice(options) => options
                .get(number as usize)
                .cloned()
                .map_or(Value::Null, Value::Text),
            Self::Number(..) => Value::Number(number.into()),
        }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switch => f.write_str("on or off"),
            Self::Choice(options) => write!(f, "one of {}", listed(options.iter())),
            Self::Number(range, unit) => {
                write!(f, "{} to {} {}", range.start(), range.end(), Escaped(unit))
            }
        }
    }
}

fn listed<'a>(words: impl Iterator<Item = &'a Vec<u8>>) -> String {
    let words: Vec<_> = words.map(|word| Escaped(word).to_string()).collect();
    words.join(", ")
}

struct Parameter {
    name: Vec<u8>,
    kind: Kind,
    value: Value,
    default: Value,
    scope: &'static str,
}

impl Parameter {
    /// Returns `None` for a type that only a newer kernel knows.
    fn parse(nest: &[u8]) -> std::result::Result<Option<Self>, Failure> {
        let nest = Attributes::parse(nest)?;
        let number = |kind| nest.fixed(kind).map(u32::from_ne_bytes);
        let (kind, value) = if nest.has(abi::SETTING_SWITCH) {
            (
                Kind::Switch,
                Value::Bool(nest.fixed(abi::SETTING_SWITCH)? != [0]),
            )
        } else if nest.has(abi::SETTING_CHOICE) {
            let options = nest
                .all(abi::SETTING_OPTION)
                .map(|option| until_nul(option).to_vec());
            let chosen = nest.string(abi::SETTING_CHOICE)?.to_vec();
            (Kind::Choice(options.collect()), Value::Text(chosen))
        } else if nest.has(abi::SETTING_NUMBER) {
            let range = number(abi::SETTING_MIN)?..=number(abi::SETTING_MAX)?;
            let unit = nest.string(abi::SETTING_UNIT)?.to_vec();
            (
                Kind::Number(range, unit),
                Value::Number(number(abi::SETTING_NUMBER)?.into()),
            )
        } else {
            return Ok(None);
        };
        let [scope] = nest.fixed(abi::SETTING_SCOPE)?;
        Ok(Some(Self {
            name: nest.string(abi::SETTING_NAME)?.to_vec(),
            default: kind.value(number(abi::SETTING_DEFAULT)?),
            scope: name_of(SCOPES, scope.into()).unwrap_or("unknown"),
            kind,
            value,
        }))
    }

    fn line(&self) -> String {
        let Self {
            kind,
            value,
            default,
            scope,
            ..
        } = self;
        let setting = format!("{} {value}", Escaped(&self.name));
        format!("    {setting:<28} {scope:<8} ({kind}; default {default})\n")
    }

    fn json(&self) -> Value {
        let mut fields: Fields = vec![
            ("value".into(), self.value.clone()),
            ("scope".into(), Value::word(self.scope)),
            ("default".into(), self.default.clone()),
        ];
        match &self.kind {
            Kind::Switch => {}
            Kind::Choice(options) => {
                let options = options.iter().cloned().map(Value::Text);
                fields.push(("options".into(), Value::List(options.collect())));
            }
            Kind::Number(range, unit) => fields.extend([
                ("unit".into(), Value::Text(unit.clone())),
                ("min".into(), Value::Number((*range.start()).into())),
                ("max".into(), Value::Number((*range.end()).into())),
            ]),
        }
        Value::Object(fields)
    }

    /// Encodes a new value.
    fn change(&self, value: Word<'_>) -> Result<Builder> {
        let nest = Builder::default().string(abi::SETTING_NAME, &self.name);
        match (&self.kind, value, number::<u32>(value)) {
            (_, b"default", _) => Ok(nest.put(abi::SETTING_UNSET, &[1])),
            (Kind::Switch, b"on" | b"off", _) => {
                Ok(nest.put(abi::SETTING_SWITCH, &[(value == b"on").into()]))
            }
            (Kind::Choice(options), ..) if options.iter().any(|option| option == value) => {
                Ok(nest.string(abi::SETTING_CHOICE, value))
            }
            (Kind::Number(range, _), _, Some(number)) if range.contains(&number) => {
                Ok(nest.put(abi::SETTING_NUMBER, &number.to_ne_bytes()))
            }
            (kind, ..) => {
                let (name, value) = (Escaped(&self.name), Escaped(value));
                Err(Error::Usage(format!("{name} takes {kind}, not {value}")))
            }
        }
    }
}

/// A QP, or else a port, or else a device.
#[derive(Clone, Copy)]
struct Target<'a> {
    device: Word<'a>,
    port: Option<u32>,
    qp: Option<u32>,
}

impl Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(self.device).fmt(f)?;
        self.port.map_or(Ok(()), |port| write!(f, "/{port}"))?;
        self.qp.map_or(Ok(()), |qp| write!(f, " qp {qp}"))
    }
}

impl<'a> Target<'a> {
    fn new(place: &'a Place, qp: Option<u32>) -> Self {
        Self {
            device: &place.device,
            port: place.port.map(u32::from),
            qp,
        }
    }

    fn attributes(&self) -> Builder {
        let numbers = [(abi::ATTR_PORT, self.port), (abi::ATTR_QPN, self.qp)];
        numbers.into_iter().fold(
            naming(self.device),
            |request, (kind, number)| match number {
                Some(number) => request.put(kind, &number.to_ne_bytes()),
                None => request,
            },
        )
    }

    fn get(&self, family: &mut Family) -> std::result::Result<Vec<Parameter>, Failure> {
        let reply = family.get(abi::CMD_CC_GET, &self.attributes())?;
        let reply = Attributes::parse(&reply)?;
        let parameters = reply.all(abi::ATTR_SETTING).map(Parameter::parse);
        parameters
            .filter_map(std::result::Result::transpose)
            .collect()
    }

    fn explain(&self, failure: Failure) -> Error {
        match failure {
            Failure::Refused(libc::ENODEV, _) => Error::no_device(Escaped(self.device)),
            failure => failure.explain(&format!("read the congestion control of {self}")),
        }
    }

    fn json(&self, parameters: &[Parameter]) -> Value {
        let number = |number: Option<u32>| number.map_or(Value::Null, |n| Value::Number(n.into()));
        let field = |parameter: &Parameter| {
            (
                String::from_utf8_lossy(&parameter.name).into_owned().into(),
                parameter.json(),
            )
        };
        Value::Object(vec![
            ("ifname".into(), Value::Text(self.device.to_vec())),
            ("port".into(), number(self.port)),
            ("lqpn".into(), number(self.qp)),
            (
                "parameters".into(),
                Value::Object(parameters.iter().map(field).collect()),
            ),
        ])
    }
}

fn show(target: Option<Target<'_>>, style: Style) -> Result<()> {
    let mut family = open()?;
    let devices = match target {
        Some(_) => Vec::new(),
        None => names(&mut family)?,
    };
    let whole = devices.iter().map(|device| Target {
        device,
        port: None,
        qp: None,
    });
    let (mut text, mut json) = (String::new(), Vec::new());
    for each in whole.chain(target) {
        match each.get(&mut family) {
            Ok(parameters) => {
                text += &format!("{each}:\n");
                text.extend(parameters.iter().map(Parameter::line));
                json.push(each.json(&parameters));
            }
            Err(Failure::Refused(libc::EOPNOTSUPP | libc::ENODEV, _)) if target.is_none() => {}
            Err(failure) => return Err(each.explain(failure)),
        }
    }
    print(&match style {
        Style::Text => text,
        Style::Json { pretty } => Value::List(json).json_line(pretty),
    })
}

fn set(target: Target<'_>, changes: &[(Word<'_>, Word<'_>)]) -> Result<()> {
    let mut family = open()?;
    let parameters = target
        .get(&mut family)
        .map_err(|failure| target.explain(failure))?;
    let mut request = target.attributes();
    for (name, value) in changes {
        let Some(parameter) = parameters.iter().find(|known| known.name == *name) else {
            let (name, known) = (
                Escaped(name),
                listed(parameters.iter().map(|known| &known.name)),
            );
            return Err(Error::Failed(format!(
                "{target} has no parameter {name}; it has {known}"
            )));
        };
        request = request.nested(abi::ATTR_SETTING, &parameter.change(value)?);
    }
    family
        .set(abi::CMD_CC_SET, &request)
        .map_err(|failure| failure.explain(&format!("change {target}")))
}

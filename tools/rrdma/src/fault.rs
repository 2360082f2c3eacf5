// SPDX-License-Identifier: GPL-2.0

//! `rrdma fault`. The kernel knows which faults there are, and checks each rule.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use clap::{Args, Subcommand};
use nix::errno::Errno;

use crate::args::{self, number, Word};
use crate::error::{print, Error, Result};
use crate::netlink::{Attributes, Builder, Failure};
use crate::value::{Escaped, Fields, Pairs, Style, Value};
use crate::{abi, complete, dev};

/// The words that can follow a fault.
const OPTIONS: [(&str, u16); 6] = [
    ("errno", abi::ATTR_FAULT_ERRNO),
    ("after", abi::ATTR_FAULT_AFTER),
    ("every", abi::ATTR_FAULT_EVERY),
    ("times", abi::ATTR_FAULT_TIMES),
    ("pid", abi::ATTR_PID),
    ("qp", abi::ATTR_QPN),
];

/// Make verbs fail, work complete in error, QPs break or packets get lost
///
///   fail VERB        reg_mr, create_qp, modify_qp or another, without its ibv_
///   complete STATUS  rem_access_err, retry_exc_err or another, for a send
///   event EVENT      qp_fatal, qp_req_err or qp_access_err
///   drop PACKET      cm_req, cm_rep or another CM message; send_only,
///                    acknowledge, read_request or another opcode; or any
///
/// A rule lets `after` occasions pass, and then strikes `times` times: once unless
/// given, and for ever with 0. All of this needs CAP_NET_ADMIN.
#[derive(Args)]
#[command(
    override_usage = "rrdma fault [show] [DEV]\n       rrdma fault add DEV KIND WHAT [errno NAME] [after N] [every N] [times N] [pid P] [qp N]\n       rrdma fault clear [DEV]",
    verbatim_doc_comment
)]
pub struct Fault {
    #[command(subcommand)]
    command: Option<Command>,
    #[arg(value_name = "DEV", value_parser = args::device(), hide = true)]
    device: Option<OsString>,
}

#[derive(Subcommand)]
enum Command {
    /// List the rules, and how often each has struck
    Show {
        /// Only this device's
        #[arg(value_name = "DEV", value_parser = args::device(), add = complete::devices())]
        device: Option<OsString>,
    },
    /// Add a rule
    Add {
        /// The device
        #[arg(value_name = "DEV", value_parser = args::device(), add = complete::devices())]
        device: OsString,
        /// The kind of fault
        #[arg(value_parser = ["fail", "complete", "event", "drop"])]
        kind: String,
        /// The verb, the status, the event or the packet
        what: String,
        /// errno, after, every, times, pid or qp, each with its value
        #[arg(value_name = "NAME VALUE", allow_negative_numbers = true)]
        options: Vec<OsString>,
    },
    /// Remove rules
    Clear {
        /// Only this device's
        #[arg(value_name = "DEV", value_parser = args::device(), add = complete::devices())]
        device: Option<OsString>,
    },
}

impl Fault {
    pub fn run(self, style: Style) -> Result<()> {
        let device = self.device;
        match self.command.unwrap_or(Command::Show { device }) {
            Command::Show { device } => show(device.as_deref().map(OsStrExt::as_bytes), style),
            Command::Clear { device } => clear(device.as_deref().map(OsStrExt::as_bytes)),
            Command::Add {
                device,
                kind,
                what,
                options,
            } => {
                // No fault has so long a name, and an attribute has a limit.
                let what: Vec<_> = what.to_lowercase().bytes().take(abi::NAME_LEN).collect();
                let rule = dev::naming(device.as_bytes())
                    .string(abi::ATTR_FAULT_KIND, kind.as_bytes())
                    .string(abi::ATTR_FAULT_WHAT, &what);
                let options = args::changes(&options, "fault")?;
                let rule = options.into_iter().try_fold(rule, with_option)?;
                let added = dev::open()?.set(abi::CMD_FAULT_ADD, &rule);
                added.map_err(|failure| failure.explain("add the rule"))
            }
        }
    }
}

fn errno_name(errno: u32) -> String {
    match Errno::from_raw(errno as i32) {
        Errno::UnknownErrno => errno.to_string(),
        known => format!("{known:?}"),
    }
}

fn with_option(rule: Builder, (name, value): (Word<'_>, Word<'_>)) -> Result<Builder> {
    let wrong = |problem: String| Error::usage(problem, "fault");
    let option = OPTIONS.iter().find(|(known, _)| known.as_bytes() == name);
    let &(name, kind) = option.ok_or_else(|| wrong(format!("a rule has no {}", Escaped(name))))?;
    let named = || (1..512).find(|&it| errno_name(it).as_bytes().eq_ignore_ascii_case(value));
    let parsed = number(value).or_else(|| (kind == abi::ATTR_FAULT_ERRNO).then(named)?);
    let parsed: u32 =
        parsed.ok_or_else(|| wrong(format!("{name} cannot be {}", Escaped(value))))?;
    Ok(rule.put(kind, &parsed.to_ne_bytes()))
}

struct Rule {
    id: u32,
    device: Vec<u8>,
    kind: Vec<u8>,
    what: Vec<u8>,
    rest: Fields,
}

impl Rule {
    fn parse(reply: &[u8]) -> std::result::Result<Self, Failure> {
        let (reply, mut rest) = (Attributes::parse(reply)?, Fields::new());
        for (name, kind) in OPTIONS {
            rest.extend(reply.number(kind)?.map(|value| match kind {
                abi::ATTR_FAULT_ERRNO => (name.into(), Value::word(errno_name(value))),
                _ => (name.into(), Value::Number(value.into())),
            }));
        }
        let struck = u64::from_ne_bytes(reply.fixed(abi::ATTR_COUNT)?);
        rest.push(("struck".into(), Value::Number(struck)));
        Ok(Self {
            id: u32::from_ne_bytes(reply.fixed(abi::ATTR_FAULT_ID)?),
            device: reply.string(abi::ATTR_DEV_NAME)?.into(),
            kind: reply.string(abi::ATTR_FAULT_KIND)?.into(),
            what: reply.string(abi::ATTR_FAULT_WHAT)?.into(),
            rest,
        })
    }

    fn line(self) -> String {
        let [device, kind, what] = [&self.device, &self.kind, &self.what].map(|it| Escaped(it));
        format!(
            "{}: {device}: {kind} {what}{}\n",
            self.id,
            Pairs(&self.rest)
        )
    }

    fn json(self) -> Value {
        let head = [
            ("id".into(), Value::Number(self.id.into())),
            ("dev".into(), Value::Text(self.device)),
            ("kind".into(), Value::Text(self.kind)),
            ("what".into(), Value::Text(self.what)),
        ];
        Value::Object(head.into_iter().chain(self.rest).collect())
    }
}

fn show(device: Option<Word<'_>>, style: Style) -> Result<()> {
    let mut family = dev::open()?;
    if let Some(name) = device {
        dev::check_exists(&mut family, name)?;
    }
    let rules: Vec<_> = family
        .dump(abi::CMD_FAULT_GET)
        .and_then(|replies| replies.iter().map(|reply| Rule::parse(reply)).collect())
        .map_err(|failure| failure.explain("list the rules"))?;
    let rules = rules
        .into_iter()
        .filter(|rule| device.is_none_or(|name| name == rule.device));
    print(&match style {
        Style::Text => rules.map(Rule::line).collect(),
        Style::Json { pretty } => Value::List(rules.map(Rule::json).collect()).json_line(pretty),
    })
}

fn clear(device: Option<Word<'_>>) -> Result<()> {
    let mut family = dev::open()?;
    let names = match device {
        Some(name) => vec![name.to_vec()],
        None => dev::names(&mut family)?,
    };
    names.iter().try_for_each(|name| {
        let cleared = family.set(abi::CMD_FAULT_CLEAR, &dev::naming(name));
        cleared.map_err(|failure| failure.explain(&format!("clear the rules of {}", Escaped(name))))
    })
}

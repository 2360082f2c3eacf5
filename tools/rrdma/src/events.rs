// SPDX-License-Identifier: GPL-2.0

//! `rrdma events`. The kernel has the texts, so a new reason needs no change here.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::thread::sleep;
use std::time::Duration;

use clap::Args;

use crate::error::{print, Result};
use crate::netlink::{Attributes, Failure, Family};
use crate::value::{local_time, Escaped, Printable, Style, Value};
use crate::{abi, args, complete, dev};

/// How often `--follow` looks. The kernel wakes nobody, so that a flood costs it no more for being watched.
const PERIOD: Duration = Duration::from_millis(200);

/// Say why verbs were refused, work failed or packets were dropped
///
/// The kernel always keeps the recent events. You see those of your own user, and
/// with CAP_NET_ADMIN all. A failed completion has the code of its reason in vendor_err.
#[derive(Args)]
#[command(override_usage = "rrdma events [DEV] [--follow]", verbatim_doc_comment)]
pub struct Events {
    /// Only this device
    #[arg(value_name = "DEV", value_parser = args::device(), add = complete::devices())]
    device: Option<OsString>,
    /// Go on, and show each new event or repeat
    #[arg(short, long)]
    follow: bool,
}

impl Events {
    pub fn run(self, style: Style) -> Result<()> {
        let (mut family, mut seen) = (dev::open()?, Seen::default());
        let wanted = self.device.as_deref().map(OsStrExt::as_bytes);
        if let Some(name) = wanted {
            dev::check_exists(&mut family, name)?;
        }
        loop {
            let (events, lost) = read(&mut family).map_err(|it| it.explain("read the events"))?;
            let (missed, mut news) = seen.update(events, lost);
            news.retain(|event| wanted.is_none() || event.device.as_deref() == wanted);
            let loss = (missed != 0).then(|| render_loss(missed, style));
            let lines = news.iter().map(|event| event.render(style));
            print(&loss.into_iter().chain(lines).collect::<String>())?;
            if !self.follow {
                return Ok(());
            }
            sleep(PERIOD);
        }
    }
}

#[derive(Default)]
struct Event {
    id: u64,
    time_ns: u64,
    count: u64,
    device: Option<Vec<u8>>,
    qpn: Option<u32>,
    pid: Option<u32>,
    code: u32,
    reason: Vec<u8>,
    text: Vec<u8>,
}

/// Returns the events, and how many have made way for others.
fn read(family: &mut Family) -> std::result::Result<(Vec<Event>, u64), Failure> {
    let (mut events, mut lost) = (Vec::new(), 0);
    for reply in family.dump(abi::CMD_EVENT_GET)? {
        let reply = Attributes::parse(&reply)?;
        let wide = |kind| reply.fixed(kind).map(u64::from_ne_bytes);
        if reply.has(abi::ATTR_LOST) {
            lost = wide(abi::ATTR_LOST)?;
            continue;
        }
        events.push(Event {
            id: wide(abi::ATTR_EVENT_ID)?,
            time_ns: wide(abi::ATTR_TIME_NS)?,
            count: wide(abi::ATTR_COUNT)?,
            device: reply.string(abi::ATTR_DEV_NAME).ok().map(Vec::from),
            qpn: reply.number(abi::ATTR_QPN)?,
            pid: reply.number(abi::ATTR_PID)?,
            code: u32::from_ne_bytes(reply.fixed(abi::ATTR_CODE)?),
            reason: reply.string(abi::ATTR_REASON)?.into(),
            text: reply.string(abi::ATTR_TEXT)?.into(),
        });
    }
    Ok((events, lost))
}

impl Event {
    fn render(&self, style: Style) -> String {
        match style {
            Style::Text => self.line(),
            Style::Json { pretty } => self.json().json_line(pretty),
        }
    }

    fn line(&self) -> String {
        let parts = [
            Some(local_time(self.time_ns).to_string()),
            self.device.as_ref().map(|name| Escaped(name).to_string()),
            self.pid.map(|pid| format!("pid {pid}")),
            self.qpn.map(|qpn| format!("qp {qpn}")),
            Some(format!("{}({}):", Escaped(&self.reason), self.code)),
            Some(Printable(&self.text, &[]).to_string()),
            (self.count > 1).then(|| format!("[{} times]", self.count)),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ") + "\n"
    }

    fn json(&self) -> Value {
        let number = |it: Option<u32>| it.map_or(Value::Null, |it| Value::Number(it.into()));
        Value::Object(vec![
            ("time_ns".into(), Value::Number(self.time_ns)),
            (
                "dev".into(),
                self.device.clone().map_or(Value::Null, Value::Text),
            ),
            ("qpn".into(), number(self.qpn)),
            ("pid".into(), number(self.pid)),
            ("reason".into(), Value::Text(self.reason.clone())),
            ("code".into(), Value::Number(self.code.into())),
            ("text".into(), Value::Text(self.text.clone())),
            ("count".into(), Value::Number(self.count)),
        ])
    }
}

fn render_loss(lost: u64, style: Style) -> String {
    match style {
        Style::Text => format!("{lost} lost: the record was full\n"),
        Style::Json { pretty } => {
            Value::Object(vec![("lost".into(), Value::Number(lost))]).json_line(pretty)
        }
    }
}

/// What the earlier dumps have shown.
#[derive(Default)]
struct Seen {
    /// The count of each event in the latest.
    counts: HashMap<u64, u64>,
    /// How much of the kernel's loss has been shown, as events or as a loss.
    accounted: u64,
}

impl Seen {
    /// Returns how many events have come and gone unseen, and what is new, in order of time. The
    /// count of a repeated event is that of its new repeats.
    fn update(&mut self, mut events: Vec<Event>, lost: u64) -> (u64, Vec<Event>) {
        let counts = events.iter().map(|event| (event.id, event.count)).collect();
        let mut old = std::mem::replace(&mut self.counts, counts);
        events.retain_mut(|event| {
            event.count = event
                .count
                .saturating_sub(old.remove(&event.id).unwrap_or(0));
            event.count != 0
        });
        events.sort_by_key(|event| event.time_ns);
        self.accounted = old.into_values().fold(self.accounted, u64::saturating_add);
        let missed = lost.saturating_sub(self.accounted);
        self.accounted += missed;
        (missed, events)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_follower_is_shown_each_repeat_and_each_loss_once() {
        let mut seen = Seen::default();
        let mut update = |dump: &[(u64, u64)], lost| {
            let event = |&(id, count)| Event {
                id,
                count,
                ..Event::default()
            };
            let (missed, news) = seen.update(dump.iter().map(event).collect(), lost);
            (missed, news.iter().map(|it| (it.id, it.count)).collect())
        };
        assert_eq!(update(&[(5, 2), (6, 1)], 4), (4, vec![(5, 2), (6, 1)]));
        assert_eq!(update(&[(5, 2), (6, 4)], 4), (0, vec![(6, 3)]));
        // 5 has gone after it was shown, and 7 before.
        assert_eq!(update(&[(6, 4), (8, 1)], 7), (1, vec![(8, 1)]));
        assert_eq!(update(&[(6, 4), (8, 1)], 7), (0, vec![]));
    }
}

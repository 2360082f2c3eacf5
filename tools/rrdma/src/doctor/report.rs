// SPDX-License-Identifier: GPL-2.0

//! What the checks have found, as lines or as JSON.

use std::fmt::{self, Display};

use super::sysfs::Port;
use crate::error::{print, Error, Result};
use crate::value::{Printable, Style, Value};

/// What a check has seen and, unless that is fine, what to change.
pub enum Verdict {
    Ok(String),
    /// Some programs will fail, or the check could not tell.
    Warning(String, String),
    Problem(String, String),
}

impl Verdict {
    fn parts(&self) -> (&'static str, &str, Option<&str>) {
        match self {
            Self::Ok(text) => ("ok", text, None),
            Self::Warning(text, advice) => ("warning", text, Some(advice)),
            Self::Problem(text, advice) => ("problem", text, Some(advice)),
        }
    }

    pub fn is_problem(&self) -> bool {
        matches!(self, Self::Problem(..))
    }
}

/// Shows a name from outside as one word that is safe for a terminal, and for the shell that a
/// piece of advice is pasted into.
pub struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let printable = Printable(self.0, &[]).to_string();
        f.write_str(&shlex::try_quote(&printable).expect("a NUL has been escaped"))
    }
}

struct Finding {
    check: &'static str,
    /// A device, and the number of its port.
    place: Option<(Vec<u8>, u8)>,
    verdict: Verdict,
}

impl Finding {
    fn lines(&self) -> String {
        let (status, text, advice) = self.verdict.parts();
        let place = self
            .place
            .as_ref()
            .map(|(device, port)| format!("{}/{port} ", Quoted(device)));
        let first = format!(
            "{status:8} {}{}: {text}\n",
            place.unwrap_or_default(),
            self.check
        );
        match advice {
            Some(advice) => format!("{first}{:8} -> {advice}\n", ""),
            None => first,
        }
    }

    fn json(&self) -> Value {
        let (status, text, advice) = self.verdict.parts();
        let (device, port) = match &self.place {
            Some((device, port)) => (Value::Text(device.clone()), Value::Number((*port).into())),
            None => (Value::Null, Value::Null),
        };
        let sentence = |text: &str| Value::word(text.to_owned());
        Value::Object(vec![
            ("check".into(), Value::word(self.check)),
            ("status".into(), Value::word(status)),
            ("dev".into(), device),
            ("port".into(), port),
            ("text".into(), sentence(text)),
            ("advice".into(), advice.map_or(Value::Null, sentence)),
        ])
    }
}

#[derive(Default)]
pub struct Report(Vec<Finding>);

impl Report {
    pub fn add(&mut self, check: &'static str, verdict: Verdict) {
        self.0.push(Finding {
            check,
            place: None,
            verdict,
        });
    }

    /// Returns whether later checks can build on this one.
    pub fn add_for(&mut self, port: &Port, check: &'static str, verdict: Verdict) -> bool {
        let is_sound = !verdict.is_problem();
        let place = Some((port.device.clone(), port.number));
        self.0.push(Finding {
            check,
            place,
            verdict,
        });
        is_sound
    }

    /// Prints the findings. Fails if one is a problem, even if nobody reads them.
    pub fn finish(self, style: Style) -> Result<()> {
        let printed = print(&match style {
            Style::Text => self.0.iter().map(Finding::lines).collect(),
            Style::Json { pretty } => {
                Value::List(self.0.iter().map(Finding::json).collect()).json_line(pretty)
            }
        });
        let problems = self.0.iter().filter(|found| found.verdict.is_problem());
        match problems.count() {
            0 => printed,
            1 => Err(Error::Failed("found 1 problem".into())),
            count => Err(Error::Failed(format!("found {count} problems"))),
        }
    }
}

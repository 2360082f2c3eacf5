// SPDX-License-Identifier: GPL-2.0

//! The top of the command line, and the habits of iproute2 that clap lacks. Those apply to every
//! object, so an object's module only declares its arguments.

use std::ffi::{OsStr, OsString};

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser};

use crate::error::{Error, Result};
use crate::value::{Escaped, Printable, Style, Value};
use crate::{man, Object};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

const HELP_TEMPLATE: &str = "{usage-heading} {usage}\n\n{about}\n\n{all-args}{after-help}";

/// Settings, congestion control and MAD snooping for the RDMA stack in Rust
///
/// rrdma does what rdma(8) cannot; links and resources stay with that. Objects and commands may be
/// cut to a unique prefix, and `help` works at each level. -j, -p, -V and -h go anywhere on the
/// line. Anyone may show; setting and snooping need CAP_NET_ADMIN.
#[derive(Parser)]
#[command(
    bin_name = "rrdma",
    override_usage = "rrdma [OPTIONS] OBJECT { COMMAND | help }",
    subcommand_help_heading = "Objects",
    infer_subcommands = true,
    disable_help_subcommand = true,
    verbatim_doc_comment
)]
struct Cli {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    object: Object,
}

// In help, these come after the options of a command.
#[derive(Args)]
#[command(next_display_order = 100)]
struct Options {
    /// Print JSON
    #[arg(short, long, global = true, overrides_with = "json")]
    json: bool,
    /// Indent the JSON
    #[arg(short, long, global = true, overrides_with = "pretty")]
    pretty: bool,
    /// Print the version
    #[arg(short = 'V', long, global = true, overrides_with = "version")]
    version: bool,
    /// Print the man page
    #[arg(long, hide = true)]
    man_page: bool,
}

pub enum Request {
    Print(String),
    Run(Object, Style),
}

pub fn command() -> Command {
    fn with_help(command: Command) -> Command {
        let command = command.help_template(HELP_TEMPLATE);
        if !command.has_subcommands() {
            return command;
        }
        // clap's own `help` takes no prefixes.
        let help = Command::new("help").arg(Arg::new("topic").num_args(1..));
        command
            .arg_required_else_help(false)
            .mut_subcommands(with_help)
            .subcommand(help.hide(true))
    }
    with_help(Cli::command())
}

pub fn parse(words: impl Iterator<Item = OsString>) -> Result<Request> {
    let words = double_dashes(words);
    // A line that asks for the version or for help need not be complete.
    let partial = match command().ignore_errors(true).try_get_matches_from(&words) {
        Ok(matches) => matches,
        Err(help) => return Ok(Request::Print(help.to_string())),
    };
    let mut root = command();
    root.build();
    let level = Level::reached(&root, &partial)?;
    let options = Options::from_arg_matches(&partial).map_err(|error| level.explain(&error))?;
    let pretty = options.pretty;
    let json = options.json.then_some(Style::Json { pretty });
    let style = json.unwrap_or(Style::Text);

    Ok(if options.version {
        Request::Print(version(style))
    } else if options.man_page {
        Request::Print(man::page(&root))
    } else if let Some(topic) = level.help_topic() {
        Request::Print(topic.clone().render_long_help().to_string())
    } else {
        let matches = command().try_get_matches_from(&words);
        let cli = matches.and_then(|matches| Cli::from_arg_matches(&matches));
        Request::Run(cli.map_err(|error| level.explain(&error))?.object, style)
    })
}

/// Respells iproute2's `-json`, which clap would take for four short options.
fn double_dashes(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut line: Vec<OsString> = Vec::new();
    for word in words {
        // The name of a file may be any word.
        let literal = line.iter().any(|earlier| earlier == "--")
            || line.last().is_some_and(|w| w == "-w" || w == "--write");
        line.push(match word.to_str() {
            Some(name @ ("-json" | "-pretty" | "-help")) if !literal => format!("-{name}").into(),
            _ => word,
        });
    }
    line
}

fn version(style: Style) -> String {
    match style {
        Style::Text => format!("rrdma {VERSION}\n"),
        Style::Json { pretty } => {
            Value::Object(vec![("version".into(), Value::word(VERSION))]).json_line(pretty)
        }
    }
}

/// How far a line leads into the tree of commands.
struct Level<'a> {
    command: &'a Command,
    matches: &'a ArgMatches,
    /// The name of the object, or nothing at the top.
    object: &'a str,
}

impl<'a> Level<'a> {
    /// An object whose command may be left out takes a device in its place. This refuses such a
    /// word if it is an ambiguous prefix, or if a command follows after all.
    fn reached(command: &'a Command, matches: &'a ArgMatches) -> Result<Self> {
        let mut level = Self {
            command,
            matches,
            object: "",
        };
        loop {
            let word = level.words().next();
            if let Some(problem) = word.and_then(|word| level.ambiguity(&word.to_string_lossy())) {
                return Err(Error::usage(problem, level.object));
            }
            let Some((name, matches)) = level.matches.subcommand() else {
                return Ok(level);
            };
            if name == "help" {
                return Ok(level);
            }
            if word.is_some() {
                return Err(Error::usage(
                    format!("unexpected word {name}"),
                    level.object,
                ));
            }
            level.command = level.command.find_subcommand(name).expect("clap found it");
            level.matches = matches;
            if level.object.is_empty() {
                level.object = name;
            }
        }
    }

    /// Returns the positional arguments.
    fn words(&self) -> impl Iterator<Item = &'a OsStr> {
        let matches = self.matches;
        let given = |arg: &Arg| matches.get_raw(arg.get_id().as_str());
        self.command.get_positionals().filter_map(given).flatten()
    }

    fn ambiguity(&self, word: &str) -> Option<String> {
        let mut names = abbreviated(self.command, word).map(Command::get_name);
        let (one, other) = (names.next()?, names.next()?);
        (!word.is_empty()).then(|| format!("{word} could be {one} or {other}"))
    }

    /// Returns the command that `help` asks about, if the line has that word.
    fn help_topic(&self) -> Option<&'a Command> {
        let Some(("help", help)) = self.matches.subcommand() else {
            return self.words().eq(["help"]).then_some(self.command);
        };
        let topic = help.get_many::<String>("topic").into_iter().flatten();
        Some(topic.fold(self.command, |command, word| {
            abbreviated(command, word).next().unwrap_or(command)
        }))
    }

    /// Makes one line of clap's error, which may quote any bytes of the command line.
    fn explain(&self, error: &clap::Error) -> Error {
        let problem = match (error.kind(), error.get(ContextKind::InvalidSubcommand)) {
            (ErrorKind::InvalidSubcommand, Some(word)) => {
                let word = word.to_string();
                let shown = Escaped(word.as_bytes());
                self.ambiguity(&word).unwrap_or(match self.object {
                    "" => format!("there is no object {shown}"),
                    _ if self.words().next().is_some() => format!("unexpected word {shown}"),
                    _ => format!("there is no command {shown}"),
                })
            }
            _ => {
                let text = error.to_string();
                let lines = text.trim_start_matches("error: ").lines().map(str::trim);
                let cause: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                Printable(cause.join(" ").as_bytes(), &[]).to_string()
            }
        };
        Error::usage(problem, self.object)
    }
}

/// Returns the subcommands whose names start with `word`.
fn abbreviated<'a: 'w, 'w>(
    command: &'a Command,
    word: &'w str,
) -> impl Iterator<Item = &'a Command> + 'w {
    let subcommands = command.get_subcommands();
    subcommands.filter(move |found| found.get_name().starts_with(word))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_declarations_are_consistent() {
        super::command().debug_assert();
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The top of the command line, and the habits of iproute2 that clap lacks. Those apply to every
//! object, so an object's module only declares its arguments.

use std::ffi::{OsStr, OsString};

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser};

use crate::error::{Error, Result};
use crate::value::{Escaped, Printable, Style, Value};
use crate::{man, Object};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const HELP_TEMPLATE: &str = "{usage-heading} {usage}\n\n{about}\n\n{all-args}{after-help}";

/// Settings, events, faults, set-up checks, MAD snooping and simulated subnets for the RDMA stack in Rust
///
/// rrdma does what rdma(8) cannot; links and resources stay with that. Objects and commands may be
/// cut to a unique prefix, d is dev, and `help` works at each level. Options go anywhere on the
/// line. Changing anything, showing faults and snooping need CAP_NET_ADMIN.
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
    let words = rearranged(words);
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

/// Puts a line as clap wants it. An option may stand anywhere, so those with a value, which belong
/// to one command, move behind the commands. And iproute2's `-json` would be four short options.
fn rearranged(mut words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let root = command();
    let (mut line, mut options) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        if text == "--" {
            options.push(word);
            break;
        } else if matches!(&*text, "-json" | "-pretty" | "-help") {
            line.push(format!("-{text}").into());
        } else if let Some(is_next) = value_place(&root, &text) {
            options.push(word);
            options.extend(words.by_ref().take(is_next.into()));
        } else {
            line.push(word);
        }
    }
    line.into_iter().chain(options).chain(words).collect()
}

/// If `word` has an option of any command that takes a value: whether that is the next word.
fn value_place(command: &Command, word: &str) -> Option<bool> {
    let mut options = command
        .get_arguments()
        .filter(|option| option.get_action().takes_values());
    let own = options.find_map(|option| match word.strip_prefix("--") {
        Some(long) => {
            let rest = long.strip_prefix(option.get_long()?)?;
            (rest.is_empty() || rest.starts_with('=')).then_some(rest.is_empty())
        }
        None => {
            let cluster = word
                .strip_prefix('-')?
                .trim_start_matches(['j', 'p', 'V', 'h']);
            Some(cluster.strip_prefix(option.get_short()?)?.is_empty())
        }
    });
    own.or_else(|| {
        command
            .get_subcommands()
            .find_map(|below| value_place(below, word))
    })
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

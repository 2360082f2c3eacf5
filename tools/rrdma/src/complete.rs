// SPDX-License-Identifier: GPL-2.0

//! Completion. The script only calls the command back, which can therefore offer devices.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::{env, fs};

use clap_complete::engine::{ArgValueCompleter, PathCompleter, ValueCompleter};
use clap_complete::env::{Bash, Shells};
use clap_complete::{CompleteEnv, CompletionCandidate};

/// With `RRDMA_COMPLETE=bash`, prints the script or answers it, and exits.
pub fn serve() {
    CompleteEnv::with_factory(crate::cli::command)
        .var("RRDMA_COMPLETE")
        .shells(Shells(&[&Bash]))
        .completer("rrdma")
        .complete();
}

pub fn devices() -> ArgValueCompleter {
    ArgValueCompleter::new(|start: &OsStr| {
        let entries = fs::read_dir("/sys/class/infiniband").into_iter().flatten();
        let mut names: Vec<_> = entries.flatten().map(|entry| entry.file_name()).collect();
        names.sort();
        offer(names, start)
    })
}

pub fn files() -> ArgValueCompleter {
    ArgValueCompleter::new(|start: &OsStr| {
        let paths = PathCompleter::any().complete(start);
        offer(paths.iter().map(CompletionCandidate::get_value), start)
    })
}

/// Offers names that may be typed in any case.
pub fn names(names: fn() -> Vec<&'static str>) -> ArgValueCompleter {
    ArgValueCompleter::new(move |start: &OsStr| {
        let start = start.to_string_lossy().to_lowercase();
        let fits = |name: &&str| name.to_lowercase().starts_with(&start);
        offer(names().into_iter().filter(fits), OsStr::new(""))
    })
}

/// Offers the values of a setting after its name, and otherwise the names.
pub fn changes(settings: &'static [(&str, &[&str])]) -> ArgValueCompleter {
    ArgValueCompleter::new(move |start: &OsStr| {
        // A completer is given only its own word, but the script passes the whole line.
        let before = env::args_os().rev().skip_while(|word| word != start).nth(1);
        let before = before.unwrap_or_default();
        match settings.iter().find(|&&(name, _)| before == name) {
            Some(&(_, values)) => offer(values, start),
            None => offer(settings.iter().map(|(name, _)| name), start),
        }
    })
}

/// Returns the words that begin with `start`. They are quoted, because bash puts them on the line
/// as they are. The script splits them at a control character, so words with one are left out.
fn offer(
    words: impl IntoIterator<Item = impl AsRef<OsStr>>,
    start: &OsStr,
) -> Vec<CompletionCandidate> {
    let quoted = words.into_iter().filter_map(|word| {
        let word = word.as_ref().to_str()?;
        let fits =
            word.as_bytes().starts_with(start.as_bytes()) && !word.contains(char::is_control);
        let quoted = shlex::try_quote(word).ok().filter(|_| fits)?;
        Some(CompletionCandidate::new(&*quoted))
    });
    quoted.collect()
}

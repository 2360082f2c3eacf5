// SPDX-License-Identifier: GPL-2.0

//! How a command fails, and output that does not panic when its reader has left.

use std::fmt::Display;
use std::io::{self, Write};

/// Why a command ended early. A message is one line, with the cause and what to do about it.
#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    /// The command line is wrong.
    Usage(String),
    /// The command could not be carried out.
    Failed(String),
    /// Nobody reads the output any more, as after `| head`. That deserves no message.
    OutputClosed,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Points to the help of `object`, or to the top one if that is empty.
    pub fn usage(problem: impl Display, object: &str) -> Self {
        let space = if object.is_empty() { "" } else { " " };
        Self::Usage(format!("{problem}; see `rrdma {object}{space}help`"))
    }

    /// `missing` is what the module would have provided.
    pub fn not_loaded(missing: &str) -> Self {
        Self::Failed(format!(
            "rrdma_core is not loaded (there is no {missing}); \
             unload ib_core if it is loaded, then run `modprobe rrdma_core`"
        ))
    }

    pub fn no_device(name: impl Display) -> Self {
        Self::Failed(format!("there is no device {name}; `rrdma dev` lists them"))
    }

    pub fn reading(name: impl Display, error: &io::Error) -> Self {
        Self::Failed(format!("cannot read {name}: {error}"))
    }

    pub fn writing(name: impl Display, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::OutputClosed,
            _ => Self::Failed(format!("cannot write to {name}: {error}")),
        }
    }
}

/// Writes to standard output, and flushes it.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())
        .and_then(|()| out.flush())
        .map_err(|error| Error::writing("standard output", &error))
}

/// Writes a line to standard error in one piece, so that whoever waits for it never sees half.
pub fn note(line: impl Display) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

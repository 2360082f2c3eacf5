// SPDX-License-Identifier: GPL-2.0

//! Why a file is refused.

use std::fmt::{self, Display};

use crate::plan::MAX_LIDS;

/// What is wrong with a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The line, from 1, unless the fault is in the file as a whole.
    pub line: Option<usize>,
    /// One line that is safe for a terminal.
    pub cause: String,
}

/// A result whose error is a cause that has no line yet.
pub(crate) type Checked<T> = Result<T, String>;

impl Error {
    pub(crate) fn at(line: usize, cause: impl Into<String>) -> Self {
        Self {
            line: Some(line),
            cause: cause.into(),
        }
    }

    pub(crate) fn of_file(cause: impl Into<String>) -> Self {
        Self {
            line: None,
            cause: cause.into(),
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Error {}

pub(crate) fn too_many_lids() -> String {
    format!(
        "a subnet has only {MAX_LIDS} LIDs, and each switch and each cabled port of an adapter \
         needs one"
    )
}

/// Shows the start of some text from the file, in quotes and with escapes.
pub(crate) fn quote(text: &[u8]) -> String {
    const SHOWN: usize = 72;
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    format!("{start:?}{}", if text.len() > SHOWN { "..." } else { "" })
}

// SPDX-License-Identifier: GPL-2.0

//! Splitting a file into lines of bounded length.

use std::io::{BufRead, Read};

use crate::Error;

const MAX_LINE: usize = 16 << 10;

pub(crate) struct Lines<R> {
    file: R,
    line: Vec<u8>,
    number: usize,
}

impl<R: BufRead> Lines<R> {
    pub(crate) fn new(file: R) -> Self {
        Self {
            file,
            line: Vec::new(),
            number: 0,
        }
    }

    /// Returns the next line and its number.
    pub(crate) fn next(&mut self) -> Result<Option<(usize, &[u8])>, Error> {
        // A line with no newline was the last. Another read would make a terminal wait again.
        if self.line.last().is_some_and(|&byte| byte != b'\n') {
            return Ok(None);
        }
        self.line.clear();
        self.number += 1;
        let mut bounded = self.file.by_ref().take(MAX_LINE as u64 + 1);
        let read = bounded.read_until(b'\n', &mut self.line);
        if read.map_err(|error| Error::of_file(error.to_string()))? == 0 {
            return Ok(None);
        }

        // Files that were joined with `cat` have a byte order mark in the middle.
        let line = self.line.strip_prefix("\u{feff}".as_bytes());
        let line = line.unwrap_or(&self.line);
        let cause = if line.starts_with(b"\xff\xfe") || line.starts_with(b"\xfe\xff") {
            "the file is in UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`".into()
        } else if line.contains(&0) {
            "there is a NUL byte, so this is not a text file in ASCII or UTF-8".into()
        } else if line.trim_ascii().contains(&b'\r') {
            r"a carriage return alone ends a line; convert the file with `tr '\r' '\n'`".into()
        } else if self.line.len() > MAX_LINE {
            format!("the line has more than {MAX_LINE} bytes")
        } else {
            return Ok(Some((self.number, line)));
        };
        Err(Error::at(self.number, cause))
    }
}

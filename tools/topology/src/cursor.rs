// SPDX-License-Identifier: GPL-2.0

//! The tokens of a line. Any space may stand before each.

use crate::error::{quote, Checked};

/// Text that was copied from a web page has these in place of spaces.
const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();

/// The unread part of a line. It never starts with a space.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a [u8]) -> Self {
        let mut text = text.trim_ascii();
        while let Some(rest) = text.strip_prefix(NO_BREAK_SPACE) {
            text = rest.trim_ascii_start();
        }
        Self(text)
    }

    pub(crate) fn rest(self) -> &'a [u8] {
        self.0
    }

    /// Whether at most a comment is left.
    pub(crate) fn is_at_end(self) -> bool {
        matches!(self.0.first(), None | Some(b'#'))
    }

    fn take(&mut self, len: usize) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(len);
        *self = Self::new(rest);
        taken
    }

    fn take_while(&mut self, belongs: fn(&u8) -> bool) -> &'a [u8] {
        self.take(self.0.iter().take_while(|byte| belongs(byte)).count())
    }

    /// Skips `token`, in any case, if it is next.
    pub(crate) fn accept(&mut self, token: &str) -> bool {
        let start = self.0.get(..token.len());
        let is_next = start.is_some_and(|start| start.eq_ignore_ascii_case(token.as_bytes()));
        if is_next {
            self.take(token.len());
        }
        is_next
    }

    pub(crate) fn expect(&mut self, token: &str) -> Checked<()> {
        if self.accept(token) {
            return Ok(());
        }
        Err(self.expected(&format!("`{token}`")))
    }

    pub(crate) fn expect_end(self) -> Checked<()> {
        if self.is_at_end() {
            return Ok(());
        }
        Err(self.expected("`#` or the end of the line"))
    }

    pub(crate) fn expected(self, what: &str) -> String {
        match self.0 {
            [] => format!("expected {what}, but the line ends"),
            rest => format!("expected {what}, but found {}", quote(rest)),
        }
    }

    /// Takes the letters that are next, if any.
    pub(crate) fn letters(&mut self) -> &'a [u8] {
        self.take_while(u8::is_ascii_alphabetic)
    }

    /// Takes letters, digits and question marks, or else one byte.
    pub(crate) fn word(&mut self) -> &'a [u8] {
        match self.take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'?') {
            [] => self.take(self.0.len().min(1)),
            word => word,
        }
    }

    /// Takes a number, which is hexadecimal after `0x` and otherwise in `radix`.
    pub(crate) fn number(&mut self, radix: u32, what: &str) -> Checked<u64> {
        let start = *self;
        let radix = if self.accept("0x") { 16 } else { radix };
        let digits = self.take_while(u8::is_ascii_alphanumeric);
        number(digits, radix).ok_or_else(|| start.expected(what))
    }

    /// Takes text in quotes, and returns it without them.
    pub(crate) fn quoted(&mut self, what: &str) -> Checked<&'a [u8]> {
        let text = self.0.strip_prefix(b"\"");
        let text = text.ok_or_else(|| self.expected(&format!("{what} in double quotes")))?;
        let len = text.iter().position(|&byte| byte == b'"');
        let len = len.ok_or_else(|| format!("{what} has no closing quote"))?;
        self.take(len + 2);
        Ok(&text[..len])
    }
}

pub(crate) fn number(digits: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(std::str::from_utf8(digits).ok()?, radix).ok()
}

/// Returns where `part` first occurs in `text`, in any case.
pub(crate) fn find(text: &[u8], part: &str) -> Option<usize> {
    let mut windows = text.windows(part.len());
    windows.position(|window| window.eq_ignore_ascii_case(part.as_bytes()))
}

// SPDX-License-Identifier: GPL-2.0

//! Values that print both as readable text and as JSON, so that the two never disagree.

mod json;

use std::borrow::Cow;
use std::fmt::{self, Display, Write};
use std::time::{Duration, UNIX_EPOCH};

use chrono::{DateTime, Local};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Text,
    Json { pretty: bool },
}

pub type Name = Cow<'static, str>;
pub type Fields = Vec<(Name, Value)>;

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Number(u64),
    /// A number of this many bits that reads best in hexadecimal. Above 32 bits it is a string in
    /// JSON, because a reader that keeps numbers as doubles would round it.
    Hex(u64, usize),
    /// A number of this many bits, and its name if it has one. JSON has both: `x` and `x_name`.
    Code(u64, usize, Option<&'static str>),
    /// Text that this program composed.
    Word(Name),
    /// Text from outside, which may hold any bytes.
    Text(Vec<u8>),
    List(Vec<Value>),
    Object(Fields),
}

/// The names of some values of a field.
pub type Names = &'static [(u64, &'static str)];

pub fn name_of(names: Names, code: u64) -> Option<&'static str> {
    let found = names.iter().find(|&&(known, _)| known == code);
    found.map(|&(_, name)| name)
}

impl Value {
    pub fn word(word: impl Into<Name>) -> Self {
        Self::Word(word.into())
    }

    /// Two hexadecimal digits for each byte.
    pub fn bytes(bytes: &[u8]) -> Self {
        let digits = bytes.iter().map(|byte| format!("{byte:02x}"));
        Self::word(digits.collect::<Vec<_>>().concat())
    }

    pub fn code(code: impl Into<u64>, bits: usize, names: Names) -> Self {
        let code = code.into();
        Self::Code(code, bits, name_of(names, code))
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_char('-'),
            Self::Bool(on) => f.write_str(if *on { "on" } else { "off" }),
            Self::Number(number) => write!(f, "{number}"),
            Self::Hex(number, bits) | Self::Code(number, bits, None) => {
                write!(f, "0x{number:0digits$x}", digits = bits.div_ceil(4))
            }
            Self::Code(_, _, Some(name)) => f.write_str(name),
            Self::Word(word) => f.write_str(word),
            Self::Text(bytes) => Escaped(bytes).fmt(f),
            Self::List(items) if items.is_empty() => f.write_char('-'),
            Self::List(items) => items.iter().enumerate().try_for_each(|(index, item)| {
                write!(f, "{}{item}", if index == 0 { "" } else { "," })
            }),
            Self::Object(fields) => write!(f, "{{{} }}", Pairs(fields)),
        }
    }
}

/// Shows fields as ` name value`, each after a space.
pub struct Pairs<'a>(pub &'a [(Name, Value)]);

impl Display for Pairs<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|(name, value)| write!(f, " {} {value}", Escaped(name.as_bytes())))
    }
}

/// Shows any bytes as one word that is safe for a terminal, in quotes unless they are plain.
pub struct Escaped<'a>(pub &'a [u8]);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
        if !self.0.is_empty() && self.0.iter().all(plain) {
            return f.write_str(&String::from_utf8_lossy(self.0));
        }
        write!(f, "\"{}\"", Printable(self.0, &['"', '\\']))
    }
}

/// Shows bytes with escapes for all that does not print, and for the given characters.
pub struct Printable<'a>(pub &'a [u8], pub &'a [char]);

impl Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character {
                    ' '..='~' if !self.1.contains(&character) => f.write_char(character)?,
                    _ => write!(f, "{}", character.escape_debug())?,
                }
            }
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(())
    }
}

/// Returns what precedes the first NUL, or everything if there is none.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// Shows nanoseconds since 1970 as the time of day.
pub fn local_time(time_ns: u64) -> impl Display {
    DateTime::<Local>::from(UNIX_EPOCH + Duration::from_nanos(time_ns)).format("%T%.6f")
}

// SPDX-License-Identifier: GPL-2.0

//! The kinds of argument that objects share. Names are bytes, because they need not be UTF-8.

use std::ffi::OsString;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;

use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::abi;
use crate::error::{Error, Result};
use crate::value::Escaped;

pub type Word<'a> = &'a [u8];

/// What is wrong with a value, for clap to report.
pub type Checked<T> = std::result::Result<T, String>;

/// `DEV[/PORT]`.
#[derive(Clone)]
pub struct Place {
    /// Shorter than [`abi::NAME_LEN`].
    pub device: Vec<u8>,
    pub port: Option<u8>,
}

impl Place {
    pub fn port_or_first(&self) -> u8 {
        self.port.unwrap_or(1)
    }
}

/// Parses `DEV`.
pub fn device() -> impl TypedValueParser<Value = OsString> {
    OsStringValueParser::new().try_map(|name| check_name(name.as_bytes()).map(|()| name))
}

/// Parses `DEV[/PORT]`.
pub fn place() -> impl TypedValueParser<Value = Place> {
    OsStringValueParser::new().try_map(|word| -> Checked<Place> {
        let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'/');
        let device = parts.next().unwrap_or_default().to_vec();
        check_name(&device)?;
        let port = parts.next().map(|port| within(port, &(1..=u8::MAX)));
        let port = port.transpose().map_err(|why| format!("the port {why}"))?;
        Ok(Place { device, port })
    })
}

/// Parses a [`number`] that must lie in `range`.
pub fn bounded<T>(range: RangeInclusive<T>) -> impl TypedValueParser<Value = T>
where
    T: TryFrom<u64> + PartialOrd + Display + Clone + Send + Sync + 'static,
{
    move |word: &str| within(word.as_bytes(), &range)
}

/// Pairs each name with the value after it.
pub fn changes<'a>(words: &'a [OsString], object: &str) -> Result<Vec<(Word<'a>, Word<'a>)>> {
    let pair = |pair: &'a [OsString]| match pair {
        [name, value] => Ok((name.as_bytes(), value.as_bytes())),
        _ => {
            let name = Escaped(pair[0].as_bytes());
            Err(Error::usage(format!("{name} needs a value"), object))
        }
    };
    words.chunks(2).map(pair).collect()
}

/// Reads a number in decimal, or in hexadecimal after `0x`.
pub fn number<T: TryFrom<u64>>(word: Word<'_>) -> Option<T> {
    let text = std::str::from_utf8(word).ok()?;
    let value = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    value.ok()?.try_into().ok()
}

/// Reads a [`number`] that must lie in `range`.
pub fn within<T>(word: Word<'_>, range: &RangeInclusive<T>) -> Checked<T>
where
    T: TryFrom<u64> + PartialOrd + Display,
{
    let value = number(word).filter(|value| range.contains(value));
    value.ok_or_else(|| format!("must be from {} to {}", range.start(), range.end()))
}

pub fn check_name(name: Word<'_>) -> Checked<()> {
    let longest = abi::NAME_LEN - 1;
    if !(1..=longest).contains(&name.len()) {
        return Err(format!("a device's name has 1 to {longest} bytes"));
    }
    Ok(())
}

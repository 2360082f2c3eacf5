// SPDX-License-Identifier: GPL-2.0

//! Management datagrams (MADs).
//!
//! A MAD is 256 bytes: a [`Header`], the headers that its [`Class`] calls for, and data. Every
//! `parse` and `write` here takes the MAD from its first byte and finds its own fields, and fails
//! only if the buffer is too short. Unknown codes are kept, because a snooper must show them.

mod class;
pub mod cm;
mod header;
mod rmpp;
pub mod sa;
mod smp;
mod vendor;

pub use class::Class;
pub use header::{Header, Method, Status};
pub use rmpp::{RmppHeader, RmppStatus, RmppType};
pub use sa::SaHeader;
pub use smp::{DirectedRoute, Smp, SmpAttribute, SmpData, MAX_HOPS, PERMISSIVE_LID};
pub use vendor::Oui;

use crate::reader::Reader;
use crate::ParseError;

/// The length of every MAD on the wire (C13-3).
pub const MAD_LEN: usize = 256;

/// The length of the common header.
pub const HEADER_LEN: usize = 24;

/// Where the RMPP header ends, and the payload that it counts begins.
pub const RMPP_HEADER_END: usize = 36;

/// The only version of the common header.
pub const BASE_VERSION: u8 = 1;

/// A whole MAD.
pub type Mad = [u8; MAD_LEN];

#[inline]
fn read_from(mad: &[u8], offset: usize) -> Result<Reader<'_>, ParseError> {
    mad.get(offset..).map(Reader).ok_or(ParseError::Truncated)
}

/// Writes `fields` end to end from `offset`, or nothing if they do not all fit.
#[inline]
fn write_at(mad: &mut [u8], offset: usize, fields: &[&[u8]]) -> Result<(), ParseError> {
    let len = fields.iter().map(|field| field.len()).sum();
    let room = mad.get_mut(offset..).and_then(|rest| rest.get_mut(..len));
    let mut room = room.ok_or(ParseError::Truncated)?;
    for field in fields {
        let (to, rest) = (room.split_at_mut_checked(field.len())).ok_or(ParseError::Truncated)?;
        to.copy_from_slice(field);
        room = rest;
    }
    Ok(())
}

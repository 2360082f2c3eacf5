// SPDX-License-Identifier: GPL-2.0

//! Subnet administration: its header, which follows the RMPP header, and the records that a port asks for.

mod member;
mod path;

pub use member::MemberRecord;
pub use path::PathRecord;

use super::{read_from, write_at, Class, Header, Method, RMPP_HEADER_END};
use crate::ParseError;

/// The version of the class.
pub const CLASS_VERSION: u8 = 2;

/// Room for either record.
pub type Record = [u8; 64];

/// A value of a path or a group, and how a query is to compare it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Selected {
    /// 0 for greater, 1 for less, 2 for exactly, and 3 for the best there is.
    pub selector: u8,
    /// The value's code.
    pub value: u8,
}

impl Selected {
    /// Returns one that means just `value`.
    pub const fn exactly(value: u8) -> Self {
        Self { selector: 2, value }
    }

    fn from_byte(byte: u8) -> Self {
        Self {
            selector: byte >> 6,
            value: byte & 0x3f,
        }
    }

    fn byte(self) -> u8 {
        (self.selector << 6) | (self.value & 0x3f)
    }
}

/// Writes a request about one record, of which the fields in `component_mask` count.
pub fn write_request(
    mad: &mut [u8],
    (method, attribute): (Method, u16),
    tid: u64,
    component_mask: u64,
    record: &Record,
) -> Result<(), ParseError> {
    let header = Header::new(Class::SUBNET_ADMIN, CLASS_VERSION, method, attribute);
    Header { tid, ..header }.write(mad)?;
    let header = SaHeader {
        component_mask,
        ..SaHeader::default()
    };
    header.write(mad)?;
    write_at(mad, Class::SUBNET_ADMIN.data_offset(), &[record])
}

/// Reads the first record of `mad`.
pub fn read_record(mad: &[u8]) -> Result<Record, ParseError> {
    read_from(mad, Class::SUBNET_ADMIN.data_offset())?.bytes()
}

/// The field at `offset`, which the callers keep within the record.
fn get<const N: usize>(record: &Record, offset: usize) -> [u8; N] {
    let field = record.get(offset..).and_then(<[u8]>::first_chunk);
    field.copied().unwrap_or([0; N])
}

fn join(fields: &[&[u8]]) -> Record {
    let mut bytes = fields.iter().copied().flatten().copied();
    core::array::from_fn(|_| bytes.next().unwrap_or(0))
}

/// An SA header (IBTA 15.2.1.1).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SaHeader {
    /// The key that makes a request trusted.
    pub sm_key: u64,
    /// The distance from one record of a table to the next, in units of eight bytes.
    pub attr_offset: u16,
    /// Which fields of the record a query must match.
    pub component_mask: u64,
}

impl SaHeader {
    /// Reads the SA header of `mad`.
    #[inline]
    pub fn parse(mad: &[u8]) -> Result<Self, ParseError> {
        let mut reader = read_from(mad, RMPP_HEADER_END)?;
        let sm_key = reader.u64()?;
        let [attr_offset @ .., _, _] = reader.bytes::<4>()?;
        Ok(Self {
            sm_key,
            attr_offset: u16::from_be_bytes(attr_offset),
            component_mask: reader.u64()?,
        })
    }

    /// Writes the SA header of `mad`.
    #[inline]
    pub fn write(&self, mad: &mut [u8]) -> Result<(), ParseError> {
        let fields: [&[u8]; 4] = [
            &self.sm_key.to_be_bytes(),
            &self.attr_offset.to_be_bytes(),
            &[0; 2],
            &self.component_mask.to_be_bytes(),
        ];
        write_at(mad, RMPP_HEADER_END, &fields)
    }
}

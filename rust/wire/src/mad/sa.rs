// SPDX-License-Identifier: GPL-2.0

//! The subnet administration header, which follows the RMPP header.

use super::{read_from, write_at, RMPP_HEADER_END};
use crate::ParseError;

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

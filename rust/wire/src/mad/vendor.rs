// SPDX-License-Identifier: GPL-2.0

//! The header of the second range of vendor classes, which follows the RMPP header (IBTA 16.5.1).

use super::{read_from, write_at, RMPP_HEADER_END};
use crate::ParseError;

/// The vendor that defines a MAD; see [`Class::has_oui`](super::Class::has_oui).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Oui(pub [u8; 3]);

impl Oui {
    /// Reads the OUI of `mad`, whatever its class.
    #[inline]
    pub fn parse(mad: &[u8]) -> Result<Self, ParseError> {
        let [_, oui @ ..] = read_from(mad, RMPP_HEADER_END)?.bytes::<4>()?;
        Ok(Self(oui))
    }

    /// Writes the OUI of `mad`.
    #[inline]
    pub fn write(&self, mad: &mut [u8]) -> Result<(), ParseError> {
        write_at(mad, RMPP_HEADER_END, &[&[0], &self.0])
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The common header, which starts every MAD (IBTA 13.4.3).

use super::{read_from, write_at, Class, BASE_VERSION};
use crate::ParseError;

/// What a MAD asks for or answers, with the response bit (IBTA 13.4.5).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Method(pub u8);

impl Method {
    /// Reads an attribute.
    pub const GET: Self = Self(0x01);
    /// Writes an attribute.
    pub const SET: Self = Self(0x02);
    /// A message that needs no response.
    pub const SEND: Self = Self(0x03);
    /// Tells a manager of an event.
    pub const TRAP: Self = Self(0x05);
    /// Forwards an event to a subscriber.
    pub const REPORT: Self = Self(0x06);
    /// Answers a Trap, although its response bit is clear.
    pub const TRAP_REPRESS: Self = Self(0x07);
    /// SA: reads all matching records.
    pub const GET_TABLE: Self = Self(0x12);
    /// SA: traces a path.
    pub const GET_TRACE_TABLE: Self = Self(0x13);
    /// SA: a query whose request and response both use RMPP.
    pub const GET_MULTI: Self = Self(0x14);
    /// SA: removes a record.
    pub const DELETE: Self = Self(0x15);
    /// Answers a Get or a Set.
    pub const GET_RESP: Self = Self(0x81);
    /// Answers a Report.
    pub const REPORT_RESP: Self = Self(0x86);
    /// Answers a GetTable or a GetTraceTable.
    pub const GET_TABLE_RESP: Self = Self(0x92);
    /// Answers a GetMulti.
    pub const GET_MULTI_RESP: Self = Self(0x94);
    /// Answers a Delete.
    pub const DELETE_RESP: Self = Self(0x95);

    const RESPONSE: u8 = 0x80;

    /// Returns whether the response bit is set; see also [`Header::is_response`].
    #[inline]
    pub const fn has_response_bit(self) -> bool {
        self.0 & Self::RESPONSE != 0
    }

    /// Flips the response bit, as RMPP does for packets that go from receiver to sender.
    #[inline]
    pub const fn reversed(self) -> Self {
        Self(self.0 ^ Self::RESPONSE)
    }
}

/// The status of a response (IBTA 13.4.7). The upper byte belongs to the class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status(pub u16);

impl Status {
    /// Success.
    pub const OK: Self = Self(0);
    /// A bit: the request was discarded for now.
    pub const BUSY: Self = Self(0x01);
    /// A bit: the class is served at another address.
    pub const REDIRECT: Self = Self(0x02);
    /// A code: the base or class version is not supported.
    pub const BAD_VERSION: Self = Self(0x04);
    /// A code: the method is not supported.
    pub const UNSUPPORTED_METHOD: Self = Self(0x08);
    /// A code: the method is not supported for this attribute.
    pub const UNSUPPORTED_ATTRIBUTE: Self = Self(0x0c);
    /// A code: the attribute or its modifier holds an invalid value.
    pub const INVALID_VALUE: Self = Self(0x1c);
    /// A bit, only in a directed-route SMP: it is on its way back.
    pub const RETURNING: Self = Self(0x8000);

    /// Returns only the three-bit code, to compare with the codes above.
    #[inline]
    pub const fn code(self) -> Self {
        Self(self.0 & 0x1c)
    }

    /// Returns whether one of the bits above is set.
    #[inline]
    pub const fn has(self, bit: Self) -> bool {
        self.0 & bit.0 != 0
    }
}

/// The common header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The version of this header, which `parse` does not check.
    pub base_version: u8,
    /// The management class.
    pub class: Class,
    /// The version of the class.
    pub class_version: u8,
    /// The operation.
    pub method: Method,
    /// The outcome, in a response.
    pub status: Status,
    /// The hop pointer and hop count of a directed-route SMP; little used otherwise.
    pub class_specific: u16,
    /// The transaction ID.
    pub tid: u64,
    /// The attribute, whose numbering depends on the class.
    pub attr_id: u16,
    /// The attribute modifier.
    pub attr_mod: u32,
}

impl Header {
    /// Returns a header whose other fields are zero.
    #[inline]
    pub const fn new(class: Class, class_version: u8, method: Method, attr_id: u16) -> Self {
        Self {
            base_version: BASE_VERSION,
            class,
            class_version,
            method,
            status: Status::OK,
            class_specific: 0,
            tid: 0,
            attr_id,
            attr_mod: 0,
        }
    }

    /// Reads the header of `mad`.
    #[inline]
    pub fn parse(mad: &[u8]) -> Result<Self, ParseError> {
        let mut reader = read_from(mad, 0)?;
        let [base_version, class, class_version, method] = reader.bytes()?;
        let status = u16::from_be_bytes(reader.bytes()?);
        let class_specific = u16::from_be_bytes(reader.bytes()?);
        let tid = reader.u64()?;
        let [attr_id @ .., _, _] = reader.bytes::<4>()?;
        Ok(Self {
            base_version,
            class: Class(class),
            class_version,
            method: Method(method),
            status: Status(status),
            class_specific,
            tid,
            attr_id: u16::from_be_bytes(attr_id),
            attr_mod: reader.u32()?,
        })
    }

    /// Writes the header of `mad`.
    #[inline]
    pub fn write(&self, mad: &mut [u8]) -> Result<(), ParseError> {
        let fields: [&[u8]; 8] = [
            &[self.base_version, self.class.0],
            &[self.class_version, self.method.0],
            &self.status.0.to_be_bytes(),
            &self.class_specific.to_be_bytes(),
            &self.tid.to_be_bytes(),
            &self.attr_id.to_be_bytes(),
            &[0; 2],
            &self.attr_mod.to_be_bytes(),
        ];
        write_at(mad, 0, &fields)
    }

    /// Returns whether the TID is the receiver's, so that the MAD is routed by it.
    #[inline]
    pub fn is_response(&self) -> bool {
        // Baseboard management uses Send both ways, and marks the response in the modifier.
        self.method.has_response_bit()
            || self.method == Method::TRAP_REPRESS
            || (self.class == Class::BASEBOARD && self.attr_mod & 1 != 0)
    }

    /// Returns the header of the GetResp that answers this Get or Set. It keeps the TID (C13-21).
    #[inline]
    pub fn answer(&self, status: Status) -> Self {
        let direction = match self.class {
            Class::SUBNET_DIRECTED => Status::RETURNING.0,
            _ => 0,
        };
        Self {
            method: Method::GET_RESP,
            status: Status(status.0 | direction),
            ..*self
        }
    }
}

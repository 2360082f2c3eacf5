// SPDX-License-Identifier: GPL-2.0

//! The two management QPs, and which MADs each accepts.

use rrdma_wire::mad::{Class, Header, Mad, Method, BASE_VERSION, MAD_LEN};

use crate::Counter;

/// The attribute that has the same ID in every class of QP1.
pub(crate) const CLASS_PORT_INFO: u16 = 0x01;

/// A management QP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Qp {
    /// QP0, for subnet management.
    Smi,
    /// QP1, for every other class.
    Gsi,
}

impl Qp {
    /// Returns whether `class` travels on this QP.
    #[inline]
    pub fn carries(self, class: Class) -> bool {
        class.is_smi() == (self == Self::Smi)
    }

    /// Checks received bytes, and says what to count if they must be dropped (IBTA 13.5.3).
    ///
    /// The engine does this itself. A host does it before it shows a MAD to its own agents.
    pub fn validate(self, bytes: &[u8]) -> Result<(&Mad, Header), Counter> {
        if bytes.len() > MAD_LEN {
            return Err(Counter::Oversized);
        }
        let mad: &Mad = bytes.first_chunk().ok_or(Counter::Truncated)?;
        let header = Header::parse(mad).map_err(|_| Counter::Truncated)?;
        if header.base_version != BASE_VERSION {
            return Err(Counter::BadBaseVersion);
        }
        if !self.carries(header.class) {
            return Err(Counter::WrongQp);
        }
        // ClassPortInfo is the only attribute of the CM that is not sent with Send (IBTA 16.7.3).
        let is_cm = header.class == Class::COMMUNICATION && header.attr_id != CLASS_PORT_INFO;
        if is_cm && header.method != Method::SEND {
            return Err(Counter::BadMethod);
        }
        Ok((mad, header))
    }
}

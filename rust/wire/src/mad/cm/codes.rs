// SPDX-License-Identifier: GPL-2.0

//! The enumerations in CM messages.

/// The service of the QPs that a REQ connects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transport(pub u8);

impl Transport {
    /// Reliable connection.
    pub const RC: Self = Self(0);
    /// Unreliable connection.
    pub const UC: Self = Self(1);
    /// The one that the REQ's extended transport type names.
    pub const EXTENDED: Self = Self(3);
}

/// The message that an MRA or a REJ answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subject(pub u8);

impl Subject {
    /// A REQ.
    pub const REQ: Self = Self(0);
    /// A REP.
    pub const REP: Self = Self(1);
    /// In a REJ, no message: the sender gives up by itself.
    pub const OTHER: Self = Self(2);
}

/// Why a connection is rejected (IBTA 12.6.7.2).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reason(pub u16);

impl Reason {
    /// The sender has stopped waiting. The additional information is its node GUID.
    pub const TIMEOUT: Self = Self(4);
    /// The communication ID is not known.
    pub const INVALID_COMM_ID: Self = Self(6);
    /// Nobody listens for the service.
    pub const INVALID_SERVICE_ID: Self = Self(8);
    /// The service is not offered on this transport.
    pub const INVALID_TRANSPORT: Self = Self(9);
    /// The QP is in another connection, or this connection has ended.
    pub const STALE: Self = Self(10);
    /// An address is not the one that the message travelled between.
    pub const INVALID_GID: Self = Self(12);
    /// The path MTU cannot be used.
    pub const INVALID_MTU: Self = Self(26);
    /// The application said no.
    pub const CONSUMER: Self = Self(28);
    /// The application does not support a vendor's option.
    pub const VENDOR_OPTION: Self = Self(35);
}

/// The outcome of a service ID resolution (IBTA 12.11.2).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SidrStatus(pub u8);

impl SidrStatus {
    /// The QP number and Q_Key are valid.
    pub const OK: Self = Self(0);
    /// Nobody listens for the service.
    pub const UNSUPPORTED: Self = Self(1);
    /// The application said no.
    pub const REJECTED: Self = Self(2);
}

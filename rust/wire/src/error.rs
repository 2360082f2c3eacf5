// SPDX-License-Identifier: GPL-2.0

//! The error of every parser.

/// Why some bytes are not a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseError {
    /// They end inside a header.
    Truncated,
    /// The transport version is not zero.
    BadVersion,
    /// The opcode is reserved, or of a service that is not supported.
    UnknownOpcode,
    /// The payload is misaligned, shorter than its pad, or too long for the opcode or any MTU.
    BadLength,
}

// SPDX-License-Identifier: GPL-2.0

//! One command's buffers in user memory, however it arrived.

use crate::uapi::user::Buffer;

/// Where a command's request and reply are.
pub(super) enum Buffers {
    /// A plain `write()`. The body begins with the reply's address, if there is a reply. In each
    /// direction the provider's data follows the core's structure.
    Joined { body: Buffer, reply_len: usize },
    /// An extended `write()`, or an `ioctl()`.
    Separate {
        request: Buffer,
        provider_request: Buffer,
        reply: Buffer,
        provider_reply: Buffer,
    },
}

/// A command that has not been read yet.
pub(super) struct Call {
    /// Its number, with the flag for extended commands.
    pub(super) command: u32,
    pub(super) buffers: Buffers,
}

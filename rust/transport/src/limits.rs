// SPDX-License-Identifier: GPL-2.0

//! The bounds that all the transports share.

/// The most PSNs that are ever outstanding.
pub(crate) const MAX_WINDOW: u32 = 128;

/// The most READ and atomic requests that can be outstanding in each direction.
pub const MAX_RD_ATOMIC: u8 = 128;

/// The length of the longest message.
pub const MAX_MESSAGE: u32 = 1 << 31;

// SPDX-License-Identifier: GPL-2.0

//! The bounds that all the transports share.

/// The most PSNs that are outstanding on a short path, or to a peer that has not agreed to more.
pub(crate) const BASE_WINDOW: u32 = 128;

/// The most that ever are. C9-61 would allow 2^23.
pub const MAX_WINDOW: u32 = 8192;

/// The most READ and atomic requests that can be outstanding in each direction.
pub const MAX_RD_ATOMIC: u8 = 128;

/// The length of the longest message (C9-72).
pub const MAX_MESSAGE: u32 = 1 << 31;

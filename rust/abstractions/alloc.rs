// SPDX-License-Identifier: GPL-2.0

//! Allocation flags that the `kernel` crate lacks.

use kernel::alloc::Flags;
use rrdma_sys as sys;

/// Added to `GFP_KERNEL`, it makes an allocation fail quietly once reclaim gets no further.
/// Without it a small one calls the OOM killer, and waits for as long as that takes.
// SAFETY: `Flags` is a `gfp_t` and nothing else, for which these bits are valid.
pub const MAY_FAIL: Flags =
    unsafe { core::mem::transmute(sys::__GFP_RETRY_MAYFAIL | sys::__GFP_NOWARN) };

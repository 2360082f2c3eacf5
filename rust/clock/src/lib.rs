// SPDX-License-Identifier: GPL-2.0

//! The arithmetic of a device's clock: an exact [`Period`], and a [`Widener`] for a counter that
//! wraps. `widener` builds on `period`, which imports nothing.

// Kbuild supplies `no_std` itself.
#![cfg_attr(not(any(test, MODULE)), no_std)]
#![forbid(unsafe_code)]
#![cfg_attr(
    not(test),
    deny(
        clippy::arithmetic_side_effects,
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::unwrap_used
    )
)]

mod period;
mod widener;

pub use period::Period;
pub use widener::Widener;

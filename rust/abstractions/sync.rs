// SPDX-License-Identifier: GPL-2.0

//! Sharing data with the receive softirq, and taking it back.

mod bh;
mod published;
mod revocable;
mod table;

pub use bh::{can_lock_bh, SpinLockBh, SpinLockBhBackend, SpinLockBhGuard};
pub use published::{Publication, Published};
pub use revocable::{SleepableGuard, SleepableRevocable};
pub use table::{Entry, Table};

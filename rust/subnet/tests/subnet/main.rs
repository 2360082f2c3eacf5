// SPDX-License-Identifier: GPL-2.0

//! Whole subnets, driven by a small manager. Offsets are written out, not taken from the code under
//! test.

mod counters;
mod directed;
mod forward;
mod hostile;
mod links;
mod plans;
mod sim;
mod sma;
mod traps;

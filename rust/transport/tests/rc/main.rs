// SPDX-License-Identifier: GPL-2.0

//! RC against a seeded simulated network, in virtual time.

mod congestion;
mod errors;
mod hostile;
mod loss;
mod model;
mod negotiation;
mod piggyback;
mod placement;
mod protocol;
mod rd_atomic;
mod segments;
mod selective;
mod sim;
mod states;
mod streams;
mod timeout;
mod uc;
mod wide;
mod windows;
mod xrc;

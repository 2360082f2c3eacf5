// SPDX-License-Identifier: GPL-2.0

//! The libibverbs provider for links of type `rrdma`.
//!
//! It posts and polls through the rings of the rxe ABI, and adds completion timestamps, counter sets,
//! flows and XRC. Everything else it hands to the commands of libibverbs.
//!
//! # Safety
//!
//! Only libibverbs calls the `unsafe extern "C"` functions here, each as the verb that it is named
//! after. "By the verb's contract" means what that verb's manual asks of an application: objects are
//! live ones of this provider, other pointers are valid for what they describe, and nothing is in
//! use while it is destroyed.

mod compat;
mod context;
mod counters;
mod cq;
mod device;
mod domain;
mod error;
mod kernel;
mod lock;
mod memory;
mod object;
mod qp;
mod receive;
mod ring;
mod srq;
mod xrc;

#[allow(
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    dead_code,
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals,
    unreachable_pub,
    unsafe_op_in_unsafe_fn
)]
mod sys {
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

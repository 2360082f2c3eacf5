// SPDX-License-Identifier: GPL-2.0

//! The C stack's types and declarations, from the kernel's own headers.
//!
//! The build fails if a layout here differs from the one that the C compiler gives.

#![allow(
    clippy::all,
    clippy::arithmetic_side_effects,
    clippy::cast_lossless,
    clippy::indexing_slicing,
    clippy::ptr_as_ptr,
    clippy::ref_as_ptr,
    clippy::undocumented_unsafe_blocks,
    dead_code,
    improper_ctypes,
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals,
    unreachable_pub,
    unsafe_op_in_unsafe_fn
)]

include!(concat!(env!("RRDMA_GENERATED"), "/helpers_generated.rs"));

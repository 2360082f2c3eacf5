// SPDX-License-Identifier: GPL-2.0

//! The attributes of a shared receive queue.

/// The sizes and the limit of a shared receive queue.
#[derive(Clone, Copy)]
pub struct SrqAttributes {
    /// How many receives it holds.
    pub receives: u32,
    /// Scatter entries in a receive.
    pub sges: u32,
    /// The number of receives below which it raises an event, or 0.
    pub limit: u32,
}

/// The fields of [`SrqAttributes`] that are to be set.
#[derive(Clone, Copy)]
pub struct SrqChange {
    /// The least number of receives that it must hold.
    pub receives: Option<u32>,
    /// Its limit.
    pub limit: Option<u32>,
}

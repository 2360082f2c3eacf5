// SPDX-License-Identifier: GPL-2.0

//! Stands in for the C `ib_cm`. `rrdma_core` has the connection manager.

use kernel::prelude::*;

module! {
    type: IbCm,
    name: "ib_cm",
    authors: ["The rrdma developers"],
    description: "Loads rrdma in place of the C ib_cm",
    license: "GPL",
}

struct IbCm;

impl kernel::Module for IbCm {
    fn init(_: &'static ThisModule) -> Result<Self> {
        rrdma_ib_core::require();
        Ok(Self)
    }
}

/// A module that calls this depends on this one. It does nothing else.
#[inline(never)]
pub fn require() {}

// SPDX-License-Identifier: GPL-2.0

//! Stands in for the C `ib_uverbs`. `rrdma_core` has the `uverbsN` nodes.

use kernel::prelude::*;

module! {
    type: IbUverbs,
    name: "ib_uverbs",
    authors: ["The rrdma developers"],
    description: "Loads rrdma in place of the C ib_uverbs",
    license: "GPL",
}

struct IbUverbs;

impl kernel::Module for IbUverbs {
    fn init(_: &'static ThisModule) -> Result<Self> {
        rrdma_ib_core::require();
        Ok(Self)
    }
}

/// A module that calls this depends on this one. It does nothing else.
#[inline(never)]
pub fn require() {}

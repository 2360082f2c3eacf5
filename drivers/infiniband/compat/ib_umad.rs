// SPDX-License-Identifier: GPL-2.0

//! Stands in for the C `ib_umad`. `rrdma_core` has the `umadN` and `issmN` nodes.

use kernel::prelude::*;

module! {
    type: IbUmad,
    name: "ib_umad",
    authors: ["The rrdma developers"],
    description: "Loads rrdma in place of the C ib_umad",
    license: "GPL",
}

struct IbUmad;

impl kernel::Module for IbUmad {
    fn init(_: &'static ThisModule) -> Result<Self> {
        rrdma_ib_core::require();
        Ok(Self)
    }
}

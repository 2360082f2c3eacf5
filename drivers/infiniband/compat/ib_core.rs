// SPDX-License-Identifier: GPL-2.0

//! Stands in for the C `ib_core`. It only loads `rrdma_core`.
//!
//! The modules in this directory have the names of the C stack's, and the same dependencies among
//! them. Installed in `updates/`, they hide those from `modprobe`.

use kernel::prelude::*;

module! {
    type: IbCore,
    name: "ib_core",
    authors: ["The rrdma developers"],
    description: "Loads rrdma in place of the C ib_core",
    license: "GPL",
}

struct IbCore;

impl kernel::Module for IbCore {
    fn init(_: &'static ThisModule) -> Result<Self> {
        rrdma_core::require();
        Ok(Self)
    }
}

/// A module that calls this depends on this one. It does nothing else.
#[inline(never)]
pub fn require() {}

// SPDX-License-Identifier: GPL-2.0

//! Stands in for the C `rdma_cm`. `rrdma_core` has the connection manager.

use kernel::prelude::*;

module! {
    type: RdmaCm,
    name: "rdma_cm",
    authors: ["The rrdma developers"],
    description: "Loads rrdma in place of the C rdma_cm",
    license: "GPL",
}

struct RdmaCm;

impl kernel::Module for RdmaCm {
    fn init(_: &'static ThisModule) -> Result<Self> {
        rrdma_ib_cm::require();
        Ok(Self)
    }
}

/// A module that calls this depends on this one. It does nothing else.
#[inline(never)]
pub fn require() {}

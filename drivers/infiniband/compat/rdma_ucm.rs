// SPDX-License-Identifier: GPL-2.0

//! Stands in for the C `rdma_ucm`. `rrdma_core` has the `rdma_cm` node.

use kernel::prelude::*;

module! {
    type: RdmaUcm,
    name: "rdma_ucm",
    authors: ["The rrdma developers"],
    description: "Loads rrdma in place of the C rdma_ucm",
    license: "GPL",
}

struct RdmaUcm;

impl kernel::Module for RdmaUcm {
    fn init(_: &'static ThisModule) -> Result<Self> {
        rrdma_ib_uverbs::require();
        rrdma_rdma_cm::require();
        Ok(Self)
    }
}

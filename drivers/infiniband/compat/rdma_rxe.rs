// SPDX-License-Identifier: GPL-2.0

//! Stands in for the C `rdma_rxe`. `rrdma_roce` has the driver.

use kernel::prelude::*;
use rrdma_abstractions::uapi;

module! {
    type: RdmaRxe,
    name: "rdma_rxe",
    authors: ["The rrdma developers"],
    description: "Loads rrdma in place of the C rdma_rxe",
    license: "GPL",
    alias: ["rrdma-link-rxe"],
}

struct RdmaRxe;

impl kernel::Module for RdmaRxe {
    fn init(_: &'static ThisModule) -> Result<Self> {
        rrdma_ib_core::require();
        rrdma_roce::require();
        Ok(Self)
    }
}

/// Scripts delete their links with `rmmod rdma_rxe`, which leaves `rrdma_roce` loaded.
impl Drop for RdmaRxe {
    fn drop(&mut self) {
        rrdma_core::link::delete_all_of(uapi::RDMA_DRIVER_RXE);
    }
}

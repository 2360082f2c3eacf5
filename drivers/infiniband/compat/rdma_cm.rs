// SPDX-License-Identifier: GPL-2.0

//! Stands in for the C `rdma_cm`. `rrdma_core` has the connection manager.
//!
//! Its configfs directory is here, so that `rrdma_core` can be loaded without configfs.

#[cfg(CONFIG_CONFIGFS_FS)]
#[path = "rdma_cm/configfs.rs"]
mod configfs;

use kernel::prelude::*;

module! {
    type: RdmaCm,
    name: "rdma_cm",
    authors: ["The rrdma developers"],
    description: "Loads rrdma in place of the C rdma_cm",
    license: "GPL",
}

struct RdmaCm {
    #[cfg(CONFIG_CONFIGFS_FS)]
    _configfs: configfs::Registration,
}

impl kernel::Module for RdmaCm {
    fn init(_: &'static ThisModule) -> Result<Self> {
        rrdma_ib_cm::require();
        Ok(Self {
            #[cfg(CONFIG_CONFIGFS_FS)]
            _configfs: configfs::Registration::new()?,
        })
    }
}

/// A module that calls this depends on this one. It does nothing else.
#[inline(never)]
pub fn require() {}

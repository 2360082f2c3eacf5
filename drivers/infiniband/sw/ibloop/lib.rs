// SPDX-License-Identifier: GPL-2.0

//! Two InfiniBand ports, `ibloop0` and `ibloop1`, cabled together.
//!
//! They carry management traffic only. A RoCE port has no QP0, so this is where a subnet manager
//! and the SMP tools can run without hardware.

mod cable;
mod clock;
mod cq;
mod device;
mod qp;
mod work_queues;

use cable::{Cable, Side};
use kernel::prelude::*;
use rrdma_core::registry::Registration;

module! {
    type: Ibloop,
    name: "rrdma_ibloop",
    authors: ["The rrdma developers"],
    description: "Two InfiniBand ports cabled together, for management traffic",
    license: "GPL",
}

struct Ibloop {
    _devices: [Registration; 2],
}

impl kernel::Module for Ibloop {
    fn init(_: &'static ThisModule) -> Result<Self> {
        let cable = Cable::new()?;
        Ok(Self {
            _devices: [
                device::register(&cable, Side::First)?,
                device::register(&cable, Side::Second)?,
            ],
        })
    }
}

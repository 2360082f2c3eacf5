// SPDX-License-Identifier: GPL-2.0

//! Soft-RoCE: RoCEv2 on an ordinary network device, behind the ABI of the stock rxe provider.
//! Links of type `rrdma` add timestamps and counters to that ABI, for a provider of our own.
//!
//! It is a link layer for `rrdma_softhca`: it wraps packets in IP and UDP, and knows nothing of
//! queue pairs but their numbers.
//!
//! # Lock order
//!
//! The RTNL comes before a link's memberships, and this CPU's page pool before the network stack's
//! locks. `rrdma_softhca` has the rest.

mod device;
mod flows;
mod header;
mod interface;
mod link_layer;
mod multicast;
mod path;
mod pools;
mod receive;
mod statistics;
mod transmit;
mod udp;

use kernel::prelude::*;
use rrdma_core::link::LinkType;

module! {
    type: SoftRoce,
    name: "rrdma_roce",
    authors: ["The rrdma developers"],
    description: "Soft-RoCEv2 for rrdma",
    license: "GPL",
    alias: ["rrdma-link-rrdma"],
}

/// A module that calls this depends on this one. It does nothing else.
#[inline(never)]
pub fn require() {}

struct SoftRoce {
    _rxe: LinkType,
    _rrdma: LinkType,
}

impl kernel::Module for SoftRoce {
    fn init(_: &'static ThisModule) -> Result<Self> {
        let rxe = KBox::new(device::Driver::new()?, GFP_KERNEL)?;
        let rrdma = KBox::new(rxe.extended(), GFP_KERNEL)?;
        Ok(Self {
            _rxe: LinkType::register(c"rxe", rxe)?,
            _rrdma: LinkType::register(c"rrdma", rrdma)?,
        })
    }
}

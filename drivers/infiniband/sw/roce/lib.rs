// SPDX-License-Identifier: GPL-2.0

//! Soft-RoCE: RoCEv2 on an ordinary network device, behind the ABI of the stock rxe provider.
//! Links of type `rrdma` add timestamps and counters to that ABI, for a provider of our own.
//!
//! The protocol is in `rrdma_transport`. This driver gives it queues, memory and a network.
//!
//! # Lock order
//!
//! 1. The RTNL, then a queue pair's attachments or the link's memberships.
//! 2. A queue pair's engine, within the settings of congestion control. Nobody holds two.
//! 3. This CPU's page pool.
//! 4. An outbox, a completion queue, a shared receive queue, a memory window, the table of
//!    destinations or one of them, or the network stack's locks.

mod counters;
mod cq;
mod destinations;
mod device;
mod endpoint;
mod flows;
mod ledger;
mod link;
mod multicast;
mod outbox;
mod output;
mod path;
mod pools;
mod qp;
mod receive;
mod ring;
mod shelf;
mod srq;
mod work_queues;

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

// SPDX-License-Identifier: GPL-2.0

//! What the queue pairs of one soft HCA share.

use crate::{counters::Statistics, destinations::Destinations, loans::Lenders};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::deferred::WorkQueue;
use rrdma_core::provider::Tuning;
use rrdma_transport::congestion::PARAMETERS;

/// Where queue pairs do what is left over from a doorbell or a packet. A driver's HCAs share them,
/// and only those that do can send each other large segments.
#[derive(Clone)]
pub struct Workers {
    /// On any CPU. One that is bound would wait behind a real-time thread that polls.
    pub(crate) threads: Arc<WorkQueue>,
    /// On the CPU that a queue pair's earlier packets are still passing through.
    pub(crate) softirqs: Arc<WorkQueue>,
    pub(crate) lenders: Lenders,
}

impl Workers {
    /// Makes the two workqueues, with these names.
    pub fn new(threads: &CStr, softirqs: &CStr) -> Result<Self> {
        Ok(Self {
            threads: WorkQueue::for_reclaim(threads)?,
            softirqs: WorkQueue::softirq(softirqs)?,
            lenders: Lenders::new()?,
        })
    }
}

pub(crate) struct Port<L> {
    pub(crate) link: L,
    pub(crate) statistics: Statistics,
    pub(crate) workers: Workers,
    pub(crate) congestion: Tuning,
    pub(crate) destinations: Arc<Destinations>,
}

impl<L> Port<L> {
    pub(crate) fn new(link: L, workers: Workers) -> Result<Arc<Self>> {
        let port = Self {
            link,
            statistics: Statistics::new()?,
            workers,
            congestion: Tuning::new(PARAMETERS, 1)?,
            destinations: Destinations::new()?,
        };
        Ok(Arc::new(port, GFP_KERNEL)?)
    }
}

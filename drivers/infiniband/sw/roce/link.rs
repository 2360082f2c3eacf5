// SPDX-License-Identifier: GPL-2.0

//! What the queue pairs of one device share.

use crate::{
    counters::Statistics, destinations::Destinations, multicast::Groups, pools::Pools, qp::Engine,
};
use kernel::{
    prelude::*,
    sync::{aref::ARef, Arc},
};
use rrdma_abstractions::{
    deferred::{Deferred, WorkQueue},
    net::{NamespaceTag, NetDevice},
    sync::Table,
};
use rrdma_core::{device::Setting, link::NewLink, provider::Tuning};
use rrdma_transport::congestion::PARAMETERS;

/// Where queue pairs do what is left over from a doorbell or a packet.
#[derive(Clone)]
pub(crate) struct Workers {
    /// On any CPU. One that is bound would wait behind a real-time thread that polls.
    pub(crate) threads: Arc<WorkQueue>,
    /// On the CPU that a queue pair's earlier packets are still passing through.
    pub(crate) softirqs: Arc<WorkQueue>,
}

impl Workers {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            threads: WorkQueue::unbound(c"rrdma_roce")?,
            softirqs: WorkQueue::softirq(c"rrdma_roce_bh")?,
        })
    }
}

pub(crate) struct Link {
    /// The core drops every holder of the link when this is unregistered.
    pub(crate) netdev: ARef<NetDevice>,
    /// The one that it was in. Nothing is sent in another, to which it may have moved.
    pub(crate) namespace: NamespaceTag,
    /// By QP number.
    pub(crate) qps: Arc<Table<Deferred<Engine>>>,
    pub(crate) groups: Groups,
    pub(crate) statistics: Statistics,
    pub(crate) pools: Arc<Pools>,
    pub(crate) workers: Workers,
    pub(crate) settings: [Setting; 2],
    pub(crate) congestion: Tuning,
    pub(crate) destinations: Arc<Destinations>,
}

impl Link {
    pub(crate) fn new(new: &NewLink<'_>, pools: Arc<Pools>, workers: Workers) -> Result<Arc<Self>> {
        let link = Self {
            netdev: new.netdev.into(),
            namespace: NamespaceTag::new(new.namespace),
            qps: Table::new()?,
            groups: Groups::new()?,
            statistics: Statistics::new()?,
            pools,
            workers,
            settings: [
                Setting::switch(c"gso", true),
                Setting::switch(c"negotiate", true),
            ],
            congestion: Tuning::new(PARAMETERS, 1)?,
            destinations: Destinations::new()?,
        };
        Ok(Arc::new(link, GFP_KERNEL)?)
    }

    /// Whether packets may go to the network device in batches.
    #[inline]
    pub(crate) fn batches(&self) -> bool {
        let [gso, _] = &self.settings;
        gso.is_on()
    }

    /// Whether new connections negotiate features.
    pub(crate) fn negotiates(&self) -> bool {
        let [_, negotiate] = &self.settings;
        negotiate.is_on()
    }
}

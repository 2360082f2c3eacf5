// SPDX-License-Identifier: GPL-2.0

//! Resource tracking: the live objects of a device, for its limits, for `rdma resource` and for
//! its removal.

mod qp_groups;
mod records;

pub(crate) use qp_groups::{Group, QpGroups, Rule};
pub(crate) use records::{CqRecord, MrRecord, QpRecord, QpRequest, SrqRecord, XrcSrq};

use crate::{
    keys::Domain,
    new_id_table,
    types::{IdTable, Limits, Owner},
};
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};

/// The live objects of a device.
pub(crate) struct Restrack {
    pub(crate) contexts: Arc<IdTable<Owner>>,
    pub(crate) pds: Arc<IdTable<Arc<Domain>>>,
    pub(crate) mrs: Arc<IdTable<MrRecord>>,
    pub(crate) mws: Arc<IdTable<()>>,
    pub(crate) cqs: Arc<IdTable<Arc<CqRecord>>>,
    pub(crate) qps: Arc<IdTable<Arc<QpRecord>>>,
    pub(crate) srqs: Arc<IdTable<Arc<SrqRecord>>>,
    pub(crate) ahs: Arc<IdTable<()>>,
    /// XRC domains, each process's openings of them, and those of their QPs.
    pub(crate) xrc_domains: Arc<IdTable<()>>,
    pub(crate) xrcds: Arc<IdTable<()>>,
    pub(crate) xrc_targets: Arc<IdTable<()>>,
    pub(crate) flows: Arc<IdTable<()>>,
    pub(crate) counter_sets: Arc<IdTable<()>>,
    pub(crate) qp_groups: Pin<KBox<Mutex<QpGroups>>>,
}

impl Restrack {
    pub(crate) fn new(limits: &Limits) -> Result<Self> {
        Ok(Self {
            contexts: new_id_table!(u32::MAX)?,
            pds: new_id_table!(limits.pds)?,
            mrs: new_id_table!(limits.mrs)?,
            mws: new_id_table!(limits.mws)?,
            cqs: new_id_table!(limits.cqs)?,
            qps: new_id_table!(limits.qps)?,
            srqs: new_id_table!(limits.srqs)?,
            ahs: new_id_table!(limits.ahs)?,
            xrc_domains: new_id_table!(u32::MAX)?,
            xrcds: new_id_table!(limits.xrcds)?,
            xrc_targets: new_id_table!(limits.qps)?,
            flows: new_id_table!(limits.flows)?,
            counter_sets: new_id_table!(limits.counter_sets)?,
            qp_groups: KBox::pin_init(new_mutex!(QpGroups::default()), GFP_KERNEL)?,
        })
    }

    /// Drops the provider's part of every object that still has an owner, or is being destroyed.
    pub(crate) fn revoke(&self) {
        self.qps.for_each(|qp| qp.revoke());
        self.srqs.for_each(|srq| srq.revoke());
        self.cqs.for_each(|cq| cq.revoke());
    }
}

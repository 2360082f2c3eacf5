// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues.

use crate::{
    device::Device,
    keys::Domain,
    new_id_table,
    provider::{SrqInit, UserData},
    restrack::SrqRecord,
    types::{Events, IdEntry, SrqAttributes, SrqChange, SrqEvent, UseCount, UseRef},
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::sync::SleepableRevocable;
use rrdma_transport::Sge;

/// A shared receive queue.
pub struct Srq {
    record: Arc<SrqRecord>,
    entry: IdEntry<Arc<SrqRecord>>,
}

fn check_size(device: &Device, receives: u32) -> Result {
    let sizes = 1..=device.attributes().limits.work_requests;
    sizes.contains(&receives).then_some(()).ok_or(EINVAL)
}

impl Srq {
    pub(crate) fn new(
        device: &Device,
        pd: UseRef<Domain>,
        receives: u32,
        sges: u32,
        events: Events<SrqEvent>,
        user: Option<&mut UserData<'_>>,
    ) -> Result<Self> {
        check_size(device, receives)?;
        if sges > device.attributes().limits.sges {
            return Err(EINVAL);
        }
        // Held until the queue is entry, so that the device's removal cannot miss it.
        let provider = device.provider()?;
        let queue = provider.create_srq(
            SrqInit {
                domain: &pd,
                receives,
                sges,
                events,
            },
            user,
        )?;
        let qps = new_id_table!(u32::MAX)?;
        let record = pin_init!(SrqRecord {
            queue <- SleepableRevocable::new(queue),
            pd,
            qps,
            use_count: UseCount::new(),
        });
        let record = Arc::pin_init(record, GFP_KERNEL_ACCOUNT)?;
        let entry = device.restrack.srqs.insert(record.clone())?;
        Ok(Self { record, entry })
    }

    pub(crate) fn id(&self) -> u32 {
        self.entry.id()
    }

    pub(crate) fn use_ref(&self) -> UseRef<SrqRecord> {
        UseRef::new(&self.record, self.id())
    }

    pub(crate) fn is_in_use(&self) -> bool {
        self.record.use_count.count() > 0
    }

    /// Adds a receive, in any context. `ENOSPC` if the queue is full.
    pub fn post_receive(&self, id: u64, sges: &[Sge]) -> Result {
        self.record.queue()?.post_receive(id, sges)
    }

    /// What it really holds, and its limit.
    pub fn attributes(&self) -> Result<SrqAttributes> {
        Ok(self.record.queue()?.attributes())
    }

    pub(crate) fn modify(
        &mut self,
        device: &Device,
        change: SrqChange,
        user: &mut UserData<'_>,
    ) -> Result {
        if let Some(receives) = change.receives {
            check_size(device, receives)?;
        }
        self.record.queue()?.modify(change, user)
    }
}

impl Drop for Srq {
    fn drop(&mut self) {
        self.record.revoke();
    }
}

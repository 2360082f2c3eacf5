// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use crate::{
    device::Device,
    provider::{CqInit, UserData},
    reasons::{refuse, Because, Limit, Object, VerbResult, Why},
    restrack::CqRecord,
    types::{IdEntry, Notify, Owner, UseCount, UseRef, WorkCompletion},
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};
use rrdma_abstractions::sync::SleepableRevocable;

/// A completion queue.
pub struct Cq {
    record: Arc<CqRecord>,
    entry: IdEntry<Arc<CqRecord>>,
}

fn check_size(device: &Device, entries: u32) -> VerbResult {
    if entries == 0 {
        return refuse(EINVAL, Why::EmptyQueue { object: Object::Cq });
    }
    device.check_limit(Limit::CqEntries, entries)
}

impl Cq {
    pub(crate) fn new(
        device: &Device,
        owner: Owner,
        init: CqInit,
        user: Option<&mut UserData<'_>>,
    ) -> VerbResult<Self> {
        check_size(device, init.entries)?;
        // Held until the queue is listed, so that the device's removal cannot miss it.
        let provider = device.provider().or_system()?;
        if init.stamped && provider.clock().is_none() {
            return refuse(EOPNOTSUPP, Why::Unsupported);
        }
        let queue = provider.create_cq(init, user).or_system()?;
        let record = pin_init!(CqRecord {
            owner,
            capacity: Atomic::new(queue.capacity()),
            use_count: UseCount::new(),
            queue <- SleepableRevocable::new(queue),
        });
        let record = Arc::pin_init(record, GFP_KERNEL_ACCOUNT).or_system()?;
        let entry = device.admit(Limit::Cqs, &device.restrack.cqs, record.clone())?;
        Ok(Self { record, entry })
    }

    pub(super) fn record(&self) -> &Arc<CqRecord> {
        &self.record
    }

    /// Its number in `rdma resource`.
    pub fn id(&self) -> u32 {
        self.entry.id()
    }

    /// How many completions it holds.
    pub fn capacity(&self) -> u32 {
        self.record.capacity()
    }

    pub(crate) fn resize(
        &mut self,
        device: &Device,
        entries: u32,
        user: &mut UserData<'_>,
    ) -> VerbResult {
        check_size(device, entries)?;
        let queue = self.record.queue().or_system()?;
        queue
            .resize(entries, user)
            .because(Why::QueueTooSmall { object: Object::Cq })?;
        self.record.capacity.store(queue.capacity(), Relaxed);
        Ok(())
    }

    pub(crate) fn use_ref(&self) -> UseRef<CqRecord> {
        UseRef::new(&self.record, self.id())
    }

    /// A CQ cannot be destroyed while a work queue completes to it (C11-17).
    pub(crate) fn is_in_use(&self) -> bool {
        self.record.use_count.count() > 0
    }

    /// Takes the oldest completion.
    pub fn poll(&self) -> Result<Option<WorkCompletion>> {
        Ok(self.record.queue()?.poll())
    }

    /// How many completions wait to be polled. Arming raises no event for those.
    pub fn backlog(&self) -> Result<u32> {
        Ok(self.record.queue()?.backlog())
    }

    /// Asks for one [`CqEvent::Completion`](super::CqEvent::Completion), at the next completion of that kind.
    pub fn arm(&self, notify: Notify) -> Result {
        self.record.queue()?.arm(notify);
        Ok(())
    }
}

impl Drop for Cq {
    fn drop(&mut self) {
        self.record.revoke();
    }
}

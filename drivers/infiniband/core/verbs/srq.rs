// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues.

use crate::{
    device::Device,
    keys::Domain,
    new_id_table,
    provider::{SrqInit, UserData},
    reasons::{refuse, Because, Limit, Object, Refused, Verb, VerbResult, Why},
    restrack::{SrqRecord, XrcSrq},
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

fn check_size(device: &Device, receives: u32) -> VerbResult {
    if receives == 0 {
        return refuse(
            EINVAL,
            Why::EmptyQueue {
                object: Object::Srq,
            },
        );
    }
    device.check_limit(Limit::SrqRequests, receives)
}

impl Srq {
    pub(crate) fn new(
        device: &Device,
        (pd, xrc): (UseRef<Domain>, Option<XrcSrq>),
        receives: u32,
        sges: u32,
        events: Events<SrqEvent>,
        user: Option<&mut UserData<'_>>,
    ) -> VerbResult<Self> {
        check_size(device, receives)?;
        device.check_limit(Limit::SrqSges, sges)?;
        // Held until the queue is listed, so that the device's removal cannot miss it.
        let provider = device.provider().or_system()?;
        let cq = xrc
            .as_ref()
            .map(|xrc| xrc.cq.queue())
            .transpose()
            .or_system()?;
        let queue = provider
            .create_srq(
                SrqInit {
                    domain: &pd,
                    receives,
                    sges,
                    events,
                    xrc: xrc
                        .as_ref()
                        .zip(cq.as_ref())
                        .map(|(xrc, cq)| (xrc.xrcd.id(), cq.as_any())),
                },
                user,
            )
            .or_system()?;
        drop(cq);
        let qps = new_id_table!(u32::MAX).or_system()?;
        let record = pin_init!(SrqRecord {
            queue <- SleepableRevocable::new(queue),
            pd,
            xrc,
            qps,
            use_count: UseCount::new(),
        });
        let record = Arc::pin_init(record, GFP_KERNEL_ACCOUNT).or_system()?;
        let entry = device.admit(Limit::Srqs, &device.restrack.srqs, record.clone())?;
        Ok(Self { record, entry })
    }

    pub(crate) fn id(&self) -> u32 {
        self.entry.id()
    }

    /// What XRC requests name it by.
    pub(crate) fn number(&self) -> Result<u32> {
        Ok(self.record.queue()?.number())
    }

    pub(crate) fn use_ref(&self) -> UseRef<SrqRecord> {
        UseRef::new(&self.record, self.id())
    }

    pub(crate) fn is_in_use(&self) -> bool {
        self.record.use_count.count() > 0
    }

    /// Adds a receive, in any context. `ENOSPC` if the queue is full.
    pub fn post_receive(&self, id: u64, sges: &[Sge]) -> Result {
        let posted = (self.record.queue()).and_then(|queue| queue.post_receive(id, sges));
        posted.map_err(|error| {
            Refused::of_post(error, Object::Srq)
                .report(Verb::PostSrqRecv, |why| self.record.pd.event(why))
        })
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
    ) -> VerbResult {
        if let Some(receives) = change.receives {
            check_size(device, receives)?;
        }
        self.record
            .queue()
            .or_system()?
            .modify(change, user)
            .because(Why::QueueTooSmall {
                object: Object::Srq,
            })
    }
}

impl Drop for Srq {
    fn drop(&mut self) {
        self.record.revoke();
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues.

use crate::work_queues::{RecvProducer, RecvQueue};
use core::any::Any;
use kernel::{
    prelude::*,
    sync::{new_spinlock_irq, Arc, SpinLockIrq},
};
use rrdma_abstractions::{mm::Backing, new_spinlock_bh, sync::SpinLockBh, uapi};
use rrdma_core::{
    provider::{SharedReceiveQueue, SrqInit, UserData},
    verbs::{Domain, Events, SrqAttributes, SrqChange, SrqEvent},
};
use rrdma_transport::{RecvRequest, Sge};

struct Inner {
    receives: RecvQueue,
    limit: u32,
}

#[pin_data]
struct Queue {
    #[pin]
    inner: SpinLockBh<Inner>,
    /// For a queue of the kernel's.
    #[pin]
    producer: SpinLockIrq<Option<RecvProducer>>,
    domain: Arc<Domain>,
    events: Events<SrqEvent>,
    sges: u32,
}

/// A shared receive queue.
#[derive(Clone)]
pub struct Srq(Arc<Queue>);

impl Srq {
    /// See [`Provider::create_srq`](rrdma_core::provider::Provider::create_srq).
    pub fn new(init: SrqInit<'_>, user: Option<&mut UserData<'_>>) -> Result<Self> {
        let sges = init.sges.max(1);
        let receives = RecvQueue::new(init.receives, sges, Backing::Whole)?;
        let producer = user.is_none().then(|| RecvProducer::new(&receives));
        if let Some(user) = user {
            let mi = receives.slots.ring.share(user)?;
            user.reply(&uapi::rxe_create_srq_resp {
                mi,
                ..Default::default()
            })?;
        }
        let queue = pin_init!(Queue {
            inner <- new_spinlock_bh!(Inner { receives, limit: 0 }),
            producer <- new_spinlock_irq!(producer),
            domain: init.domain.clone(),
            events: init.events,
            sges,
        });
        Arc::pin_init(queue, GFP_KERNEL_ACCOUNT).map(Self)
    }

    /// The memory that its receives may use.
    pub(crate) fn domain(&self) -> &Arc<Domain> {
        &self.0.domain
    }

    /// Takes the next receive. Its slot is free at once, since receives complete in any order.
    pub(crate) fn fetch(&self, sges: &mut [Sge]) -> Option<RecvRequest> {
        let mut inner = self.0.inner.lock();
        let request = inner.receives.fetch(sges)?;
        inner.receives.slots.release();
        if inner.limit != 0 && inner.receives.slots.len() < inner.limit {
            inner.limit = 0;
            drop(inner);
            self.0.events.raise(SrqEvent::LimitReached);
        }
        Some(request)
    }

    fn resize(&self, receives: u32, user: &mut UserData<'_>) -> Result {
        // This keeps the old ring, too, until the lock has been released: freeing it may sleep.
        let backlog = self.0.inner.lock().receives.slots.backlog();
        let ring = backlog.copy(receives)?;
        let mapping = ring.share(user)?;
        user.reply_at(user.request()?, &mapping)?;
        self.0.inner.lock().receives.slots.move_to(&backlog, ring);
        Ok(())
    }
}

impl SharedReceiveQueue for Srq {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn attributes(&self) -> SrqAttributes {
        let inner = self.0.inner.lock();
        SrqAttributes {
            receives: inner.receives.slots.ring.capacity(),
            sges: self.0.sges,
            limit: inner.limit,
        }
    }

    fn post_receive(&self, id: u64, sges: &[Sge]) -> Result {
        if sges.len() > self.0.sges as usize {
            return Err(EINVAL);
        }
        Option::as_mut(&mut self.0.producer.lock())
            .ok_or(EINVAL)?
            .post(id, sges)
    }

    fn modify(&self, change: SrqChange, user: &mut UserData<'_>) -> Result {
        let old = self.attributes();
        if change.limit.unwrap_or(old.limit) > change.receives.unwrap_or(old.receives) {
            return Err(EINVAL);
        }
        if let Some(receives) = change.receives {
            self.resize(receives, user)?;
        }
        if let Some(limit) = change.limit {
            self.0.inner.lock().limit = limit;
        }
        Ok(())
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues.

use crate::{
    cq::Cq,
    work_queues::{RecvProducer, RecvQueue},
};
use core::{any::Any, convert::Infallible};
use kernel::{
    prelude::*,
    sync::{new_spinlock_irq, Arc, SpinLockIrq},
};
use rrdma_abstractions::{
    mm::Backing,
    new_spinlock_bh,
    sync::{Entry, SleepableGuard, SpinLockBh, Table},
    uapi,
};
use rrdma_core::{
    provider::{SharedReceiveQueue, SrqInit, UserData},
    verbs::{Domain, Events, SrqAttributes, SrqChange, SrqEvent},
};
use rrdma_transport::{RecvRequest, Sge};

struct Inner {
    receives: RecvQueue,
    limit: u32,
}

/// What its queue pairs keep of one.
#[pin_data]
pub(crate) struct SharedQueue {
    #[pin]
    inner: SpinLockBh<Inner>,
    /// For a queue of the kernel's.
    #[pin]
    producer: SpinLockIrq<Option<RecvProducer>>,
    /// The memory that its receives may use.
    pub(crate) domain: Arc<Domain>,
    events: Events<SrqEvent>,
    sges: u32,
}

impl SharedQueue {
    /// Takes the next receive. Its slot is free at once, since receives complete in any order.
    pub(crate) fn fetch(&self, sges: &mut [Sge]) -> Option<RecvRequest> {
        let mut inner = self.inner.lock();
        let request = inner.receives.fetch(sges.get_mut(..self.sges as usize)?)?;
        inner.receives.slots.release();
        if inner.limit != 0 && inner.receives.slots.len() < inner.limit {
            inner.limit = 0;
            drop(inner);
            self.events.raise(SrqEvent::LimitReached);
        }
        Some(request)
    }
}

/// An SRQ of XRC, as a target finds it.
pub(crate) struct XrcSrq {
    pub(crate) queue: Arc<SharedQueue>,
    pub(crate) cq: Cq,
    pub(crate) number: u32,
    xrcd: u32,
}

/// Those of one HCA, by their numbers.
pub(crate) type XrcSrqs = Table<XrcSrq>;

/// The SRQs that an XRC target can reach. It keeps none, since any can go while it runs.
pub(crate) struct XrcDomain {
    pub(crate) all: Arc<XrcSrqs>,
    pub(crate) number: u32,
}

impl XrcDomain {
    pub(crate) fn srq(&self, number: u32) -> Option<SleepableGuard<'_, XrcSrq>> {
        self.all.get(number).filter(|srq| srq.xrcd == self.number)
    }
}

/// A shared receive queue.
pub(crate) struct Srq {
    /// Dropping it waits for the targets that are using it.
    xrc: Option<Entry<XrcSrq>>,
    pub(crate) queue: Arc<SharedQueue>,
}

impl Srq {
    pub(crate) fn new(init: SrqInit<'_>, user: Option<&mut UserData<'_>>) -> Result<Self> {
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
        let queue = pin_init!(SharedQueue {
            inner <- new_spinlock_bh!(Inner { receives, limit: 0 }),
            producer <- new_spinlock_irq!(producer),
            domain: init.domain.clone(),
            events: init.events,
            sges,
        });
        Ok(Self {
            xrc: None,
            queue: Arc::pin_init(queue, GFP_KERNEL_ACCOUNT)?,
        })
    }

    /// Lets the targets of an XRC domain find it by `number`.
    pub(crate) fn extend(&mut self, all: &Arc<XrcSrqs>, number: u32, xrcd: u32, cq: &Cq) -> Result {
        let (queue, cq) = (self.queue.clone(), cq.clone());
        self.xrc = Some(all.insert::<Infallible>(
            number,
            XrcSrq {
                queue,
                cq,
                number,
                xrcd,
            },
        )?);
        Ok(())
    }

    fn resize(&self, receives: u32, user: &mut UserData<'_>) -> Result {
        // This keeps the old ring, too, until the lock has been released: freeing it may sleep.
        let backlog = self.queue.inner.lock().receives.slots.backlog();
        let ring = backlog.copy(receives)?;
        let mapping = ring.share(user)?;
        user.reply_at(user.request()?, &mapping)?;
        self.queue
            .inner
            .lock()
            .receives
            .slots
            .move_to(&backlog, ring);
        Ok(())
    }
}

impl SharedReceiveQueue for Srq {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn number(&self) -> u32 {
        self.xrc.as_ref().map_or(0, |xrc| xrc.number)
    }

    fn attributes(&self) -> SrqAttributes {
        let inner = self.queue.inner.lock();
        SrqAttributes {
            receives: inner.receives.slots.ring.capacity(),
            sges: self.queue.sges,
            limit: inner.limit,
        }
    }

    fn post_receive(&self, id: u64, sges: &[Sge]) -> Result {
        if sges.len() > self.queue.sges as usize {
            return Err(EINVAL);
        }
        Option::as_mut(&mut self.queue.producer.lock())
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
            self.queue.inner.lock().limit = limit;
        }
        Ok(())
    }
}

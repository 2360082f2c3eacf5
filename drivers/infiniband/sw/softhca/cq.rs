// SPDX-License-Identifier: GPL-2.0

//! Completion queues.
//!
//! A completion is stamped under its queue's lock, so the stamps in a queue never decrease.

mod record;

use crate::ring::{Producer, Ring};
use kernel::{
    prelude::*,
    sync::{new_spinlock_irq, Arc, SpinLockIrq},
};
use record::Format;
use rrdma_abstractions::{fifo::Fifo, mm::Backing, new_spinlock_bh, sync::SpinLockBh, uapi};
use rrdma_core::{
    clock::Clock,
    provider::{CompletionQueue, CqInit, UserData},
    verbs::{CqEvent, Events, Notify, WorkCompletion},
};
use rrdma_transport::{Completion, Status};
use rrdma_wire::Qpn;

/// A queue's entries, and what decides its next event.
struct Inner<E> {
    entries: E,
    armed: Option<Notify>,
    /// Whether the last completion was lost. One event reports a whole run of them.
    overflowing: bool,
}

impl<E> Inner<E> {
    fn new(entries: E) -> Self {
        Self {
            entries,
            armed: None,
            overflowing: false,
        }
    }

    fn arm(&mut self, notify: Notify) {
        self.armed = self.armed.max(Some(notify));
    }

    /// Returns the event for a completion that has been added, or has found the queue full.
    #[inline]
    fn event(&mut self, completion: &Completion, is_lost: bool) -> Option<CqEvent> {
        let solicited = completion.solicited || completion.status != Status::Success;
        match (core::mem::replace(&mut self.overflowing, is_lost), is_lost) {
            (true, true) => None,
            (false, true) => Some(CqEvent::Overflow),
            (_, false) => (self.armed)
                .take_if(|armed| solicited || *armed == Notify::All)
                .map(|_| CqEvent::Completion),
        }
    }
}

impl Inner<Producer> {
    #[inline]
    fn take_arming(&mut self) {
        self.armed = self.armed.max(self.entries.take_arming());
    }
}

enum Entries {
    User(Pin<KBox<SpinLockBh<Inner<Producer>>>>, Format),
    /// The kernel polls with interrupts off, too.
    Kernel {
        inner: Pin<KBox<SpinLockIrq<Inner<Fifo<WorkCompletion>>>>>,
        capacity: u32,
        /// If its completions are stamped.
        clock: Option<Arc<dyn Clock>>,
    },
}

impl Entries {
    fn for_user(init: &CqInit, user: &mut UserData<'_>) -> Result<Self> {
        let format = match init.stamped {
            true => Format::requested(user)?,
            false => Format::PLAIN,
        };
        let ring = Ring::new(init.entries, format.size(), Backing::Whole)?;
        let mi = ring.share(user)?;
        match init.stamped {
            true => user.reply(&uapi::rrdma_create_cq_resp {
                mi,
                record_size: format.size() as u32,
                reserved: 0,
            })?,
            false => user.reply(&uapi::rxe_create_cq_resp { mi })?,
        }
        let inner = new_spinlock_bh!(Inner::new(Producer::new(ring)));
        Ok(Self::User(
            KBox::pin_init(inner, GFP_KERNEL_ACCOUNT)?,
            format,
        ))
    }

    fn for_kernel(init: &CqInit, clock: &Arc<dyn Clock>) -> Result<Self> {
        let inner = Inner::new(Fifo::new(init.entries as usize)?);
        Ok(Self::Kernel {
            inner: KBox::pin_init(new_spinlock_irq!(inner), GFP_KERNEL_ACCOUNT)?,
            capacity: init.entries,
            clock: init.stamped.then(|| clock.clone()),
        })
    }
}

struct Queue {
    entries: Entries,
    events: Events<CqEvent>,
}

/// A completion queue.
#[derive(Clone)]
pub struct Cq(Arc<Queue>);

/// A completion was lost, because the queue is full.
pub(crate) struct Overflow;

impl Cq {
    /// See [`Provider::create_cq`](rrdma_core::provider::Provider::create_cq). `clock` is the
    /// device's. Only one with the system's clock can stamp completions for user space.
    pub fn new(
        init: CqInit,
        user: Option<&mut UserData<'_>>,
        clock: &Arc<dyn Clock>,
    ) -> Result<Self> {
        let entries = match user {
            None => Entries::for_kernel(&init, clock)?,
            Some(user) => Entries::for_user(&init, user)?,
        };
        let events = init.events;
        Ok(Self(Arc::new(
            Queue { entries, events },
            GFP_KERNEL_ACCOUNT,
        )?))
    }

    /// Adds a completion of `qp`, and raises the event that the queue is armed for. `interface` is
    /// that of [`WorkCompletion`].
    pub(crate) fn push(
        &self,
        qp: Qpn,
        completion: &Completion,
        interface: u32,
    ) -> Result<(), Overflow> {
        let (is_lost, event) = match &self.0.entries {
            Entries::User(inner, format) => {
                let mut inner = inner.lock();
                let is_lost = format.push(&mut inner.entries, qp, completion).is_err();
                inner.take_arming();
                (is_lost, inner.event(completion, is_lost))
            }
            Entries::Kernel { inner, clock, .. } => {
                let mut inner = inner.lock();
                let stamp = clock.as_ref().map(|clock| clock.stamp());
                let mut entry = WorkCompletion::new(qp, *completion, stamp);
                entry.interface = completion.source.map_or(0, |_| interface);
                let is_lost = inner.entries.push(entry).is_err();
                (is_lost, inner.event(completion, is_lost))
            }
        };
        if let Some(event) = event {
            self.0.events.raise(event);
        }
        (!is_lost).then_some(()).ok_or(Overflow)
    }
}

impl CompletionQueue for Cq {
    fn capacity(&self) -> u32 {
        match &self.0.entries {
            Entries::User(inner, _) => inner.lock().entries.ring.capacity(),
            Entries::Kernel { capacity, .. } => *capacity,
        }
    }

    fn arm(&self, notify: Notify) {
        match &self.0.entries {
            Entries::User(inner, _) => {
                let mut inner = inner.lock();
                inner.arm(notify);
                inner.entries.offer_arming();
            }
            Entries::Kernel { inner, .. } => inner.lock().arm(notify),
        }
    }

    fn poll(&self) -> Option<WorkCompletion> {
        match &self.0.entries {
            Entries::User(..) => None,
            Entries::Kernel { inner, .. } => inner.lock().entries.pop(),
        }
    }

    fn backlog(&self) -> u32 {
        match &self.0.entries {
            Entries::User(..) => 0,
            Entries::Kernel { inner, .. } => inner.lock().entries.len() as u32,
        }
    }

    fn resize(&self, entries: u32, user: &mut UserData<'_>) -> Result {
        let Entries::User(inner, _) = &self.0.entries else {
            return Err(EOPNOTSUPP);
        };
        // These two keep both rings until the lock has been released: freeing one may sleep.
        let backlog = inner.lock().entries.backlog();
        let ring = backlog.copy(entries)?;
        let mi = ring.share(user)?;
        user.reply(&uapi::rxe_resize_cq_resp { mi })?;
        let mut inner = inner.lock();
        inner.take_arming();
        inner.entries.move_to(&backlog, &ring)
    }
}

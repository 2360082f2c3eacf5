// SPDX-License-Identifier: GPL-2.0

//! Completion queues.
//!
//! A completion is stamped under its queue's lock, so the stamps in a queue never decrease.

mod record;

use crate::ring::{Producer, Ring};
use kernel::{prelude::*, sync::Arc};
use record::Format;
use rrdma_abstractions::{fifo::Fifo, mm::Backing, new_spinlock_bh, sync::SpinLockBh, uapi};
use rrdma_core::{
    clock::{Clock, SystemClock},
    provider::{CompletionQueue, CqInit, UserData},
    verbs::{CqEvent, Events, Notify, WorkCompletion},
};
use rrdma_transport::{Completion, Status};
use rrdma_wire::Qpn;

enum Entries {
    User(Producer, Format),
    Kernel {
        queue: Fifo<WorkCompletion>,
        capacity: u32,
        stamped: bool,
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
        Ok(Self::User(Producer::new(ring), format))
    }

    fn shared(&mut self) -> Result<&mut Producer> {
        match self {
            Self::User(producer, _) => Ok(producer),
            Self::Kernel { .. } => Err(EOPNOTSUPP),
        }
    }
}

struct Inner {
    entries: Entries,
    armed: Option<Notify>,
    /// Whether the last completion was lost. One event reports a whole run of them.
    overflowing: bool,
}

#[pin_data]
struct Queue {
    #[pin]
    inner: SpinLockBh<Inner>,
    events: Events<CqEvent>,
}

/// A completion queue.
#[derive(Clone)]
pub struct Cq(Arc<Queue>);

/// A completion was lost, because the queue is full.
pub(crate) struct Overflow;

impl Cq {
    /// See [`Provider::create_cq`](rrdma_core::provider::Provider::create_cq).
    pub fn new(init: CqInit, user: Option<&mut UserData<'_>>) -> Result<Self> {
        let entries = match user {
            None => Entries::Kernel {
                queue: Fifo::new(init.entries as usize)?,
                capacity: init.entries,
                stamped: init.stamped,
            },
            Some(user) => Entries::for_user(&init, user)?,
        };
        let queue = pin_init!(Queue {
            inner <- new_spinlock_bh!(Inner { entries, armed: None, overflowing: false }),
            events: init.events,
        });
        Arc::pin_init(queue, GFP_KERNEL_ACCOUNT).map(Self)
    }

    /// Adds a completion of `qp`, and raises the event that the queue is armed for. `interface` is
    /// that of [`WorkCompletion`].
    pub(crate) fn push(
        &self,
        qp: Qpn,
        completion: &Completion,
        interface: u32,
    ) -> Result<(), Overflow> {
        let solicited = completion.solicited || completion.status != Status::Success;

        let mut inner = self.0.inner.lock();
        let full = match &mut inner.entries {
            Entries::User(ring, format) => format.push(ring, qp, completion).is_err(),
            Entries::Kernel { queue, stamped, .. } => {
                let timestamp = stamped.then(|| SystemClock.stamp());
                let mut entry = WorkCompletion::new(qp, *completion, timestamp);
                entry.interface = completion.source.map_or(0, |_| interface);
                queue.push(entry).is_err()
            }
        };
        let event = match (core::mem::replace(&mut inner.overflowing, full), full) {
            (true, true) => None,
            (false, true) => Some(CqEvent::Overflow),
            (_, false) => (inner.armed)
                .take_if(|armed| solicited || *armed == Notify::All)
                .map(|_| CqEvent::Completion),
        };
        drop(inner);
        if let Some(event) = event {
            self.0.events.raise(event);
        }
        (!full).then_some(()).ok_or(Overflow)
    }
}

impl CompletionQueue for Cq {
    fn capacity(&self) -> u32 {
        match &self.0.inner.lock().entries {
            Entries::User(producer, _) => producer.ring.capacity(),
            Entries::Kernel { capacity, .. } => *capacity,
        }
    }

    fn arm(&self, notify: Notify) {
        let mut inner = self.0.inner.lock();
        inner.armed = inner.armed.max(Some(notify));
    }

    fn poll(&self) -> Option<WorkCompletion> {
        match &mut self.0.inner.lock().entries {
            Entries::User(..) => None,
            Entries::Kernel { queue, .. } => queue.pop(),
        }
    }

    fn resize(&self, entries: u32, user: &mut UserData<'_>) -> Result {
        // These two keep both rings until the lock has been released: freeing one may sleep.
        let backlog = self.0.inner.lock().entries.shared()?.backlog();
        let ring = backlog.copy(entries)?;
        let mi = ring.share(user)?;
        user.reply(&uapi::rxe_resize_cq_resp { mi })?;
        let mut inner = self.0.inner.lock();
        inner.entries.shared()?.move_to(&backlog, &ring)
    }
}

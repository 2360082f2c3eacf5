// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{fifo::Fifo, new_spinlock_bh, sync::SpinLockBh};
use rrdma_core::{
    clock::{Clock, WideClock},
    provider::{CompletionQueue, CqInit},
    verbs::{Completion, CqEvent, Events, Notify, Status, WorkCompletion},
};
use rrdma_wire::Qpn;

struct Inner {
    completions: Fifo<WorkCompletion>,
    armed: Option<Notify>,
}

#[pin_data]
struct Queue {
    #[pin]
    inner: SpinLockBh<Inner>,
    events: Events<CqEvent>,
    capacity: u32,
    /// If its completions are stamped.
    clock: Option<Arc<WideClock>>,
}

#[derive(Clone)]
pub(crate) struct Cq(Arc<Queue>);

impl Cq {
    pub(crate) fn new(init: CqInit, clock: &Arc<WideClock>) -> Result<Self> {
        let (capacity, events) = (init.entries, init.events);
        let clock = init.stamped.then(|| clock.clone());
        let inner = Inner {
            completions: Fifo::new(capacity as usize)?,
            armed: None,
        };
        Arc::pin_init(
            pin_init!(Queue { inner <- new_spinlock_bh!(inner), events, capacity, clock }),
            GFP_KERNEL,
        )
        .map(Self)
    }

    pub(crate) fn push(&self, qp: Qpn, completion: Completion) {
        let solicited = completion.solicited || completion.status != Status::Success;
        let mut inner = self.0.inner.lock();
        let timestamp = self.0.clock.as_ref().map(|clock| clock.stamp());
        let event = match inner
            .completions
            .push(WorkCompletion::new(qp, completion, timestamp))
        {
            Err(_) => Some(CqEvent::Overflow),
            Ok(()) => (inner
                .armed
                .take_if(|armed| solicited || *armed == Notify::All))
            .map(|_| CqEvent::Completion),
        };
        drop(inner);
        if let Some(event) = event {
            self.0.events.raise(event);
        }
    }
}

impl CompletionQueue for Cq {
    fn capacity(&self) -> u32 {
        self.0.capacity
    }

    fn arm(&self, notify: Notify) {
        let mut inner = self.0.inner.lock();
        inner.armed = inner.armed.max(Some(notify));
    }

    fn backlog(&self) -> u32 {
        self.0.inner.lock().completions.len() as u32
    }

    fn poll(&self) -> Option<WorkCompletion> {
        self.0.inner.lock().completions.pop()
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The packets that have reached an attached port, and that its QPs have yet to take.

use crate::batch::Batch;
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{
    deferred::{Deferred, Work},
    new_spinlock_bh,
    sync::SpinLockBh,
};

/// How many batches one softirq takes.
const BUDGET: usize = 16;

/// The room that it starts with.
const USUAL: usize = 256;

/// Batches that hold no credit are dropped when it has this many.
const MAX_UNCREDITED: usize = 8192;

/// Takes a port's packets, in a softirq.
pub(crate) trait Receiver: Send + Sync {
    fn receive(&self, batch: &Batch);
}

struct Queue {
    /// The newest is last.
    arriving: KVec<Arc<Batch>>,
    /// These are older than those, and the oldest is last.
    leaving: KVec<Arc<Batch>>,
}

impl Queue {
    fn pop(&mut self) -> Option<Arc<Batch>> {
        if self.leaving.is_empty() {
            core::mem::swap(&mut self.arriving, &mut self.leaving);
            self.leaving.reverse();
        }
        self.leaving.pop()
    }
}

#[pin_data]
pub(crate) struct Inbox {
    #[pin]
    queue: SpinLockBh<Queue>,
    receiver: KBox<dyn Receiver>,
}

impl Inbox {
    pub(crate) fn new(receiver: KBox<dyn Receiver>) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            queue <- new_spinlock_bh!(Queue {
                arriving: KVec::with_capacity(USUAL, GFP_KERNEL)?,
                leaving: KVec::with_capacity(USUAL, GFP_KERNEL)?,
            }),
            receiver,
        })
    }

    pub(crate) fn push(this: &Deferred<Self>, batch: Arc<Batch>) -> Result {
        let mut queue = this.queue.lock();
        if batch.credit.is_none() && queue.arriving.len() >= MAX_UNCREDITED {
            return Err(ENOBUFS);
        }
        queue.arriving.push(batch, GFP_ATOMIC | __GFP_NOWARN)?;
        this.schedule();
        Ok(())
    }
}

impl Work for Inbox {
    fn run(this: &Deferred<Self>) {
        for _ in 0..BUDGET {
            let Some(batch) = this.queue.lock().pop() else {
                return;
            };
            this.receiver.receive(&batch);
        }
        this.schedule();
    }
}

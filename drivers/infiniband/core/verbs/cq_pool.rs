// SPDX-License-Identifier: GPL-2.0

//! Sharing completion queues, so that many QPs need few runs of a handler.

use super::PollContext;
use kernel::{
    prelude::*,
    sync::{Arc, LockClassKey, Mutex},
};

/// The least size of a shared queue.
const ENTRIES: u32 = 4096;

struct Slot<T> {
    cq: Arc<T>,
    context: PollContext,
    vector: u32,
    users: u32,
    /// The entries that no user has asked for.
    room: u32,
}

/// Completion queues of one device, each a `T` that holds a [`PolledCq`](super::PolledCq). One is
/// made when it is needed, and dropped with its last user. The methods sleep.
#[pin_data]
pub struct CqPool<T> {
    #[pin]
    slots: Mutex<KVec<Slot<T>>>,
}

/// Generic code would give each module its own copy of the name, and lockdep wants one for a key.
#[inline(never)]
fn lock_class() -> (&'static CStr, Pin<&'static LockClassKey>) {
    (c"CqPool::slots", kernel::static_lock_class!())
}

impl<T: Unpin> CqPool<T> {
    /// Makes an empty pool.
    pub fn new() -> impl PinInit<Self> {
        let (name, class) = lock_class();
        pin_init!(Self { slots <- Mutex::new(KVec::new(), name, class) })
    }

    /// Reserves `entries` in a queue. Users with different vectors do not share one, so that their
    /// handlers can run at the same time. `create` makes a queue of the given size.
    pub fn get(
        &self,
        entries: u32,
        (context, vector): (PollContext, u32),
        create: impl FnOnce(u32) -> Result<T>,
    ) -> Result<Arc<T>> {
        if context == PollContext::Direct {
            return Err(EINVAL);
        }
        let mut slots = self.slots.lock();
        for slot in slots
            .iter_mut()
            .filter(|slot| (slot.context, slot.vector) == (context, vector))
        {
            if let Some(room) = slot.room.checked_sub(entries) {
                (slot.room, slot.users) = (room, slot.users.saturating_add(1));
                return Ok(slot.cq.clone());
            }
        }
        let cq = Arc::new(create(entries.max(ENTRIES))?, GFP_KERNEL)?;
        let room = ENTRIES.saturating_sub(entries);
        slots.push(
            Slot {
                cq: cq.clone(),
                context,
                vector,
                users: 1,
                room,
            },
            GFP_KERNEL,
        )?;
        Ok(cq)
    }

    /// Gives back what was reserved in the queue that `is_it` picks.
    pub fn put(&self, entries: u32, is_it: impl Fn(&T) -> bool) {
        let mut slots = self.slots.lock();
        let Some((index, slot)) = slots
            .iter_mut()
            .enumerate()
            .find(|(_, slot)| is_it(&slot.cq))
        else {
            return;
        };
        (slot.room, slot.users) = (
            slot.room.saturating_add(entries),
            slot.users.saturating_sub(1),
        );
        let unused = (slot.users == 0).then(|| slots.remove(index));
        // Dropping a queue waits for its handler, which may be waiting for the pool.
        drop(slots);
        drop(unused);
    }
}

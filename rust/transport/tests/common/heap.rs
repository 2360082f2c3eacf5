// SPDX-License-Identifier: GPL-2.0

//! The transport's memory, on the host.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rrdma_transport::congestion::{Destination, Shared};
use rrdma_transport::{OutOfOrderQueue, Storage, MAX_WINDOW};
use rrdma_wire::Psn;

thread_local! {
    /// How many packets fit in an out-of-order queue.
    pub(crate) static QUEUE_ROOM: Cell<usize> = const { Cell::new(usize::MAX) };
    /// Whether a QP can allocate while it runs.
    pub(crate) static HAS_MEMORY: Cell<bool> = const { Cell::new(true) };
}

pub(crate) struct Heap;

impl Storage for Heap {
    type Slice<T: Send> = Vec<T>;
    type Extra<T: Send> = Vec<T>;
    type OutOfOrderQueue = Copies;
    type Shared = Address;

    fn slice<T: Clone + Send>(value: T, len: usize) -> Option<Vec<T>> {
        Some(vec![value; len])
    }

    fn extra<T: Clone + Send>(value: T, len: usize) -> Option<Vec<T>> {
        assert!(size_of::<T>() * len <= 32 << 10);
        HAS_MEMORY.get().then(|| vec![value; len])
    }
}

#[derive(Default)]
pub(crate) struct Copies(HashMap<u32, (Psn, Vec<u8>)>);

impl OutOfOrderQueue for Copies {
    type Copy = Vec<u8>;

    fn put(&mut self, psn: Psn, packet: &[u8]) -> bool {
        let fits = self.0.len() < QUEUE_ROOM.get();
        if fits {
            let slot = psn.get() % MAX_WINDOW;
            assert!(self.0.insert(slot, (psn, packet.to_vec())).is_none());
        }
        fits
    }

    fn take(&mut self, psn: Psn) -> Option<Vec<u8>> {
        let (kept, packet) = self.0.remove(&(psn.get() % MAX_WINDOW))?;
        assert_eq!(kept, psn);
        Some(packet)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Address(Arc<Mutex<Destination>>);

impl Shared for Address {
    fn with<R>(&self, access: impl FnOnce(&mut Destination) -> R) -> R {
        access(&mut self.0.lock().unwrap())
    }
}

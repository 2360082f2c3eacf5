// SPDX-License-Identifier: GPL-2.0

//! The transport's memory, on the host.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rrdma_transport::congestion::{Destination, Shared};
use rrdma_transport::{OutOfOrderQueue, Storage};
use rrdma_wire::Psn;

thread_local! {
    /// How many packets fit in an out-of-order queue.
    pub(crate) static QUEUE_ROOM: Cell<usize> = const { Cell::new(usize::MAX) };
}

pub(crate) struct Heap;

impl Storage for Heap {
    type Slice<T: Send> = Vec<T>;
    type OutOfOrderQueue = Copies;
    type Shared = Address;

    fn slice<T: Clone + Send>(value: T, len: usize) -> Option<Vec<T>> {
        Some(vec![value; len])
    }
}

#[derive(Default)]
pub(crate) struct Copies(HashMap<u32, Vec<u8>>);

impl OutOfOrderQueue for Copies {
    type Copy = Vec<u8>;

    fn put(&mut self, psn: Psn, packet: &[u8]) -> bool {
        let fits = self.0.len() < QUEUE_ROOM.get();
        if fits {
            let apart = |other| psn.since(other).min(other.since(psn));
            assert!(self
                .0
                .keys()
                .all(|&other| (1..128).contains(&apart(Psn::new(other)))));
            self.0.insert(psn.get(), packet.to_vec());
        }
        fits
    }

    fn take(&mut self, psn: Psn) -> Option<Vec<u8>> {
        self.0.remove(&psn.get())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Address(Arc<Mutex<Destination>>);

impl Shared for Address {
    fn with<R>(&self, access: impl FnOnce(&mut Destination) -> R) -> R {
        access(&mut self.0.lock().unwrap())
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Where a subnet keeps its nodes and its tables.

use core::ops::{Deref, DerefMut};
use kernel::prelude::*;
use rrdma_core::mad::Growable;
use rrdma_mgmt::{Buffer, NoMemory, Storage};

/// Lists grow while a subnet is built, and buffers under its spinlock.
pub struct Memory;

impl Storage for Memory {
    type List<T: Send> = Growable<T>;
    type Buffer = AtomicBuffer;
}

/// Bytes whose growth does not sleep.
#[derive(Default)]
pub struct AtomicBuffer(KVec<u8>);

impl Deref for AtomicBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for AtomicBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

impl Buffer for AtomicBuffer {
    fn grow_to(&mut self, len: usize) -> Result<(), NoMemory> {
        (self.0.resize(len, 0, GFP_ATOMIC | __GFP_NOWARN)).map_err(|_| NoMemory)
    }
}

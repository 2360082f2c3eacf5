// SPDX-License-Identifier: GPL-2.0

//! What a provider tells its half in user space: a reply of its own, and memory to map.

use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::{
        atomic::{Atomic, Relaxed},
        new_mutex, Arc, Mutex,
    },
};
use rrdma_abstractions::mm::{Mapping, SharedMemory};
use zerocopy::Immutable;

/// The longest reply that a provider can give.
const MAX_REPLY: usize = 64;

/// The provider's side of one command from user space.
pub struct UserData<'a> {
    mappings: &'a Arc<Mappings>,
    mmap_entries: KVec<MmapEntry>,
    room: usize,
    reply: [u8; MAX_REPLY],
    reply_len: usize,
    /// The start of what the provider's other half sent, for the commands that carry anything.
    pub(crate) request: Option<u64>,
    /// Where the reply goes, if the command has no buffer for one.
    pub(crate) reply_address: Option<u64>,
}

impl<'a> UserData<'a> {
    /// `room` is how long a reply the caller can take.
    pub(crate) fn new(mappings: &'a Arc<Mappings>, room: usize) -> Self {
        Self {
            mappings,
            mmap_entries: KVec::new(),
            room,
            reply: [0; MAX_REPLY],
            reply_len: 0,
            request: None,
            reply_address: None,
        }
    }

    /// Lets the calling context, and no other, map `memory` for as long as the new object lives.
    /// Returns the offset to give to `mmap`.
    pub fn share(&mut self, memory: &Arc<SharedMemory>) -> Result<u64> {
        let entry = self.mappings.insert(memory.clone())?;
        let offset = entry.offset;
        self.mmap_entries.push(entry, GFP_KERNEL_ACCOUNT)?;
        Ok(offset)
    }

    /// Sets the reply. `EINVAL` if the caller left no room for it.
    pub fn reply<T: IntoBytes + Immutable>(&mut self, reply: &T) -> Result {
        if size_of::<T>() > self.room {
            return Err(EINVAL);
        }
        reply.write_to_prefix(&mut self.reply).map_err(|_| EINVAL)?;
        self.reply_len = size_of::<T>();
        Ok(())
    }

    /// The word that came with the command. `EINVAL` if there is none.
    pub fn request(&self) -> Result<u64> {
        self.request.ok_or(EINVAL)
    }

    /// Sets the reply of a command that has no buffer for one, and where in user memory it goes.
    pub fn reply_at<T: IntoBytes + Immutable>(&mut self, address: u64, reply: &T) -> Result {
        self.room = MAX_REPLY;
        self.reply_address = Some(address);
        self.reply(reply)
    }

    pub(crate) fn reply_bytes(&self) -> &[u8] {
        self.reply.get(..self.reply_len).unwrap_or_default()
    }

    /// Lets what has been shared, if anything has, take the place of an object's old memory.
    pub(crate) fn replace_mmap_entries(&mut self, old: &mut KVec<MmapEntry>) {
        if !self.mmap_entries.is_empty() {
            core::mem::swap(&mut self.mmap_entries, old);
        }
    }

    pub(crate) fn into_mmap_entries(self) -> KVec<MmapEntry> {
        self.mmap_entries
    }
}

/// Offsets stay within what a 32-bit program can give to `mmap`.
const OFFSETS: u64 = 1 << 43;

/// The contexts of a device share one address space, in which a
/// [`Watch`](rrdma_abstractions::mm::Watch) unmaps by offset. So they take offsets in turn. It only
/// costs a page fault if two come to overlap all the same.
static NEXT_OFFSET: Atomic<u64> = Atomic::new(0);

/// What one context may map.
///
/// `mmap` comes here with the caller's address space locked, so this has a lock of its own.
#[pin_data]
pub(crate) struct Mappings {
    #[pin]
    entries: Mutex<RBTree<u64, Arc<SharedMemory>>>,
}

impl Mappings {
    pub(crate) fn new() -> Result<Arc<Self>> {
        Arc::pin_init(
            pin_init!(Self { entries <- new_mutex!(RBTree::new()) }),
            GFP_KERNEL_ACCOUNT,
        )
    }

    fn insert(self: &Arc<Self>, memory: Arc<SharedMemory>) -> Result<MmapEntry> {
        let node = RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)?;
        let mut entries = self.entries.lock();
        let next = || NEXT_OFFSET.fetch_add(memory.size() as u64, Relaxed) % OFFSETS;
        let is_free = |offset: &u64| *offset != 0 && entries.get(offset).is_none();
        let offset = core::iter::repeat_with(next).find(is_free).ok_or(ENOMEM)?;
        entries.insert(node.into_node(offset, memory));
        Ok(MmapEntry {
            mappings: self.clone(),
            offset,
        })
    }

    pub(crate) fn map(&self, mapping: Mapping<'_>) -> Result {
        let memory = self.entries.lock().get(&mapping.offset()).cloned();
        mapping.map(memory.ok_or(EINVAL)?)
    }
}

/// Keeps memory mappable. Mappings that exist already outlive it.
pub(crate) struct MmapEntry {
    mappings: Arc<Mappings>,
    offset: u64,
}

impl Drop for MmapEntry {
    fn drop(&mut self) {
        let memory = self.mappings.entries.lock().remove_node(&self.offset);
        drop(memory);
    }
}

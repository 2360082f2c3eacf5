// SPDX-License-Identifier: GPL-2.0

//! Every way of finding an ID other than by its handle, in ordered sets.
//!
//! An ID's keys follow from its state, and are brought up to date after each change. It owns a
//! node for each, so that this cannot fail.

use super::Handle;
use crate::cm::PathKey;
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
};
use rrdma_mgmt::cm;
use rrdma_wire::mad::cm::PortSpace;

/// The most keys that an ID has at once.
pub(super) const KEYS: usize = 9;

/// Several IDs may have the same key. A namespace is given by its `id()`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    /// It has something to do at this time.
    Deadline(u64),
    /// It belongs to this channel.
    Channel(u64),
    /// Its oldest unread event is of this time.
    Unread { channel: u64, since: u64 },
    /// It is a request that this listener's owner has not read yet.
    Backlog(Handle),
    /// It is bound to the device of this index.
    Device(u32),
    /// It listens on every device of this namespace.
    Wildcard(usize),
    /// It holds this port in this namespace.
    Port(PortSpace, u16, usize),
    /// It listens for this service ID on the device of this index.
    Service(u32, u64),
    /// Messages find it by this.
    Wire(PathKey, cm::Key),
}

impl Key {
    /// Whether an ID has it only while something is under way.
    fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::Deadline(_) | Self::Unread { .. } | Self::Backlog(_)
        )
    }
}

type Entry = (Key, Handle);

enum Slot {
    Free(RBTreeNodeReservation<Entry, ()>),
    Used(Key),
}

impl Slot {
    fn key(&self) -> Option<&Key> {
        match self {
            Self::Free(_) => None,
            Self::Used(key) => Some(key),
        }
    }
}

/// One ID's share of the index.
pub(super) struct Slots([Option<Slot>; KEYS]);

impl Slots {
    pub(super) fn new() -> Result<Self> {
        let mut slots = Self(Default::default());
        for slot in &mut slots.0 {
            *slot = Some(Slot::Free(RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)?));
        }
        Ok(slots)
    }
}

#[derive(Default)]
pub(super) struct Index {
    /// These are used all the time. By themselves they are few, however many IDs are idle.
    passing: RBTree<Entry, ()>,
    lasting: RBTree<Entry, ()>,
}

impl Index {
    fn set_mut(&mut self, key: &Key) -> &mut RBTree<Entry, ()> {
        match key.is_passing() {
            true => &mut self.passing,
            false => &mut self.lasting,
        }
    }

    /// Gives an ID these keys in place of those that it had. Each kind keeps to its position.
    pub(super) fn update(&mut self, handle: Handle, slots: &mut Slots, keys: &[Option<Key>; KEYS]) {
        for (slot, key) in slots.0.iter_mut().zip(keys) {
            let node = match slot.take_if(|slot| slot.key() != key.as_ref()) {
                Some(Slot::Used(old)) => (self.set_mut(&old).remove_node(&(old, handle)))
                    .map(|node| node.into_reservation()),
                Some(Slot::Free(node)) => Some(node),
                None => continue,
            };
            *slot = node.map(|node| match *key {
                Some(key) => {
                    self.set_mut(&key).insert(node.into_node((key, handle), ()));
                    Slot::Used(key)
                }
                None => Slot::Free(node),
            });
        }
    }

    /// The first entry that is not before `key` and `handle`. It may be of another kind.
    pub(super) fn at_or_after(&self, key: Key, handle: Handle) -> Option<Entry> {
        let set = match key.is_passing() {
            true => &self.passing,
            false => &self.lasting,
        };
        Some(*set.cursor_lower_bound(&(key, handle))?.current().0)
    }

    /// The lowest handle that has `key`, from `handle` on.
    pub(super) fn next(&self, key: Key, handle: Handle) -> Option<Handle> {
        let (found, handle) = self.at_or_after(key, handle)?;
        (found == key).then_some(handle)
    }

    pub(super) fn first(&self, key: Key) -> Option<Handle> {
        self.next(key, 0)
    }

    /// Those that hold a port, in any namespace.
    pub(super) fn holders(&self, space: PortSpace, port: u16) -> impl Iterator<Item = Handle> + '_ {
        let first = self.at_or_after(Key::Port(space, port, 0), 0);
        core::iter::successors(first, |&(key, last)| {
            self.at_or_after(key, last.checked_add(1)?)
        })
        .map_while(move |(key, handle)| match key {
            Key::Port(its_space, its_port, _) if (its_space, its_port) == (space, port) => {
                Some(handle)
            }
            _ => None,
        })
    }

    pub(super) fn all(&self, key: Key) -> impl Iterator<Item = Handle> + '_ {
        core::iter::successors(self.first(key), move |last| {
            self.next(key, last.checked_add(1)?)
        })
    }
}

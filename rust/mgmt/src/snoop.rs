// SPDX-License-Identifier: GPL-2.0

//! A list of snoopers that can be changed while MADs are shown to it.
//!
//! The dispatcher holds the list's lock across all the callbacks for one MAD. So a removal, which
//! takes the lock, leaves no callback running or yet to start.
//!
//! A callback cannot take that lock, nor safely another list's. So where a client adds a snooper
//! from inside a callback, the host refuses. Where it removes one, the host calls
//! [`Registration::mute`], and drops the registration once the dispatch has returned.
//!
//! The primitives are the host's, so that a model checker runs the same code as the kernel.

use core::ops::Deref;

/// What a list is built from.
pub trait Primitives: Sized {
    /// A client's callback and filter. It is never dropped under the lock.
    type Snooper;
    /// An atomic word.
    type Word: Word;
    /// A counted pointer.
    type Shared: Deref<Target = Entry<Self>> + Clone;
    /// The container.
    type Entries: Entries<Self::Shared>;
    /// The lock around the container. It need not be re-entrant.
    type Lock: Lock<Self::Entries>;
}

/// An atomic word. Relaxed ordering is enough: the lock orders all that needs it.
pub trait Word {
    /// Returns a word that holds `value`.
    fn new(value: usize) -> Self;
    /// Reads it.
    fn load(&self) -> usize;
    /// Writes it.
    fn store(&self, value: usize);
}

/// A lock that owns a `T`.
pub trait Lock<T> {
    /// Runs `locked` with the lock held.
    fn with<R>(&self, locked: impl FnOnce(&mut T) -> R) -> R;
}

/// A map that does not allocate; a tree of preallocated nodes, say.
pub trait Entries<V> {
    /// The memory for one value, allocated beforehand.
    type Node;
    /// Owns a value that was removed, and its memory.
    type Removed;

    /// Adds a value, whose key is greater than all before it.
    fn insert(&mut self, node: Self::Node, key: usize, value: V);
    /// Takes a value out, and frees nothing.
    fn remove(&mut self, key: usize) -> Option<Self::Removed>;
    /// Calls `visitor` for each value, in the order of their keys.
    fn visit(&self, visitor: impl FnMut(&V));
}

/// A snooper, as a list holds it.
pub struct Entry<P: Primitives> {
    snooper: P::Snooper,
    muted: P::Word,
}

impl<P: Primitives> Entry<P> {
    /// Wraps a snooper, for the host to put behind a [`Primitives::Shared`].
    pub fn new(snooper: P::Snooper) -> Self {
        Self {
            snooper,
            muted: Word::new(0),
        }
    }
}

/// The snoopers of one QP. All its words are written only under the lock.
pub struct Snoopers<P: Primitives> {
    entries: P::Lock,
    len: P::Word,
    next_key: P::Word,
}

impl<P: Primitives> Snoopers<P> {
    /// Returns a list, given a lock around an empty container.
    pub fn new(entries: P::Lock) -> Self {
        Self {
            entries,
            len: Word::new(0),
            next_key: Word::new(0),
        }
    }

    /// Returns whether there is no snooper, with one load.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len.load() == 0
    }

    /// Calls `show` for each snooper, oldest first.
    #[inline]
    pub fn dispatch(&self, mut show: impl FnMut(&P::Snooper)) {
        if self.is_empty() {
            return;
        }
        self.entries.with(|entries| {
            entries.visit(|entry| {
                if entry.muted.load() == 0 {
                    show(&entry.snooper);
                }
            });
        });
    }

    fn unlink(&self, entries: &mut P::Entries, key: usize) -> Option<Removed<P>> {
        let removed = entries.remove(key)?;
        self.len.store(self.len.load().saturating_sub(1));
        Some(removed)
    }
}

type Node<P> = <<P as Primitives>::Entries as Entries<<P as Primitives>::Shared>>::Node;
type Removed<P> = <<P as Primitives>::Entries as Entries<<P as Primitives>::Shared>>::Removed;

/// Keeps a snooper in the list that `L` points to.
///
/// Once this has been dropped, no call of the snooper is running or will start, and the snooper
/// itself has been dropped.
#[must_use]
pub struct Registration<P: Primitives, L: Deref<Target = Snoopers<P>>> {
    entry: P::Shared,
    list: L,
    key: usize,
}

impl<P: Primitives, L: Deref<Target = Snoopers<P>>> Registration<P, L> {
    /// Adds a snooper, given the only pointer to its entry. It is shown every MAD whose dispatch
    /// starts after this returns.
    pub fn new(list: L, node: Node<P>, entry: P::Shared) -> Self {
        let key = list.entries.with(|entries| {
            let key = list.next_key.load();
            list.next_key.store(key.wrapping_add(1));
            entries.insert(node, key, entry.clone());
            list.len.store(list.len.load().saturating_add(1));
            key
        });
        Self { entry, list, key }
    }

    /// Stops the calls without taking the lock. It is for a callback, of this list or of one whose
    /// dispatches never overlap with this list's.
    pub fn mute(&self) {
        self.entry.muted.store(1);
    }
}

impl<P: Primitives, L: Deref<Target = Snoopers<P>>> Drop for Registration<P, L> {
    fn drop(&mut self) {
        let list = &*self.list;
        let removed = list.entries.with(|entries| list.unlink(entries, self.key));
        // Outside the lock, so that freeing it delays no MAD.
        drop(removed);
    }
}

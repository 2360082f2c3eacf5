// SPDX-License-Identifier: GPL-2.0

//! A hash table that packets look things up in without taking a lock.

use super::{SleepableGuard, SleepableRevocable};
use core::{convert::Infallible, marker::PhantomData, ops::Deref, ptr::NonNull};
use kernel::{
    alloc::Flags,
    error::to_result,
    prelude::*,
    sync::{rcu, Arc},
    types::Opaque,
};
use rrdma_sys as sys;

/// The link comes first, so that a pointer to it is a pointer to the node.
#[repr(C)]
#[pin_data]
struct Node<T> {
    #[pin]
    link: Opaque<sys::rrdma_table_link>,
    #[pin]
    value: SleepableRevocable<T>,
}

/// Maps 32-bit keys to values that their [`Entry`] owns. Dropping it may sleep.
///
/// # Invariants
///
/// `raw` is initialised, and every link in it begins a `Node<T>` that an [`Entry`] owns.
pub struct Table<T> {
    raw: Pin<KBox<Opaque<sys::rhashtable>>>,
    /// Invariant, because values go in through a shared reference. Otherwise a table of long-lived
    /// references could be seen as one of short-lived ones, and be given such a one.
    _lends: PhantomData<*mut T>,
}

// SAFETY: An `rhashtable` does its own locking, and the table only lends out `&T`.
unsafe impl<T: Send + Sync> Send for Table<T> {}
// SAFETY: As above.
unsafe impl<T: Send + Sync> Sync for Table<T> {}

impl<T: Send + Sync> Table<T> {
    /// Creates an empty table.
    pub fn new() -> Result<Arc<Self>> {
        // SAFETY: `slot` is pinned memory for an `rhashtable`.
        let init = Opaque::try_ffi_init(|slot| to_result(unsafe { sys::table_init(slot) }));
        let table = Self {
            raw: KBox::pin_init(init, GFP_KERNEL_ACCOUNT)?,
            _lends: PhantomData,
        };
        Ok(Arc::new(table, GFP_KERNEL_ACCOUNT)?)
    }

    /// Adds a value, which stays until the entry is dropped. A key in use gives `EEXIST`.
    pub fn insert<E>(self: &Arc<Self>, key: u32, value: impl PinInit<T, E>) -> Result<Entry<T>>
    where
        Error: From<E>,
    {
        self.insert_with_flags(key, value, GFP_KERNEL_ACCOUNT)
    }

    /// Likewise, and allocates with `flags`.
    pub fn insert_with_flags<E>(
        self: &Arc<Self>,
        key: u32,
        value: impl PinInit<T, E>,
        flags: Flags,
    ) -> Result<Entry<T>>
    where
        Error: From<E>,
    {
        // SAFETY: The table is initialised, and the node is pinned and in no other table.
        self.add(key, value, flags, |link| unsafe {
            sys::table_insert(self.raw.get(), link)
        })
    }

    /// `enter` puts the new node's link in the table, or fails before anybody has seen it.
    fn add<E>(
        self: &Arc<Self>,
        key: u32,
        value: impl PinInit<T, E>,
        flags: Flags,
        enter: impl FnOnce(*mut sys::rrdma_table_link) -> c_int,
    ) -> Result<Entry<T>>
    where
        Error: From<E>,
    {
        let link = sys::rrdma_table_link {
            key,
            ..Default::default()
        };
        let node = KBox::pin_init(
            pin_init!(Node { link: Opaque::new(link), value <- SleepableRevocable::new(value) }? E),
            flags,
        )?;
        to_result(enter(node.link.get()))?;
        // SAFETY: `Entry` never moves the node.
        let node = KBox::leak(unsafe { Pin::into_inner_unchecked(node) });
        // INVARIANT: The node is in the table, and its value has not been revoked.
        Ok(Entry {
            table: self.clone(),
            node: node.into(),
        })
    }

    /// Borrows the value of a key. Never sleeps.
    #[inline]
    pub fn get(&self, key: u32) -> Option<SleepableGuard<'_, T>> {
        let _rcu = rcu::read_lock();
        // A node is revoked only once it is out of the table, where another may have replaced it.
        loop {
            // SAFETY: The table is initialised, and this is an RCU read-side section.
            let node = unsafe { sys::table_lookup(self.raw.get(), key) }.cast::<Node<T>>();
            // SAFETY: A node is freed a grace period after its value was revoked. So it is valid in
            // this section, and beyond it for as long as a guard holds up the revocation.
            if let Some(value) = unsafe { node.as_ref() }?.value.try_access() {
                return Some(value);
            }
        }
    }
}

impl<T> Drop for Table<T> {
    fn drop(&mut self) {
        // SAFETY: The table is initialised, and empty because each entry holds a reference.
        unsafe { sys::rhashtable_destroy(self.raw.get()) }
    }
}

/// Owns a value in a [`Table`].
///
/// Dropping it sleeps until the guards have ended, and then drops the value.
///
/// # Invariants
///
/// `node` came from a `KBox`, is in no table but `table`, and its value has not been revoked.
pub struct Entry<T> {
    table: Arc<Table<T>>,
    node: NonNull<Node<T>>,
}

// SAFETY: The entry owns a value that other threads may be borrowing.
unsafe impl<T: Send + Sync> Send for Entry<T> {}
// SAFETY: A shared entry gives only `&T`.
unsafe impl<T: Send + Sync> Sync for Entry<T> {}

impl<T: Send + Sync> Entry<T> {
    /// Gives its key a new value, with no moment in which the key has none. Returns the owner of the
    /// old one, which can no longer be found.
    pub fn replace(&mut self, value: T) -> Result<Self> {
        // SAFETY: The node is valid, and its key never changes.
        let (old, key) = unsafe {
            let link = self.node.as_ref().link.get();
            (link, (*link).key)
        };
        // SAFETY: The table is initialised, and both nodes are pinned and have the same key.
        let swap = |new| unsafe { sys::table_replace(self.table.raw.get(), old, new) };
        let new = self
            .table
            .add::<Infallible>(key, value, GFP_KERNEL_ACCOUNT, swap)?;
        Ok(core::mem::replace(self, new))
    }
}

impl<T> Deref for Entry<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: The node is valid, and only `drop` revokes its value.
        unsafe { self.node.as_ref().value.get_unchecked() }
    }
}

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        // SAFETY: The node is valid until it is freed below.
        let node = unsafe { self.node.as_ref() };
        // SAFETY: The node is in this table, or has been replaced and is then not found.
        unsafe { sys::table_remove(self.table.raw.get(), node.link.get()) };
        node.value.revoke();
        // SAFETY: The link begins a `kmalloc` allocation in which nothing is left to drop. Lookups
        // that still see it are in RCU read-side sections. No code of ours runs to free it.
        unsafe { sys::table_kfree_rcu(self.node.as_ptr().cast()) };
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Records that are numbered, limited and listed.

use kernel::{
    alloc::Flags,
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::{Arc, LockClassKey, Mutex},
};
use rrdma_abstractions::process::cond_resched;

/// Creates an [`IdTable`] with a limit, and a lock class of its own.
#[doc(hidden)]
#[macro_export]
macro_rules! new_id_table {
    ($limit:expr) => {
        $crate::types::IdTable::new(
            $limit,
            ::kernel::optional_name!(),
            ::kernel::static_lock_class!(),
        )
    };
}

/// The highest number. The top bit is free for whoever mixes those of two tables.
const LAST_ID: u32 = u32::MAX >> 1;

struct Inner<T> {
    records: RBTree<u32, T>,
    count: u32,
    last_id: u32,
}

/// Holds a record of each live object of one kind. Its methods sleep.
#[pin_data]
pub(crate) struct IdTable<T> {
    limit: u32,
    #[pin]
    inner: Mutex<Inner<T>>,
}

impl<T: Unpin> IdTable<T> {
    pub(crate) fn new(
        limit: u32,
        name: &'static CStr,
        class: Pin<&'static LockClassKey>,
    ) -> Result<Arc<Self>> {
        let inner = Inner {
            records: RBTree::new(),
            count: 0,
            last_id: 0,
        };
        Arc::pin_init(
            pin_init!(Self { limit, inner <- Mutex::new(inner, name, class) }),
            GFP_KERNEL_ACCOUNT,
        )
    }

    /// Adds a record under a new number, which is never 0. `ENOMEM` at the limit.
    pub(crate) fn insert(self: &Arc<Self>, record: T) -> Result<IdEntry<T>> {
        self.insert_with(|_| record)
    }

    /// Likewise, for a record that holds its own number.
    pub(crate) fn insert_with(
        self: &Arc<Self>,
        record: impl FnOnce(u32) -> T,
    ) -> Result<IdEntry<T>> {
        self.insert_with_flags(record, GFP_KERNEL_ACCOUNT)
    }

    /// Likewise, and allocates with `flags`.
    pub(crate) fn insert_with_flags(
        self: &Arc<Self>,
        record: impl FnOnce(u32) -> T,
        flags: Flags,
    ) -> Result<IdEntry<T>> {
        let node = RBTreeNodeReservation::new(flags)?;
        let mut inner = self.inner.lock();
        if inner.count >= self.limit {
            return Err(ENOMEM);
        }
        // Going round keeps a stale number from naming a new object.
        let mut ids = Iterator::chain((inner.last_id..=LAST_ID).skip(1), 1..=inner.last_id);
        let id = ids
            .find(|id| inner.records.get(id).is_none())
            .ok_or(ENOMEM)?;
        inner.records.insert(node.into_node(id, record(id)));
        inner.count = inner.count.saturating_add(1);
        inner.last_id = id;
        Ok(IdEntry {
            table: self.clone(),
            id,
        })
    }

    pub(crate) fn count(&self) -> u32 {
        self.inner.lock().count
    }

    /// Visits every record. None comes or goes meanwhile.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(&T)) {
        for record in self.inner.lock().records.values() {
            visit(record);
            cond_resched();
        }
    }

    /// Visits the records from number `from` on, until `visit` fails.
    pub(crate) fn try_for_each(
        &self,
        from: u32,
        mut visit: impl FnMut(u32, &T) -> Result,
    ) -> Result {
        let mut inner = self.inner.lock();
        let mut cursor = inner.records.cursor_lower_bound_mut(&from);
        while let Some(at) = cursor {
            let (&id, record) = at.current();
            visit(id, record)?;
            cond_resched();
            cursor = at.move_next();
        }
        Ok(())
    }
}

/// Keeps a record in its [`IdTable`].
pub(crate) struct IdEntry<T: Unpin> {
    table: Arc<IdTable<T>>,
    id: u32,
}

impl<T: Unpin> IdEntry<T> {
    pub(crate) fn id(&self) -> u32 {
        self.id
    }

    /// Changes its record.
    pub(crate) fn update(&self, change: impl FnOnce(&mut T)) {
        self.table
            .inner
            .lock()
            .records
            .get_mut(&self.id)
            .map(change);
    }
}

impl<T: Unpin> Drop for IdEntry<T> {
    fn drop(&mut self) {
        let mut inner = self.table.inner.lock();
        inner.count = inner.count.saturating_sub(1);
        let record = inner.records.remove_node(&self.id);
        drop(inner);
        drop(record);
    }
}

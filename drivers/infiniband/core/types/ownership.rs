// SPDX-License-Identifier: GPL-2.0

//! Whose an object is, and which objects need which.

use core::ops::Deref;
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};
use rrdma_abstractions::process::ProcessId;

/// Whose an object is.
#[derive(Clone)]
pub(crate) enum Owner {
    /// A process, in the user context of that number.
    User {
        context_id: u32,
        process: Arc<ProcessId>,
    },
    /// The part of the kernel that has this name.
    Kernel(&'static CStr),
}

impl Owner {
    pub(crate) fn process(&self) -> Option<&ProcessId> {
        match self {
            Self::User { process, .. } => Some(process),
            Self::Kernel(_) => None,
        }
    }
}

/// Counts the [`UseRef`]s on an object.
pub(crate) struct UseCount(Atomic<u64>);

impl UseCount {
    pub(crate) fn new() -> Self {
        Self(Atomic::new(0))
    }

    pub(crate) fn count(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl AsRef<UseCount> for UseCount {
    fn as_ref(&self) -> &UseCount {
        self
    }
}

/// Marks an object as in use by another. Its owner must then refuse to destroy it.
pub(crate) struct UseRef<T: AsRef<UseCount>> {
    object: Arc<T>,
    id: u32,
}

impl<T: AsRef<UseCount>> UseRef<T> {
    pub(crate) fn new(object: &Arc<T>, id: u32) -> Self {
        (**object).as_ref().0.add(1, Relaxed);
        let object = object.clone();
        Self { object, id }
    }

    /// The object's number on its device.
    pub(crate) fn id(&self) -> u32 {
        self.id
    }
}

impl<T: AsRef<UseCount>> Clone for UseRef<T> {
    fn clone(&self) -> Self {
        Self::new(&self.object, self.id)
    }
}

impl<T: AsRef<UseCount>> Deref for UseRef<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.object
    }
}

impl<T: AsRef<UseCount>> Drop for UseRef<T> {
    fn drop(&mut self) {
        (*self.object).as_ref().0.fetch_sub(1, Relaxed);
    }
}

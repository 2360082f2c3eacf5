// SPDX-License-Identifier: GPL-2.0

//! The recent events of all devices. Recording one allocates nothing, and prints nothing.

use super::{Errno, Verb, Why};
use crate::types::Owner;
use core::{fmt, net::IpAddr};
use kernel::{
    prelude::*,
    sync::{new_spinlock_irq, Arc, SpinLockIrq},
};
use rrdma_abstractions::{
    deferred::real_time,
    process::ProcessId,
    sync::{Publication, Published},
};
use rrdma_reasons::{Entry, Record, Shared};
use rrdma_wire::Qpn;

/// An event that is no repeat costs a few passes over all of these, with interrupts off.
const ENTRIES: usize = 256;

static JOURNAL: Published<Journal> = Published::new();

/// Something that has gone wrong.
#[derive(Clone, PartialEq)]
pub(crate) struct Event {
    pub(crate) qp: Option<Qpn>,
    pub(crate) why: Why,
    /// The index of its device.
    pub(crate) device: Option<u32>,
    /// Whose it is. With none it is the kernel's, or nobody's.
    pub(crate) process: Option<ProcessId>,
    /// Who has sent the packet.
    pub(crate) peer: Option<IpAddr>,
    /// The verb that was refused.
    pub(crate) call: Option<(Verb, Errno)>,
}

impl Event {
    pub(crate) fn new(process: Option<&ProcessId>, device: Option<u32>, why: Why) -> Self {
        Self {
            qp: None,
            why,
            device,
            process: process.cloned(),
            peer: None,
            call: None,
        }
    }

    pub(crate) fn of_owner(owner: &Owner, device: u32, why: Why) -> Self {
        Self::new(owner.process(), Some(device), why)
    }

    pub(crate) fn of_caller(device: Option<u32>, why: Why) -> Self {
        Self::new(Some(&ProcessId::current()), device, why)
    }

    /// From any context.
    pub(crate) fn record(mut self) {
        // The kernel's addresses and work request IDs are pointers, which are shown to nobody.
        if self.process.is_none() {
            self.why.hide_secrets();
        }
        if let Some(journal) = JOURNAL.get() {
            journal.record.lock().add(self, real_time());
        }
    }
}

impl Shared for Event {
    fn shares(&self, other: &Self) -> [bool; 4] {
        let user = |event: &Self| event.process.as_ref().map(ProcessId::user);
        [
            user(self) == user(other),
            self.process == other.process,
            self.why.reason() == other.why.reason(),
            // Last, since one host can pass for any number of peers.
            self.peer == other.peer,
        ]
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((verb, errno)) = self.call {
            write!(f, "{verb} gave {errno}: ")?;
        }
        write!(f, "{}", self.why)?;
        self.peer.map_or(Ok(()), |peer| write!(f, " (from {peer})"))
    }
}

#[pin_data]
pub(crate) struct Journal {
    #[pin]
    record: SpinLockIrq<Record<KVVec<Option<Entry<Event>>>>>,
}

impl Journal {
    pub(crate) fn publish() -> Result<Publication<Self>> {
        let record = Record::new(KVVec::from_elem(None, ENTRIES, GFP_KERNEL)?);
        let journal = pin_init!(Self { record <- new_spinlock_irq!(record) });
        JOURNAL.publish(Arc::pin_init(journal, GFP_KERNEL)?)
    }

    /// See [`Record::next`].
    pub(crate) fn next(after: u64, is_visible: impl Fn(&Event) -> bool) -> Option<Entry<Event>> {
        let journal = JOURNAL.get()?;
        let record = journal.record.lock();
        record.next(after, is_visible).cloned()
    }

    /// See [`Record::lost`].
    pub(crate) fn lost(is_visible: impl Fn(&Event) -> bool) -> u64 {
        (JOURNAL.get()).map_or(0, |journal| journal.record.lock().lost(is_visible))
    }
}

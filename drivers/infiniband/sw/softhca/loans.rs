// SPDX-License-Identifier: GPL-2.0

//! Lending registered memory to a large segment, in place of a copy.
//!
//! The segment keeps the pages alive, but it may wait in a queue while their owner takes them back
//! and fills them with something else. Its receiver is in the same kernel. So it asks here whether
//! the sender could still read them, and holds that up while it copies.

use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{
    crypto::random,
    new_spinlock_bh,
    sync::{Entry, SpinLockBh, Table},
};
use rrdma_core::verbs::{Domain, Region};
use rrdma_wire::Loan;

#[pin_data]
struct Terms {
    domain: Arc<Domain>,
    /// Grows whenever the program gets back the buffers of sends that have not succeeded. It is odd.
    #[pin]
    epoch: SpinLockBh<u32>,
}

/// A loan's epoch is its region's, which is even, plus for a request its lender's. Both only grow, so
/// a change in either ends the loan.
#[inline]
fn epoch_of(region: &Region) -> u32 {
    region.generation().wrapping_mul(2)
}

/// The queue pairs that lend, of all the ports that can reach each other.
#[derive(Clone)]
pub(crate) struct Lenders(Arc<Table<Terms>>);

impl Lenders {
    pub(crate) fn new() -> Result<Self> {
        Table::new().map(Self)
    }

    /// Adds a queue pair. May sleep.
    pub(crate) fn add(&self, domain: &Arc<Domain>) -> Result<Lender> {
        let (id, domain) = (random() as u32 | 1, domain.clone());
        let terms = pin_init!(Terms { domain, epoch <- new_spinlock_bh!(1) });
        let terms = self.0.insert(id, terms)?;
        Ok(Lender { id, terms })
    }

    /// Calls `read` with the means to read what was lent, unless that has been taken back.
    #[inline]
    pub(crate) fn borrow<R>(
        &self,
        loan: Option<Loan>,
        read: impl FnOnce(Borrowed<'_>) -> R,
    ) -> Option<R> {
        let Some(loan) = loan else {
            return Some(read(Borrowed::COPY));
        };
        let terms = self.0.get(loan.lender)?;
        // Deregistration waits for this.
        let region = terms.domain.region(loan.key)?;
        let borrowed = match loan.epoch.wrapping_sub(epoch_of(&region)) {
            0 => Borrowed::COPY,
            epoch => Borrowed(Some((&terms.epoch, epoch))),
        };
        borrowed.hold(|| ())?;
        Some(read(borrowed))
    }
}

/// The right to read the payload of a segment.
#[derive(Clone, Copy)]
pub(crate) struct Borrowed<'a>(Option<(&'a SpinLockBh<u32>, u32)>);

impl Borrowed<'_> {
    /// For a payload that only its region can take back, or that was not lent.
    pub(crate) const COPY: Self = Self(None);

    /// Calls `copy` unless the sender has failed, which it cannot do meanwhile. Two queue pairs may
    /// lend to each other, so `copy` must not fail one.
    #[inline]
    pub(crate) fn hold<R>(&self, copy: impl FnOnce() -> R) -> Option<R> {
        let current = self.0.map(|(current, epoch)| (current.lock(), epoch));
        (current
            .as_ref()
            .is_none_or(|(current, epoch)| **current == *epoch))
        .then(copy)
    }
}

/// A queue pair's side of its loans. Dropping it ends them all, and sleeps.
pub(crate) struct Lender {
    id: u32,
    terms: Entry<Terms>,
}

impl Lender {
    /// Lends memory of a region. A response is owed even if the QP then fails.
    #[inline]
    pub(crate) fn lend(&self, region: &Region, is_response: bool) -> Loan {
        let own = if is_response {
            0
        } else {
            *self.terms.epoch.lock()
        };
        Loan {
            lender: self.id,
            key: region.key(),
            epoch: epoch_of(region).wrapping_add(own),
        }
    }

    /// Ends the loans of all the requests.
    pub(crate) fn recall(&self) {
        let mut epoch = self.terms.epoch.lock();
        *epoch = epoch.wrapping_add(2);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What is kept of each object: enough to show it, and to take the provider's part away.

use crate::{
    keys::Domain,
    provider::{ErasedCq, QueuePair, SharedReceiveQueue},
    types::{IdTable, Owner, QpAttributes, QpCapacity, QpStatus, QpType, UseCount, UseRef},
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc, Mutex,
    },
};
use rrdma_abstractions::sync::{SleepableGuard, SleepableRevocable};
use rrdma_wire::Qpn;

pub(crate) struct MrRecord {
    pub(crate) pd: UseRef<Domain>,
    pub(crate) key: u32,
    pub(crate) iova: u64,
    pub(crate) len: u64,
}

#[pin_data]
pub(crate) struct CqRecord {
    pub(crate) owner: Owner,
    pub(crate) capacity: Atomic<u32>,
    pub(crate) use_count: UseCount,
    #[pin]
    pub(crate) queue: SleepableRevocable<KBox<dyn ErasedCq>>,
}

impl CqRecord {
    pub(crate) fn capacity(&self) -> u32 {
        self.capacity.load(Relaxed)
    }

    pub(crate) fn queue(&self) -> Result<SleepableGuard<'_, KBox<dyn ErasedCq>>> {
        self.queue.try_access().ok_or(EIO)
    }

    pub(crate) fn revoke(&self) {
        self.queue.revoke();
    }
}

impl AsRef<UseCount> for CqRecord {
    fn as_ref(&self) -> &UseCount {
        &self.use_count
    }
}

/// What an SRQ of XRC has besides.
pub(crate) struct XrcSrq {
    /// Its number is that of the domain.
    pub(crate) xrcd: UseRef<UseCount>,
    pub(crate) cq: UseRef<CqRecord>,
}

#[pin_data]
pub(crate) struct SrqRecord {
    #[pin]
    pub(crate) queue: SleepableRevocable<KBox<dyn SharedReceiveQueue>>,
    pub(crate) pd: UseRef<Domain>,
    pub(crate) xrc: Option<XrcSrq>,
    /// The numbers of the QPs that use it.
    pub(crate) qps: Arc<IdTable<Qpn>>,
    pub(crate) use_count: UseCount,
}

impl SrqRecord {
    pub(crate) fn queue(&self) -> Result<SleepableGuard<'_, KBox<dyn SharedReceiveQueue>>> {
        self.queue.try_access().ok_or(EIO)
    }

    pub(crate) fn revoke(&self) {
        self.queue.revoke();
    }
}

impl AsRef<UseCount> for SrqRecord {
    fn as_ref(&self) -> &UseCount {
        &self.use_count
    }
}

/// What a user asks a queue pair to be made from.
pub(crate) struct QpRequest {
    pub(crate) kind: QpType,
    /// That of a QP0 or QP1, and otherwise 0.
    pub(crate) port: u8,
    /// An XRC target's is empty, has no number, and only says whose the QP is.
    pub(crate) pd: UseRef<Domain>,
    /// For its sends and for its receives. An XRC target has neither.
    pub(crate) cqs: Option<[UseRef<CqRecord>; 2]>,
    /// The number of an XRC target's domain.
    pub(crate) xrcd: Option<u32>,
    pub(crate) srq: Option<UseRef<SrqRecord>>,
    pub(crate) capacity: QpCapacity,
    pub(crate) signal_all: bool,
}

#[pin_data]
pub(crate) struct QpRecord {
    #[pin]
    pub(crate) queues: SleepableRevocable<KBox<dyn QueuePair>>,
    /// What was last set. Its lock keeps modifications apart.
    #[pin]
    pub(crate) attributes: Mutex<QpAttributes>,
    /// Its flows.
    pub(crate) use_count: UseCount,
    pub(crate) number: Qpn,
    /// What it was made from, with the capacity that it really has.
    pub(crate) made_from: QpRequest,
}

impl AsRef<UseCount> for QpRecord {
    fn as_ref(&self) -> &UseCount {
        &self.use_count
    }
}

impl QpRecord {
    pub(crate) fn queues(&self) -> Result<SleepableGuard<'_, KBox<dyn QueuePair>>> {
        self.queues.try_access().ok_or(EIO)
    }

    pub(crate) fn revoke(&self) {
        self.queues.revoke();
    }

    /// Its attributes, with the PSNs that it has reached, and its status.
    pub(crate) fn query(&self) -> Result<(QpAttributes, QpStatus)> {
        let attributes = self.attributes.lock();
        let status = self.queues()?.status();
        let attributes = QpAttributes {
            send_psn: status.send_psn.unwrap_or(attributes.send_psn),
            receive_psn: status.receive_psn.unwrap_or(attributes.receive_psn),
            ..*attributes
        };
        Ok((attributes, status))
    }
}

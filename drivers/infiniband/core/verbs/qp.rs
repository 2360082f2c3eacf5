// SPDX-License-Identifier: GPL-2.0

//! Queue pairs.

use super::{
    until_resolved, CqRecord, Domain, Events, Hold, QpAttributes, QpChange, QpState, SendWork, Sge,
    SrqRecord, Users,
};
use crate::{
    device::{Device, Limits, Tracked},
    provider::{QpInit, QueuePair, UserData},
};
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_abstractions::{
    net::Rtnl,
    sync::{Gate, Lease},
};
use rrdma_wire::{Gid, Psn, Qpn};

/// A transport service. The numbers are those of the user ABI.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
#[non_exhaustive]
pub enum QpType {
    /// QP0, for subnet management. Only the MAD layer has one.
    Smi = 0,
    /// QP1, for all other management. Likewise.
    Gsi = 1,
    /// Reliable connection.
    Rc = 2,
    /// Unreliable connection.
    Uc = 3,
    /// Unreliable datagram.
    Ud = 4,
}

/// The sizes of a queue pair's queues.
#[derive(Clone, Copy)]
pub struct QpCapacity {
    /// Work requests in the send queue.
    pub sends: u32,
    /// Work requests in the receive queue.
    pub receives: u32,
    /// Gather entries in a send.
    pub send_sges: u32,
    /// Scatter entries in a receive.
    pub receive_sges: u32,
    /// Bytes of inline data in a send.
    pub inline_bytes: u32,
}

impl QpCapacity {
    fn is_within(&self, limits: &Limits) -> bool {
        self.sends.max(self.receives) <= limits.work_requests
            && self.send_sges.max(self.receive_sges) <= limits.sges
            && self.inline_bytes <= limits.inline_bytes
    }
}

/// What a queue pair reports.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum QpEvent {
    /// It failed in a way that no completion can report.
    Fatal,
    /// The peer sent an invalid request.
    RequestError,
    /// The peer tried an access that it may not make.
    AccessError,
    /// The first packet arrived while it was ready only to receive.
    Established,
    /// Its send queue has drained.
    SendQueueDrained,
    /// It is in the error state, and will complete no more receives of its shared queue.
    LastReceive,
}

/// What changes as a queue pair runs.
#[derive(Clone, Copy)]
pub struct QpStatus {
    /// Its state.
    pub state: QpState,
    /// Whether it is in [`QpState::SendQueueDrain`] with sends still in flight.
    pub draining: bool,
    /// The PSN of its next request, if it is sending.
    pub send_psn: Option<Psn>,
    /// The PSN that it expects next, if it is receiving.
    pub receive_psn: Option<Psn>,
}

/// What a user asks a queue pair to be made from.
pub(crate) struct QpRequest {
    pub(crate) kind: QpType,
    pub(crate) pd: Hold<Domain>,
    pub(crate) send_cq: Hold<CqRecord>,
    pub(crate) recv_cq: Hold<CqRecord>,
    pub(crate) srq: Option<Hold<SrqRecord>>,
    pub(crate) capacity: QpCapacity,
    pub(crate) signal_all: bool,
}

#[pin_data]
pub(crate) struct QpRecord {
    #[pin]
    queues: Gate<KBox<dyn QueuePair>>,
    /// What was last set. Its lock keeps modifications apart.
    #[pin]
    attributes: Mutex<QpAttributes>,
    /// Its flows.
    users: Users,
    pub(crate) number: Qpn,
    /// What it was made from, with the capacity that it really has.
    pub(crate) made_from: QpRequest,
}

impl AsRef<Users> for QpRecord {
    fn as_ref(&self) -> &Users {
        &self.users
    }
}

impl QpRecord {
    pub(crate) fn queues(&self) -> Result<Lease<'_, KBox<dyn QueuePair>>> {
        self.queues.lease().ok_or(EIO)
    }

    pub(super) fn revoke(&self) {
        self.queues.close();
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

/// A queue pair.
pub struct Qp {
    pub(crate) record: Arc<QpRecord>,
    tracked: Tracked<Arc<QpRecord>>,
    _on_srq: Option<Tracked<Qpn>>,
    device: Arc<Device>,
}

impl Qp {
    pub(crate) fn new(
        device: &Arc<Device>,
        request: QpRequest,
        events: Events<QpEvent>,
        user: Option<&mut UserData<'_>>,
    ) -> Result<Self> {
        if !request.capacity.is_within(&device.attributes().limits) {
            return Err(EINVAL);
        }
        // Held until the QP is tracked, so that the device's removal cannot miss it.
        let provider = device.provider()?;
        let queues = {
            let (send_cq, recv_cq) = (request.send_cq.queue()?, request.recv_cq.queue()?);
            let srq = request.srq.as_ref().map(|srq| srq.queue()).transpose()?;
            let init = QpInit {
                kind: request.kind,
                domain: &request.pd,
                send_cq: &**send_cq,
                recv_cq: &**recv_cq,
                srq: srq.as_ref().map(|srq| &***srq),
                capacity: request.capacity,
                signal_all: request.signal_all,
                events,
            };
            provider.create_qp(init, user)?
        };
        let record = pin_init!(QpRecord {
            number: queues.number(),
            users: Users::new(),
            made_from: QpRequest { capacity: queues.capacity(), ..request },
            attributes <- new_mutex!(QpAttributes::default()),
            queues <- Gate::new(queues),
        });
        let record = Arc::pin_init(record, GFP_KERNEL_ACCOUNT)?;
        let srq = record.made_from.srq.as_ref();
        let _on_srq = srq.map(|srq| srq.qps.track(record.number)).transpose()?;
        let tracked = device.resources.qps.track(record.clone())?;
        Ok(Self {
            record,
            tracked,
            _on_srq,
            device: device.clone(),
        })
    }

    pub(crate) fn id(&self) -> u32 {
        self.tracked.id()
    }

    /// Its number.
    pub fn number(&self) -> Qpn {
        self.record.number
    }

    /// Its transport.
    pub fn kind(&self) -> QpType {
        self.record.made_from.kind
    }

    /// What its queues really hold.
    pub fn capacity(&self) -> QpCapacity {
        self.record.made_from.capacity
    }

    /// Its state.
    pub fn state(&self) -> Result<QpState> {
        Ok(self.record.queues()?.status().state)
    }

    /// Applies all of a change, or none of it. A new address is resolved first, which can take
    /// some seconds, and gives `ETIMEDOUT` if no neighbour answers for it.
    pub fn modify(&self, change: &QpChange) -> Result {
        until_resolved(|| self.try_modify(change))
    }

    /// One try of [`until_resolved`].
    pub(crate) fn try_modify(&self, change: &QpChange) -> Result {
        let mut attributes = self.record.attributes.lock();
        let queues = self.record.queues()?;
        let transition = change.transition(self.kind(), queues.status())?;
        let changed = change.apply(&self.device, transition, *attributes)?;
        if let (Some(_), Some(address)) = (change.address, &changed.address) {
            address.check_neighbour(&self.device)?;
        }
        if (transition.from, transition.to) == (QpState::Reset, QpState::Init) {
            let len = self.device.qp_counters(changed.port)?;
            let mut groups = self.device.resources.qp_groups.lock();
            groups.admit(&self.record, changed.port, len)?;
        }
        queues.modify(transition, &changed)?;
        *attributes = changed;
        Ok(())
    }

    /// Adds to the send queue. `ENOSPC` if that is full, `EINVAL` before the QP is ready to send.
    pub fn post_send(&self, work: &SendWork<'_>) -> Result {
        if work.sges.len() > self.capacity().send_sges as usize {
            return Err(EINVAL);
        }
        self.record.queues()?.post_send(work)
    }

    /// Adds to the receive queue. `ENOSPC` if that is full, `EINVAL` in the reset state.
    pub fn post_receive(&self, id: u64, sges: &[Sge]) -> Result {
        if sges.len() > self.capacity().receive_sges as usize {
            return Err(EINVAL);
        }
        self.record.queues()?.post_receive(id, sges)
    }

    pub(crate) fn attach(&self, group: Gid) -> Result {
        if self.kind() != QpType::Ud || !group.is_multicast() {
            return Err(EINVAL);
        }
        self.record.queues()?.attach(&Rtnl::lock(), group)
    }

    pub(crate) fn detach(&self, group: Gid) -> Result {
        self.record.queues()?.detach(group)
    }

    pub(crate) fn hold(&self) -> Hold<QpRecord> {
        Hold::new(&self.record, self.id())
    }

    pub(crate) fn is_in_use(&self) -> bool {
        self.record.users.count() > 0
            || self
                .record
                .queues()
                .is_ok_and(|queues| queues.is_attached())
    }

    #[inline]
    pub(crate) fn doorbell(&self) -> Result {
        self.record.queues()?.doorbell()
    }
}

impl Drop for Qp {
    fn drop(&mut self) {
        self.record.revoke();
        self.device.resources.qp_groups.lock().forget(&self.record);
    }
}

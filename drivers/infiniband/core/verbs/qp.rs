// SPDX-License-Identifier: GPL-2.0

//! Queue pairs.

use super::{QpChange, QpHandle};
use crate::{
    device::Device,
    provider::{CqInit, ErasedProvider, QpInit, QueuePair, UserData},
    reasons::{refuse, Because, Limit, Object, Refused, Verb, VerbResult, Why},
    restrack::{QpRecord, QpRequest},
    types::{
        CqEvent, Events, IdEntry, Listener, QpAttributes, QpCapacity, QpEvent, QpState, QpStatus,
        QpType, SendWork, UseCount, UseRef,
    },
};
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc},
};
use rrdma_abstractions::sync::SleepableRevocable;
use rrdma_transport::Sge;
use rrdma_wire::{Gid, Qpn};

/// Where a chain of work requests has stopped. Those before have been posted.
#[derive(Clone, Copy)]
pub struct Unposted {
    /// The index of the first that has not.
    pub index: usize,
    /// Why not.
    pub error: Error,
}

/// A queue pair.
pub struct Qp {
    pub(crate) record: Arc<QpRecord>,
    id: u32,
    /// An [alias](Self::alias) has none, and leaves the queue pair as it is when it is dropped.
    entry: Option<IdEntry<Arc<QpRecord>>>,
    _on_srq: Option<IdEntry<Qpn>>,
    device: Arc<Device>,
}

struct Unheard;

impl Listener<CqEvent> for Unheard {
    fn notify(&self, _: CqEvent) {}
}

/// Has the provider make its part.
fn create(
    provider: &dyn ErasedProvider,
    request: &QpRequest,
    events: Events<QpEvent>,
    user: Option<&mut UserData<'_>>,
) -> Result<KBox<dyn QueuePair>> {
    let srq = request.srq.as_ref().map(|srq| srq.queue()).transpose()?;
    let (own, unused);
    let (send_cq, recv_cq) = match &request.cqs {
        Some([sends, receives]) => {
            own = (sends.queue()?, receives.queue()?);
            (&**own.0, &**own.1)
        }
        // Nothing completes here, but it spares providers a second kind of `QpInit`.
        None => {
            let events = Events(Arc::new(Unheard, GFP_KERNEL_ACCOUNT)?);
            unused = provider.create_cq(
                CqInit {
                    entries: 1,
                    stamped: false,
                    events,
                },
                None,
            )?;
            (&*unused, &*unused)
        }
    };
    let init = QpInit {
        kind: request.kind,
        port: request.port,
        domain: &request.pd,
        send_cq,
        recv_cq,
        srq: srq.as_ref().map(|srq| &***srq),
        xrcd: request.xrcd,
        capacity: request.capacity,
        signal_all: request.signal_all,
        events,
    };
    provider.create_qp(init, user)
}

impl Qp {
    pub(crate) fn new(
        device: &Arc<Device>,
        request: QpRequest,
        events: Events<QpEvent>,
        user: Option<&mut UserData<'_>>,
    ) -> VerbResult<Self> {
        let asked = request.capacity;
        device.check_limit(Limit::QpRequests, asked.sends.max(asked.receives))?;
        device.check_limit(Limit::QpSges, asked.send_sges.max(asked.receive_sges))?;
        device.check_limit(Limit::InlineBytes, asked.inline_bytes)?;
        if request.kind.is_xrc() && device.attributes().limits.xrcds == 0 {
            let kind = request.kind as u8;
            return refuse(EOPNOTSUPP, Why::BadQpType { kind });
        }
        if request.srq.as_ref().is_some_and(|srq| srq.xrc.is_some()) {
            return refuse(EINVAL, Why::XrcSrqOnQp);
        }
        // Held until the QP is listed, so that the device's removal cannot miss it.
        let provider = device.provider().or_system()?;
        let queues = create(&**provider, &request, events, user).or_system()?;
        let record = pin_init!(QpRecord {
            number: queues.number(),
            use_count: UseCount::new(),
            made_from: QpRequest { capacity: queues.capacity(), ..request },
            attributes <- new_mutex!(QpAttributes::default()),
            queues <- SleepableRevocable::new(queues),
        });
        let record = Arc::pin_init(record, GFP_KERNEL_ACCOUNT).or_system()?;
        let srq = record.made_from.srq.as_ref();
        let _on_srq = srq
            .map(|srq| srq.qps.insert(record.number))
            .transpose()
            .or_system()?;
        let entry = device.admit(Limit::Qps, &device.restrack.qps, record.clone())?;
        Ok(Self {
            record,
            id: entry.id(),
            entry: Some(entry),
            _on_srq,
            device: device.clone(),
        })
    }

    /// Another way to the same queue pair, under the number `id`.
    pub(super) fn alias(&self, id: u32) -> Self {
        Self {
            record: self.record.clone(),
            id,
            entry: None,
            _on_srq: None,
            device: self.device.clone(),
        }
    }

    pub(crate) fn id(&self) -> u32 {
        self.id
    }

    /// Its number.
    pub fn number(&self) -> Qpn {
        self.record.number
    }

    /// The device that it is on.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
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
        self.handle().modify(change)
    }

    /// One try of [`super::until_resolved`].
    pub(crate) fn try_modify(&self, change: &QpChange) -> VerbResult {
        self.handle().try_modify(change)
    }

    pub(crate) fn handle(&self) -> QpHandle {
        QpHandle {
            record: self.record.clone(),
            device: self.device.clone(),
        }
    }

    /// What has been set on it, with the PSNs that it has reached, and its status. Sleeps.
    pub fn query(&self) -> Result<(QpAttributes, QpStatus)> {
        self.record.query()
    }

    /// Adds a chain to the send queue, with no other request in between, up to the first that is
    /// refused or is an `Err`. The chain may be read with interrupts off.
    pub fn post_sends<'a>(
        &self,
        chain: impl IntoIterator<Item = Result<SendWork<'a>>>,
    ) -> Result<(), Unposted> {
        let mut index = 0;
        let mut checked = chain.into_iter().enumerate().map(|(next, work)| {
            index = next;
            work.and_then(|work| self.check(&work).map(|()| work))
        });
        let posted = self
            .record
            .queues()
            .and_then(|queues| queues.post_sends(&mut checked));
        posted.map_err(|error| Unposted {
            index,
            error: self.unposted(Verb::PostSend, error),
        })
    }

    fn check(&self, work: &SendWork<'_>) -> Result {
        (work.sges.len() <= self.capacity().send_sges as usize)
            .then_some(())
            .ok_or(EINVAL)
    }

    /// Adds to the send queue. `ENOSPC` if that is full, `EINVAL` before the QP is ready to send.
    pub fn post_send(&self, work: &SendWork<'_>) -> Result {
        self.check(work)
            .and_then(|()| self.record.queues()?.post_send(work))
            .map_err(|error| self.unposted(Verb::PostSend, error))
    }

    /// Adds to the receive queue. `ENOSPC` if that is full, `EINVAL` in the reset state.
    pub fn post_receive(&self, id: u64, sges: &[Sge]) -> Result {
        (sges.len() <= self.capacity().receive_sges as usize)
            .then_some(())
            .ok_or(EINVAL)
            .and_then(|()| self.record.queues()?.post_receive(id, sges))
            .map_err(|error| self.unposted(Verb::PostRecv, error))
    }

    #[cold]
    #[inline(never)]
    fn unposted(&self, verb: Verb, error: Error) -> Error {
        let refused = Refused::of_post(error, Object::Qp).on(self.number());
        self.handle().report(verb, refused)
    }

    /// Has a UD QP receive what reaches its port for a multicast group.
    pub fn attach_to(&self, group: Gid) -> Result {
        (self.attach(group)).map_err(|refused| self.handle().report(Verb::AttachMcast, refused))
    }

    /// Undoes that.
    pub fn detach_from(&self, group: Gid) -> Result {
        (self.detach(group)).map_err(|refused| self.handle().report(Verb::DetachMcast, refused))
    }

    /// IBTA 11.3.1. The multicast LID is left out: RoCE has none (A17.5.6), and on InfiniBand the
    /// switches have used it.
    pub(crate) fn attach(&self, group: Gid) -> VerbResult {
        if self.kind() != QpType::Ud || !group.is_multicast() {
            return refuse(
                EINVAL,
                Why::BadMulticast {
                    group: group.to_ip(),
                },
            );
        }
        self.record.queues().or_system()?.attach(group).or_system()
    }

    pub(crate) fn detach(&self, group: Gid) -> VerbResult {
        self.record
            .queues()
            .or_system()?
            .detach(group)
            .because(Why::NotAttached {
                group: group.to_ip(),
            })
    }

    pub(crate) fn use_ref(&self) -> UseRef<QpRecord> {
        UseRef::new(&self.record, self.id())
    }

    /// A QP cannot be destroyed while it is attached to a group (o10-2.2.3), or has a flow.
    pub(crate) fn is_in_use(&self) -> bool {
        self.record.use_count.count() > 0
            || self
                .record
                .queues()
                .is_ok_and(|queues| queues.is_attached())
    }

    #[inline]
    pub(crate) fn doorbell(&self) -> VerbResult {
        let rung = self.record.queues().and_then(|queues| queues.doorbell());
        rung.map_err(|error| self.explain_doorbell(error))
    }

    #[cold]
    fn explain_doorbell(&self, error: Error) -> Refused {
        let why = match self.state() {
            Ok(state) if error == EINVAL => Why::PostSendState {
                state: state.into(),
            },
            Ok(_) => Why::Unsupported,
            Err(_) => Why::DeviceRemoved,
        };
        Refused::new(error, why).on(self.number())
    }
}

impl Drop for Qp {
    fn drop(&mut self) {
        if self.entry.is_some() {
            self.record.revoke();
            self.device.restrack.qp_groups.lock().forget(&self.record);
        }
    }
}

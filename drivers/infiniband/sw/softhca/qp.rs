// SPDX-License-Identifier: GPL-2.0

//! Queue pairs, as the core sees them.

use crate::{
    cq::Cq,
    limits::LIMITS,
    link_layer::{Flow, LinkLayer, Partition, Path},
    multicast::{Attachment, Groups},
    port::Port,
    srq::{Srq, XrcDomain, XrcSrqs},
    task::{key, Receives, State, Task, Tasks, Transport},
    work_queues::{RecvQueue, SendQueue},
};
use kernel::{
    prelude::*,
    sync::{Arc, Mutex},
};
use rrdma_abstractions::{deferred::Deferred, mm::Backing, new_deferred, sync::Entry, uapi};
use rrdma_core::{
    provider::{Overrides, QpInit, QueuePair, UserData},
    verbs::{
        Filter, QpAttributes, QpCapacity, QpCounters, QpState, QpStatus, QpType, SendWork, Sge,
        Traffic, Transition,
    },
};
use rrdma_transport::{congestion::Config, Capacity, Features, TransportState};
use rrdma_wire::{Gid, Qpn};

/// Each is tried on every batch of packets, in a softirq.
const MAX_FLOWS: usize = 64;

/// A queue pair.
pub struct Qp<L: LinkLayer> {
    /// They go first, while the number is still this QP's.
    attachments: Pin<KBox<Mutex<KVVec<Attachment<L>>>>>,
    groups: Arc<Groups<L>>,
    /// Dropping it waits for the packets and the work that are being handled.
    task: Entry<Deferred<Task<L>>>,
    capacity: QpCapacity,
    /// Its own settings of congestion control, which only RC and XRC have.
    overrides: Option<Overrides>,
}

impl<L: LinkLayer> Qp<L> {
    pub(crate) fn new(
        port: &Arc<Port<L>>,
        tasks: &Arc<Tasks<L>>,
        (groups, xrc_srqs): (&Arc<Groups<L>>, &Arc<XrcSrqs>),
        number: Qpn,
        init: QpInit<'_, Cq>,
        user: Option<&mut UserData<'_>>,
    ) -> Result<Self> {
        let is_kernel = user.is_none();
        let (state, capacity) = Self::make_queues(number, &init, user)?;
        let overrides = init.kind.is_reliable().then(Overrides::default);
        let key = key(init.port, number);
        let xrcd = init.xrcd.map(|number| XrcDomain {
            all: xrc_srqs.clone(),
            number,
        });
        let task = Task::new(
            port.clone(),
            tasks.clone(),
            number,
            init,
            (state, xrcd),
            is_kernel,
        )?;
        let task = new_deferred!(task, Some(port.workers.threads.clone()));
        let [class, _] = L::multicast_classes();
        let attachments = Mutex::new(KVVec::new(), c"Qp::attachments", class);
        Ok(Self {
            attachments: KBox::pin_init(attachments, GFP_KERNEL_ACCOUNT)?,
            groups: groups.clone(),
            task: tasks.insert(key, task)?,
            capacity,
            overrides,
        })
    }

    /// Out of line, so that its frame and that of the task's initialiser are not one.
    #[inline(never)]
    fn make_queues(
        number: Qpn,
        init: &QpInit<'_, Cq>,
        user: Option<&mut UserData<'_>>,
    ) -> Result<(KBox<State<L>>, QpCapacity)> {
        let wanted = init.capacity;
        let send_sges = wanted.send_sges.max(1);
        let is_datagram = matches!(init.kind, QpType::Ud | QpType::Gsi | QpType::Smi);
        // A program fills its rings itself, so it pays for no more of them than it has used.
        let backing = match user {
            Some(_) => Backing::OnTouch,
            None => Backing::Whole,
        };
        let sends = SendQueue::new(
            wanted.sends,
            send_sges,
            wanted.inline_bytes,
            init.signal_all,
            is_datagram,
            backing,
        )?;
        let (receives, receive_sges) = match init.srq {
            _ if init.kind.is_xrc() => (Receives::Named(None), LIMITS.sges),
            None => {
                let sges = wanted.receive_sges.max(1);
                let queue = RecvQueue::new(wanted.receives, sges, backing)?;
                (Receives::Own(queue), sges)
            }
            Some(srq) => {
                let ours: &Srq = srq.as_any().downcast_ref().ok_or(EINVAL)?;
                (Receives::Shared(ours.queue.clone()), srq.attributes().sges)
            }
        };
        let own = receives.own();
        let is_kernel = user.is_none();
        // Nobody posts to an XRC target.
        if let Some(user) = user.filter(|_| init.xrcd.is_none()) {
            let rq_mi = own.map(|own| own.slots.ring.share(user)).transpose()?;
            let reply = uapi::rxe_create_qp_resp {
                rq_mi: rq_mi.unwrap_or_default(),
                sq_mi: sends.slots.ring.share(user)?,
            };
            user.reply(&reply)?;
        }
        let capacity = QpCapacity {
            sends: sends.slots.ring.capacity(),
            receives: own.map_or(0, |own| own.slots.ring.capacity()),
            inline_bytes: sends.inline_bytes(),
            send_sges,
            receive_sges: own.map_or(0, |_| receive_sges),
        };
        let sizes = Capacity {
            // The ring may have twice the room. What is posted beyond this waits there.
            send_depth: wanted.sends,
            send_sges,
            recv_sges: receive_sges,
        };
        let transport = Transport::new(init.kind, number, sizes, is_kernel)?;
        Ok((State::new(transport, sends, receives)?, capacity))
    }
}

impl<L: LinkLayer> QueuePair for Qp<L> {
    fn number(&self) -> Qpn {
        self.task.number
    }

    fn capacity(&self) -> QpCapacity {
        self.capacity
    }

    fn status(&self) -> QpStatus {
        self.task.state.lock().transport.status()
    }

    fn modify(&self, transition: Transition, attributes: &QpAttributes) -> Result {
        let (task, link) = (&self.task, &self.task.port.link);
        // These are the steps that can set the address.
        let path = match (transition.from, transition.to, &attributes.address) {
            (QpState::Init, QpState::ReadyToReceive, Some(address))
            | (QpState::SendQueueDrain, QpState::SendQueueDrain, Some(address)) => {
                let mut path = link.resolve(address, task.number, attributes.peer)?;
                if !path.is_loopback() {
                    link.check(&mut path)?;
                    if task.needs_endpoint_at_once() {
                        task.open_endpoint()?;
                    }
                }
                Some(path)
            }
            // A datagram QP, whose sends can go anywhere.
            (QpState::ReadyToReceive, QpState::ReadyToSend, None) => {
                task.open_endpoint()?;
                None
            }
            _ => None,
        };
        let features = match link.negotiates() {
            true => Features::ALL,
            false => Features::NONE,
        };
        let destination = path
            .as_ref()
            .filter(|_| self.overrides.is_some())
            .map(|path| task.port.destinations.join(path.destination()))
            .transpose()?;
        if transition.to == QpState::Init {
            self.retune();
        }
        Task::on_change(task, |state| {
            state.transport.step(transition, attributes, features)?;
            if let (Transport::Rc(rc), Some(destination)) = (&mut state.transport, destination) {
                rc.set_destination(destination);
            }
            if transition.to == QpState::Reset {
                task.recall_loans();
                state.clear();
            } else if path.is_some() {
                state.path = path;
            }
            state.partition = Partition {
                port: attributes.port,
                index: (task.number.get() > 1).then_some(attributes.pkey_index as u8),
                pkey: attributes.pkey,
            };
            state.paging.configure(attributes);
            Task::announce(task, transition.to);
            Ok(())
        })
    }

    fn post_send(&self, work: &SendWork<'_>) -> Result {
        Task::post_sends(&self.task, core::iter::once(Ok(*work)))
    }

    fn post_sends(&self, chain: &mut dyn Iterator<Item = Result<SendWork<'_>>>) -> Result {
        Task::post_sends(&self.task, chain)
    }

    fn post_receive(&self, id: u64, sges: &[Sge]) -> Result {
        Task::post_receive(&self.task, id, sges)
    }

    fn is_flushed(&self) -> bool {
        let state = self.task.state.lock();
        state.is_idle() || state.transport.qp_state() != TransportState::Error
    }

    fn attach(&self, group: Gid) -> Result {
        let mut attachments = self.attachments.lock();
        if attachments
            .iter()
            .all(|attachment| attachment.group != group)
        {
            attachments.push(
                self.groups.attach(group, self.number())?,
                GFP_KERNEL_ACCOUNT,
            )?;
        }
        Ok(())
    }

    fn detach(&self, group: Gid) -> Result {
        let mut attachments = self.attachments.lock();
        let index = attachments
            .iter()
            .position(|attachment| attachment.group == group);
        attachments
            .remove(index.ok_or(EINVAL)?)
            .map(drop)
            .map_err(|_| EINVAL)
    }

    fn is_attached(&self) -> bool {
        !self.attachments.lock().is_empty()
    }

    fn overrides(&self) -> Option<&Overrides> {
        self.overrides.as_ref()
    }

    fn retune(&self) {
        let (task, Some(own)) = (&self.task, &self.overrides) else {
            return;
        };
        task.port.congestion.apply(1, own, |values| {
            if let Transport::Rc(rc) = &mut task.state.lock().transport {
                rc.set_congestion(Config::from_values(values));
                // It may be waiting for a rate or a window that no longer holds.
                if rc.receive_psn().is_some() {
                    task.schedule();
                }
            }
        });
    }

    fn details(&self, add: &mut dyn FnMut(&CStr, &CStr) -> Result) -> Result {
        let details = self.task.state.lock().transport.details();
        let Some((features, algorithm, is_ecn_capable)) = details else {
            return Ok(());
        };
        let mut names = KVec::new();
        for name in features.names() {
            if !names.is_empty() {
                names.push(b',', GFP_KERNEL)?;
            }
            names.extend_from_slice(name.as_bytes(), GFP_KERNEL)?;
        }
        names.push(0, GFP_KERNEL)?;
        let names = CStr::from_bytes_with_nul(&names)
            .ok()
            .filter(|names| !names.is_empty());
        add(c"features", names.unwrap_or(c"none"))?;
        add(c"cc", algorithm)?;
        add(c"ecn", if is_ecn_capable { c"on" } else { c"off" })
    }

    fn count_in(&self, counters: Option<Arc<QpCounters>>) {
        self.task.state.lock().counters = counters;
    }

    fn add_flow(&self, id: u32, filter: &Filter) -> Result {
        let counter = self.task.port.link.create_flow(filter)?;
        let flow = KBox::new(Flow { id, counter }, GFP_KERNEL_ACCOUNT)?;
        // Nothing is allocated under the lock, so the first flow brings room for all.
        let room = KVec::with_capacity(MAX_FLOWS, GFP_KERNEL_ACCOUNT)?;
        let mut state = self.task.state.lock();
        if state.flows.capacity() == 0 {
            state.flows = room;
        }
        state.flows.push_within_capacity(flow).map_err(|_| ENOMEM)
    }

    /// A run holds the lock from its first completion until its last packet has left. So whoever
    /// has polled a completion finds that request's packets counted.
    fn read_flow(&self, id: u32) -> Traffic {
        self.task.state.lock().read_flow(&self.task.port.link, id)
    }

    fn remove_flow(&self, id: u32) -> Traffic {
        let mut state = self.task.state.lock();
        let total = state.read_flow(&self.task.port.link, id);
        state.flows.retain(|flow| flow.id != id);
        total
    }

    fn doorbell(&self) -> Result {
        Task::on_user_doorbell(&self.task)
    }
}

impl<L: LinkLayer> Drop for Qp<L> {
    fn drop(&mut self) {
        drop(Task::lock_for_change(&self.task));
    }
}

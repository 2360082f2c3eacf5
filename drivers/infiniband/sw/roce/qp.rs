// SPDX-License-Identifier: GPL-2.0

//! Queue pairs, as the core sees them.

mod engine;
mod host;
mod input;
mod memory;
mod paging;
mod transport;
mod waker;

pub(crate) use engine::Engine;

use crate::{
    cq::Cq,
    flows::{Flow, Flows},
    link::Link,
    multicast::Attachment,
    path::Path,
    srq::Srq,
    work_queues::{Poster, RecvQueue, SendQueue},
};
use engine::State;
use host::Receives;
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_abstractions::{
    deferred::Deferred, mm::Backing, net::Rtnl, new_deferred, sync::Entry, uapi,
};
use rrdma_core::{
    ids::IdSequence,
    provider::{Overrides, QpInit, QueuePair, UserData},
    verbs::{
        Filter, QpAttributes, QpCapacity, QpCounters, QpState, QpStatus, QpType, SendWork, Sge,
        Traffic, Transition,
    },
};
use rrdma_transport::{congestion::Config, Capacity, Features, Phase};
use rrdma_wire::{Gid, Qpn};
use transport::Transport;

/// 0 and 1 are for management, and the last number means multicast.
const ORDINARY_NUMBERS: core::ops::Range<u32> = 2..0xff_ffff;

pub(crate) struct Qp {
    /// They go first, while the number is still this QP's.
    attachments: Pin<KBox<Mutex<KVVec<Attachment>>>>,
    /// Dropping it waits for the packets and the work that are being handled.
    engine: Entry<Deferred<Engine>>,
    capacity: QpCapacity,
    /// Its own settings of congestion control, which only RC has.
    overrides: Option<Overrides>,
}

impl Qp {
    pub(crate) fn new(
        link: &Arc<Link>,
        numbers: &IdSequence,
        init: QpInit<'_, Cq>,
        user: Option<&mut UserData<'_>>,
    ) -> Result<Self> {
        let is_free = |number| ORDINARY_NUMBERS.contains(&number) && link.qps.get(number).is_none();
        let number = Qpn::new(match init.kind {
            QpType::Gsi => 1,
            _ => numbers.find(is_free).ok_or(ENOMEM)?,
        });

        let wanted = init.capacity;
        let send_sges = wanted.send_sges.max(1);
        let is_datagram = matches!(init.kind, QpType::Ud | QpType::Gsi);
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
            None => {
                let sges = wanted.receive_sges.max(1);
                let queue = RecvQueue::new(wanted.receives, sges, backing)?;
                (Receives::Own(queue), sges)
            }
            Some(srq) => {
                let ours: &Srq = srq.as_any().downcast_ref().ok_or(EINVAL)?;
                (Receives::Shared(ours.clone()), srq.attributes().sges)
            }
        };
        let own = receives.own();
        let poster = own
            .filter(|_| user.is_none())
            .map(|own| Poster::new(&sends, own));
        if let Some(user) = user {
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
        let mut state = State::new(Transport::new(init.kind, number, sizes)?, sends, receives);
        state.poster = poster;

        let overrides = (init.kind == QpType::Rc).then(Overrides::default);
        let engine = Engine::new(link.clone(), number, init, state)?;
        let engine = new_deferred!(engine, Some(link.workers.threads.clone()));
        Ok(Self {
            attachments: KBox::pin_init(new_mutex!(KVVec::new()), GFP_KERNEL_ACCOUNT)?,
            engine: link.qps.insert(number.get(), engine)?,
            capacity,
            overrides,
        })
    }
}

impl QueuePair for Qp {
    fn number(&self) -> Qpn {
        self.engine.number
    }

    fn capacity(&self) -> QpCapacity {
        self.capacity
    }

    fn status(&self) -> QpStatus {
        self.engine.state.lock().transport.status()
    }

    fn modify(&self, transition: Transition, attributes: &QpAttributes) -> Result {
        let engine = &self.engine;
        // These are the steps that can set the address.
        let path = match (transition.from, transition.to, &attributes.address) {
            (QpState::Init, QpState::ReadyToReceive, Some(address))
            | (QpState::SendQueueDrain, QpState::SendQueueDrain, Some(address)) => {
                let mut path = Path::new(address, engine.number, attributes.peer)?;
                if !path.is_local() {
                    path.route(&engine.link)?;
                    engine.open_socket()?;
                }
                Some(path)
            }
            // A datagram QP, whose sends can go anywhere.
            (QpState::ReadyToReceive, QpState::ReadyToSend, None) => {
                engine.open_socket()?;
                None
            }
            _ => None,
        };
        let features = match engine.link.negotiates() {
            true => Features::ALL,
            false => Features::NONE,
        };
        let destination = path
            .as_ref()
            .filter(|_| self.overrides.is_some())
            .map(|path| engine.link.destinations.join(path.envelope.destination()))
            .transpose()?;
        if transition.to == QpState::Init {
            self.retune();
        }
        Engine::change(engine, |state| {
            state.transport.step(transition, attributes, features)?;
            if let (Transport::Rc(rc), Some(destination)) = (&mut state.transport, destination) {
                rc.set_destination(destination);
            }
            if transition.to == QpState::Reset {
                state.clear();
            } else if path.is_some() {
                state.path = path;
            }
            state.paging.configure(attributes);
            Ok(())
        })
    }

    fn post_send(&self, work: &SendWork<'_>) -> Result {
        Engine::doorbell(&self.engine, |state| {
            state.poster.as_mut().ok_or(EINVAL)?.send(work)
        })
    }

    fn post_receive(&self, id: u64, sges: &[Sge]) -> Result {
        let mut state = self.engine.state.lock();
        match state.transport.phase() {
            Phase::Reset => return Err(EINVAL),
            Phase::Error => self.engine.schedule(),
            _ => {}
        }
        state.poster.as_mut().ok_or(EINVAL)?.receive(id, sges)
    }

    fn attach(&self, rtnl: &Rtnl, group: Gid) -> Result {
        let mut attachments = self.attachments.lock();
        if attachments
            .iter()
            .all(|attachment| attachment.group != group)
        {
            // First, because an attachment cannot be dropped under the RTNL.
            attachments.reserve(1, GFP_KERNEL_ACCOUNT)?;
            let attachment = Attachment::new(rtnl, &self.engine.link, group, self.number())?;
            attachments.push_within_capacity(attachment)?;
        }
        Ok(())
    }

    fn detach(&self, group: Gid) -> Result {
        let mut attachments = self.attachments.lock();
        let index = attachments
            .iter()
            .position(|attachment| attachment.group == group);
        let attachment = attachments.remove(index.ok_or(EINVAL)?);
        // This lock comes after the RTNL.
        drop(attachments);
        attachment.map(drop).map_err(|_| EINVAL)
    }

    fn is_attached(&self) -> bool {
        !self.attachments.lock().is_empty()
    }

    fn overrides(&self) -> Option<&Overrides> {
        self.overrides.as_ref()
    }

    fn retune(&self) {
        let (engine, Some(own)) = (&self.engine, &self.overrides) else {
            return;
        };
        engine.link.congestion.apply(1, own, |values| {
            if let Transport::Rc(rc) = &mut engine.state.lock().transport {
                rc.set_congestion(Config::from_values(values));
                // It may be waiting for a rate or a window that no longer holds.
                if rc.receive_psn().is_some() {
                    engine.schedule();
                }
            }
        });
    }

    fn details(&self, add: &mut dyn FnMut(&CStr, &CStr) -> Result) -> Result {
        let details = self.engine.state.lock().transport.details();
        details
            .into_iter()
            .flatten()
            .try_for_each(|(name, value)| add(name, value))
    }

    fn count_in(&self, counters: Option<Arc<QpCounters>>) {
        self.engine.state.lock().observers.group = counters;
    }

    fn add_flow(&self, id: u32, filter: &Filter) -> Result {
        let flow = KBox::new(Flow::new(id, filter)?, GFP_KERNEL_ACCOUNT)?;
        let spare = Flows::with_room()?;
        self.engine.state.lock().observers.flows.add(flow, spare)
    }

    fn read_flow(&self, id: u32) -> Traffic {
        let mut state = self.engine.state.lock();
        state.observers.flows.read(&self.engine.link, id)
    }

    fn remove_flow(&self, id: u32) -> Traffic {
        let mut state = self.engine.state.lock();
        state.observers.flows.remove(&self.engine.link, id)
    }

    fn doorbell(&self) -> Result {
        Engine::doorbell(&self.engine, |_| Ok(()))
    }
}

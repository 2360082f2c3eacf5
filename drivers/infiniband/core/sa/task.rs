// SPDX-License-Identifier: GPL-2.0

//! Sending a port's requests to the subnet administrator, and calling their handlers.

use super::requests::{Question, Requests, Step};
use crate::{
    device::{Device, Port, DEFAULT_PKEY},
    mad::{self, Address, Agent, Ended, Handler, Outcome, Qp, Request, Rmpp},
    verbs::AddressRequest,
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        new_mutex, new_spinlock_irq, Arc, Mutex, SpinLockIrq,
    },
};
use rrdma_abstractions::{
    deferred::{Deferred, Work},
    new_deferred,
    process::cond_resched,
};
use rrdma_wire::{
    mad::{sa, Header, Status, MAD_LEN},
    Qpn,
};

/// A request's time is shared among so many attempts.
const ATTEMPTS: u32 = 4;

#[pin_data]
pub(super) struct Task {
    pub(super) port: Arc<Port>,
    #[pin]
    pub(super) requests: SpinLockIrq<Requests>,
    /// Not a question's ID, since a group asks again under its ID, and an answer can be late.
    next_tid: Atomic<u32>,
    /// Locked for as long as a handler runs. The agent refers back to the task, until [`Task::stop`].
    #[pin]
    agent: Mutex<Option<Agent>>,
}

impl Task {
    pub(super) fn new(port: &Arc<Port>) -> Result<Arc<Deferred<Self>>> {
        let task = try_pin_init!(Self {
            port: port.clone(),
            requests <- new_spinlock_irq!(Requests::default()),
            next_tid: Atomic::new(0),
            agent <- new_mutex!(None),
        });
        Arc::pin_init(new_deferred!(task), GFP_KERNEL)
    }

    pub(super) fn start(this: &Arc<Deferred<Self>>, device: &Device) -> Result {
        let agent = Agent::new(
            device,
            this.port.number(),
            Qp::Gsi,
            None,
            Rmpp::None,
            this.clone(),
        )?;
        *this.agent.lock() = Some(agent);
        Ok(())
    }

    /// Sends the leaves that can go, and fails the rest.
    pub(super) fn stop(&self) {
        let mut agent = self.agent.lock();
        self.serve(agent.as_ref());
        self.requests.lock().close();
        self.serve(None);
        *agent = None;
    }

    pub(super) fn flush(&self) {
        drop(self.agent.lock());
    }

    fn serve(&self, agent: Option<&Agent>) {
        let next = || self.requests.lock().next_step();
        for step in core::iter::from_fn(next) {
            match step {
                Step::Ask(question) => {
                    if let Err(error) = agent.ok_or(ENODEV).and_then(|it| self.ask(it, &question)) {
                        self.requests.lock().answer(question.id, Err(error));
                    }
                }
                Step::Resolved(handler, path) => handler.resolved(path),
                Step::Changed(handler, member) => handler.changed(member),
                Step::Again => {}
            }
            cond_resched();
        }
    }

    fn ask(&self, agent: &Agent, question: &Question) -> Result {
        let status = self.port.status();
        let subnet = Some(status.subnet()).filter(|subnet| subnet.sm_lid != 0);
        let subnet = subnet.ok_or(EAGAIN)?;
        let route = AddressRequest {
            lid: subnet.sm_lid,
            service_level: subnet.sm_sl,
            pkey_index: status.find_pkey(DEFAULT_PKEY).unwrap_or(0),
            ..AddressRequest::default()
        };
        let mut message = KVVec::from_elem(0, MAD_LEN, GFP_KERNEL)?;
        let tid = self.next_tid.fetch_add(1, Relaxed).into();
        sa::write_request(
            &mut message,
            question.kind,
            tid,
            question.mask,
            &question.record,
        )
        .map_err(|_| EINVAL)?;
        let request = Request {
            message,
            to: Address {
                qp: Qpn::new(1),
                route,
            },
            timeout_ms: question.timeout_ms.div_ceil(ATTEMPTS).max(1),
            retries: ATTEMPTS - 1,
            token: question.id.into(),
        };
        agent.send(request).map(drop)
    }
}

impl Work for Task {
    fn run(this: &Deferred<Self>) {
        if let Some(agent) = &*this.agent.lock() {
            this.serve(Some(agent));
        }
    }
}

impl Handler for Deferred<Task> {
    fn received(&self, _: mad::Message<'_>, _: &Address) -> Result {
        Ok(())
    }

    fn ended(&self, send: Ended<'_>) -> Result {
        let answer = match &send.outcome {
            Outcome::Answered { response, .. } => match Header::parse(response).map(|it| it.status)
            {
                Ok(Status::OK) => sa::read_record(response).map_err(|_| EIO),
                Ok(Status::BUSY) => Err(EAGAIN),
                _ => Err(EINVAL),
            },
            Outcome::TimedOut => Err(ETIMEDOUT),
            _ => Err(EIO),
        };
        self.requests.lock().answer(send.token as u32, answer);
        self.schedule();
        Ok(())
    }
}

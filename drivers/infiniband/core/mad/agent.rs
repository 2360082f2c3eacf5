// SPDX-License-Identifier: GPL-2.0

//! Agents: those who send and receive MADs.

use super::{
    delivery::{Recipient, SendContext},
    port,
    qp_task::QpTask,
    thread::DropReservation,
    Address, MadRegistration, Qp, Rmpp,
};
use crate::device::Device;
use core::ops::{Deref, DerefMut};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};
use rrdma_abstractions::deferred::Deferred;
use rrdma_mgmt::{self as mgmt, AgentId, NoMemory, Outgoing, RegisterError, SendError};

/// A received message: one MAD, or a whole RMPP transfer.
pub type Message<'a> = mgmt::Message<'a, Kernel>;

/// How a send ended.
pub type Outcome<'a> = mgmt::Outcome<'a, Kernel>;

/// A message to send.
pub struct Request {
    /// The headers of its class, then its data. A request's TID gets the agent's number as its
    /// upper half.
    pub message: KVVec<u8>,
    /// Where it goes.
    pub to: Address,
    /// How long each attempt waits for a response. With 0, none is awaited.
    pub timeout_ms: u32,
    /// How many attempts may follow the first.
    pub retries: u32,
    /// Comes back when the send ends.
    pub token: u64,
}

/// Names a send. No other has the same ID, on any port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SendId {
    agent: u64,
    send: mgmt::SendId,
}

/// A send that has ended.
pub struct Ended<'a> {
    /// From the [`Request`].
    pub token: u64,
    /// Where it went.
    pub to: Address,
    /// What was sent, with the TID that it went out with.
    pub message: &'a [u8],
    /// How it ended.
    pub outcome: Outcome<'a>,
}

/// Takes what comes for an agent.
///
/// The methods run on the MAD layer's thread, one at a time and never inside a call of the agent.
/// They may sleep, which holds up every port. They may use the whole MAD layer: send, cancel, and
/// make or drop any [`Agent`] or [`Snoop`](super::Snoop). An error says that there was no room,
/// and is counted.
pub trait Handler: Send + Sync {
    /// A message arrived that ends none of the agent's sends.
    fn received(&self, message: Message<'_>, from: &Address) -> Result;

    /// A send ended. Each does so once, unless the agent or the device goes first.
    fn ended(&self, send: Ended<'_>) -> Result;
}

/// A registered agent. Once it is dropped, its handler is not running and has been dropped too.
///
/// Dropping it therefore waits for the handlers that the MAD layer's thread is calling, whosever
/// they are. If a snooper or the handler itself drops it, no further call starts, and the handler
/// is dropped after the present one has returned.
///
/// # Examples
///
/// Asking a port's own performance agent for its ClassPortInfo:
///
/// ```
/// use kernel::{prelude::*, sync::Arc};
/// use rrdma_core::{device::Device, mad::*};
/// use rrdma_wire::mad::{Class, Header, Method, MAD_LEN};
///
/// struct Log;
///
/// impl Handler for Log {
///     fn received(&self, _: Message<'_>, _: &Address) -> Result {
///         Ok(())
///     }
///
///     fn ended(&self, send: Ended<'_>) -> Result {
///         pr_info!("answered: {}\n", matches!(send.outcome, Outcome::Answered { .. }));
///         Ok(())
///     }
/// }
///
/// let device = Device::find(c"ibloop0").ok_or(ENODEV)?;
/// let agent = Agent::new(&device, 1, Qp::Gsi, None, Rmpp::None, Arc::new(Log, GFP_KERNEL)?)?;
/// let mut message = KVVec::from_elem(0, MAD_LEN, GFP_KERNEL)?;
/// Header::new(Class::PERFORMANCE, 1, Method::GET, 1).write(&mut message).map_err(|_| EINVAL)?;
/// agent.send(Request { message, to: Address::default(), timeout_ms: 100, retries: 2, token: 0 })?;
/// # Ok::<(), Error>(())
/// ```
pub struct Agent {
    registration: Arc<Registration>,
    /// Unlike the engine's ID for it, this is unique among all QPs.
    serial: u64,
    later: DropReservation,
}

static AGENTS_MADE: Atomic<u64> = Atomic::new(0);

struct Registration {
    task: Arc<Deferred<QpTask>>,
    id: AgentId,
    recipient: Arc<Recipient>,
}

impl Agent {
    /// Registers an agent. With no `requests`, it receives only responses to its own requests.
    ///
    /// A registration that is invalid, or overlaps another, gives `EINVAL`. A snooper gets `EDEADLK`.
    pub fn new(
        device: &Device,
        port: u8,
        qp: Qp,
        requests: Option<MadRegistration>,
        rmpp: Rmpp,
        handler: Arc<dyn Handler>,
    ) -> Result<Self> {
        let task = &port::task(device, port, qp)?;
        let (recipient, later) = (Recipient::new(handler)?, DropReservation::new()?);
        let id = QpTask::with(task, |engine, _| {
            engine
                .register(requests, rmpp, recipient.clone())
                .map_err(|error| match error {
                    RegisterError::TooManyAgents | RegisterError::NoMemory => ENOMEM,
                    _ => EINVAL,
                })
        })?;
        let registration = Registration {
            task: task.clone(),
            id,
            recipient,
        };
        Ok(Self {
            registration: Arc::new(registration, GFP_KERNEL)?,
            serial: AGENTS_MADE.fetch_add(1, Relaxed),
            later,
        })
    }

    /// Starts a send. `ENOMEM` if too many have not ended, `EOPNOTSUPP` for QP0 on a RoCE port,
    /// `EIO` once the device has gone, and `EDEADLK` for a snooper.
    pub fn send(&self, request: Request) -> Result<SendId> {
        let Registration { task, id, .. } = &*self.registration;
        task.callbacks.check_may_sleep()?;
        let token = SendContext::new(request.token, request.to)?;
        let send = QpTask::with(task, |engine, send_path| {
            send_path.check(&request.to, &request.message)?;
            let outgoing = Outgoing {
                message: Growable(request.message),
                to: request.to,
                timeout_ms: request.timeout_ms,
                retries: request.retries,
                token,
            };
            engine.send(*id, outgoing).map_err(|error| match error {
                SendError::Full | SendError::NoMemory => ENOMEM,
                _ => EINVAL,
            })
        })?;
        let agent = self.serial;
        Ok(SendId { agent, send })
    }

    /// Ends a send as cancelled, which the handler is then told.
    ///
    /// Does nothing, and returns `false`, if the send has ended already or is another agent's, or
    /// if the caller is a snooper.
    pub fn cancel(&self, SendId { agent, send }: SendId) -> bool {
        let task = &self.registration.task;
        agent == self.serial
            && !task.callbacks.is_in_snooper()
            && QpTask::with(task, |engine, send_path| Ok(engine.cancel(send_path, send)))
                == Ok(true)
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let callbacks = &self.registration.task.callbacks;
        if callbacks.is_in_snooper() {
            self.registration.recipient.mute();
            callbacks.drop_later(&mut self.later, self.registration.clone());
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // It fails only if the device has gone, and the engine with it.
        drop(QpTask::with(&self.task, |engine, _| {
            Ok(engine.unregister(self.id))
        }));
        let handler = self.recipient.take();
        self.task.callbacks.wait();
        // After the wait, so that this is the last reference and no lock is held.
        drop(handler);
    }
}

/// The types that an engine works with here.
pub struct Kernel;

impl mgmt::Types for Kernel {
    type Storage = Self;
    type Address = Address;
    type Agent = Arc<Recipient>;
    type Token = SendContext;
}

impl mgmt::Storage for Kernel {
    type List<T: Send> = Growable<T>;
    type Buffer = Buffer;
}

/// The bytes of a message.
pub type Buffer = Growable<u8>;

/// A vector, with the interfaces that an engine needs.
pub struct Growable<T>(pub KVVec<T>);

impl<T> Default for Growable<T> {
    fn default() -> Self {
        Self(KVVec::new())
    }
}

impl<T> Deref for Growable<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for Growable<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T> mgmt::List<T> for Growable<T> {
    fn push(&mut self, value: T) -> Result<(), NoMemory> {
        self.0.push(value, GFP_KERNEL).map_err(|_| NoMemory)
    }

    fn pop(&mut self) -> Option<T> {
        self.0.pop()
    }
}

impl mgmt::Buffer for Buffer {
    fn grow_to(&mut self, len: usize) -> Result<(), NoMemory> {
        self.0.resize(len, 0, GFP_KERNEL).map_err(|_| NoMemory)
    }
}

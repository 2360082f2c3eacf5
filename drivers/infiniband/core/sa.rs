// SPDX-License-Identifier: GPL-2.0

//! The client of the subnet administrator: paths, and memberships of multicast groups.
//!
//! Each InfiniBand port has one. A request can be made in any context, and its handler is called
//! from a work item, one call at a time for the port.

mod requests;
mod task;

pub use rrdma_wire::mad::sa::{MemberRecord, PathRecord, Selected};

use crate::{
    device::{Device, Event, PortEvent},
    registry::{Client, ClientRegistration},
};
use kernel::{alloc::Flags, prelude::*, sync::Arc};
use requests::{Owner, Request};
use rrdma_abstractions::{
    deferred::Deferred,
    sync::{Publication, Published},
};
use rrdma_wire::Gid;
use task::Task;

/// How long a join or a leave waits for its answer.
const MEMBERSHIP_TIMEOUT_MS: u32 = 4000;

static CLIENT: Published<ClientRegistration<Ports>> = Published::new();

/// Takes the answer to a query. It may sleep.
pub trait PathHandler: Send + Sync {
    /// Called once. `EINVAL` if there is no such path, `EAGAIN` if the port knows no subnet manager,
    /// `ETIMEDOUT` if that is silent, `EINTR` if the query was cancelled, and `ENODEV` if the
    /// device is going.
    fn resolved(&self, path: Result<PathRecord>);
}

/// Hears of a membership. It may sleep, and may drop its [`Membership`].
pub trait MemberHandler: Send + Sync {
    /// The port has joined, or else has one of the errors of a query. After a success, `ENETRESET`
    /// can follow: the subnet manager has forgotten the port. No call follows an error.
    fn changed(&self, member: Result<MemberRecord>);
}

/// Names a query of one port. It is never 0, and fits an `i32`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct QueryId(pub u32);

/// A port's way to its subnet administrator. Only making and dropping it sleeps.
///
/// # Examples
///
/// Asking for a port's path to itself:
///
/// ```
/// use kernel::{prelude::*, sync::Arc};
/// use rrdma_core::{device::Device, sa::*};
///
/// struct Log;
///
/// impl PathHandler for Log {
///     fn resolved(&self, path: Result<PathRecord>) {
///         pr_info!("its LID is {:?}\n", path.map(|path| path.destination_lid));
///     }
/// }
///
/// let device = Device::find(c"ibloop0").ok_or(ENODEV)?;
/// let gid = device.port(1)?.gid(0)?.gid;
/// let wanted = PathRecord { source: gid, destination: gid, paths: 1, ..PathRecord::default() };
/// let mask = PathRecord::SOURCE | PathRecord::DESTINATION | PathRecord::PATHS;
/// SaClient::of(&device, 1)?.query_path(&wanted, mask, 1000, Arc::new(Log, GFP_KERNEL)?, GFP_KERNEL)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct SaClient {
    task: Arc<Deferred<Task>>,
    is_for_users: bool,
}

impl SaClient {
    /// That of a port. `EOPNOTSUPP` on RoCE.
    pub fn of(device: &Device, port: u8) -> Result<Self> {
        let ports = CLIENT.get().ok_or(ENODEV)?.data(device).ok_or(EOPNOTSUPP)?;
        let task = ports.iter().find(|task| task.port.number() == port);
        Ok(Self {
            task: task.ok_or(EOPNOTSUPP)?.clone(),
            is_for_users: false,
        })
    }

    /// One for the requests of processes, which leave room for the kernel's and yield to them.
    pub(crate) fn for_users(self) -> Self {
        Self {
            is_for_users: true,
            ..self
        }
    }

    /// Asks for a path that has the fields of `wanted` that `mask` names. `ENOBUFS` if the port has
    /// too many requests.
    pub fn query_path(
        &self,
        wanted: &PathRecord,
        mask: u64,
        timeout_ms: u32,
        handler: Arc<dyn PathHandler>,
        flags: Flags,
    ) -> Result<QueryId> {
        let request = Request::new(Owner::Path(handler), wanted.into(), mask, timeout_ms);
        self.submit(request, flags).map(QueryId)
    }

    /// Ends a query soon, unless it has ended.
    pub fn cancel(&self, QueryId(id): QueryId) {
        self.task.requests.lock().cancel(id);
        self.task.schedule();
    }

    /// Joins the port to a group, likewise. It stays in it for as long as any of its users does.
    pub fn join(
        &self,
        wanted: &MemberRecord,
        mask: u64,
        handler: Arc<dyn MemberHandler>,
        flags: Flags,
    ) -> Result<Membership> {
        let owner = Owner::Member {
            handler: Some(handler),
            join_state: wanted.join_state,
        };
        let request = Request::new(owner, wanted.into(), mask, MEMBERSHIP_TIMEOUT_MS);
        Ok(Membership {
            id: self.submit(request, flags)?,
            task: self.task.clone(),
        })
    }

    /// The record of a group that the port is in.
    pub fn group(&self, group: Gid) -> Option<MemberRecord> {
        self.task.requests.lock().group(group)
    }

    /// Waits for a call of a handler that has begun. Not for a handler.
    pub fn flush(&self) {
        self.task.flush();
    }

    fn submit(&self, request: Request, flags: Flags) -> Result<u32> {
        let request = KBox::new(request, flags)?;
        // A request that is refused comes back, so that its handler is dropped outside the lock.
        let added = self.task.requests.lock().add(request, self.is_for_users);
        self.task.schedule();
        added.map_err(|(error, _request)| error)
    }
}

/// Keeps a port in a group. Dropping it leaves, and does not wait: a call of the handler that has
/// begun can still be running.
pub struct Membership {
    task: Arc<Deferred<Task>>,
    id: u32,
}

impl Drop for Membership {
    fn drop(&mut self) {
        let _handler = self.task.requests.lock().leave(self.id);
        self.task.schedule();
    }
}

/// Keeps the client running.
pub(crate) struct Service {
    _client: Publication<ClientRegistration<Ports>>,
}

impl Service {
    pub(crate) fn new() -> Result<Self> {
        let registration = ClientRegistration::new(Arc::new(Ports, GFP_KERNEL)?)?;
        Ok(Self {
            _client: CLIENT.publish(Arc::new(registration, GFP_KERNEL)?)?,
        })
    }
}

struct Ports;

impl Client for Ports {
    type Data = Arc<KVec<Arc<Deferred<Task>>>>;

    fn add(&self, device: &Arc<Device>) -> Result<Option<Self::Data>> {
        let mut tasks = KVec::new();
        for port in device.ports().iter().filter(|port| !port.is_roce()) {
            tasks.push(Task::new(port)?, GFP_KERNEL)?;
        }
        if tasks.is_empty() {
            return Ok(None);
        }
        let tasks = Arc::new(tasks, GFP_KERNEL)?;
        let started = tasks.iter().try_for_each(|task| Task::start(task, device));
        started.inspect_err(|_| self.remove(device, tasks.clone()))?;
        Ok(Some(tasks))
    }

    fn remove(&self, _: &Device, tasks: Self::Data) {
        tasks.iter().for_each(|task| task.stop());
    }

    fn event(&self, tasks: &Self::Data, event: Event) {
        if let Event::Port(port, PortEvent::Down | PortEvent::LidChange | PortEvent::Reregister) =
            event
        {
            for task in tasks.iter().filter(|task| task.port.number() == port) {
                task.requests.lock().reset_memberships();
                task.schedule();
            }
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! `struct rdma_cm_id`: its handler, its device, and the ends of both.
//!
//! An ID's handler runs under its `handler_lock`, which C users also take. For a request it runs
//! under the listener's too. C holds one reference to an ID, until whoever moves it to
//! [`Phase::Destroyed`] gives that up.

use super::{address, event};
use crate::{c, client::find_device, device::Device};
use core::convert::Infallible;
use kernel::{
    prelude::*,
    rbtree::RBTree,
    sync::{new_mutex, Arc, ArcBorrow, LockClassKey, Mutex, MutexGuard, SetOnce},
    time::{delay::fsleep, Delta, Instant, Monotonic},
    types::Opaque,
};
use rrdma_abstractions::sync::{Publication, Published, SleepableRevocable};
use rrdma_core::{
    cma::{CmId, ConnectRequest, Event, EventKind, Handler, IdRef},
    device as core_device,
    registry::{Client, ClientRegistration},
};

/// How long the removal of a device waits for its IDs to go. 9P keeps its own until it
/// is unmounted. What is left afterwards fails with `EIO`.
const REMOVAL_TIMEOUT: Delta = Delta::from_secs(60);

static REMOVAL: Published<ClientRegistration<Removal>> = Published::new();

pub(crate) struct Service {
    _removal: Publication<ClientRegistration<Removal>>,
}

impl Service {
    pub(crate) fn new() -> Result<Self> {
        let registration = ClientRegistration::new(Arc::new(Removal, GFP_KERNEL)?)?;
        Ok(Self {
            _removal: REMOVAL.publish(Arc::new(registration, GFP_KERNEL)?)?,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Live,
    /// Its connection has failed, and it hears only of its device's removal. NFS takes a later
    /// `DISCONNECTED` for the end of a connection that was established, and drops that one's reference.
    Failed,
    /// It has been told that its device is going, and hears nothing more.
    Removed,
    Destroyed,
}

/// What the user of an ID gives it: its namespace, its handler, and that one's context.
type User = (*mut c::net, c::rdma_cm_event_handler, *mut c_void);

#[repr(C)]
#[pin_data]
pub(super) struct Id {
    #[pin]
    raw: Opaque<c::rdma_cm_id>,
    /// What `raw` points to, once it has a route.
    #[pin]
    path: Opaque<c::sa_path_rec>,
    #[pin]
    pub(super) handler_lock: Mutex<Phase>,
    /// It has this ID for its handler. Revoking it breaks the cycle.
    #[pin]
    core: SleepableRevocable<SetOnce<CmId>>,
    home: SetOnce<Arc<DeviceIds>>,
}

// SAFETY: The C structures are written by the user's own calls, and under `handler_lock`.
unsafe impl Send for Id {}
// SAFETY: As above.
unsafe impl Sync for Id {}

impl Id {
    fn new((net, handler, context): User, class: Pin<&'static LockClassKey>) -> Result<Arc<Self>> {
        let this = pin_init!(Self {
            raw <- pin_init::init_zeroed(),
            path <- pin_init::init_zeroed(),
            handler_lock <- Mutex::new(Phase::Live, c"rdma_cm_id::handler_lock", class),
            core <- SleepableRevocable::new::<Infallible>(SetOnce::new()),
            home: SetOnce::new(),
        });
        let this = Arc::pin_init(this, GFP_KERNEL)?;
        // SAFETY: Zeros are a valid value, and nobody else has seen it.
        let raw = unsafe { &mut *this.raw.get() };
        (raw.event_handler, raw.context, raw.route.addr.dev_addr.net) = (handler, context, net);
        (raw.ps, raw.qp_type) = (c::RDMA_PS_TCP, c::IB_QPT_RC);
        Ok(this)
    }

    /// Gives it its core ID, and C its reference.
    fn open(self: &Arc<Self>, make: impl FnOnce(Arc<dyn Handler>) -> Result<CmId>) -> Result {
        self.core
            .try_access()
            .ok_or(EINVAL)?
            .populate(make(self.clone())?);
        core::mem::forget(self.clone());
        Ok(())
    }

    pub(super) fn create(
        user: User,
        make: impl FnOnce(Arc<dyn Handler>) -> Result<CmId>,
    ) -> Result<*mut c::rdma_cm_id> {
        let this = Self::new(user, kernel::static_lock_class!())?;
        this.open(make).map(|()| this.raw.get())
    }

    /// It takes a reference, since an event can destroy the ID before the call that caused it has
    /// returned.
    ///
    /// # Safety
    ///
    /// `raw` must be an ID's, which is alive when this is called.
    pub(super) unsafe fn from_raw(raw: *mut c::rdma_cm_id) -> Arc<Self> {
        // SAFETY: By the caller's guarantee. The C structure comes first, and each is in an `Arc`.
        unsafe { ArcBorrow::from_raw(raw.cast::<Self>()) }.into()
    }

    fn share(&self) -> Arc<Self> {
        // SAFETY: It is borrowed.
        unsafe { Self::from_raw(self.raw.get()) }
    }

    fn key(&self) -> usize {
        self.raw.get().addr()
    }

    pub(super) fn with<R>(&self, call: impl FnOnce(&CmId) -> Result<R>) -> Result<R> {
        call(
            self.core
                .try_access()
                .ok_or(EINVAL)?
                .as_ref()
                .ok_or(EINVAL)?,
        )
    }

    /// Copies what the core has found out into the C structure. `ENODEV` if the ID's device is one
    /// that C cannot use. It is for the user's own calls, and for the holder of `handler_lock`.
    pub(super) fn refresh(&self) -> Result {
        let raw = self.raw.get();
        let (local, remote, path, device) = self.with(|core| {
            Ok((
                core.local_address(),
                core.remote_address(),
                core.path(),
                core.device(),
            ))
        })?;
        let place = |device: Arc<core_device::Device>| {
            let port = self.with(|core| core.port())?;
            let kind = match device.port(port)?.is_roce() {
                true => c::ARPHRD_ETHER,
                false => c::ARPHRD_INFINIBAND,
            };
            Ok::<_, Error>((self.settle_on(&device)?, port, kind))
        };
        let device = device.ok().map(place).transpose()?;
        // SAFETY: The structures are ours, and the callers do not overlap.
        unsafe {
            let route = &raw mut (*raw).route;
            for (end, to) in [
                (local, &raw mut (*route).addr.src_addr),
                (remote, &raw mut (*route).addr.dst_addr),
            ] {
                end.into_iter().for_each(|end| address::write(end, to));
            }
            if let Some((device, port, kind)) = device {
                ((*raw).device, (*raw).port_num) = (device, port.into());
                (*route).addr.dev_addr.dev_type = kind as u16;
            }
            if let Ok(path) = path {
                self.path.get().write(address::path(&path));
                ((*route).path_rec, (*route).num_pri_alt_paths) = (self.path.get(), 1);
            }
        }
        Ok(())
    }

    /// Counts it among the IDs of a device, which it then keeps.
    fn settle_on(&self, device: &core_device::Device) -> Result<*mut c::ib_device> {
        if self.home.as_ref().is_none() {
            let home = REMOVAL
                .get()
                .and_then(|removal| removal.data(device))
                .ok_or(ENODEV)?;
            let mut members = home.members.lock();
            if members.is_closed {
                return Err(ENODEV);
            }
            members
                .ids
                .try_create_and_insert(self.key(), self.share(), GFP_KERNEL)?;
            drop(members);
            self.home.populate(home);
        }
        let home = self
            .home
            .as_ref()
            .filter(|home| home.device.core.index() == device.index());
        Ok(home.ok_or(ENODEV)?.device.as_ptr())
    }

    /// Calls the handler, unless the ID is past that. A handler that returns an error destroys it.
    fn deliver(&self, mut phase: MutexGuard<'_, Phase>, mut event: c::rdma_cm_event) {
        *phase = match (*phase, event.event) {
            (Phase::Live | Phase::Failed, c::RDMA_CM_EVENT_DEVICE_REMOVAL) => Phase::Removed,
            (
                Phase::Live,
                c::RDMA_CM_EVENT_CONNECT_ERROR
                | c::RDMA_CM_EVENT_REJECTED
                | c::RDMA_CM_EVENT_UNREACHABLE,
            ) => Phase::Failed,
            (Phase::Live, _) => Phase::Live,
            _ => return,
        };
        let raw = self.raw.get();
        // SAFETY: By the contract. Users replace the handler, so it is read each time.
        if unsafe {
            (*raw)
                .event_handler
                .is_some_and(|handler| handler(raw, &mut event) != 0)
        } {
            self.close(phase);
        }
    }

    pub(super) fn destroy(&self) {
        // RDS checks an address with an ID of its own, under a lock that its listener's handler takes.
        // That ID has no events to wait for, but lockdep cannot tell one ID from another.
        let phase = self.handler_lock.try_lock();
        self.close(phase.unwrap_or_else(|| self.handler_lock.lock()));
    }

    fn close(&self, mut phase: MutexGuard<'_, Phase>) {
        if core::mem::replace(&mut *phase, Phase::Destroyed) == Phase::Destroyed {
            return;
        }
        // The core waits for an event in progress, which may be waiting for the lock.
        drop(phase);
        self.core.revoke();
        if let Some(home) = self.home.as_ref() {
            home.members.lock().ids.remove(&self.key());
        }
        // SAFETY: This is the reference that `open` gave to C. The caller has another.
        drop(unsafe { Arc::from_raw(self.raw.get().cast::<Self>()) });
    }
}

impl Handler for Id {
    fn event(&self, _: &IdRef, event: &Event) {
        let phase = self.handler_lock.lock();
        let failure = |kind, error: Error| event::bare(kind, error.to_errno());
        let translated = match event.kind {
            _ if *phase != Phase::Live => return,
            EventKind::AddressResolved => match self.refresh() {
                Ok(()) => event::translate(event),
                Err(error) => failure(c::RDMA_CM_EVENT_ADDR_ERROR, error),
            },
            EventKind::RouteResolved => match self.refresh() {
                Ok(()) => event::translate(event),
                Err(error) => failure(c::RDMA_CM_EVENT_ROUTE_ERROR, error),
            },
            // It was still resolving its address, so its user has not heard of that device.
            EventKind::DeviceRemoval if self.home.as_ref().is_none() => {
                failure(c::RDMA_CM_EVENT_ADDR_ERROR, ENODEV)
            }
            _ => event::translate(event),
        };
        self.deliver(phase, translated);
    }

    fn request(&self, request: ConnectRequest<'_>) {
        let listening = self.handler_lock.lock();
        if *listening != Phase::Live {
            return;
        }
        // SAFETY: The structure is ours, and its lock is held.
        let raw = unsafe { &*self.raw.get() };
        let user = (raw.route.addr.dev_addr.net, raw.event_handler, raw.context);
        // A class of its own, since its handler may take what is held to destroy a listener.
        let Ok(new) = Self::new(user, kernel::static_lock_class!()) else {
            return;
        };
        // Taken first, so that no later event overtakes the request. Nobody else knows the ID, so
        // trying succeeds, and tells lockdep that no listener waits for this lock.
        let (Some(phase), event) = (new.handler_lock.try_lock(), request.event) else {
            return;
        };
        if new.open(|handler| request.into_id(handler)).is_ok() {
            match new.refresh() {
                Ok(()) => new.deliver(phase, event::translate(event)),
                Err(_) => new.close(phase),
            }
        }
    }
}

#[derive(Default)]
struct Members {
    /// By [`Id::key`].
    ids: RBTree<usize, Arc<Id>>,
    is_closed: bool,
}

/// The IDs that C has been shown a device by.
#[pin_data]
struct DeviceIds {
    device: Arc<Device>,
    #[pin]
    members: Mutex<Members>,
}

/// Comes after the removal from each C client, and before that from the core's CM. So the verbs and
/// the CM still work while the last users take their leave.
struct Removal;

impl Client for Removal {
    type Data = Arc<DeviceIds>;

    fn add(&self, device: &Arc<core_device::Device>) -> Result<Option<Arc<DeviceIds>>> {
        let ids =
            |device| pin_init!(DeviceIds { device, members <- new_mutex!(Members::default()) });
        find_device(device)
            .map(|device| Arc::pin_init(ids(device), GFP_KERNEL))
            .transpose()
    }

    fn remove(&self, device: &core_device::Device, home: Arc<DeviceIds>) {
        home.members.lock().is_closed = true;
        let from = |key: usize| {
            Some(
                home.members
                    .lock()
                    .ids
                    .cursor_lower_bound(&key)?
                    .current()
                    .1
                    .clone(),
            )
        };
        for id in core::iter::successors(from(0), |last| from(last.key().checked_add(1)?)) {
            id.deliver(
                id.handler_lock.lock(),
                event::bare(c::RDMA_CM_EVENT_DEVICE_REMOVAL, 0),
            );
        }
        let start = Instant::<Monotonic>::now();
        while !home.members.lock().ids.is_empty() {
            if start.elapsed() > REMOVAL_TIMEOUT {
                return pr_warn!(
                    "{} is removed while a module still uses it\n",
                    device.name().as_str()
                );
            }
            fsleep(Delta::from_millis(5));
        }
    }
}

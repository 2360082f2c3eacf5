// SPDX-License-Identifier: GPL-2.0

//! An RDMA device: its identity, its ports and its provider.
//!
//! It knows none of its users. They learn of it from the [registry](crate::registry).

mod counters;
mod description;
mod events;
mod gids;
mod limits;
mod name;
mod port;
mod routes;
mod status;

pub use crate::types::{DeviceAttributes, Limits, OnDemand, Setting, UserAbi};
pub(crate) use counters::CounterSource;
pub(crate) use description::Description;
pub use events::{Event, EventHandler, PortEvent, Subscription};
pub use gids::{GidEntry, GID_TABLE_LEN};
pub use name::DeviceName;
pub use port::Port;
pub use status::{Fabric, Generation, PortState, PortStatus, Subnet, DEFAULT_PKEY};

use crate::{
    clock::{Period, Timestamp},
    faults::Rules,
    ids::IdSequence,
    new_id_table,
    provider::ErasedProvider,
    restrack::Restrack,
};
use core::convert::Infallible;
use events::Handlers;
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        new_mutex, new_spinlock, Arc, Mutex, SpinLock,
    },
};
use rrdma_abstractions::{
    cgroup::{Account, Charge, Resource},
    net::NamespaceTag,
    sync::{SleepableGuard, SleepableRevocable},
};

/// An RDMA device. It outlives its [`Registration`](crate::registry::Registration) for as long as
/// anything refers to it, but every operation then fails with `EIO`.
#[pin_data]
pub struct Device {
    #[pin]
    name: SpinLock<DeviceName>,
    #[pin]
    description: Mutex<Description>,
    #[pin]
    home: Mutex<NamespaceTag>,
    /// The id of its home if only that sees it, or 0 if all namespaces do.
    confinement: Atomic<usize>,
    index: u32,
    attributes: DeviceAttributes,
    ceilings: limits::Ceilings,
    ports: KVec<Arc<Port>>,
    handlers: Arc<Handlers>,
    #[pin]
    counter_sources: Mutex<KVec<Arc<dyn CounterSource>>>,
    pub(crate) restrack: Restrack,
    pub(crate) keys: IdSequence,
    /// Given up at removal, so that a successor can have the name.
    #[pin]
    cgroup: SleepableRevocable<Arc<Account>>,
    #[pin]
    provider: SleepableRevocable<KBox<dyn ErasedProvider>>,
}

impl Device {
    /// Makes one that works, until [`Device::shut_down`]. That must follow.
    // Its frame is gone when the clients add the device, which takes much stack.
    #[inline(never)]
    pub(crate) fn new(
        (index, name, home): (u32, DeviceName, NamespaceTag),
        attributes: DeviceAttributes,
        ports: KVec<Arc<Port>>,
        provider: KBox<dyn ErasedProvider>,
    ) -> Result<Arc<Self>> {
        let description = match provider.subnet_agent() {
            Some(agent) => Description::new(&agent.description()),
            None => Description::new(attributes.description.as_bytes()),
        };
        let device = try_pin_init!(Self {
            restrack: Restrack::new(&attributes.limits)?,
            handlers: new_id_table!(u32::MAX)?,
            counter_sources <- new_mutex!(KVec::new()),
            keys: IdSequence::default(),
            provider <- SleepableRevocable::new::<Infallible>(provider),
            cgroup <- SleepableRevocable::new::<Infallible>(Account::new(name.as_cstr(), index)?),
            name <- new_spinlock!(name),
            description <- new_mutex!(description),
            home <- new_mutex!(home),
            confinement: Atomic::new(0),
            ceilings: core::array::from_fn(|_| Atomic::new(u32::MAX)),
            index,
            attributes,
            ports,
        });
        let device = Arc::pin_init(device, GFP_KERNEL)?;
        for port in &device.ports {
            port.set_handlers(Some(device.handlers.clone()));
        }
        Ok(device)
    }

    /// Takes the provider and its objects from whoever still has them, without waiting for those.
    pub(crate) fn shut_down(&self) {
        self.ports.iter().for_each(|port| port.set_handlers(None));
        // First, so that no handler is added and no object made behind the two walks.
        self.provider.revoke();
        self.raise(Event::Removed);
        self.restrack.revoke();
        self.cgroup.revoke();
        Rules::clear(self.index);
        self.counter_sources.lock().clear();
    }

    /// Its name at this moment. Not for a softirq.
    pub fn name(&self) -> DeviceName {
        self.name.lock().clone()
    }

    /// The registry has made sure that the name is free.
    pub(crate) fn set_name(&self, name: DeviceName) {
        if let Some(cgroup) = self.cgroup.try_access() {
            cgroup.rename(name.as_cstr());
        }
        *self.name.lock() = name;
    }

    /// The network namespace that it belongs to.
    pub fn home(&self) -> NamespaceTag {
        self.home.lock().clone()
    }

    /// If `is_exclusive`, no other namespace sees it.
    pub(crate) fn set_home(&self, home: NamespaceTag, is_exclusive: bool) {
        let confinement = if is_exclusive { home.id() } else { 0 };
        self.confinement.store(confinement, Relaxed);
        *self.home.lock() = home;
    }

    /// Whether the namespace with this id sees it.
    pub(crate) fn is_visible_from(&self, namespace: usize) -> bool {
        [0, namespace].contains(&self.confinement.load(Relaxed))
    }

    /// Charges the caller's rdma cgroup. `EAGAIN` at its limit.
    pub(crate) fn charge(&self, resource: Resource) -> Result<Charge> {
        self.cgroup.try_access().ok_or(EIO)?.charge(resource)
    }

    /// Its index, which no other device has had since the core was loaded.
    pub fn index(&self) -> u32 {
        self.index
    }

    /// What it is and what it can do.
    pub fn attributes(&self) -> &DeviceAttributes {
        &self.attributes
    }

    /// Its ports, in order of number.
    pub fn ports(&self) -> &[Arc<Port>] {
        &self.ports
    }

    /// The port of that number. They count from 1.
    pub fn port(&self, number: impl TryInto<usize>) -> Result<&Arc<Port>> {
        let index = number.try_into().ok().and_then(|n| n.checked_sub(1));
        index.and_then(|index| self.ports.get(index)).ok_or(EINVAL)
    }

    /// Borrows the provider. Removal waits for the guard, so user memory must not be touched
    /// under it.
    pub(crate) fn provider(&self) -> Result<SleepableGuard<'_, KBox<dyn ErasedProvider>>> {
        self.provider.try_access().ok_or(EIO)
    }

    /// The period of its clock. `EOPNOTSUPP` if it has none.
    pub fn clock_period(&self) -> Result<Period> {
        Ok(self.provider()?.clock().ok_or(EOPNOTSUPP)?.period())
    }

    /// Reads its clock, likewise. Does not sleep.
    pub fn now(&self) -> Result<Timestamp> {
        Ok(self.provider()?.clock().ok_or(EOPNOTSUPP)?.stamp())
    }

    /// Has `handler` hear what happens to the device. `EIO` if that has gone already.
    pub fn subscribe(&self, handler: Arc<dyn EventHandler>) -> Result<Subscription> {
        // The guard keeps removal from starting before the handler is on the list.
        let _provider = self.provider()?;
        Ok(Subscription {
            _entry: self.handlers.insert(handler)?,
        })
    }

    pub(crate) fn raise(&self, event: Event) {
        self.handlers.for_each(|handler| handler.event(event));
    }
}

// SPDX-License-Identifier: GPL-2.0

//! RDMA devices, from registration to removal.

mod attributes;
mod counters;
mod description;
mod gids;
mod name;
mod port;
mod routes;
mod settings;
mod status;
mod tracker;

pub use attributes::{DeviceAttributes, Limits, OnDemand, UserAbi};
pub(crate) use description::Description;
pub use gids::{GidEntry, GID_TABLE_LEN};
pub use name::DeviceName;
pub use port::{Port, PortEvent};
pub use settings::Setting;
pub use status::{Fabric, PortState, PortStatus, Subnet, DEFAULT_PKEY};
pub(crate) use tracker::{Tracked, Tracker};

use crate::{
    cm,
    ids::IdSequence,
    mad::Management,
    provider::{ErasedProvider, Provider},
    registry::Registry,
    verbs::Resources,
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        new_mutex, new_spinlock, Arc, Mutex, SpinLock,
    },
};
use rrdma_abstractions::{
    cgroup::{Account, Charge, Resource},
    net::{Namespace, NamespaceRef, NamespaceTag},
    sync::{Gate, Lease},
};

/// Something that uses a device, and must hear what happens to it.
///
/// Its methods may sleep and may drop verbs objects, but not a [`Subscription`] to the same device.
pub trait Client: Send + Sync {
    /// A port changed.
    fn port_event(&self, _port: u8, _event: PortEvent) {}

    /// The device has moved to another network namespace.
    fn moved(&self) {}

    /// The device is gone: let go of what was made on it. No call follows.
    fn removed(&self);
}

/// Keeps a [`Client`] subscribed. Once it is dropped, no call is running or will start.
pub struct Subscription {
    _tracked: Tracked<Arc<dyn Client>>,
}

type Clients = Tracker<Arc<dyn Client>>;

/// An RDMA device. It outlives its [`Registration`] for as long as anything refers to it, but
/// every operation then fails with `EIO`.
#[pin_data]
pub struct Device {
    #[pin]
    name: SpinLock<DeviceName>,
    #[pin]
    description: Mutex<Description>,
    /// The id of the only namespace that sees it, or 0 if all do.
    confinement: Atomic<usize>,
    index: u32,
    minor: u32,
    attributes: DeviceAttributes,
    ports: KVec<Arc<Port>>,
    /// In the same order as the ports.
    management: KVec<Management>,
    clients: Arc<Clients>,
    pub(crate) resources: Resources,
    pub(crate) keys: IdSequence,
    pub(crate) cm_statistics: cm::Statistics,
    /// Given up at removal, so that a successor can have the name.
    #[pin]
    cgroup: Gate<Arc<Account>>,
    #[pin]
    provider: Gate<KBox<dyn ErasedProvider>>,
}

impl Device {
    /// The registered device of that name, among those that the calling task can see.
    pub fn find(name: &CStr) -> Option<Arc<Self>> {
        Self::find_in(&*NamespaceRef::current().ok()?, name)
    }

    /// Likewise, among those that a namespace can see.
    pub(crate) fn find_in(namespace: &Namespace, name: &CStr) -> Option<Arc<Self>> {
        Registry::find_in(namespace, |device| device.name().as_cstr() == name)
    }

    /// The devices that the calling task can see now, in order of index.
    pub fn all() -> Result<KVec<Arc<Self>>> {
        let mut all = KVec::new();
        Registry::for_each_in(&*NamespaceRef::current()?, &mut 0, |device| {
            Ok(all.push(device.clone(), GFP_KERNEL)?)
        })?;
        Ok(all)
    }

    /// Its name at this moment. Not for a softirq.
    pub fn name(&self) -> DeviceName {
        self.name.lock().clone()
    }

    /// The registry has made sure that the name is free.
    pub(crate) fn set_name(&self, name: DeviceName) {
        if let Some(cgroup) = self.cgroup.lease() {
            cgroup.rename(name.as_cstr());
        }
        *self.name.lock() = name;
    }

    pub(crate) fn is_visible_from(&self, namespace: usize) -> bool {
        [0, namespace].contains(&self.confinement.load(Relaxed))
    }

    /// The registry keeps the tag for as long as this holds.
    pub(crate) fn confine(&self, to: Option<&NamespaceTag>) {
        self.confinement
            .store(to.map_or(0, NamespaceTag::id), Relaxed);
    }

    /// Tells its clients that it has moved.
    pub(crate) fn evict(&self) {
        self.clients.for_each(|client| client.moved());
    }

    /// Charges the caller's rdma cgroup. `EAGAIN` at its limit.
    pub(crate) fn charge(&self, resource: Resource) -> Result<Charge> {
        self.cgroup.lease().ok_or(EIO)?.charge(resource)
    }

    /// Its index, which no other device has had since the core was loaded.
    pub fn index(&self) -> u32 {
        self.index
    }

    /// The `N` of its `uverbsN`.
    pub(crate) fn minor(&self) -> u32 {
        self.minor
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

    pub(crate) fn management(&self, port: u8) -> Result<&Management> {
        self.management
            .get(usize::from(port).wrapping_sub(1))
            .ok_or(EINVAL)
    }

    /// The port whose `umadN` has this `N`.
    pub(crate) fn port_with_minor(&self, minor: u32) -> Option<u8> {
        let mut ports = self.ports.iter().zip(&self.management);
        ports.find_map(|(port, management)| (management.minor == minor).then(|| port.number()))
    }

    /// Borrows the provider. Removal waits for the lease, so user memory must not be touched
    /// under it.
    pub(crate) fn provider(&self) -> Result<Lease<'_, KBox<dyn ErasedProvider>>> {
        self.provider.lease().ok_or(EIO)
    }

    /// Has `client` hear what happens to the device. `EIO` if that has gone already.
    pub fn subscribe(&self, client: Arc<dyn Client>) -> Result<Subscription> {
        // The lease keeps removal from starting before the client is on the list.
        let _provider = self.provider()?;
        Ok(Subscription {
            _tracked: self.clients.track(client)?,
        })
    }
}

impl Device {
    fn start(self: &Arc<Self>) -> Result {
        for port in &self.ports {
            port.set_audience(Some(self.clients.clone()));
        }
        self.management
            .iter()
            .try_for_each(|management| management.start(self))
    }

    fn stop(&self) {
        self.ports.iter().for_each(|port| port.set_audience(None));
        self.management.iter().for_each(Management::stop);
        self.provider.close();
        self.clients.for_each(|client| client.removed());
        self.resources.revoke();
        self.cgroup.close();
    }
}

/// Keeps a device registered.
///
/// Dropping it sleeps, but does not wait for the device's users. Their objects are destroyed,
/// and afterwards no code of the provider is running or reachable.
pub struct Registration {
    registry: Arc<Registry>,
    device: Arc<Device>,
}

impl Registration {
    /// Registers a device and shows it to user space, at home in the calling task's network
    /// namespace. A name in use gives `EEXIST`.
    pub fn new(
        name: DeviceName,
        attributes: DeviceAttributes,
        ports: KVec<Arc<Port>>,
        provider: impl Provider,
    ) -> Result<Self> {
        Self::erased(name, attributes, ports, KBox::new(provider, GFP_KERNEL)?)
    }

    fn erased(
        name: DeviceName,
        attributes: DeviceAttributes,
        ports: KVec<Arc<Port>>,
        provider: KBox<dyn ErasedProvider>,
    ) -> Result<Self> {
        let registry = Registry::get()?;
        // The reference keeps the namespace from ending before the device is on the list.
        let namespace = NamespaceRef::current()?;
        let home = NamespaceTag::new(&namespace);
        let mut devices = registry.devices();
        if devices.has(&name, &home) {
            return Err(EEXIST);
        }
        let (index, minor) = devices.reserve()?;
        let mut management = KVec::new();
        for (port, minor) in ports.iter().zip(devices.free_port_minors()) {
            management.push(
                Management::new(port, minor, &registry.mad_thread)?,
                GFP_KERNEL,
            )?;
        }
        if management.len() < ports.len() {
            return Err(ENOSPC);
        }
        let device = try_pin_init!(Device {
            management,
            resources: Resources::new(&attributes.limits)?,
            clients: crate::new_tracker!(u32::MAX)?,
            keys: IdSequence::default(),
            cm_statistics: cm::Statistics::new()?,
            provider <- Gate::new::<core::convert::Infallible>(provider),
            cgroup <- Gate::new::<core::convert::Infallible>(Account::new(name.as_cstr(), index)?),
            name <- new_spinlock!(name),
            description <- new_mutex!(Description::new(attributes.description.as_bytes())),
            confinement: Atomic::new(0),
            index,
            minor,
            attributes,
            ports,
        });
        let device = Arc::pin_init(device, GFP_KERNEL)?;
        let added = device
            .start()
            .and_then(|()| devices.add(&registry, &device, home));
        added.inspect_err(|_| device.stop())?;
        drop(devices);
        Ok(Self { registry, device })
    }

    /// The device.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.registry.devices().remove(&self.device);
        self.device.stop();
        self.registry.subnet_managers.wake();
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The devices that exist, and the clients that are told of them.
//!
//! A driver holds a [`Registration`] for each device, and a client a [`ClientRegistration`].
//!
//! # Locks
//!
//! `clients` is held for the whole of a change: a device or a client coming or going, a new name or
//! a new namespace. So clients see one change at a time, and a name stays taken until they have all
//! let go of its device. `devices` is held only to look at the list or to edit it, and never across
//! a call of a client, which may therefore look devices up.

mod client;
mod devices;
mod namespaces;

pub use client::{Client, ClientRegistration};

use crate::{
    device::{Device, DeviceAttributes, DeviceName, Port},
    provider::{ErasedProvider, Provider},
};
use client::ErasedClient;
use devices::Devices;
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_abstractions::{
    net::{Namespace, NamespaceRef, NamespaceTag},
    sync::{Publication, Published},
};

/// The most devices.
pub(crate) const MAX_DEVICES: u32 = 1024;

static REGISTRY: Published<Registry> = Published::new();

#[pin_data]
pub(crate) struct Registry {
    /// The oldest first.
    #[pin]
    clients: Mutex<KVec<Arc<dyn ErasedClient>>>,
    #[pin]
    devices: Mutex<Devices>,
}

impl Registry {
    pub(crate) fn publish() -> Result<Publication<Self>> {
        let registry = pin_init!(Self {
            clients <- new_mutex!(KVec::new()),
            devices <- new_mutex!(Devices::default()),
        });
        REGISTRY.publish(Arc::pin_init(registry, GFP_KERNEL)?)
    }

    /// Fails only while the module is loading or unloading.
    pub(crate) fn get() -> Result<Arc<Self>> {
        REGISTRY.get().ok_or(ENODEV)
    }

    /// The first device of any namespace, in order of index, that `wanted` accepts.
    pub(crate) fn find(&self, wanted: impl Fn(&Device) -> bool) -> Option<Arc<Device>> {
        let devices = self.devices.lock();
        let found = devices.iter().find(|device| wanted(device));
        found.cloned()
    }

    /// Likewise, among those that a namespace can see.
    pub(crate) fn find_in(
        namespace: &Namespace,
        wanted: impl Fn(&Device) -> bool,
    ) -> Option<Arc<Device>> {
        (REGISTRY.get()?).find(|device| device.is_visible_from(namespace.id()) && wanted(device))
    }

    /// The devices of all namespaces, in order of index. No lock is held between two of them.
    pub(crate) fn devices(&self) -> impl Iterator<Item = Arc<Device>> + '_ {
        core::iter::successors(self.find(|_| true), |last| {
            self.find(|device| device.index() > last.index())
        })
    }

    /// Visits the devices that a namespace can see, from index `at` on and with no lock held, until
    /// `visit` fails.
    pub(crate) fn for_each_in(
        namespace: &Namespace,
        at: &mut u32,
        mut visit: impl FnMut(&Arc<Device>) -> Result,
    ) -> Result {
        while let Some(device) = Self::find_in(namespace, |device| device.index() >= *at) {
            visit(&device)?;
            *at = device.index().saturating_add(1);
        }
        Ok(())
    }

    /// Whether a device that `home` sees has the name.
    pub(crate) fn has(&self, name: &DeviceName, home: &NamespaceTag) -> bool {
        self.devices.lock().has(name, home)
    }

    fn add(
        &self,
        name: DeviceName,
        attributes: DeviceAttributes,
        ports: KVec<Arc<Port>>,
        provider: KBox<dyn ErasedProvider>,
    ) -> Result<Arc<Device>> {
        // The reference keeps the namespace from ending before the device is on the list.
        let namespace = NamespaceRef::current()?;
        let home = NamespaceTag::new(&namespace);
        let clients = self.clients.lock();
        let index = self.devices.lock().reserve(&name, &home)?;
        let device = Device::new((index, name, home), attributes, ports, provider)?;
        // Listed first: udev asks for a device as soon as a client has shown it in sysfs.
        let listed = self.devices.lock().add(&device);
        listed
            .and_then(|()| clients.iter().try_for_each(|client| client.add(&device)))
            .inspect_err(|_| self.remove(&clients, &device))?;
        Ok(device)
    }

    /// The caller shows that it has locked the clients.
    fn remove(&self, clients: &[Arc<dyn ErasedClient>], device: &Arc<Device>) {
        self.devices.lock().remove(device);
        // The newest first, since it may be using the older ones.
        clients
            .iter()
            .rev()
            .for_each(|client| client.remove(device));
        device.shut_down();
    }
}

/// Finding devices, among those that the calling task can see. These sleep.
impl Device {
    /// The registered device of that name.
    pub fn find(name: &CStr) -> Option<Arc<Self>> {
        Self::find_in(&*NamespaceRef::current().ok()?, name)
    }

    /// Likewise, among those that a namespace can see.
    pub(crate) fn find_in(namespace: &Namespace, name: &CStr) -> Option<Arc<Self>> {
        Registry::find_in(namespace, |device| device.name().as_cstr() == name)
    }

    /// Those that are registered now, in order of index. A [`Client`] also learns of later ones.
    pub fn all() -> Result<KVec<Arc<Self>>> {
        let mut all = KVec::new();
        Registry::for_each_in(&*NamespaceRef::current()?, &mut 0, |device| {
            Ok(all.push(device.clone(), GFP_KERNEL)?)
        })?;
        Ok(all)
    }
}

/// Keeps a device registered. Neither making nor dropping it may be done under the RTNL.
///
/// Dropping it waits for each [`Client::remove`], but for no process. Whatever is left on the
/// device is then destroyed, and afterwards no code of the provider is running or reachable.
pub struct Registration {
    registry: Arc<Registry>,
    device: Arc<Device>,
}

impl Registration {
    /// Registers a device and adds it to every client, at home in the calling task's network
    /// namespace. A name in use gives `EEXIST`.
    pub fn new(
        name: DeviceName,
        attributes: DeviceAttributes,
        ports: KVec<Arc<Port>>,
        provider: impl Provider,
    ) -> Result<Self> {
        let registry = Registry::get()?;
        let device = registry.add(name, attributes, ports, KBox::new(provider, GFP_KERNEL)?)?;
        Ok(Self { registry, device })
    }

    /// The device.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.registry
            .remove(&self.registry.clients.lock(), &self.device);
    }
}

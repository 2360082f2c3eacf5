// SPDX-License-Identifier: GPL-2.0

//! What there is one of: the list of devices, the link types, and the device classes.

mod devices;

use crate::{
    cm,
    device::Device,
    link::{self, Links},
    ucma, umad, uverbs, verbs,
};
use devices::Devices;
use kernel::{
    prelude::*,
    sync::{atomic::Atomic, new_mutex, Arc, Mutex, MutexGuard},
};
use rrdma_abstractions::{
    fs::{CharDevices, Class},
    net::{Namespace, NamespaceRef},
    sync::{Publication, Published},
};

/// The most devices, and so the number of `uverbsN` nodes.
const MAX_DEVICES: u32 = 1024;

static REGISTRY: Published<Registry> = Published::new();

#[pin_data]
pub(crate) struct Registry {
    #[pin]
    pub(crate) links: Links,
    #[pin]
    devices: Mutex<Devices>,
    /// Whether anyone may use a controlled Q_Key.
    pub(crate) privileged_qkey: Atomic<bool>,
    /// `/sys/class/infiniband_verbs`.
    pub(crate) verbs_class: Arc<Class>,
    pub(crate) verbs_nodes: CharDevices,
    pub(crate) cm: cm::Manager,
    pub(crate) cm_node: ucma::Node,
    pub(crate) mad_nodes: umad::Nodes,
    /// Handles the completions of every management QP.
    pub(crate) mad_thread: crate::mad::Thread,
    #[pin]
    pub(crate) faults: verbs::Faults,
    #[pin]
    pub(crate) subnet_managers: umad::Claims,
}

impl Registry {
    pub(crate) fn publish() -> Result<Publication<Self>> {
        let registry = try_pin_init!(Self {
            links <- Links::new(),
            devices <- new_mutex!(Devices::new()?),
            privileged_qkey: Atomic::new(false),
            verbs_class: Class::new(c"infiniband_verbs", Some(uverbs::ABI_VERSION))?,
            verbs_nodes: CharDevices::register::<uverbs::Files>(c"infiniband_verbs", MAX_DEVICES)?,
            cm: cm::Manager::new()?,
            cm_node: ucma::Node::new()?,
            mad_nodes: umad::Nodes::new()?,
            mad_thread: crate::mad::Thread::new()?,
            faults <- verbs::Faults::new(),
            subnet_managers <- umad::Claims::new(),
        });
        REGISTRY.publish(Arc::pin_init(registry, GFP_KERNEL)?)
    }

    /// Fails only while the module is loading or unloading.
    pub(crate) fn get() -> Result<Arc<Self>> {
        REGISTRY.get().ok_or(ENODEV)
    }

    pub(crate) fn devices(&self) -> MutexGuard<'_, Devices> {
        self.devices.lock()
    }

    /// The first device, in order of index, that the calling task can see and `wanted` accepts.
    pub(crate) fn find(wanted: impl Fn(&Device) -> bool) -> Option<Arc<Device>> {
        Self::find_in(&*NamespaceRef::current().ok()?, wanted)
    }

    /// Likewise, among those that a namespace can see.
    pub(crate) fn find_in(
        namespace: &Namespace,
        wanted: impl Fn(&Device) -> bool,
    ) -> Option<Arc<Device>> {
        let registry = REGISTRY.get()?;
        let devices = registry.devices();
        let found = devices
            .iter()
            .find(|device| device.is_visible_from(namespace.id()) && wanted(device));
        found.cloned()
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
}

/// Deletes the links, in every namespace, that user space knows by this `RDMA_DRIVER_*` number.
pub fn delete_links_of(driver_id: u32) {
    let Some(registry) = REGISTRY.get() else {
        return;
    };
    let next = |from: u32| {
        let is_wanted = |device: &&Arc<Device>| {
            let abi = device.attributes().user_abi;
            device.index() >= from && abi.is_some_and(|abi| abi.driver_id == driver_id)
        };
        registry.devices().iter().find(is_wanted).cloned()
    };
    let mut from = 0;
    while let Some(device) = next(from) {
        from = device.index().saturating_add(1);
        // This fails only for a device that is no link, or that someone else has just deleted.
        let _ = link::delete(&device);
    }
}

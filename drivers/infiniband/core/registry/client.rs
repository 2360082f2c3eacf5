// SPDX-License-Identifier: GPL-2.0

//! Clients: parts of the kernel that are told of every device.

use super::Registry;
use crate::device::{Device, Event, EventHandler, Subscription};
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::{
        atomic::{Atomic, Relaxed},
        Arc, LockClassKey, Mutex, UniqueArc,
    },
};

/// A user of RDMA devices, as `struct ib_client` is in C.
///
/// All methods may sleep, and none is called under the RTNL. They may use the verbs, the MAD layer
/// and the CM, and look devices up. They must not register, rename or unregister a device or a
/// client, since no two such changes overlap.
///
/// # Examples
///
/// A client that keeps a protection domain on each RoCE device:
///
/// ```
/// use kernel::{prelude::*, sync::Arc};
/// use rrdma_core::{
///     device::Device,
///     registry::{Client, ClientRegistration},
///     verbs::{Consumer, Pd},
/// };
///
/// struct Example;
///
/// impl Client for Example {
///     type Data = Pd;
///
///     fn add(&self, device: &Arc<Device>) -> Result<Option<Pd>> {
///         if !device.port(1)?.is_roce() {
///             return Ok(None);
///         }
///         Consumer::new(device.clone(), c"example").create_pd().map(Some)
///     }
/// }
///
/// let _registration = ClientRegistration::new(Arc::new(Example, GFP_KERNEL)?)?;
/// # Ok::<(), Error>(())
/// ```
pub trait Client: Send + Sync + 'static {
    /// What it keeps for one device.
    type Data: Send + Sync + Unpin;

    /// There is a device, in any network namespace. With `None` the client has no use for it, and
    /// hears no more of it. An error fails the registration, be that the device's or the client's.
    fn add(&self, device: &Arc<Device>) -> Result<Option<Self::Data>>;

    /// The device or the client is going.
    ///
    /// The device still works, and so does every client that was registered earlier, so this is
    /// the place to disconnect and drain. Its network device may have gone already.
    fn remove(&self, _device: &Device, data: Self::Data) {
        drop(data);
    }

    /// Something has happened to a device, between its `add` and its `remove`. The rules of
    /// [`EventHandler::event`] apply.
    fn event(&self, _data: &Self::Data, _event: Event) {}
}

pub(super) trait ErasedClient: Send + Sync {
    fn add(&self, device: &Arc<Device>) -> Result;

    /// Does nothing for a device that was not added.
    fn remove(&self, device: &Device);
}

/// A client's data for one device. It is empty only on its way to [`Client::remove`].
struct Binding<C: Client> {
    client: Arc<C>,
    data: Option<C::Data>,
}

impl<C: Client> EventHandler for Binding<C> {
    fn event(&self, event: Event) {
        if let Some(data) = &self.data {
            self.client.event(data, event);
        }
    }
}

/// Notes that a port changed while [`Client::add`] was looking at it.
struct Missed(Atomic<bool>);

impl EventHandler for Missed {
    fn event(&self, _: Event) {
        self.0.store(true, Relaxed);
    }
}

/// It lacks its subscription only after a failure, when it is about to be removed.
type Subscribed<C> = (Option<Subscription>, Arc<Binding<C>>);

#[pin_data]
struct Bindings<C: Client> {
    client: Arc<C>,
    /// By device index.
    #[pin]
    devices: Mutex<RBTree<u32, Subscribed<C>>>,
}

/// Generic code would give each module its own copy of the name, and lockdep wants one for a key.
#[inline(never)]
fn bindings_lock_class() -> (&'static CStr, Pin<&'static LockClassKey>) {
    (c"Bindings::devices", kernel::static_lock_class!())
}

impl<C: Client> ErasedClient for Bindings<C> {
    fn add(&self, device: &Arc<Device>) -> Result {
        let missed = Arc::new(Missed(Atomic::new(false)), GFP_KERNEL)?;
        let watching = device.subscribe(missed.clone())?;
        // Allocated first, so that whatever the client returns finds its way back to `remove`.
        let node = RBTreeNodeReservation::new(GFP_KERNEL)?;
        let room = UniqueArc::new_uninit(GFP_KERNEL)?;
        let data @ Some(_) = self.client.add(device)? else {
            return Ok(());
        };
        let client = self.client.clone();
        let binding: Arc<Binding<C>> = room.write(Binding { client, data }).into();
        let subscription = device.subscribe(binding.clone());
        let outcome = subscription.as_ref().map(drop).map_err(|&error| error);
        (self.devices.lock()).insert(node.into_node(device.index(), (subscription.ok(), binding)));
        drop(watching);
        if missed.0.load(Relaxed) {
            device.ports().iter().for_each(|port| port.repeat_events());
        }
        outcome
    }

    fn remove(&self, device: &Device) {
        let Some((subscription, binding)) = self.devices.lock().remove(&device.index()) else {
            return;
        };
        // This waits for an event in progress, and leaves ours the only reference.
        drop(subscription);
        let unique = Arc::into_unique_or_drop(binding);
        if let Some(data) = unique.and_then(|mut binding| binding.data.take()) {
            self.client.remove(device, data);
        }
    }
}

impl<C: Client> Unpin for Binding<C> {}

/// Keeps a [`Client`] registered. Dropping it removes every device from the client, and sleeps.
pub struct ClientRegistration<C: Client> {
    registry: Arc<Registry>,
    bindings: Arc<Bindings<C>>,
}

impl<C: Client> ClientRegistration<C> {
    /// Adds the devices that exist to `client`, and from now on each new one.
    pub fn new(client: Arc<C>) -> Result<Self> {
        let (name, class) = bindings_lock_class();
        let bindings = pin_init!(Bindings {
            client,
            devices <- Mutex::new(RBTree::new(), name, class),
        });
        let this = Self {
            registry: Registry::get()?,
            bindings: Arc::pin_init(bindings, GFP_KERNEL)?,
        };
        // After a failure the lock goes first, and dropping `this` then undoes what was done.
        let mut clients = this.registry.clients.lock();
        clients.reserve(1, GFP_KERNEL)?;
        clients
            .push_within_capacity(this.bindings.clone())
            .map_err(|_| ENOMEM)?;
        (this.registry.devices()).try_for_each(|device| this.bindings.add(&device))?;
        drop(clients);
        Ok(this)
    }

    /// The client.
    pub fn client(&self) -> &Arc<C> {
        &self.bindings.client
    }

    /// A copy of the client's data for a device, from when its `add` has returned until just before
    /// its `remove`. Sleeps.
    pub fn data(&self, device: &Device) -> Option<C::Data>
    where
        C::Data: Clone,
    {
        let devices = self.bindings.devices.lock();
        devices.get(&device.index())?.1.data.clone()
    }
}

impl<C: Client> Drop for ClientRegistration<C> {
    fn drop(&mut self) {
        let mut clients = self.registry.clients.lock();
        let ours = Arc::as_ptr(&self.bindings);
        clients.retain(|client| !core::ptr::addr_eq(Arc::as_ptr(client), ours));
        (self.registry.devices()).for_each(|device| self.bindings.remove(&device));
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Links: devices that `rdma link add` puts on top of a network device.
//!
//! The core owns them. It keeps a link's port in step with the network device, and deletes the
//! link when that device or the driver goes.
//!
//! Only following happens under the RTNL. Making and deleting a link wait for its users' objects,
//! which nothing that configures the network must have to do. So a link lets go of a network
//! device as soon as that goes, also while the link itself is being deleted.

mod follow;

use crate::{
    device::{Device, DeviceName, Port},
    registry::{Registration, Registry},
};
use kernel::{
    prelude::*,
    str::CString,
    sync::{aref::ARef, new_mutex, Arc, Mutex},
};
use rrdma_abstractions::{
    net::{Namespace, NamespaceTag, NetDevice, Rtnl},
    netlink::Refusal,
    process::request_module,
    sync::{Publication, Published},
};

static LINKS: Published<Links> = Published::new();

/// What a driver is asked to make a device from.
pub struct NewLink<'a> {
    /// The name to register it under.
    pub name: DeviceName,
    /// The network device. No reference to it may outlive the link, or a call of
    /// [`set_interfaces`](crate::provider::Adapter::set_interfaces) with an empty list.
    pub netdev: &'a NetDevice,
    /// The namespace that that is in.
    pub namespace: &'a Namespace,
    /// The one port to register it with.
    pub port: Arc<Port>,
    /// A GUID made from the network device's address.
    pub node_guid: u64,
}

/// A driver of links.
pub trait LinkDriver: Send + Sync + 'static {
    /// Makes and registers a device. Neither this nor dropping the result runs under the RTNL.
    fn add(&self, link: NewLink<'_>) -> Result<Registration, Refusal>;
}

struct Driver {
    name: &'static CStr,
    driver: KBox<dyn LinkDriver>,
}

struct Link {
    /// `None` while it is being deleted.
    registration: Option<Registration>,
    device: Arc<Device>,
    /// `None` once that has been deleted or has left the namespace. The link is then an orphan,
    /// and due for deletion.
    netdev: Option<ARef<NetDevice>>,
    port: Arc<Port>,
    kind: &'static CStr,
}

#[pin_data]
struct Links {
    /// Also held for as long as it takes to make or delete a link. It comes before the RTNL.
    #[pin]
    drivers: Mutex<KVec<Driver>>,
    /// Comes after the RTNL, without which no link is added or taken out.
    #[pin]
    links: Mutex<KVec<Link>>,
}

/// Keeps links available, and following their network devices.
pub(crate) struct Service {
    _watcher: follow::Watcher,
    _links: Publication<Links>,
}

impl Service {
    pub(crate) fn new() -> Result<Self> {
        let links = pin_init!(Links {
            drivers <- new_mutex!(KVec::new()),
            links <- new_mutex!(KVec::new()),
        });
        Ok(Self {
            _links: LINKS.publish(Arc::pin_init(links, GFP_KERNEL)?)?,
            _watcher: follow::Watcher::new()?,
        })
    }
}

impl Links {
    fn get() -> Result<Arc<Self>> {
        LINKS.get().ok_or(ENODEV)
    }

    /// Deletes the links that are `wanted`, and the orphans. Returns whether any was wanted. The
    /// caller shows that it has locked the drivers.
    fn delete(&self, _: &[Driver], wanted: impl Fn(&Link) -> bool) -> bool {
        let delete_one = || {
            let mut links = self.links.lock();
            let index = (links.iter()).position(|link| link.netdev.is_none() || wanted(link))?;
            let registration = links.get_mut(index)?.registration.take();
            drop(links);
            // This waits for the device's users. The link stays on the list, and is followed
            // meanwhile. The lock on the drivers keeps it in its place.
            drop(registration);
            let (_rtnl, mut links) = (Rtnl::lock(), self.links.lock());
            links.remove(index).ok()
        };
        core::iter::from_fn(delete_one).fold(false, |found, link| found | wanted(&link))
    }

    fn delete_orphans(&self) {
        self.delete(&self.drivers.lock(), |_| false);
    }
}

fn find<'a>(drivers: &'a [Driver], kind: &CStr) -> Option<&'a Driver> {
    drivers.iter().find(|driver| driver.name == kind)
}

/// Offers a type of link to `rdma link add`. Dropping it deletes the links of that type.
///
/// A module with the alias `rrdma-link-NAME` is loaded when its type is first asked for.
pub struct LinkType {
    links: Arc<Links>,
    name: &'static CStr,
}

impl LinkType {
    /// Registers a driver. A name in use gives `EEXIST`.
    pub fn register(name: &'static CStr, driver: KBox<dyn LinkDriver>) -> Result<Self> {
        let links = Links::get()?;
        let mut drivers = links.drivers.lock();
        if find(&drivers, name).is_some() {
            return Err(EEXIST);
        }
        drivers.push(Driver { name, driver }, GFP_KERNEL)?;
        drop(drivers);
        Ok(Self { links, name })
    }
}

impl Drop for LinkType {
    fn drop(&mut self) {
        let links = &self.links;
        let mut drivers = links.drivers.lock();
        links.delete(&drivers, |link| link.kind == self.name);
        drivers.retain(|driver| driver.name != self.name);
    }
}

/// Makes a link of type `kind` on the interface of that name.
pub(crate) fn add(
    name: DeviceName,
    kind: &CStr,
    namespace: &Namespace,
    interface: &CStr,
) -> Result<(), Refusal> {
    let all = &Links::get()?;
    if find(&all.drivers.lock(), kind).is_none() {
        request_module(&CString::try_from_fmt(fmt!("rrdma-link-{kind}"))?);
    }
    let drivers = all.drivers.lock();
    // One of them may have the name.
    all.delete(&drivers, |_| false);
    let refuse = |errno, reason| Err(Refusal::new(errno, reason));
    let Some(driver) = find(&drivers, kind) else {
        return refuse(EINVAL, fmt!("no loaded driver has this link type"));
    };
    let Some(netdev) = namespace.device(interface) else {
        return refuse(ENODEV, fmt!("no such network device in this namespace"));
    };
    if all.links.lock().iter().any(|link| link.is_on(&netdev)) {
        return refuse(EEXIST, fmt!("the network device has a link already"));
    }
    if Registry::get()?.has(&name, &NamespaceTag::new(namespace)) {
        return refuse(EEXIST, fmt!("the name is in use"));
    }
    all.links.lock().reserve(1, GFP_KERNEL)?;

    let (port, node_guid) = {
        let rtnl = Rtnl::lock();
        (
            follow::new_port(&rtnl, all, &netdev, namespace)?,
            follow::guid(&rtnl, &netdev),
        )
    };
    let index = netdev.index();
    let registration = driver.driver.add(NewLink {
        name,
        netdev: &netdev,
        namespace,
        port: port.clone(),
        node_guid,
    })?;

    // What has happened to the network device meanwhile has passed the link by.
    let rtnl = Rtnl::lock();
    let is_there = netdev.is_in(namespace) && netdev.index() == index;
    let mut link = Link {
        device: registration.device().clone(),
        registration: Some(registration),
        netdev: Some(netdev),
        port: port.clone(),
        kind: driver.name,
    };
    if !is_there {
        link.orphan(&rtnl);
    }
    // There is room. If there were not, the link would still be dropped only after the RTNL.
    let added = all.links.lock().push_within_capacity(link);
    let outcome = match is_there {
        true => follow::refresh(&rtnl, all),
        false => Err(ENODEV),
    };
    drop(rtnl);
    added.map_err(Error::from)?;
    if outcome.is_err() {
        all.delete(&drivers, |link| Arc::ptr_eq(&link.port, &port));
    }
    Ok(outcome?)
}

/// Deletes the link that is `device`.
pub(crate) fn delete(device: &Arc<Device>) -> Result<(), Refusal> {
    let links = &Links::get()?;
    let is_it = |link: &Link| Arc::ptr_eq(&link.device, device);
    if links.delete(&links.drivers.lock(), is_it) {
        // Its interface may now belong to a link below. The next change makes up for a failure.
        let _ = follow::refresh(&Rtnl::lock(), links);
        return Ok(());
    }
    Err(Refusal::new(
        EINVAL,
        fmt!("`rdma link add` did not make this device"),
    ))
}

/// Deletes the links, in every namespace, that user space knows by this `RDMA_DRIVER_*` number.
pub fn delete_all_of(driver_id: u32) {
    let is_wanted = |link: &Link| {
        let abi = link.device.attributes().user_abi;
        abi.is_some_and(|abi| abi.driver_id == driver_id)
    };
    if let Ok(links) = Links::get() {
        links.delete(&links.drivers.lock(), is_wanted);
        // As in `delete`.
        let _ = follow::refresh(&Rtnl::lock(), &links);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The MAD layer for user space: `umadN`, `issmN` and `mad_snoop` in `/dev/infiniband`.

mod agents;
mod issm;
mod receive_list;
mod records;
mod stream;

use super::{
    minors::{Minor, Minors},
    sysfs::add_device_name,
};
use crate::{
    device::Device,
    registry::{Client, ClientRegistration},
};
use issm::SubnetManagers;
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{
    fs::{CharDevices, Class, Directory, FileOps, FileType},
    sync::{Publication, Published},
    uapi,
};

/// The most ports, and so the number of `umadN` nodes. libibumad looks at the first 64.
const MAX_PORTS: u32 = 1024;

/// The minors are the `umadN`, then the `issmN`, and then this.
const SNOOP_MINOR: u32 = 2 * MAX_PORTS;

/// Whoever can send MADs can reconfigure a subnet.
const PORT_MODE: u16 = 0o600;
/// The stream checks for its capability itself, so that this need not be root.
const SNOOP_MODE: u16 = 0o666;

static UMAD: Published<Umad> = Published::new();

pub(super) struct Service {
    _snoop: Directory,
    _client: ClientRegistration<Umad>,
    _umad: Publication<Umad>,
}

impl Service {
    pub(super) fn new() -> Result<Self> {
        let umad = Umad {
            class: Class::new(c"infiniband_mad", Some(uapi::IB_USER_MAD_ABI_VERSION))?,
            numbers: CharDevices::register::<Umad>(c"infiniband_mad", SNOOP_MINOR + 1)?,
            minors: Minors::new(MAX_PORTS)?,
            subnet_managers: SubnetManagers::new()?,
        };
        let umad = Arc::new(umad, GFP_KERNEL)?;
        let number = (umad.numbers.number(SNOOP_MINOR), SNOOP_MODE);
        let mut snoop = umad.class.device(fmt!("mad_snoop"), Some(number))?;
        snoop.announce();
        Ok(Self {
            _umad: UMAD.publish(umad.clone())?,
            _client: ClientRegistration::new(umad)?,
            _snoop: snoop,
        })
    }
}

/// `/sys/class/infiniband_mad`, and its device numbers.
struct Umad {
    class: Arc<Class>,
    numbers: CharDevices,
    minors: Arc<Minors>,
    subnet_managers: Arc<SubnetManagers>,
}

/// A port's nodes go before the minor that names them.
struct PortNodes {
    _umad: Directory,
    _issm: Option<Directory>,
    _minor: Minor,
}

impl Umad {
    fn port_nodes(&self, device: &Arc<Device>, port: u8, has_subnet: bool) -> Result<PortNodes> {
        let minor = self.minors.take(device, port)?;
        let node = |prefix: &str, first: u32| -> Result<Directory> {
            let number = (
                self.numbers.number(minor.number.wrapping_add(first)),
                PORT_MODE,
            );
            let mut node = self
                .class
                .device(fmt!("{prefix}{}", minor.number), Some(number))?;
            add_device_name(&mut node, device)?;
            node.file(fmt!("port"), move |text| Ok(write!(text, "{port}")?))?;
            node.announce();
            Ok(node)
        };
        Ok(PortNodes {
            _umad: node("umad", 0)?,
            _issm: has_subnet.then(|| node("issm", MAX_PORTS)).transpose()?,
            _minor: minor,
        })
    }
}

impl Client for Umad {
    type Data = KVec<PortNodes>;

    fn add(&self, device: &Arc<Device>) -> Result<Option<Self::Data>> {
        let mut nodes = KVec::new();
        for port in device.ports() {
            nodes.push(
                self.port_nodes(device, port.number(), !port.is_roce())?,
                GFP_KERNEL,
            )?;
        }
        Ok(Some(nodes))
    }

    fn remove(&self, _: &Device, nodes: Self::Data) {
        drop(nodes);
        self.subnet_managers.wake();
    }
}

impl FileType for Umad {
    fn open(minor: u32, may_block: bool) -> Result<KBox<dyn FileOps>> {
        if minor == SNOOP_MINOR {
            return stream::open();
        }
        let umad = UMAD.get().ok_or(ENXIO)?;
        let (device, port) = umad.minors.open(minor % MAX_PORTS)?;
        if minor < MAX_PORTS {
            return agents::open(device, port);
        }
        let is_there = || umad.minors.of(&device).is_some();
        umad.subnet_managers
            .open(&device, port, may_block, is_there)
    }
}

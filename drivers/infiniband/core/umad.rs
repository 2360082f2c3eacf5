// SPDX-License-Identifier: GPL-2.0

//! The MAD layer for user space: `umadN`, `issmN` and `mad_snoop` in `/dev/infiniband`.

mod agents;
mod inbox;
mod issm;
mod records;
mod stream;

pub(crate) use issm::Claims;

use crate::{device::Device, registry::Registry, sysfs::add_device_name};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{
    fs::{CharDevices, Class, Directory, FileOps, FileType},
    uapi,
};

/// The most ports, and so the number of `umadN` nodes. libibumad looks at the first 64.
pub(crate) const MAX_PORTS: u32 = 1024;

/// The minors are the `umadN`, then the `issmN`, and then this.
const SNOOP_MINOR: u32 = 2 * MAX_PORTS;

/// Whoever can send MADs can reconfigure a subnet.
const PORT_MODE: u16 = 0o600;
/// The stream checks for its capability itself, so that this need not be root.
const SNOOP_MODE: u16 = 0o666;

/// `/sys/class/infiniband_mad`, and its device numbers.
pub(crate) struct Nodes {
    _snoop: Directory,
    numbers: CharDevices,
    class: Arc<Class>,
}

impl Nodes {
    pub(crate) fn new() -> Result<Self> {
        let class = Class::new(c"infiniband_mad", Some(uapi::IB_USER_MAD_ABI_VERSION))?;
        let numbers = CharDevices::register::<Files>(c"infiniband_mad", SNOOP_MINOR + 1)?;
        let mut snoop = class.device(
            fmt!("mad_snoop"),
            Some((numbers.number(SNOOP_MINOR), SNOOP_MODE)),
        )?;
        snoop.announce();
        Ok(Self {
            _snoop: snoop,
            numbers,
            class,
        })
    }

    /// Makes a port's nodes, which last as long as their entries in `to`.
    pub(crate) fn add(&self, device: &Arc<Device>, port: u8, to: &mut KVec<Directory>) -> Result {
        let minor = device.management(port)?.minor;
        let has_subnet = !device.port(port)?.is_roce();
        for (prefix, first) in [("umad", 0), ("issm", MAX_PORTS)] {
            if first == 0 || has_subnet {
                let node = (self.numbers.number(minor.wrapping_add(first)), PORT_MODE);
                let mut entry = self.class.device(fmt!("{prefix}{minor}"), Some(node))?;
                add_device_name(&mut entry, device)?;
                entry.file(fmt!("port"), move |text| Ok(write!(text, "{port}")?))?;
                to.push(entry, GFP_KERNEL)?;
            }
        }
        Ok(())
    }
}

struct Files;

impl FileType for Files {
    fn open(minor: u32, may_block: bool) -> Result<KBox<dyn FileOps>> {
        if minor == SNOOP_MINOR {
            return stream::open();
        }
        let port_of = |device: &Device| device.port_with_minor(minor % MAX_PORTS);
        let device = Registry::find(|device| port_of(device).is_some()).ok_or(ENXIO)?;
        let port = port_of(&device).ok_or(ENXIO)?;
        match minor < MAX_PORTS {
            true => agents::open(device, port),
            false => issm::open(device, port, may_block),
        }
    }
}

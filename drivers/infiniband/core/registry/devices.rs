// SPDX-License-Identifier: GPL-2.0

//! The list of devices: their numbers, their names, and the network namespaces that they are in.
//!
//! Each device has a home namespace. In the shared mode that means nothing. In the exclusive mode
//! only its home sees a device, and its name need only be unique there.

use super::{Registry, MAX_DEVICES};
use crate::{
    device::{Device, DeviceName},
    nldev::{announce, Event},
    sysfs, umad,
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{
    fs::{Class, Directory},
    net::{Namespace, NamespaceTag},
};

const CLASS: &CStr = c"infiniband";

struct Entry {
    device: Arc<Device>,
    home: NamespaceTag,
    _nodes: KVec<Directory>,
    /// Missing only after memory ran out while it was being made anew.
    directory: Option<Directory>,
}

/// The files come and go under the same lock as the names and minors that they use.
pub(crate) struct Devices {
    /// In order of index.
    list: KVec<Entry>,
    /// `/sys/class/infiniband`, which is made anew with each change of mode.
    class: Option<Arc<Class>>,
    is_exclusive: bool,
    next_index: u32,
}

impl Devices {
    pub(super) fn new() -> Result<Self> {
        Ok(Self {
            list: KVec::new(),
            class: Some(Class::with_names(CLASS, false)?),
            is_exclusive: false,
            next_index: 0,
        })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Arc<Device>> {
        self.list.iter().map(|entry| &entry.device)
    }

    fn entry(&mut self, device: &Arc<Device>) -> Result<&mut Entry> {
        let is_it = |entry: &&mut Entry| Arc::ptr_eq(&entry.device, device);
        self.list.iter_mut().find(is_it).ok_or(ENODEV)
    }

    /// Whether a device that `home` sees has the name.
    pub(crate) fn has(&self, name: &DeviceName, home: &NamespaceTag) -> bool {
        let is_seen = |entry: &&Entry| !self.is_exclusive || entry.home.id() == home.id();
        self.list
            .iter()
            .filter(is_seen)
            .any(|entry| entry.device.name() == *name)
    }

    /// Chooses an index and a minor, and makes room for [`Devices::add`].
    ///
    /// An index is never used again: libibverbs recognises a device that it has cached by it.
    pub(crate) fn reserve(&mut self) -> Result<(u32, u32)> {
        self.list.reserve(1, GFP_KERNEL)?;
        let free = |&minor: &u32| self.iter().all(|device| device.minor() != minor);
        let minor = (0..MAX_DEVICES).find(free).ok_or(ENOSPC)?;
        let index = self.next_index;
        self.next_index = index.checked_add(1).ok_or(ENOSPC)?;
        Ok((index, minor))
    }

    /// The numbers that no port's `umadN` has.
    pub(crate) fn free_port_minors(&self) -> impl Iterator<Item = u32> + '_ {
        (0..umad::MAX_PORTS).filter(|&minor| {
            self.iter()
                .all(|device| device.port_with_minor(minor).is_none())
        })
    }

    pub(crate) fn add(
        &mut self,
        registry: &Registry,
        device: &Arc<Device>,
        home: NamespaceTag,
    ) -> Result {
        device.confine(self.is_exclusive.then_some(&home));
        let mut directory = sysfs::directory(self.class()?, device, &home)?;
        let mut nodes = sysfs::nodes(registry, device)?;
        directory.announce();
        nodes.iter_mut().for_each(Directory::announce);
        self.list.push_within_capacity(Entry {
            device: device.clone(),
            home,
            _nodes: nodes,
            directory: Some(directory),
        })?;
        announce_arrival(device);
        Ok(())
    }

    pub(crate) fn remove(&mut self, device: &Arc<Device>) {
        self.list
            .retain(|entry| !Arc::ptr_eq(&entry.device, device));
        announce_departure(device);
    }

    /// A name in use gives `EEXIST`.
    pub(crate) fn rename(&mut self, device: &Arc<Device>, name: DeviceName) -> Result {
        if device.name() == name {
            return Ok(());
        }
        let home = self.entry(device)?.home.clone();
        if self.has(&name, &home) {
            return Err(EEXIST);
        }
        if let Some(directory) = &mut self.entry(device)?.directory {
            directory.rename(name.as_cstr())?;
        }
        device.set_name(name);
        announce(device, Event::Rename);
        Ok(())
    }

    pub(crate) fn is_exclusive(&self) -> bool {
        self.is_exclusive
    }

    /// Changes the mode. `EEXIST` if two devices would then be seen by one name.
    pub(crate) fn set_exclusive(&mut self, is_exclusive: bool) -> Result {
        if is_exclusive != self.is_exclusive {
            let has_twin = |device: &Arc<Device>| {
                let name = device.name();
                self.iter().filter(|other| other.name() == name).count() > 1
            };
            if self.iter().any(has_twin) {
                return Err(EEXIST);
            }
            for entry in &mut self.list {
                entry.directory = None;
                entry.device.confine(is_exclusive.then_some(&entry.home));
            }
            (self.class, self.is_exclusive) = (None, is_exclusive);
        }
        self.restore_directories()
    }

    /// Gives a device a new home, and its name there. The caller keeps that namespace in use.
    ///
    /// `EOPNOTSUPP` in the shared mode, and `EEXIST` if the name is in use.
    pub(crate) fn move_to(
        &mut self,
        device: &Arc<Device>,
        to: &Namespace,
        name: DeviceName,
    ) -> Result {
        let home = NamespaceTag::new(to);
        if !self.is_exclusive {
            Err(EOPNOTSUPP)
        } else if self.entry(device)?.home.id() == home.id() {
            self.rename(device, name)
        } else if self.has(&name, &home) {
            Err(EEXIST)
        } else {
            self.resettle(device, home, name)
        }
    }

    /// Takes the devices of a namespace that is ending to the initial one.
    pub(crate) fn evacuate(&mut self, from: usize) {
        let home = NamespaceTag::initial();
        let is_left = |entry: &&mut Entry| entry.home.id() == from && from != home.id();
        while let Some(entry) = self.list.iter_mut().find(is_left) {
            if !self.is_exclusive {
                entry.home = home.clone();
                continue;
            }
            let device = entry.device.clone();
            let numbered = (0..=MAX_DEVICES).filter_map(DeviceName::numbered);
            let mut names = Iterator::chain(core::iter::once(device.name()), numbered);
            // There are more names than devices.
            let name = names
                .find(|name| !self.has(name, &home))
                .unwrap_or(device.name());
            if let Err(error) = self.resettle(&device, home.clone(), name) {
                pr_warn!("a device lost its sysfs files when its namespace ended: {error:?}\n");
            }
        }
    }

    fn resettle(&mut self, device: &Arc<Device>, home: NamespaceTag, name: DeviceName) -> Result {
        let entry = self.entry(device)?;
        announce_departure(device);
        device.confine(Some(&home));
        (entry.directory, entry.home) = (None, home);
        device.set_name(name);
        device.evict();
        announce_arrival(device);
        self.restore_directories()
    }

    fn class(&mut self) -> Result<&Arc<Class>> {
        let class = match self.class.take() {
            Some(class) => class,
            None => Class::with_names(CLASS, self.is_exclusive)?,
        };
        Ok(self.class.insert(class))
    }

    fn restore_directories(&mut self) -> Result {
        let class = self.class()?.clone();
        for entry in self
            .list
            .iter_mut()
            .filter(|entry| entry.directory.is_none())
        {
            let directory = sysfs::directory(&class, &entry.device, &entry.home)?;
            entry.directory.insert(directory).announce();
        }
        Ok(())
    }
}

fn announce_arrival(device: &Device) {
    announce(device, Event::Register);
    for port in device.ports().iter().filter(|port| port.is_roce()) {
        announce(device, Event::NetdevAttach(port));
    }
}

fn announce_departure(device: &Device) {
    for port in device.ports().iter().filter(|port| port.is_roce()) {
        announce(device, Event::NetdevDetach(port));
    }
    announce(device, Event::Unregister);
}

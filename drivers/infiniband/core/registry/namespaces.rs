// SPDX-License-Identifier: GPL-2.0

//! Renaming devices, and moving them between network namespaces.
//!
//! Each device has a home namespace. In the shared mode that means nothing. In the exclusive mode
//! only its home sees a device, and its name need only be unique there.

use super::{Registry, MAX_DEVICES};
use crate::device::{Device, DeviceName, Event};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::net::{Namespace, NamespaceTag};

impl Registry {
    pub(crate) fn is_exclusive(&self) -> bool {
        self.devices.lock().is_exclusive
    }

    /// Changes the mode. `EEXIST` if two devices would then be seen by one name.
    pub(crate) fn set_exclusive(&self, is_exclusive: bool) -> Result {
        let (_clients, mut devices) = (self.clients.lock(), self.devices.lock());
        let has_twin = |device: &Arc<Device>| {
            let name = device.name();
            devices.iter().filter(|other| other.name() == name).count() > 1
        };
        if !is_exclusive && devices.iter().any(has_twin) {
            return Err(EEXIST);
        }
        devices.is_exclusive = is_exclusive;
        for device in devices.iter() {
            device.set_home(device.home(), is_exclusive);
        }
        Ok(())
    }

    /// Gives a device a new name and, with `to`, a new home. The caller keeps that in use.
    ///
    /// `EEXIST` if the name is in use there, and `EOPNOTSUPP` for a move in the shared mode.
    pub(crate) fn rename(
        &self,
        device: &Device,
        name: DeviceName,
        to: Option<&Namespace>,
    ) -> Result {
        let _clients = self.clients.lock();
        self.find(|other| other.index() == device.index())
            .ok_or(ENODEV)?;
        if to.is_some() && !self.is_exclusive() {
            return Err(EOPNOTSUPP);
        }
        let home = to.map_or_else(|| device.home(), NamespaceTag::new);
        let stays = home.id() == device.home().id();
        if stays && name == device.name() {
            return Ok(());
        }
        if self.has(&name, &home) {
            return Err(EEXIST);
        }
        if stays {
            device.set_name(name);
            device.raise(Event::Renamed);
        } else {
            move_to(device, home, name);
        }
        Ok(())
    }

    /// Takes the devices of a namespace that is ending to the initial one.
    pub(crate) fn evacuate(&self, from: usize) {
        let home = NamespaceTag::initial();
        let next = || self.find(|device| device.home().id() == from && from != home.id());
        // Most namespaces have no device, and their end need not wait for a client that is slow to
        // remove another's. None can come to one that is ending.
        if next().is_none() {
            return;
        }
        let _clients = self.clients.lock();
        while let Some(device) = next() {
            if !self.is_exclusive() {
                device.set_home(home.clone(), false);
                continue;
            }
            let numbered = (0..=MAX_DEVICES).filter_map(DeviceName::numbered);
            let mut names = Iterator::chain(core::iter::once(device.name()), numbered);
            // There are more names than devices.
            let name = names.find(|name| !self.has(name, &home));
            move_to(&device, home.clone(), name.unwrap_or(device.name()));
        }
    }
}

fn move_to(device: &Device, home: NamespaceTag, name: DeviceName) {
    device.raise(Event::Moving);
    device.set_home(home, true);
    device.set_name(name);
    device.raise(Event::Moved);
}

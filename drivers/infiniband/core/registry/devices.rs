// SPDX-License-Identifier: GPL-2.0

//! The list of devices, with their indices and names.

use super::MAX_DEVICES;
use crate::device::{Device, DeviceName};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::net::NamespaceTag;

#[derive(Default)]
pub(super) struct Devices {
    /// In order of index.
    list: KVec<Arc<Device>>,
    /// Whether only its home sees a device.
    pub(super) is_exclusive: bool,
    next_index: u32,
}

impl Devices {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Arc<Device>> {
        self.list.iter()
    }

    /// Whether a device that `home` sees has the name.
    pub(super) fn has(&self, name: &DeviceName, home: &NamespaceTag) -> bool {
        self.iter()
            .any(|device| device.is_visible_from(home.id()) && device.name() == *name)
    }

    /// Checks that there is room for a device of this name, and gives it an index.
    ///
    /// An index is never used again: libibverbs recognises a device that it has cached by it.
    pub(super) fn reserve(&mut self, name: &DeviceName, home: &NamespaceTag) -> Result<u32> {
        if self.has(name, home) {
            return Err(EEXIST);
        }
        if self.list.len() >= MAX_DEVICES as usize {
            return Err(ENOSPC);
        }
        let index = self.next_index;
        self.next_index = index.checked_add(1).ok_or(ENOSPC)?;
        Ok(index)
    }

    pub(super) fn add(&mut self, device: &Arc<Device>) -> Result {
        device.set_home(device.home(), self.is_exclusive);
        Ok(self.list.push(device.clone(), GFP_KERNEL)?)
    }

    pub(super) fn remove(&mut self, device: &Arc<Device>) {
        self.list.retain(|other| !Arc::ptr_eq(other, device));
    }
}

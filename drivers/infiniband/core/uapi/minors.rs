// SPDX-License-Identifier: GPL-2.0

//! The minors of a character device, and the devices behind them.

use crate::device::Device;
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_abstractions::net::NamespaceRef;

/// A device, and one of its ports or else 0.
type Target = (Arc<Device>, u8);

#[pin_data]
pub(super) struct Minors {
    limit: u32,
    /// By minor.
    #[pin]
    targets: Mutex<KVec<Option<Target>>>,
}

impl Minors {
    pub(super) fn new(limit: u32) -> Result<Arc<Self>> {
        Arc::pin_init(
            pin_init!(Self { limit, targets <- new_mutex!(KVec::new()) }),
            GFP_KERNEL,
        )
    }

    /// Takes the lowest that is free. `ENOSPC` if none is.
    pub(super) fn take(self: &Arc<Self>, device: &Arc<Device>, port: u8) -> Result<Minor> {
        let mut targets = self.targets.lock();
        if targets.iter().all(Option::is_some) && targets.len() < self.limit as usize {
            targets.push(None, GFP_KERNEL)?;
        }
        let mut slots = targets.iter_mut().zip(0..self.limit);
        let (slot, number) = slots.find(|(slot, _)| slot.is_none()).ok_or(ENOSPC)?;
        *slot = Some((device.clone(), port));
        let minors = self.clone();
        Ok(Minor { minors, number })
    }

    /// What a minor opens for the calling task. `ENXIO` if nothing that it can see.
    pub(super) fn open(&self, number: u32) -> Result<Target> {
        let namespace = NamespaceRef::current()?.id();
        let target = self.targets.lock().get(number as usize).cloned().flatten();
        target
            .filter(|(device, _)| device.is_visible_from(namespace))
            .ok_or(ENXIO)
    }

    /// The first minor that a device has.
    pub(super) fn of(&self, device: &Arc<Device>) -> Option<u32> {
        let is_it =
            |slot: &Option<Target>| matches!(slot, Some((its, _)) if Arc::ptr_eq(its, device));
        self.targets.lock().iter().position(is_it)?.try_into().ok()
    }
}

/// Keeps a minor taken.
pub(super) struct Minor {
    minors: Arc<Minors>,
    pub(super) number: u32,
}

impl Drop for Minor {
    fn drop(&mut self) {
        let mut targets = self.minors.targets.lock();
        let _target = targets.get_mut(self.number as usize).and_then(Option::take);
        drop(targets);
    }
}

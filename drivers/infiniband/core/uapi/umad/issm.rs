// SPDX-License-Identifier: GPL-2.0

//! `issmN`: while it is open, the port says that a subnet manager runs on it. Only one can.

use crate::device::Device;
use core::any::Any;
use kernel::{
    prelude::*,
    sync::{new_condvar, new_mutex, Arc, CondVar, Mutex},
};
use rrdma_abstractions::fs::FileOps;

/// The ports that have a subnet manager, by device index and port number.
#[pin_data]
pub(super) struct SubnetManagers {
    #[pin]
    held: Mutex<KVec<(u32, u8)>>,
    #[pin]
    changed: CondVar,
}

impl SubnetManagers {
    pub(super) fn new() -> Result<Arc<Self>> {
        let this = pin_init!(Self {
            held <- new_mutex!(KVec::new()),
            changed <- new_condvar!(),
        });
        Arc::pin_init(this, GFP_KERNEL)
    }

    /// Has those who wait for a port look again, since its device may have gone.
    pub(super) fn wake(&self) {
        // Whoever has just seen the device there holds this until it is waiting.
        let _held = self.held.lock();
        self.changed.notify_all();
    }

    /// Waits until the port has no other subnet manager, for as long as its device `is_there`.
    pub(super) fn open(
        self: &Arc<Self>,
        device: &Arc<Device>,
        port: u8,
        may_block: bool,
        is_there: impl Fn() -> bool,
    ) -> Result<KBox<dyn FileOps>> {
        let (mut held, key) = (self.held.lock(), (device.index(), port));
        while held.contains(&key) {
            if !is_there() {
                return Err(ENXIO);
            }
            if !may_block {
                return Err(EAGAIN);
            }
            if self.changed.wait_interruptible(&mut held) {
                return Err(ERESTARTSYS);
            }
        }
        held.push(key, GFP_KERNEL)?;
        drop(held);

        let file = Issm {
            managers: self.clone(),
            device: device.clone(),
            port,
        };
        file.set_is_sm(true)?;
        Ok(KBox::new(file, GFP_KERNEL_ACCOUNT)?)
    }
}

struct Issm {
    managers: Arc<SubnetManagers>,
    device: Arc<Device>,
    port: u8,
}

impl Issm {
    fn set_is_sm(&self, is_sm: bool) -> Result {
        let provider = self.device.provider().map_err(|_| ENXIO)?;
        provider
            .subnet_agent()
            .ok_or(ENXIO)?
            .set_is_sm(self.port, is_sm);
        Ok(())
    }
}

impl FileOps for Issm {
    fn as_any(&self) -> &dyn Any {
        self
    }
}

impl Drop for Issm {
    fn drop(&mut self) {
        // It fails only if there is no port left to tell.
        let _ = self.set_is_sm(false);
        let managers = &self.managers;
        managers
            .held
            .lock()
            .retain(|key| *key != (self.device.index(), self.port));
        managers.changed.notify_all();
    }
}

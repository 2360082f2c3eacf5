// SPDX-License-Identifier: GPL-2.0

//! The CM as a client: it runs on the port of each link, and on each InfiniBand port.

use super::{
    handler::Dispatch,
    index::Key,
    ports::{key_of, PortKey},
    Manager,
};
use crate::{
    cm::{Arrival, Attachment, Receiver, Statistics},
    device::Device,
    registry::{Client, ClientRegistration},
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::sync::{Publication, Published};

static CMA: Published<Cma> = Published::new();

/// Keeps the CM running.
pub(crate) struct Service {
    _client: ClientRegistration<Cma>,
    _cma: Publication<Cma>,
}

impl Service {
    pub(crate) fn new() -> Result<Self> {
        let cma = Cma {
            dispatch: Dispatch::new()?,
            manager: Manager::new()?,
        };
        let cma = Arc::new(cma, GFP_KERNEL)?;
        Ok(Self {
            _cma: CMA.publish(cma.clone())?,
            _client: ClientRegistration::new(cma)?,
        })
    }
}

pub(super) struct Cma {
    pub(super) dispatch: Dispatch,
    pub(super) manager: Manager,
}

impl Cma {
    /// Fails only while the module is loading or unloading.
    pub(super) fn get() -> Result<Arc<Self>> {
        CMA.get().ok_or(ENODEV)
    }
}

impl Manager {
    pub(crate) fn get() -> Result<Self> {
        Ok(Cma::get()?.manager.clone())
    }
}

/// Takes one port's messages to the table.
struct PortReceiver {
    manager: Manager,
    key: PortKey,
}

impl Receiver for PortReceiver {
    fn receive(&self, arrival: &Arrival) -> bool {
        self.manager.with(|table| {
            // It is missing only while the device is being added or removed.
            let port = table.ports.get(self.key).cloned();
            port.map(|port| table.receive(&port, arrival)).is_some()
        })
    }
}

impl Cma {
    fn attach(&self, device: &Arc<Device>, attachments: &mut KVec<Attachment>) -> Result {
        let statistics = Arc::new(Statistics::new()?, GFP_KERNEL)?;
        device.add_counters(statistics.clone())?;
        for port in device.ports() {
            let (manager, key) = (self.manager.clone(), key_of(device, port).ok_or(EINVAL)?);
            let receiver = KBox::new(PortReceiver { manager, key }, GFP_KERNEL)?;
            let attachment = Attachment::new(device, port, statistics.clone(), receiver)?;
            let port = attachment.port.clone();
            attachments.push(attachment, GFP_KERNEL)?;
            self.manager.with(|table| table.ports.add(&port))?;
        }
        Ok(())
    }
}

impl Client for Cma {
    type Data = KVec<Attachment>;

    fn add(&self, device: &Arc<Device>) -> Result<Option<Self::Data>> {
        if device
            .ports()
            .iter()
            .any(|port| key_of(device, port).is_none())
        {
            return Ok(None);
        }
        let mut attachments = KVec::new();
        match self.attach(device, &mut attachments) {
            Ok(()) => Ok(Some(attachments)),
            Err(error) => {
                self.remove(device, attachments);
                Err(error)
            }
        }
    }

    /// No ID keeps its device afterwards, and each peer has been sent a DREQ or a REJ.
    fn remove(&self, device: &Device, attachments: Self::Data) {
        let key = Key::Device(device.index());
        for attachment in &attachments {
            (self.manager).with(|table| table.ports.remove(&attachment.port));
        }
        (self.manager).repeat(|table| table.evict(table.index.first(key)?).ok());
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The CM as a client: it runs on the port of each link.

use super::{handler::Dispatch, index::Key, ports::namespace_of, Manager};
use crate::{
    cm::{Arrival, Attachment, Receiver},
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
    namespace: usize,
    device: u32,
}

impl Receiver for PortReceiver {
    fn receive(&self, arrival: &Arrival) -> bool {
        self.manager.with(|table| {
            // It is missing only while the device is being added or removed.
            let port = table.ports.get(self.namespace, self.device).cloned();
            port.map(|port| table.receive(&port, arrival)).is_some()
        })
    }
}

impl Client for Cma {
    type Data = Attachment;

    fn add(&self, device: &Arc<Device>) -> Result<Option<Attachment>> {
        let mut ports = device.ports().iter();
        let Some((port, namespace)) = ports.find_map(|port| Some((port, namespace_of(port)?)))
        else {
            return Ok(None);
        };
        let receiver = PortReceiver {
            manager: self.manager.clone(),
            namespace,
            device: device.index(),
        };
        let attachment = Attachment::new(device, port, KBox::new(receiver, GFP_KERNEL)?)?;
        self.manager
            .with(|table| table.ports.add(&attachment.port))?;
        Ok(Some(attachment))
    }

    /// No ID keeps its device afterwards, and each peer has been sent a DREQ or a REJ.
    fn remove(&self, device: &Device, attachment: Attachment) {
        let key = Key::Device(device.index());
        self.manager
            .with(|table| table.ports.remove(&attachment.port));
        (self.manager).repeat(|table| table.evict(table.index.first(key)?).ok());
    }
}

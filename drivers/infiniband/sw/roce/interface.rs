// SPDX-License-Identifier: GPL-2.0

//! The network device that a link is on, and the link's settings.

use core::convert::Infallible;
use kernel::{prelude::*, revocable::Revocable, sync::aref::ARef};
use rrdma_abstractions::net::{LinkHeader, NamespaceTag, NetDevice};
use rrdma_core::{device::Setting, link::NewLink};

/// A link's own network device, which can be deleted while the link's users are still leaving.
pub(crate) struct OwnNetDevice {
    device: Pin<KBox<Revocable<ARef<NetDevice>>>>,
    index: u32,
}

impl OwnNetDevice {
    fn new(device: &NetDevice) -> Result<Self> {
        let held = Revocable::new::<Infallible>(ARef::from(device));
        Ok(Self {
            device: KBox::pin_init(held, GFP_KERNEL)?,
            index: device.index(),
        })
    }

    /// The index that it had when the link was made.
    #[inline]
    pub(crate) fn index(&self) -> u32 {
        self.index
    }

    /// Its MTU, or 0 once it has gone.
    #[inline]
    pub(crate) fn mtu(&self) -> u32 {
        (self.device.try_access_with(|device| device.mtu())).unwrap_or(0)
    }

    /// The header of a frame to itself. Its addresses are zero once the device has gone.
    pub(crate) fn own_header(&self) -> LinkHeader {
        let header = self.device.try_access_with(|device| device.own_header());
        header.unwrap_or(LinkHeader {
            destination: Some([0; 6]),
            source: [0; 6],
            vlan: 0,
        })
    }

    /// Drops the reference. Sleeps for an RCU grace period.
    pub(crate) fn release(&self) {
        self.device.revoke();
    }
}

pub(crate) struct Interface {
    pub(crate) netdev: OwnNetDevice,
    /// The one that it was in. Nothing is sent in another, to which it may have moved.
    pub(crate) namespace: NamespaceTag,
    pub(crate) settings: [Setting; 2],
}

impl Interface {
    pub(crate) fn new(new: &NewLink<'_>) -> Result<Self> {
        Ok(Self {
            netdev: OwnNetDevice::new(new.netdev)?,
            namespace: NamespaceTag::new(new.namespace),
            settings: [
                Setting::switch(c"gso", true),
                Setting::switch(c"negotiate", true),
            ],
        })
    }

    /// Whether packets may go to the network device in batches.
    #[inline]
    pub(crate) fn batches(&self) -> bool {
        let [gso, _] = &self.settings;
        gso.is_on()
    }

    /// Whether new connections negotiate features.
    pub(crate) fn negotiates(&self) -> bool {
        let [_, negotiate] = &self.settings;
        negotiate.is_on()
    }
}

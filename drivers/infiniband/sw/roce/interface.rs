// SPDX-License-Identifier: GPL-2.0

//! The network device that a link is on, and the link's settings.

use kernel::sync::aref::ARef;
use rrdma_abstractions::net::{NamespaceTag, NetDevice};
use rrdma_core::{device::Setting, link::NewLink};

pub(crate) struct Interface {
    /// The core drops every holder of this when it is unregistered.
    pub(crate) netdev: ARef<NetDevice>,
    /// The one that it was in. Nothing is sent in another, to which it may have moved.
    pub(crate) namespace: NamespaceTag,
    pub(crate) settings: [Setting; 2],
}

impl Interface {
    pub(crate) fn new(new: &NewLink<'_>) -> Self {
        Self {
            netdev: new.netdev.into(),
            namespace: NamespaceTag::new(new.namespace),
            settings: [
                Setting::switch(c"gso", true),
                Setting::switch(c"negotiate", true),
            ],
        }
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

// SPDX-License-Identifier: GPL-2.0

//! Memory windows.

use crate::{
    device::Device,
    keys::{join, Domain, Window, WindowType},
    reasons::{Because, Limit, VerbResult},
    types::{IdEntry, UseRef},
};
use kernel::prelude::*;
use rrdma_abstractions::{crypto::random, sync::Entry};

/// A memory window. Only user space has them.
pub(crate) struct Mw {
    /// Dropping it waits for the accesses in flight.
    _window: Entry<Window>,
    _pd: UseRef<Domain>,
    entry: IdEntry<()>,
    /// The key that it has until it is first bound.
    pub(crate) first_key: u32,
}

impl Mw {
    pub(crate) fn new(device: &Device, pd: UseRef<Domain>, kind: WindowType) -> VerbResult<Self> {
        let entry = device.admit(Limit::Mws, &device.restrack.mws, ())?;
        // Binding can give it any low byte, and none of those keys may be a region's.
        let is_free = |index| pd.is_unused(index, 0..=u8::MAX);
        let index = device.keys.find(is_free).ok_or(ENOMEM).or_system()?;
        let variant = random() as u8;
        Ok(Self {
            _window: pd
                .windows
                .insert(index, Window::new(kind, variant))
                .or_system()?,
            _pd: pd,
            entry,
            first_key: join(index, variant),
        })
    }

    pub(crate) fn id(&self) -> u32 {
        self.entry.id()
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use crate::{
    device::Device,
    keys::Domain,
    reasons::{Because, Limit, VerbResult},
    types::{IdEntry, Owner, UseRef},
};
use kernel::sync::Arc;

/// A protection domain. It lasts for as long as anything that was made in it.
pub struct Pd {
    domain: Arc<Domain>,
    entry: IdEntry<Arc<Domain>>,
}

impl Pd {
    pub(crate) fn new(device: &Device, owner: Owner) -> VerbResult<Self> {
        let domain = Domain::new(owner, device.index()).or_system()?;
        let entry = device.admit(Limit::Pds, &device.restrack.pds, domain.clone())?;
        Ok(Self { domain, entry })
    }

    pub(crate) fn id(&self) -> u32 {
        self.entry.id()
    }

    pub(crate) fn use_ref(&self) -> UseRef<Domain> {
        UseRef::new(&self.domain, self.id())
    }

    pub(crate) fn is_in_use(&self) -> bool {
        self.domain.use_count.count() > 0
    }
}

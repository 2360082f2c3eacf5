// SPDX-License-Identifier: GPL-2.0

//! User contexts.

use crate::{
    device::Device,
    types::{IdEntry, Owner},
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::process::ProcessId;

/// One process's use of a device.
pub(crate) struct Ucontext {
    pub(crate) owner: Owner,
    _entry: IdEntry<Owner>,
}

impl Ucontext {
    /// Starts one for the calling process.
    pub(crate) fn new(device: &Device) -> Result<Self> {
        let process = Arc::new(ProcessId::current(), GFP_KERNEL_ACCOUNT)?;
        let owner = |context_id| Owner::User {
            context_id,
            process: process.clone(),
        };
        let entry = device.restrack.contexts.insert_with(owner)?;
        Ok(Self {
            owner: owner(entry.id()),
            _entry: entry,
        })
    }
}

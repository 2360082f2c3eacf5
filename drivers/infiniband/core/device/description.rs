// SPDX-License-Identifier: GPL-2.0

//! A device's NodeDescription: text for people, which `rdma-ndd` sets to the host's name.

use super::Device;
use kernel::{fmt::Write, prelude::*};

/// The size of the attribute.
const SIZE: usize = 64;

/// Any bytes, padded with zeros.
#[derive(Clone, Copy)]
pub(crate) struct Description([u8; SIZE]);

impl Description {
    /// Keeps as much of `text` as fits.
    pub(crate) fn new(text: &[u8]) -> Self {
        Self(core::array::from_fn(|at| {
            text.get(at).copied().unwrap_or(0)
        }))
    }

    /// Writes it up to its first zero, with U+FFFD for what is not UTF-8.
    pub(crate) fn show(&self, text: &mut dyn Write) -> Result {
        let bytes = self.0.split(|&byte| byte == 0).next().unwrap_or_default();
        for chunk in bytes.utf8_chunks() {
            text.write_str(chunk.valid())?;
            if !chunk.invalid().is_empty() {
                text.write_char(char::REPLACEMENT_CHARACTER)?;
            }
        }
        Ok(())
    }
}

impl Device {
    pub(crate) fn description(&self) -> Description {
        *self.description.lock()
    }

    pub(crate) fn set_description(&self, new: Description) -> Result {
        let provider = self.provider()?;
        // Held across both changes, so that sysfs and the agent end up with the same text.
        let mut description = self.description.lock();
        if let Some(agent) = provider.subnet_agent() {
            agent.set_description(&new.0);
        }
        *description = new;
        Ok(())
    }
}

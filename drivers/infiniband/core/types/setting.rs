// SPDX-License-Identifier: GPL-2.0

//! Typed settings. A driver declares and reads them; the core shows and changes them.

use super::Fault;
use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

/// One setting of a device.
pub struct Setting {
    pub(crate) name: &'static CStr,
    pub(crate) is_switch: bool,
    /// What it injects, at every so many occasions.
    pub(crate) fault: Option<Fault>,
    value: Atomic<u32>,
}

impl Setting {
    /// Something that is on or off.
    pub fn switch(name: &'static CStr, on: bool) -> Self {
        Self {
            is_switch: true,
            ..Self::number(name, on.into())
        }
    }

    /// Any number.
    pub fn number(name: &'static CStr, value: u32) -> Self {
        Self {
            name,
            is_switch: false,
            fault: None,
            value: Atomic::new(value),
        }
    }

    /// A number N that stands for a rule of `rrdma fault`: `fault`, every N times, for ever. 0 is never.
    pub fn every(name: &'static CStr, fault: Fault) -> Self {
        Self {
            fault: Some(fault),
            ..Self::number(name, 0)
        }
    }

    /// Reads it, from any context.
    #[inline]
    pub fn get(&self) -> u32 {
        self.value.load(Relaxed)
    }

    /// Reads a switch, from any context.
    #[inline]
    pub fn is_on(&self) -> bool {
        self.get() != 0
    }

    pub(crate) fn set(&self, value: u32) {
        self.value.store(value, Relaxed);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What the host changes by itself, with no MAD.

use core::fmt;

use rrdma_mgmt::{Instant, Storage};

use crate::counters::Field;
use crate::node::Text;
use crate::plan::{NodeId, PortId};
use crate::port::{capability, EndSettings};
use crate::{CounterError, Host, Subnet};

/// The port has no cable, or does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoCable;

impl fmt::Display for NoCable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the port has no cable")
    }
}

impl<S: Storage> Subnet<S> {
    /// Sets the IsSM capability. A subnet manager elsewhere hears of the change by trap 144.
    pub fn set_is_sm(&mut self, port: PortId, is_sm: bool, now: Instant, host: &mut impl Host) {
        let Some(index) = self.index(port) else {
            return;
        };
        let end = self.end_of_mut(index);
        let Some(end) = end.filter(|end| (end.capabilities & capability::IS_SM != 0) != is_sm)
        else {
            return;
        };
        end.capabilities ^= capability::IS_SM;
        if !end.has_lid(end.settings.sm_lid) {
            self.raise_local_change(index, false);
        }
        self.announce(index, false, host);
        self.on_timer(now, host);
    }

    /// Sets a node's description, of which 64 bytes are kept. The subnet manager hears of a change
    /// by trap 144.
    pub fn set_description(
        &mut self,
        node: NodeId,
        text: &[u8],
        now: Instant,
        host: &mut impl Host,
    ) {
        let Some(node) = self.nodes.get_mut(node.0 as usize) else {
            return;
        };
        let old = core::mem::replace(&mut node.description, Text::new(text));
        if old.padded != node.description.padded {
            for port in node.ports.clone() {
                self.raise_local_change(port, true);
            }
            self.on_timer(now, host);
        }
    }

    /// Plugs a port's cable in, or pulls it. A switch at either end sends trap 128.
    pub fn set_plugged(
        &mut self,
        port: PortId,
        is_plugged: bool,
        now: Instant,
        host: &mut impl Host,
    ) -> Result<(), NoCable> {
        let index = self.index(port).ok_or(NoCable)?;
        let near = self.ports.get(index).ok_or(NoCable)?;
        let ends = [index, near.peer.ok_or(NoCable)?];
        if near.is_plugged != is_plugged {
            for end in ends {
                self.ports.get_mut(end).ok_or(NoCable)?.is_plugged = is_plugged;
            }
            self.train(index, host);
            self.on_timer(now, host);
        }
        Ok(())
    }

    /// Sets a counter, by the name that perfquery prints, in any letter case.
    pub fn set_counter(
        &mut self,
        port: PortId,
        name: &[u8],
        value: u64,
    ) -> Result<(), CounterError> {
        let index = self.index(port).ok_or(CounterError::NoPort)?;
        let field = Field::named(name).ok_or(CounterError::UnknownName)?;
        let (counter, max) = (field.counter, field.max);
        if value > max {
            return Err(CounterError::TooLarge { max });
        }
        self.ports
            .get_mut(index)
            .ok_or(CounterError::NoPort)?
            .counters
            .set(counter, value);
        self.forget_resets(index, counter);
        Ok(())
    }

    /// Counts a P_Key violation in PortInfo.
    pub fn count_bad_pkey(&mut self, port: PortId) {
        self.count_violation(port, |settings| &mut settings.bad_pkeys);
    }

    /// Counts a Q_Key violation in PortInfo.
    pub fn count_bad_qkey(&mut self, port: PortId) {
        self.count_violation(port, |settings| &mut settings.bad_qkeys);
    }

    fn count_violation(&mut self, port: PortId, counter: fn(&mut EndSettings) -> &mut u16) {
        if let Some(end) = self.index(port).and_then(|port| self.end_of_mut(port)) {
            let count = counter(&mut end.settings);
            *count = count.saturating_add(1);
        }
    }
}

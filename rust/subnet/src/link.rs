// SPDX-License-Identifier: GPL-2.0

//! One link: bringing it up, and passing packets over it.

use rrdma_mgmt::Storage;

use crate::counters::{Counter, WORD};
use crate::node::UNICAST_LIDS;
use crate::port::Port;
use crate::{Host, Loss, Packets, PortState, Subnet};

/// Packets on their way.
#[derive(Clone, Copy)]
pub(crate) struct Traffic {
    pub(crate) packets: Packets,
    /// SMPs travel on VL15. They pass as soon as a link is up, and belong to no partition.
    pub(crate) is_smp: bool,
}

impl Traffic {
    pub(crate) fn is_multicast(&self) -> bool {
        !self.is_smp && self.packets.dlid >= UNICAST_LIDS
    }

    /// Counts the packets as dropped at `port`.
    pub(crate) fn drop_at(&self, port: &mut Port, counter: Counter, loss: Loss) -> Loss {
        port.counters.add(counter, self.packets.count.into());
        loss
    }

    #[inline]
    fn count(&self, port: &mut Port, [data, all, unicast, multicast]: [Counter; 4]) {
        let kind = if self.is_multicast() {
            multicast
        } else {
            unicast
        };
        port.counters.add(data, self.packets.bytes / WORD);
        port.counters.add(all, self.packets.count.into());
        port.counters.add(kind, self.packets.count.into());
    }
}

impl<S: Storage> Subnet<S> {
    /// Takes a port's link down, and up to Init again if both ends can agree.
    pub(crate) fn train(&mut self, index: usize, host: &mut impl Host) {
        let Some(near) = self.ports.get(index) else {
            return;
        };
        let rate = near
            .peer
            .and_then(|peer| self.ports.get(peer))
            .and_then(|far| {
                let can_link = near.is_plugged && !near.is_disabled && !far.is_disabled;
                near.settings
                    .enabled
                    .negotiate(far.settings.enabled)
                    .filter(|_| can_link)
            });
        for index in [Some(index), near.peer].into_iter().flatten() {
            let Some(port) = self.ports.get_mut(index) else {
                continue;
            };
            let was_up = port.state != PortState::Down;
            port.counters.add(Counter::LinkDowned, was_up.into());
            port.state = rate.map_or(PortState::Down, |_| PortState::Init);
            port.active = rate.unwrap_or(port.active);
            if let Some(switch) = self
                .switch_of_mut(index)
                .filter(|_| was_up || rate.is_some())
            {
                switch.has_changed = true;
                self.raise_link_state(index);
            }
            self.announce(index, false, host);
        }
    }

    /// Passes packets out of the port `exit`, and returns the port that takes them in. They came
    /// into the node by the port with the number `entry`, or 0 if they start there.
    pub(crate) fn cross(
        &mut self,
        entry: u8,
        exit: usize,
        traffic: &Traffic,
    ) -> Result<usize, Loss> {
        let far = self.transmit(entry, exit, traffic)?;
        let port = self.ports.get_mut(far).ok_or(Loss::LinkNotReady)?;
        if !traffic.is_smp && port.state < PortState::Armed {
            return Err(traffic.drop_at(port, Counter::RcvErrors, Loss::LinkNotReady));
        }
        use Counter::{MulticastRcvPkts, RcvData, RcvPkts, UnicastRcvPkts};
        traffic.count(port, [RcvData, RcvPkts, UnicastRcvPkts, MulticastRcvPkts]);
        let is_checked = !traffic.is_smp && port.settings.enforces_inbound;
        if is_checked && !port.pkeys.sends(traffic.packets.pkey) {
            return Err(traffic.drop_at(port, Counter::RcvConstraintErrors, Loss::Partition));
        }
        Ok(far)
    }

    fn transmit(&mut self, entry: u8, exit: usize, traffic: &Traffic) -> Result<usize, Loss> {
        use Counter::{MulticastXmitPkts, UnicastXmitPkts, XmitData, XmitDiscards, XmitPkts};

        let port = self.ports.get_mut(exit).ok_or(Loss::LinkNotReady)?;
        let needed = if traffic.is_smp {
            PortState::Init
        } else {
            PortState::Active
        };
        let Some(far) = port.peer.filter(|_| port.state >= needed) else {
            return Err(traffic.drop_at(port, XmitDiscards, Loss::LinkNotReady));
        };
        if !traffic.is_smp {
            let Packets {
                sl, pkey, longest, ..
            } = traffic.packets;
            let table = self
                .sl_to_vl
                .get(port.sl_to_vl.saturating_add(entry.into()));
            // OperationalVLs of 1 to 4 mean 1, 2, 4 and 8 lanes, so VL15 is never among them.
            if lane(table, sl) >= (1 << port.settings.vls) >> 1 {
                return Err(traffic.drop_at(port, XmitDiscards, Loss::NoVirtualLane));
            }
            if longest > 128 << port.settings.mtu {
                return Err(traffic.drop_at(port, XmitDiscards, Loss::TooLong));
            }
            if port.settings.enforces_outbound && port.pkeys.receives(pkey).is_none() {
                return Err(traffic.drop_at(port, Counter::XmitConstraintErrors, Loss::Partition));
            }
        }
        traffic.count(
            port,
            [XmitData, XmitPkts, UnicastXmitPkts, MulticastXmitPkts],
        );
        Ok(far)
    }
}

/// Looks a service level up in an SL-to-VL table, which has SL0 in its highest four bits.
fn lane(table: &[u8; 8], sl: u8) -> u64 {
    (u64::from_be_bytes(*table) << ((sl & 0x0f) << 2)) >> 60
}

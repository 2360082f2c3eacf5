// SPDX-License-Identifier: GPL-2.0

//! Forwarding by LID, through the tables that the subnet manager wrote.

use rrdma_mgmt::fields::get;
use rrdma_mgmt::{Instant, Storage};

use crate::counters::Counter;
use crate::link::Traffic;
use crate::node::{Switch, LFT_BLOCK, MASK_PORTS, MFT_BLOCK, UNICAST_LIDS};
use crate::plan::PortId;
use crate::{Host, Loss, Packets, Subnet};

/// The most switches on a route. A manager reaches no node beyond 63 hops, so no two of its nodes
/// need be further apart than this.
const HOP_LIMIT: u32 = 128;

impl<S: Storage> Subnet<S> {
    /// Sends packets other than MADs from an attached port, and calls `arrive` for each attached
    /// port that they reach. The host loops packets to the port's own LID back by itself.
    ///
    /// A multicast succeeds if it crosses the first link. A copy that is dropped further on shows
    /// only in the counters of the port that dropped it.
    pub fn send(
        &mut self,
        from: PortId,
        packets: &Packets,
        _now: Instant,
        _host: &mut impl Host,
        mut arrive: impl FnMut(PortId),
    ) -> Result<(), Loss> {
        let from = self.index(from).ok_or(Loss::LinkNotReady)?;
        let traffic = Traffic {
            packets: *packets,
            is_smp: false,
        };
        if traffic.is_multicast() {
            return self.multicast(from, &traffic, arrive);
        }
        let to = self.unicast(from, &traffic)?;
        arrive(self.attached(to).ok_or(Loss::NotReceived)?);
        Ok(())
    }

    /// Takes packets from an end port to the node that has their LID, and returns the port by which
    /// they enter it.
    pub(crate) fn unicast(&mut self, from: usize, traffic: &Traffic) -> Result<usize, Loss> {
        let dlid = traffic.packets.dlid;
        let has_lid =
            |subnet: &Self, port| subnet.end_of(port).is_some_and(|end| end.has_lid(dlid));
        if has_lid(self, from) {
            return Ok(from);
        }
        let mut at = match self.switch_of(from) {
            Some(_) => from,
            None => self.cross(0, from, traffic)?,
        };
        let mut hops = 0..HOP_LIMIT;
        let (counter, loss) = loop {
            let Some(switch) = self.switch_of(at) else {
                match has_lid(self, at) {
                    true => return Ok(at),
                    false => break (Counter::RcvErrors, Loss::UnknownLid),
                }
            };
            let loss = match self.look_up(switch, dlid) {
                None => Loss::NoRoute,
                Some(exit) if exit == switch.first_port => match has_lid(self, at) {
                    true => return Ok(at),
                    false => Loss::UnknownLid,
                },
                Some(exit) if exit == at => Loss::NoRoute,
                Some(_) if hops.next().is_none() => Loss::HopLimit,
                Some(exit) => {
                    at = self.cross(self.number(at), exit, traffic)?;
                    continue;
                }
            };
            break (Counter::RcvSwitchRelayErrors, loss);
        };
        Err(self.drop_at(at, traffic, counter, loss))
    }

    /// Returns the port that the linear forwarding table gives for a LID.
    fn look_up(&self, switch: &Switch, lid: u16) -> Option<usize> {
        let block = self.lft.get(switch.lft_record((lid / LFT_BLOCK).into())?);
        let number = !block.get(usize::from(lid % LFT_BLOCK))?;
        switch
            .port(number)
            .filter(|_| (1..=switch.top).contains(&lid))
    }

    /// Copies packets along the multicast forwarding tables. A switch copies them only the first
    /// time that they reach it, which ends any loop.
    fn multicast(
        &mut self,
        from: usize,
        traffic: &Traffic,
        mut arrive: impl FnMut(PortId),
    ) -> Result<(), Loss> {
        let first = self.cross(0, from, traffic)?;
        self.last_multicast = self.last_multicast.wrapping_add(1);
        // The switches that have yet to copy form a stack, linked through their records.
        let mut waiting = None;
        self.take_copy(first, traffic, &mut waiting, &mut arrive);
        while let Some((at, switch)) = waiting.and_then(|at| Some((at, self.switch_of(at)?))) {
            waiting = switch.next_arrival;
            let (entry, first_port) = (self.number(at), switch.first_port);
            let mut mask = 0;
            for number in 0..=switch.port_count {
                mask = match number % MASK_PORTS {
                    0 => self
                        .mask(at, traffic.packets.dlid, number / MASK_PORTS)
                        .unwrap_or(0),
                    _ => mask >> 1,
                };
                if mask & 1 == 0 || number == 0 || number == entry {
                    continue;
                }
                let exit = first_port.saturating_add(number.into());
                if let Ok(next) = self.cross(entry, exit, traffic) {
                    self.take_copy(next, traffic, &mut waiting, &mut arrive);
                }
            }
        }
        Ok(())
    }

    /// Gives a multicast to the node that it has entered by the port `at`.
    fn take_copy(
        &mut self,
        at: usize,
        traffic: &Traffic,
        waiting: &mut Option<usize>,
        arrive: &mut impl FnMut(PortId),
    ) {
        let number = self.last_multicast;
        match self.switch_of_mut(at) {
            Some(switch) if switch.last_multicast == number => {
                self.drop_at(at, traffic, Counter::RcvSwitchRelayErrors, Loss::HopLimit);
            }
            Some(switch) => {
                switch.last_multicast = number;
                switch.next_arrival = waiting.replace(at);
            }
            None => self.attached(at).into_iter().for_each(arrive),
        }
    }

    /// Returns one mask of ports from the multicast forwarding table of the switch with port `at`.
    fn mask(&self, at: usize, lid: u16, position: u8) -> Option<u16> {
        let group = lid.checked_sub(UNICAST_LIDS)?;
        let block = self.mft.get(
            self.switch_of(at)?
                .mft_record(group / MFT_BLOCK, position)?,
        );
        Some(u16::from_be_bytes(get(
            block,
            usize::from(group % MFT_BLOCK) << 1,
        )))
    }

    fn drop_at(&mut self, at: usize, traffic: &Traffic, counter: Counter, loss: Loss) -> Loss {
        self.ports
            .get_mut(at)
            .map_or(loss, |port| traffic.drop_at(port, counter, loss))
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The attributes that only a switch has: SwitchInfo and the forwarding tables.

use rrdma_mgmt::fields::{get, put};
use rrdma_mgmt::Storage;
use rrdma_wire::mad::{SmpData, Status};

use super::{Request, INVALID};
use crate::node::{MULTICAST_LIDS, UNICAST_LIDS};
use crate::{Subnet, PKEYS};

const NOT_A_SWITCH: Status = Status::UNSUPPORTED_ATTRIBUTE;

// Offsets in SwitchInfo.
const LINEAR_CAP: usize = 0;
const MULTICAST_CAP: usize = 4;
const LINEAR_TOP: usize = 6;
const DEFAULT_PORTS: usize = 8;
const LIFETIME_AND_STATE_CHANGE: usize = 11;
const ENFORCEMENT_CAP: usize = 14;
const FLAGS: usize = 16;

const STATE_CHANGE: u8 = 0x04;
const ENFORCES_BOTH_WAYS: u8 = 0xc0;
const ENHANCED_PORT_0: u8 = 0x08;

impl<S: Storage> Subnet<S> {
    pub(super) fn switch_info(
        &mut self,
        request: &Request<'_>,
        data: &mut SmpData,
    ) -> Result<(), Status> {
        let is_enhanced = self
            .node_of(request.at)
            .is_some_and(|node| node.is_enhanced);
        let switch = self.switch_of_mut(request.at).ok_or(NOT_A_SWITCH)?;
        let outcome = request.set.map_or(Ok(()), |asked| {
            let top = u16::from_be_bytes(get(asked, LINEAR_TOP));
            switch.top = Some(top).filter(|top| *top < UNICAST_LIDS).ok_or(INVALID)?;
            switch.default_ports = get(asked, DEFAULT_PORTS);
            switch.lifetime = asked[LIFETIME_AND_STATE_CHANGE] >> 3;
            // Writing a one clears it.
            switch.has_changed &= asked[LIFETIME_AND_STATE_CHANGE] & STATE_CHANGE == 0;
            Ok(())
        });
        put(data, LINEAR_CAP, &UNICAST_LIDS.to_be_bytes());
        put(data, MULTICAST_CAP, &MULTICAST_LIDS.to_be_bytes());
        put(data, LINEAR_TOP, &switch.top.to_be_bytes());
        put(data, DEFAULT_PORTS, &switch.default_ports);
        put(data, ENFORCEMENT_CAP, &(PKEYS as u16).to_be_bytes());
        let state_change = if switch.has_changed { STATE_CHANGE } else { 0 };
        data[LIFETIME_AND_STATE_CHANGE] = (switch.lifetime << 3) | state_change;
        data[FLAGS] = ENFORCES_BOTH_WAYS | if is_enhanced { ENHANCED_PORT_0 } else { 0 };
        outcome
    }

    pub(super) fn linear_table(
        &mut self,
        request: &Request<'_>,
        data: &mut SmpData,
    ) -> Result<(), Status> {
        let switch = self.switch_of(request.at).ok_or(NOT_A_SWITCH)?;
        let record = switch.lft_record(request.modifier).ok_or(INVALID)?;
        let outcome = request.store(|asked| self.lft.set(record, &inverted(asked)));
        *data = inverted(self.lft.get(record));
        outcome
    }

    pub(super) fn multicast_table(
        &mut self,
        request: &Request<'_>,
        data: &mut SmpData,
    ) -> Result<(), Status> {
        let switch = self.switch_of(request.at).ok_or(NOT_A_SWITCH)?;
        let (block, position) = (request.modifier & 0x1ff, request.modifier >> 28);
        let record = switch
            .mft_record(block as u16, position as u8)
            .ok_or(INVALID)?;
        let outcome = request.store(|asked| self.mft.set(record, asked));
        *data = *self.mft.get(record);
        outcome
    }
}

fn inverted(block: &SmpData) -> SmpData {
    let mut block = *block;
    block.iter_mut().for_each(|port| *port = !*port);
    block
}

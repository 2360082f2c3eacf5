// SPDX-License-Identifier: GPL-2.0

//! The tables of a port: P_Keys, SL-to-VL mapping and VL arbitration.

use rrdma_mgmt::fields::{get, put};
use rrdma_mgmt::Storage;
use rrdma_wire::mad::{SmpData, Status};

use super::{Request, INVALID};
use crate::{Host, Subnet};

/// The entries of each priority in a VL arbitration table. Each has two bytes.
pub(super) const ARBITRATION_ENTRIES: u8 = 8;
const ARBITRATION_LEN: usize = 2 * ARBITRATION_ENTRIES as usize;

// The first block of each priority, in the modifier.
const LOW_PRIORITY: u32 = 1;
const HIGH_PRIORITY: u32 = 3;

impl<S: Storage> Subnet<S> {
    pub(super) fn pkey_table(
        &mut self,
        request: &Request<'_>,
        data: &mut SmpData,
        host: &mut impl Host,
    ) -> Result<(), Status> {
        let index = self.table_port(request, request.modifier >> 16)?;
        let port = self
            .ports
            .get_mut(index)
            .filter(|_| request.modifier & 0xffff == 0);
        let table = &mut port.ok_or(INVALID)?.pkeys.0;
        let mut has_changed = false;
        if let Some(asked) = request.set {
            for (pkey, entry) in table.iter_mut().zip(asked.chunks_exact(2)) {
                let new = u16::from_be_bytes(get(entry, 0));
                has_changed |= core::mem::replace(pkey, new) != new;
            }
        }
        for (entry, pkey) in data.chunks_exact_mut(2).zip(table) {
            put(entry, 0, &pkey.to_be_bytes());
        }
        if has_changed {
            self.announce(index, false, host);
        }
        Ok(())
    }

    pub(super) fn sl_to_vl_table(
        &mut self,
        request: &Request<'_>,
        data: &mut SmpData,
    ) -> Result<(), Status> {
        let exit = self.table_port(request, request.modifier & 0xff)?;
        // The bits above the two ports would select all ports, which SwitchInfo does not offer.
        let entry = self.table_port(request, request.modifier >> 8)?;
        let column = self.switch_of(entry).map_or(0, |_| self.number(entry));
        let record = self
            .ports
            .get(exit)
            .ok_or(INVALID)?
            .sl_to_vl
            .saturating_add(column.into());
        let outcome = request.store(|asked| self.sl_to_vl.set(record, &get(asked, 0)));
        put(data, 0, self.sl_to_vl.get(record));
        outcome
    }

    /// Packets never wait for a link, so the table is only kept.
    pub(super) fn arbitration_table(
        &mut self,
        request: &Request<'_>,
        data: &mut SmpData,
    ) -> Result<(), Status> {
        let port = self.table_port(request, request.modifier & 0xffff)?;
        let offset = match request.modifier >> 16 {
            LOW_PRIORITY => 0,
            HIGH_PRIORITY => ARBITRATION_LEN,
            _ => return Err(INVALID),
        };
        let outcome = request.store(|asked| {
            let mut both = *self.arbitration.get(port);
            put(&mut both, offset, &get::<ARBITRATION_LEN>(asked, 0));
            self.arbitration.set(port, &both)
        });
        put(
            data,
            0,
            &get::<ARBITRATION_LEN>(self.arbitration.get(port), offset),
        );
        outcome
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The GID table of a RoCE port: the addresses of its network device.

use kernel::prelude::*;
use rrdma_abstractions::net::InterfaceName;
use rrdma_wire::Gid;

/// The number of slots. The verbs name one by 8 bits, and the last value stands for none.
pub const GID_TABLE_LEN: usize = 255;

/// An address and, on RoCE, the interface that has it: the port's own, or one stacked on it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct GidEntry {
    /// The address.
    pub gid: Gid,
    /// The interface's index.
    pub interface: u32,
    /// The interface's name.
    pub name: InterfaceName,
}

impl GidEntry {
    fn is_same_address(&self, other: &Self) -> bool {
        (self.gid, self.interface) == (other.gid, other.interface)
    }
}

pub(super) struct GidTable {
    slots: KVec<Option<GidEntry>>,
    /// The slots from here on are empty. Each new address and QP searches the others.
    end: usize,
}

impl GidTable {
    pub(super) fn new() -> Result<Self> {
        let slots = KVec::from_elem(None, GID_TABLE_LEN, GFP_KERNEL)?;
        Ok(Self { slots, end: 0 })
    }

    pub(super) fn get(&self, index: usize) -> Result<GidEntry> {
        self.slots.get(index).ok_or(EINVAL)?.ok_or(ENODATA)
    }

    /// Slot 0 comes last, since it may only be standing in for a link-local address.
    pub(super) fn find(&self, gid: &Gid) -> Option<u8> {
        let is_it = |slot: &Option<GidEntry>| slot.is_some_and(|entry| entry.gid == *gid);
        self.slots
            .get(..self.end)?
            .iter()
            .rposition(is_it)?
            .try_into()
            .ok()
    }

    /// Slot 0 comes last, because what it repeats from another slot can change.
    pub(super) fn find_entry(&self, wanted: impl Fn(&GidEntry) -> bool) -> Option<(u8, GidEntry)> {
        Iterator::chain(1..self.end as u8, [0]).find_map(|index| {
            let entry = self.get(index.into()).ok().filter(&wanted)?;
            Some((index, entry))
        })
    }

    /// Makes the table hold `addresses`, as far as they fit. Returns whether it changed.
    ///
    /// An address keeps its slot. Slot 0, which programs use by default, is for the link-local
    /// address of the port's own `interface`. That leaves slot 1 to the first IPv4 address, where
    /// users of the C stack expect it. Without a link-local address slot 0 repeats another, unless
    /// one is on its way: a program must not pick a slot that is about to change.
    pub(super) fn update(
        &mut self,
        interface: u32,
        addresses: &[GidEntry],
        awaits_link_local: bool,
    ) -> bool {
        let Some((first, rest)) = self.slots.split_first_mut() else {
            return false;
        };
        let current = |old: &GidEntry| {
            addresses
                .iter()
                .find(|new| new.is_same_address(old))
                .copied()
        };
        let is_default =
            |entry: &GidEntry| entry.interface == interface && entry.gid.is_link_local();
        let default = (first.as_ref().and_then(current).filter(is_default))
            .or_else(|| addresses.iter().copied().find(is_default));

        let mut changed = false;
        let mut set = |slot: &mut Option<GidEntry>, entry| {
            changed |= core::mem::replace(slot, entry) != entry;
        };
        for slot in rest.iter_mut() {
            set(slot, slot.as_ref().and_then(current));
        }
        for &entry in addresses.iter().filter(|&&entry| Some(entry) != default) {
            if !rest.contains(&Some(entry)) {
                if let Some(slot) = rest.iter_mut().find(|slot| slot.is_none()) {
                    set(slot, Some(entry));
                }
            }
        }
        let stand_in = rest.iter().find_map(|slot| *slot);
        set(first, default.or(stand_in.filter(|_| !awaits_link_local)));
        let last = self.slots.iter().rposition(Option::is_some);
        self.end = last.map_or(0, |last| last.saturating_add(1));
        changed
    }
}

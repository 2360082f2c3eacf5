// SPDX-License-Identifier: GPL-2.0

//! P_Key tables, and which packets they admit.

/// The length of a P_Key table: one block.
pub const PKEYS: usize = 32;

/// Full membership of the default partition.
pub(crate) const DEFAULT_PKEY: u16 = 0xffff;

const FULL_MEMBER: u16 = 0x8000;

pub(crate) struct PKeyTable(pub(crate) [u16; PKEYS]);

impl PKeyTable {
    pub(crate) fn new() -> Self {
        Self(core::array::from_fn(|index| {
            if index == 0 {
                DEFAULT_PKEY
            } else {
                0
            }
        }))
    }

    /// Returns the best entry by which a port with this table receives `pkey`. Two limited members
    /// do not match.
    pub(crate) fn receives(&self, pkey: u16) -> Option<u16> {
        self.of_partition(pkey)
            .max()
            .filter(|entry| (entry | pkey) & FULL_MEMBER != 0)
    }

    /// Returns whether a port with this table could have sent `pkey` without claiming too much.
    pub(crate) fn sends(&self, pkey: u16) -> bool {
        self.of_partition(pkey).any(|entry| entry >= pkey)
    }

    fn of_partition(&self, pkey: u16) -> impl Iterator<Item = u16> + '_ {
        let partition = pkey & !FULL_MEMBER;
        let entries = self.0.iter().copied();
        entries.filter(move |entry| partition != 0 && entry & !FULL_MEMBER == partition)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Tables that take memory only where they have been written.

use rrdma_mgmt::{Buffer, List, NoMemory, Storage};

/// The size of each allocation.
const PAGE: usize = 4096;

/// An array of records of `N` bytes, which start as zeros.
pub(crate) struct Sparse<S: Storage, const N: usize> {
    pages: S::List<S::Buffer>,
    len: usize,
}

impl<S: Storage, const N: usize> Sparse<S, N> {
    pub(crate) fn new() -> Self {
        const { assert!(N.is_power_of_two() && N <= PAGE) };
        Self {
            pages: Default::default(),
            len: 0,
        }
    }

    /// Adds records, and returns the index of the first.
    pub(crate) fn extend(&mut self, records: usize) -> Result<usize, NoMemory> {
        let len = self.len.saturating_add(records);
        while self.pages.len() < len.saturating_mul(N).div_ceil(PAGE) {
            self.pages.push(Default::default())?;
        }
        Ok(core::mem::replace(&mut self.len, len))
    }

    pub(crate) fn get(&self, index: usize) -> &[u8; N] {
        let at = index.saturating_mul(N);
        let rest = self
            .pages
            .get(at / PAGE)
            .and_then(|page| page.get(at % PAGE..));
        rest.and_then(<[u8]>::first_chunk).unwrap_or(&[0; N])
    }

    pub(crate) fn set(&mut self, index: usize, record: &[u8; N]) -> Result<(), NoMemory> {
        if self.get(index) == record {
            return Ok(());
        }
        let at = index.saturating_mul(N);
        let page = self.pages.get_mut(at / PAGE).ok_or(NoMemory)?;
        if page.is_empty() {
            page.grow_to(PAGE)?;
        }
        let place = page.get_mut(at % PAGE..).and_then(<[u8]>::first_chunk_mut);
        *place.ok_or(NoMemory)? = *record;
        Ok(())
    }
}

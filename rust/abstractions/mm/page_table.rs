// SPDX-License-Identifier: GPL-2.0

//! Pages that come and go, in a table whose size follows those that are present.

use core::{ops::Range, ptr};
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
};
use rrdma_sys as sys;

/// With its links, a leaf of this many pages just fits an allocation of 1 KiB.
const LEAF_PAGES: usize = 120;

/// How many leaves are emptied under one hold of the table's lock.
const LEAVES_PER_STEP: usize = 32;

/// Marks an element of a leaf. It is not part of the page's address.
const READ_ONLY: usize = 1;

/// Pages that are absent are null.
type Leaf = [*mut sys::page; LEAF_PAGES];

/// Memory for a leaf, which cannot be allocated under the table's lock.
pub(super) struct Spare(RBTreeNodeReservation<usize, Leaf>);

impl Spare {
    pub(super) fn new() -> Result<Self> {
        RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT).map(Self)
    }
}

/// Pages by their index. It holds no references to them.
pub(super) struct PageTable(RBTree<usize, Leaf>);

// SAFETY: Pages belong to no thread.
unsafe impl Send for PageTable {}

impl PageTable {
    pub(super) fn new() -> Self {
        Self(RBTree::new())
    }

    /// How many pages from `index` on share its leaf.
    pub(super) fn rest_of_leaf(index: usize) -> usize {
        LEAF_PAGES.wrapping_sub(index % LEAF_PAGES)
    }

    pub(super) fn has_leaf(&self, index: usize) -> bool {
        self.0.get(&(index / LEAF_PAGES)).is_some()
    }

    fn element(&self, index: usize) -> Option<*mut sys::page> {
        let page = *self.0.get(&(index / LEAF_PAGES))?.get(index % LEAF_PAGES)?;
        (!page.is_null()).then_some(page)
    }

    pub(super) fn get(&self, index: usize) -> Option<*mut sys::page> {
        Some(self.element(index)?.map_addr(|page| page & !READ_ONLY))
    }

    /// Whether all of these are present, for this kind of access.
    pub(super) fn has(&self, mut part: Range<usize>, writes: bool) -> bool {
        let serves = |page: *mut sys::page| !writes || page.addr() & READ_ONLY == 0;
        part.all(|index| self.element(index).is_some_and(serves))
    }

    /// Enters pages of one leaf, from index `first` on. It takes a spare if that leaf is missing.
    pub(super) fn record(
        &mut self,
        first: usize,
        pages: &[*mut sys::page],
        writable: bool,
        spare: Option<Spare>,
    ) -> Option<()> {
        let number = first / LEAF_PAGES;
        if !self.has_leaf(first) {
            (self.0).insert(spare?.0.into_node(number, [ptr::null_mut(); LEAF_PAGES]));
        }
        let mark = if writable { 0 } else { READ_ONLY };
        let slots = self.0.get_mut(&number)?.iter_mut().skip(first % LEAF_PAGES);
        // One that is there already is the same page, and may be known to be writable.
        for (slot, page) in (slots.zip(pages)).filter(|(slot, _)| writable || slot.is_null()) {
            *slot = page.map_addr(|page| page | mark);
        }
        Some(())
    }

    /// Takes out the first pages of a range, and returns what is left of that, if anything.
    pub(super) fn forget(&mut self, mut part: Range<usize>) -> Option<Range<usize>> {
        for _ in 0..LEAVES_PER_STEP {
            let mut cursor = self.0.cursor_lower_bound_mut(&(part.start / LEAF_PAGES))?;
            let (number, leaf) = cursor.current_mut();
            let first = number.wrapping_mul(LEAF_PAGES);
            let end = part.end.checked_sub(first)?.min(LEAF_PAGES);
            (leaf.get_mut(part.start.saturating_sub(first)..end)?).fill(ptr::null_mut());
            if leaf.iter().all(|page| page.is_null()) {
                cursor.remove_current();
            }
            part.start = first.wrapping_add(LEAF_PAGES);
            (!part.is_empty()).then_some(())?;
        }
        Some(part)
    }
}

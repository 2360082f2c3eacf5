// SPDX-License-Identifier: GPL-2.0

//! All memory, by its address in the kernel's direct map.

use super::pages::{Extent, List, Pages};

/// The right to read and write any page, as a device has that is given DMA addresses.
///
/// Nothing keeps such a page in place. So only code that can vouch for each address can make one.
pub struct DirectMap(());

impl DirectMap {
    /// # Safety
    ///
    /// Whatever is accessed through it must be memory that the caller may access in that way, and
    /// that no Rust reference points to meanwhile.
    pub unsafe fn new() -> Self {
        Self(())
    }

    /// Gives access. An offset is an address; one outside the direct map gives `EFAULT`.
    #[inline]
    pub fn pages(&self) -> Pages<'_> {
        // SAFETY: The maker of `self` vouches for each page that is accessed.
        unsafe { Pages::new(List::Direct, Extent::EVERYTHING) }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! A payload that lies in several packets.

use crate::link_layer::Segment;
use core::ops::Range;
use kernel::prelude::*;
use rrdma_abstractions::mm::Pages;

/// The bytes of its links, one after the other, without the header of each.
pub(super) struct Chain<'a> {
    links: &'a [&'a [u8]],
    header_len: usize,
    size: usize,
}

impl<'a> Chain<'a> {
    #[inline]
    pub(super) fn new(links: &'a [&'a [u8]], header_len: usize) -> Self {
        let lens = links
            .iter()
            .map(|link| link.len().saturating_sub(header_len));
        Self {
            links,
            header_len,
            size: lens.fold(0, usize::wrapping_add),
        }
    }

    /// Gives `take` the parts of a range in order, each with its offset in the range.
    #[inline]
    fn for_each(
        &self,
        bytes: Range<usize>,
        mut take: impl FnMut(usize, &[u8]) -> Result,
    ) -> Result {
        let (mut skip, mut done, mut links) = (bytes.start, 0, self.links.iter());
        while done < bytes.len() {
            let link = (links.next().and_then(|link| link.get(self.header_len..))).ok_or(EFAULT)?;
            if let Some(part) = link.get(skip..) {
                let part = part.get(..bytes.len().wrapping_sub(done)).unwrap_or(part);
                take(done, part)?;
                done = done.wrapping_add(part.len());
            }
            skip = skip.saturating_sub(link.len());
        }
        Ok(())
    }
}

impl Segment for Chain<'_> {
    #[inline]
    fn size(&self) -> usize {
        self.size
    }

    fn read(&self, offset: usize, to: &mut [u8]) -> Result {
        self.for_each(offset..offset.saturating_add(to.len()), |done, part| {
            let room = to.get_mut(done..done.wrapping_add(part.len()));
            room.map(|room| room.copy_from_slice(part)).ok_or(EFAULT)
        })
    }

    #[inline]
    fn copy_to(&self, bytes: Range<usize>, pages: &Pages<'_>, at: usize) -> Result {
        let len = bytes.len();
        self.for_each(bytes, |done, part| {
            match done.wrapping_add(part.len()) == len {
                true => pages.write(at.wrapping_add(done), part),
                false => pages.write_unordered(at.wrapping_add(done), part),
            }
        })
    }
}

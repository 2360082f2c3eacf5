// SPDX-License-Identifier: GPL-2.0

//! Outgoing UDP datagrams, gathered for segmentation offload.

use super::{skb::SkBuff, Datagrams, PagePool};
use core::{ptr::NonNull, slice};
use kernel::prelude::*;
use rrdma_sys as sys;

/// Room for the link layer, IPv6 and UDP headers.
pub(super) const HEADROOM: usize = sys::LL_MAX_HEADER as usize + 64;
/// With all headers, a batch stays below the 64 KiB that devices take whole.
const MAX_BYTES: usize = 65_000;
/// The most that the UDP stack itself puts into a batch.
const MAX_DATAGRAMS: u16 = 128;

/// Datagrams that can travel as one skb: all of one size, but for a shorter last one.
///
/// # Invariants
///
/// The skb is ours alone, has `HEADROOM` free, and holds exactly the `count` payloads, each
/// contiguous.
pub struct Batch {
    pub(super) skb: SkBuff,
    pub(super) size: usize,
    count: u16,
}

impl Batch {
    /// Up to this size, a first datagram is best put next to its headers, by [`Batch::in_head`].
    pub const SMALL: usize = 512;

    /// Starts a batch with a datagram of `len` bytes, all of which `fill` must write.
    ///
    /// `None` if there is no memory.
    #[inline]
    pub fn new<E>(
        pool: &mut PagePool,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Option<Self>, E> {
        // With no large page to be had, a buffer for just this datagram may still be.
        let Some((chunk, offset, bytes)) = pool.take(len) else {
            return Self::in_head(len, fill);
        };
        let Some(mut this) = Self::allocate(len, 0) else {
            return Ok(None);
        };
        fill(bytes)?;
        this.attach(chunk.page, offset, len);
        Ok(Some(this))
    }

    /// As [`Batch::new`], but the datagram is in the skb's own buffer.
    #[inline]
    pub fn in_head<E>(
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Option<Self>, E> {
        let Some(this) = Self::allocate(len, len) else {
            return Ok(None);
        };
        // SAFETY: The skb has that much tail room, which is initialised before it is lent.
        fill(unsafe {
            let bytes = sys::skb_put(this.skb.as_ptr(), len as c_uint).cast::<u8>();
            bytes.write_bytes(0, len);
            slice::from_raw_parts_mut(bytes, len)
        })?;
        Ok(Some(this))
    }

    #[inline]
    fn allocate(size: usize, inline: usize) -> Option<Self> {
        if size == 0 || size > MAX_BYTES {
            return None;
        }
        let room = HEADROOM.wrapping_add(inline) as c_uint;
        // SAFETY: Only allocates.
        let skb = unsafe { sys::alloc_skb(room, sys::GFP_ATOMIC | sys::__GFP_NOWARN) };
        let skb = NonNull::new(skb)?;
        // SAFETY: The skb is empty, and has that much room.
        unsafe { sys::skb_reserve(skb.as_ptr(), HEADROOM as c_int) };
        let (skb, count) = (SkBuff(skb), 1);
        Some(Self { skb, size, count })
    }

    /// Whether a datagram of `len` bytes can follow.
    #[inline]
    pub fn accepts(&self, len: usize) -> bool {
        let bytes = self.bytes();
        (1..=self.size).contains(&len)
            && bytes == self.size.wrapping_mul(self.count.into())
            && bytes.wrapping_add(len) <= MAX_BYTES
            && self.count < MAX_DATAGRAMS
            && u32::from(self.fragments()) < sys::CONFIG_MAX_SKB_FRAGS
    }

    /// Adds a datagram as [`Batch::new`] does. `false` if it cannot follow, or there is no memory.
    #[inline]
    pub fn push<E>(
        &mut self,
        pool: &mut PagePool,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<bool, E> {
        let Some((chunk, offset, bytes)) = self.accepts(len).then(|| pool.take(len)).flatten()
        else {
            return Ok(false);
        };
        fill(bytes)?;
        self.attach(chunk.page, offset, len);
        self.count = self.count.wrapping_add(1);
        Ok(true)
    }

    /// Appends bytes from [`PagePool::take`]. A fragment must be free.
    #[inline]
    fn attach(&mut self, page: NonNull<sys::page>, offset: usize, len: usize) {
        let (skb, page) = (self.skb.as_ptr(), page.as_ptr());
        let (next, offset) = (c_int::from(self.fragments()), offset as c_int);
        // SAFETY: The skb is ours, and the bytes are within a live page that the pool will not
        // write to while the skb has its reference.
        unsafe {
            if sys::skb_can_coalesce(skb, next, page, offset) {
                sys::skb_coalesce_rx_frag(skb, next.wrapping_sub(1), len as c_int, len as c_uint);
            } else {
                sys::get_page(page);
                sys::skb_add_rx_frag(skb, next, page, offset, len as c_int);
            }
        }
    }

    #[inline]
    fn fragments(&self) -> u8 {
        // SAFETY: The skb is ours.
        unsafe { (*sys::skb_shinfo(self.skb.as_ptr())).nr_frags }
    }

    /// How many datagrams it holds.
    #[inline]
    pub fn count(&self) -> u16 {
        self.count
    }

    /// The length of all their payloads.
    #[inline]
    pub fn bytes(&self) -> usize {
        // SAFETY: The skb is ours.
        unsafe { (*self.skb.as_ptr()).len as usize }
    }

    /// Reads the datagrams back.
    #[inline]
    pub fn datagrams(&self) -> impl Iterator<Item = &[u8]> {
        // SAFETY: The skb is ours, and borrowed for as long as the result.
        unsafe { Datagrams::new(self.skb.as_ptr(), 0, self.size) }
            .into_iter()
            .flatten()
    }
}

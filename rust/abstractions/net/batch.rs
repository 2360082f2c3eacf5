// SPDX-License-Identifier: GPL-2.0

//! Outgoing UDP datagrams, gathered for segmentation offload.

use super::{skb::SkBuff, Datagrams, PagePool};
use core::ptr::NonNull;
use kernel::{page::PAGE_SIZE, prelude::*};
use rrdma_sys as sys;

/// Room for the link layer, IPv6 and UDP headers.
pub(super) const HEADROOM: usize = sys::LL_MAX_HEADER as usize + 64;
/// With all headers, a batch stays below the 64 KiB that devices take whole.
const MAX_BYTES: usize = 65_000;
/// The most that the UDP stack itself puts into a batch.
const MAX_DATAGRAMS: u16 = 128;

/// More than usual, since the stack puts a tunnel's headers in front of a list's members without
/// looking at their room.
const MEMBER_HEADROOM: usize = HEADROOM + 64;

/// How the datagrams of a [`Batch`] are put together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// As one payload, which the stack or the device cuts up. Each datagram gets a UDP checksum.
    Joined,
    /// As a list of skbs, each with its own headers and so with no checksum. That costs more, and
    /// suits only a route that [keeps headers](super::Route::keeps_headers).
    Listed,
}

/// Datagrams that can travel as one skb: all of one size, but for a shorter last one.
///
/// # Invariants
///
/// The skb is ours alone, has `HEADROOM` free, and holds exactly the `count` payloads.
/// Those of a list's members are in skbs that have `MEMBER_HEADROOM` free, and `last` is the last.
pub struct Batch {
    pub(super) skb: SkBuff,
    pub(super) size: usize,
    pub(super) count: u16,
    pub(super) last: Option<NonNull<sys::sk_buff>>,
    /// Whether it gets a UDP checksum even if it has one datagram.
    pub(super) is_checksummed: bool,
    /// Whether the members of a list are to have no fragments.
    pub(super) is_linear: bool,
}

// SAFETY: `last` is owned through `skb`.
unsafe impl Send for Batch {}

impl Batch {
    /// Up to this size, a first datagram is best put next to its headers, by [`Batch::in_head`].
    pub const SMALL: usize = 512;

    /// Up to this size, a device that must copy a datagram into one buffer needs only a page.
    pub const WITHIN_A_PAGE: usize = PAGE_SIZE - 1024;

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
        let Some(mut this) = Self::start(len, || SkBuff::new(HEADROOM, 0)) else {
            return Ok(None);
        };
        fill(bytes)?;
        // SAFETY: A fragment is free, and the pool leaves the bytes alone while the skb has its page.
        unsafe { this.skb.attach(chunk.page.as_ptr(), offset, len) };
        Ok(Some(this))
    }

    /// As [`Batch::new`], but the datagram is in the skb's own buffer.
    #[inline]
    pub fn in_head<E>(
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Option<Self>, E> {
        let Some(mut this) = Self::start(len, || SkBuff::new(HEADROOM, len)) else {
            return Ok(None);
        };
        // SAFETY: The skb is new, and has that much room.
        fill(unsafe { this.skb.put(len) })?;
        Ok(Some(this))
    }

    /// As [`Batch::new`], for a route that [copies fragments](super::Route::copies_fragments). The
    /// datagram has none, nor have those that are listed after it.
    #[inline(never)]
    pub fn linear<E>(
        pool: &mut PagePool,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Option<Self>, E> {
        let skb = || SkBuff::in_pool(pool, HEADROOM, len).or_else(|| SkBuff::new(HEADROOM, len));
        let Some(mut this) = Self::start(len, skb) else {
            return Ok(None);
        };
        this.is_linear = true;
        // SAFETY: The skb is new, and has that much room.
        fill(unsafe { this.skb.put(len) })?;
        Ok(Some(this))
    }

    #[inline]
    fn start(size: usize, skb: impl FnOnce() -> Option<SkBuff>) -> Option<Self> {
        if size == 0 || size > MAX_BYTES {
            return None;
        }
        Some(Self {
            skb: skb()?,
            size,
            count: 1,
            last: None,
            is_checksummed: false,
            is_linear: false,
        })
    }

    /// Whether a datagram of `len` bytes can follow.
    #[inline]
    pub fn accepts(&self, len: usize) -> bool {
        let bytes = self.bytes();
        (1..=self.size).contains(&len)
            && bytes == self.size.wrapping_mul(self.count.into())
            && bytes.wrapping_add(len) <= MAX_BYTES
            && self.count < MAX_DATAGRAMS
            && self.skb.free_fragments() != 0
    }

    /// Adds a datagram as [`Batch::new`] does. `false` if it cannot follow, or there is no memory.
    /// The second datagram decides the form.
    #[inline]
    pub fn push<E>(
        &mut self,
        form: Form,
        pool: &mut PagePool,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<bool, E> {
        if !self.accepts(len) {
            return Ok(false);
        }
        let is_listed = self.last.is_some() || (self.count == 1 && form == Form::Listed);
        if is_listed && self.is_linear {
            return self.push_linear(pool, len, fill);
        }
        let Some((chunk, offset, bytes)) = pool.take(len) else {
            return Ok(false);
        };
        fill(bytes)?;
        if is_listed {
            let Some(mut member) = SkBuff::new(MEMBER_HEADROOM, 0) else {
                return Ok(false);
            };
            // SAFETY: A fragment is free, and the pool leaves the bytes alone while the skb has its page.
            unsafe { member.attach(chunk.page.as_ptr(), offset, len) };
            self.enlist(member);
        } else {
            // SAFETY: A fragment is free, and the pool leaves the bytes alone while the skb has its page.
            unsafe { self.skb.attach(chunk.page.as_ptr(), offset, len) };
        }
        self.count = self.count.wrapping_add(1);
        Ok(true)
    }

    #[inline(never)]
    fn push_linear<E>(
        &mut self,
        pool: &mut PagePool,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<bool, E> {
        let Some(mut member) = SkBuff::in_pool(pool, MEMBER_HEADROOM, len) else {
            return Ok(false);
        };
        // SAFETY: The skb is new, and has that much room.
        fill(unsafe { member.put(len) })?;
        self.enlist(member);
        self.count = self.count.wrapping_add(1);
        Ok(true)
    }

    fn enlist(&mut self, member: SkBuff) {
        let (head, member) = (self.skb.as_ptr(), member.into_raw());
        // SAFETY: All these skbs are ours alone. The head takes over the reference to the member.
        unsafe {
            match self.last {
                None => (*sys::skb_shinfo(head)).frag_list = member,
                Some(last) => sys::skb_set_next(last.as_ptr(), member),
            }
            (*head).len = (*head).len.wrapping_add((*member).len);
            (*head).data_len = (*head).data_len.wrapping_add((*member).len);
            (*head).truesize = (*head).truesize.wrapping_add((*member).truesize);
        }
        self.last = NonNull::new(member);
    }

    /// Has even a single datagram get a UDP checksum. GRO holds those back that have one, and would
    /// let one without overtake them.
    #[inline]
    pub fn ask_for_checksum(&mut self) {
        self.is_checksummed = true;
    }

    /// Whether it has several datagrams, as [`Form::Joined`].
    #[inline]
    pub fn is_joined(&self) -> bool {
        self.count > 1 && self.last.is_none()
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

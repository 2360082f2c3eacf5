// SPDX-License-Identifier: GPL-2.0

//! Large segments: UDP payloads of up to 64 KiB that count only if they arrive as they were sent,
//! in this same kernel.
//!
//! To the stack a segment is a batch, so it passes every hook, qdisc and tap as one does. Anything
//! on the way may cut it up. No piece then has a length that is a multiple of four, which every
//! RoCE packet has. So a piece is never taken for one, although its bytes are the sender's choice.

use super::{batch::HEADROOM, pool::Chunk, skb::SkBuff, Batch, PagePool};
use crate::mm::Pages;
use core::{marker::PhantomData, num::NonZeroUsize, ops::Range, ptr};
use kernel::{page::PAGE_SIZE, prelude::*};
use rrdma_sys as sys;

/// With all headers, a segment stays below the 64 KiB that devices take whole.
const MAX_BYTES: usize = 65_000;

/// The most that is copied into one fragment. More would waste the ends of the pool's pages.
const COPY_STEP: usize = 16 << 10;

/// Returns what marks an skb as a batch of ours that has not been rebuilt.
///
/// It goes into `tskey`, which no packet from a wire has, and no socket sets without `tx_flags`.
/// Segmentation hands that on to the first piece, and GRO may put the pieces together again. So it
/// depends on where the skb's head is.
#[inline]
fn seal_of(shared: *mut sys::skb_shared_info) -> u32 {
    (shared.addr() >> 5) as u32 | 1
}

/// Seals a batch.
///
/// # Safety
///
/// The skb must be ours alone.
#[inline]
pub(super) unsafe fn seal(skb: *mut sys::sk_buff) {
    // SAFETY: By the caller's guarantee.
    unsafe {
        let shared = sys::skb_shinfo(skb);
        (*shared).tskey = seal_of(shared);
    }
}

/// Returns whether an skb is a sealed batch, unless it is no batch nor the first piece of one.
///
/// # Safety
///
/// The skb must be valid.
#[inline]
pub(super) unsafe fn is_whole(skb: *mut sys::sk_buff) -> Option<bool> {
    // SAFETY: By the caller's guarantee. Clones leave these fields alone.
    unsafe {
        let shared = sys::skb_shinfo(skb);
        let (key, is_batch) = ((*shared).tskey, (*shared).gso_size != 0);
        (is_batch || key != 0)
            .then(|| is_batch && key == seal_of(shared) && (*shared).tx_flags == 0)
    }
}

/// A large segment that is being built: a head, a count of filler bytes, those, and a payload.
///
/// # Invariants
///
/// The skb is ours alone, and has `HEADROOM` free and no fragment.
pub struct SegmentBuilder {
    skb: SkBuff,
    /// Of the payload.
    len: usize,
    piece: NonZeroUsize,
}

impl SegmentBuilder {
    /// Starts one that is to have `len` bytes of payload. If it is cut up, each piece has at most
    /// `piece` bytes. `None` if there is no memory, or it is too long or no longer than that.
    #[inline]
    pub fn new<const N: usize>(head: &[u8; N], len: usize, piece: usize) -> Option<Self> {
        let (piece, total) = (
            piece.checked_sub(1)? | NonZeroUsize::MIN,
            len.checked_add(N)?.checked_add(1)?,
        );
        (piece.get() < total && total < MAX_BYTES).then_some(())?;
        let last = total % piece;
        let filler = u8::from(last != 0 && last % 4 == 0);
        let skb = SkBuff::new(HEADROOM, N.wrapping_add(2))?;
        let inline = N.wrapping_add(1).wrapping_add(filler.into());
        // SAFETY: The skb has room for the head and two more bytes.
        unsafe {
            let start = sys::skb_put(skb.as_ptr(), inline as c_uint).cast::<u8>();
            ptr::copy_nonoverlapping(head.as_ptr(), start, N);
            start.add(N).cast::<[u8; 2]>().write([filler, 0]);
        }
        Some(Self { skb, len, piece })
    }

    /// Ends it with the very pages that hold its payload, from `offset` on. It keeps them alive.
    #[inline]
    pub fn lend(mut self, pages: &Pages<'_>, offset: usize) -> Result<Batch> {
        // The payload may start at the very end of a page.
        if self.len.div_ceil(PAGE_SIZE) >= self.skb.free_fragments() {
            return Err(EMSGSIZE);
        }
        // SAFETY: The skb is ours alone.
        unsafe { sys::skb_set_shared_frag(self.skb.as_ptr()) };
        // SAFETY: The skb is marked, and has a fragment for each page. Those are pinned.
        pages.lend(offset, self.len, |page, at, len| unsafe {
            self.skb.attach(page, at, len)
        })?;
        Ok(self.finish())
    }

    /// Ends it with a copy. `fill` must write all the bytes that it is given, which are those from
    /// an offset on. `None` if there is no memory.
    #[inline]
    pub fn copy<E>(
        mut self,
        pool: &mut PagePool,
        mut fill: impl FnMut(usize, &mut [u8]) -> Result<(), E>,
    ) -> Result<Option<Batch>, E> {
        // Each fragment but the last has a whole step or a whole page.
        kernel::static_assert!(MAX_BYTES.div_ceil(COPY_STEP) <= sys::CONFIG_MAX_SKB_FRAGS as usize);
        kernel::static_assert!(MAX_BYTES.div_ceil(PAGE_SIZE) <= sys::CONFIG_MAX_SKB_FRAGS as usize);
        for done in (0..self.len).step_by(COPY_STEP) {
            let len = self.len.wrapping_sub(done).min(COPY_STEP);
            let Some((chunk, offset, bytes)) = pool.take(len) else {
                return self.copy_into_pages(done, fill);
            };
            fill(done, bytes)?;
            // SAFETY: A fragment is free, and the pool leaves the bytes alone while the skb has
            // its page.
            unsafe { self.skb.attach(chunk.page.as_ptr(), offset, len) };
        }
        Ok(Some(self.finish()))
    }

    /// Copies the payload from `start` on into single pages. Writeback must not wait for a large one.
    #[cold]
    fn copy_into_pages<E>(
        mut self,
        start: usize,
        mut fill: impl FnMut(usize, &mut [u8]) -> Result<(), E>,
    ) -> Result<Option<Batch>, E> {
        for done in (start..self.len).step_by(PAGE_SIZE) {
            let len = self.len.wrapping_sub(done).min(PAGE_SIZE);
            let Some(chunk) = Chunk::<PAGE_SIZE>::filled(len, |bytes| fill(done, bytes))? else {
                return Ok(None);
            };
            // SAFETY: A fragment is free, and only the skb keeps the page.
            unsafe { self.skb.attach(chunk.page.as_ptr(), 0, len) };
        }
        Ok(Some(self.finish()))
    }

    #[inline]
    fn finish(self) -> Batch {
        let mut batch = Batch {
            skb: self.skb,
            size: self.piece.get(),
            count: 0,
            last: None,
            is_checksummed: true,
            is_linear: false,
        };
        batch.count = batch.bytes().div_ceil(self.piece.get()) as u16;
        batch
    }
}

/// A large segment that has arrived. Its sender may still be changing the payload.
///
/// # Invariants
///
/// The skb is valid during `'a`, and has `bytes`.
pub struct Segment<'a> {
    skb: *mut sys::sk_buff,
    bytes: Range<usize>,
    _skb: PhantomData<&'a sys::sk_buff>,
}

impl Segment<'_> {
    /// Views what follows the first `skip` bytes, if the skb is a segment.
    ///
    /// # Safety
    ///
    /// The skb must be valid, and left alone, for as long as the result.
    #[inline]
    pub(super) unsafe fn new(skb: *mut sys::sk_buff, skip: usize) -> Option<Self> {
        // SAFETY: By the caller's guarantee.
        let (piece, len) = unsafe { ((*sys::skb_shinfo(skb)).gso_size, (*skb).len as usize) };
        (piece % 2 == 1).then_some(())?;
        // SAFETY: As above.
        let is_segment = unsafe { is_whole(skb)? && sys::skb_frags_readable(skb) };
        (is_segment && skip <= len).then_some(Self {
            skb,
            bytes: skip..len,
            _skb: PhantomData,
        })
    }

    /// Takes off its head, which leaves the payload.
    #[inline]
    pub fn take_head<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (mut head, mut filler) = ([0; N], [0]);
        self.read(0, &mut head)
            .and(self.read(N, &mut filler))
            .ok()?;
        let [filler] = filler;
        self.bytes.start = self
            .place(N.wrapping_add(1).wrapping_add(filler.into()), 0)
            .ok()?;
        Some(head)
    }

    /// How many bytes it has.
    #[inline]
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Checks a range of its bytes, and returns where that starts in the skb.
    #[inline]
    fn place(&self, offset: usize, len: usize) -> Result<usize> {
        let fits = offset
            .checked_add(len)
            .is_some_and(|end| end <= self.size());
        fits.then(|| self.bytes.start.wrapping_add(offset))
            .ok_or(EFAULT)
    }

    /// Copies bytes from `offset` on.
    #[inline]
    pub fn read(&self, offset: usize, to: &mut [u8]) -> Result {
        let start = self.place(offset, to.len())? as c_int;
        // SAFETY: The skb has those bytes, and `to` has room for them.
        unsafe { sys::skb_copy_bits(self.skb, start, to.as_mut_ptr().cast(), to.len() as c_int) };
        Ok(())
    }

    /// Copies some of its bytes to `at`, as [`Pages::write`] would.
    #[inline]
    pub fn copy_to(&self, bytes: Range<usize>, pages: &Pages<'_>, at: usize) -> Result {
        let start = self.place(bytes.start, bytes.len())?;
        pages.write_with(at, bytes.len(), |page, at, part| {
            let from = start.wrapping_add(part.start) as c_int;
            // SAFETY: The skb has those bytes. The page may be written, has room for them, and is
            // not in highmem.
            unsafe {
                let to = sys::page_address(page).byte_add(at);
                sys::skb_copy_bits(self.skb, from, to, part.len() as c_int);
            }
        })
    }
}

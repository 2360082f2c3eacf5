// SPDX-License-Identifier: GPL-2.0

//! Packet buffers, and reading datagrams from them in place.

use super::{pool::CACHE_LINE, PagePool};
use core::{marker::PhantomData, num::NonZeroUsize, ptr::NonNull, slice};
use kernel::prelude::*;
use rrdma_sys as sys;

pub(super) const UDP_HEADER: usize = 8;

// Fragments are read through the direct map.
kernel::static_assert!(!cfg!(CONFIG_HIGHMEM));

/// # Invariants
///
/// Owns a reference to the skb.
pub(super) struct SkBuff(pub(super) NonNull<sys::sk_buff>);

// SAFETY: An skb that we own can be used from any thread.
unsafe impl Send for SkBuff {}

impl SkBuff {
    /// Allocates an empty one, with room before its data and for `inline` bytes of that.
    #[inline]
    pub(super) fn new(headroom: usize, inline: usize) -> Option<Self> {
        let room = headroom.checked_add(inline)?.try_into().ok()?;
        // SAFETY: Only allocates.
        let skb = unsafe { sys::alloc_skb(room, sys::GFP_ATOMIC | sys::__GFP_NOWARN) };
        let skb = NonNull::new(skb)?;
        // SAFETY: The skb is empty, and has that much room.
        unsafe { sys::skb_reserve(skb.as_ptr(), headroom as c_int) };
        Some(Self(skb))
    }

    /// As [`SkBuff::new`], but its buffer is part of a page of the pool.
    pub(super) fn in_pool(pool: &mut PagePool, headroom: usize, inline: usize) -> Option<Self> {
        const SHARED_INFO: usize = size_of::<sys::skb_shared_info>().next_multiple_of(CACHE_LINE);

        let room = headroom.checked_add(inline)?;
        let size = (room.checked_next_multiple_of(CACHE_LINE)?).checked_add(SHARED_INFO)?;
        let (chunk, _, buffer) = pool.take_aligned(size)?;
        // SAFETY: The buffer is aligned, and ends in room for the shared info. The skb gets a
        // reference to its page, and the pool leaves it alone until that is dropped.
        unsafe {
            let skb = NonNull::new(sys::build_skb(buffer.as_mut_ptr().cast(), size as c_uint))?;
            sys::get_page(chunk.page.as_ptr());
            sys::skb_reserve(skb.as_ptr(), headroom as c_int);
            Some(Self(skb))
        }
    }

    /// Appends `len` bytes to its own buffer, and returns them cleared.
    ///
    /// # Safety
    ///
    /// The skb must be ours alone, with no fragment, and have room for them.
    #[inline]
    pub(super) unsafe fn put(&mut self, len: usize) -> &mut [u8] {
        // SAFETY: By the caller's guarantee. The bytes are initialised before they are lent.
        unsafe {
            let bytes = sys::skb_put(self.as_ptr(), len as c_uint).cast::<u8>();
            bytes.write_bytes(0, len);
            slice::from_raw_parts_mut(bytes, len)
        }
    }

    #[inline]
    pub(super) fn free_fragments(&self) -> usize {
        // SAFETY: The skb is alive.
        let used = unsafe { (*sys::skb_shinfo(self.as_ptr())).nr_frags };
        (sys::CONFIG_MAX_SKB_FRAGS as usize).saturating_sub(used.into())
    }

    /// Appends bytes of a page, to which it takes a reference.
    ///
    /// # Safety
    ///
    /// The skb must be ours alone, with a fragment free. The bytes must be within a live page. If
    /// they can change, the skb must be marked as having shared fragments.
    #[inline]
    pub(super) unsafe fn attach(&mut self, page: *mut sys::page, offset: usize, len: usize) {
        let (skb, offset) = (self.as_ptr(), offset as c_int);
        // SAFETY: By the caller's guarantee.
        unsafe {
            let next = c_int::from((*sys::skb_shinfo(skb)).nr_frags);
            if sys::skb_can_coalesce(skb, next, page, offset) {
                sys::skb_coalesce_rx_frag(skb, next.wrapping_sub(1), len as c_int, len as c_uint);
            } else {
                sys::get_page(page);
                sys::skb_add_rx_frag(skb, next, page, offset, len as c_int);
            }
        }
    }

    #[inline]
    pub(super) fn as_ptr(&self) -> *mut sys::sk_buff {
        self.0.as_ptr()
    }

    #[inline]
    pub(super) fn into_raw(self) -> *mut sys::sk_buff {
        core::mem::ManuallyDrop::new(self).as_ptr()
    }
}

impl Drop for SkBuff {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { sys::consume_skb(self.as_ptr()) }
    }
}

/// The contiguous pieces of an skb after its head: its fragments, then the head and the fragments
/// of each skb on its list.
///
/// # Invariants
///
/// All of those are readable, and do not change during `'a`. No member has a list of its own.
#[derive(Clone)]
struct Pieces<'a> {
    fragments: slice::Iter<'a, sys::skb_frag_t>,
    /// The next member, or null.
    member: *mut sys::sk_buff,
    _skb: PhantomData<&'a sys::sk_buff>,
}

/// Returns the part of an skb's data that is in its own buffer.
///
/// # Safety
///
/// `skb` must be valid, and left alone, during `'a`.
#[inline]
pub(super) unsafe fn head<'a>(skb: *mut sys::sk_buff) -> &'a [u8] {
    // SAFETY: By the caller's guarantee. The head holds all that the other parts do not.
    unsafe {
        slice::from_raw_parts(
            (*skb).data,
            (*skb).len.saturating_sub((*skb).data_len) as usize,
        )
    }
}

/// Returns the head, the fragments and the list of an skb.
///
/// # Safety
///
/// `skb` must be valid, and left alone, during `'a`.
#[inline]
unsafe fn parts<'a>(
    skb: *mut sys::sk_buff,
) -> (&'a [u8], &'a [sys::skb_frag_t], *mut sys::sk_buff) {
    // SAFETY: By the caller's guarantee. Clones count
    // their references in the shared info, so only fields that they leave alone are read, and no
    // reference to the whole is made.
    unsafe {
        let shared = sys::skb_shinfo(skb);
        let first = (&raw const (*shared).frags).cast::<sys::skb_frag_t>();
        (
            head(skb),
            slice::from_raw_parts(first, (*shared).nr_frags.into()),
            (*shared).frag_list,
        )
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        if let Some(fragment) = self.fragments.next() {
            // SAFETY: By the invariant, and there is no highmem.
            return Some(unsafe {
                slice::from_raw_parts(
                    sys::skb_frag_address(fragment).cast(),
                    fragment.len as usize,
                )
            });
        }
        let member = NonNull::new(self.member)?.as_ptr();
        // SAFETY: By the invariant.
        let ((head, fragments, _), next) = unsafe { (parts(member), sys::skb_next(member)) };
        (self.fragments, self.member) = (fragments.iter(), next);
        Some(head)
    }
}

/// The payloads of one or more UDP datagrams with the same addresses and ports, in order.
#[derive(Clone)]
pub struct Datagrams<'a> {
    /// What is left of the current piece of the skb.
    piece: &'a [u8],
    later: Pieces<'a>,
    size: NonZeroUsize,
}

impl<'a> Datagrams<'a> {
    /// Views what follows the first `skip` bytes as datagrams of `size` bytes, the last maybe
    /// fewer. `None` unless each is contiguous and out of reach of other writers.
    ///
    /// # Safety
    ///
    /// `skb` must be valid, and left alone, during `'a`.
    #[inline]
    pub(super) unsafe fn new(skb: *mut sys::sk_buff, skip: usize, size: usize) -> Option<Self> {
        // SAFETY: By the caller's guarantee.
        let (head, fragments, member) = unsafe { parts(skb) };
        // INVARIANT: The check below is made unless there are no such pieces.
        let this = Self {
            piece: head.get(skip..)?,
            later: Pieces {
                fragments: fragments.iter(),
                member,
                _skb: PhantomData,
            },
            size: NonZeroUsize::new(size)?,
        };
        let is_linear = fragments.is_empty() && member.is_null();
        // SAFETY: By the caller's guarantee.
        (is_linear || unsafe { Self::is_readable(skb, skip, this.size) }).then_some(this)
    }

    /// Views bytes as a single datagram.
    pub(super) fn one(piece: &'a [u8]) -> Self {
        Self {
            piece,
            later: Pieces {
                fragments: [].iter(),
                member: core::ptr::null_mut(),
                _skb: PhantomData,
            },
            size: NonZeroUsize::MAX,
        }
    }

    /// Whether there is not a byte.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.piece.is_empty() && self.clone().next().is_none()
    }

    /// Checks the invariant of [`Pieces`], and that no datagram straddles two.
    ///
    /// # Safety
    ///
    /// As for [`Datagrams::new`].
    #[inline(never)]
    unsafe fn is_readable(first: *mut sys::sk_buff, mut skip: usize, size: NonZeroUsize) -> bool {
        let (mut skb, mut has_ended) = (first, false);
        let mut fits =
            |len: usize| len == 0 || !core::mem::replace(&mut has_ended, len % size != 0);
        while !skb.is_null() {
            // SAFETY: The members of a list live as long as the skb that has it.
            let ((head, fragments, list), is_private, next) = unsafe {
                let is_private = sys::skb_frags_readable(skb) && !sys::skb_has_shared_frag(skb);
                (parts(skb), is_private, sys::skb_next(skb))
            };
            let is_sound = is_private
                && (skb == first || list.is_null())
                && fits(head.len().saturating_sub(core::mem::take(&mut skip)))
                && fragments.iter().all(|fragment| fits(fragment.len as usize));
            if !is_sound {
                return false;
            }
            skb = if skb == first { list } else { next };
        }
        true
    }
}

impl<'a> Iterator for Datagrams<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        while self.piece.is_empty() {
            self.piece = self.later.next()?;
        }
        let size = self.size.get().min(self.piece.len());
        let (datagram, rest) = self.piece.split_at_checked(size)?;
        self.piece = rest;
        Some(datagram)
    }
}

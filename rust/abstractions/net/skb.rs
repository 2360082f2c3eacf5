// SPDX-License-Identifier: GPL-2.0

//! Packet buffers, and reading datagrams from them in place.

use core::{marker::PhantomData, num::NonZeroUsize, ptr::NonNull, slice};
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

/// The payloads of one or more UDP datagrams with the same addresses and ports, in order.
#[derive(Clone)]
pub struct Datagrams<'a> {
    /// What is left of the current piece of the skb.
    piece: &'a [u8],
    /// The pieces after it. Each describes readable memory that does not change during `'a`.
    fragments: slice::Iter<'a, sys::skb_frag_t>,
    size: NonZeroUsize,
    _skb: PhantomData<&'a sys::sk_buff>,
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
        // SAFETY: By the caller's guarantee. The head holds all that the fragments do not. Clones
        // count their references in the shared info, so only fields that they leave alone are read,
        // and no reference to the whole is made.
        let (head, fragments, has_list) = unsafe {
            let len = (*skb).len.saturating_sub((*skb).data_len) as usize;
            let shared = sys::skb_shinfo(skb);
            let first = (&raw const (*shared).frags).cast::<sys::skb_frag_t>();
            (
                slice::from_raw_parts((*skb).data, len),
                slice::from_raw_parts(first, (*shared).nr_frags.into()),
                !(*shared).frag_list.is_null(),
            )
        };
        // SAFETY: By the caller's guarantee.
        let private = || unsafe { sys::skb_frags_readable(skb) && !sys::skb_has_shared_frag(skb) };
        if has_list || !(fragments.is_empty() || private()) {
            return None;
        }
        let (piece, size) = (head.get(skip..)?, NonZeroUsize::new(size)?);
        let lengths = fragments.iter().map(|fragment| fragment.len as usize);
        let mut all_but_last = core::iter::once(piece.len())
            .chain(lengths)
            .take(fragments.len());
        all_but_last.all(|len| len % size == 0).then(|| Self {
            piece,
            fragments: fragments.iter(),
            size,
            _skb: PhantomData,
        })
    }
}

impl<'a> Iterator for Datagrams<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        while self.piece.is_empty() {
            let fragment = self.fragments.next()?;
            // SAFETY: The fragment is readable and stable during `'a`, and there is no highmem.
            self.piece = unsafe {
                slice::from_raw_parts(
                    sys::skb_frag_address(fragment).cast(),
                    fragment.len as usize,
                )
            };
        }
        let size = self.size.get().min(self.piece.len());
        let (datagram, rest) = self.piece.split_at_checked(size)?;
        self.piece = rest;
        Some(datagram)
    }
}

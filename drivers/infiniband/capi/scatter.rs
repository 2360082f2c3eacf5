// SPDX-License-Identifier: GPL-2.0

//! Scatterlists and bvecs as DMA addresses, which here are the kernel's own.

use crate::c;

/// The elements of a scatterlist.
///
/// # Safety
///
/// The list must have `count` elements for as long as the iterator is used.
unsafe fn elements(
    first: *mut c::scatterlist,
    count: u32,
) -> impl Iterator<Item = *mut c::scatterlist> {
    let mut last: *mut c::scatterlist = core::ptr::null_mut();
    (0..count).map(move |index| {
        last = match index {
            0 => first,
            // SAFETY: By the caller's guarantee, `last` is not the end of the list.
            _ => unsafe { c::sg_next(last) },
        };
        last
    })
}

/// Leaves out the first `offset` bytes, and the pieces that have no others.
fn skip(
    pieces: impl Iterator<Item = (u64, u32)>,
    mut offset: u32,
) -> impl Iterator<Item = (u64, u32)> {
    pieces.filter_map(move |(address, len)| {
        let skipped = offset.min(len);
        offset = offset.saturating_sub(skipped);
        (skipped < len).then(|| {
            (
                address.wrapping_add(skipped.into()),
                len.saturating_sub(skipped),
            )
        })
    })
}

/// The addresses and lengths of a list that has been mapped.
///
/// # Safety
///
/// As for [`elements`].
pub(crate) unsafe fn mapped(
    first: *mut c::scatterlist,
    count: u32,
) -> impl Iterator<Item = (u64, u32)> {
    // SAFETY: By the caller's guarantee.
    unsafe { elements(first, count).map(|sg| (c::sg_dma_address(sg), c::sg_dma_len(sg))) }
}

/// Likewise for any list, from `offset` bytes into it.
///
/// # Safety
///
/// As for [`elements`].
pub(crate) unsafe fn unmapped(
    first: *mut c::scatterlist,
    count: u32,
    offset: u32,
) -> impl Iterator<Item = (u64, u32)> {
    // SAFETY: By the caller's guarantee.
    let pieces = unsafe { elements(first, count).map(|sg| (c::sg_virt(sg) as u64, (*sg).length)) };
    skip(pieces, offset)
}

/// Likewise for what is left of `iter`.
///
/// # Safety
///
/// `bvecs` must cover that for as long as the iterator is used.
pub(crate) unsafe fn of_bvecs(
    bvecs: *const c::bio_vec,
    mut iter: c::bvec_iter,
) -> impl Iterator<Item = (u64, u32)> {
    core::iter::from_fn(move || {
        // SAFETY: By the caller's guarantee, since bytes are left.
        (iter.bi_size != 0).then(|| unsafe {
            let mut bvec = c::bio_vec::default();
            c::bvec_at(bvecs, &iter, &mut bvec);
            c::bvec_advance(bvecs, &mut iter, bvec.bv_len);
            (c::bvec_virt(&mut bvec) as u64, bvec.bv_len)
        })
    })
}

#[no_mangle]
unsafe extern "C" fn ib_dma_virt_map_sg(
    _: *mut c::ib_device,
    first: *mut c::scatterlist,
    count: i32,
) -> i32 {
    // SAFETY: By the contract.
    unsafe {
        for sg in elements(first, count.try_into().unwrap_or(0)) {
            c::sg_set_dma(sg, c::sg_virt(sg) as u64, (*sg).length);
        }
    }
    count
}

declared_in_c!(ib_dma_virt_map_sg);

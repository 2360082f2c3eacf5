// SPDX-License-Identifier: GPL-2.0

//! Memory that another driver shares as a dma-buf.
//!
//! It is attached as for a device that cannot follow moves. So its exporter puts it in system
//! memory, and keeps it there. That device is behind no IOMMU, so its addresses lead to the pages.

use super::pages::{Extent, List, Pages};
use crate::process::cond_resched;
use kernel::{
    device::Device,
    error::{from_err_ptr, to_result},
    faux,
    page::PAGE_SIZE,
    prelude::*,
    sync::Arc,
};
use rrdma_sys as sys;

/// Without it no dma-buf exists, and nothing here may be linked.
const IS_CONFIGURED: bool = cfg!(CONFIG_DMA_SHARED_BUFFER);

const BOTH_WAYS: sys::dma_data_direction = sys::dma_data_direction::DMA_BIDIRECTIONAL;

/// The device that dma-bufs are attached to.
pub struct Importer(faux::Registration);

impl Importer {
    /// Adds it to the faux bus.
    pub fn new(name: &CStr) -> Result<Arc<Self>> {
        let this = Self(faux::Registration::new(name, None)?);
        // SAFETY: The device is alive, and nothing uses its DMA settings yet.
        to_result(unsafe { sys::dma_reach_all(this.raw()) })?;
        Ok(Arc::new(this, GFP_KERNEL)?)
    }

    fn raw(&self) -> *mut sys::device {
        let device: &faux::Device<_> = self.0.as_ref();
        let device: &Device<_> = device.as_ref();
        // A `Device` is a transparent wrapper of an `Opaque<device>`.
        core::ptr::from_ref(device).cast_mut().cast()
    }
}

/// A dma-buf.
///
/// # Invariants
///
/// It holds a reference.
pub struct DmaBuf(*mut sys::dma_buf);

impl DmaBuf {
    /// The one behind a descriptor of the caller.
    pub fn of(fd: i32) -> Result<Self> {
        if !IS_CONFIGURED {
            return Err(EINVAL);
        }
        // SAFETY: The callee checks the descriptor.
        from_err_ptr(unsafe { sys::dma_buf_get(fd) }).map(Self)
    }

    /// Its bytes.
    pub fn size(&self) -> usize {
        // SAFETY: It is alive, and its size never changes.
        unsafe { (*self.0).size }
    }

    /// Whether it was opened for writing.
    pub fn is_writable(&self) -> bool {
        // SAFETY: It is alive, and so is its file.
        unsafe { sys::file_mode((*self.0).file) & sys::FMODE_WRITE != 0 }
    }
}

impl Drop for DmaBuf {
    fn drop(&mut self) {
        if IS_CONFIGURED {
            // SAFETY: The reference is ours.
            unsafe { sys::dma_buf_put(self.0) }
        }
    }
}

/// A range of a dma-buf, that any context can access. Dropping it sleeps.
///
/// # Invariants
///
/// `attachment` attaches `buffer` to `importer`. `table` is null, or its mapping, and has the `pages`.
pub struct DmaBufMemory {
    pages: KVVec<*mut sys::page>,
    extent: Extent,
    table: *mut sys::sg_table,
    attachment: *mut sys::dma_buf_attachment,
    buffer: DmaBuf,
    importer: Arc<Importer>,
}

// SAFETY: A mapping can be undone by any thread.
unsafe impl Send for DmaBufMemory {}
// SAFETY: Every access already tolerates concurrent ones, those of the buffer's other users.
unsafe impl Sync for DmaBufMemory {}

impl DmaBufMemory {
    /// Maps a non-empty range. `EOPNOTSUPP` if the CPU cannot simply read and write it.
    pub fn new(
        importer: Arc<Importer>,
        buffer: DmaBuf,
        offset: usize,
        len: usize,
        writable: bool,
    ) -> Result<Self> {
        let extent = Extent::new(offset, len, writable)?;
        if !IS_CONFIGURED || offset.saturating_add(len) > buffer.size() {
            return Err(EINVAL);
        }
        if writable && !buffer.is_writable() {
            return Err(EACCES);
        }
        let mut this = Self {
            pages: extent.list(GFP_KERNEL_ACCOUNT)?,
            extent,
            table: core::ptr::null_mut(),
            // SAFETY: Both are alive, and are kept until `drop` has detached them.
            attachment: from_err_ptr(unsafe { sys::dma_buf_attach(buffer.0, importer.raw()) })?,
            buffer,
            importer,
        };
        // SAFETY: The attachment is valid, and the buffer's lock is not held.
        this.table = from_err_ptr(unsafe {
            sys::dma_buf_map_attachment_unlocked(this.attachment, BOTH_WAYS)
        })?;
        this.find_pages(offset / PAGE_SIZE)?;
        Ok(this)
    }

    /// Fills the list, from the buffer's page `first` on.
    fn find_pages(&mut self, mut first: usize) -> Result {
        let (device, count) = (self.importer.raw(), self.extent.page_count());
        // SAFETY: The table is mapped.
        let (mut segment, segments) = unsafe { ((*self.table).sgl, (*self.table).nents) };
        for _ in 0..segments {
            // SAFETY: The table has this many mapped segments.
            let (address, len) =
                unsafe { (sys::sg_dma_address(segment), sys::sg_dma_len(segment)) };
            // SAFETY: The address is mapped for the device. One that needs syncing is of a copy.
            let is_copy = unsafe { sys::dma_needs_sync(device, address) };
            if is_copy || (address as usize | len as usize) % PAGE_SIZE != 0 {
                return Err(EOPNOTSUPP);
            }
            // SAFETY: Only computes.
            let start = unsafe { sys::dma_to_pfn(device, address) };
            let pages = len as usize / PAGE_SIZE;
            let wanted = count.saturating_sub(self.pages.len());
            for pfn in (start..start.saturating_add(pages))
                .skip(first)
                .take(wanted)
            {
                // SAFETY: Any frame can be tested, and a valid one has a page.
                let page = unsafe { sys::pfn_valid(pfn).then(|| sys::pfn_to_page(pfn)) };
                self.pages.push_within_capacity(page.ok_or(EOPNOTSUPP)?)?;
            }
            first = first.saturating_sub(pages);
            // SAFETY: The segment is one of the table's.
            segment = unsafe { sys::sg_next(segment) };
            cond_resched();
        }
        (self.pages.len() == count).then_some(()).ok_or(EINVAL)
    }

    /// Gives access to the range.
    #[inline]
    pub fn pages(&self) -> Pages<'_> {
        // SAFETY: The exporter keeps the pages in place while they are mapped, for both directions.
        unsafe { Pages::new(List::Foreign(&self.pages), self.extent) }
    }
}

impl Drop for DmaBufMemory {
    fn drop(&mut self) {
        if !IS_CONFIGURED {
            return;
        }
        // SAFETY: By the invariant. Neither is used again.
        unsafe {
            if !self.table.is_null() {
                sys::dma_buf_unmap_attachment_unlocked(self.attachment, self.table, BOTH_WAYS);
            }
            sys::dma_buf_detach(self.buffer.0, self.attachment);
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! A send queue and its WQEs, whichever interface posts to it.

use crate::{
    error::{require, Errno, Result, EINVAL},
    kernel::Kernel,
    memory::Ah,
    object::array,
    ring::{put_list, Producer},
    sys::{self, rxe_send_wqe},
};

pub(super) struct SendQueue {
    ring: Producer<rxe_send_wqe>,
    capacity: sys::ibv_qp_cap,
    kernel: Kernel,
    handle: u32,
    /// The first error since `ibv_wr_start`, whose builders cannot return one.
    pub(super) failure: Option<Errno>,
}

impl SendQueue {
    pub(super) fn map(
        kernel: Kernel,
        handle: u32,
        at: &sys::mminfo,
        capacity: sys::ibv_qp_cap,
    ) -> Result<Self> {
        Ok(Self {
            ring: Producer::map(kernel, at)?,
            capacity,
            kernel,
            handle,
            failure: None,
        })
    }

    /// Refuses to post before the QP is ready to send: a request in the ring would leave once it is.
    ///
    /// libibverbs knows only the `state` that was last asked for, so the kernel has the last word.
    #[inline]
    pub(super) fn check_ready(&self, state: sys::ibv_qp_state) -> Result {
        match state {
            sys::IBV_QPS_RESET | sys::IBV_QPS_INIT | sys::IBV_QPS_RTR => {
                self.kernel.doorbell(self.handle)
            }
            _ => Ok(()),
        }
    }

    /// Drafts a request, which `fill` gives its operands. `ENOMEM` if the queue is full.
    #[inline]
    pub(super) fn draft(
        &mut self,
        id: u64,
        opcode: u32,
        flags: u32,
        fill: impl FnOnce(&mut Wqe<'_>) -> Result,
    ) -> Result {
        let capacity = &self.capacity;
        self.ring.draft(|raw, rest| {
            (raw.wr.wr_id, raw.wr.opcode) = (id, opcode);
            raw.wr.send_flags = flags & !sys::IBV_SEND_INLINE;
            fill(&mut Wqe {
                raw,
                rest,
                capacity,
            })
        })
    }

    /// Adds to the last draft.
    #[inline]
    pub(super) fn amend(&mut self, change: impl FnOnce(&mut Wqe<'_>) -> Result) -> Result {
        let capacity = &self.capacity;
        self.ring.amend(|raw, rest| {
            change(&mut Wqe {
                raw,
                rest,
                capacity,
            })
        })
    }

    pub(super) fn discard(&mut self) {
        self.ring.discard();
    }

    /// Publishes the drafts. The result rings the doorbell, for which the lock is not needed.
    #[inline]
    pub(super) fn publish(&mut self) -> impl FnOnce() -> Result {
        let (is_needed, kernel, handle) = (self.ring.publish(), self.kernel, self.handle);
        move || match is_needed {
            true => kernel.doorbell(handle),
            false => Ok(()),
        }
    }
}

/// A draft. Its methods all return a result, so that any of them can end a builder.
pub(super) struct Wqe<'a> {
    raw: &'a mut rxe_send_wqe,
    /// For SGEs or inline data.
    rest: &'a mut [u8],
    capacity: &'a sys::ibv_qp_cap,
}

impl Wqe<'_> {
    /// Sets the immediate data, or the key to invalidate.
    #[inline]
    pub(super) fn immediate(&mut self, value: u32) -> Result {
        self.raw.wr.ex.imm_data = value;
        Ok(())
    }

    #[inline]
    pub(super) fn remote(&mut self, key: u32, address: u64) -> Result {
        self.raw.wr.wr.rdma.rkey = key;
        self.raw.wr.wr.rdma.remote_addr = address;
        Ok(())
    }

    pub(super) fn atomic(
        &mut self,
        key: u32,
        address: u64,
        compare_or_add: u64,
        swap: u64,
    ) -> Result {
        self.raw.wr.wr.atomic.rkey = key;
        self.raw.wr.wr.atomic.remote_addr = address;
        self.raw.wr.wr.atomic.compare_add = compare_or_add;
        self.raw.wr.wr.atomic.swap = swap;
        Ok(())
    }

    pub(super) fn flush(
        &mut self,
        key: u32,
        address: u64,
        len: usize,
        placement: u8,
        selectivity: u8,
    ) -> Result {
        self.raw.wr.wr.flush.rkey = key;
        self.raw.wr.wr.flush.remote_addr = address;
        self.raw.wr.wr.flush.type_ = placement;
        self.raw.wr.wr.flush.level = selectivity;
        self.raw.dma.length = len.try_into().map_err(|_| EINVAL)?;
        Ok(())
    }

    /// # Safety
    ///
    /// The window and the region must each be live, or null.
    pub(super) unsafe fn bind(
        &mut self,
        window: *const sys::ibv_mw,
        new_key: u32,
        to: &sys::ibv_mw_bind_info,
    ) -> Result {
        // SAFETY: By the caller's guarantee.
        let (window, region) = unsafe { (window.as_ref().ok_or(EINVAL)?, to.mr.as_ref()) };
        self.raw.wr.wr.mw.mw_rkey = window.rkey;
        self.raw.wr.wr.mw.rkey = new_key;
        // Unbinding needs no region.
        self.raw.wr.wr.mw.mr_lkey = region.map_or(0, |region| region.lkey);
        self.raw.wr.wr.mw.addr = to.addr;
        self.raw.wr.wr.mw.length = to.length;
        self.raw.wr.wr.mw.access = to.mw_access_flags;
        Ok(())
    }

    /// # Safety
    ///
    /// The address handle must be a live one of this provider, or null.
    #[inline]
    pub(super) unsafe fn destination(
        &mut self,
        ah: *mut sys::ibv_ah,
        qp: u32,
        qkey: u32,
    ) -> Result {
        require(!ah.is_null(), EINVAL)?;
        // SAFETY: By the caller's guarantee.
        self.raw.wr.wr.ud.ah_num = *unsafe { Ah::state(ah) };
        self.raw.wr.wr.ud.remote_qpn = qp;
        self.raw.wr.wr.ud.remote_qkey = qkey;
        Ok(())
    }

    /// Names the peer's SRQ, on XRC.
    pub(super) fn srq(&mut self, number: u32) -> Result {
        self.raw.wr.reserved = number;
        Ok(())
    }

    /// How many SGEs it can have.
    #[inline]
    pub(super) fn max_sges(&self) -> usize {
        self.capacity.max_send_sge as usize
    }

    #[inline]
    pub(super) fn gather(&mut self, list: &[sys::ibv_sge]) -> Result {
        require(list.len() <= self.max_sges(), EINVAL)?;
        put_list(list, &mut self.raw.dma, self.rest)
    }

    /// Copies the data, which is given by addresses and lengths. `EINVAL` if it is too much.
    ///
    /// # Safety
    ///
    /// The pieces must be readable.
    #[inline]
    pub(super) unsafe fn inline(
        &mut self,
        pieces: impl IntoIterator<Item = (*const u8, usize)>,
    ) -> Result {
        let limit = self.rest.len().min(self.capacity.max_inline_data as usize);
        let mut room = &mut self.rest[..limit];
        for (start, len) in pieces {
            let place;
            (place, room) = room.split_at_mut_checked(len).ok_or(EINVAL)?;
            // SAFETY: By the caller's guarantee.
            place.copy_from_slice(unsafe { array(start, len) });
        }
        self.raw.dma.length = (limit - room.len()) as u32;
        self.raw.wr.send_flags |= sys::IBV_SEND_INLINE;
        Ok(())
    }
}

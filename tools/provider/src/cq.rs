// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

mod cursor;

use crate::{
    compat,
    error::{check, pointer, require, status, Result, EOPNOTSUPP},
    kernel::Kernel,
    lock::Lock,
    object::{Extended, Object},
    ring::Ring,
    sys::{self, rrdma_cqe},
};
use std::{ffi::c_int, mem::offset_of, ptr};

type Cq = Object<sys::verbs_cq, Lock<Queue>>;

struct Queue {
    ring: Ring<rrdma_cqe>,
    /// What the readers of an extended queue read.
    current: rrdma_cqe,
}

const TIMESTAMP: u64 = sys::IBV_WC_EX_WITH_COMPLETION_TIMESTAMP as u64;
const WALLCLOCK: u64 = sys::IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK as u64;
const FIELDS: u64 = sys::IBV_WC_STANDARD_FLAGS as u64 | TIMESTAMP | WALLCLOCK;

/// The shortest record that has the stamps among `fields`, if there are any. The kernel reads no
/// clock that a record has no room for.
fn stamped_size(fields: u64) -> Option<u32> {
    match (fields & TIMESTAMP, fields & WALLCLOCK) {
        (0, 0) => None,
        (_, 0) => Some(offset_of!(rrdma_cqe, wallclock_ns) as u32),
        _ => Some(size_of::<rrdma_cqe>() as u32),
    }
}

/// # Safety
///
/// The context must be open, and the attributes valid.
unsafe fn create(
    context: *mut sys::ibv_context,
    attributes: &sys::ibv_cq_init_attr_ex,
) -> *mut sys::ibv_cq_ex {
    let record_size = stamped_size(attributes.wc_flags);
    let mut request = Extended::<_, sys::rrdma_create_cq>::default();
    request.driver.record_size = record_size.unwrap_or(0);
    let (command, command_size) = match record_size {
        Some(_) => (request.as_ptr(), request.size()),
        None => (ptr::null_mut(), 0),
    };
    let mut response = Extended::<_, sys::rrdma_create_cq_resp>::default();
    // SAFETY: By the caller's guarantee, and the buffers have the stated sizes.
    Cq::create(|cq| unsafe {
        check(compat::ibv_cmd_create_cq_ex(
            context,
            attributes,
            cq,
            command,
            command_size,
            response.as_ptr(),
            response.size(),
            0,
        ))?;
        let granted = &response.driver;
        let ring = require(granted.record_size >= record_size.unwrap_or(0), EOPNOTSUPP)
            .and_then(|()| Ring::map(Kernel::of(context), &granted.mi))
            .inspect_err(|_| _ = sys::ibv_cmd_destroy_cq(cq.cast()))?;
        cursor::install(&mut *cq.cast());
        let current = rrdma_cqe::default();
        Ok(Lock::new(Queue { ring, current }))
    })
}

pub(crate) unsafe extern "C" fn create_cq(
    context: *mut sys::ibv_context,
    entries: c_int,
    channel: *mut sys::ibv_comp_channel,
    vector: c_int,
) -> *mut sys::ibv_cq {
    // The kernel refuses what negative numbers turn into.
    let attributes = sys::ibv_cq_init_attr_ex {
        cqe: entries as u32,
        channel,
        comp_vector: vector as u32,
        ..Default::default()
    };
    // SAFETY: By the verb's contract.
    unsafe { create(context, &attributes) }.cast()
}

fn check_support(attributes: &sys::ibv_cq_init_attr_ex) -> Result {
    // A parent domain changes nothing.
    let flags = match attributes.comp_mask & !sys::IBV_CQ_INIT_ATTR_MASK_PD {
        0 => 0,
        sys::IBV_CQ_INIT_ATTR_MASK_FLAGS => attributes.flags,
        _ => return Err(EOPNOTSUPP),
    };
    require(
        flags & !sys::IBV_CREATE_CQ_ATTR_SINGLE_THREADED == 0,
        EOPNOTSUPP,
    )?;
    require(attributes.wc_flags & !FIELDS == 0, EOPNOTSUPP)
}

pub(crate) unsafe extern "C" fn create_cq_ex(
    context: *mut sys::ibv_context,
    attributes: *mut sys::ibv_cq_init_attr_ex,
) -> *mut sys::ibv_cq_ex {
    // SAFETY: By the verb's contract.
    pointer(|| unsafe { check_support(&*attributes).map(|()| create(context, &*attributes)) })
}

pub(crate) unsafe extern "C" fn poll_cq(
    cq: *mut sys::ibv_cq,
    room: c_int,
    to: *mut sys::ibv_wc,
) -> c_int {
    const { assert!(size_of::<sys::ibv_wc>() == offset_of!(rrdma_cqe, timestamp)) };

    // SAFETY: By the verb's contract.
    let mut queue = unsafe { Cq::state(cq) }.lock();
    let mut polled = 0;
    for record in (0..room).map_while(|_| queue.ring.pop()) {
        // SAFETY: By the verb's contract there is room. A record begins with an `ibv_wc`.
        unsafe {
            to.add(polled)
                .write(ptr::from_ref(&record).cast::<sys::ibv_wc>().read())
        };
        polled += 1;
    }
    polled as c_int
}

pub(crate) unsafe extern "C" fn req_notify_cq(
    cq: *mut sys::ibv_cq,
    solicited_only: c_int,
) -> c_int {
    let bit = match solicited_only {
        0 => sys::RRDMA_CQ_ARM_ALL,
        _ => sys::RRDMA_CQ_ARM_SOLICITED,
    };
    // SAFETY: By the verb's contract.
    if unsafe { Cq::state(cq) }.lock().ring.arm(bit) {
        return 0;
    }
    // SAFETY: As above.
    unsafe { sys::ibv_cmd_req_notify_cq(cq, solicited_only) }
}

pub(crate) unsafe extern "C" fn resize_cq(cq: *mut sys::ibv_cq, entries: c_int) -> c_int {
    let (mut command, mut response) = (
        Default::default(),
        Extended::<_, sys::rxe_resize_cq_resp>::default(),
    );
    // SAFETY: By the verb's contract, and the buffers have the stated sizes.
    status(|| unsafe {
        // The kernel moves the entries, so nobody may take any meanwhile.
        let mut queue = Cq::state(cq).lock();
        check(sys::ibv_cmd_resize_cq(
            cq,
            entries,
            &mut command,
            size_of_val(&command),
            response.as_ptr(),
            response.size(),
        ))?;
        queue.ring = Ring::map(Kernel::of((*cq).context), &response.driver.mi)?;
        Ok(())
    })
}

pub(crate) unsafe extern "C" fn destroy_cq(cq: *mut sys::ibv_cq) -> c_int {
    // SAFETY: By the verb's contract.
    unsafe { Cq::release(cq, sys::ibv_cmd_destroy_cq(cq)) }
}

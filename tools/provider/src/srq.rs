// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues.

use crate::{
    error::{check, require, status, EOPNOTSUPP},
    kernel::Kernel,
    lock::Lock,
    object::{post_list, Extended, Object},
    receive::ReceiveQueue,
    sys,
};
use std::ffi::c_int;

type Srq = Object<sys::verbs_srq, Lock<ReceiveQueue>>;

pub(crate) unsafe extern "C" fn create_srq(
    pd: *mut sys::ibv_pd,
    init: *mut sys::ibv_srq_init_attr,
) -> *mut sys::ibv_srq {
    // SAFETY: By the verb's contract.
    unsafe {
        let mut extended = sys::ibv_srq_init_attr_ex {
            srq_context: (*init).srq_context,
            attr: (*init).attr,
            comp_mask: sys::IBV_SRQ_INIT_ATTR_PD,
            pd,
            ..Default::default()
        };
        let srq = create_srq_ex((*pd).context, &mut extended);
        (*init).attr = extended.attr;
        srq
    }
}

pub(crate) unsafe extern "C" fn create_srq_ex(
    context: *mut sys::ibv_context,
    init: *mut sys::ibv_srq_init_attr_ex,
) -> *mut sys::ibv_srq {
    let (mut command, mut response) = (
        Default::default(),
        Extended::<_, sys::rxe_create_srq_resp>::default(),
    );
    // SAFETY: By the verb's contract, and the buffers have the stated sizes.
    Srq::create(|srq| unsafe {
        // libibverbs reads the type even if the mask does not have it.
        if (*init).comp_mask & sys::IBV_SRQ_INIT_ATTR_TYPE == 0 {
            (*init).srq_type = sys::IBV_SRQT_BASIC;
        }
        require(
            matches!((*init).srq_type, sys::IBV_SRQT_BASIC | sys::IBV_SRQT_XRC),
            EOPNOTSUPP,
        )?;
        check(sys::ibv_cmd_create_srq_ex(
            context,
            srq,
            init,
            &mut command,
            size_of_val(&command),
            response.as_ptr(),
            response.size(),
        ))?;
        ((*srq).srq.pd, (*srq).srq.srq_context) = ((*init).pd, (*init).srq_context);
        ReceiveQueue::map(
            Kernel::of(context),
            &response.driver.mi,
            (*init).attr.max_sge,
        )
        .inspect_err(|_| _ = sys::ibv_cmd_destroy_srq(srq.cast()))
        .map(Lock::new)
    })
}

pub(crate) unsafe extern "C" fn modify_srq(
    srq: *mut sys::ibv_srq,
    attributes: *mut sys::ibv_srq_attr,
    mask: c_int,
) -> c_int {
    let mut new_ring = sys::mminfo::default();
    let mut command = Extended::<_, sys::rxe_modify_srq_cmd>::default();
    command.driver.mmap_info_addr = (&raw mut new_ring).expose_provenance() as u64;
    // SAFETY: By the verb's contract. The command has the stated size, and points to `new_ring`.
    status(|| unsafe {
        // The kernel moves the entries of a queue that it resizes, so nobody may add any meanwhile.
        let mut queue = Srq::state(srq).lock();
        check(sys::ibv_cmd_modify_srq(
            srq,
            attributes,
            mask,
            command.as_ptr(),
            command.size(),
        ))?;
        if mask as u32 & sys::IBV_SRQ_MAX_WR != 0 {
            *queue = ReceiveQueue::map(Kernel::of((*srq).context), &new_ring, queue.max_sges)?;
        }
        Ok(())
    })
}

pub(crate) unsafe extern "C" fn query_srq(
    srq: *mut sys::ibv_srq,
    attributes: *mut sys::ibv_srq_attr,
) -> c_int {
    let mut command = Default::default();
    // SAFETY: By the verb's contract, and the buffer has the stated size.
    unsafe { sys::ibv_cmd_query_srq(srq, attributes, &mut command, size_of_val(&command)) }
}

pub(crate) unsafe extern "C" fn post_srq_recv(
    srq: *mut sys::ibv_srq,
    first: *mut sys::ibv_recv_wr,
    bad: *mut *mut sys::ibv_recv_wr,
) -> c_int {
    // SAFETY: By the verb's contract.
    unsafe { post_list(first, bad, |next| Srq::state(srq).lock().post(next)) }
}

pub(crate) unsafe extern "C" fn destroy_srq(srq: *mut sys::ibv_srq) -> c_int {
    // SAFETY: By the verb's contract.
    unsafe { Srq::release(srq, sys::ibv_cmd_destroy_srq(srq)) }
}

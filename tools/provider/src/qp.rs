// SPDX-License-Identifier: GPL-2.0

//! Queue pairs.

mod builder;
mod post;
mod send;

pub(crate) use post::{bind_mw, post_send};

use crate::{
    compat,
    error::{check, require, Result, EINVAL, EOPNOTSUPP},
    kernel::Kernel,
    lock::Lock,
    object::{post_list, Extended, Object},
    receive::ReceiveQueue,
    sys,
    xrc::Target,
};
use send::SendQueue;
use std::ffi::c_int;

type Qp = Object<sys::verbs_qp, Queues>;

struct Queues {
    sends: Lock<SendQueue>,
    /// `None` with a shared receive queue, and on XRC.
    receives: Option<Lock<ReceiveQueue>>,
}

impl Queues {
    /// Maps the rings of a new queue pair, or else destroys that.
    ///
    /// # Safety
    ///
    /// A command must just have made `qp`, with that capacity.
    unsafe fn map(
        qp: *mut sys::ibv_qp,
        capacity: sys::ibv_qp_cap,
        rings: &sys::rxe_create_qp_resp,
    ) -> Result<Self> {
        // SAFETY: By the caller's guarantee.
        let (kernel, handle) = unsafe { (Kernel::of((*qp).context), (*qp).handle) };
        let map = || {
            let own = (rings.rq_mi.size != 0)
                .then(|| ReceiveQueue::map(kernel, &rings.rq_mi, capacity.max_recv_sge));
            Ok(Self {
                receives: own.transpose()?.map(Lock::new),
                sends: Lock::new(SendQueue::map(kernel, handle, &rings.sq_mi, capacity)?),
            })
        };
        // SAFETY: By the caller's guarantee.
        map().inspect_err(|_| _ = unsafe { sys::ibv_cmd_destroy_qp(qp) })
    }
}

pub(crate) unsafe extern "C" fn create_qp(
    pd: *mut sys::ibv_pd,
    init: *mut sys::ibv_qp_init_attr,
) -> *mut sys::ibv_qp {
    let (mut command, mut response) = (Default::default(), Extended::default());
    // SAFETY: By the verb's contract, and the buffers have the stated sizes.
    Qp::create(|qp| unsafe {
        check(sys::ibv_cmd_create_qp(
            pd,
            qp.cast(),
            init,
            &mut command,
            size_of_val(&command),
            response.as_ptr(),
            response.size(),
        ))?;
        Queues::map(qp.cast(), (*init).cap, &response.driver)
    })
}

/// The `ibv_wr_*` operations that a transport has.
fn operations(kind: sys::ibv_qp_type) -> u32 {
    const DATAGRAM: u32 = sys::IBV_QP_EX_WITH_SEND | sys::IBV_QP_EX_WITH_SEND_WITH_IMM;
    const UNRELIABLE: u32 = DATAGRAM
        | sys::IBV_QP_EX_WITH_SEND_WITH_INV
        | sys::IBV_QP_EX_WITH_RDMA_WRITE
        | sys::IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM
        | sys::IBV_QP_EX_WITH_BIND_MW
        | sys::IBV_QP_EX_WITH_LOCAL_INV;
    const RELIABLE: u32 = UNRELIABLE
        | sys::IBV_QP_EX_WITH_RDMA_READ
        | sys::IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP
        | sys::IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD
        | sys::IBV_QP_EX_WITH_ATOMIC_WRITE
        | sys::IBV_QP_EX_WITH_FLUSH;
    match kind {
        sys::IBV_QPT_UD => DATAGRAM,
        sys::IBV_QPT_UC => UNRELIABLE,
        sys::IBV_QPT_RC | sys::IBV_QPT_XRC_SEND => RELIABLE,
        _ => 0,
    }
}

fn check_support(init: &sys::ibv_qp_init_attr_ex) -> Result {
    const KNOWN: u32 = sys::IBV_QP_INIT_ATTR_PD
        | sys::IBV_QP_INIT_ATTR_XRCD
        | sys::IBV_QP_INIT_ATTR_CREATE_FLAGS
        | sys::IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    let has = |field| init.comp_mask & field != 0;
    // Programs ask the same of both ends of XRC.
    let lacking = |asked: u64| {
        asked & !u64::from(operations(init.qp_type)) != 0 && init.qp_type != sys::IBV_QPT_XRC_RECV
    };
    let is_refused = has(!KNOWN)
        || (has(sys::IBV_QP_INIT_ATTR_CREATE_FLAGS) && init.create_flags != 0)
        || (has(sys::IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) && lacking(init.send_ops_flags));
    require(!is_refused, EOPNOTSUPP)
}

pub(crate) unsafe extern "C" fn create_qp_ex(
    context: *mut sys::ibv_context,
    init: *mut sys::ibv_qp_init_attr_ex,
) -> *mut sys::ibv_qp {
    // SAFETY: By the verb's contract, and the buffers have the stated sizes.
    let create = |qp| unsafe {
        let (mut command, mut response) = (Default::default(), Extended::default());
        check_support(&*init)?;
        check(compat::ibv_cmd_create_qp_ex2(
            context,
            qp,
            init,
            &mut command,
            size_of_val(&command),
            response.as_ptr(),
            response.size(),
        ))?;
        Ok(response.driver)
    };
    // SAFETY: By the verb's contract.
    unsafe {
        if (*init).qp_type == sys::IBV_QPT_XRC_RECV {
            return Target::create(|qp| create(qp).map(drop));
        }
        Qp::create(|qp| {
            let rings = create(qp)?;
            (*qp).comp_mask |= sys::VERBS_QP_EX;
            builder::install(&mut *qp.cast());
            Queues::map(qp.cast(), (*init).cap, &rings)
        })
    }
}

pub(crate) unsafe extern "C" fn modify_qp(
    qp: *mut sys::ibv_qp,
    attributes: *mut sys::ibv_qp_attr,
    mask: c_int,
) -> c_int {
    let mut command = Default::default();
    // SAFETY: By the verb's contract, and the buffer has the stated size.
    unsafe { sys::ibv_cmd_modify_qp(qp, attributes, mask, &mut command, size_of_val(&command)) }
}

pub(crate) unsafe extern "C" fn query_qp(
    qp: *mut sys::ibv_qp,
    attributes: *mut sys::ibv_qp_attr,
    mask: c_int,
    init: *mut sys::ibv_qp_init_attr,
) -> c_int {
    let mut command = Default::default();
    // SAFETY: By the verb's contract, and the buffer has the stated size.
    unsafe {
        sys::ibv_cmd_query_qp(
            qp,
            attributes,
            mask,
            init,
            &mut command,
            size_of_val(&command),
        )
    }
}

pub(crate) unsafe extern "C" fn post_recv(
    qp: *mut sys::ibv_qp,
    first: *mut sys::ibv_recv_wr,
    bad: *mut *mut sys::ibv_recv_wr,
) -> c_int {
    // SAFETY: By the verb's contract.
    unsafe {
        post_list(first, bad, |next| {
            require(
                (*qp).state != sys::IBV_QPS_RESET && (*qp).qp_type != sys::IBV_QPT_XRC_RECV,
                EINVAL,
            )?;
            Qp::state(qp)
                .receives
                .as_ref()
                .ok_or(EINVAL)?
                .lock()
                .post(next)
        })
    }
}

pub(crate) unsafe extern "C" fn destroy_qp(qp: *mut sys::ibv_qp) -> c_int {
    // SAFETY: By the verb's contract.
    unsafe {
        match ((*qp).qp_type, sys::ibv_cmd_destroy_qp(qp)) {
            (sys::IBV_QPT_XRC_RECV, status) => Target::release(qp, status),
            (_, status) => Qp::release(qp, status),
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The RDMA CM: the calls of `rdma_cm.h`.

mod address;
mod event;
mod id;

pub(crate) use id::Service;

use crate::{
    c,
    object::{array, err_ptr, errno, inner, module_name},
    qp::{ib_create_qp_kernel, ib_destroy_qp_user},
    records::{gid, read_gid},
};
use core::ptr::{self, NonNull};
use id::Id;
use kernel::{error::from_err_ptr, prelude::*};
use rrdma_abstractions::net::NamespaceRef;
use rrdma_core::cma::{CmId, ConnParam};
use rrdma_wire::{mad::cm::Reason, Gid, Qpn};

/// # Safety
///
/// By the contract, for the ID.
unsafe fn with_id(raw: *mut c::rdma_cm_id, call: impl FnOnce(&CmId) -> Result) -> c_int {
    // SAFETY: By the caller's guarantee.
    errno(|| unsafe { Id::from_raw(raw) }.with(call))
}

/// # Safety
///
/// `param` must be valid for `'a`, or null.
unsafe fn parameters<'a>(param: *const c::rdma_conn_param) -> Result<(ConnParam, &'a [u8])> {
    // SAFETY: By the caller's guarantee.
    let param = unsafe { param.as_ref() }.ok_or(EINVAL)?;
    // SAFETY: As above.
    let private = unsafe { array(param.private_data.cast(), param.private_data_len) }?;
    let translated = ConnParam {
        qpn: Qpn::new(param.qp_num),
        srq: param.srq != 0,
        responder_resources: param.responder_resources,
        initiator_depth: param.initiator_depth,
        flow_control: param.flow_control != 0,
        retry_count: param.retry_count,
        rnr_retry: param.rnr_retry_count,
    };
    Ok((translated, private))
}

#[no_mangle]
unsafe extern "C" fn __rdma_create_kernel_id(
    net: *mut c::net,
    handler: c::rdma_cm_event_handler,
    context: *mut c_void,
    space: c::rdma_ucm_port_space,
    kind: c::ib_qp_type,
    caller: *const c_char,
) -> *mut c::rdma_cm_id {
    err_ptr(|| {
        if (space, kind) != (c::RDMA_PS_TCP, c::IB_QPT_RC) {
            return Err(EOPNOTSUPP);
        }
        // SAFETY: By the contract.
        let (namespace, name) = unsafe {
            (
                NamespaceRef::from_raw(NonNull::new(net.cast()).ok_or(EINVAL)?),
                module_name(caller),
            )
        };
        Id::create((net, handler, context), |handler| {
            CmId::new(namespace, name, handler)
        })
    })
}

#[no_mangle]
unsafe extern "C" fn rdma_destroy_id(id: *mut c::rdma_cm_id) {
    // SAFETY: By the contract.
    unsafe { Id::from_raw(id) }.destroy();
}

#[no_mangle]
unsafe extern "C" fn rdma_lock_handler(id: *mut c::rdma_cm_id) {
    // SAFETY: By the contract.
    core::mem::forget(unsafe { Id::from_raw(id) }.handler_lock.lock());
}

#[no_mangle]
unsafe extern "C" fn rdma_unlock_handler(id: *mut c::rdma_cm_id) {
    // SAFETY: By the contract, the caller has taken the lock with `rdma_lock_handler`.
    unsafe {
        let id = Id::from_raw(id);
        drop(kernel::sync::MutexGuard::new(&id.handler_lock, ()));
    }
}

#[no_mangle]
unsafe extern "C" fn rdma_bind_addr(raw: *mut c::rdma_cm_id, local: *mut c::sockaddr) -> c_int {
    // SAFETY: By the contract.
    let (id, local) = unsafe { (Id::from_raw(raw), address::read(local)) };
    errno(|| {
        id.with(|core| core.bind(local?.ok_or(EAFNOSUPPORT)?))
            .and_then(|()| id.refresh())
    })
}

#[no_mangle]
unsafe extern "C" fn rdma_listen(raw: *mut c::rdma_cm_id, backlog: c_int) -> c_int {
    // SAFETY: By the contract.
    let id = unsafe { Id::from_raw(raw) };
    errno(|| {
        id.with(|core| core.listen(backlog.try_into().unwrap_or(0)))
            .and_then(|()| id.refresh())
    })
}

#[no_mangle]
unsafe extern "C" fn rdma_resolve_addr(
    id: *mut c::rdma_cm_id,
    local: *mut c::sockaddr,
    remote: *const c::sockaddr,
    timeout_ms: c_ulong,
) -> c_int {
    // SAFETY: By the contract. No event can come before the call, so nobody else uses the field.
    unsafe {
        with_id(id, |core| {
            let (local, remote) = (
                address::read(local)?,
                address::read(remote)?.ok_or(EAFNOSUPPORT)?,
            );
            address::write(remote, &raw mut (*id).route.addr.dst_addr);
            core.resolve_address(local, remote, timeout_ms.try_into().unwrap_or(u32::MAX))
        })
    }
}

/// The CM has its own timeout.
#[no_mangle]
unsafe extern "C" fn rdma_resolve_route(id: *mut c::rdma_cm_id, _timeout_ms: c_ulong) -> c_int {
    // SAFETY: By the contract.
    unsafe { with_id(id, |core| core.resolve_route()) }
}

#[no_mangle]
unsafe extern "C" fn rdma_create_qp(
    id: *mut c::rdma_cm_id,
    pd: *mut c::ib_pd,
    init: *mut c::ib_qp_init_attr,
) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        with_id(id, |core| {
            (*init).port_num = (*id).port_num;
            let qp = from_err_ptr(ib_create_qp_kernel(pd, init, ptr::null()))?;
            core.attach_qp(&inner(qp).core)
                .inspect_err(|_| _ = ib_destroy_qp_user(qp, ptr::null_mut()))?;
            (*id).qp = qp;
            Ok(())
        })
    }
}

#[no_mangle]
unsafe extern "C" fn rdma_destroy_qp(id: *mut c::rdma_cm_id) {
    // SAFETY: By the contract. An ID that cannot be detached has lost its device, and moves no QP.
    unsafe {
        with_id(id, |core| core.detach_qp());
        ib_destroy_qp_user(
            (&raw mut (*id).qp).replace(ptr::null_mut()),
            ptr::null_mut(),
        );
    }
}

#[no_mangle]
unsafe extern "C" fn rdma_connect_locked(
    id: *mut c::rdma_cm_id,
    param: *mut c::rdma_conn_param,
) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        with_id(id, |core| {
            parameters(param).and_then(|(param, private)| core.connect(&param, private))
        })
    }
}

#[no_mangle]
unsafe extern "C" fn rdma_connect(
    raw: *mut c::rdma_cm_id,
    param: *mut c::rdma_conn_param,
) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        let id = Id::from_raw(raw);
        let _no_events = id.handler_lock.lock();
        rdma_connect_locked(raw, param)
    }
}

#[no_mangle]
unsafe extern "C" fn rdma_accept(id: *mut c::rdma_cm_id, param: *mut c::rdma_conn_param) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        with_id(id, |core| {
            parameters(param).and_then(|(param, private)| core.accept(&param, private))
        })
    }
}

#[no_mangle]
unsafe extern "C" fn rdma_reject(
    id: *mut c::rdma_cm_id,
    private: *const c_void,
    len: u8,
    reason: u8,
) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        with_id(id, |core| {
            core.reject_for(Reason(reason.into()), array(private.cast(), len)?)
        })
    }
}

#[no_mangle]
unsafe extern "C" fn rdma_disconnect(id: *mut c::rdma_cm_id) -> c_int {
    // SAFETY: By the contract.
    unsafe { with_id(id, |core| core.disconnect()) }
}

#[no_mangle]
unsafe extern "C" fn rdma_notify(id: *mut c::rdma_cm_id, event: c::ib_event_type) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        with_id(id, |core| {
            (event == c::IB_EVENT_COMM_EST)
                .then(|| core.notify())
                .ok_or(EINVAL)
        })
    }
}

#[no_mangle]
unsafe extern "C" fn rdma_set_afonly(id: *mut c::rdma_cm_id, on: c_int) -> c_int {
    // SAFETY: By the contract.
    unsafe { with_id(id, |core| core.set_one_family(on != 0)) }
}

#[no_mangle]
unsafe extern "C" fn rdma_set_min_rnr_timer(id: *mut c::rdma_cm_id, code: u8) -> c_int {
    // SAFETY: By the contract.
    unsafe { with_id(id, |core| core.set_min_rnr_timer(code)) }
}

#[no_mangle]
unsafe extern "C" fn rdma_set_service_type(id: *mut c::rdma_cm_id, class: c_int) {
    // SAFETY: By the contract.
    unsafe { with_id(id, |core| core.set_traffic_class(class as u8)) };
}

/// RDS calls this under a spinlock, so it looks only at the C structure.
#[no_mangle]
unsafe extern "C" fn rdma_read_gids(
    id: *mut c::rdma_cm_id,
    source: *mut c::ib_gid,
    destination: *mut c::ib_gid,
) {
    // SAFETY: By the contract. Each GID is optional.
    unsafe {
        let (ends, path) = (&raw const (*id).route.addr, (*id).route.path_rec.as_ref());
        let path = path.filter(|path| path.rec_type == c::SA_PATH_REC_TYPE_IB);
        for (to, from, of_path) in [
            (
                source,
                &raw const (*ends).src_addr,
                path.map(|path| path.sgid),
            ),
            (
                destination,
                &raw const (*ends).dst_addr,
                path.map(|path| path.dgid),
            ),
        ] {
            let known = address::read(from.cast())
                .ok()
                .flatten()
                .filter(|_| !(*id).device.is_null());
            let known = of_path
                .map(read_gid)
                .or(known.map(|end| Gid::from_ip(end.ip())));
            if !to.is_null() {
                to.write(gid(known.unwrap_or_default()));
            }
        }
    }
}

#[no_mangle]
unsafe extern "C" fn rdma_consumer_reject_data(
    _: *mut c::rdma_cm_id,
    event: *mut c::rdma_cm_event,
    len: *mut u8,
) -> *const c_void {
    // SAFETY: By the contract. The event is a rejection, whose parameters are a connection's.
    unsafe {
        let param = &(*event).param.conn;
        let is_consumers = (*event).status == Reason::CONSUMER.0.into();
        len.write(if is_consumers {
            param.private_data_len
        } else {
            0
        });
        if is_consumers {
            param.private_data
        } else {
            ptr::null()
        }
    }
}

declared_in_c!(
    __rdma_create_kernel_id,
    rdma_destroy_id,
    rdma_lock_handler,
    rdma_unlock_handler,
    rdma_bind_addr,
    rdma_listen,
    rdma_resolve_addr,
    rdma_resolve_route,
    rdma_create_qp,
    rdma_destroy_qp,
    rdma_connect_locked,
    rdma_connect,
    rdma_accept,
    rdma_reject,
    rdma_disconnect,
    rdma_notify,
    rdma_set_afonly,
    rdma_set_min_rnr_timer,
    rdma_set_service_type,
    rdma_read_gids,
    rdma_consumer_reject_data,
);

// SPDX-License-Identifier: GPL-2.0

//! The calls of `ib_cm.h`, on InfiniBand: connections to a service ID, along a path that is given.
//!
//! C holds one reference to an ID, until it destroys that or its handler returns an error.

use crate::{
    c,
    device::Device,
    object::{array, err_ptr, errno},
    qp::attributes,
    records,
};
use core::{convert::Infallible, ptr};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc, ArcBorrow, LockClassKey, Mutex, MutexGuard, SetOnce,
    },
    types::Opaque,
};
use rrdma_abstractions::{net::NamespaceTag, sync::SleepableRevocable};
use rrdma_core::cma::{CmId, ConnParam, ConnectRequest, Detail, Event, EventKind, Handler, IdRef};
use rrdma_wire::{
    mad::cm::{Reason, ServiceId},
    Psn, Qpn,
};

#[repr(C)]
#[pin_data]
struct Id {
    #[pin]
    raw: Opaque<c::ib_cm_id>,
    /// Whether C still has it. It is locked while its handler runs.
    #[pin]
    is_live: Mutex<bool>,
    /// It has this ID for its handler. Revoking it breaks the cycle.
    #[pin]
    core: SleepableRevocable<SetOnce<CmId>>,
    device: Arc<Device>,
    is_passive: bool,
    has_sent_dreq: Atomic<bool>,
}

// SAFETY: The C structure is written only by its user, who agrees with its handler on when.
unsafe impl Send for Id {}
// SAFETY: As above.
unsafe impl Sync for Id {}

impl Id {
    fn new(raw: c::ib_cm_id, device: Arc<Device>, is_passive: bool) -> Result<Arc<Self>> {
        // A listener's lock is held around a passive ID's.
        let class: Pin<&'static LockClassKey> = match is_passive {
            true => kernel::static_lock_class!(),
            false => kernel::static_lock_class!(),
        };
        let this = pin_init!(Self {
            raw: Opaque::new(raw),
            is_live <- Mutex::new(true, c"ib_cm_id::is_live", class),
            core <- SleepableRevocable::new::<Infallible>(SetOnce::new()),
            device,
            is_passive,
            has_sent_dreq: Atomic::new(false),
        });
        Arc::pin_init(this, GFP_KERNEL)
    }

    /// Gives it its core ID, and C its reference.
    fn open(self: &Arc<Self>, core: CmId) {
        self.core.try_access().map(|slot| slot.populate(core));
        core::mem::forget(self.clone());
    }

    /// # Safety
    ///
    /// `raw` must be an ID's, which is alive when this is called.
    unsafe fn from_raw(raw: *mut c::ib_cm_id) -> Arc<Self> {
        // SAFETY: By the caller's guarantee. The C structure comes first, and each is in an `Arc`.
        unsafe { ArcBorrow::from_raw(raw.cast::<Self>()) }.into()
    }

    fn with<R>(&self, call: impl FnOnce(&CmId) -> Result<R>) -> Result<R> {
        call(
            self.core
                .try_access()
                .ok_or(EINVAL)?
                .as_ref()
                .ok_or(EINVAL)?,
        )
    }

    fn deliver(&self, is_live: MutexGuard<'_, bool>, mut raw: c::ib_cm_event, event: &Event) {
        raw.private_data = event.private().as_ptr().cast_mut().cast();
        let id = self.raw.get();
        if !*is_live {
            return;
        }
        // SAFETY: By the contract, since C has the ID.
        if unsafe {
            (*id)
                .cm_handler
                .is_some_and(|handler| handler(id, &raw) != 0)
        } {
            self.close(is_live);
        }
    }

    fn close(&self, mut is_live: MutexGuard<'_, bool>) {
        if !core::mem::take(&mut *is_live) {
            return;
        }
        // The core waits for an event in progress, which may be waiting for the lock.
        drop(is_live);
        self.core.revoke();
        // SAFETY: This is the reference that `open` gave to C. The caller has another.
        drop(unsafe { Arc::from_raw(self.raw.get().cast::<Self>()) });
    }
}

fn peer(event: &Event) -> ConnParam {
    match event.detail {
        Detail::Connection(param) => param,
        _ => ConnParam::default(),
    }
}

impl Handler for Id {
    fn event(&self, _: &IdRef, event: &Event) {
        let (mut raw, peer) = (c::ib_cm_event::default(), peer(event));
        raw.event = match (event.kind, self.has_sent_dreq.load(Relaxed)) {
            (EventKind::ConnectResponse, _) => {
                let mut reply = c::ib_cm_rep_event_param {
                    remote_qpn: peer.qpn.get(),
                    responder_resources: peer.responder_resources,
                    initiator_depth: peer.initiator_depth,
                    ..Default::default()
                };
                reply.set_rnr_retry_count(peer.rnr_retry.into());
                reply.set_srq(peer.srq.into());
                raw.param.rep_rcvd = reply;
                c::IB_CM_REP_RECEIVED
            }
            (EventKind::Rejected, _) => {
                // The core keeps no ARI, which a user would read to follow a redirection.
                raw.param.rej_rcvd.reason = match event.status as u32 {
                    c::IB_CM_REJ_PORT_CM_REDIRECT | c::IB_CM_REJ_PORT_REDIRECT => {
                        c::IB_CM_REJ_UNSUPPORTED
                    }
                    reason => reason,
                };
                c::IB_CM_REJ_RECEIVED
            }
            (EventKind::Established, _) => c::IB_CM_RTU_RECEIVED,
            (EventKind::Unreachable, _) if self.is_passive => c::IB_CM_REP_ERROR,
            (EventKind::Unreachable, _) => c::IB_CM_REQ_ERROR,
            (EventKind::Disconnected, false) => c::IB_CM_DREQ_RECEIVED,
            (EventKind::Disconnected, true) if event.status != 0 => c::IB_CM_DREQ_ERROR,
            (EventKind::Disconnected, true) => c::IB_CM_DREP_RECEIVED,
            (EventKind::TimeWaitExit, _) => c::IB_CM_TIMEWAIT_EXIT,
            // Its user learns of the device's removal as a client.
            _ => return,
        };
        self.deliver(self.is_live.lock(), raw, event);
    }

    fn request(&self, request: ConnectRequest<'_>) {
        let (listening, event) = (self.is_live.lock(), request.event);
        // SAFETY: The structure is ours.
        let new = Self::new(unsafe { *self.raw.get() }, self.device.clone(), true);
        let (true, Ok(new)) = (*listening, new) else {
            return;
        };
        // Taken first, so that no later event overtakes the request.
        let is_live = new.is_live.lock();
        let Ok(core) = request.into_id(new.clone()) else {
            return;
        };
        // A user may move its QP to RTR before `ib_send_cm_rep` names the PSN. It counts on 0 there.
        let known = core
            .set_receive_psn(Psn::default())
            .and_then(|()| Ok((core.path()?, core.port()?)));
        new.open(core);
        let Ok((path, port)) = known else {
            return new.close(is_live);
        };
        let (mut primary, peer) = (records::path(&(&path).into()), peer(event));
        let mut param = c::ib_cm_req_event_param {
            listen_id: self.raw.get(),
            bth_pkey: path.pkey,
            port,
            primary_path: &mut primary,
            remote_qpn: peer.qpn.get(),
            qp_type: c::IB_QPT_RC,
            responder_resources: peer.responder_resources,
            initiator_depth: peer.initiator_depth,
            ..Default::default()
        };
        param.set_retry_count(peer.retry_count.into());
        param.set_rnr_retry_count(peer.rnr_retry.into());
        param.set_srq(peer.srq.into());
        let mut raw = c::ib_cm_event::default();
        (raw.event, raw.param.req_rcvd) = (c::IB_CM_REQ_RECEIVED, param);
        new.deliver(is_live, raw, event);
    }
}

/// # Safety
///
/// By the contract, for the ID.
unsafe fn with_id(raw: *mut c::ib_cm_id, call: impl FnOnce(&Id, &CmId) -> Result) -> c_int {
    // SAFETY: By the caller's guarantee.
    let id = unsafe { Id::from_raw(raw) };
    errno(|| id.with(|core| call(&id, core)))
}

#[no_mangle]
unsafe extern "C" fn ib_create_cm_id(
    raw_device: *mut c::ib_device,
    cm_handler: c::ib_cm_handler,
    context: *mut c_void,
) -> *mut c::ib_cm_id {
    // SAFETY: By the contract.
    let device = unsafe { Device::from_raw(raw_device) };
    err_ptr(|| {
        if device.core.port(1)?.is_roce() {
            return Err(EOPNOTSUPP);
        }
        let raw = c::ib_cm_id {
            cm_handler,
            context,
            device: raw_device,
            remote_cm_qpn: 1,
            ..Default::default()
        };
        let id = Id::new(raw, device.into(), false)?;
        id.open(CmId::new(
            NamespaceTag::initial().upgrade()?,
            c"ib_cm",
            id.clone(),
        )?);
        Ok(id.raw.get())
    })
}

#[no_mangle]
unsafe extern "C" fn ib_destroy_cm_id(raw: *mut c::ib_cm_id) {
    // SAFETY: By the contract.
    let id = unsafe { Id::from_raw(raw) };
    id.close(id.is_live.lock());
}

#[no_mangle]
unsafe extern "C" fn ib_cm_listen(raw: *mut c::ib_cm_id, service: u64) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        (*raw).service_id = service;
        with_id(raw, |id, core| {
            core.listen_for(&id.device.core, ServiceId(u64::from_be(service)))
        })
    }
}

/// The CM has its own timeouts and retries.
#[no_mangle]
unsafe extern "C" fn ib_send_cm_req(raw: *mut c::ib_cm_id, req: *mut c::ib_cm_req_param) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        with_id(raw, |id, core| {
            let req = &*req;
            if req.qp_type != c::IB_QPT_RC || !req.alternate_path.is_null() {
                return Err(EOPNOTSUPP);
            }
            let path = records::read_path(req.primary_path.as_ref().ok_or(EINVAL)?)?;
            core.set_path(
                &id.device.core,
                path.into(),
                ServiceId(u64::from_be(req.service_id)),
            )?;
            core.set_receive_psn(Psn::new(req.starting_psn))?;
            let param = ConnParam {
                qpn: Qpn::new(req.qp_num),
                srq: req.srq != 0,
                responder_resources: req.responder_resources,
                initiator_depth: req.initiator_depth,
                flow_control: req.flow_control != 0,
                retry_count: req.retry_count,
                rnr_retry: req.rnr_retry_count,
            };
            core.connect(
                &param,
                array(req.private_data.cast(), req.private_data_len)?,
            )
        })
    }
}

#[no_mangle]
unsafe extern "C" fn ib_send_cm_rep(raw: *mut c::ib_cm_id, rep: *mut c::ib_cm_rep_param) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        with_id(raw, |_, core| {
            let rep = &*rep;
            core.set_receive_psn(Psn::new(rep.starting_psn))?;
            let param = ConnParam {
                qpn: Qpn::new(rep.qp_num),
                srq: rep.srq != 0,
                responder_resources: rep.responder_resources,
                initiator_depth: rep.initiator_depth,
                flow_control: rep.flow_control != 0,
                retry_count: 0,
                rnr_retry: rep.rnr_retry_count,
            };
            core.accept(
                &param,
                array(rep.private_data.cast(), rep.private_data_len)?,
            )
        })
    }
}

/// The CM puts private data only in a REQ, a REP and a REJ.
fn without_data(len: u8) -> Result {
    (len == 0).then_some(()).ok_or(EOPNOTSUPP)
}

#[no_mangle]
unsafe extern "C" fn ib_send_cm_rtu(raw: *mut c::ib_cm_id, _: *const c_void, len: u8) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        with_id(raw, |_, core| {
            without_data(len).and_then(|()| core.confirm())
        })
    }
}

#[no_mangle]
unsafe extern "C" fn ib_send_cm_rej(
    raw: *mut c::ib_cm_id,
    reason: c::ib_cm_rej_reason,
    _: *mut c_void,
    information_len: u8,
    private: *const c_void,
    len: u8,
) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        with_id(raw, |_, core| {
            without_data(information_len)?;
            core.reject_for(Reason(reason.try_into()?), array(private.cast(), len)?)
        })
    }
}

#[no_mangle]
unsafe extern "C" fn ib_send_cm_dreq(raw: *mut c::ib_cm_id, _: *const c_void, len: u8) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        with_id(raw, |id, core| {
            without_data(len)?;
            id.has_sent_dreq.store(true, Relaxed);
            core.disconnect()
        })
    }
}

#[no_mangle]
unsafe extern "C" fn ib_send_cm_drep(raw: *mut c::ib_cm_id, _: *const c_void, len: u8) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        with_id(raw, |_, core| {
            without_data(len).and_then(|()| core.disconnect())
        })
    }
}

#[no_mangle]
unsafe extern "C" fn ib_cm_notify(raw: *mut c::ib_cm_id, event: c::ib_event_type) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        with_id(raw, |_, core| {
            (event == c::IB_EVENT_COMM_EST)
                .then(|| core.notify())
                .ok_or(EINVAL)
        })
    }
}

/// Only the state of `attributes` is initialised.
#[no_mangle]
unsafe extern "C" fn ib_cm_init_qp_attr(
    raw: *mut c::ib_cm_id,
    attributes: *mut c::ib_qp_attr,
    mask: *mut c_int,
) -> c_int {
    // SAFETY: By the contract.
    unsafe {
        with_id(raw, |_, core| {
            let state = attributes::state(ptr::read(&raw const (*attributes).qp_state))?;
            let (described, fields) = attributes::describe(&core.qp_change(state)?);
            attributes.write(described);
            mask.write(fields as c_int);
            Ok(())
        })
    }
}

declared_in_c!(
    ib_create_cm_id,
    ib_destroy_cm_id,
    ib_cm_listen,
    ib_send_cm_req,
    ib_send_cm_rep,
    ib_send_cm_rtu,
    ib_send_cm_rej,
    ib_send_cm_dreq,
    ib_send_cm_drep,
    ib_cm_notify,
    ib_cm_init_qp_attr,
);

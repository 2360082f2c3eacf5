// SPDX-License-Identifier: GPL-2.0

//! `struct ib_qp`.

pub(crate) mod attributes;

use crate::{
    c,
    device::Device,
    object::{destroy, err_ptr, errno, inner, Blank, Object, Ptr},
    records::read_gid,
};
use core::convert::Infallible;
use kernel::{
    prelude::*,
    sync::{new_spinlock_irq, Arc, SpinLockIrq},
};
use rrdma_abstractions::sync::Entry;
use rrdma_core::verbs::{self, Listener, QpCapacity, QpEvent, QpOptions, QpSpec, QpType};

pub(crate) struct Qp {
    /// It goes first, so that no completion names a QP that is being destroyed.
    _listed: Entry<Ptr<c::ib_qp>>,
    pub(crate) core: verbs::Qp,
    /// Covers `rdma_mrs` and `sig_mrs`.
    pub(crate) mr_lists: Pin<KBox<SpinLockIrq<()>>>,
    pub(crate) dma_key: u32,
    signal_type: c::ib_sig_type,
    capacity: c::ib_qp_cap,
}

// SAFETY: It is plain data.
unsafe impl Object for c::ib_qp {
    type Inner = Qp;
}

/// # Invariants
///
/// It is called only while the QP is valid and filled in: from its first step until it is destroyed.
struct Callback {
    qp: Ptr<c::ib_qp>,
    device: Arc<Device>,
}

impl Listener<QpEvent> for Callback {
    fn notify(&self, event: QpEvent) {
        let mut event = self.device.event(match event {
            QpEvent::RequestError => c::IB_EVENT_QP_REQ_ERR,
            QpEvent::AccessError => c::IB_EVENT_QP_ACCESS_ERR,
            QpEvent::Established => c::IB_EVENT_COMM_EST,
            QpEvent::SendQueueDrained => c::IB_EVENT_SQ_DRAINED,
            QpEvent::LastReceive => c::IB_EVENT_QP_LAST_WQE_REACHED,
            _ => c::IB_EVENT_QP_FATAL,
        });
        let qp = self.qp.0;
        event.element.qp = qp;
        // SAFETY: By the invariant.
        unsafe {
            (*qp)
                .event_handler
                .inspect(|call| call(&mut event, (*qp).qp_context))
        };
    }
}

/// The owner that `rdma resource` shows is that of the PD.
#[no_mangle]
pub(crate) unsafe extern "C" fn ib_create_qp_kernel(
    raw_pd: *mut c::ib_pd,
    init: *mut c::ib_qp_init_attr,
    _caller: *const c_char,
) -> *mut c::ib_qp {
    // SAFETY: By the contract.
    let (pd, init) = unsafe { (inner(raw_pd), &mut *init) };
    err_ptr(|| {
        let kind = match (init.qp_type, init.create_flags) {
            (c::IB_QPT_RC, 0) => QpType::Rc,
            (c::IB_QPT_UD, 0) => QpType::Ud,
            _ => return Err(EOPNOTSUPP),
        };
        if init.send_cq.is_null() || init.recv_cq.is_null() || init.cap.max_inline_data != 0 {
            return Err(EINVAL);
        }
        // SAFETY: By the contract.
        let (send_cq, recv_cq, srq) = unsafe {
            (
                inner(init.send_cq).core(),
                inner(init.recv_cq).core(),
                (!init.srq.is_null()).then(|| inner(init.srq)),
            )
        };
        // Each `rdma_rw_ctx` takes a request. Users ask for more than they need, and live with the most.
        let cap = &mut init.cap;
        if cap.max_rdma_ctxs != 0 {
            let most = pd.device.core.attributes().limits.work_requests;
            cap.max_send_wr = cap.max_send_wr.saturating_add(cap.max_rdma_ctxs).min(most);
        }
        let capacity = QpCapacity {
            sends: cap.max_send_wr,
            receives: cap.max_recv_wr,
            send_sges: cap.max_send_sge,
            receive_sges: cap.max_recv_sge,
            inline_bytes: 0,
        };
        let mut blank = Blank::<c::ib_qp>::new()?;
        let callback = Callback {
            qp: Ptr(blank.as_ptr()),
            device: pd.device.clone(),
        };
        let core = pd.consumer.create_qp_with(
            QpSpec {
                kind,
                pd: &pd.core,
                send_cq,
                recv_cq,
                capacity,
            },
            QpOptions {
                srq,
                signal_all: init.sq_sig_type == c::IB_SIGNAL_ALL_WR,
            },
            Arc::new(callback, GFP_KERNEL)?,
        )?;
        blank.fill(|qp| {
            (qp.device, qp.pd, qp.srq) = (pd.device.as_ptr(), raw_pd, init.srq);
            (qp.send_cq, qp.recv_cq) = (init.send_cq, init.recv_cq);
            (qp.event_handler, qp.qp_context) = (init.event_handler, init.qp_context);
            (qp.qp_num, qp.qp_type, qp.port) = (core.number().get(), init.qp_type, init.port_num);
            (qp.max_write_sge, qp.max_read_sge) = (capacity.send_sges, capacity.send_sges);
            // SAFETY: The structure stays where it is.
            unsafe {
                c::INIT_LIST_HEAD(&mut qp.rdma_mrs);
                c::INIT_LIST_HEAD(&mut qp.sig_mrs);
            }
        });
        let qp = Qp {
            mr_lists: KBox::pin_init(new_spinlock_irq!(()), GFP_KERNEL)?,
            _listed: pd
                .device
                .qps
                .insert::<Infallible>(core.number().get(), Ptr(blank.as_ptr()))?,
            core,
            dma_key: pd.dma.key(),
            signal_type: init.sq_sig_type,
            capacity: init.cap,
        };
        Ok(blank.finish(qp))
    })
}

#[no_mangle]
pub(crate) unsafe extern "C" fn ib_destroy_qp_user(
    qp: *mut c::ib_qp,
    _: *mut c::ib_udata,
) -> c_int {
    // SAFETY: By the contract.
    unsafe { destroy(qp) };
    0
}

#[no_mangle]
unsafe extern "C" fn ib_attach_mcast(qp: *mut c::ib_qp, group: *mut c::ib_gid, _lid: u16) -> c_int {
    // SAFETY: By the contract.
    errno(|| unsafe { inner(qp).core.attach_to(read_gid(group.read_unaligned())) })
}

#[no_mangle]
unsafe extern "C" fn ib_detach_mcast(qp: *mut c::ib_qp, group: *mut c::ib_gid, _lid: u16) -> c_int {
    // SAFETY: By the contract.
    errno(|| unsafe { inner(qp).core.detach_from(read_gid(group.read_unaligned())) })
}

declared_in_c!(
    ib_create_qp_kernel,
    ib_destroy_qp_user,
    ib_attach_mcast,
    ib_detach_mcast
);

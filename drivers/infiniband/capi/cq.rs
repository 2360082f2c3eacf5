// SPDX-License-Identifier: GPL-2.0

//! `struct ib_cq`, in its three kinds: bare, with a polling context, and from the pool.

use crate::{
    c,
    device::{Device, PooledCq},
    object::{destroy, err_ptr, inner, module_name, Blank, Object, Ptr},
};
use core::ptr::NonNull;
use kernel::{
    cpu::{self, CpuId},
    error::from_result,
    prelude::*,
    sync::Arc,
};
use rrdma_abstractions::sync::SleepableGuard;
use rrdma_core::verbs::{
    self, CompletionHandler, CqEvent, Listener, Notify, PollContext, PolledCq, WorkCompletion,
};

enum Queue {
    Bare(verbs::Cq),
    Polled(PolledCq),
}

pub(crate) struct Cq {
    queue: Queue,
    device: Arc<Device>,
}

// SAFETY: It is plain data.
unsafe impl Object for c::ib_cq {
    type Inner = Cq;
}

impl Cq {
    pub(crate) fn core(&self) -> &verbs::Cq {
        match &self.queue {
            Queue::Bare(cq) => cq,
            Queue::Polled(polled) => polled.cq(),
        }
    }

    pub(crate) fn polled(&self) -> Option<&PolledCq> {
        match &self.queue {
            Queue::Bare(_) => None,
            Queue::Polled(polled) => Some(polled),
        }
    }
}

/// Gives `None` if the QP has been destroyed: its user may have freed what the request points to.
/// Otherwise the QP's destruction waits for the guard.
fn translate<'a>(
    device: &'a Device,
    polled: &WorkCompletion,
) -> Option<(c::ib_wc, SleepableGuard<'a, Ptr<c::ib_qp>>)> {
    let (completion, qp) = (&polled.completion, device.qps.get(polled.qp.get())?);
    let mut wc = c::ib_wc {
        qp: qp.0,
        status: completion.status.code(),
        vendor_err: completion.status.vendor_err(),
        opcode: completion.kind.code(),
        byte_len: completion.len,
        port_num: 1,
        ..Default::default()
    };
    wc.__bindgen_anon_1.wr_id = completion.id;
    if let Some(imm) = completion.imm {
        (wc.ex.imm_data, wc.wc_flags) = (u32::from_ne_bytes(imm), c::IB_WC_WITH_IMM as c_int);
    }
    if let Some(key) = completion.invalidated {
        (wc.ex.invalidate_rkey, wc.wc_flags) = (key, c::IB_WC_WITH_INVALIDATE as c_int);
    }
    if let Some(source) = completion.source {
        (wc.src_qp, wc.slid, wc.sl) = (source.qp.get(), source.lid.into(), source.service_level);
        (wc.dlid_path_bits, wc.pkey_index) = (source.path_bits, source.pkey_index.into());
        wc.wc_flags |= if source.has_grh {
            c::IB_WC_GRH as c_int
        } else {
            0
        };
    }
    Some((wc, qp))
}

/// # Invariants
///
/// It is called only while the CQ is valid and filled in: from when that has a QP, until it is destroyed.
struct Callbacks {
    cq: Ptr<c::ib_cq>,
    device: Arc<Device>,
}

impl CompletionHandler for Callbacks {
    fn complete(&self, completion: &WorkCompletion) {
        // The target of SRP destroys a QP without draining it, on a CQ that others go on using.
        let Some((mut wc, _qp)) = translate(&self.device, completion) else {
            return;
        };
        // SAFETY: By the contract, the ID of a request to such a CQ is null or an `ib_cqe`.
        // iSER's is in a packed structure.
        unsafe {
            let cqe = NonNull::new(wc.__bindgen_anon_1.wr_cqe);
            if let Some(done) = cqe.and_then(|cqe| cqe.read_unaligned().done) {
                done(self.cq.0, &mut wc);
            }
        }
    }

    fn overflow(&self) {
        let mut event = self.device.event(c::IB_EVENT_CQ_ERR);
        event.element.cq = self.cq.0;
        // SAFETY: By the invariant.
        unsafe {
            (*self.cq.0)
                .event_handler
                .inspect(|call| call(&mut event, (*self.cq.0).cq_context))
        };
    }
}

impl Listener<CqEvent> for Callbacks {
    fn notify(&self, event: CqEvent) {
        let cq = self.cq.0;
        if event == CqEvent::Overflow {
            return self.overflow();
        }
        // SAFETY: By the invariant.
        unsafe {
            (*cq)
                .comp_handler
                .inspect(|call| call(cq, (*cq).cq_context))
        };
    }
}

/// Users size a CQ as hardware lets them, which rounds up.
fn create(
    device: Arc<Device>,
    entries: u32,
    create: impl FnOnce(u32, Arc<Callbacks>) -> Result<Queue>,
    fill: impl FnOnce(&mut c::ib_cq),
) -> Result<*mut c::ib_cq> {
    let most = device.core.attributes().limits.cq_entries;
    if !(1..=most).contains(&entries) {
        return Err(EINVAL);
    }
    let mut blank = Blank::<c::ib_cq>::new()?;
    let callbacks = Callbacks {
        cq: Ptr(blank.as_ptr()),
        device: device.clone(),
    };
    let queue = create(
        entries.next_power_of_two().min(most),
        Arc::new(callbacks, GFP_KERNEL)?,
    )?;
    let cq = Cq { queue, device };
    blank.fill(|raw| {
        (raw.device, raw.cqe, raw.res.id) = (
            cq.device.as_ptr(),
            cq.core().capacity() as c_int,
            cq.core().id(),
        );
        fill(raw);
    });
    Ok(blank.finish(cq))
}

fn poll_context(context: c::ib_poll_context) -> Result<PollContext> {
    match context {
        c::IB_POLL_SOFTIRQ => Ok(PollContext::Softirq),
        c::IB_POLL_WORKQUEUE | c::IB_POLL_UNBOUND_WORKQUEUE => Ok(PollContext::Thread),
        c::IB_POLL_DIRECT => Ok(PollContext::Direct),
        _ => Err(EINVAL),
    }
}

fn create_polled(
    device: Arc<Device>,
    name: &'static CStr,
    private: *mut c_void,
    entries: u32,
    context: c::ib_poll_context,
) -> Result<*mut c::ib_cq> {
    let (consumer, polling) = (device.consumer(name), poll_context(context)?);
    create(
        device,
        entries,
        |entries, callbacks| {
            consumer
                .create_polled_cq(entries, polling, callbacks)
                .map(Queue::Polled)
        },
        |raw| (raw.cq_context, raw.poll_ctx) = (private, context),
    )
}

#[no_mangle]
unsafe extern "C" fn __ib_create_cq(
    device: *mut c::ib_device,
    on_completion: c::ib_comp_handler,
    on_event: Option<unsafe extern "C" fn(*mut c::ib_event, *mut c_void)>,
    private: *mut c_void,
    init: *const c::ib_cq_init_attr,
    caller: *const c_char,
) -> *mut c::ib_cq {
    // SAFETY: By the contract.
    let (device, init, name) = unsafe { (Device::from_raw(device), &*init, module_name(caller)) };
    err_ptr(|| match init.flags {
        0 => create(
            device.into(),
            init.cqe,
            |entries, callbacks| {
                device
                    .consumer(name)
                    .create_cq(entries, callbacks)
                    .map(Queue::Bare)
            },
            |raw| {
                (raw.comp_handler, raw.event_handler, raw.cq_context) =
                    (on_completion, on_event, private)
            },
        ),
        _ => Err(EOPNOTSUPP),
    })
}

/// A handler runs where its completion was made, so the vector means nothing.
#[no_mangle]
unsafe extern "C" fn __ib_alloc_cq(
    device: *mut c::ib_device,
    private: *mut c_void,
    entries: c_int,
    _vector: c_int,
    context: c::ib_poll_context,
    caller: *const c_char,
) -> *mut c::ib_cq {
    // SAFETY: By the contract.
    unsafe { __ib_alloc_cq_any(device, private, entries, context, caller) }
}

#[no_mangle]
unsafe extern "C" fn __ib_alloc_cq_any(
    device: *mut c::ib_device,
    private: *mut c_void,
    entries: c_int,
    context: c::ib_poll_context,
    caller: *const c_char,
) -> *mut c::ib_cq {
    // SAFETY: By the contract.
    let (device, name) = unsafe { (Device::from_raw(device), module_name(caller)) };
    err_ptr(|| create_polled(device.into(), name, private, entries.try_into()?, context))
}

#[no_mangle]
unsafe extern "C" fn ib_free_cq(cq: *mut c::ib_cq) {
    // SAFETY: By the contract.
    unsafe { destroy(cq) }
}

#[no_mangle]
unsafe extern "C" fn ib_destroy_cq_user(cq: *mut c::ib_cq, _: *mut c::ib_udata) -> c_int {
    // SAFETY: By the contract.
    unsafe { destroy(cq) };
    0
}

#[no_mangle]
unsafe extern "C" fn ib_cq_pool_get(
    device: *mut c::ib_device,
    entries: c_uint,
    vector: c_int,
    context: c::ib_poll_context,
) -> *mut c::ib_cq {
    // SAFETY: By the contract.
    let device = unsafe { Device::from_raw(device) };
    err_ptr(|| {
        // A negative vector is any.
        let vector = u32::try_from(vector).unwrap_or_else(|_| CpuId::current().as_u32());
        let vector = vector.checked_rem(cpu::nr_cpu_ids()).unwrap_or(0);
        let pooled = device
            .cq_pool
            .get(entries, (poll_context(context)?, vector), |entries| {
                let cq = create_polled(
                    device.into(),
                    c"ib_core",
                    core::ptr::null_mut(),
                    entries,
                    context,
                )?;
                Ok(PooledCq(Ptr(cq), ib_free_cq))
            })?;
        Ok(pooled.0 .0)
    })
}

#[no_mangle]
unsafe extern "C" fn ib_cq_pool_put(cq: *mut c::ib_cq, entries: c_uint) {
    // SAFETY: By the contract. The CQ may hold the last reference to the device, so this is another.
    let device = unsafe { inner(cq) }.device.clone();
    device.cq_pool.put(entries, |pooled| pooled.0 .0 == cq);
}

/// A budget of -1 is none.
#[no_mangle]
unsafe extern "C" fn ib_process_cq_direct(cq: *mut c::ib_cq, budget: c_int) -> c_int {
    let budget = budget.try_into().unwrap_or(c_int::MAX as u32);
    // SAFETY: By the contract.
    unsafe { inner(cq) }
        .polled()
        .map_or(0, |cq| cq.process(budget) as c_int)
}

pub(crate) unsafe extern "C" fn poll_cq(
    cq: *mut c::ib_cq,
    room: c_int,
    to: *mut c::ib_wc,
) -> c_int {
    // SAFETY: By the contract.
    let cq = unsafe { inner(cq) };
    let polled = core::iter::from_fn(|| cq.core().poll().ok().flatten());
    let completions = polled.filter_map(|polled| translate(&cq.device, &polled));
    let mut filled = 0;
    for (count, (wc, _qp)) in (1..=room).zip(completions) {
        // SAFETY: By the contract, the array has that room.
        unsafe { to.add(filled as usize).write(wc) };
        filled = count;
    }
    filled
}

pub(crate) unsafe extern "C" fn req_notify_cq(
    cq: *mut c::ib_cq,
    flags: c::ib_cq_notify_flags,
) -> c_int {
    // SAFETY: By the contract.
    let cq = unsafe { inner(cq) }.core();
    from_result(|| {
        cq.arm(match flags & c::IB_CQ_SOLICITED_MASK {
            c::IB_CQ_SOLICITED => Notify::Solicited,
            _ => Notify::All,
        })?;
        Ok(c_int::from(
            flags & c::IB_CQ_REPORT_MISSED_EVENTS != 0 && cq.backlog()? != 0,
        ))
    })
}

declared_in_c!(
    __ib_create_cq,
    __ib_alloc_cq,
    __ib_alloc_cq_any,
    ib_free_cq,
    ib_destroy_cq_user,
    ib_cq_pool_get,
    ib_cq_pool_put,
    ib_process_cq_direct,
);

// SPDX-License-Identifier: GPL-2.0

//! The verbs for kernel code.

use super::{Ah, CompletionHandler, Cq, FastMr, Mr, Pd, PollContext, PolledCq, Qp, Srq};
use crate::{
    device::Device,
    faults::Occasion,
    provider::CqInit,
    reasons::{Event, Verb, VerbResult},
    restrack::QpRequest,
    types::{
        Access, AddressRequest, CqEvent, Events, Listener, Owner, QpCapacity, QpEvent, QpType,
        SrqEvent,
    },
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::mm::DirectMap;

/// What a kernel queue pair is made from.
pub struct QpSpec<'a> {
    /// Its transport.
    pub kind: QpType,
    /// The memory and the address handles that it may use.
    pub pd: &'a Pd,
    /// Where its sends complete.
    pub send_cq: &'a Cq,
    /// Where its receives complete.
    pub recv_cq: &'a Cq,
    /// The least that its queues must hold.
    pub capacity: QpCapacity,
}

/// What else a queue pair can be made with.
#[derive(Clone, Copy, Default)]
pub struct QpOptions<'a> {
    /// Where its receives come from, in place of a queue of its own.
    pub srq: Option<&'a Srq>,
    /// Whether every send makes a completion.
    pub signal_all: bool,
}

/// Makes verbs objects on one device, for a part of the kernel.
///
/// The objects do not keep the device registered. Once it is gone they fail with `EIO`, and their
/// listeners have been dropped; a [`Client`](crate::registry::Client) is told before that.
///
/// # Examples
///
/// An RC queue pair that completes to one CQ, and a receive on it:
///
/// ```
/// use kernel::{prelude::*, sync::Arc};
/// use rrdma_core::{device::Device, verbs::*};
///
/// struct Log;
///
/// impl<E> Listener<E> for Log {
///     fn notify(&self, _: E) {
///         pr_info!("there is an event\n");
///     }
/// }
///
/// let consumer = Consumer::new(Device::find(c"rxe0").ok_or(ENODEV)?, c"example");
/// let (pd, log) = (consumer.create_pd()?, Arc::new(Log, GFP_KERNEL)?);
/// let cq = consumer.create_cq(16, log.clone())?;
/// let capacity = QpCapacity { sends: 8, receives: 8, send_sges: 1, receive_sges: 1, inline_bytes: 0 };
/// let spec = QpSpec { kind: QpType::Rc, pd: &pd, send_cq: &cq, recv_cq: &cq, capacity };
/// let qp = consumer.create_qp(spec, log)?;
/// qp.modify(&QpChange {
///     state: Some(QpState::Init),
///     port: Some(1),
///     pkey_index: Some(0),
///     access: Some(Access::default()),
///     ..QpChange::default()
/// })?;
///
/// let memory = consumer.create_mr(&pd, 4096, AccessFlag::LocalWrite.into())?;
/// qp.post_receive(1, &[memory.sge(0, 4096)])?;
/// qp.drain(|flushed| pr_info!("request {} has ended\n", flushed.completion.id))?;
/// # Ok::<(), Error>(())
/// ```
pub struct Consumer {
    device: Arc<Device>,
    name: &'static CStr,
}

impl Consumer {
    /// `name` is what `rdma resource` shows as the objects' owner.
    pub fn new(device: Arc<Device>, name: &'static CStr) -> Self {
        Self { device, name }
    }

    /// The device.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// Calls a verb, unless a rule of `rrdma fault` refuses it, and reports any refusal.
    fn call<T>(&self, verb: Verb, make: impl FnOnce() -> VerbResult<T>) -> Result<T> {
        let device = self.device.index();
        let made = Occasion {
            device,
            process: None,
            qp: None,
        }
        .check(verb)
        .and_then(|()| make());
        made.map_err(|refused| refused.report(verb, |why| Event::new(None, Some(device), why)))
    }

    /// Makes a protection domain.
    pub fn create_pd(&self) -> Result<Pd> {
        self.call(Verb::AllocPd, || {
            Pd::new(&self.device, Owner::Kernel(self.name))
        })
    }

    /// Makes a region of `len` zeroed bytes, whose addresses start at 0.
    pub fn create_mr(&self, pd: &Pd, len: usize, access: Access) -> Result<Mr> {
        self.call(Verb::RegMr, || {
            Mr::allocate(&self.device, pd.use_ref(), len, access)
        })
    }

    /// Makes a region whose key, the DMA key, opens all memory by its kernel address. The key works
    /// only for the QPs of `pd`, and never for a peer.
    pub fn create_dma_mr(&self, pd: &Pd, memory: DirectMap) -> Result<Mr> {
        if self.device.attributes().limits.fast_mr_segments == 0 {
            return Err(EOPNOTSUPP);
        }
        self.call(Verb::RegMr, || {
            Mr::for_dma(&self.device, pd.use_ref(), memory)
        })
    }

    /// Makes a region for fast registration, of up to `segments` pieces.
    pub fn create_fast_mr(&self, pd: &Pd, segments: u32) -> Result<FastMr> {
        FastMr::new(&self.device, pd.use_ref(), segments)
    }

    /// Makes a shared receive queue, for `receives` of `sges` entries each.
    pub fn create_srq(
        &self,
        pd: &Pd,
        receives: u32,
        sges: u32,
        listener: Arc<dyn Listener<SrqEvent>>,
    ) -> Result<Srq> {
        self.call(Verb::CreateSrq, || {
            Srq::new(
                &self.device,
                (pd.use_ref(), None),
                receives,
                sges,
                Events(listener),
                None,
            )
        })
    }

    /// Makes an address handle. It can take some seconds to find that no neighbour answers for
    /// the address, which gives `ETIMEDOUT`.
    pub fn create_ah(&self, pd: &Pd, request: AddressRequest) -> Result<Ah> {
        self.call(Verb::CreateAh, || {
            Ah::new(&self.device, pd.use_ref(), request)
        })
    }

    /// Makes a completion queue.
    pub fn create_cq(&self, entries: u32, listener: Arc<dyn Listener<CqEvent>>) -> Result<Cq> {
        self.create_any_cq(entries, false, Events(listener))
    }

    /// Makes a completion queue whose completions have timestamps, by the clock that
    /// [`Device::now`] reads. `EOPNOTSUPP` if the device has none.
    pub fn create_stamped_cq(
        &self,
        entries: u32,
        listener: Arc<dyn Listener<CqEvent>>,
    ) -> Result<Cq> {
        self.create_any_cq(entries, true, Events(listener))
    }

    /// Makes a completion queue that hands its completions to `handler`.
    pub fn create_polled_cq(
        &self,
        entries: u32,
        context: PollContext,
        handler: Arc<dyn CompletionHandler>,
    ) -> Result<PolledCq> {
        PolledCq::new(context, handler, |events| {
            self.create_any_cq(entries, false, events)
        })
    }

    fn create_any_cq(&self, entries: u32, stamped: bool, events: Events<CqEvent>) -> Result<Cq> {
        let init = CqInit {
            entries,
            stamped,
            events,
        };
        self.call(Verb::CreateCq, || {
            Cq::new(&self.device, Owner::Kernel(self.name), init, None)
        })
    }

    /// Makes a queue pair in the reset state.
    pub fn create_qp(&self, spec: QpSpec<'_>, listener: Arc<dyn Listener<QpEvent>>) -> Result<Qp> {
        self.create_qp_with(spec, QpOptions::default(), listener)
    }

    /// Likewise, with options.
    pub fn create_qp_with(
        &self,
        spec: QpSpec<'_>,
        options: QpOptions<'_>,
        listener: Arc<dyn Listener<QpEvent>>,
    ) -> Result<Qp> {
        if matches!(spec.kind, QpType::Smi | QpType::Gsi) || spec.kind.is_xrc() {
            return Err(EINVAL);
        }
        self.create_any_qp(spec, options, 0, listener)
    }

    /// Makes a queue pair, which may be the QP0 or QP1 of `port`.
    pub(crate) fn create_any_qp(
        &self,
        spec: QpSpec<'_>,
        options: QpOptions<'_>,
        port: u8,
        listener: Arc<dyn Listener<QpEvent>>,
    ) -> Result<Qp> {
        let request = QpRequest {
            kind: spec.kind,
            port,
            pd: spec.pd.use_ref(),
            cqs: Some([spec.send_cq.use_ref(), spec.recv_cq.use_ref()]),
            xrcd: None,
            srq: options.srq.map(Srq::use_ref),
            capacity: spec.capacity,
            signal_all: options.signal_all,
        };
        self.call(Verb::CreateQp, || {
            Qp::new(&self.device, request, Events(listener), None)
        })
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Commands that make, attach, ring and destroy queue pairs.

use super::{event_source, malformed, unsupported, Command, Reply, EXTENDED};
use crate::{
    provider::MmapEntry,
    reasons::{refuse, Because, VerbResult, Why},
    restrack::QpRequest,
    uapi::uverbs::{
        context::{Context, Objects, UserQp},
        events::EventSource,
    },
    verbs::{Events, Qp, QpCapacity, QpType, TargetOpening},
};
use core::{convert::Infallible, mem::offset_of};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::uapi;
use rrdma_wire::Gid;
use zerocopy::Immutable;

fn kind(number: u8) -> VerbResult<QpType> {
    match number.into() {
        uapi::IB_UVERBS_QPT_RC => Ok(QpType::Rc),
        uapi::IB_UVERBS_QPT_UC => Ok(QpType::Uc),
        uapi::IB_UVERBS_QPT_UD => Ok(QpType::Ud),
        uapi::IB_UVERBS_QPT_XRC_INI => Ok(QpType::XrcInitiator),
        uapi::IB_UVERBS_QPT_XRC_TGT => Ok(QpType::XrcTarget),
        uapi::IB_UVERBS_QPT_RAW_PACKET | uapi::IB_UVERBS_QPT_DRIVER => {
            refuse(EOPNOTSUPP, Why::BadQpType { kind: number })
        }
        _ => refuse(EINVAL, Why::BadQpType { kind: number }),
    }
}

fn create<T: IntoBytes + Immutable>(
    context: &Context,
    request: uapi::ib_uverbs_ex_create_qp,
    reply: Reply<T>,
    respond: impl FnOnce(uapi::ib_uverbs_create_qp_resp) -> T,
) -> VerbResult {
    if request.reserved != 0 {
        return Err(malformed());
    }
    if request.comp_mask != 0 || request.create_flags != 0 {
        return Err(unsupported());
    }
    let source = event_source(context, request.user_handle)?;
    let (events, mut user) = (Events(source.clone()), reply.user_data(context));
    let (qp, opening) = match kind(request.qp_type)? {
        // The handle of its XRC domain stands in place of a PD's.
        QpType::XrcTarget => {
            let mut opening = target_opening(context, request.pd_handle)?;
            (
                opening.create(&context.device, events, &mut user)?,
                Some(opening),
            )
        }
        kind => {
            let made_from = context.with(|objects| made_from(objects, kind, &request))?;
            (
                Qp::new(&context.device, made_from, events, Some(&mut user))?,
                None,
            )
        }
    };
    reply.send_with(&respond(describe(&qp)), &user)?;
    keep(context, qp, source, user.into_mmap_entries(), opening)
}

fn made_from(
    objects: &Objects,
    kind: QpType,
    request: &uapi::ib_uverbs_ex_create_qp,
) -> VerbResult<QpRequest> {
    let receives = kind != QpType::XrcInitiator;
    let srq = (receives && request.is_srq != 0).then(|| objects.srqs.get(request.srq_handle));
    let srq = srq.transpose()?.map(|kept| kept.srq.use_ref());
    // Without a queue of its own, these two may hold anything.
    let own = |size| if receives && srq.is_none() { size } else { 0 };
    let recv_cq = if receives {
        request.recv_cq_handle
    } else {
        request.send_cq_handle
    };
    let cq = |handle| objects.cqs.get(handle).map(|kept| kept.cq.use_ref());
    Ok(QpRequest {
        port: 0,
        kind,
        pd: objects.pds.get(request.pd_handle)?.use_ref(),
        cqs: Some([cq(request.send_cq_handle)?, cq(recv_cq)?]),
        xrcd: None,
        capacity: QpCapacity {
            sends: request.max_send_wr,
            receives: own(request.max_recv_wr),
            send_sges: request.max_send_sge,
            receive_sges: own(request.max_recv_sge),
            inline_bytes: request.max_inline_data,
        },
        signal_all: request.sq_sig_all != 0,
        srq,
    })
}

fn target_opening(context: &Context, xrcd: u32) -> VerbResult<TargetOpening> {
    context.with(|objects| TargetOpening::new(&context.device, objects.xrcds.get(xrcd)?))
}

fn describe(qp: &Qp) -> uapi::ib_uverbs_create_qp_resp {
    let capacity = qp.capacity();
    uapi::ib_uverbs_create_qp_resp {
        qp_handle: qp.id(),
        qpn: qp.number().get(),
        max_send_wr: capacity.sends,
        max_recv_wr: capacity.receives,
        max_send_sge: capacity.send_sges,
        max_recv_sge: capacity.receive_sges,
        max_inline_data: capacity.inline_bytes,
        ..Default::default()
    }
}

fn keep(
    context: &Context,
    qp: Qp,
    source: Arc<EventSource>,
    _mmap_entries: KVec<MmapEntry>,
    _opening: Option<TargetOpening>,
) -> VerbResult {
    let handle = qp.id();
    let qp = context.qps.insert::<Infallible>(handle, qp).or_system()?;
    context.keep(
        |objects| &mut objects.qps,
        handle,
        UserQp {
            qp,
            source,
            _mmap_entries,
            _opening,
        },
    )
}

impl Command for uapi::ib_uverbs_open_qp {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_OPEN_QP;
    type Response = uapi::ib_uverbs_create_qp_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        if kind(self.qp_type)? != QpType::XrcTarget {
            return refuse(EINVAL, Why::UnknownXrcTarget { qp: self.qpn });
        }
        let source = event_source(context, self.user_handle)?;
        let mut opening = target_opening(context, self.pd_handle)?;
        let qp = opening.open(self.qpn, Events(source.clone()))?;
        reply.send(&describe(&qp))?;
        keep(context, qp, source, KVec::new(), Some(opening))
    }
}

impl Command for uapi::ib_uverbs_create_qp {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_CREATE_QP;
    type Response = uapi::ib_uverbs_create_qp_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let request = uapi::ib_uverbs_ex_create_qp {
            user_handle: self.user_handle,
            pd_handle: self.pd_handle,
            send_cq_handle: self.send_cq_handle,
            recv_cq_handle: self.recv_cq_handle,
            max_send_wr: self.max_send_wr,
            max_recv_wr: self.max_recv_wr,
            max_send_sge: self.max_send_sge,
            max_recv_sge: self.max_recv_sge,
            max_inline_data: self.max_inline_data,
            sq_sig_all: self.sq_sig_all,
            qp_type: self.qp_type,
            srq_handle: self.srq_handle,
            is_srq: self.is_srq,
            ..Default::default()
        };
        create(context, request, reply, |base| base)
    }
}

impl Command for uapi::ib_uverbs_ex_create_qp {
    const NUMBER: u32 = uapi::IB_USER_VERBS_EX_CMD_CREATE_QP | EXTENDED;
    type Response = uapi::ib_uverbs_ex_create_qp_resp;
    const SHORTEST_REQUEST: usize = offset_of!(Self, create_flags);

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let response_length = reply.len();
        create(context, self, reply, |base| {
            uapi::ib_uverbs_ex_create_qp_resp {
                base,
                comp_mask: 0,
                response_length,
            }
        })
    }
}

impl Command for uapi::ib_uverbs_destroy_qp {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_DESTROY_QP;
    type Response = uapi::ib_uverbs_destroy_qp_resp;

    fn qp(&self) -> Option<u32> {
        Some(self.qp_handle)
    }

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let kept = context.with(|objects| {
            objects
                .qps
                .take_unless(self.qp_handle, |kept| kept.qp.is_in_use())
        })?;
        let source = kept.source.clone();
        drop(kept);
        reply.send(&uapi::ib_uverbs_destroy_qp_resp {
            events_reported: source.close(),
        })
    }
}

impl Command for uapi::ib_uverbs_attach_mcast {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_ATTACH_MCAST;
    type Response = ();

    fn qp(&self) -> Option<u32> {
        Some(self.qp_handle)
    }

    fn run(self, context: &Context, _: Reply<()>) -> VerbResult {
        context.qp(self.qp_handle)?.attach(Gid(self.gid))
    }
}

impl Command for uapi::ib_uverbs_detach_mcast {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_DETACH_MCAST;
    type Response = ();

    fn qp(&self) -> Option<u32> {
        Some(self.qp_handle)
    }

    fn run(self, context: &Context, _: Reply<()>) -> VerbResult {
        context.qp(self.qp_handle)?.detach(Gid(self.gid))
    }
}

/// `struct ib_uverbs_post_send`. The work requests are in the shared ring, so it carries none.
#[repr(C)]
#[derive(FromBytes, IntoBytes, zerocopy_derive::Immutable)]
pub(super) struct Doorbell {
    response: u64,
    qp_handle: u32,
    wr_count: u32,
    sge_count: u32,
    wqe_size: u32,
}

impl Command for Doorbell {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_POST_SEND;
    type Response = uapi::ib_uverbs_post_send_resp;
    const CAN_BE_FAILED: bool = false;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        if self.wr_count != 0 || self.sge_count != 0 {
            return Err(malformed());
        }
        context.qp(self.qp_handle)?.doorbell()?;
        reply.send(&Default::default())
    }
}

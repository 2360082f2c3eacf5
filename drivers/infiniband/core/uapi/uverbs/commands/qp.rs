// SPDX-License-Identifier: GPL-2.0

//! Commands that make, attach, ring and destroy queue pairs.

use super::{malformed, unsupported, Command, Reply, EXTENDED};
use crate::{
    reasons::{refuse, Because, VerbResult, Why},
    restrack::QpRequest,
    uapi::uverbs::context::{Context, UserQp},
    verbs::{Events, Qp, QpCapacity, QpType},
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
        uapi::IB_UVERBS_QPT_RAW_PACKET
        | uapi::IB_UVERBS_QPT_XRC_INI
        | uapi::IB_UVERBS_QPT_XRC_TGT
        | uapi::IB_UVERBS_QPT_DRIVER => refuse(EOPNOTSUPP, Why::BadQpType { kind: number }),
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
    let (made_from, source) = context.with(|objects| {
        let srq = match request.is_srq {
            0 => None,
            _ => Some(objects.srqs.get(request.srq_handle)?.srq.use_ref()),
        };
        // With a shared queue, these two may hold anything.
        let own = |size| if srq.is_some() { 0 } else { size };
        let made_from = QpRequest {
            port: 0,
            kind: kind(request.qp_type)?,
            pd: objects.pds.get(request.pd_handle)?.use_ref(),
            send_cq: objects.cqs.get(request.send_cq_handle)?.cq.use_ref(),
            recv_cq: objects.cqs.get(request.recv_cq_handle)?.cq.use_ref(),
            capacity: QpCapacity {
                sends: request.max_send_wr,
                receives: own(request.max_recv_wr),
                send_sges: request.max_send_sge,
                receive_sges: own(request.max_recv_sge),
                inline_bytes: request.max_inline_data,
            },
            signal_all: request.sq_sig_all != 0,
            srq,
        };
        Ok((
            made_from,
            objects.events.source(request.user_handle).or_system()?,
        ))
    })?;
    let source = Arc::new(source, GFP_KERNEL_ACCOUNT)?;

    let mut user = reply.user_data(context);
    let qp = Qp::new(
        &context.device,
        made_from,
        Events(source.clone()),
        Some(&mut user),
    )?;
    let (handle, capacity) = (qp.id(), qp.capacity());
    let response = respond(uapi::ib_uverbs_create_qp_resp {
        qp_handle: handle,
        qpn: qp.number().get(),
        max_send_wr: capacity.sends,
        max_recv_wr: capacity.receives,
        max_send_sge: capacity.send_sges,
        max_recv_sge: capacity.receive_sges,
        max_inline_data: capacity.inline_bytes,
        ..Default::default()
    });
    reply.send_with(&response, &user)?;
    let qp = context.qps.insert::<Infallible>(handle, qp).or_system()?;
    let _mmap_entries = user.into_mmap_entries();
    context.keep(
        |objects| &mut objects.qps,
        handle,
        UserQp {
            qp,
            source,
            _mmap_entries,
        },
    )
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
        let UserQp { qp, source, .. } = context.with(|objects| {
            objects
                .qps
                .take_unless(self.qp_handle, |kept| kept.qp.is_in_use())
        })?;
        drop(qp);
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

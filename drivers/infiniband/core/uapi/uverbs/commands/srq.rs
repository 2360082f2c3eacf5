// SPDX-License-Identifier: GPL-2.0

//! Commands on shared receive queues.

use super::{event_source, malformed, unsupported, Command, Reply};
use crate::{
    reasons::{Because, VerbResult},
    restrack::XrcSrq,
    uapi::user::Buffer,
    uapi::uverbs::context::{Context, UserSrq},
    verbs::{Events, Srq, SrqChange},
};
use rrdma_abstractions::uapi;

/// `enum ibv_srq_attr_mask`.
const MAX_WR: u32 = 1 << 0;
const LIMIT: u32 = 1 << 1;

/// The limit in the request is not meant to be used, and programs leave it unset.
fn create(
    context: &Context,
    request: &uapi::ib_uverbs_create_xsrq,
    reply: Reply<uapi::ib_uverbs_create_srq_resp>,
) -> VerbResult {
    let parents = context.with(|objects| {
        let xrc = match request.srq_type {
            uapi::IB_UVERBS_SRQT_BASIC => None,
            uapi::IB_UVERBS_SRQT_XRC => Some(XrcSrq {
                xrcd: objects.xrcds.get(request.xrcd_handle)?.use_ref(),
                cq: objects.cqs.get(request.cq_handle)?.cq.use_ref(),
            }),
            _ => return Err(unsupported()),
        };
        Ok((objects.pds.get(request.pd_handle)?.use_ref(), xrc))
    })?;
    let source = event_source(context, request.user_handle)?;
    let (events, mut user) = (Events(source.clone()), reply.user_data(context));
    let (receives, sges) = (request.max_wr, request.max_sge);
    let srq = Srq::new(
        &context.device,
        parents,
        receives,
        sges,
        events,
        Some(&mut user),
    )?;
    let attributes = srq.attributes().or_system()?;
    let response = uapi::ib_uverbs_create_srq_resp {
        srq_handle: srq.id(),
        max_wr: attributes.receives,
        max_sge: attributes.sges,
        srqn: srq.number().or_system()?,
        ..Default::default()
    };
    reply.send_with(&response, &user)?;
    let mmap_entries = user.into_mmap_entries();
    context.keep(
        |objects| &mut objects.srqs,
        srq.id(),
        UserSrq {
            srq,
            source,
            mmap_entries,
        },
    )
}

impl Command for uapi::ib_uverbs_create_srq {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_CREATE_SRQ;
    type Response = uapi::ib_uverbs_create_srq_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let request = uapi::ib_uverbs_create_xsrq {
            user_handle: self.user_handle,
            srq_type: uapi::IB_UVERBS_SRQT_BASIC,
            pd_handle: self.pd_handle,
            max_wr: self.max_wr,
            max_sge: self.max_sge,
            ..Default::default()
        };
        create(context, &request, reply)
    }
}

impl Command for uapi::ib_uverbs_create_xsrq {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_CREATE_XSRQ;
    type Response = uapi::ib_uverbs_create_srq_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        create(context, &self, reply)
    }
}

impl Command for uapi::ib_uverbs_modify_srq {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_MODIFY_SRQ;
    type Response = ();

    fn run(self, context: &Context, reply: Reply<()>) -> VerbResult {
        if self.attr_mask & !(MAX_WR | LIMIT) != 0 {
            return Err(malformed());
        }
        let change = SrqChange {
            receives: (self.attr_mask & MAX_WR != 0).then_some(self.max_wr),
            limit: (self.attr_mask & LIMIT != 0).then_some(self.srq_limit),
        };
        let mut user = reply.user_data(context);
        if reply.provider_request.len >= size_of::<u64>() {
            user.request = Some(reply.provider_request.read().or_system()?);
        }
        context.with(|objects| {
            let kept = objects.srqs.get_mut(self.srq_handle)?;
            kept.srq.modify(&context.device, change, &mut user)?;
            user.replace_mmap_entries(&mut kept.mmap_entries);
            Ok(())
        })?;
        let bytes = user.reply_bytes();
        user.reply_address.map_or(Ok(()), |address| {
            Buffer::new(address, bytes.len()).write(bytes).or_system()
        })
    }
}

impl Command for uapi::ib_uverbs_query_srq {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_QUERY_SRQ;
    type Response = uapi::ib_uverbs_query_srq_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let attributes = context.with(|objects| {
            objects
                .srqs
                .get(self.srq_handle)?
                .srq
                .attributes()
                .or_system()
        })?;
        reply.send(&uapi::ib_uverbs_query_srq_resp {
            max_wr: attributes.receives,
            max_sge: attributes.sges,
            srq_limit: attributes.limit,
            reserved: 0,
        })
    }
}

impl Command for uapi::ib_uverbs_destroy_srq {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_DESTROY_SRQ;
    type Response = uapi::ib_uverbs_destroy_srq_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let UserSrq { srq, source, .. } = context.with(|objects| {
            objects
                .srqs
                .take_unless(self.srq_handle, |kept| kept.srq.is_in_use())
        })?;
        drop(srq);
        reply.send(&uapi::ib_uverbs_destroy_srq_resp {
            events_reported: source.close(),
        })
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Commands on completion queues and channels.

use super::{malformed, unsupported, Command, Reply, EXTENDED};
use crate::{
    provider::CqInit,
    reasons::{refuse, Because, VerbResult, Why},
    uapi::uverbs::{
        context::{Context, UserCq},
        events::{CqSources, EventFile, EventSource},
    },
    verbs::{Cq, Events, Notify},
};
use core::mem::offset_of;
use kernel::{cpu::nr_cpu_ids, prelude::*, sync::Arc};
use rrdma_abstractions::uapi;
use zerocopy::Immutable;

impl Command for uapi::ib_uverbs_create_comp_channel {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL;
    type Response = uapi::ib_uverbs_create_comp_channel_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        context.with(|_| Ok(()))?;
        let file = EventFile::channel(&context.device).or_system()?;
        reply.send(&uapi::ib_uverbs_create_comp_channel_resp { fd: file.number() })?;
        file.install();
        Ok(())
    }
}

fn create<T: IntoBytes + Immutable>(
    context: &Context,
    request: uapi::ib_uverbs_ex_create_cq,
    reply: Reply<T>,
    respond: impl FnOnce(uapi::ib_uverbs_create_cq_resp) -> T,
) -> VerbResult {
    let (vector, count) = (request.comp_vector, nr_cpu_ids());
    if vector >= count {
        return refuse(EINVAL, Why::BadCompVector { vector, count });
    }
    if request.comp_mask != 0 || request.reserved != 0 {
        return Err(malformed());
    }
    let stamped = request.flags == uapi::IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;
    if request.flags != 0 && !(stamped && context.clock_period().is_some()) {
        return Err(unsupported());
    }
    let (owner, errors) = context.with(|objects| {
        Ok((
            objects.ucontext.owner.clone(),
            objects.events.source(request.user_handle).or_system()?,
        ))
    })?;
    let channel = u32::try_from(request.comp_channel).ok();
    let completions = channel.map(|fd| EventFile::find_channel(fd)?.source(request.user_handle));
    let completions = completions.transpose().because(Why::BadCompChannel {
        fd: request.comp_channel,
    })?;
    let sources = Arc::new(
        CqSources {
            errors,
            completions,
        },
        GFP_KERNEL_ACCOUNT,
    )?;

    let mut user = reply.user_data(context);
    if stamped {
        let (word, rest) = reply.provider_request.split(size_of::<u64>());
        user.request = Some(word.read().or_system()?);
        rest.check_unused().or_system()?;
    }
    let init = CqInit {
        entries: request.cqe,
        stamped,
        events: Events(sources.clone()),
    };
    let cq = Cq::new(&context.device, owner, init, Some(&mut user))?;
    let response = respond(uapi::ib_uverbs_create_cq_resp {
        cq_handle: cq.id(),
        cqe: cq.capacity(),
        driver_data: [],
    });
    reply.send_with(&response, &user)?;
    let mmap_entries = user.into_mmap_entries();
    context.keep(
        |objects| &mut objects.cqs,
        cq.id(),
        UserCq {
            cq,
            sources,
            mmap_entries,
        },
    )
}

impl Command for uapi::ib_uverbs_create_cq {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_CREATE_CQ;
    type Response = uapi::ib_uverbs_create_cq_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let request = uapi::ib_uverbs_ex_create_cq {
            user_handle: self.user_handle,
            cqe: self.cqe,
            comp_vector: self.comp_vector,
            comp_channel: self.comp_channel,
            ..Default::default()
        };
        create(context, request, reply, |base| base)
    }
}

impl Command for uapi::ib_uverbs_ex_create_cq {
    const NUMBER: u32 = uapi::IB_USER_VERBS_EX_CMD_CREATE_CQ | EXTENDED;
    type Response = uapi::ib_uverbs_ex_create_cq_resp;
    const SHORTEST_REQUEST: usize = offset_of!(Self, flags);

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let response_length = reply.len();
        create(context, self, reply, |base| {
            uapi::ib_uverbs_ex_create_cq_resp {
                base,
                comp_mask: 0,
                response_length,
            }
        })
    }
}

impl Command for uapi::ib_uverbs_req_notify_cq {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_REQ_NOTIFY_CQ;
    type Response = ();

    fn run(self, context: &Context, _: Reply<()>) -> VerbResult {
        let notify = match self.solicited_only {
            0 => Notify::All,
            _ => Notify::Solicited,
        };
        context.with(|objects| objects.cqs.get(self.cq_handle)?.cq.arm(notify).or_system())
    }
}

impl Command for uapi::ib_uverbs_resize_cq {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_RESIZE_CQ;
    type Response = uapi::ib_uverbs_resize_cq_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let mut user = reply.user_data(context);
        let cqe = context.with(|objects| {
            let kept = objects.cqs.get_mut(self.cq_handle)?;
            kept.cq.resize(&context.device, self.cqe, &mut user)?;
            user.replace_mmap_entries(&mut kept.mmap_entries);
            Ok(kept.cq.capacity())
        })?;
        reply.send_with(
            &uapi::ib_uverbs_resize_cq_resp {
                cqe,
                ..Default::default()
            },
            &user,
        )
    }
}

impl Command for uapi::ib_uverbs_destroy_cq {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_DESTROY_CQ;
    type Response = uapi::ib_uverbs_destroy_cq_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let UserCq { cq, sources, .. } = context.with(|objects| {
            objects
                .cqs
                .take_unless(self.cq_handle, |kept| kept.cq.is_in_use())
        })?;
        drop(cq);
        reply.send(&uapi::ib_uverbs_destroy_cq_resp {
            comp_events_reported: sources.completions.as_ref().map_or(0, EventSource::close),
            async_events_reported: sources.errors.close(),
        })
    }
}

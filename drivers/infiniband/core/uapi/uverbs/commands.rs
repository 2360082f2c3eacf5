// SPDX-License-Identifier: GPL-2.0

//! The commands: which there are, and how a request is read and a reply written.

mod cq;
mod device;
mod flow;
mod memory;
mod qp;
mod qp_attributes;
mod srq;
mod xrc;

pub(super) use device::describe_port;

use super::{
    call::{Buffers, Call},
    context::Context,
    events::EventSource,
};
use crate::{
    provider::UserData,
    reasons::{refuse, Because, Refused, Verb, VerbResult, Why},
    uapi::user::Buffer,
};
use core::marker::PhantomData;
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::uapi;
use zerocopy::Immutable;

const EXTENDED: u32 = uapi::IB_USER_VERBS_CMD_FLAG_EXTENDED;

pub(super) fn malformed() -> Refused {
    Refused::new(EINVAL, Why::MalformedCommand)
}

pub(super) fn unsupported() -> Refused {
    Refused::new(EOPNOTSUPP, Why::Unsupported)
}

/// Where the asynchronous events of a new QP or SRQ go.
fn event_source(context: &Context, user_handle: u64) -> VerbResult<Arc<EventSource>> {
    let source = context.with(|objects| objects.events.source(user_handle).or_system())?;
    Ok(Arc::new(source, GFP_KERNEL_ACCOUNT)?)
}

/// A request, bound to its number and its reply.
trait Command: FromBytes + IntoBytes + Immutable + Sized {
    const NUMBER: u32;
    type Response: IntoBytes + Immutable;

    /// Extended commands have grown, and may come in their older, shorter forms.
    const SHORTEST_REQUEST: usize = size_of::<Self>();
    const SHORTEST_RESPONSE: usize = size_of::<Self::Response>();
    /// Whether an extended request is followed by a list, which the command reads itself.
    const HAS_LIST: bool = false;
    /// Whether `rrdma fault` can refuse it.
    const CAN_BE_FAILED: bool = true;

    /// The handle of the QP that it is for, which a rule of `rrdma fault` can name.
    fn qp(&self) -> Option<u32> {
        None
    }

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult;
}

/// Where a command's answer goes.
struct Reply<T> {
    core: Buffer,
    provider: Buffer,
    /// What the provider's half in user space sent along.
    provider_request: Buffer,
    /// What follows the request.
    list: Buffer,
    _response: PhantomData<T>,
}

impl<T: IntoBytes + Immutable> Reply<T> {
    /// How much of the response the caller will get.
    fn len(&self) -> u32 {
        self.core.len.min(size_of::<T>()) as u32
    }

    fn user_data<'a>(&self, context: &'a Context) -> UserData<'a> {
        UserData::new(&context.mappings, self.provider.len)
    }

    fn send(self, response: &T) -> VerbResult {
        self.core.write(response).or_system()?;
        self.provider.write(&()).or_system()
    }

    fn send_with(self, response: &T, user: &UserData<'_>) -> VerbResult {
        self.core.write(response).or_system()?;
        self.provider.write(user.reply_bytes()).or_system()
    }
}

#[inline(never)]
fn run_as<C: Command>(context: &Context, verb: Verb, buffers: Buffers) -> Result {
    read_and_run::<C>(context, verb, buffers).map_err(|refused| {
        match (verb, refused.errno == ENOSPC) {
            // libibverbs asks with no buffers, to learn whether commands can come by `ioctl()`.
            (Verb::QueryDevice, true) => ENOSPC,
            _ => context.report(verb, refused),
        }
    })
}

/// Reads the request once, checks the buffers' sizes and runs the command.
#[inline]
fn read_and_run<C: Command>(context: &Context, verb: Verb, buffers: Buffers) -> VerbResult {
    let (request, reply_len) = match buffers {
        Buffers::Joined { body, reply_len } => (body, reply_len),
        Buffers::Separate { request, reply, .. } => (request, reply.len),
    };
    if request.len < C::SHORTEST_REQUEST || reply_len < C::SHORTEST_RESPONSE {
        return refuse(ENOSPC, Why::MalformedCommand);
    }
    let command: C = request.read().or_system()?;
    let (_, list) = request.split(size_of::<C>());
    let (core, provider) = match buffers {
        Buffers::Joined { .. } if size_of::<C::Response>() == 0 => Default::default(),
        Buffers::Joined { .. } => {
            let (address, _) =
                u64::read_from_prefix(command.as_bytes()).map_err(|_| malformed())?;
            Buffer::new(address, reply_len).split(size_of::<C::Response>())
        }
        Buffers::Separate {
            reply,
            provider_reply,
            ..
        } => {
            if !C::HAS_LIST {
                list.check_unused().or_system()?;
            }
            (reply, provider_reply)
        }
    };
    let provider_request = match buffers {
        Buffers::Joined { .. } => list,
        Buffers::Separate {
            provider_request, ..
        } => provider_request,
    };
    if C::CAN_BE_FAILED {
        context.inject(verb, command.qp())?;
    }
    let _response = PhantomData;
    command.run(
        context,
        Reply {
            core,
            provider,
            provider_request,
            list,
            _response,
        },
    )
}

pub(super) fn run(context: &Context, Call { command, buffers }: Call) -> Result {
    macro_rules! dispatch {
        ($($request:ty => $verb:ident,)*) => {
            match command {
                $(<$request>::NUMBER => run_as::<$request>(context, Verb::$verb, buffers),)*
                _ if command & !(EXTENDED | uapi::IB_USER_VERBS_CMD_COMMAND_MASK) != 0 => Err(context.report(Verb::Unknown, malformed())),
                _ => Err(context.report(Verb::Unknown, unsupported())),
            }
        };
    }
    dispatch! {
        qp::Doorbell => PostSend,
        uapi::ib_uverbs_get_context => OpenDevice,
        uapi::ib_uverbs_query_device => QueryDevice,
        uapi::ib_uverbs_ex_query_device => QueryDevice,
        uapi::ib_uverbs_query_port => QueryPort,
        uapi::ib_uverbs_alloc_pd => AllocPd,
        uapi::ib_uverbs_dealloc_pd => DeallocPd,
        uapi::ib_uverbs_reg_mr => RegMr,
        uapi::ib_uverbs_rereg_mr => ReregMr,
        uapi::ib_uverbs_dereg_mr => DeregMr,
        uapi::ib_uverbs_alloc_mw => AllocMw,
        uapi::ib_uverbs_dealloc_mw => DeallocMw,
        uapi::ib_uverbs_create_ah => CreateAh,
        uapi::ib_uverbs_destroy_ah => DestroyAh,
        uapi::ib_uverbs_create_comp_channel => CreateCompChannel,
        uapi::ib_uverbs_create_cq => CreateCq,
        uapi::ib_uverbs_ex_create_cq => CreateCq,
        uapi::ib_uverbs_req_notify_cq => ReqNotifyCq,
        uapi::ib_uverbs_resize_cq => ResizeCq,
        uapi::ib_uverbs_destroy_cq => DestroyCq,
        uapi::ib_uverbs_create_qp => CreateQp,
        uapi::ib_uverbs_ex_create_qp => CreateQp,
        uapi::ib_uverbs_open_qp => OpenQp,
        uapi::ib_uverbs_query_qp => QueryQp,
        uapi::ib_uverbs_modify_qp => ModifyQp,
        uapi::ib_uverbs_ex_modify_qp => ModifyQp,
        uapi::ib_uverbs_attach_mcast => AttachMcast,
        uapi::ib_uverbs_detach_mcast => DetachMcast,
        uapi::ib_uverbs_destroy_qp => DestroyQp,
        uapi::ib_uverbs_create_srq => CreateSrq,
        uapi::ib_uverbs_create_xsrq => CreateSrq,
        uapi::ib_uverbs_modify_srq => ModifySrq,
        uapi::ib_uverbs_query_srq => QuerySrq,
        uapi::ib_uverbs_destroy_srq => DestroySrq,
        uapi::ib_uverbs_open_xrcd => OpenXrcd,
        uapi::ib_uverbs_close_xrcd => CloseXrcd,
        flow::CreateFlow => CreateFlow,
        uapi::ib_uverbs_destroy_flow => DestroyFlow,
    }
}

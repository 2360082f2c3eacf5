// SPDX-License-Identifier: GPL-2.0

//! Commands on flows.

mod specs;

use super::{malformed, unsupported, Command, Reply, EXTENDED};
use crate::{
    reasons::{Because, VerbResult, Why},
    uapi::uverbs::context::Context,
    verbs::{Direction, Flow},
};
use kernel::prelude::*;
use rrdma_abstractions::uapi;
use specs::Specs;
use zerocopy_derive::Immutable;

/// Of `enum ibv_flow_attr_type`. The others are for traffic that belongs to no QP.
const NORMAL: u32 = 0;
/// `enum ibv_flow_flags`. No flow traps a packet, whether it says so or not.
const DONT_TRAP: u32 = 1 << 1;
const EGRESS: u32 = 1 << 2;

/// `struct ib_uverbs_create_flow`, which its specifications follow.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
pub(super) struct CreateFlow {
    comp_mask: u32,
    qp_handle: u32,
    kind: u32,
    /// Of the specifications.
    size: u16,
    /// Every flow that matches counts, so this means nothing.
    _priority: u16,
    specs: u8,
    reserved: [u8; 2],
    port: u8,
    flags: u32,
}

impl Command for CreateFlow {
    const NUMBER: u32 = uapi::IB_USER_VERBS_EX_CMD_CREATE_FLOW | EXTENDED;
    type Response = uapi::ib_uverbs_create_flow_resp;
    const HAS_LIST: bool = true;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        if context.device.attributes().limits.flows == 0 || self.kind != NORMAL {
            return Err(unsupported());
        }
        let (list, rest) = reply.list.split(self.size.into());
        if self.comp_mask != 0
            || self.reserved != [0; 2]
            || self.flags & !(DONT_TRAP | EGRESS) != 0
            || list.len != self.size.into()
        {
            return Err(malformed());
        }
        rest.check_unused().or_system()?;
        context.device.check_port(self.port)?;
        let direction = match self.flags & EGRESS {
            0 => Direction::Ingress,
            _ => Direction::Egress,
        };
        let specs = Specs::parse(direction, self.specs, &list.read_all().or_system()?)
            .because(Why::MalformedCommand)?;

        let flow = context.with(|objects| {
            let qp = objects.qps.get(self.qp_handle)?.qp.use_ref();
            // A flow would keep the other processes that share it from closing it.
            if qp.made_from.xrcd.is_some() {
                return Err(super::unsupported());
            }
            let set = specs.set.map(|set| objects.counter_sets.get_mut(set));
            let set = set.transpose()?;
            let flow = Flow::new(&context.device, qp, &specs.filter).or_system()?;
            set.map_or(Ok(()), |set| set.bind(&flow)).or_system()?;
            Ok(flow)
        })?;
        reply.send(&uapi::ib_uverbs_create_flow_resp {
            comp_mask: 0,
            flow_handle: flow.id(),
        })?;
        context.keep(|objects| &mut objects.flows, flow.id(), flow)
    }
}

impl Command for uapi::ib_uverbs_destroy_flow {
    const NUMBER: u32 = uapi::IB_USER_VERBS_EX_CMD_DESTROY_FLOW | EXTENDED;
    type Response = ();

    fn run(self, context: &Context, _: Reply<()>) -> VerbResult {
        if self.comp_mask != 0 {
            return Err(malformed());
        }
        context.with(|objects| objects.flows.take(self.flow_handle).map(drop))
    }
}

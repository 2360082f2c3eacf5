// SPDX-License-Identifier: GPL-2.0

//! Commands on the device itself.

use super::{malformed, Command, Reply, EXTENDED};
use crate::{
    clock::Period,
    device::Device,
    reasons::{Because, Limit, VerbResult},
    uapi::uverbs::{context::Context, events::EventFile},
    verbs::Ucontext,
};
use core::mem::offset_of;
use kernel::{cpu::nr_cpu_ids, page::PAGE_SIZE};
use rrdma_abstractions::uapi;
use rrdma_wire::Mtu;

/// `IBV_ATOMIC_HCA`: atomics are atomic among this device's QPs.
const ATOMIC_HCA: u32 = 1;
/// `IBV_ODP_SUPPORT` and `IBV_ODP_SUPPORT_IMPLICIT`.
const ODP_SUPPORT: u64 = 0b11;
/// `IBV_LINK_LAYER_*`.
const INFINIBAND: u8 = 1;
const ETHERNET: u8 = 2;
/// An ACK may take 4.096 µs times two to this power: software can be kept waiting.
const ACK_DELAY: u8 = 15;

impl Command for uapi::ib_uverbs_get_context {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_GET_CONTEXT;
    type Response = uapi::ib_uverbs_get_context_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let (file, events) = EventFile::for_context(&context.device).or_system()?;
        let ucontext = Ucontext::new(&context.device).or_system()?;
        reply.send(&uapi::ib_uverbs_get_context_resp {
            async_fd: file.number(),
            num_comp_vectors: nr_cpu_ids(),
            driver_data: [],
        })?;
        context.activate(ucontext, events)?;
        file.install();
        Ok(())
    }
}

fn describe_device(context: &Context) -> VerbResult<uapi::ib_uverbs_query_device_resp> {
    context.with(|_| Ok(()))?;
    let attributes = context.device.attributes();
    let limits = &attributes.limits;
    let limit = |limit| context.device.limit(limit);
    let reads = limit(Limit::IncomingReads);
    Ok(uapi::ib_uverbs_query_device_resp {
        node_guid: attributes.node_guid.to_be(),
        sys_image_guid: attributes.node_guid.to_be(),
        vendor_id: attributes.vendor_id,
        device_cap_flags: attributes.capabilities as u32,
        page_size_cap: (PAGE_SIZE as u64).wrapping_neg(),
        max_mr_size: limits.mr_size,
        max_pd: limit(Limit::Pds),
        max_mr: limit(Limit::Mrs),
        max_mw: limit(Limit::Mws),
        max_mcast_grp: limits.attachments,
        max_total_mcast_qp_attach: limits.attachments,
        max_mcast_qp_attach: limits.group_members,
        max_ah: limit(Limit::Ahs),
        max_cq: limit(Limit::Cqs),
        max_cqe: limit(Limit::CqEntries),
        max_qp: limit(Limit::Qps),
        max_qp_wr: limit(Limit::QpRequests),
        max_srq: limit(Limit::Srqs),
        max_srq_wr: limit(Limit::SrqRequests),
        max_srq_sge: limit(Limit::SrqSges),
        max_sge: limit(Limit::QpSges),
        max_sge_rd: limit(Limit::QpSges),
        max_qp_rd_atom: reads,
        max_qp_init_rd_atom: limit(Limit::OutgoingReads),
        max_res_rd_atom: reads.saturating_mul(limit(Limit::Qps)),
        atomic_cap: if reads > 0 { ATOMIC_HCA } else { 0 },
        max_pkeys: context
            .device
            .ports()
            .iter()
            .map(|port| port.status().pkeys().len() as u16)
            .max()
            .unwrap_or(0),
        local_ca_ack_delay: ACK_DELAY,
        phys_port_cnt: context.device.ports().len() as u8,
        ..Default::default()
    })
}

impl Command for uapi::ib_uverbs_query_device {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_QUERY_DEVICE;
    type Response = uapi::ib_uverbs_query_device_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        reply.send(&describe_device(context)?)
    }
}

fn describe_paging(device: &Device) -> uapi::ib_uverbs_odp_caps {
    let mut caps = uapi::ib_uverbs_odp_caps::default();
    if let Some(on_demand) = device.attributes().limits.on_demand {
        caps.general_caps = ODP_SUPPORT;
        caps.per_transport_caps.rc_odp_caps = on_demand.rc;
        caps.per_transport_caps.uc_odp_caps = on_demand.uc;
        caps.per_transport_caps.ud_odp_caps = on_demand.ud;
    }
    caps
}

impl Command for uapi::ib_uverbs_ex_query_device {
    const NUMBER: u32 = uapi::IB_USER_VERBS_EX_CMD_QUERY_DEVICE | EXTENDED;
    type Response = uapi::ib_uverbs_ex_query_device_resp;
    const SHORTEST_RESPONSE: usize = offset_of!(uapi::ib_uverbs_ex_query_device_resp, odp_caps);

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        if self.comp_mask != 0 || self.reserved != 0 {
            return Err(malformed());
        }
        let (period, limits) = (context.clock_period(), &context.device.attributes().limits);
        let xrc_paging = limits.on_demand.filter(|_| limits.xrcds != 0);
        let response = uapi::ib_uverbs_ex_query_device_resp {
            base: describe_device(context)?,
            response_length: reply.len(),
            timestamp_mask: period.map_or(0, |_| u64::MAX),
            hca_core_clock: period.map_or(0, Period::kilohertz),
            odp_caps: describe_paging(&context.device),
            xrc_odp_caps: xrc_paging.map_or(0, |on_demand| on_demand.rc),
            device_cap_flags_ex: context.device.attributes().capabilities,
            ..Default::default()
        };
        reply.send(&response)
    }
}

pub(in crate::uapi::uverbs) fn describe_port(
    device: &Device,
    port: u8,
) -> VerbResult<uapi::ib_uverbs_query_port_resp> {
    let port = device.check_port(port)?;
    let status = port.status();
    let (rate, subnet) = (status.rate(), status.subnet());
    Ok(uapi::ib_uverbs_query_port_resp {
        port_cap_flags: subnet.capabilities,
        lid: subnet.lid,
        lmc: subnet.lmc,
        sm_lid: subnet.sm_lid,
        sm_sl: subnet.sm_sl,
        subnet_timeout: subnet.timeout,
        bad_pkey_cntr: subnet.bad_pkeys.into(),
        max_msg_sz: device.attributes().limits.message_bytes,
        gid_tbl_len: port.gid_table_len() as u32,
        pkey_tbl_len: status.pkeys().len() as u16,
        state: status.state.logical().0,
        phys_state: status.state.physical().0,
        max_mtu: Mtu::Bytes4096.code(),
        active_mtu: status.mtu.code(),
        max_vl_num: 1,
        active_width: rate.width_code,
        active_speed: rate.speed_code,
        link_layer: if port.is_roce() { ETHERNET } else { INFINIBAND },
        flags: if port.is_roce() {
            uapi::IB_UVERBS_QPF_GRH_REQUIRED as u8
        } else {
            0
        },
        ..Default::default()
    })
}

impl Command for uapi::ib_uverbs_query_port {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_QUERY_PORT;
    type Response = uapi::ib_uverbs_query_port_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        context.with(|_| Ok(()))?;
        reply.send(&describe_port(&context.device, self.port_num)?)
    }
}

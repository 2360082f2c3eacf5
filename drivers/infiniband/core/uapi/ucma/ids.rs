// SPDX-License-Identifier: GPL-2.0

//! Commands that make an ID, move it, and give it its options, addresses and groups.

use super::{
    address,
    refusals::{of_binding, of_command, of_resolving},
    Call, ChannelFile,
};
use crate::{
    cma::{Creator, Id},
    reasons::VerbResult,
    uapi::user::Buffer,
    verbs::QpType,
};
use kernel::prelude::*;
use rrdma_abstractions::{fs::with_file, uapi};
use rrdma_wire::mad::cm::PortSpace;

fn qp_type(space: PortSpace, asked: u8) -> Result<QpType> {
    match (space, u32::from(asked)) {
        (PortSpace::TCP, _) | (PortSpace::IB, uapi::IB_UVERBS_QPT_RC) => Ok(QpType::Rc),
        (PortSpace::UDP | PortSpace::IPOIB, _) | (PortSpace::IB, uapi::IB_UVERBS_QPT_UD) => {
            Ok(QpType::Ud)
        }
        (PortSpace::IB, uapi::IB_UVERBS_QPT_UC) => Ok(QpType::Uc),
        (PortSpace::IB, _) => Err(EOPNOTSUPP),
        _ => Err(EINVAL),
    }
}

fn option_value<T: FromBytes + IntoBytes>(request: &uapi::rdma_ucm_set_option) -> Result<T> {
    match request.optlen as usize == size_of::<T>() {
        true => Buffer::new(request.optval, size_of::<T>()).read(),
        false => Err(EINVAL),
    }
}

impl ChannelFile {
    pub(super) fn create_id(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_create_id = call.request()?;
        let reply = call.reply(request.response)?;
        let space = PortSpace(request.ps);
        let (kind, creator) = (qp_type(space, request.qp_type)?, Creator::current()?);
        let id = (self.manager)
            .with(|table| table.create(creator, &self.channel, request.uid, (space, kind)))?;
        // If this fails after all, the ID goes with the file.
        reply.send(&uapi::rdma_ucm_create_id_resp { id })
    }

    pub(super) fn destroy_id(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_destroy_id = call.request()?;
        let reply = call.reply(request.response)?;
        let events_reported = self.manager.with(|table| {
            table.check_owner(&self.channel, request.id)?;
            table.destroy(request.id)
        })?;
        reply.send(&uapi::rdma_ucm_destroy_id_resp { events_reported })
    }

    /// It is written to the new file, and names the old one.
    pub(super) fn migrate_id(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_migrate_id = call.request()?;
        let reply = call.reply(request.response)?;
        let old = with_file(request.fd, |file: &Self| file.channel.clone())?;
        let events_reported = self.manager.with(|table| {
            table.check_owner(&old, request.id)?;
            table.migrate(request.id, &self.channel)
        })?;
        reply.send(&uapi::rdma_ucm_migrate_resp { events_reported })
    }

    pub(super) fn set_option(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_set_option = call.request()?;
        let byte = |set: fn(&mut Id, u8) -> Result| {
            let value = option_value(&request)?;
            self.with_id(request.id, |id| set(id, value))
        };
        let switch = |set: fn(&mut Id, bool) -> Result| {
            let value: c_int = option_value(&request)?;
            self.with_id(request.id, |id| set(id, value != 0))
        };
        match (request.level, request.optname) {
            (uapi::RDMA_OPTION_ID, uapi::RDMA_OPTION_ID_TOS) => byte(Id::set_traffic_class),
            (uapi::RDMA_OPTION_ID, uapi::RDMA_OPTION_ID_ACK_TIMEOUT) => byte(Id::set_ack_timeout),
            (uapi::RDMA_OPTION_ID, uapi::RDMA_OPTION_ID_REUSEADDR) => {
                switch(Id::set_reuses_address)
            }
            (uapi::RDMA_OPTION_ID, uapi::RDMA_OPTION_ID_AFONLY) => switch(Id::set_one_family),
            _ => Err(EOPNOTSUPP),
        }
    }

    pub(super) fn bind(&self, call: &Call) -> VerbResult {
        let request: uapi::rdma_ucm_bind_ip = of_command(call.request())?;
        let local = of_command(address::parse(request.addr).and_then(|it| it.ok_or(EINVAL)))?;
        of_binding(
            self.with_table(request.id, |table| table.bind(request.id, local)),
            local,
        )
    }

    pub(super) fn resolve_address(&self, call: &Call) -> VerbResult {
        let request: uapi::rdma_ucm_resolve_ip = of_command(call.request())?;
        let local = of_command(address::parse(request.src_addr))?;
        let remote = of_command(address::parse(request.dst_addr).and_then(|it| it.ok_or(EINVAL)))?;
        let begun = self.with_table(request.id, |table| {
            table.resolve_address(request.id, local, remote, request.timeout_ms)
        });
        of_resolving(begun, local, remote)
    }

    pub(super) fn resolve_route(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_resolve_route = call.request()?;
        self.with_id(request.id, Id::resolve_route)
    }

    pub(super) fn join(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_join_ip_mcast = call.request()?;
        let reply = call.reply(request.response)?;
        let group = address::parse(request.addr)?.ok_or(EINVAL)?.ip();
        let id = self.with_table(request.id, |table| {
            table.join(request.id, group, request.uid)
        })?;
        reply.send(&uapi::rdma_ucm_create_id_resp { id })
    }

    pub(super) fn leave(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_destroy_id = call.request()?;
        let reply = call.reply(request.response)?;
        let events_reported = self
            .manager
            .with(|table| table.leave(&self.channel, request.id))?;
        reply.send(&uapi::rdma_ucm_destroy_id_resp { events_reported })
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Commands that make an ID, move it, and give it its options, addresses and groups.

use super::{address::Endpoint, Call, ChannelFile};
use crate::{
    cma::refusals::{of_binding, of_command, of_resolving},
    cma::{Creator, Handle, Id},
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
        (PortSpace::IB, uapi::IB_UVERBS_QPT_XRC_INI) => Ok(QpType::XrcInitiator),
        (PortSpace::IB, uapi::IB_UVERBS_QPT_XRC_TGT) => Ok(QpType::XrcTarget),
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

    pub(super) fn bind_ip(&self, call: &Call) -> VerbResult {
        let request: uapi::rdma_ucm_bind_ip = of_command(call.request())?;
        self.bind_to(request.id, Endpoint::of_ip(request.addr))
    }

    pub(super) fn bind(&self, call: &Call) -> VerbResult {
        let request: uapi::rdma_ucm_bind = of_command(call.request())?;
        self.bind_to(
            request.id,
            Endpoint::of_storage(&request.addr, request.addr_size),
        )
    }

    fn bind_to(&self, handle: Handle, local: Result<Option<Endpoint>>) -> VerbResult {
        let local = of_command(local.and_then(|it| it.ok_or(EINVAL)))?;
        let bound = self.with_table(handle, |table| {
            table.change(handle, |id| id.set_family(local.family()?))?;
            table.bind(handle, local.address)
        });
        of_binding(bound, local.address)
    }

    pub(super) fn resolve_ip(&self, call: &Call) -> VerbResult {
        let request: uapi::rdma_ucm_resolve_ip = of_command(call.request())?;
        let ends = [request.src_addr, request.dst_addr].map(Endpoint::of_ip);
        self.resolve(request.id, ends, request.timeout_ms)
    }

    pub(super) fn resolve_address(&self, call: &Call) -> VerbResult {
        let request: uapi::rdma_ucm_resolve_addr = of_command(call.request())?;
        let local = Endpoint::of_storage(&request.src_addr, request.src_size);
        let remote = Endpoint::of_storage(&request.dst_addr, request.dst_size);
        self.resolve(request.id, [local, remote], request.timeout_ms)
    }

    fn resolve(
        &self,
        handle: Handle,
        [local, remote]: [Result<Option<Endpoint>>; 2],
        timeout_ms: u32,
    ) -> VerbResult {
        let (local, remote) = (
            of_command(local)?,
            of_command(remote.and_then(|it| it.ok_or(EINVAL)))?,
        );
        let from = local.map(|local| local.address);
        let begun = self.with_table(handle, |table| {
            let family = match local {
                Some(local) if local.native.is_some() != remote.native.is_some() => Err(EINVAL),
                Some(local) => local.family(),
                None => Ok(remote.native.map(|(pkey, _)| (pkey, None))),
            };
            table.change(handle, |id| id.set_family(family?))?;
            table.resolve_address(handle, from, remote.address, timeout_ms)?;
            table.change(handle, |id| {
                id.service = remote.native.map(|(_, service)| service);
                Ok(())
            })
        });
        of_resolving(begun, from, remote.address)
    }

    pub(super) fn resolve_route(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_resolve_route = call.request()?;
        self.with_table(request.id, |table| {
            table.resolve_route(request.id, request.timeout_ms)
        })
    }

    pub(super) fn join_ip(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_join_ip_mcast = call.request()?;
        let reply = call.reply(request.response)?;
        let group = Endpoint::of_ip(request.addr)?.ok_or(EINVAL)?.address.ip();
        let id = self.with_table(request.id, |table| {
            table.join(request.id, group, false, request.uid)
        })?;
        reply.send(&uapi::rdma_ucm_create_id_resp { id })
    }

    pub(super) fn join(&self, call: &Call) -> Result {
        let request: uapi::rdma_ucm_join_mcast = call.request()?;
        let reply = call.reply(request.response)?;
        let group = Endpoint::of_storage(&request.addr, request.addr_size)?.ok_or(EINVAL)?;
        let only_sends = match u32::from(request.join_flags) {
            uapi::RDMA_MC_JOIN_FLAG_FULLMEMBER => false,
            uapi::RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER => true,
            _ => return Err(EINVAL),
        };
        let id = self.with_table(request.id, |table| {
            table.join(request.id, group.address.ip(), only_sends, request.uid)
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

// SPDX-License-Identifier: GPL-2.0

//! The calls that kernel code makes on an ID.

use super::{
    refusals::{of_binding, of_command, of_resolving},
    ConnParam, Handle, Id, IdState, Manager, PathRecord, Table,
};
use crate::{
    device::Device,
    reasons::{Event, Verb, VerbResult},
    verbs::{QpChange, QpState},
};
use core::net::SocketAddr;
use kernel::{prelude::*, sync::Arc};
use rrdma_wire::{
    mad::cm::{Reason, ServiceId},
    Psn,
};

/// How long the subnet administrator has to find a path.
const ROUTE_TIMEOUT_MS: u32 = 5000;

/// Puts a refusal in the journal, as the kernel's.
fn reported(verb: Verb, result: VerbResult) -> Result {
    result.map_err(|refused| refused.report(verb, |why| Event::new(None, None, why)))
}

/// An ID, as its [`CmId`](super::CmId) and its [`Handler`](super::Handler) use it.
///
/// All methods sleep. They give `EINVAL` in a state where they make no sense, and `ENODEV` once the
/// device has gone. `Documentation/connections.md` lists the other errors.
pub struct IdRef {
    pub(super) manager: Manager,
    pub(super) handle: Handle,
}

impl IdRef {
    /// Another ID's, or a copy. It is not public, because a handle means nothing after its ID.
    pub(super) fn sibling(&self, handle: Handle) -> Self {
        let manager = self.manager.clone();
        Self { manager, handle }
    }

    pub(super) fn with_table<R>(
        &self,
        call: impl FnOnce(&mut Table, Handle) -> Result<R>,
    ) -> Result<R> {
        self.manager.with(|table| {
            let id = table.get(self.handle)?;
            id.owner()?;
            match id.state {
                IdState::Removed => Err(ENODEV),
                _ => call(table, self.handle),
            }
        })
    }

    pub(super) fn with_id<R>(&self, call: impl FnOnce(&mut Id) -> Result<R>) -> Result<R> {
        self.with_table(|table, handle| table.change(handle, call))
    }

    /// Sets the IP traffic class of a path that has yet to be resolved.
    pub fn set_traffic_class(&self, class: u8) -> Result {
        self.with_id(|id| id.set_traffic_class(class))
    }

    /// Sets whether it listens only for the family of its address.
    pub fn set_one_family(&self, on: bool) -> Result {
        self.with_id(|id| id.set_one_family(on))
    }

    /// Sets the code of the delay that its QP will ask for in an RNR NAK.
    pub fn set_min_rnr_timer(&self, code: u8) -> Result {
        self.with_id(|id| {
            id.options.min_rnr_timer = Some(code);
            Ok(())
        })
    }

    /// Gives it a local address and port. Port 0 is any that is free.
    pub fn bind(&self, address: SocketAddr) -> Result {
        let result = self.with_table(|table, handle| table.bind(handle, address));
        reported(Verb::CmBindAddr, of_binding(result, address))
    }

    /// Takes requests, of which `backlog` can be waiting for the handler.
    pub fn listen(&self, backlog: u32) -> Result {
        let result = self.with_table(|table, handle| table.listen(handle, backlog));
        reported(Verb::CmListen, of_command(result))
    }

    /// Finds the device that leads to `remote`. The outcome is `AddressResolved` or `AddressError`.
    pub fn resolve_address(
        &self,
        local: Option<SocketAddr>,
        remote: SocketAddr,
        timeout_ms: u32,
    ) -> Result {
        let result = self
            .with_table(|table, handle| table.resolve_address(handle, local, remote, timeout_ms));
        reported(Verb::CmResolveAddr, of_resolving(result, local, remote))
    }

    /// Finds the path. The outcome is `RouteResolved` or, on InfiniBand, `RouteError`.
    pub fn resolve_route(&self) -> Result {
        let result = self.with_table(|table, handle| table.resolve_route(handle, ROUTE_TIMEOUT_MS));
        reported(Verb::CmResolveRoute, of_command(result))
    }

    /// In place of binding and listening: takes the requests for a service on an InfiniBand device.
    /// Their private data has no IP header. `EBUSY` if another ID does.
    pub fn listen_for(&self, device: &Device, service: ServiceId) -> Result {
        let result = self.with_table(|table, handle| table.listen_for(handle, device, service));
        reported(Verb::CmListen, of_command(result))
    }

    /// In place of resolving: makes it ready to connect to such a service.
    pub fn set_path(&self, device: &Device, path: PathRecord, service: ServiceId) -> Result {
        let result = self.with_table(|table, handle| table.set_path(handle, device, path, service));
        reported(Verb::CmResolveRoute, of_command(result))
    }

    /// Sets the first PSN that the peer is to send, before connecting or accepting.
    pub fn set_receive_psn(&self, psn: Psn) -> Result {
        self.with_id(|id| {
            id.psn = psn;
            Ok(())
        })
    }

    /// What a QP is to be given on its way to `state`, for those who move theirs themselves.
    pub fn qp_change(&self, state: QpState) -> Result<QpChange> {
        self.with_id(|id| id.qp_change(state))
    }

    /// The number of the port that it is bound to.
    pub fn port(&self) -> Result<u8> {
        self.with_id(|id| Ok(id.source.as_ref().ok_or(EINVAL)?.port().number()))
    }

    /// Sends a request. The outcome is `ConnectResponse`, `Rejected` or `Unreachable`.
    pub fn connect(&self, param: &ConnParam, private: &[u8]) -> Result {
        let param = self.with_own_qp(param)?;
        let result = self.with_table(|table, handle| table.connect(handle, &param, private));
        reported(Verb::CmConnect, of_command(result))
    }

    /// Tells the peer, after `ConnectResponse`, that this side's QP is ready.
    pub fn confirm(&self) -> Result {
        self.with_id(Id::confirm)
    }

    /// Accepts the request that it came from. Its QP must be ready, or else attached. The outcome is
    /// `Established`, `Rejected` or `Unreachable`. After an error, the request has been rejected.
    pub fn accept(&self, param: &ConnParam, private: &[u8]) -> Result {
        let param = self.with_own_qp(param)?;
        let result = self
            .ready_own_qp(Some(&param))
            .and_then(|()| self.with_id(|id| id.accept(0, &param, private)))
            .inspect_err(|_| self.give_up());
        reported(Verb::CmAccept, of_command(result))
    }

    /// Refuses a request or a response.
    pub fn reject(&self, private: &[u8]) -> Result {
        self.reject_for(Reason::CONSUMER, private)
    }

    /// Likewise, with another reason than that the application said no.
    pub fn reject_for(&self, reason: Reason, private: &[u8]) -> Result {
        let result = self.with_id(|id| id.reject(reason, private));
        reported(Verb::CmReject, of_command(result))
    }

    /// Ends the connection. Both sides get `Disconnected`, and then [drain](crate::verbs::Qp::drain) their QPs.
    pub fn disconnect(&self) -> Result {
        self.fail_own_qp();
        let result = self.with_id(Id::disconnect);
        reported(Verb::CmDisconnect, of_command(result))
    }

    /// The device that it is bound to.
    pub fn device(&self) -> Result<Arc<Device>> {
        self.with_id(|id| Ok(id.source.as_ref().ok_or(EINVAL)?.device().clone()))
    }

    /// Its own address and port.
    pub fn local_address(&self) -> Result<SocketAddr> {
        self.with_id(|id| id.local.ok_or(EINVAL))
    }

    /// The peer's.
    pub fn remote_address(&self) -> Result<SocketAddr> {
        self.with_id(|id| id.remote.ok_or(EINVAL))
    }

    /// The way to the peer.
    pub fn path(&self) -> Result<PathRecord> {
        self.with_id(|id| id.path.ok_or(EINVAL))
    }
}

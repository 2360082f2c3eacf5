// SPDX-License-Identifier: GPL-2.0

//! The calls that kernel code makes on an ID.

use super::{ConnParam, Handle, Id, IdState, Manager, PathRecord, Table};
use crate::{
    device::Device,
    verbs::{Qp, QpState},
};
use core::net::SocketAddr;
use kernel::{prelude::*, sync::Arc};
use rrdma_wire::mad::cm::Reason;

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

    fn with_id<R>(&self, call: impl FnOnce(&mut Id) -> Result<R>) -> Result<R> {
        self.with_table(|table, handle| table.change(handle, call))
    }

    /// Gives it a local address and port. Port 0 is any that is free.
    pub fn bind(&self, address: SocketAddr) -> Result {
        self.with_table(|table, handle| table.bind(handle, address))
    }

    /// Takes requests, of which `backlog` can be waiting for the handler.
    pub fn listen(&self, backlog: u32) -> Result {
        self.with_table(|table, handle| table.listen(handle, backlog))
    }

    /// Finds the device that leads to `remote`. The outcome is `AddressResolved` or `AddressError`.
    pub fn resolve_address(
        &self,
        local: Option<SocketAddr>,
        remote: SocketAddr,
        timeout_ms: u32,
    ) -> Result {
        self.with_table(|table, handle| table.resolve_address(handle, local, remote, timeout_ms))
    }

    /// Finds the path. The outcome is `RouteResolved`.
    pub fn resolve_route(&self) -> Result {
        self.with_id(Id::resolve_route)
    }

    /// Sends a request. The outcome is `ConnectResponse`, `Rejected` or `Unreachable`.
    pub fn connect(&self, param: &ConnParam, private: &[u8]) -> Result {
        self.with_table(|table, handle| table.connect(handle, param, private))
    }

    /// Tells the peer, after `ConnectResponse`, that this side's QP is ready.
    pub fn confirm(&self) -> Result {
        self.with_id(Id::confirm)
    }

    /// Accepts the request that it came from. Its QP must be ready. The outcome is `Established`,
    /// `Rejected` or `Unreachable`.
    pub fn accept(&self, param: &ConnParam, private: &[u8]) -> Result {
        self.with_id(|id| id.accept(0, param, private))
    }

    /// Refuses a request or a response.
    pub fn reject(&self, private: &[u8]) -> Result {
        self.with_id(|id| id.reject(Reason::CONSUMER, private))
    }

    /// Ends the connection. Both sides get `Disconnected`, and then [drain](Qp::drain) their QPs.
    pub fn disconnect(&self) -> Result {
        self.with_id(Id::disconnect)
    }

    /// Moves a new QP to INIT, where it takes receives.
    pub fn init_qp(&self, qp: &Qp) -> Result {
        self.move_qp(qp, QpState::Init)
    }

    /// Moves a QP from RESET or INIT to RTS, once the peer's request or response has come.
    pub fn ready_qp(&self, qp: &Qp) -> Result {
        [QpState::Init, QpState::ReadyToReceive, QpState::ReadyToSend]
            .into_iter()
            .try_for_each(|state| self.move_qp(qp, state))
    }

    /// The step itself is not under the CM's lock, since it can wait seconds for a neighbour.
    fn move_qp(&self, qp: &Qp, state: QpState) -> Result {
        if !Arc::ptr_eq(&self.device()?, qp.device()) {
            return Err(EINVAL);
        }
        qp.modify(&self.with_id(|id| id.qp_change(state))?)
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

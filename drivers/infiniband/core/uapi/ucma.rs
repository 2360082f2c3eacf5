// SPDX-License-Identifier: GPL-2.0

//! `/dev/infiniband/rdma_cm`: the connection manager for librdmacm.
//!
//! An open file is an event channel. Every command is a `write()`, even the one that waits for an
//! event. A request is copied in before the manager's lock is taken, and a reply out afterwards.

mod address;
mod call;
mod connections;
mod events;
mod ids;
mod queries;

pub(super) use address::to_user as socket_address;

use crate::{
    cma::refusals::of_command,
    cma::{Channel, Handle, Id, IdState, Manager, Table},
    reasons::{Event, Verb},
    uapi::user::Buffer,
};
use call::Call;
use core::any::Any;
use kernel::{
    fs::File,
    prelude::*,
    sync::{poll::PollTable, Arc},
};
use rrdma_abstractions::{
    fs::{poll, CharDevices, Class, DeviceNumber, Directory, FileOps, FileType},
    process::opened_by_caller,
    sync::{Publication, Published},
    uapi,
};

pub(super) const NAME: &CStr = c"rdma_cm";
pub(super) const ABI_VERSION: u32 = uapi::RDMA_USER_CM_ABI_VERSION;

/// Anyone may make connections, as with sockets.
const MODE: u16 = 0o666;

static NUMBERS: Published<CharDevices> = Published::new();

/// Keeps the node in `/dev`.
pub(super) struct Service {
    _device: Directory,
    _numbers: Publication<CharDevices>,
}

impl Service {
    pub(super) fn new() -> Result<Self> {
        let numbers = CharDevices::register::<Self>(NAME, 1)?;
        let class = Class::new(c"infiniband_cm", Some(ABI_VERSION))?;
        let mut device = class.device(fmt!("{NAME}"), Some((numbers.number(0), MODE)))?;
        device.announce();
        Ok(Self {
            _numbers: NUMBERS.publish(Arc::new(numbers, GFP_KERNEL)?)?,
            _device: device,
        })
    }
}

/// The number of the node.
pub(super) fn node() -> Option<DeviceNumber> {
    Some(NUMBERS.get()?.number(0))
}

impl FileType for Service {
    fn open(_minor: u32, _may_block: bool) -> Result<KBox<dyn FileOps>> {
        let file = ChannelFile {
            manager: Manager::get()?,
            channel: Channel::new(None)?,
        };
        Ok(KBox::new(file, GFP_KERNEL_ACCOUNT)?)
    }
}

struct ChannelFile {
    manager: Manager,
    channel: Arc<Channel>,
}

impl ChannelFile {
    /// Runs `command` if the ID is one of this file's, and still has its device.
    fn with_table<R>(
        &self,
        handle: Handle,
        command: impl FnOnce(&mut Table) -> Result<R>,
    ) -> Result<R> {
        self.manager.with(|table| {
            table.check_owner(&self.channel, handle)?;
            match table.get(handle)?.state {
                IdState::Removed => Err(ENODEV),
                _ => command(table),
            }
        })
    }

    fn with_id<R>(&self, handle: Handle, command: impl FnOnce(&mut Id) -> Result<R>) -> Result<R> {
        self.with_table(handle, |table| table.change(handle, command))
    }

    /// The commands with large records are out of line, or each would take the stack of all.
    fn run(&self, file: &File, call: &Call) -> Result {
        let (verb, result) = match call.command {
            uapi::RDMA_USER_CM_CMD_CREATE_ID => {
                (Verb::CmCreateId, of_command(self.create_id(call)))
            }
            uapi::RDMA_USER_CM_CMD_DESTROY_ID => {
                (Verb::CmDestroyId, of_command(self.destroy_id(call)))
            }
            uapi::RDMA_USER_CM_CMD_MIGRATE_ID => {
                (Verb::CmMigrateId, of_command(self.migrate_id(call)))
            }
            uapi::RDMA_USER_CM_CMD_SET_OPTION => {
                (Verb::CmSetOption, of_command(self.set_option(call)))
            }
            uapi::RDMA_USER_CM_CMD_BIND_IP => (Verb::CmBindAddr, self.bind_ip(call)),
            uapi::RDMA_USER_CM_CMD_BIND => (Verb::CmBindAddr, self.bind(call)),
            uapi::RDMA_USER_CM_CMD_RESOLVE_IP => (Verb::CmResolveAddr, self.resolve_ip(call)),
            uapi::RDMA_USER_CM_CMD_RESOLVE_ADDR => {
                (Verb::CmResolveAddr, self.resolve_address(call))
            }
            uapi::RDMA_USER_CM_CMD_QUERY => (Verb::CmQueryRoute, of_command(self.query(call))),
            uapi::RDMA_USER_CM_CMD_RESOLVE_ROUTE => {
                (Verb::CmResolveRoute, of_command(self.resolve_route(call)))
            }
            uapi::RDMA_USER_CM_CMD_JOIN_IP_MCAST => {
                (Verb::CmJoinMulticast, of_command(self.join_ip(call)))
            }
            uapi::RDMA_USER_CM_CMD_JOIN_MCAST => {
                (Verb::CmJoinMulticast, of_command(self.join(call)))
            }
            uapi::RDMA_USER_CM_CMD_LEAVE_MCAST => {
                (Verb::CmLeaveMulticast, of_command(self.leave(call)))
            }
            uapi::RDMA_USER_CM_CMD_LISTEN => (Verb::CmListen, of_command(self.listen(call))),
            uapi::RDMA_USER_CM_CMD_CONNECT => (Verb::CmConnect, self.connect(call)),
            uapi::RDMA_USER_CM_CMD_ACCEPT => (Verb::CmAccept, self.accept(call)),
            uapi::RDMA_USER_CM_CMD_REJECT => (Verb::CmReject, of_command(self.reject(call))),
            uapi::RDMA_USER_CM_CMD_NOTIFY => (Verb::CmNotify, of_command(self.notify(call))),
            uapi::RDMA_USER_CM_CMD_DISCONNECT => {
                (Verb::CmDisconnect, of_command(self.disconnect(call)))
            }
            uapi::RDMA_USER_CM_CMD_QUERY_ROUTE => {
                (Verb::CmQueryRoute, of_command(self.query_route(call)))
            }
            uapi::RDMA_USER_CM_CMD_INIT_QP_ATTR => (
                Verb::CmInitQpAttr,
                of_command(self.query_qp_attributes(call)),
            ),
            // An empty channel and a signal are no refusals.
            uapi::RDMA_USER_CM_CMD_GET_EVENT => return self.get_event(file, call),
            // The rest are for services by name, and for events that a program makes itself.
            ..=uapi::RDMA_USER_CM_CMD_WRITE_CM_EVENT => return Err(EOPNOTSUPP),
            _ => (Verb::Unknown, of_command(Err(EINVAL))),
        };
        result.map_err(|refused| refused.report(verb, |why| Event::of_caller(None, why)))
    }
}

impl FileOps for ChannelFile {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn write(&self, file: &File, buffer: UserPtr, len: usize) -> Result<usize> {
        if !opened_by_caller(file) {
            return Err(EACCES);
        }
        self.run(file, &Call::parse(Buffer::from_ptr(buffer, len))?)?;
        Ok(len)
    }

    fn poll(&self, file: &File, table: PollTable<'_>) -> u32 {
        match self.manager.has_event(&self.channel, file, table) {
            true => poll::READABLE,
            false => 0,
        }
    }
}

impl Drop for ChannelFile {
    fn drop(&mut self) {
        self.manager.close(&self.channel);
    }
}

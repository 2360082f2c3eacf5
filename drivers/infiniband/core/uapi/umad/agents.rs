// SPDX-License-Identifier: GPL-2.0

//! `umadN`: agents for libibumad.

use super::{
    receive_list::{ReceiveList, UmadAgent},
    records::{self, Header, OldRegistration, Registration},
};
use crate::{
    device::{Device, Subscription},
    mad::{Agent, Request},
    uapi::user::Buffer,
};
use core::{any::Any, mem::offset_of};
use kernel::{
    fs::File,
    ioctl::{_IO, _IOW, _IOWR},
    prelude::*,
    sync::{new_mutex, poll::PollTable, Arc, Mutex},
    uaccess::UserSliceWriter,
};
use rrdma_abstractions::{
    fs::{may_block, FileOps},
    uapi,
};
use rrdma_mgmt::limits::MAX_MESSAGE;
use rrdma_wire::mad::RMPP_HEADER_END;

/// The most agents of one file.
const MAX_AGENTS: usize = 32;

const REGISTER_AGENT: u32 = _IOWR::<OldRegistration>(uapi::RDMA_IOCTL_MAGIC, 1);
const UNREGISTER_AGENT: u32 = _IOW::<u32>(uapi::RDMA_IOCTL_MAGIC, 2);
const ENABLE_PKEY: u32 = _IO(uapi::RDMA_IOCTL_MAGIC, 3);
const REGISTER_AGENT2: u32 = _IOWR::<Registration>(uapi::RDMA_IOCTL_MAGIC, 4);

#[derive(Default)]
struct Inner {
    agents: [Option<Agent>; MAX_AGENTS],
    has_pkey_index: bool,
    /// Whether there has been an agent, which fixes the size of the header.
    is_used: bool,
}

struct AgentFile {
    inner: Pin<KBox<Mutex<Inner>>>,
    _subscription: Subscription,
    received: Arc<ReceiveList>,
    device: Arc<Device>,
    port: u8,
}

pub(super) fn open(device: Arc<Device>, port: u8) -> Result<KBox<dyn FileOps>> {
    let received = ReceiveList::new()?;
    let file = AgentFile {
        inner: KBox::pin_init(new_mutex!(Inner::default()), GFP_KERNEL_ACCOUNT)?,
        _subscription: device.subscribe(received.clone())?,
        received,
        device,
        port,
    };
    Ok(KBox::new(file, GFP_KERNEL_ACCOUNT)?)
}

impl AgentFile {
    fn header_len(&self) -> usize {
        records::header_len(self.inner.lock().has_pkey_index)
    }

    /// Both requests begin with the field for the new agent's number.
    fn register(&self, request: &Registration, is_new_form: bool, argument: UserPtr) -> Result {
        let (qp, requests, rmpp) = records::terms(request)?;
        let mut inner = self.inner.lock();
        let (slot, id) = inner
            .agents
            .iter_mut()
            .zip(0..)
            .find(|(slot, _)| slot.is_none())
            .ok_or(ENOMEM)?;
        let handler = Arc::new(
            UmadAgent {
                received: self.received.clone(),
                id,
            },
            GFP_KERNEL_ACCOUNT,
        )?;
        *slot = Some(Agent::new(
            &self.device,
            self.port,
            qp,
            requests,
            rmpp,
            handler,
        )?);
        if !core::mem::replace(&mut inner.is_used, true) {
            inner.has_pkey_index |= is_new_form;
        }
        drop(inner);
        let told = Buffer::from_ptr(argument, size_of::<u32>()).write(&id);
        told.or_else(|error| self.unregister(id).and(Err(error)))
    }

    fn unregister(&self, id: u32) -> Result {
        let agent = self
            .inner
            .lock()
            .agents
            .get_mut(id as usize)
            .and_then(Option::take);
        agent.map(drop).ok_or(EINVAL)
    }
}

impl FileOps for AgentFile {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn read(&self, file: &File, to: UserSliceWriter) -> Result<usize> {
        self.received.read(may_block(file), self.header_len(), to)
    }

    fn write(&self, _: &File, buffer: UserPtr, len: usize) -> Result<usize> {
        let (header, body) = Buffer::from_ptr(buffer, len).split(self.header_len());
        if !(RMPP_HEADER_END..=MAX_MESSAGE).contains(&body.len) {
            return Err(EINVAL);
        }
        let header: Header = header.read()?;
        self.received.check_room()?;
        let request = Request {
            message: body.read_all()?,
            to: records::address(&header),
            timeout_ms: header.timeout_ms,
            retries: header.retries,
            token: header.timeout_ms.into(),
        };
        let inner = self.inner.lock();
        let slot = inner.agents.get(header.id as usize).ok_or(EINVAL)?;
        slot.as_ref().ok_or(EIO)?.send(request)?;
        Ok(len)
    }

    fn poll(&self, file: &File, table: PollTable<'_>) -> u32 {
        self.received.poll(file, table)
    }

    fn ioctl(&self, command: u32, argument: UserPtr) -> Result {
        let input = Buffer::from_ptr(argument, kernel::ioctl::_IOC_SIZE(command));
        match command {
            REGISTER_AGENT => {
                self.register(&input.read::<OldRegistration>()?.into(), false, argument)
            }
            REGISTER_AGENT2 => {
                let request: Registration = input.read()?;
                if request.flags & !uapi::IB_USER_MAD_USER_RMPP != 0 {
                    // The caller learns which flags there are.
                    let (_, flags) = input.split(offset_of!(Registration, flags));
                    flags
                        .split(size_of::<u32>())
                        .0
                        .write(&uapi::IB_USER_MAD_USER_RMPP)?;
                    return Err(EINVAL);
                }
                self.register(&request, true, argument)
            }
            UNREGISTER_AGENT => self.unregister(input.read()?),
            ENABLE_PKEY => {
                let mut inner = self.inner.lock();
                (!inner.is_used)
                    .then(|| inner.has_pkey_index = true)
                    .ok_or(EINVAL)
            }
            _ => Err(ENOTTY),
        }
    }
}

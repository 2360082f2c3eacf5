// SPDX-License-Identifier: GPL-2.0

//! `/dev/infiniband/uverbsN`: the verbs for user space.
//!
//! A command comes by `write()`, or wrapped in an `ioctl()`. Both become a [`call::Call`].

mod call;
mod commands;
mod context;
mod events;
mod ioctl;
mod write;

use crate::{
    device::{Device, Subscription},
    registry::Registry,
};
use context::Context;
use core::any::Any;
use kernel::{fs::File, prelude::*, sync::Arc};
use rrdma_abstractions::{
    fs::{FileOps, FileType},
    mm::Mapping,
    net::NamespaceRef,
    process::opened_by_caller,
    uapi,
};

pub(crate) const ABI_VERSION: u32 = uapi::IB_USER_VERBS_ABI_VERSION;

/// The command files, and the event files that they make.
pub(crate) struct Files;

impl FileType for Files {
    fn open(minor: u32, _may_block: bool) -> Result<KBox<dyn FileOps>> {
        let is_it =
            |device: &Device| device.minor() == minor && device.attributes().user_abi.is_some();
        let device = Registry::find(is_it).ok_or(ENXIO)?;
        let context = Context::new(device)?;
        let file = CommandFile {
            _subscription: context.device.subscribe(context.clone())?,
            context,
        };
        // A move between finding it and subscribing has passed this file by.
        if !file
            .context
            .device
            .is_visible_from(NamespaceRef::current()?.id())
        {
            return Err(ENXIO);
        }
        Ok(KBox::new(file, GFP_KERNEL_ACCOUNT)?)
    }
}

struct CommandFile {
    _subscription: Subscription,
    context: Arc<Context>,
}

impl FileOps for CommandFile {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn write(&self, file: &File, buffer: UserPtr, len: usize) -> Result<usize> {
        if !opened_by_caller(file) {
            return Err(EACCES);
        }
        commands::run(&self.context, write::parse(buffer, len)?)?;
        Ok(len)
    }

    fn ioctl(&self, command: u32, argument: UserPtr) -> Result {
        ioctl::run(&self.context, command, argument)
    }

    fn mmap(&self, mapping: Mapping<'_>) -> Result {
        self.context.check_alive()?;
        self.context.mappings.map(mapping)
    }
}

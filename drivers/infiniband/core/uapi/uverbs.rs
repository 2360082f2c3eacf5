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

use super::{
    minors::{Minor, Minors},
    sysfs::add_device_name,
};
use crate::{
    device::{Device, Subscription},
    registry::{Client, ClientRegistration, MAX_DEVICES},
    verbs::XrcdFiles,
};
use context::{Context, Shared};
use core::any::Any;
use kernel::{
    fs::File,
    prelude::*,
    sync::{atomic::Atomic, Arc},
};
use rrdma_abstractions::{
    fs::{CharDevices, Class, DeviceNumber, Directory, FileOps, FileType},
    mm::{Importer, Mapping},
    net::NamespaceRef,
    process::opened_by_caller,
    sync::{Publication, Published},
    uapi,
};

/// Anyone may use the verbs, within their own limits on memory.
const MODE: u16 = 0o666;

/// Whether anyone may use a controlled Q_Key.
pub(super) static PRIVILEGED_QKEY: Atomic<bool> = Atomic::new(false);

static UVERBS: Published<Uverbs> = Published::new();

pub(super) struct Service {
    _client: ClientRegistration<Uverbs>,
    _uverbs: Publication<Uverbs>,
}

impl Service {
    pub(super) fn new() -> Result<Self> {
        let uverbs = Uverbs {
            class: Class::new(c"infiniband_verbs", Some(uapi::IB_USER_VERBS_ABI_VERSION))?,
            numbers: CharDevices::register::<Files>(c"infiniband_verbs", MAX_DEVICES)?,
            minors: Minors::new(MAX_DEVICES)?,
            shared: Shared {
                xrcd_files: XrcdFiles::new()?,
                importer: Importer::new(c"rrdma")?,
            },
        };
        let uverbs = Arc::new(uverbs, GFP_KERNEL)?;
        Ok(Self {
            _uverbs: UVERBS.publish(uverbs.clone())?,
            _client: ClientRegistration::new(uverbs)?,
        })
    }
}

/// The `N` of a device's `uverbsN`, and the number of that node.
pub(super) fn node(device: &Arc<Device>) -> Option<(u32, DeviceNumber)> {
    let uverbs = UVERBS.get()?;
    let minor = uverbs.minors.of(device)?;
    Some((minor, uverbs.numbers.number(minor)))
}

struct Uverbs {
    class: Arc<Class>,
    numbers: CharDevices,
    minors: Arc<Minors>,
    shared: Shared,
}

/// Removal takes only the node away. Open files hear of it last, and nobody waits for them.
impl Client for Uverbs {
    type Data = (Directory, Minor);

    fn add(&self, device: &Arc<Device>) -> Result<Option<Self::Data>> {
        let Some(abi) = device.attributes().user_abi else {
            return Ok(None);
        };
        let minor = self.minors.take(device, 0)?;
        let number = (self.numbers.number(minor.number), MODE);
        let mut node = self
            .class
            .device(fmt!("uverbs{}", minor.number), Some(number))?;
        add_device_name(&mut node, device)?;
        node.file(fmt!("abi_version"), move |text| {
            Ok(write!(text, "{}", abi.version)?)
        })?;
        node.announce();
        Ok(Some((node, minor)))
    }
}

/// The command files, and the event files that they make.
struct Files;

impl FileType for Files {
    fn open(minor: u32, _may_block: bool) -> Result<KBox<dyn FileOps>> {
        let uverbs = UVERBS.get().ok_or(ENXIO)?;
        let (device, _) = uverbs.minors.open(minor)?;
        let context = Context::new(device, uverbs.shared.clone())?;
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

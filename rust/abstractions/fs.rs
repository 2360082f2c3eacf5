// SPDX-License-Identifier: GPL-2.0

//! Character devices, anonymous files, sysfs and configfs.

mod class;
#[cfg(CONFIG_CONFIGFS_FS)]
pub mod configfs;
mod fasync;
mod file;
mod identity;
mod sysfs;

pub use class::{Class, DeviceNumber};
pub use fasync::Fasync;
pub use file::{may_block, poll, with_file, CharDevices, FileOps, FileType, PendingFd};
pub use identity::FileIdentity;
pub use sysfs::Directory;

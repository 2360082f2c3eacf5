// SPDX-License-Identifier: GPL-2.0

//! Knowing a file again, whoever has opened it and by whichever name.

use kernel::{fs::LocalFile, prelude::*};
use rrdma_sys as sys;

/// Keeps a file's inode alive, and its file system mounted. Dropping it sleeps.
///
/// It does not hold the open file, which could be one that holds this.
///
/// # Invariants
///
/// It has the references of `path`, whose inode is at address `number`.
pub struct FileIdentity {
    path: sys::path,
    number: usize,
}

// SAFETY: The references can be dropped by any thread.
unsafe impl Send for FileIdentity {}

impl FileIdentity {
    /// That of one of the caller's descriptors.
    pub fn of(fd: u32) -> Result<Self> {
        let file = LocalFile::fget(fd)?;
        // SAFETY: The file is open, so it has a path and an inode.
        unsafe {
            let path = sys::file_path(file.as_ptr());
            sys::path_get(path);
            Ok(Self {
                path: *path,
                number: sys::file_inode(file.as_ptr()).addr(),
            })
        }
    }

    /// A number that no other file has while this lives. It is a kernel address: show it to nobody.
    pub fn number(&self) -> usize {
        self.number
    }
}

impl Drop for FileIdentity {
    fn drop(&mut self) {
        // SAFETY: The references are ours.
        unsafe { sys::path_put(&self.path) }
    }
}

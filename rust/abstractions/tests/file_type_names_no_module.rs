// SPDX-License-Identifier: GPL-2.0

//! A file type cannot choose which module its open files keep loaded.

use kernel::prelude::*;
use rrdma_abstractions::fs::{FileOps, FileType};

struct Files<M>(M);

impl<M: kernel::ModuleMetadata + 'static> FileType for Files<M> {
    const MODULE: &'static ThisModule = &M::THIS_MODULE; //~ E0438

    fn open(_: u32, _: bool) -> Result<KBox<dyn FileOps>> {
        Err(ENODEV)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! A netlink handler cannot choose which module its dumps keep loaded.

use kernel::prelude::*;
use rrdma_abstractions::netlink::{Cursor, Handler, Messages, Refusal, Request};

struct Silent<M>(M);

impl<M: kernel::ModuleMetadata + 'static> Handler for Silent<M> {
    const MODULE: &'static ThisModule = &M::THIS_MODULE; //~ E0438

    fn request(_: &Request<'_>, _: &mut Messages<'_>) -> Result<(), Refusal> {
        Ok(())
    }

    fn dump(_: &Request<'_>, _: &mut Cursor, _: &mut Messages<'_>) -> Result<(), Refusal> {
        Ok(())
    }
}

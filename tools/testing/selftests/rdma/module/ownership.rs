// SPDX-License-Identifier: GPL-2.0

//! A character device and a generic family of this module's, for user space to hold on to.

use core::any::Any;
use kernel::prelude::*;
use rrdma_abstractions::{
    fs::{CharDevices, FileOps, FileType},
    netlink::{Cursor, Family, FamilyStorage, Handler, Messages, Refusal, Request},
};

const NAME: &CStr = c"rrdma_selftest";

static FAMILY: FamilyStorage<1> = FamilyStorage::new();

pub(crate) type Registrations = (CharDevices, Family<Endless>);

pub(crate) fn register() -> Result<Registrations> {
    let family = Family::register(&FAMILY, NAME, 1, [1])?;
    check!(Family::<Endless>::register(&FAMILY, c"rrdma_again", 1, [1]).err() == Some(EBUSY));
    Ok((CharDevices::register::<Empty>(NAME, 1)?, family))
}

struct Empty;

impl FileOps for Empty {
    fn as_any(&self) -> &dyn Any {
        self
    }
}

impl FileType for Empty {
    fn open(_: u32, _: bool) -> Result<KBox<dyn FileOps>> {
        Ok(KBox::new(Self, GFP_KERNEL)?)
    }
}

/// Has a dump that never ends.
pub(crate) struct Endless;

impl Handler for Endless {
    fn request(_: &Request<'_>, _: &mut Messages<'_>) -> Result<(), Refusal> {
        Err(EOPNOTSUPP.into())
    }

    fn dump(_: &Request<'_>, _: &mut Cursor, to: &mut Messages<'_>) -> Result<(), Refusal> {
        loop {
            to.add(|_| Ok(()))?;
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The memory of a generic family cannot be freed while a parked dump may point to it.

use kernel::prelude::*;
use rrdma_abstractions::netlink::{Family, FamilyStorage, Handler};

fn register_briefly<H: Handler>() -> Result {
    let storage = FamilyStorage::new();
    drop(Family::<H>::register(&storage, c"brief", 1, [1])?); //~ E0597
    Ok(())
}

// SPDX-License-Identifier: GPL-2.0

//! A static for one type cannot be seen as one that takes a supertype of it.

use rrdma_abstractions::sync::Published;

type General = fn(&u8);
type Special = fn(&'static u8);

fn weaken(it: &'static Published<General>) -> &'static Published<Special> {
    it //~ E0308
}

// SPDX-License-Identifier: GPL-2.0

//! A gate of long-lived references cannot be seen as one of short-lived ones.

use rrdma_abstractions::sync::Gate;

fn shorten<'a>(it: &'a Gate<&'static u8>) -> &'a Gate<&'a u8> {
    it //~ lifetime may not live long enough
}

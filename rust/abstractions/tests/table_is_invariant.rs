// SPDX-License-Identifier: GPL-2.0

//! A table of long-lived references cannot be seen as one that takes short-lived ones.

use rrdma_abstractions::sync::Table;

fn shorten<'a>(it: &'a Table<&'static u8>) -> &'a Table<&'a u8> {
    it //~ lifetime may not live long enough
}

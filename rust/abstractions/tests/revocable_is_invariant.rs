// SPDX-License-Identifier: GPL-2.0

//! A revocable of long-lived references cannot be seen as one of short-lived ones.

use rrdma_abstractions::sync::SleepableRevocable;

fn shorten<'a>(it: &'a SleepableRevocable<&'static u8>) -> &'a SleepableRevocable<&'a u8> {
    it //~ lifetime may not live long enough
}

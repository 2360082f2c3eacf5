// SPDX-License-Identifier: GPL-2.0

//! Initialisers that keep large values off the stack.

use core::{mem::MaybeUninit, ptr};
use kernel::prelude::*;

/// Moves a value straight from its box into its place.
///
/// An initialiser holds a plain value itself, so each one that wraps it makes another copy on the
/// stack, of which a task has 16 KiB.
pub fn from_box<T>(value: KBox<T>) -> impl Init<T> {
    // SAFETY: The closure writes all of the slot, and a `T` in a plain box may be moved. That box
    // is of the same layout as one of `MaybeUninit<T>`, which frees it without dropping the value.
    unsafe {
        pin_init::init_from_closure(|slot| {
            let value = KBox::into_raw(value);
            ptr::copy_nonoverlapping(value, slot, 1);
            drop(KBox::from_raw(value.cast::<MaybeUninit<T>>()));
            Ok(())
        })
    }
}

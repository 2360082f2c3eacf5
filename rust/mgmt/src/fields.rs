// SPDX-License-Identifier: GPL-2.0

//! Copying fields in and out of attributes and messages, without a way to panic.

/// Copies `field` to `offset`, as far as it fits.
#[inline]
pub fn put(bytes: &mut [u8], offset: usize, field: &[u8]) {
    let room = bytes.get_mut(offset..).unwrap_or_default();
    for (to, from) in room.iter_mut().zip(field) {
        *to = *from;
    }
}

/// Returns the field at `offset`, with zeros for what lies past the end.
#[inline]
pub fn get<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    let mut field = [0; N];
    put(&mut field, 0, bytes.get(offset..).unwrap_or_default());
    field
}

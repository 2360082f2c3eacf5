// SPDX-License-Identifier: GPL-2.0

//! The attributes of one `ioctl()`.

use crate::uapi::user::Buffer;
use core::mem::offset_of;
use kernel::prelude::*;
use rrdma_abstractions::uapi;
use zerocopy::Immutable;

/// `struct ib_uverbs_attr`.
#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes)]
struct Raw {
    id: u16,
    len: u16,
    flags: u16,
    reserved: u16,
    /// An input that fits, or else an address.
    data: u64,
}

pub(super) const SIZE: usize = size_of::<Raw>();
/// The most that any method knows.
const MAX_KNOWN: usize = 9;

const MANDATORY: u16 = uapi::UVERBS_ATTR_F_MANDATORY as u16;
const VALID_OUTPUT: u16 = uapi::UVERBS_ATTR_F_VALID_OUTPUT as u16;

/// Our copy of an attribute, and where the caller's is.
#[derive(Clone, Copy)]
struct Attribute {
    raw: Raw,
    original: Buffer,
}

impl Attribute {
    fn field(&self, offset: usize, len: usize) -> Buffer {
        self.original.split(offset).1.split(len).0
    }
}

pub(super) struct Attributes<const KNOWN: usize = MAX_KNOWN>([Option<Attribute>; KNOWN]);

impl<const KNOWN: usize> Attributes<KNOWN> {
    /// Keeps the `known` attributes of a list. Others are skipped, unless they are mandatory.
    #[inline]
    pub(super) fn read(mut list: Buffer, known: &[u32]) -> Result<Self> {
        let mut found = [None; KNOWN];
        while list.len > 0 {
            let original;
            (original, list) = list.split(SIZE);
            let raw: Raw = original.read()?;
            let Some(index) = known.iter().position(|&id| id == raw.id.into()) else {
                match raw.flags & MANDATORY {
                    0 => continue,
                    _ => return Err(EPROTONOSUPPORT),
                }
            };
            let earlier = found
                .get_mut(index)
                .ok_or(EINVAL)?
                .replace(Attribute { raw, original });
            if earlier.is_some() || raw.reserved != 0 {
                return Err(EINVAL);
            }
        }
        Ok(Self(found))
    }

    fn get(&self, id: u32) -> Option<&Attribute> {
        self.0
            .iter()
            .flatten()
            .find(|attribute| id == attribute.raw.id.into())
    }

    /// An input, which is empty if it is absent.
    pub(super) fn input(&self, id: u32) -> Buffer {
        self.get(id).map_or_else(Buffer::default, |attribute| {
            match attribute.raw.len.into() {
                len @ ..=8 => attribute.field(offset_of!(Raw, data), len),
                len => Buffer::new(attribute.raw.data, len),
            }
        })
    }

    /// An integer input, if it is present. It must fit a `T`.
    pub(super) fn number<T: TryFrom<u64>>(&self, id: u32) -> Result<Option<T>> {
        let Some(Attribute { raw, .. }) = self.get(id) else {
            return Ok(None);
        };
        let bytes = raw.data.as_bytes();
        let value = match raw.len {
            1 => u8::read_from_prefix(bytes)
                .ok()
                .map(|(value, _)| value.into()),
            4 => u32::read_from_prefix(bytes)
                .ok()
                .map(|(value, _)| value.into()),
            8 => Some(raw.data),
            _ => None,
        };
        value
            .and_then(|value| T::try_from(value).ok())
            .map(Some)
            .ok_or(EINVAL)
    }

    /// An object's handle, if it is present.
    pub(super) fn handle(&self, id: u32) -> Result<Option<u32>> {
        let read = |Attribute { raw, .. }: &Attribute| match raw.len {
            0 => u32::try_from(raw.data).map_err(|_| EINVAL),
            _ => Err(EINVAL),
        };
        self.get(id).map(read).transpose()
    }

    /// Stores the handle of a new object in an attribute that must be present.
    pub(super) fn give_handle(&self, id: u32, handle: u32) -> Result {
        let attribute = self.get(id).filter(|attribute| attribute.raw.len == 0);
        (attribute.ok_or(EINVAL)?)
            .field(offset_of!(Raw, data), size_of::<u64>())
            .write(&u64::from(handle))
    }

    /// Checks an input of flags, of which none is defined yet.
    pub(super) fn no_flags(&self, id: u32) -> Result {
        match self.number::<u64>(id)? {
            None | Some(0) => Ok(()),
            Some(_) => Err(EINVAL),
        }
    }

    /// An output that the method will fill if it succeeds. It is empty if it is absent.
    pub(super) fn output(&self, id: u32) -> Result<Buffer> {
        let Some(attribute) = self.get(id) else {
            return Ok(Buffer::default());
        };
        // Marked first: a fault here must not fail a call whose object has been made.
        let flags = attribute.raw.flags | VALID_OUTPUT;
        attribute
            .field(offset_of!(Raw, flags), size_of_val(&flags))
            .write(&flags)?;
        Ok(Buffer::new(attribute.raw.data, attribute.raw.len.into()))
    }

    /// Fills an output that must be present, with room for at least `shortest` bytes.
    pub(super) fn reply<T: IntoBytes + Immutable>(
        &self,
        id: u32,
        shortest: usize,
        value: &T,
    ) -> Result {
        match self.get(id) {
            Some(attribute) if usize::from(attribute.raw.len) >= shortest => {
                self.output(id)?.write(value)
            }
            _ => Err(EINVAL),
        }
    }
}

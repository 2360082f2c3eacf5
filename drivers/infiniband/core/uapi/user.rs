// SPDX-License-Identifier: GPL-2.0

//! Buffers in user memory.

use kernel::{prelude::*, uaccess::UserSlice};
use zerocopy::Immutable;

/// How much is read or cleared at a time.
const STEP: usize = 256;

/// A range of user memory.
#[derive(Clone, Copy, Default)]
pub(crate) struct Buffer {
    address: usize,
    pub(crate) len: usize,
}

impl Buffer {
    pub(crate) fn new(address: u64, len: usize) -> Self {
        let address = address as usize;
        Self { address, len }
    }

    pub(crate) fn from_ptr(pointer: UserPtr, len: usize) -> Self {
        let address = pointer.as_const_ptr().addr();
        Self { address, len }
    }

    /// The first `len` bytes, or all if there are fewer, and the rest.
    pub(crate) fn split(self, len: usize) -> (Self, Self) {
        let len = len.min(self.len);
        let rest = Self {
            address: self.address.wrapping_add(len),
            len: self.len.saturating_sub(len),
        };
        (Self { len, ..self }, rest)
    }

    fn slice(self) -> UserSlice {
        UserSlice::new(UserPtr::from_addr(self.address), self.len)
    }

    /// Reads a structure from the front. What the buffer is too short for reads as zeros.
    #[inline]
    pub(crate) fn read<T: FromBytes + IntoBytes>(self) -> Result<T> {
        // As in C, a copy of a constant size needs no check of its bounds at run time. These are the
        // sizes in the commands that a program makes for each message.
        match size_of::<T>() {
            size if size > self.len => self.read_any(),
            8 => self.read_sized::<T, 8>(),
            16 => self.read_sized::<T, 16>(),
            24 => self.read_sized::<T, 24>(),
            _ => self.read_any(),
        }
    }

    #[inline]
    fn read_sized<T: FromBytes, const N: usize>(self) -> Result<T> {
        T::read_from_bytes(&self.slice().reader().read::<[u8; N]>()?).map_err(|_| EINVAL)
    }

    fn read_any<T: FromBytes + IntoBytes>(self) -> Result<T> {
        let mut value = T::new_zeroed();
        let bytes = value.as_mut_bytes();
        let len = self.len.min(bytes.len());
        self.slice()
            .reader()
            .read_slice(bytes.get_mut(..len).ok_or(EINVAL)?)?;
        Ok(value)
    }

    /// Copies all of it, at the expense of the caller's memory cgroup.
    pub(crate) fn read_all(self) -> Result<KVVec<u8>> {
        let mut bytes = KVVec::new();
        self.slice().read_all(&mut bytes, GFP_KERNEL_ACCOUNT)?;
        Ok(bytes)
    }

    /// Fails with `EOPNOTSUPP` unless it holds only zeros: fields that we do not know are unused.
    pub(crate) fn check_unused(self) -> Result {
        let mut rest = self;
        while rest.len > 0 {
            if rest.read::<[u8; STEP]>()? != [0; STEP] {
                return Err(EOPNOTSUPP);
            }
            rest = rest.split(STEP).1;
        }
        Ok(())
    }

    /// Writes as much of `value` as fits, and zeros after it.
    pub(crate) fn write<T: IntoBytes + Immutable + ?Sized>(self, value: &T) -> Result {
        let mut writer = self.slice().writer();
        let mut bytes = value.as_bytes();
        while !writer.is_empty() {
            writer.write_slice(bytes.get(..writer.len()).unwrap_or(bytes))?;
            bytes = &[0; STEP];
        }
        Ok(())
    }
}

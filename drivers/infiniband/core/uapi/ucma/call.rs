// SPDX-License-Identifier: GPL-2.0

//! The framing of a command. Structures have grown over time, and may come in their older forms.

use crate::uapi::user::Buffer;
use core::marker::PhantomData;
use kernel::prelude::*;
use rrdma_abstractions::uapi;
use zerocopy::Immutable;

/// A command whose header has been read.
pub(super) struct Call {
    pub(super) command: u32,
    request: Buffer,
    reply_len: usize,
}

impl Call {
    pub(super) fn parse(written: Buffer) -> Result<Self> {
        const HEADER: usize = size_of::<uapi::rdma_ucm_cmd_hdr>();

        let (header, body) = written.split(HEADER);
        let header: uapi::rdma_ucm_cmd_hdr = header.read()?;
        if written.len < HEADER || usize::from(header.in_) > body.len {
            return Err(EINVAL);
        }
        Ok(Self {
            command: header.cmd,
            request: body.split(header.in_.into()).0,
            reply_len: header.out.into(),
        })
    }

    pub(super) fn request<T: FromBytes + IntoBytes>(&self) -> Result<T> {
        self.request_from(size_of::<T>())
    }

    /// Reads a request whose oldest form has `shortest` bytes.
    pub(super) fn request_from<T: FromBytes + IntoBytes>(&self, shortest: usize) -> Result<T> {
        match self.request.len >= shortest {
            true => self.request.read(),
            false => Err(EINVAL),
        }
    }

    pub(super) fn reply<T>(&self, address: u64) -> Result<Reply<T>> {
        self.reply_from(address, size_of::<T>())
    }

    /// Clears the place for a reply whose oldest form has `shortest` bytes. A bad address thus
    /// fails the command before it has had any effect.
    pub(super) fn reply_from<T>(&self, address: u64, shortest: usize) -> Result<Reply<T>> {
        if self.reply_len < shortest {
            return Err(ENOSPC);
        }
        let buffer = Buffer::new(address, self.reply_len.min(size_of::<T>()));
        buffer.write(&())?;
        Ok(Reply(buffer, PhantomData))
    }
}

/// Where a command's answer goes.
pub(super) struct Reply<T>(Buffer, PhantomData<T>);

impl<T: IntoBytes + Immutable> Reply<T> {
    pub(super) fn send(self, response: &T) -> Result {
        self.0.write(response)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The framing of commands that come by `write()`.

use super::call::{Buffers, Call};
use crate::uapi::user::Buffer;
use kernel::prelude::*;
use rrdma_abstractions::uapi;

/// Takes a header off the front of `buffer`.
fn take<T: FromBytes + IntoBytes>(buffer: &mut Buffer) -> Result<T> {
    if buffer.len < size_of::<T>() {
        return Err(EINVAL);
    }
    let header;
    (header, *buffer) = buffer.split(size_of::<T>());
    header.read()
}

fn bytes(words: u16, word_size: usize) -> usize {
    usize::from(words).saturating_mul(word_size)
}

pub(super) fn parse(buffer: UserPtr, len: usize) -> Result<Call> {
    let mut body = Buffer::from_ptr(buffer, len);
    let header: uapi::ib_uverbs_cmd_hdr = take(&mut body)?;
    let buffers = if header.command & uapi::IB_USER_VERBS_CMD_FLAG_EXTENDED != 0 {
        extended(&header, body)?
    } else if bytes(header.in_words, 4) == len {
        let reply_len = bytes(header.out_words, 4);
        Buffers::Joined { body, reply_len }
    } else {
        return Err(EINVAL);
    };
    let command = header.command;
    Ok(Call { command, buffers })
}

/// Here the words are twice as long, and the counts leave the headers out.
fn extended(header: &uapi::ib_uverbs_cmd_hdr, mut body: Buffer) -> Result<Buffers> {
    let more: uapi::ib_uverbs_ex_cmd_hdr = take(&mut body)?;
    let (request_len, reply_len) = (bytes(header.in_words, 8), bytes(header.out_words, 8));
    let all_replies = reply_len.saturating_add(bytes(more.provider_out_words, 8));
    if more.cmd_hdr_reserved != 0
        || request_len.saturating_add(bytes(more.provider_in_words, 8)) != body.len
        || (more.response == 0) != (all_replies == 0)
    {
        return Err(EINVAL);
    }
    let (reply, provider_reply) = Buffer::new(more.response, all_replies).split(reply_len);
    Ok(Buffers::Separate {
        request: body.split(request_len).0,
        provider_request: body.split(request_len).1,
        reply,
        provider_reply,
    })
}

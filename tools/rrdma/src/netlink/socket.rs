// SPDX-License-Identifier: GPL-2.0

//! Sending a request to the kernel, and collecting its replies.

use std::fs::File;
use std::io::{self, Read, Write};

use netlink_packet_core::{
    DefaultMessage, Emitable, NetlinkHeader, NetlinkMessage, NetlinkPayload, NLM_F_REQUEST,
};
use nix::sys::socket::sockopt::SndBufForce;
use nix::sys::socket::{setsockopt, socket, AddressFamily, SockFlag, SockProtocol, SockType};

use super::Failure;
use crate::sys::{CappedAck, ExtendedAck};

/// The kernel fills a datagram of a dump to 32 KiB at most.
const RECEIVE_LEN: usize = 64 << 10;

/// A request of this size fits in any socket's send buffer.
const SMALL_REQUEST_LEN: usize = 4 << 10;

pub struct Socket {
    file: File,
    sequence: u32,
}

impl Socket {
    /// The socket binds itself on the first write, which goes to the kernel.
    ///
    /// `NETLINK_RDMA` must never be opened: that would make the kernel load the C stack.
    pub fn open(protocol: SockProtocol) -> Result<Self, Failure> {
        let opened = socket(
            AddressFamily::Netlink,
            SockType::Raw,
            SockFlag::SOCK_CLOEXEC,
            protocol,
        )
        .and_then(|socket| setsockopt(&socket, ExtendedAck, &true).map(|()| socket))
        .and_then(|socket| setsockopt(&socket, CappedAck, &true).map(|()| socket));
        let file = opened.map_err(|errno| Failure::Io(errno.into()))?.into();
        Ok(Self { file, sequence: 0 })
    }

    /// Sends a message of the first type, and returns the payloads of the replies of the second.
    pub fn request(
        &mut self,
        (kind, reply_kind): (u16, u16),
        flags: u16,
        payload: Vec<u8>,
    ) -> Result<Vec<Vec<u8>>, Failure> {
        self.sequence += 1;
        let mut header = NetlinkHeader::default();
        (header.flags, header.sequence_number) = (NLM_F_REQUEST | flags, self.sequence);
        let mut request = Vec::new();
        NetlinkMessage::new(header, DefaultMessage::new(kind, payload).into())
            .emit(&mut request)
            .map_err(|error| Failure::Io(io::Error::other(error)))?;
        self.send(&request)?;
        self.replies(reply_kind)
    }

    /// Netlink refuses a message that is larger than the socket's send buffer.
    fn send(&mut self, request: &[u8]) -> Result<(), Failure> {
        // The kernel doubles this size, which leaves room for its overhead.
        let grown = match request.len() {
            ..=SMALL_REQUEST_LEN => Ok(()),
            len => setsockopt(&self.file, SndBufForce, &len),
        };
        // The buffer may be large enough even if it could not grow.
        self.file
            .write_all(request)
            .map_err(|error| match (error.raw_os_error(), grown) {
                (Some(libc::EMSGSIZE), Err(errno)) => Failure::Refused(errno as i32, None),
                _ => Failure::Io(error),
            })
    }

    fn replies(&mut self, kind: u16) -> Result<Vec<Vec<u8>>, Failure> {
        let mut replies = Vec::new();
        let mut datagram = vec![0; RECEIVE_LEN];
        loop {
            let mut rest = match self.file.read(&mut datagram) {
                Ok(0) => return Err(Failure::Malformed),
                Ok(len) => &datagram[..len],
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(Failure::Io(error)),
            };
            while !rest.is_empty() {
                let (header, payload) =
                    NetlinkMessage::<DefaultMessage>::deserialize(rest)?.into_parts();
                let len = (header.length as usize).next_multiple_of(4);
                rest = rest.get(len..).unwrap_or_default();
                let (code, text) = match &payload {
                    _ if header.sequence_number != self.sequence => continue,
                    NetlinkPayload::Error(ack) => (ack.code, ack.extended_ack_message()),
                    NetlinkPayload::Done(end) => (
                        end.code.ok_or(Failure::Malformed)?,
                        end.extended_ack_message(),
                    ),
                    NetlinkPayload::InnerMessage(reply) if header.message_type == kind => {
                        replies.push(reply.payload().to_vec());
                        continue;
                    }
                    _ => continue,
                };
                return match code {
                    0 => Ok(replies),
                    _ => Err(Failure::Refused(code.wrapping_neg(), text.map(Into::into))),
                };
            }
        }
    }
}

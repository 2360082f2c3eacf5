// SPDX-License-Identifier: GPL-2.0

//! Requests to a generic netlink family.

mod attribute;

use std::fs::File;
use std::io::{self, Read, Write};

use netlink_packet_core::{
    DecodeError, DefaultMessage, Emitable, NetlinkHeader, NetlinkMessage, NetlinkPayload,
    NLM_F_ACK, NLM_F_DUMP, NLM_F_REQUEST,
};
use nix::sys::socket::{setsockopt, socket, AddressFamily, SockFlag, SockProtocol, SockType};

pub use attribute::{Attributes, Builder};

use crate::error::Error;
use crate::sys::ExtendedAck;
use crate::value::Printable;

/// The size of `struct genlmsghdr`.
const GENERIC_HEADER_LEN: usize = 4;

/// The kernel fills a datagram of a dump to 32 KiB at most.
const RECEIVE_LEN: usize = 64 << 10;

#[derive(Debug)]
pub enum Failure {
    /// The kernel's errno, and the text of its extended ack.
    Refused(i32, Option<String>),
    Malformed,
    Io(io::Error),
}

impl From<DecodeError> for Failure {
    fn from(_: DecodeError) -> Self {
        Self::Malformed
    }
}

impl Failure {
    /// Words the failure of `action`, with the kernel's explanation if it gave one.
    pub fn explain(self, action: &str) -> Error {
        let cause = match self {
            Self::Refused(_, Some(text)) => Printable(text.as_bytes(), &[]).to_string(),
            Self::Refused(libc::EPERM, None) => "that needs CAP_NET_ADMIN; try as root".into(),
            Self::Refused(errno, None) => io::Error::from_raw_os_error(errno).to_string(),
            Self::Malformed => {
                "the kernel's reply is malformed; use the rrdma that came with the modules".into()
            }
            Self::Io(error) => format!("netlink: {error}"),
        };
        Error::Failed(format!("cannot {action}: {cause}"))
    }
}

pub struct Family {
    socket: File,
    id: u16,
    version: u8,
    sequence: u32,
}

impl Family {
    /// Looks a family up. The kernel refuses with `ENOENT` if it has none of this name.
    pub fn open(name: &str, version: u8) -> Result<Self, Failure> {
        let mut control = Self {
            socket: connect().map_err(Failure::Io)?,
            id: libc::GENL_ID_CTRL as u16,
            version: 1,
            sequence: 0,
        };
        let query = Builder::default().string(libc::CTRL_ATTR_FAMILY_NAME as u16, name.as_bytes());
        let reply = control.get(libc::CTRL_CMD_GETFAMILY as u8, &query)?;
        let reply = Attributes::parse(&reply)?;
        Ok(Self {
            id: u16::from_ne_bytes(reply.fixed(libc::CTRL_ATTR_FAMILY_ID as u16)?),
            version,
            ..control
        })
    }

    /// Asks about one object, and returns the attributes of the reply.
    pub fn get(&mut self, command: u8, attributes: &Builder) -> Result<Vec<u8>, Failure> {
        let replies = self.request(command, NLM_F_ACK, attributes)?;
        replies.into_iter().next().ok_or(Failure::Malformed)
    }

    /// Asks about all objects, and returns the attributes of each.
    pub fn dump(&mut self, command: u8) -> Result<Vec<Vec<u8>>, Failure> {
        self.request(command, NLM_F_DUMP, &Builder::default())
    }

    /// Asks for a change, and waits for the ack.
    pub fn set(&mut self, command: u8, attributes: &Builder) -> Result<(), Failure> {
        self.request(command, NLM_F_ACK, attributes).map(drop)
    }

    fn request(
        &mut self,
        command: u8,
        flags: u16,
        attributes: &Builder,
    ) -> Result<Vec<Vec<u8>>, Failure> {
        self.sequence += 1;
        let mut header = NetlinkHeader::default();
        (header.flags, header.sequence_number) = (NLM_F_REQUEST | flags, self.sequence);
        let payload = [&[command, self.version, 0, 0], attributes.as_bytes()].concat();
        let mut request = Vec::new();
        NetlinkMessage::new(header, DefaultMessage::new(self.id, payload).into())
            .emit(&mut request)
            .map_err(io::Error::other)
            .and_then(|()| self.socket.write_all(&request))
            .map_err(Failure::Io)?;
        self.replies()
    }

    fn replies(&mut self) -> Result<Vec<Vec<u8>>, Failure> {
        let mut replies = Vec::new();
        let mut datagram = vec![0; RECEIVE_LEN];
        loop {
            let mut rest = match self.socket.read(&mut datagram) {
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
                    NetlinkPayload::InnerMessage(reply) if header.message_type == self.id => {
                        let attributes = reply.payload().get(GENERIC_HEADER_LEN..);
                        replies.push(attributes.ok_or(Failure::Malformed)?.to_vec());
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

/// Opens a generic netlink socket. It binds itself on the first write, which goes to the kernel.
///
/// `NETLINK_RDMA` must never be opened: that would make the kernel load the C stack.
fn connect() -> io::Result<File> {
    let (family, protocol) = (AddressFamily::Netlink, SockProtocol::NetlinkGeneric);
    let socket = socket(family, SockType::Raw, SockFlag::SOCK_CLOEXEC, protocol)?;
    setsockopt(&socket, ExtendedAck, &true)?;
    Ok(socket.into())
}

// SPDX-License-Identifier: GPL-2.0

//! Requests to a generic netlink family, and to the routing tables.

mod attribute;
mod route;
mod socket;

use std::io;

use netlink_packet_core::{DecodeError, NLM_F_ACK, NLM_F_DUMP};
use nix::sys::socket::SockProtocol;

pub use attribute::{Attributes, Builder};
pub use route::{Interface, Neighbour, Routing};

use crate::error::Error;
use crate::value::Printable;
use socket::Socket;

/// The size of `struct genlmsghdr`.
const GENERIC_HEADER_LEN: usize = 4;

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
    socket: Socket,
    id: u16,
    version: u8,
}

impl Family {
    /// Looks a family up. The kernel refuses with `ENOENT` if it has none of this name.
    pub fn open(name: &str, version: u8) -> Result<Self, Failure> {
        let mut control = Self {
            socket: Socket::open(SockProtocol::NetlinkGeneric)?,
            id: libc::GENL_ID_CTRL as u16,
            version: 1,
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
        let payload = [&[command, self.version, 0, 0], attributes.as_bytes()].concat();
        let replies = self.socket.request((self.id, self.id), flags, payload)?;
        let attributes = |reply: &Vec<u8>| reply.get(GENERIC_HEADER_LEN..).map(Vec::from);
        let replies: Option<_> = replies.iter().map(attributes).collect();
        replies.ok_or(Failure::Malformed)
    }
}

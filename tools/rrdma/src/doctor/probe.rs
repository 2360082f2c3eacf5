// SPDX-License-Identifier: GPL-2.0

//! UDP datagrams to a port where nobody listens, as traceroute sends them. The ICMP errors that
//! come back tell how far each got. This needs no privilege, and the peer's RoCE sees none of it.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::socket::{
    bind, recvmsg, setsockopt, socket, sockopt, AddressFamily, ControlMessageOwned, MsgFlags,
    SockFlag, SockType, SockaddrIn, SockaddrIn6, SockaddrStorage,
};

use super::route::Way;
use crate::sys;

/// The first of traceroute's.
pub const PORT: u16 = 33434;

/// Linux sends a host one ICMP error a second, after a short burst.
const ANSWER_TIME: Duration = Duration::from_millis(1100);

pub enum Answer {
    Arrived,
    /// The path's MTU is this at most.
    TooBig(u32),
    /// This router cannot deliver it.
    Unreachable(IpAddr),
    /// Nothing came back, or a firewall refused the probe, which says nothing of other ports.
    Unknown,
}

pub struct Prober {
    socket: UdpSocket,
    peer: IpAddr,
}

impl Prober {
    pub fn open(way: &Way<'_>) -> io::Result<Self> {
        let open = |family| socket(family, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None);
        let socket;
        if way.peer.is_ipv4() {
            socket = open(AddressFamily::Inet)?;
            setsockopt(&socket, sockopt::Ipv4RecvErr, &true)?;
            setsockopt(&socket, sys::Ipv4MtuDiscover, &libc::IP_PMTUDISC_DO)?;
        } else {
            socket = open(AddressFamily::Inet6)?;
            setsockopt(&socket, sockopt::Ipv6RecvErr, &true)?;
            setsockopt(&socket, sys::Ipv6MtuDiscover, &libc::IPV6_PMTUDISC_DO)?;
        }
        // The interface comes first, since it selects the VRF and the scope of the address.
        let interface = OsStr::from_bytes(&way.interface.name).into();
        setsockopt(&socket, sockopt::BindToDevice, &interface)?;
        let source = SockaddrStorage::from(SocketAddr::new(way.gid.address, 0));
        bind(socket.as_raw_fd(), &source)?;

        let socket = UdpSocket::from(socket);
        socket.connect((way.peer, PORT))?;
        socket.set_read_timeout(Some(ANSWER_TIME))?;
        Ok(Self {
            socket,
            peer: way.peer,
        })
    }

    /// Sends `len` bytes of payload. A refusal shows as the lack of an answer, or in the error queue.
    pub fn send(&self, len: usize) {
        let _ = self.socket.send(&vec![0; len]);
    }

    /// Sends until there is an answer, which may be a late one to an earlier try.
    pub fn ask(&self, len: usize, tries: usize) -> io::Result<Answer> {
        for _ in 0..tries {
            self.send(len);
            if let Some(answer) = self.error()? {
                return Ok(answer);
            }
            match self.socket.recv(&mut [0]) {
                Ok(_) => return Ok(Answer::Arrived),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(_) => return Ok(self.error()?.unwrap_or(Answer::Unknown)),
            }
        }
        Ok(Answer::Unknown)
    }

    /// Takes an error from the socket's queue.
    fn error(&self) -> io::Result<Option<Answer>> {
        let mut space = nix::cmsg_space!(libc::sock_extended_err, libc::sockaddr_in6);
        let flags = MsgFlags::MSG_ERRQUEUE | MsgFlags::MSG_DONTWAIT;
        let message = match recvmsg::<()>(self.socket.as_raw_fd(), &mut [], Some(&mut space), flags)
        {
            Err(Errno::EAGAIN) => return Ok(None),
            message => message?,
        };
        Ok(message.cmsgs()?.find_map(|control| match control {
            ControlMessageOwned::Ipv4RecvErr(error, from) => {
                Some(self.answer(&error, from.map(|from| SockaddrIn::from(from).ip().into())))
            }
            ControlMessageOwned::Ipv6RecvErr(error, from) => {
                Some(self.answer(&error, from.map(|from| SockaddrIn6::from(from).ip().into())))
            }
            _ => None,
        }))
    }

    fn answer(&self, error: &libc::sock_extended_err, from: Option<IpAddr>) -> Answer {
        match (error.ee_origin, error.ee_type, error.ee_code, from) {
            _ if error.ee_errno == libc::EMSGSIZE as u32 => Answer::TooBig(error.ee_info),
            _ if from == Some(self.peer) => Answer::Arrived,
            // No route, no such host, or a loop (RFC 792 and RFC 4443).
            (libc::SO_EE_ORIGIN_ICMP, 3, 0 | 1, Some(router))
            | (libc::SO_EE_ORIGIN_ICMP, 11, 0, Some(router))
            | (libc::SO_EE_ORIGIN_ICMP6, 1, 0 | 3, Some(router))
            | (libc::SO_EE_ORIGIN_ICMP6, 3, 0, Some(router)) => Answer::Unreachable(router),
            _ => Answer::Unknown,
        }
    }
}

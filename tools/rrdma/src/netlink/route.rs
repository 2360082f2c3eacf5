// SPDX-License-Identifier: GPL-2.0

//! Asking the kernel about one interface, route or neighbour of this network namespace.
//!
//! netlink-packet-route has these three messages among 50,000 lines, which a first build would
//! wait for.

use std::net::IpAddr;

use netlink_packet_core::NLM_F_ACK;
use nix::sys::socket::SockProtocol;

use super::{Attributes, Builder, Failure, Socket};
use crate::error::Result;

/// The sizes of `struct ifinfomsg`, and of `struct rtmsg` and `struct ndmsg`.
const INTERFACE_LEN: usize = 16;
const ENTRY_LEN: usize = 12;

#[derive(Clone)]
pub struct Interface {
    pub index: u32,
    pub name: Vec<u8>,
    pub mtu: u32,
    flags: u32,
}

impl Interface {
    /// Returns whether it has one of these `IFF_*` flags.
    pub fn has(&self, flags: libc::c_int) -> bool {
        self.flags & flags as u32 != 0
    }
}

pub struct Route {
    /// Whether it ends in this machine.
    pub is_local: bool,
    pub interface: u32,
    pub gateway: Option<IpAddr>,
    /// The kernel's choice, if the question named none.
    pub source: Option<IpAddr>,
}

pub struct Neighbour {
    /// One of `NUD_*`.
    pub state: u16,
    pub address: Vec<u8>,
}

pub struct Routing(Socket);

impl Routing {
    pub fn open() -> Result<Self> {
        let socket = Socket::open(SockProtocol::NetlinkRoute);
        socket
            .map(Self)
            .map_err(|failure| failure.explain("ask about the network"))
    }

    pub fn interface_named(&mut self, name: &[u8]) -> Result<Option<Interface>> {
        self.interface(0, &Builder::default().string(libc::IFLA_IFNAME, name))
    }

    pub fn interface_at(&mut self, index: u32) -> Result<Option<Interface>> {
        self.interface(index, &Builder::default())
    }

    fn interface(&mut self, index: u32, attributes: &Builder) -> Result<Option<Interface>> {
        let mut header = [0; INTERFACE_LEN];
        header[4..8].copy_from_slice(&index.to_ne_bytes());
        let kinds = (libc::RTM_GETLINK, libc::RTM_NEWLINK);
        self.get(
            kinds,
            header,
            attributes,
            &[libc::ENODEV],
            |header, reply| {
                let [_, index, flags, _] = bytemuck::cast(header);
                Ok(Interface {
                    index,
                    name: reply.string(libc::IFLA_IFNAME)?.to_vec(),
                    mtu: u32::from_ne_bytes(reply.fixed(libc::IFLA_MTU)?),
                    flags,
                })
            },
        )
    }

    /// Looks up the way to `to`, by `interface` unless that is 0.
    pub fn route(
        &mut self,
        to: IpAddr,
        from: Option<IpAddr>,
        interface: u32,
    ) -> Result<Option<Route>> {
        // The last two are what `prohibit` and `blackhole` routes give.
        const NONE: &[i32] = &[
            libc::ENETUNREACH,
            libc::EHOSTUNREACH,
            libc::EACCES,
            libc::EINVAL,
        ];

        let mut header = [0; ENTRY_LEN];
        let bits = if to.is_ipv4() { 32 } else { 128 };
        header[..3].copy_from_slice(&[family(to), bits, from.map_or(0, |_| bits)]);
        let mut query = Builder::default()
            .put(libc::RTA_DST, &octets(to))
            .put(libc::RTA_OIF, &interface.to_ne_bytes());
        if let Some(from) = from {
            query = query.put(libc::RTA_SRC, &octets(from));
        }

        // Given an interface and no route, IPv4 assumes a neighbour. Only this flag tells.
        let mut in_table = header;
        in_table[8..].copy_from_slice(&libc::RTM_F_FIB_MATCH.to_ne_bytes());
        let kinds = (libc::RTM_GETROUTE, libc::RTM_NEWROUTE);
        if self
            .get(kinds, in_table, &query, NONE, |_, _| Ok(()))?
            .is_none()
        {
            return Ok(None);
        }
        self.get(kinds, header, &query, NONE, |header, reply| {
            let address = |kind, offset| reply.all(kind).find_map(|bytes| ip(bytes.get(offset..)?));
            Ok(Route {
                is_local: header[7] == libc::RTN_LOCAL,
                interface: u32::from_ne_bytes(reply.fixed(libc::RTA_OIF)?),
                // A gateway of the other family comes after two bytes that name it.
                gateway: address(libc::RTA_GATEWAY, 0).or(address(libc::RTA_VIA, 2)),
                source: address(libc::RTA_PREFSRC, 0),
            })
        })
    }

    pub fn neighbour(&mut self, address: IpAddr, interface: u32) -> Result<Option<Neighbour>> {
        let mut header = [0; ENTRY_LEN];
        header[0] = family(address);
        header[4..8].copy_from_slice(&interface.to_ne_bytes());
        let query = Builder::default().put(libc::NDA_DST, &octets(address));
        let kinds = (libc::RTM_GETNEIGH, libc::RTM_NEWNEIGH);
        self.get(kinds, header, &query, &[libc::ENOENT], |header, reply| {
            Ok(Neighbour {
                state: u16::from_ne_bytes([header[8], header[9]]),
                address: reply
                    .all(libc::NDA_LLADDR)
                    .next()
                    .unwrap_or_default()
                    .into(),
            })
        })
    }

    /// Asks about one object. The errnos in `absent` mean that there is none.
    fn get<const N: usize, T>(
        &mut self,
        kinds: (u16, u16),
        header: [u8; N],
        attributes: &Builder,
        absent: &[i32],
        parse: impl Fn([u8; N], Attributes<'_>) -> std::result::Result<T, Failure>,
    ) -> Result<Option<T>> {
        let payload = [&header, attributes.as_bytes()].concat();
        let found = self
            .0
            .request(kinds, NLM_F_ACK, payload)
            .and_then(|replies| {
                let reply = replies.first().and_then(|reply| reply.split_first_chunk());
                let (&header, attributes) = reply.ok_or(Failure::Malformed)?;
                parse(header, Attributes::parse(attributes)?)
            });
        match found {
            Err(Failure::Refused(errno, _)) if absent.contains(&errno) => Ok(None),
            found => found
                .map(Some)
                .map_err(|failure| failure.explain("ask about the network")),
        }
    }
}

fn family(ip: IpAddr) -> u8 {
    match ip {
        IpAddr::V4(_) => libc::AF_INET as u8,
        IpAddr::V6(_) => libc::AF_INET6 as u8,
    }
}

fn octets(ip: IpAddr) -> Vec<u8> {
    match ip {
        IpAddr::V4(ip) => ip.octets().into(),
        IpAddr::V6(ip) => ip.octets().into(),
    }
}

fn ip(octets: &[u8]) -> Option<IpAddr> {
    let ipv4 = <[u8; 4]>::try_from(octets).map(IpAddr::from);
    ipv4.or(<[u8; 16]>::try_from(octets).map(IpAddr::from)).ok()
}

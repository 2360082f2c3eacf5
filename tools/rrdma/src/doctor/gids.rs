// SPDX-License-Identifier: GPL-2.0

//! Whether a RoCE port has a GID to use, and whether an index names the one that is meant.

use std::fmt::{self, Display};
use std::net::IpAddr;

use super::report::{Quoted, Report, Verdict};
use super::sysfs::{Gid, Port};

/// How many GIDs of a table are listed.
const LISTED: usize = 8;

/// Two ends can talk only if their addresses are of one kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Ipv4,
    Ipv6,
    LinkLocal,
}

impl Kind {
    pub fn of(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(_) => Self::Ipv4,
            IpAddr::V6(ip) if ip.is_unicast_link_local() => Self::LinkLocal,
            IpAddr::V6(_) => Self::Ipv6,
        }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ipv4 => "IPv4",
            Self::Ipv6 => "global IPv6",
            Self::LinkLocal => "link-local IPv6",
        })
    }
}

impl Gid {
    pub fn kind(&self) -> Kind {
        Kind::of(self.address)
    }
}

impl Display for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "index {} ({} on {})",
            self.index,
            self.address,
            Quoted(&self.interface)
        )
    }
}

/// Returns whether the port has a usable GID. With a `peer`, its route judges a filled slot.
pub fn check(port: &Port, index: Option<u8>, peer: Option<IpAddr>, report: &mut Report) -> bool {
    let Some(netdev) = &port.netdev else {
        return true;
    };
    let meant = [peer.map(Kind::of), Some(Kind::Ipv4), Some(Kind::Ipv6)];
    let meant = meant
        .into_iter()
        .flatten()
        .find_map(|kind| port.gids.iter().find(|gid| gid.kind() == kind));
    let Some(meant) = meant else {
        let text = match port.gids.first() {
            None => "the GID table is empty".into(),
            Some(gid) => format!("the port has only a link-local GID, {gid}"),
        };
        return report.add_for(port, "gid", Verdict::Problem(text, add_address(netdev)));
    };
    report.add_for(port, "gid", Verdict::Ok(list(port)));

    let verdict = match index.map(|index| (index, port.gid(index))) {
        Some((index, None)) => {
            Verdict::Problem(format!("index {index} is empty"), use_instead(meant))
        }
        _ if peer.is_some() => return true,
        Some((_, Some(gid))) if gid.kind() == Kind::LinkLocal => Verdict::Warning(
            format!("{gid} is link-local, and reaches only such a GID on the same link"),
            use_instead(meant),
        ),
        Some((_, Some(gid))) => Verdict::Ok(format!("{gid} is {}", gid.kind())),
        None if meant.kind() == Kind::Ipv4 && meant.index != 1 => Verdict::Warning(
            "the first IPv4 address is not at index 1, where scripts expect it".into(),
            use_instead(meant),
        ),
        None => Verdict::Ok(use_instead(meant)),
    };
    report.add_for(port, "gid-index", verdict)
}

pub fn use_instead(gid: &Gid) -> String {
    let index = gid.index;
    format!("use {gid}: -g {index} for ibv_rc_pingpong, -x {index} for perftest")
}

pub fn add_address(netdev: &[u8]) -> String {
    format!("run `ip address add ADDRESS/PREFIX dev {}`", Quoted(netdev))
}

fn list(port: &Port) -> String {
    let mut gids: Vec<_> = port.gids.iter().collect();
    gids.sort_by_key(|gid| gid.index);
    let entry = |gid: &&Gid| format!("{} is {}", gid.index, gid.address);
    let mut entries: Vec<_> = gids.iter().take(LISTED).map(entry).collect();
    if gids.len() > LISTED {
        entries.push(format!("and {} more", gids.len() - LISTED));
    }
    format!("index {}", entries.join(", "))
}

// SPDX-License-Identifier: GPL-2.0

//! Whether there is a port, and whether what it is plugged into works.

use std::net::IpAddr;

use nix::ifaddrs::{getifaddrs, InterfaceAddress};
use rrdma_wire::Mtu;

use super::report::{Quoted, Report, Verdict};
use super::sysfs::{Gid, Port, State};
use crate::args::Place;
use crate::error::{Error, Result};
use crate::netlink::{Interface, Routing};

/// What a netdev's MTU must exceed the active MTU by.
pub const OVERHEAD: u32 = 84;

/// A RoCE port whose netdev is in this network namespace.
pub struct Link<'a> {
    pub port: &'a Port,
    pub netdev: Interface,
}

impl<'a> Link<'a> {
    /// sysfs names a port's netdev, but not its namespace. Many namespaces have an `eth0`, so one
    /// of the port's addresses must be here too, if it has any.
    pub fn in_this_namespace(ports: &'a [Port], routing: &mut Routing) -> Result<Vec<Self>> {
        let all =
            getifaddrs().map_err(|errno| Error::reading("the IP addresses", &errno.into()))?;
        let addresses: Vec<_> = all.filter_map(ip_of).collect();
        let is_here = |gid: &Gid| addresses.contains(&gid.address);

        let mut links = Vec::new();
        for port in ports {
            let may_be_here = port.gids.is_empty() || port.gids.iter().any(is_here);
            if let Some(name) = port.netdev.as_ref().filter(|_| may_be_here) {
                links.extend(
                    routing
                        .interface_named(name)?
                        .map(|netdev| Self { port, netdev }),
                );
            }
        }
        Ok(links)
    }

    pub fn is_of(&self, port: &Port) -> bool {
        std::ptr::eq(self.port, port)
    }

    pub fn active_mtu(&self) -> Option<Mtu> {
        Mtu::for_link(self.netdev.mtu)
    }
}

fn ip_of(entry: InterfaceAddress) -> Option<IpAddr> {
    let address = entry.address?;
    let ipv4 = address.as_sockaddr_in().map(|ipv4| ipv4.ip().into());
    ipv4.or(address.as_sockaddr_in6().map(|ipv6| ipv6.ip().into()))
}

pub fn presence(chosen: &[&Port], all: &[Port], place: Option<&Place>) -> Verdict {
    fn list<'a>(ports: impl IntoIterator<Item = &'a Port>) -> String {
        let name = |port: &Port| format!("{}/{}", port.device_name(), port.number);
        ports.into_iter().map(name).collect::<Vec<_>>().join(", ")
    }
    let add = |name| {
        format!(
            "add one with `rdma link add {} type rxe netdev INTERFACE`",
            Quoted(name)
        )
    };
    match place {
        _ if !chosen.is_empty() => Verdict::Ok(format!("found {}", list(chosen.iter().copied()))),
        None => Verdict::Problem("there is no RDMA device".into(), add(b"rxe0")),
        Some(Place {
            device,
            port: Some(number),
        }) if all.iter().any(|port| port.device == *device) => Verdict::Problem(
            format!("{} has no port {number}", Quoted(device)),
            format!("choose from {}", list(all)),
        ),
        Some(Place { device, .. }) => Verdict::Problem(
            format!("there is no device {}", Quoted(device)),
            match all {
                [] => add(device),
                _ => format!("choose from {}, or {}", list(all), add(device)),
            },
        ),
    }
}

/// Returns whether the port can carry traffic.
pub fn check(port: &Port, link: Option<&Link<'_>>, report: &mut Report) -> bool {
    let Some(name) = &port.netdev else {
        return report.add_for(port, "subnet", subnet(port));
    };
    let name = Quoted(name);
    if link.is_none() {
        let elsewhere = Verdict::Warning(
            format!(
                "{name} is in another network namespace, and librdmacm can use it only from there"
            ),
            "run such programs, and this command, under `ip netns exec NAME`".into(),
        );
        report.add_for(port, "namespace", elsewhere);
    }
    report.add_for(port, "netdev", netdev(port, &name, link))
}

fn netdev(port: &Port, name: &Quoted<'_>, link: Option<&Link<'_>>) -> Verdict {
    match (
        &port.state,
        link.map(|link| (link.netdev.mtu, link.active_mtu())),
    ) {
        (State::Disabled, _) => Verdict::Problem(
            format!("{name} is down"),
            format!("run `ip link set {name} up`"),
        ),
        (State::NoCarrier | State::Unmanaged, _) => Verdict::Problem(
            format!("{name} has no carrier"),
            "plug its cable in; for a veth, set the other end up".into(),
        ),
        (State::Active, Some((mtu, None))) => Verdict::Problem(
            format!(
                "{name} has an MTU of {mtu}, and RoCE needs {}",
                Mtu::Bytes256.bytes() + OVERHEAD
            ),
            format!("run `ip link set {name} mtu 1500`"),
        ),
        (State::Active, Some((mtu, Some(active)))) => Verdict::Ok(format!(
            "{name} is up, and its MTU of {mtu} gives an active MTU of {}",
            active.bytes()
        )),
        (State::Active, None) => Verdict::Ok(format!("{name} is up")),
    }
}

fn subnet(port: &Port) -> Verdict {
    match port.state {
        State::Active => Verdict::Ok("the port is active".into()),
        State::Unmanaged => Verdict::Problem(
            "no subnet manager has activated the port".into(),
            "run `opensm` on a port of its subnet".into(),
        ),
        State::Disabled | State::NoCarrier => Verdict::Problem(
            "the port has no link".into(),
            "enable both ends of its cable, with `ibportstate`".into(),
        ),
    }
}

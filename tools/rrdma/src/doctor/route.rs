// SPDX-License-Identifier: GPL-2.0

//! Which GID has a route to the peer.
//!
//! The verbs look a route up from a GID and its interface. librdmacm starts from the route that
//! the kernel prefers, and takes the link that it finds there.

use std::net::IpAddr;

use super::gids::{add_address, use_instead, Kind};
use super::link::Link;
use super::report::{Quoted, Report, Verdict};
use super::sysfs::Gid;
use crate::error::Result;
use crate::netlink::{Interface, Routing};

/// How packets go from a GID to a peer on the wire.
pub struct Way<'a> {
    pub link: &'a Link<'a>,
    pub gid: &'a Gid,
    pub interface: Interface,
    pub gateway: Option<IpAddr>,
    pub peer: IpAddr,
    /// Whether the kernel would choose this address, of those of the interface.
    is_preferred: bool,
}

pub struct Question<'a> {
    pub peer: IpAddr,
    pub gid_index: Option<u8>,
    /// The links that the user asks about.
    pub chosen: Vec<&'a Link<'a>>,
    /// All in this network namespace.
    pub links: &'a [Link<'a>],
}

impl<'a> Question<'a> {
    /// Returns the way to examine further, if there is one.
    pub fn check(&self, routing: &mut Routing, report: &mut Report) -> Result<Option<Way<'a>>> {
        let (peer, kind) = (self.peer, Kind::of(self.peer));
        let Some(first) = self.chosen.first() else {
            let verdict = Verdict::Problem(
                format!("{peer} can be checked only from a RoCE port in this network namespace"),
                "name such a device, or run this command in the namespace of its netdev".into(),
            );
            report.add("route", verdict);
            return Ok(None);
        };
        let Some(any) = self.gids().next() else {
            let text = format!("{peer} is {kind}, and the port has no such GID");
            report.add_for(
                first.port,
                "gid",
                Verdict::Problem(text, add_address(&first.netdev.name)),
            );
            return Ok(None);
        };

        // Every interface has a route to a link-local address.
        let usual = routing
            .route(peer, None, 0)?
            .filter(|_| kind != Kind::LinkLocal);
        let own = self.gids().find(|(_, gid)| gid.address == peer);
        if own.is_some() || usual.as_ref().is_some_and(|route| route.is_local) {
            let (link, gid) = own.unwrap_or(any);
            report.add_for(
                link.port,
                "route",
                self.within_machine(own.is_some(), routing)?,
            );
            if let Some(given) = self.given() {
                let fits = Verdict::Ok(format!("{given} is {kind}"));
                report.add_for(
                    link.port,
                    "gid-index",
                    self.other_kind(given, gid).unwrap_or(fits),
                );
            }
            return Ok(None);
        }

        let usual = usual.map_or(Ok(None), |route| routing.interface_at(route.interface))?;
        let mut ways = Vec::new();
        for (link, gid) in self.gids() {
            ways.extend(self.way(link, gid, routing)?);
        }
        let is_usual = |way: &Way<'_>| {
            usual
                .as_ref()
                .is_some_and(|exit| exit.index == way.interface.index)
        };
        ways.sort_by_key(|way| (!is_usual(way), !way.is_preferred));
        let Some(best) = ways.first() else {
            report.add("route", self.no_way(first, usual.as_ref()));
            return Ok(None);
        };

        let taken = match self.given() {
            Some(given) => ways.iter().position(|way| way.gid.index == given.index),
            None => Some(0),
        };
        let port = best.link.port;
        report.add_for(
            port,
            "gid-index",
            self.index(best.gid, taken.map(|at| ways[at].gid)),
        );
        Ok(taken.map(|at| {
            let way = ways.swap_remove(at);
            report.add_for(port, "route", describe(&way, usual.as_ref()));
            way
        }))
    }

    /// Returns the GIDs that are of the peer's kind.
    fn gids(&self) -> impl Iterator<Item = (&'a Link<'a>, &'a Gid)> + '_ {
        let all = self
            .chosen
            .iter()
            .flat_map(|&link| link.port.gids.iter().map(move |gid| (link, gid)));
        all.filter(|(_, gid)| gid.kind() == Kind::of(self.peer))
    }

    /// An index comes with a device, and a link has one port.
    fn given(&self) -> Option<&'a Gid> {
        self.chosen.first()?.port.gid(self.gid_index?)
    }

    fn way(
        &self,
        link: &'a Link<'a>,
        gid: &'a Gid,
        routing: &mut Routing,
    ) -> Result<Option<Way<'a>>> {
        let Some(interface) = routing.interface_named(&gid.interface)? else {
            return Ok(None);
        };
        let choice = routing.route(self.peer, None, interface.index)?;
        let route = routing.route(self.peer, Some(gid.address), interface.index)?;
        let route = route.filter(|route| route.interface == interface.index);
        Ok(route.map(|route| Way {
            link,
            gid,
            interface,
            gateway: route.gateway,
            peer: self.peer,
            is_preferred: choice.is_some_and(|choice| choice.source == Some(gid.address)),
        }))
    }

    fn within_machine(&self, is_own: bool, routing: &mut Routing) -> Result<Verdict> {
        let peer = self.peer;
        if is_own || peer.is_loopback() {
            return Ok(Verdict::Ok(format!("{peer} leads to the device itself")));
        }
        let Some(owner) = self.link_with(|gid| gid.address == peer) else {
            return Ok(Verdict::Problem(
                format!(
                    "{peer} is an address of this machine, on an interface that has no RDMA link"
                ),
                "add a link on that interface, or name the peer's address".into(),
            ));
        };
        let text = format!(
            "{peer} belongs to {}, and is reached through lo",
            owner.port.device_name()
        );
        Ok(match routing.interface_named(b"lo")? {
            Some(lo) if !lo.has(libc::IFF_UP) => Verdict::Problem(
                format!("{text}, which is down"),
                "run `ip link set lo up`".into(),
            ),
            _ => Verdict::Ok(text),
        })
    }

    fn link_with(&self, is_it: impl Fn(&Gid) -> bool) -> Option<&'a Link<'a>> {
        self.links
            .iter()
            .find(|link| link.port.gids.iter().any(&is_it))
    }

    fn no_way(&self, link: &Link<'_>, usual: Option<&Interface>) -> Verdict {
        let (peer, netdev) = (self.peer, Quoted(&link.netdev.name));
        let add_route = format!("run `ip route add {peer} via GATEWAY dev {netdev}`");
        let Some(exit) = usual else {
            return Verdict::Problem(format!("there is no route to {peer}"), add_route);
        };
        let name = Quoted(&exit.name);
        let text = format!("the route to {peer} leaves by {name}");
        match self.link_with(|gid| gid.interface == exit.name) {
            Some(owner) if self.chosen.iter().any(|link| link.is_of(owner.port)) => {
                Verdict::Problem(
                    format!("{text}, but not from any of its GIDs"),
                    format!(
                        "check `ip rule`, and that {name} has an address that is {}",
                        Kind::of(peer)
                    ),
                )
            }
            Some(owner) => Verdict::Problem(
                format!("{text}, which belongs to another device"),
                format!("use {}, or {add_route}", owner.port.device_name()),
            ),
            None => Verdict::Problem(
                format!("{text}, which has no RDMA link"),
                format!("run `rdma link add NAME type rxe netdev {name}`, or {add_route}"),
            ),
        }
    }

    /// `taken` is the GID that the program would use, if that has a route.
    fn index(&self, best: &Gid, taken: Option<&Gid>) -> Verdict {
        let peer = self.peer;
        let Some(given) = self.given() else {
            return Verdict::Ok(use_instead(best));
        };
        let is_best = (given.address, &given.interface) == (best.address, &best.interface);
        self.other_kind(given, best).unwrap_or_else(|| match taken {
            None => Verdict::Problem(format!("{given} has no route to {peer}"), use_instead(best)),
            Some(_) if is_best => Verdict::Ok(format!("{given} is the one for {peer}")),
            Some(_) => Verdict::Warning(
                format!(
                    "{given} is not the kernel's choice for {peer}, which may have no route back"
                ),
                use_instead(best),
            ),
        })
    }

    fn other_kind(&self, given: &Gid, best: &Gid) -> Option<Verdict> {
        let text = format!(
            "{given} is {}, but {} is {}",
            given.kind(),
            self.peer,
            best.kind()
        );
        (given.kind() != best.kind()).then(|| Verdict::Problem(text, use_instead(best)))
    }
}

fn describe(way: &Way<'_>, usual: Option<&Interface>) -> Verdict {
    let via = way
        .gateway
        .map(|gateway| format!(" via {gateway}"))
        .unwrap_or_default();
    let text = format!(
        "{} is reached by {}{via}",
        way.peer,
        Quoted(&way.interface.name)
    );
    match usual.filter(|exit| exit.index != way.interface.index) {
        None => Verdict::Ok(text),
        Some(exit) => Verdict::Warning(
            format!("{text}, but the kernel prefers {}", Quoted(&exit.name)),
            format!(
                "give programs that use librdmacm the source address {}",
                way.gid.address
            ),
        ),
    }
}

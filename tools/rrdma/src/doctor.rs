// SPDX-License-Identifier: GPL-2.0

//! `rrdma doctor`. A check is left out when an earlier problem would only make it fail too.
//!
//! The devices come from sysfs, since asking over netlink would make the kernel load a stack.

mod gids;
mod link;
mod memlock;
mod path;
mod probe;
mod report;
mod route;
mod stack;
mod sysfs;
mod udp_port;
mod verbs;

use std::net::IpAddr;

use clap::Args;

use crate::args::{self, Place};
use crate::complete;
use crate::error::Result;
use crate::netlink::Routing;
use crate::value::Style;
use link::Link;
use report::Report;
use stack::Stack;
use sysfs::Port;

/// Check a set-up, and say what to change
///
/// This checks the modules, each port's netdev and GIDs, the libibverbs provider, RLIMIT_MEMLOCK
/// and UDP port 4791. Run it as the user, and in the network namespace, of the program that fails.
/// It changes no setting and loads no module. It exits with 1 if it finds a problem.
#[derive(Args)]
#[command(
    override_usage = "rrdma doctor [DEV[/PORT] [--gid-index N]] [--peer ADDRESS]",
    verbatim_doc_comment
)]
pub struct Doctor {
    /// Only this device, or this port of it
    #[arg(value_name = "DEV[/PORT]", value_parser = args::place(), add = complete::devices())]
    place: Option<Place>,
    /// Also check the route, the neighbour and the MTU toward this IP address or GID, with UDP probes
    #[arg(long, value_name = "ADDRESS", value_parser = peer)]
    peer: Option<IpAddr>,
    /// Also check the GID index that a program is given
    #[arg(short, long, value_name = "N", requires = "place", value_parser = args::bounded(0..=u8::MAX))]
    gid_index: Option<u8>,
}

fn peer(word: &str) -> std::result::Result<IpAddr, &'static str> {
    let address: IpAddr = word.parse().or(Err("must be an IP address or a GID"))?;
    match address.to_canonical() {
        ip if ip.is_unspecified() || ip.is_multicast() || ip == IpAddr::from([255; 4]) => {
            Err("must be the address of one host")
        }
        ip => Ok(ip),
    }
}

impl Doctor {
    pub fn run(self, style: Style) -> Result<()> {
        let mut report = Report::default();
        // What was found before an error is still worth reading.
        let examined = self.examine(&mut report);
        let judged = report.finish(style);
        examined.and(judged)
    }

    fn examine(&self, report: &mut Report) -> Result<()> {
        let stack = Stack::loaded();
        report.add("stack", stack.verdict());
        report.add("memlock", memlock::check()?);
        match stack {
            Stack::Rust => self.examine_ports(report)?,
            Stack::None => report.add("udp-port", udp_port::check()?),
            // The port may be taken by C rxe, which is about to be unloaded.
            Stack::C => {}
        }
        Ok(())
    }

    fn examine_ports(&self, report: &mut Report) -> Result<()> {
        let all = Port::all()?;
        let mut routing = Routing::open()?;
        let links = Link::in_this_namespace(&all, &mut routing)?;
        let is_chosen = |port: &&Port| self.place.as_ref().is_none_or(|place| port.is_at(place));
        let chosen: Vec<_> = all.iter().filter(is_chosen).collect();

        // A link cannot be added while the port is taken, and it cannot be taken from a link.
        if links.is_empty() {
            report.add("udp-port", udp_port::check()?);
        }
        report.add("device", link::presence(&chosen, &all, self.place.as_ref()));

        let mut verbs = verbs::Library::default();
        let mut are_sound = true;
        for &port in &chosen {
            let link = links.iter().find(|link| link.is_of(port));
            let is_sound = link::check(port, link, report)
                && gids::check(port, self.gid_index, self.peer, report);
            are_sound &= is_sound;
            verbs.check(port, report);
        }
        match self.peer {
            Some(peer) if are_sound && !chosen.is_empty() => {
                let is_usable = |link: &&Link| is_chosen(&link.port);
                let question = route::Question {
                    peer,
                    gid_index: self.gid_index,
                    chosen: links.iter().filter(is_usable).collect(),
                    links: &links,
                };
                match question.check(&mut routing, report)? {
                    Some(way) => path::check(&way, &mut routing, report),
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Whether the next hop answers, and whether the largest RoCE packet gets to the peer.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rrdma_wire::{Mtu, UDP_PORT};

use super::link::OVERHEAD;
use super::probe::{self, Answer, Prober};
use super::report::{Quoted, Report, Verdict};
use super::route::Way;
use crate::error::{Error, Result};
use crate::netlink::{Neighbour, Routing};

/// What surrounds the payload of the largest packet within UDP: BTH, RETH, immediate data and ICRC.
const TRANSPORT_LEN: u32 = 12 + 16 + 4 + 4;

/// As long as the step to RTR waits for a neighbour.
const RESOLVE_TIME: Duration = Duration::from_millis(3500);

/// By default the kernel trusts a stale entry for 5 s, and then asks for 3 s.
const EXPIRE_TIME: Duration = Duration::from_secs(8);

const POLL_TIME: Duration = Duration::from_millis(20);

const UNRESOLVED: u16 = libc::NUD_INCOMPLETE | libc::NUD_FAILED;
const UNCONFIRMED: u16 = libc::NUD_DELAY | libc::NUD_PROBE;

pub fn check(way: &Way<'_>, routing: &mut Routing, report: &mut Report) -> Result<()> {
    let port = way.link.port;
    if way.interface.has(libc::IFF_NOARP | libc::IFF_LOOPBACK) {
        let (check, verdict) = judge(way, &measure(way)?);
        report.add_for(port, check, verdict);
        return Ok(());
    }

    // Any packet makes the kernel ask for the next hop.
    Prober::open(way)
        .map_err(|error| failed(way, &error))?
        .send(0);
    let mut entry = neighbour(way, routing, UNRESOLVED, RESOLVE_TIME)?;
    let reach = entry.is_some().then(|| measure(way)).transpose()?;
    if let Some(Reach::Unknown | Reach::Unreachable(_)) = reach {
        // The entry may be of a host that has gone.
        entry = neighbour(way, routing, UNCONFIRMED, EXPIRE_TIME)?;
    }
    if report.add_for(port, "neighbour", describe(way, entry)) {
        if let Some((check, verdict)) = reach.map(|reach| judge(way, &reach)) {
            report.add_for(port, check, verdict);
        }
    }
    Ok(())
}

fn failed(way: &Way<'_>, error: &std::io::Error) -> Error {
    Error::Failed(format!(
        "cannot probe {} from {}: {error}",
        way.peer, way.gid.address
    ))
}

/// Waits while the next hop is in one of the `passing` states. Returns it if it is then resolved.
fn neighbour(
    way: &Way<'_>,
    routing: &mut Routing,
    passing: u16,
    patience: Duration,
) -> Result<Option<Neighbour>> {
    let start = Instant::now();
    loop {
        let entry = routing.neighbour(way.gateway.unwrap_or(way.peer), way.interface.index)?;
        let state = entry
            .as_ref()
            .map_or(libc::NUD_INCOMPLETE, |entry| entry.state);
        if state & passing == 0 || start.elapsed() > patience {
            return Ok(entry.filter(|_| state != libc::NUD_NONE && state & UNRESOLVED == 0));
        }
        sleep(POLL_TIME);
    }
}

fn describe(way: &Way<'_>, entry: Option<Neighbour>) -> Verdict {
    let (hop, name) = (way.gateway.unwrap_or(way.peer), Quoted(&way.interface.name));
    let Some(entry) = entry else {
        return Verdict::Problem(
            format!("{hop} does not answer on {name}"),
            format!(
                "check that a host with that address is up, on the link and the VLAN of {name}"
            ),
        );
    };
    let address: Vec<_> = entry
        .address
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let fixed = if entry.state == libc::NUD_PERMANENT {
        ", by a fixed entry"
    } else {
        ""
    };
    Verdict::Ok(format!(
        "{hop} is at {} on {name}{fixed}",
        address.join(":")
    ))
}

/// What becomes of the largest packet of the active MTU.
enum Reach {
    Arrives,
    /// A hop says that it carries only this many bytes.
    Refused(u32),
    /// It vanishes, and one of this MTU arrives.
    Vanishes(Mtu),
    Unreachable(std::net::IpAddr),
    Unknown,
}

fn measure(way: &Way<'_>) -> Result<Reach> {
    // A socket for each size, so that a late answer is not taken for that of another.
    let ask = |mtu: Mtu, tries| {
        let len = (mtu.bytes() + TRANSPORT_LEN) as usize;
        Prober::open(way)
            .and_then(|prober| prober.ask(len, tries))
            .map_err(|error| failed(way, &error))
    };
    let active = active_mtu(way);
    for mtu in mtus_up_to(active) {
        return Ok(match ask(mtu, if mtu == active { 3 } else { 1 })? {
            Answer::Arrived if mtu == active => Reach::Arrives,
            Answer::Arrived => Reach::Vanishes(mtu),
            Answer::TooBig(bytes) => Reach::Refused(bytes),
            Answer::Unreachable(router) => Reach::Unreachable(router),
            Answer::Unknown => continue,
        });
    }
    Ok(Reach::Unknown)
}

/// Returns the name of the check too, since a probe can show that the route is at fault.
fn judge(way: &Way<'_>, reach: &Reach) -> (&'static str, Verdict) {
    let (peer, active) = (way.peer, active_mtu(way));
    let ip_udp_len = if peer.is_ipv4() { 20 + 8 } else { 40 + 8 };
    let packet_len = |mtu: Mtu| mtu.bytes() + TRANSPORT_LEN + ip_udp_len;
    let needed = packet_len(active);
    let packets = format!("the largest packets, of {needed} bytes,");
    let advice = |fitting: Option<Mtu>| {
        let raise = format!("raise the MTU of every hop to {needed} or more");
        let Some(mtu) = fitting else { return raise };
        let (netdev, lower) = (Quoted(&way.link.netdev.name), mtu.bytes() + OVERHEAD);
        // An interface with less than 1280 loses its IPv6 addresses.
        match lower.max(if peer.is_ipv4() { 0 } else { 1280 }) {
            lower if Mtu::for_link(lower) == Some(mtu) => {
                format!(
                    "{raise}, or run `ip link set {netdev} mtu {lower}` and the same on the peer"
                )
            }
            _ => format!("{raise}, or give programs a path MTU of {}", mtu.bytes()),
        }
    };
    let verdict = match *reach {
        Reach::Arrives => Verdict::Ok(format!("{packets} reach {peer}")),
        Reach::Refused(bytes) => Verdict::Problem(
            format!("{packets} do not fit the path to {peer}, whose MTU is {bytes}"),
            advice(mtus_up_to(active).find(|&mtu| packet_len(mtu) <= bytes)),
        ),
        Reach::Vanishes(mtu) => Verdict::Problem(
            format!(
                "{packets} vanish on the way to {peer}, and those of {} arrive",
                packet_len(mtu)
            ),
            advice(Some(mtu)),
        ),
        Reach::Unreachable(router) => {
            let text = format!("the router {router} cannot reach {peer}");
            let advice = "check that the peer is up, and that router's routes";
            return ("route", Verdict::Problem(text, advice.into()));
        }
        Reach::Unknown => Verdict::Warning(
            format!(
                "{peer} does not answer probes of UDP port {}, so the path is not checked",
                probe::PORT
            ),
            format!(
                "check that it has a route back to {}, and that firewalls pass UDP port {UDP_PORT}",
                way.gid.address
            ),
        ),
    };
    ("mtu", verdict)
}

/// As the kernel reports it, also for a netdev that is too small.
fn active_mtu(way: &Way<'_>) -> Mtu {
    way.link.active_mtu().unwrap_or(Mtu::Bytes256)
}

/// The largest comes first.
fn mtus_up_to(largest: Mtu) -> impl Iterator<Item = Mtu> {
    (1..=largest.code()).rev().filter_map(Mtu::from_code)
}

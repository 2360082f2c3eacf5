// SPDX-License-Identifier: GPL-2.0

//! Checking what arrives from the wire, and handing it to a soft HCA.

use crate::{header::RoceHeader, link_layer::Roce, transmit::KernelCrc};
use core::ops::Range;
use kernel::prelude::*;
use rrdma_abstractions::{
    mm::Pages,
    net::{self, Arrival, Contents},
};
use rrdma_softhca::{Counter, Hca, Segment};
use rrdma_wire::{Icrc, IpUdpHeaders, BTH_LEN, ICRC_LEN};

/// Checks the ICRCs of the datagrams that arrived together, each against the headers that it had.
struct Verifier<'a> {
    icrc: Icrc<KernelCrc>,
    ip_udp: &'a IpUdpHeaders,
    /// The IPv4 ID of the datagram before, if there was one.
    last_id: Option<u16>,
    /// A sender's IDs either count up or stay the same, and GRO does not record which.
    id_step: u16,
}

impl Verifier<'_> {
    /// Returns the packet without its ICRC.
    #[inline]
    fn check<'a>(&mut self, datagram: &'a [u8]) -> Result<&'a [u8], Counter> {
        let earlier = self.last_id;
        let id = earlier.map_or(self.ip_udp.id(), |id| id.wrapping_add(self.id_step));
        self.last_id = Some(id);
        if datagram.len() < BTH_LEN + ICRC_LEN || datagram.len() % 4 != 0 {
            return Err(Counter::Malformed);
        }
        self.verify(id, datagram).ok_or(()).or_else(|()| {
            let id = earlier
                .filter(|_| !self.ip_udp.is_ipv6())
                .ok_or(Counter::BadIcrc)?;
            let id = id.wrapping_add(self.id_step ^ 1);
            let packet = self.verify(id, datagram).ok_or(Counter::BadIcrc)?;
            (self.last_id, self.id_step) = (Some(id), self.id_step ^ 1);
            Ok(packet)
        })
    }

    #[inline]
    fn verify<'a>(&mut self, id: u16, datagram: &'a [u8]) -> Option<&'a [u8]> {
        self.icrc.verify(self.ip_udp, id, datagram)
    }
}

struct Payload<'a>(net::Segment<'a>);

impl Segment for Payload<'_> {
    #[inline]
    fn size(&self) -> usize {
        self.0.size()
    }

    #[inline]
    fn read(&self, offset: usize, to: &mut [u8]) -> Result {
        self.0.read(offset, to)
    }

    #[inline]
    fn copy_to(&self, bytes: Range<usize>, pages: &Pages<'_>, at: usize) -> Result {
        self.0.copy_to(bytes, pages, at)
    }
}

/// Counts the packets that an skb holds, as far as that can be told without parsing them.
pub(crate) fn count(contents: Contents<'_>) -> usize {
    match contents {
        Contents::Datagrams(datagrams) => datagrams.count().max(1),
        Contents::Segment(_) | Contents::Unreadable => 1,
    }
}

/// Runs in the receive softirq.
pub(crate) fn from_wire(hca: &Hca<Roce>, arrival: Arrival<'_>) {
    let (statistics, frame) = (hca.statistics(), arrival.frame);
    let Some(ip_udp) = IpUdpHeaders::parse(arrival.headers) else {
        return statistics.add(Counter::Malformed, count(arrival.contents));
    };
    let header = RoceHeader {
        ip_udp,
        interface: arrival.device.index(),
        is_whole: arrival.is_whole,
    };
    let datagrams = match arrival.contents {
        Contents::Datagrams(datagrams) if datagrams.is_empty() => {
            return hca.drop_packet(&header, Counter::Malformed)
        }
        Contents::Datagrams(datagrams) => datagrams,
        // Nothing can have damaged it, so it has no ICRC.
        Contents::Segment(mut segment) => {
            return match segment.take_head() {
                Some(head) => hca.receive_segment(frame, &header, &head, &Payload(segment)),
                None => statistics.count(Counter::Malformed),
            }
        }
        Contents::Unreadable => return statistics.count(Counter::NoBuffer),
    };

    let mut verifier = Verifier {
        icrc: Icrc::default(),
        ip_udp: &header.ip_udp,
        last_id: None,
        id_step: 1,
    };
    let packets = datagrams.filter_map(|datagram| {
        verifier
            .check(datagram)
            .map_err(|why| hca.drop_packet(&header, why))
            .ok()
    });
    if !ip_udp.is_multicast() {
        hca.receive(frame, &header, packets);
    } else if !hca.link().multicast.is_echo(frame, ip_udp.is_ipv6()) {
        packets
            .for_each(|packet| hca.receive_multicast(ip_udp.destination(), frame, &header, packet));
    }
}

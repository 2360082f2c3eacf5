// SPDX-License-Identifier: GPL-2.0

//! Checking what arrives from the wire, and handing it to a soft HCA.

use crate::{header::RoceHeader, link_layer::Roce, transmit::KernelCrc};
use rrdma_abstractions::net::Arrival;
use rrdma_softhca::{Counter, Hca};
use rrdma_wire::{Icrc, IpUdpHeaders, BTH_LEN, ICRC_LEN};

/// Checks the ICRCs of the datagrams that arrived together, each against the headers that it had.
struct Verifier {
    ip_udp: IpUdpHeaders,
    /// The IPv4 ID of the datagram before, if there was one.
    last_id: Option<u16>,
    /// A sender's IDs either count up or stay the same, and GRO does not record which.
    id_step: u16,
}

impl Verifier {
    /// Returns the packet without its ICRC.
    #[inline]
    fn check<'a>(&mut self, datagram: &'a [u8]) -> Result<&'a [u8], Counter> {
        let earlier = self.last_id;
        let id = earlier.map_or(self.ip_udp.id(), |id| id.wrapping_add(self.id_step));
        self.last_id = Some(id);
        let len = u16::try_from(datagram.len()).ok();
        let len = len.filter(|&len| usize::from(len) >= BTH_LEN + ICRC_LEN);
        self.ip_udp.set_payload_len(len.ok_or(Counter::Malformed)?);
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
        self.ip_udp.set_id(id);
        Icrc::<KernelCrc>::verify(&self.ip_udp, datagram)
    }
}

/// Runs in the receive softirq.
pub(crate) fn from_wire(hca: &Hca<Roce>, arrival: Arrival<'_>) {
    let statistics = hca.statistics();
    let Some(datagrams) = arrival.datagrams else {
        return statistics.count(Counter::NoBuffer);
    };
    let ip_udp = IpUdpHeaders::parse(arrival.headers);
    let (Some(ip_udp), Some(_)) = (ip_udp, datagrams.clone().next()) else {
        return statistics.add(Counter::Malformed, datagrams.count().max(1));
    };

    let mut verifier = Verifier {
        ip_udp,
        last_id: None,
        id_step: 1,
    };
    let packets = datagrams.filter_map(|datagram| {
        verifier
            .check(datagram)
            .map_err(|why| statistics.count(why))
            .ok()
    });
    let (frame, interface) = (arrival.frame, arrival.device.index());
    let header = RoceHeader { ip_udp, interface };
    if !ip_udp.is_multicast() {
        hca.receive(frame, &header, packets);
    } else if !hca.link().multicast.is_echo(frame, ip_udp.is_ipv6()) {
        packets
            .for_each(|packet| hca.receive_multicast(ip_udp.destination(), frame, &header, packet));
    }
}

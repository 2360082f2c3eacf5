// SPDX-License-Identifier: GPL-2.0

//! Getting packets to their queue pairs: from the wire, or from another on the same device.

use crate::{
    counters::Counter, link::Link, multicast::MULTICAST_QP, output::KernelCrc, qp::Engine,
};
use core::iter;
use rrdma_abstractions::{
    deferred::Deferred,
    net::{Arrival, Frame},
};
use rrdma_wire::{Bth, Envelope, Icrc, BTH_LEN, ICRC_LEN};

/// How often local packets may go back and forth in one call. A work item does the rest.
const MAX_HOPS: usize = 8;

/// Checks the ICRCs of the datagrams that arrived together, each against the headers that it had.
struct Verifier {
    envelope: Envelope,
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
        let id = earlier.map_or(self.envelope.id(), |id| id.wrapping_add(self.id_step));
        self.last_id = Some(id);
        let len = u16::try_from(datagram.len()).ok();
        let len = len.filter(|&len| usize::from(len) >= BTH_LEN + ICRC_LEN);
        self.envelope
            .set_payload_len(len.ok_or(Counter::Malformed)?);
        self.verify(id, datagram).ok_or(()).or_else(|()| {
            let id = earlier
                .filter(|_| !self.envelope.is_ipv6())
                .ok_or(Counter::BadIcrc)?;
            let id = id.wrapping_add(self.id_step ^ 1);
            let packet = self.verify(id, datagram).ok_or(Counter::BadIcrc)?;
            (self.last_id, self.id_step) = (Some(id), self.id_step ^ 1);
            Ok(packet)
        })
    }

    #[inline]
    fn verify<'a>(&mut self, id: u16, datagram: &'a [u8]) -> Option<&'a [u8]> {
        self.envelope.set_id(id);
        Icrc::<KernelCrc>::verify(&self.envelope, datagram)
    }
}

/// Runs in the receive softirq.
pub(crate) fn from_wire(link: &Link, arrival: Arrival<'_>) {
    let statistics = &link.statistics;
    let Some(datagrams) = arrival.datagrams else {
        return statistics.count(Counter::NoBuffer);
    };
    let envelope = Envelope::parse(arrival.headers);
    let (Some(envelope), Some(_)) = (envelope, datagrams.clone().next()) else {
        return statistics.add(Counter::Malformed, datagrams.count().max(1));
    };

    let mut verifier = Verifier {
        envelope,
        last_id: None,
        id_step: 1,
    };
    let mut packets = datagrams
        .filter_map(|datagram| {
            verifier
                .check(datagram)
                .map_err(|why| statistics.count(why))
                .ok()
        })
        .peekable();
    if envelope.is_multicast() {
        if link.groups.is_echo(arrival.frame, envelope.is_ipv6()) {
            return;
        }
        return packets.for_each(|packet| to_group(link, arrival.frame, &envelope, packet));
    }
    // A batch is nearly always for one queue pair, which then answers all of it at once.
    while let Some(number) = packets.peek().and_then(|packet| Bth::destination(packet)) {
        let run =
            iter::from_fn(|| packets.next_if(|packet| Bth::destination(packet) == Some(number)));
        match link.qps.get(number.get()) {
            Some(qp) => Engine::receive(&qp, arrival.frame, &envelope, run),
            None => statistics.add(Counter::UnknownQp, run.count()),
        }
    }
}

#[inline(never)]
fn to_group(link: &Link, frame: Frame<'_>, envelope: &Envelope, packet: &[u8]) {
    let mut delivered = false;
    if Bth::destination(packet) == Some(MULTICAST_QP) {
        let members = link.groups.members(envelope.destination());
        for qp in members.filter_map(|number| link.qps.get(number)) {
            Engine::receive(&qp, frame, envelope, iter::once(packet));
            delivered = true;
        }
    }
    if !delivered {
        link.statistics.count(Counter::UnknownQp);
    }
}

/// Delivers what `sender` has for other queue pairs of its device, and then their answers.
pub(crate) fn from_outbox(link: &Link, sender: &Deferred<Engine>) {
    let mut answering = None;
    for _ in 0..MAX_HOPS {
        let from = answering.as_deref().unwrap_or(sender);
        let addressee = from.outbox.lock().addressee();
        let Some(to) = addressee else {
            return;
        };
        let Some(receiver) = link.qps.get(to.get()) else {
            let parcel = from.outbox.lock().pop_for(to);
            let lost = parcel.map_or(0, |parcel| parcel.batch.count());
            link.statistics.add(Counter::UnknownQp, lost.into());
            continue;
        };
        Engine::collect(&receiver, &from.outbox);
        if from.outbox.lock().addressee().is_some() {
            from.schedule();
        }
        answering = Some(receiver);
    }
    answering.as_deref().unwrap_or(sender).schedule();
}

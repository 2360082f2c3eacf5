// SPDX-License-Identifier: GPL-2.0

//! Sending a QP's packets into the subnet.

use crate::{
    batch::{Batch, Credit, Envelope, InFlight},
    losses::Lost,
    network::{Network, Subnet},
    status,
};
use kernel::{
    prelude::*,
    sync::{Arc, UniqueArc},
};
use rrdma_abstractions::{deferred::Deferred, reserve::Buffer};
use rrdma_core::{reasons::Why, verbs::AddressRequest};
use rrdma_softhca::{run_flags, Counter, Partition, Path, QpStatistics, Sent, Wait};
use rrdma_subnet::{
    plan::{NodeId, PortId},
    Datagram, Packets,
};
use rrdma_transport::{Fault, Instant, SendError};
use rrdma_wire::{
    mad::{MAD_LEN, PERMISSIVE_LID},
    set_pkey, Gid, GrhFlow, Packet, Qpn, BTH_LEN,
};

/// The most packets that cross the subnet together.
const BATCH: usize = 16;

/// A MAD with its BTH and its DETH.
const MAD_PACKET_LEN: usize = BTH_LEN + 8 + MAD_LEN;

/// How long a QP waits for a credit, and for memory.
const CREDIT_WAIT_NS: u64 = 50_000;
const MEMORY_WAIT_NS: u64 = 1_000_000;

/// The way from a QP to a LID. The switches' tables are consulted anew for each batch.
pub(crate) struct LidPath {
    pub(crate) address: AddressRequest,
    pub(crate) from: Qpn,
    pub(crate) to: Qpn,
}

impl LidPath {
    fn is_between_management_qps(&self) -> bool {
        self.from == self.to && self.from.get() <= 1
    }
}

impl Path for LidPath {
    fn destination(&self) -> Gid {
        Gid(u128::from(self.address.lid).to_be_bytes())
    }

    fn is_loopback(&self) -> bool {
        false
    }

    fn room(&self) -> Option<usize> {
        None
    }

    fn set_peer(&mut self, _: bool, _: bool) {}
}

pub(crate) struct Transmitter<'a> {
    pub(crate) network: &'a Deferred<Network>,
    pub(crate) node: NodeId,
    pub(crate) partition: Partition,
    pub(crate) in_flight: Option<&'a InFlight>,
    pub(crate) statistics: QpStatistics<'a>,
    pub(crate) now: Instant,
    pub(crate) batch: Option<UniqueArc<Batch>>,
    pub(crate) sent: Sent,
    pub(crate) loss: Option<Why>,
}

impl Transmitter<'_> {
    fn port(&self) -> PortId {
        PortId {
            node: self.node,
            port: self.partition.port,
        }
    }

    pub(crate) fn add(
        &mut self,
        path: &LidPath,
        len: usize,
        is_read_response: bool,
        mut fill: impl FnMut(&mut [u8]) -> Result<(), Fault>,
    ) -> Result<(), SendError> {
        if path.is_between_management_qps() && len == MAD_PACKET_LEN {
            let mut packet = [0; MAD_PACKET_LEN];
            fill(&mut packet)?;
            self.send_mad(path, &packet);
            return Ok(());
        }
        if (self.batch.as_ref()).is_some_and(|batch| batch.packets.len() >= BATCH) {
            self.flush(path);
        }
        let (mut batch, mut packet) = self.make_room(len, is_read_response).map_err(|wait| {
            self.sent.wait = Some(wait);
            SendError::Busy
        })?;
        let filled = fill(&mut packet);
        if filled.is_ok() {
            // A batch is made with room for all its packets.
            let _ = batch.packets.push_within_capacity(packet);
        }
        self.batch = Some(batch);
        Ok(filled?)
    }

    /// Takes the open batch or starts one, and makes a packet's buffer.
    fn make_room(
        &mut self,
        len: usize,
        is_read_response: bool,
    ) -> Result<(UniqueArc<Batch>, Buffer), Wait> {
        let no_memory = Wait::Until(self.now.after(MEMORY_WAIT_NS));
        let packet = (self.network.reserve.take(len, run_flags())).ok_or(no_memory)?;
        if let Some(batch) = self.batch.take() {
            return Ok((batch, packet));
        }
        let no_credit = Wait::Until(self.now.after(CREDIT_WAIT_NS));
        let credit = match self.in_flight {
            Some(in_flight) => Some(Credit::take(in_flight).ok_or(no_credit)?),
            None if is_read_response => return Err(Wait::ForRoom),
            None => None,
        };
        let batch = Batch {
            envelope: Envelope::default(),
            packets: KVec::with_capacity(BATCH, run_flags()).or(Err(no_memory))?,
            credit,
        };
        Ok((
            UniqueArc::new(batch, run_flags()).or(Err(no_memory))?,
            packet,
        ))
    }

    /// Addresses packets by what the port is now. Also says whether they are for the port itself.
    fn envelope(&self, subnet: &Subnet, path: &LidPath) -> Option<(Envelope, bool)> {
        let (port, to) = (subnet.status(self.port())?, &path.address);
        let mask = status::path_mask(&port);
        let index = self.partition.index.map_or(to.pkey_index, u16::from);
        let flow = GrhFlow {
            traffic_class: to.traffic_class,
            label: to.flow_label,
            hop_limit: to.hop_limit,
        };
        let envelope = Envelope {
            slid: match to.lid {
                PERMISSIVE_LID if path.from.get() == 0 => PERMISSIVE_LID,
                _ => port.lid | (u16::from(to.path_bits) & mask),
            },
            dlid: to.lid,
            service_level: to.service_level & 0x0f,
            pkey: port.pkeys.get(usize::from(index)).copied().unwrap_or(0),
            source: status::gid(&port),
            global: to.is_global.then_some((to.destination, flow)),
            origin: Some(self.node),
        };
        Some((envelope, port.lid != 0 && to.lid & !mask == port.lid))
    }

    #[inline(never)]
    fn send_mad(&mut self, path: &LidPath, packet: &[u8; MAD_PACKET_LEN]) {
        let outcome = Network::with(self.network, |subnet, now, courier| {
            let (envelope, _) = self.envelope(subnet, path).ok_or(Lost::LinkNotReady)?;
            let datagram = Datagram {
                slid: envelope.slid,
                dlid: envelope.dlid,
                sl: envelope.service_level,
                pkey: envelope.pkey,
                src_qp: path.from.get(),
                dst_qp: path.to.get(),
            };
            self.count(&envelope, 1, packet.len());
            courier.sent = Some(envelope);
            let mad = packet.last_chunk().ok_or(Lost::Discarded)?;
            subnet.send_mad(self.port(), &datagram, mad, now, courier)?;
            (!courier.has_dropped).then_some(()).ok_or(Lost::NoRoom)
        });
        self.end(path, outcome, 1);
    }

    pub(crate) fn flush(&mut self, path: &LidPath) {
        if let Some(batch) = self.batch.take().filter(|batch| !batch.packets.is_empty()) {
            let packets = batch.packets.len();
            let outcome = self.send(path, batch);
            self.end(path, outcome, packets);
        }
    }

    fn send(&self, path: &LidPath, mut batch: UniqueArc<Batch>) -> Result<(), Lost> {
        // QP0 talks only to QP0, and only in whole MADs.
        if path.from.get() == 0 || path.to.get() == 0 {
            return Err(Lost::Discarded);
        }
        let len = batch.packets.iter().map(|packet| packet.len()).sum();
        let payloads = (batch.packets.iter()).filter_map(|bytes| Packet::parse(bytes).ok());
        let longest = payloads
            .map(|packet| packet.payload.len())
            .max()
            .unwrap_or(0);
        Network::with(self.network, |subnet, now, courier| {
            let (envelope, is_own) = self.envelope(subnet, path).ok_or(Lost::LinkNotReady)?;
            batch.envelope = envelope;
            (batch.packets.iter_mut()).for_each(|packet| set_pkey(packet, envelope.pkey));
            let (count, batch) = (batch.packets.len(), Arc::from(batch));
            self.count(&envelope, count, len);

            let mut outcome = Ok(());
            let mut arrive = |port| {
                if self.network.deliver(port, batch.clone()).is_err() {
                    outcome = Err(Lost::NoRoom);
                }
            };
            // No switch sends a multicast packet back, so the port copies it for its own QPs.
            if is_own || envelope.is_multicast() {
                arrive(self.port());
            }
            let packets = Packets {
                slid: envelope.slid,
                dlid: envelope.dlid,
                sl: envelope.service_level,
                pkey: envelope.pkey,
                count: count as u32,
                bytes: envelope.wire_bytes(count, len) as u64,
                longest: longest as u16,
            };
            if !is_own {
                subnet.send(self.port(), &packets, now, courier, arrive)?;
            }
            outcome
        })
    }

    fn count(&self, envelope: &Envelope, packets: usize, len: usize) {
        self.statistics.add(Counter::SentPackets, packets);
        (self.statistics).add(Counter::SentBytes, envelope.wire_bytes(packets, len));
    }

    fn end(&mut self, path: &LidPath, outcome: Result<(), Lost>, packets: usize) {
        self.sent.used_wire = true;
        if let (Err(lost), Some(port)) = (outcome, self.network.port(self.port())) {
            port.count(lost, packets);
            self.loss = Some(lost.why(path.address.lid));
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The transport's speed on this machine, beside that of only the copies and CRCs that it needs.
//!
//! One thread runs both ends of a stream of 64 KiB WRITEs, with every ICRC computed and checked.

#[path = "../tests/common/endless.rs"]
mod endless;
#[allow(dead_code)]
#[path = "../tests/common/heap.rs"]
mod heap;

use std::hint::black_box;
use std::net::Ipv4Addr;
use std::time;

use rrdma_transport::*;
use rrdma_wire::{Crc32, Flow, Gid, Icrc, IpUdpHeaders, Mtu, Packet, Psn, Qpn, ICRC_LEN};

use self::endless::{Bytes, Endless, DEPTH, MESSAGE};

/// The bytes of a batch, as in the kernel.
const BATCH: usize = 65_000;
const ROUNDS: usize = 15;
const BYTES_PER_ROUND: usize = 256 << 20;

struct Crc;

impl Crc32 for Crc {
    fn update(crc: u32, bytes: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(!crc);
        hasher.update(bytes);
        !hasher.finalize()
    }
}

struct Buffers {
    ip_udp: IpUdpHeaders,
    icrc: Icrc<Crc>,
    memory: Vec<u8>,
    batch: Vec<u8>,
    /// Where each packet of the batch ends.
    ends: Vec<usize>,
    received: usize,
}

impl Default for Buffers {
    fn default() -> Self {
        let address = Gid::from_ip(Ipv4Addr::new(192, 0, 2, 1).into());
        let flow = Flow {
            source: address,
            destination: address,
            source_port: 0xc000,
            traffic_class: 0,
            hop_limit: 64,
            flow_label: 0,
        };
        Self {
            ip_udp: IpUdpHeaders::new(&flow).unwrap(),
            memory: vec![1; MESSAGE as usize],
            icrc: Icrc::default(),
            batch: Vec::new(),
            ends: Vec::new(),
            received: 0,
        }
    }
}

impl Bytes for Buffers {
    fn write(&mut self, addr: u64, bytes: &[u8]) {
        self.memory[addr as usize..][..bytes.len()].copy_from_slice(bytes);
        self.received += bytes.len();
    }

    fn send(
        &mut self,
        Outgoing {
            headers, payload, ..
        }: Outgoing<'_>,
    ) -> Result<(), SendError> {
        let (start, len) = (
            self.batch.len(),
            headers.len() + payload.len() as usize + ICRC_LEN,
        );
        if start + len > BATCH {
            return Err(SendError::Busy);
        }
        self.batch.extend_from_slice(headers);
        if let Payload::Memory { spans, .. } = payload {
            for span in spans {
                self.batch
                    .extend_from_slice(&self.memory[span.addr as usize..][..span.len as usize]);
            }
        }
        let icrc = self.icrc.of(&self.ip_udp, 0, &self.batch[start..]).unwrap();
        self.batch.extend_from_slice(&icrc);
        self.ends.push(self.batch.len());
        Ok(())
    }
}

struct End {
    rc: Rc<heap::Heap>,
    host: Endless<Buffers>,
}

impl End {
    fn new(mtu: Mtu) -> Self {
        let capacity = Capacity {
            send_depth: DEPTH,
            send_sges: 1,
            recv_sges: 1,
        };
        let path = ConnectionAttrs {
            is_extended: false,
            remote: Qpn::new(2),
            pkey: 0xffff,
            mtu,
            features: Features::ALL,
        };
        let mut responder = ResponderConfig::default();
        responder.access.write = true;
        let mut rc = Rc::new(capacity).unwrap();
        rc.init().unwrap();
        rc.ready_to_receive(path, Psn::new(0), responder).unwrap();
        rc.ready_to_send(Psn::new(0), RequesterConfig::default())
            .unwrap();
        Self {
            rc,
            host: Endless::default(),
        }
    }

    fn send_to(&mut self, peer: &mut Self, now: Instant) {
        self.rc.transmit(&mut self.host, now);
        let Buffers {
            ip_udp,
            batch,
            ends,
            icrc,
            ..
        } = &mut self.host.bytes;
        let mut start = 0;
        for end in ends.drain(..) {
            let bytes = icrc.verify(ip_udp, 0, &batch[start..end]).unwrap();
            peer.rc
                .receive(&mut peer.host, now, &Packet::parse(bytes).unwrap(), false);
            start = end;
        }
        batch.clear();
    }
}

/// Returns bytes a second, as does [`plain`].
fn engine(mtu: Mtu) -> f64 {
    let (mut sender, mut receiver) = (End::new(mtu), End::new(mtu));
    sender.host.operation = Some(Operation::Write {
        to: Remote::default(),
        imm: None,
    });
    let start = time::Instant::now();
    while receiver.host.bytes.received < BYTES_PER_ROUND {
        let now = Instant(start.elapsed().as_nanos() as u64);
        sender.send_to(&mut receiver, now);
        receiver.send_to(&mut sender, now);
    }
    receiver.host.bytes.received as f64 / start.elapsed().as_secs_f64()
}

fn plain(mtu: Mtu) -> f64 {
    let [from, mut batch, mut to] = [1, 0, 0].map(|byte| vec![byte; MESSAGE as usize]);
    let len = mtu.bytes() as usize;
    let start = time::Instant::now();
    for _ in 0..BYTES_PER_ROUND / from.len() {
        for (from, packet) in black_box(&from).chunks(len).zip(batch.chunks_mut(len)) {
            packet.copy_from_slice(from);
            black_box(Crc::update(!0, packet));
        }
        for (packet, to) in black_box(&batch).chunks(len).zip(to.chunks_mut(len)) {
            black_box(Crc::update(!0, packet));
            to.copy_from_slice(packet);
        }
        black_box(&mut to);
    }
    BYTES_PER_ROUND as f64 / start.elapsed().as_secs_f64()
}

/// Returns the least, the median and the most.
fn spread(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    [0, values.len() / 2, values.len() - 1].map(|index| values[index])
}

fn main() {
    println!("\nThe transport on the host, by medians of {ROUNDS} pairs\n");
    println!("| Packet | Million packets/s | Gb/s | Copies and CRCs alone, Gb/s | Ratio (range) |");
    println!("|---|---|---|---|---|");
    for mtu in [Mtu::Bytes1024, Mtu::Bytes4096] {
        let pairs = [(); ROUNDS].map(|()| (engine(mtu), plain(mtu)));
        let [_, ours, _] = spread(pairs.iter().map(|pair| pair.0));
        let [_, ceiling, _] = spread(pairs.iter().map(|pair| pair.1));
        let [least, ratio, most] = spread(pairs.iter().map(|pair| pair.0 / pair.1));
        println!(
            "| {} B | {:.2} | {:.1} | {:.1} | {ratio:.2} ({least:.2} to {most:.2}) |",
            mtu.bytes(),
            ours / f64::from(mtu.bytes()) / 1e6,
            ours * 8e-9,
            ceiling * 8e-9,
        );
    }
}

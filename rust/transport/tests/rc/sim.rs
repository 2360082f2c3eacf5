// SPDX-License-Identifier: GPL-2.0

//! Pairs of QPs, joined by two links that all the pairs share.

#[path = "../common/heap.rs"]
mod heap;
mod host;
mod link;
#[path = "../common/rng.rs"]
mod rng;
mod trains;

use rrdma_transport::congestion::{Choice, Config};
use rrdma_transport::*;
use rrdma_wire::{Bth, Headers, Mtu, Opcode, Packet, Psn, Qpn, Slice};

pub(crate) use self::heap::{Heap, HAS_MEMORY, QUEUE_ROOM};
pub(crate) use self::host::{Machine, BASE, KEY, READ_ONLY_KEY};
pub(crate) use self::link::{Impairments, Link};
pub(crate) use self::rng::Rng;
pub(crate) use self::trains::Batches;

pub(crate) const MICROSECOND: u64 = 1000;
pub(crate) const MILLISECOND: u64 = 1000 * MICROSECOND;
pub(crate) const SECOND: u64 = 1000 * MILLISECOND;
/// The documented words of the offers, in order.
pub(crate) const OFFERS: [u64; 6] = [0x808, 9, 0x2000a, 11, 12, 13];
pub(crate) const MAX_SGES: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub(crate) seed: u64,
    pub(crate) pairs: usize,
    pub(crate) memory: usize,
    pub(crate) depth: u32,
    pub(crate) mtu: Mtu,
    pub(crate) psn: Psn,
    pub(crate) requester: RequesterConfig,
    pub(crate) responder: ResponderConfig,
    pub(crate) network: Impairments,
    pub(crate) features: Features,
    pub(crate) congestion: Config,
    pub(crate) is_extended: bool,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            seed: 1,
            pairs: 1,
            memory: 1 << 16,
            depth: 256,
            mtu: Mtu::Bytes1024,
            // Nearly every test crosses the wrap.
            psn: Psn::new(0xff_fffe),
            requester: RequesterConfig {
                timeout: 14,
                retry_count: 7,
                rnr_retry: 7,
                max_rd_atomic: 16,
            },
            responder: ResponderConfig {
                access: RemoteAccess {
                    read: true,
                    write: true,
                    atomic: true,
                    flush: 3,
                },
                min_rnr_timer: 12,
                max_dest_rd_atomic: 16,
            },
            network: Impairments::default(),
            features: Features::NONE,
            is_extended: false,
            congestion: Config {
                algorithm: Choice::None,
                ..Config::default()
            },
        }
    }
}

impl Setup {
    pub(crate) fn path(&self) -> ConnectionAttrs {
        ConnectionAttrs {
            is_extended: self.is_extended,
            remote: Qpn::new(0x11),
            pkey: 0xffff,
            mtu: self.mtu,
            features: self.features,
        }
    }

    /// Starts a packet as a peer would send it, `index` PSNs into the connection.
    pub(crate) fn headers(&self, opcode: Opcode, index: u32) -> Headers {
        Headers::new(&Bth {
            ack_request: true,
            ..Bth::new(opcode, 0xffff, Qpn::new(0x11), self.psn.plus(index))
        })
    }
}

/// A QP and its host.
pub(crate) struct Node {
    pub(crate) rc: Rc<Heap>,
    pub(crate) host: Machine,
    /// When the host calls `transmit` of its own accord.
    wake: Option<u64>,
}

impl Node {
    pub(crate) fn in_reset(setup: &Setup) -> Self {
        let sges = MAX_SGES as u32;
        let capacity = Capacity {
            send_depth: setup.depth,
            send_sges: sges,
            recv_sges: sges,
        };
        let mut rc = Rc::new(capacity).unwrap();
        if setup.is_extended {
            rc.extended().unwrap();
        }
        Self {
            rc,
            host: Machine::new(setup.memory, setup.seed),
            wake: None,
        }
    }

    pub(crate) fn new(setup: &Setup) -> Self {
        let mut node = Self::in_reset(setup);
        node.connect(setup);
        node
    }

    pub(crate) fn connect(&mut self, setup: &Setup) {
        self.rc.set_congestion(setup.congestion);
        self.rc.init().unwrap();
        self.rc
            .ready_to_receive(setup.path(), setup.psn, setup.responder)
            .unwrap();
        self.rc.ready_to_send(setup.psn, setup.requester).unwrap();
    }

    pub(crate) fn receive(&mut self, now: u64, bytes: &[u8]) {
        self.receive_marked(now, bytes, false);
    }

    pub(crate) fn receive_marked(&mut self, now: u64, bytes: &[u8], marked: bool) {
        let packet = Packet::parse_agreed(bytes, self.rc.takes_carried_acks()).unwrap();
        self.rc
            .receive(&mut self.host, Instant(now), &packet, marked);
    }

    /// Delivers a packet at time zero. The payload must need no pad.
    pub(crate) fn inject(&mut self, headers: &Headers, payload: &[u8]) {
        self.receive(0, &[headers.as_bytes(), payload].concat());
    }

    /// Calls `transmit` once, and returns the packets.
    pub(crate) fn transmit(&mut self, now: u64) -> Vec<Vec<u8>> {
        self.host.begin_call();
        let more = self.rc.transmit(&mut self.host, Instant(now));
        self.wake = (more || self.host.faulted).then_some(now.saturating_add(20 * MICROSECOND));
        std::mem::take(&mut self.host.outbox)
    }

    fn next_event(&self) -> Option<u64> {
        self.wake
            .into_iter()
            .chain(self.rc.deadline().map(|at| at.0))
            .min()
    }
}

/// Node `2n` is connected to node `2n + 1`. The even nodes send on link 0, the odd on link 1.
pub(crate) struct Sim {
    pub(crate) now: u64,
    pub(crate) nodes: Vec<Node>,
    pub(crate) links: [Link; 2],
    /// Every packet that was sent since this became `Some`.
    pub(crate) capture: Option<Vec<Vec<u8>>>,
    /// Picks packets to lose.
    pub(crate) sieve: Box<dyn FnMut(&Packet<'_>) -> bool>,
}

impl Sim {
    pub(crate) fn new(setup: &Setup) -> Self {
        let seeded = |n: usize| Setup {
            seed: setup.seed * 100 + n as u64,
            ..*setup
        };
        Self {
            now: 0,
            nodes: (0..2 * setup.pairs)
                .map(|n| Node::new(&seeded(n)))
                .collect(),
            links: [98, 99].map(|n| Link::new(setup.network, seeded(n).seed)),
            capture: None,
            sieve: Box::new(|_| false),
        }
    }

    pub(crate) fn host(&mut self, node: usize) -> &mut Machine {
        &mut self.nodes[node].host
    }

    /// Returns a pair whose nodes have agreed to everything, and have no completions.
    pub(crate) fn agreed(setup: &Setup) -> Self {
        let mut sim = Self::new(&Setup {
            features: Features::ALL,
            ..*setup
        });
        sim.chat(0);
        assert!(sim
            .nodes
            .iter()
            .all(|node| node.rc.agreed() == Features::ALL));
        sim.host(0).sent.clear();
        sim
    }

    /// Has a node send empty WRITEs one by one: enough of them to negotiate.
    pub(crate) fn chat(&mut self, node: usize) {
        for _ in 0..6 {
            self.host(node).post(write(0), &[]);
            self.run();
        }
    }

    /// Returns the captured packets that have an opcode.
    pub(crate) fn captured(&self, opcode: Opcode) -> Vec<Packet<'_>> {
        let packets = self.capture.iter().flatten().map(|bytes| parse(bytes));
        packets
            .filter(|packet| packet.bth.opcode == opcode)
            .collect()
    }

    /// Rings every doorbell, then runs until nothing is left to happen.
    pub(crate) fn run(&mut self) {
        assert!(self.run_for(600 * SECOND), "the QPs never fell quiet");
    }

    /// As `run`, for a limited time. Returns whether everything fell quiet.
    pub(crate) fn run_for(&mut self, span: u64) -> bool {
        let end = self.now + span;
        self.nodes
            .iter_mut()
            .for_each(|node| node.wake = Some(self.now));
        loop {
            let arrivals = self.links.iter().filter_map(Link::next_arrival);
            match arrivals
                .chain(self.nodes.iter().filter_map(Node::next_event))
                .min()
            {
                None => return true,
                Some(at) if at > end => break,
                Some(at) => self.step(at.max(self.now)),
            }
        }
        self.now = end;
        false
    }

    fn step(&mut self, now: u64) {
        self.now = now;
        for link in &mut self.links {
            let mut arrived = std::iter::from_fn(|| link.take(now))
                .collect::<Vec<_>>()
                .into_iter()
                .peekable();
            while let Some((to, bytes)) = arrived.next() {
                let marked = link.marks() && self.nodes[to ^ 1].rc.is_ecn_capable();
                let batches = link.impairments.batches;
                let mut batch = vec![bytes];
                if batches != Batches::None {
                    let same = std::iter::from_fn(|| arrived.next_if(|(also, _)| *also == to));
                    batch.extend(same.map(|(_, bytes)| bytes));
                }
                self.nodes[to].receive_batch(now, &batch, batches, marked);
                self.nodes[to].wake = Some(now);
            }
        }
        for (from, node) in self.nodes.iter_mut().enumerate() {
            if node.next_event().is_some_and(|at| at <= now) {
                for bytes in node.transmit(now) {
                    if let Some(capture) = &mut self.capture {
                        capture.push(bytes.clone());
                    }
                    if Slice::parse(&bytes).is_some() || !(self.sieve)(&parse(&bytes)) {
                        self.links[from % 2].put(now, from ^ 1, bytes);
                    }
                }
            }
        }
    }
}

/// Parses what a node has sent. A large segment gives its headers.
pub(crate) fn parse(bytes: &[u8]) -> Packet<'_> {
    trains::segment(bytes).map_or_else(
        || Packet::parse_agreed(bytes, true).unwrap(),
        |(train, _)| train.head,
    )
}

/// Names `len` bytes at `offset` in a machine's memory.
pub(crate) fn sge(offset: usize, len: usize) -> Sge {
    Sge {
        addr: BASE + offset as u64,
        len: len as u32,
        key: KEY,
    }
}

pub(crate) fn remote(offset: usize) -> Remote {
    Remote {
        addr: BASE + offset as u64,
        key: KEY,
    }
}

pub(crate) const SEND: Operation = Operation::Send { imm: None };

pub(crate) fn write(offset: usize) -> Operation {
    Operation::Write {
        to: remote(offset),
        imm: None,
    }
}

pub(crate) fn read(offset: usize) -> Operation {
    Operation::Read {
        from: remote(offset),
    }
}

pub(crate) fn increment(offset: usize) -> Operation {
    Operation::FetchAdd {
        at: remote(offset),
        add: 1,
    }
}

pub(crate) fn statuses(completions: &[Completion]) -> Vec<Status> {
    completions
        .iter()
        .map(|completion| completion.status.status())
        .collect()
}

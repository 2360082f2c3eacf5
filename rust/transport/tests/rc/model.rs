// SPDX-License-Identifier: GPL-2.0

//! Random programs in both directions at once, against a model that executes each request once.

use rrdma_transport::congestion::Choice;
use rrdma_transport::Outcome;
use rrdma_transport::*;
use rrdma_wire::{Mtu, Psn};

use crate::sim::*;

// Each machine's memory: what its peer works on, what it sends from, and its landing buffers.
const SHARED: usize = 1 << 14;
const SOURCE: usize = SHARED;
const LANDING: usize = 2 * SHARED;
const MAX_LEN: usize = 6000;
const REQUESTS: usize = 60;
const MEMORY: usize = LANDING + 2 * REQUESTS * (MAX_LEN + 64);

/// What one machine must end up with.
struct Expected {
    memory: Vec<u8>,
    sent: Vec<Completion>,
    received: Vec<Completion>,
    free: usize,
    /// Whether a READ has been posted since the last fence.
    reading: bool,
}

struct Program {
    rng: Rng,
    sim: Sim,
    mtu: usize,
    model: [Expected; 2],
    /// Receives that the program has yet to post, so that some SENDs meet an RNR NAK.
    receives: [Vec<Vec<Sge>>; 2],
}

fn range(sge: &Sge) -> std::ops::Range<usize> {
    let start = (sge.addr - BASE) as usize;
    start..start + sge.len as usize
}

impl Program {
    fn new(setup: &Setup) -> Self {
        let mut sim = Sim::new(setup);
        let model = [0, 1].map(|node| Expected {
            memory: sim.host(node).memory.clone(),
            sent: Vec::new(),
            received: Vec::new(),
            free: LANDING,
            reading: false,
        });
        let mtu = setup.mtu.bytes() as usize;
        Self {
            rng: Rng(!setup.seed),
            sim,
            mtu,
            model,
            receives: Default::default(),
        }
    }

    fn length(&mut self) -> usize {
        let any = self.rng.below(MAX_LEN);
        self.rng.pick(&[
            0,
            1,
            any % 64,
            self.mtu - 1,
            self.mtu,
            self.mtu + 1,
            any,
            any,
        ])
    }

    /// Cuts `len` bytes into pieces, some perhaps empty, from `start` on and with gaps between.
    fn list(&mut self, start: usize, len: usize) -> Vec<Sge> {
        let mut cuts: Vec<_> = (0..self.rng.below(MAX_SGES))
            .map(|_| self.rng.below(len + 1))
            .collect();
        cuts.extend([0, len]);
        cuts.sort_unstable();
        let pieces = cuts.windows(2).enumerate();
        pieces
            .map(|(n, cut)| sge(start + cut[0] + 3 * n, cut[1] - cut[0]))
            .collect()
    }

    /// Allocates buffers at `node`, in which `bytes` must end up.
    fn landing(&mut self, node: usize, bytes: &[u8], spare: usize) -> Vec<Sge> {
        let list = self.list(self.model[node].free, bytes.len() + spare);
        let model = &mut self.model[node];
        model.free += bytes.len() + 64;
        for (at, &byte) in list.iter().flat_map(range).zip(bytes) {
            model.memory[at] = byte;
        }
        list
    }

    fn post_data(&mut self, node: usize) -> (Completed, usize) {
        let (peer, len) = (node ^ 1, self.length());
        let start = SOURCE + self.rng.below(SHARED - MAX_LEN - 64);
        let list = self.list(start, len);
        let bytes: Vec<u8> = list
            .iter()
            .flat_map(range)
            .map(|at| self.model[node].memory[at])
            .collect();
        let imm = self
            .rng
            .percent(50)
            .then(|| (self.rng.next() as u32).to_le_bytes());
        let solicited = self.rng.percent(50);

        let (operation, kind, arrival) = if self.rng.percent(50) {
            let spare = self.rng.pick(&[0, 9]);
            (
                Operation::Send { imm },
                Completed::Send,
                Some((Completed::Recv, self.landing(peer, &bytes, spare))),
            )
        } else {
            let at = self.rng.below(SHARED - len);
            self.model[peer].memory[at..at + len].copy_from_slice(&bytes);
            let arrival = imm.map(|_| (Completed::RecvWriteImm, Vec::new()));
            (
                Operation::Write {
                    to: remote(at),
                    imm,
                },
                Completed::Write,
                arrival,
            )
        };
        if let Some((kind, list)) = arrival {
            let received = &mut self.model[peer].received;
            let (id, status) = (received.len() as u64, Outcome::SUCCESS);
            received.push(Completion {
                invalidated: None,
                source: None,
                id,
                status,
                kind,
                len: len as u32,
                imm,
                solicited,
            });
            self.receives[peer].push(list);
        }
        let host = self.sim.host(node);
        let request = if self.rng.percent(25) {
            host.post_inline(operation, &bytes)
        } else {
            host.post(operation, &list)
        };
        request.solicited = solicited;
        (kind, len)
    }

    fn post_read(&mut self, node: usize) -> (Completed, usize) {
        let len = self.length();
        let at = self.rng.below(SHARED - len);
        let bytes = self.model[node ^ 1].memory[at..at + len].to_vec();
        let list = self.landing(node, &bytes, 0);
        self.sim.host(node).post(read(at), &list);
        (Completed::Read, len)
    }

    fn post_atomic(&mut self, node: usize) -> (Completed, usize) {
        let (offset, value) = (8 * self.rng.below(8), self.rng.next());
        let word = self.model[node ^ 1].memory[offset..]
            .first_chunk_mut()
            .unwrap();
        let (at, old) = (remote(offset), u64::from_ne_bytes(*word));
        let swap = |compare| Operation::CompareSwap {
            at,
            compare,
            swap: value,
        };
        let (operation, kind, new) = self.rng.pick(&[
            (swap(old), Completed::CompareSwap, value),
            (swap(!old), Completed::CompareSwap, old),
            (
                Operation::FetchAdd { at, add: value },
                Completed::FetchAdd,
                old.wrapping_add(value),
            ),
        ]);
        *word = new.to_ne_bytes();
        let list = self.landing(node, &old.to_ne_bytes(), 0);
        self.sim.host(node).post(operation, &list);
        (kind, 8)
    }

    fn post_any(&mut self, node: usize) {
        let (kind, len) = match self.rng.below(4) {
            0 => self.post_read(node),
            1 => self.post_atomic(node),
            _ => self.post_data(node),
        };
        let model = &mut self.model[node];
        let request = &mut self.sim.host(node).sends.back_mut().unwrap().0;
        // Only a fence keeps a later change out of what an earlier READ returns.
        let modifies = !matches!(kind, Completed::Send | Completed::Read);
        request.fence = (modifies && model.reading) || self.rng.percent(5);
        model.reading = kind == Completed::Read || (model.reading && !request.fence);
        request.signaled = self.rng.percent(70);
        if request.signaled {
            let (id, status, len) = (request.id, Outcome::SUCCESS, len as u32);
            model.sent.push(Completion {
                invalidated: None,
                source: None,
                id,
                status,
                kind,
                len,
                imm: None,
                solicited: false,
            });
        }
    }

    fn post_receives(&mut self) {
        for (node, lists) in self.receives.iter_mut().enumerate() {
            for list in lists.drain(..) {
                self.sim.host(node).post_recv(&list);
            }
        }
    }

    fn run_and_check(mut self, seed: u64) -> Sim {
        for _ in 0..REQUESTS {
            self.post_any(0);
            self.post_any(1);
            if self.rng.percent(30) {
                self.post_receives();
            }
            if self.rng.percent(15) {
                self.sim.run_for(self.rng.next() % MILLISECOND);
            }
        }
        self.post_receives();
        self.sim.run();
        for (Node { rc, host, .. }, model) in self.sim.nodes.iter().zip(&self.model) {
            assert_eq!(host.sent, model.sent, "seed {seed}");
            assert_eq!(host.received, model.received, "seed {seed}");
            assert!(host.memory == model.memory, "seed {seed}: memory differs");
            assert_eq!(
                (rc.qp_state(), host.retired),
                (TransportState::ReadyToSend, host.posted())
            );
            assert_eq!(host.events, [], "seed {seed}");
        }
        self.sim
    }
}

/// Runs a program for each seed, and returns the sum of some counters over them all.
fn explore<const N: usize>(
    seeds: std::ops::Range<u64>,
    network: Impairments,
    absent: usize,
    counters: [Counter; N],
) -> [usize; N] {
    let mut sums = [0; N];
    for seed in seeds {
        let mut rng = Rng(seed);
        let mut setup = Setup {
            seed,
            memory: MEMORY,
            depth: rng.pick(&[1, 3, 16, 1000]),
            mtu: rng.pick(&[Mtu::Bytes256, Mtu::Bytes256, Mtu::Bytes1024, Mtu::Bytes4096]),
            psn: Psn::new(0xff_ffff - rng.below(200) as u32),
            network: Impairments {
                byte_time: rng.pick(&[0, 8]),
                batches: rng.pick(&[
                    Batches::None,
                    Batches::Merged,
                    Batches::Whole,
                    Batches::Whole,
                ]),
                ..network
            },
            ..Setup::default()
        };
        setup.requester.max_rd_atomic = rng.pick(&[1, 2, 16, 128]);
        if seed % 4 != 0 {
            setup.features = Features::ALL;
            setup.congestion.algorithm = rng.pick(&Choice::ALL);
            QUEUE_ROOM.set(rng.pick(&[0, 3, 128, 128]));
        }
        let mut program = Program::new(&setup);
        for node in &mut program.sim.nodes {
            node.host.budget = rng.pick(&[1, 5, usize::MAX]);
            node.host.absent = absent;
        }
        for node in program.run_and_check(seed).nodes {
            sums.iter_mut()
                .zip(counters)
                .for_each(|(sum, counter)| *sum += node.host.counted(counter));
        }
    }
    sums
}

#[test]
fn on_a_perfect_network() {
    let counters = [
        Counter::SequenceNakReceived,
        Counter::Retry,
        Counter::RnrNakReceived,
    ];
    let [naks, retries, rnr_naks] = explore(0..100, Impairments::default(), 0, counters);
    assert!(rnr_naks > 0);
    assert_eq!((naks, retries), (0, rnr_naks));
}

#[test]
fn with_loss() {
    let network = Impairments {
        loss: 5,
        ..Impairments::default()
    };
    let counters = [
        Counter::SequenceNakReceived,
        Counter::DuplicateRequest,
        Counter::AckDeferred,
        Counter::SelectiveRetry,
        Counter::Probe,
        Counter::OutOfOrderQueueFull,
    ];
    assert!(!explore(100..300, network, 0, counters).contains(&0));
}

#[test]
fn with_duplication_and_reordering() {
    let network = Impairments {
        duplication: 10,
        reordering: 10,
        ..Impairments::default()
    };
    let counters = [
        Counter::StaleResponse,
        Counter::DuplicateRequest,
        Counter::OutOfSequenceRequest,
    ];
    assert!(!explore(300..500, network, 0, counters).contains(&0));
}

#[test]
fn with_absent_pages_and_everything_else() {
    let network = Impairments {
        loss: 2,
        duplication: 3,
        reordering: 3,
        marking: 5,
        queue: Some(20),
        ..Impairments::default()
    };
    assert_ne!(explore(500..700, network, 5, [Counter::NotResident]), [0]);
}

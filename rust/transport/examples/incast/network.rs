// SPDX-License-Identifier: GPL-2.0

//! Node `2n` is sender `n`, and node `2n + 1` its QP at the receiver. Only the way to the receiver
//! has a queue.

use std::collections::BTreeMap;

use rrdma_transport::congestion::{Choice, Config};
use rrdma_transport::*;
use rrdma_wire::{Packet, Psn, Qpn};

use crate::endless::{Endless, DEPTH};
use crate::heap::{Address, Heap};
use crate::host::{Frame, Tally};
use crate::rng::Rng;
use crate::scenario::{Scenario, SECOND};

/// Ethernet, IPv4, UDP and the ICRC.
const OVERHEAD: usize = 14 + 20 + 8 + 4;
const BTH: usize = 12;
pub(crate) const SAMPLES: usize = 100;

/// What happened in one of [`SAMPLES`] equal times.
#[derive(Clone, Default)]
pub(crate) struct Sample {
    /// The goodput of each sender, as a share of the most that the link can carry.
    pub(crate) shares: Vec<f64>,
    /// The lengths of the queue that packets found: their mean, and the longest.
    pub(crate) queue: f64,
    pub(crate) peak: f64,
    arrivals: u32,
}

pub(crate) struct Outcome {
    pub(crate) samples: Vec<Sample>,
    pub(crate) utilisation: f64,
    /// Jain's index of the senders' goodputs.
    pub(crate) fairness: f64,
    pub(crate) queue: f64,
    /// From the very start.
    pub(crate) drops: u64,
    pub(crate) failed: usize,
}

enum Step {
    Wake,
    /// A packet reaches the queue, and whether it is ECN-capable.
    Enqueue(Frame, bool),
    /// A packet arrives, and whether it is marked.
    Arrive(Frame, bool),
}

struct Node {
    rc: Rc<Heap>,
    host: Endless<Tally>,
    /// The deadline that its timer is set for.
    timer: Option<u64>,
    /// When its own link is free.
    free: u64,
}

impl Node {
    fn new(scenario: &Scenario, algorithm: Choice, address: Address) -> Option<Self> {
        let mut rc = Rc::new(Capacity {
            send_depth: DEPTH,
            send_sges: 1,
            recv_sges: 1,
        })?;
        let defaults = Config::default();
        rc.set_congestion(Config {
            algorithm,
            delay_target: scenario.delay_target.unwrap_or(defaults.delay_target),
            ..defaults
        });
        rc.set_destination(address);
        let path = ConnectionAttrs {
            is_extended: false,
            remote: Qpn::new(2),
            pkey: 0xffff,
            mtu: scenario.mtu,
            features: Features::ALL,
        };
        let responder = ResponderConfig {
            access: RemoteAccess {
                read: true,
                write: true,
                ..RemoteAccess::default()
            },
            min_rnr_timer: 12,
            max_dest_rd_atomic: MAX_RD_ATOMIC,
        };
        let requester = RequesterConfig {
            timeout: scenario.timeout,
            retry_count: 7,
            rnr_retry: 7,
            max_rd_atomic: MAX_RD_ATOMIC,
        };
        rc.init().ok()?;
        rc.ready_to_receive(path, Psn::new(0), responder).ok()?;
        rc.ready_to_send(Psn::new(0), requester).ok()?;
        Some(Self {
            rc,
            host: Endless::default(),
            timer: None,
            free: 0,
        })
    }
}

struct Network<'a> {
    scenario: &'a Scenario,
    marks: bool,
    rng: Rng,
    nodes: Vec<Node>,
    /// By time, and then by order of scheduling.
    agenda: BTreeMap<(u64, u64), (usize, Step)>,
    scheduled: u64,
    /// When the bottleneck will have sent all that is queued.
    free: u64,
    average: f64,
    drops: u64,
    samples: Vec<Sample>,
}

fn airtime(bytes: usize, rate: u64) -> u64 {
    (OVERHEAD + bytes) as u64 * 8 * SECOND / rate
}

impl Network<'_> {
    fn schedule(&mut self, at: u64, node: usize, step: Step) {
        self.scheduled += 1;
        self.agenda.insert((at, self.scheduled), (node, step));
    }

    fn packet_time(&self) -> f64 {
        airtime(BTH + self.scenario.mtu.bytes() as usize, self.scenario.rate) as f64
    }

    fn sample(&mut self, now: u64) -> &mut Sample {
        &mut self.samples[(now * SAMPLES as u64 / self.scenario.duration) as usize]
    }

    fn enqueue(&mut self, now: u64, to: usize, frame: Frame, capable: bool) {
        let scenario = self.scenario;
        let queue = self.free.saturating_sub(now) as f64 / self.packet_time();
        let sample = self.sample(now);
        sample.arrivals += 1;
        sample.queue += (queue - sample.queue) / f64::from(sample.arrivals);
        sample.peak = sample.peak.max(queue);

        self.average += scenario.weight * (queue - self.average);
        let (low, high) = (scenario.marking.start as f64, scenario.marking.end as f64);
        let chance = match self.average < high {
            true => scenario.chance * (self.average - low) / (high - low),
            false => 1.0,
        };
        let marked = self.marks && (self.rng.next() as f64) < chance * u64::MAX as f64;
        if queue >= scenario.capacity as f64 || (marked && !capable) {
            self.drops += 1;
            return;
        }
        self.free =
            self.free.max(now) + airtime(frame.headers.len() + frame.payload, scenario.rate);
        self.schedule(self.free + scenario.delay, to, Step::Arrive(frame, marked));
    }

    fn arrive(&mut self, now: u64, to: usize, frame: Frame, marked: bool) {
        let mut bytes = frame.headers;
        bytes.resize(bytes.len() + frame.payload, 0);
        let packet = Packet::parse(&bytes).expect("the transport sends only valid packets");
        let Node { rc, host, .. } = &mut self.nodes[to];
        rc.receive(host, Instant(now), &packet, marked);

        let scenario = self.scenario;
        let packets =
            std::mem::take(&mut host.bytes.received) as f64 / f64::from(scenario.mtu.bytes());
        let share = packets * self.packet_time() * SAMPLES as f64 / scenario.duration as f64;
        self.sample(now).shares[to / 2] += share;
    }

    fn transmit(&mut self, now: u64, from: usize) {
        let scenario = self.scenario;
        let node = &mut self.nodes[from];
        while node.rc.transmit(&mut node.host, Instant(now)) {}
        let capable = node.rc.is_ecn_capable();
        for frame in std::mem::take(&mut node.host.bytes.outbox) {
            let node = &mut self.nodes[from];
            let bytes = frame.headers.len() + frame.payload;
            node.free = node.free.max(now) + airtime(bytes, scenario.access_rate);
            let (at, step) = match from % 2 {
                0 => (node.free, Step::Enqueue(frame, capable)),
                _ => (node.free + scenario.delay, Step::Arrive(frame, false)),
            };
            self.schedule(at, from ^ 1, step);
        }
        // As in the driver, a timer is only ever moved forward.
        let node = &mut self.nodes[from];
        let deadline = node.rc.deadline().map(|deadline| deadline.0);
        if let Some(at) = deadline.filter(|&at| node.timer.is_none_or(|set| at < set)) {
            node.timer = Some(at);
            let late = self.rng.next() % (scenario.jitter + 1);
            self.schedule(at.max(now) + late, from, Step::Wake);
        }
    }

    /// Runs all that happens before `end`.
    fn run(&mut self, end: u64) {
        while let Some(entry) = self
            .agenda
            .first_entry()
            .filter(|entry| entry.key().0 < end)
        {
            let ((now, _), (node, step)) = entry.remove_entry();
            match step {
                Step::Enqueue(frame, capable) => self.enqueue(now, node, frame, capable),
                Step::Arrive(frame, marked) => {
                    self.arrive(now, node, frame, marked);
                    self.transmit(now, node);
                }
                Step::Wake if self.nodes[node].timer.take_if(|at| *at <= now).is_some() => {
                    self.transmit(now, node);
                }
                Step::Wake => {}
            }
        }
    }

    fn outcome(self) -> Outcome {
        let scenario = self.scenario;
        let steady =
            &self.samples[(2 * scenario.ramp * SAMPLES as u64 / scenario.duration) as usize..];
        let mean =
            |of: &dyn Fn(&Sample) -> f64| steady.iter().map(of).sum::<f64>() / steady.len() as f64;
        let shares: Vec<_> = (0..scenario.senders)
            .map(|n| mean(&|sample| sample.shares[n]))
            .collect();
        let utilisation: f64 = shares.iter().sum();
        let squares: f64 = shares.iter().map(|share| share * share).sum();
        Outcome {
            utilisation,
            fairness: utilisation * utilisation / (shares.len() as f64 * squares),
            queue: mean(&|sample| sample.queue),
            drops: self.drops,
            failed: self
                .nodes
                .iter()
                .filter(|node| node.rc.qp_state() == TransportState::Error)
                .count(),
            samples: self.samples,
        }
    }
}

pub(crate) fn simulate(scenario: &Scenario, algorithm: Choice) -> Outcome {
    let addresses: Vec<_> = (0..2 * scenario.senders)
        .map(|_| Address::default())
        .collect();
    let node = |n: usize| {
        let address = addresses[n / 2 / scenario.per_machine * 2 + n % 2].clone();
        Node::new(scenario, algorithm, address).expect("a QP connects")
    };
    let sample = Sample {
        shares: vec![0.0; scenario.senders],
        ..Sample::default()
    };
    let mut network = Network {
        scenario,
        marks: !matches!(algorithm, Choice::None | Choice::Delay),
        rng: Rng(scenario.seed),
        nodes: (0..2 * scenario.senders).map(node).collect(),
        agenda: BTreeMap::new(),
        scheduled: 0,
        free: 0,
        average: 0.0,
        drops: 0,
        samples: vec![sample; SAMPLES],
    };
    for sender in 0..scenario.senders {
        let start = scenario.ramp * sender as u64 / scenario.senders as u64;
        network.run(start);
        let (node, operation) = match scenario.reads {
            true => (
                2 * sender + 1,
                Operation::Read {
                    from: Remote::default(),
                },
            ),
            false => (
                2 * sender,
                Operation::Write {
                    to: Remote::default(),
                    imm: None,
                },
            ),
        };
        network.nodes[node].host.operation = Some(operation);
        network.transmit(start, node);
    }
    network.run(scenario.duration);
    network.outcome()
}

// SPDX-License-Identifier: GPL-2.0

//! The networks that are simulated. Times are in nanoseconds, and queues in full packets.

use std::ops::Range;

use rrdma_wire::Mtu;

pub(crate) const MICROSECOND: u64 = 1000;
pub(crate) const MILLISECOND: u64 = 1000 * MICROSECOND;
pub(crate) const SECOND: u64 = 1000 * MILLISECOND;

#[derive(Clone)]
pub(crate) struct Scenario {
    pub(crate) title: &'static str,
    /// The name of its plot, if it has one.
    pub(crate) plot: Option<&'static str>,
    pub(crate) seed: u64,
    pub(crate) senders: usize,
    /// How many of them share the state of `dip`.
    pub(crate) per_machine: usize,
    /// Whether the receiver reads, where otherwise the senders write.
    pub(crate) reads: bool,
    pub(crate) mtu: Mtu,
    /// Of the bottleneck, in bits a second.
    pub(crate) rate: u64,
    /// Of each sender's own link.
    pub(crate) access_rate: u64,
    /// One way, with every queue empty.
    pub(crate) delay: u64,
    /// How late a timer can be.
    pub(crate) jitter: u64,
    /// The QPs' ACK timeout, as verbs encode it.
    pub(crate) timeout: u8,
    /// `delay_target` in microseconds, unless it has its default.
    pub(crate) delay_target: Option<u32>,
    pub(crate) capacity: u64,
    /// RED: over these lengths the chance of a mark rises to `chance`, and beyond them it is one.
    /// A packet that cannot be marked is dropped. `none` and `delay` get a plain queue.
    pub(crate) marking: Range<u64>,
    pub(crate) chance: f64,
    /// The weight of each packet's view in the length that RED goes by.
    pub(crate) weight: f64,
    /// The senders start evenly within this time. Figures are taken from twice that on.
    pub(crate) ramp: u64,
    pub(crate) duration: u64,
}

pub(crate) const ROUTER: Scenario = Scenario {
    title: "4 senders write into 20 Mb/s, with a queue of 40 packets",
    plot: Some("incast-4.svg"),
    seed: 1,
    senders: 4,
    per_machine: 1,
    reads: false,
    mtu: Mtu::Bytes1024,
    rate: 20_000_000,
    access_rate: 200_000_000,
    delay: 150 * MICROSECOND,
    jitter: 500 * MICROSECOND,
    timeout: 14,
    delay_target: None,
    capacity: 40,
    marking: 8..24,
    chance: 0.2,
    weight: 0.25,
    ramp: 2 * SECOND,
    duration: 12 * SECOND,
};

pub(crate) const DATA_CENTRE: Scenario = Scenario {
    title: "256 senders write into 100 Gb/s, with a queue of 2,048 packets",
    plot: Some("incast-256.svg"),
    senders: 256,
    mtu: Mtu::Bytes4096,
    rate: 100_000_000_000,
    access_rate: 100_000_000_000,
    delay: 10 * MICROSECOND,
    jitter: 10 * MICROSECOND,
    timeout: 11,
    delay_target: Some(200),
    capacity: 2048,
    marking: 100..1000,
    weight: 1.0,
    ramp: 20 * MILLISECOND,
    duration: 200 * MILLISECOND,
    ..ROUTER
};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ROUTER,
    Scenario {
        title: "The same, but the receiver reads",
        plot: None,
        reads: true,
        ..ROUTER
    },
    DATA_CENTRE,
    Scenario {
        title: "The same, but the senders are 16 QPs on each of 16 machines",
        plot: None,
        per_machine: 16,
        ..DATA_CENTRE
    },
];

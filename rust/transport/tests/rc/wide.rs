// SPDX-License-Identifier: GPL-2.0

//! Windows of thousands of packets.

use rrdma_transport::congestion::Config;
use rrdma_transport::*;
use rrdma_wire::{Feature, Opcode};

use crate::sim::*;

const MESSAGE: usize = 1 << 16;
const MEMORY: usize = 128 * MESSAGE;

/// 2 Gb/s, and 10 ms there and back.
fn long_path(seed: u64) -> Setup {
    let mut setup = Setup {
        seed,
        memory: MEMORY,
        network: Impairments {
            byte_time: 4,
            distance: 5 * MILLISECOND,
            ..Impairments::default()
        },
        congestion: Config::default(),
        ..Setup::default()
    };
    setup.requester.max_rd_atomic = 128;
    setup
}

/// Moves the whole memory `times` over, and returns the share of the link that the payload took.
fn stream(sim: &mut Sim, operation: fn(usize) -> Operation, times: usize) -> f64 {
    let (start, from) = (
        sim.now,
        usize::from(matches!(operation(0), Operation::Read { .. })),
    );
    sim.host(from).memory.rotate_left(1);
    sim.host(0).sent.clear();
    for offset in (0..128 * times).map(|n| n % 128 * MESSAGE) {
        if operation(0) == SEND {
            sim.host(1).post_recv(&[sge(offset, MESSAGE)]);
        }
        sim.host(0).post(operation(offset), &[sge(offset, MESSAGE)]);
    }
    sim.run();
    assert_eq!(
        statuses(&sim.host(0).sent),
        vec![Status::Success; 128 * times]
    );
    assert!(sim.nodes[0].host.memory == sim.nodes[1].host.memory);
    (times * MEMORY) as f64 * sim.links[0].impairments.byte_time as f64 / (sim.now - start) as f64
}

const OPERATIONS: [fn(usize) -> Operation; 3] = [write, read, |_| SEND];

#[test]
fn the_window_fills_a_long_path() {
    for operation in OPERATIONS {
        let mut sim = Sim::agreed(&long_path(1));
        stream(&mut sim, operation, 2);
        let used = stream(&mut sim, operation, 4);
        assert!(used > 0.85, "{used}");
        assert_eq!(sim.host(0).counted(Counter::Probe), 0);
    }
}

#[test]
fn it_follows_a_path_that_becomes_long() {
    let mut setup = long_path(1);
    setup.network.distance = 0;
    let mut sim = Sim::agreed(&setup);
    stream(&mut sim, write, 1);
    sim.links
        .iter_mut()
        .for_each(|link| link.impairments.distance = 5 * MILLISECOND);
    stream(&mut sim, write, 4);
    let used = stream(&mut sim, write, 4);
    assert!(used > 0.85, "{used}");
}

/// Either way the packets would be dropped if more than the base window were in the queue.
#[test]
fn it_stays_narrow_on_a_short_path_and_on_a_slow_one() {
    for (byte_time, distance) in [(4, 0), (400, 5 * MILLISECOND)] {
        let mut setup = long_path(1);
        setup.requester.timeout = 18;
        (setup.network.byte_time, setup.network.distance) = (byte_time, distance);
        setup.network.queue = Some(129);
        let mut sim = Sim::agreed(&setup);
        let used = stream(&mut sim, write, 2);
        assert!(used > 0.95 && sim.links[0].dropped == 0, "{used}");
    }
}

#[test]
fn it_stays_narrow_without_agreement_or_memory() {
    let older = Setup {
        features: Features::NONE
            .with(Feature::SELECTIVE)
            .with(Feature::FEEDBACK),
        ..long_path(1)
    };
    let mut sims = [Sim::new(&older), Sim::agreed(&long_path(1))];
    HAS_MEMORY.set(false);
    for sim in &mut sims {
        let used = stream(sim, write, 1);
        assert!((0.04..0.053).contains(&used), "{used}");
    }
}

#[test]
fn its_memory_is_kept_between_bursts_and_given_up_at_rest() {
    for (pause, is_kept) in [(0, true), (2 * MILLISECOND, false)] {
        let mut sim = Sim::agreed(&long_path(1));
        stream(&mut sim, write, 2);
        sim.host(0).sent.clear();
        (0..128).for_each(|_| _ = sim.host(0).post(write(0), &[sge(0, MESSAGE)]));
        while sim.host(0).sent.len() < 128 {
            sim.run_for(100 * MICROSECOND);
        }
        sim.run_for(pause);
        HAS_MEMORY.set(false);
        let used = stream(&mut sim, write, 1);
        HAS_MEMORY.set(true);
        assert_eq!(used > 0.5, is_kept, "{used}");
    }
}

#[test]
fn a_read_that_finds_no_memory_at_the_responder_is_asked_for_again() {
    let mut sim = Sim::new(&Setup::default());
    HAS_MEMORY.set(false);
    (0..9).for_each(|n| _ = sim.host(0).post(read(8 * n), &[sge(8 * n, 8)]));
    sim.run_for(MILLISECOND);
    assert_eq!(
        (
            sim.host(0).sent.len(),
            sim.host(1).counted(Counter::NoMemory)
        ),
        (8, 1)
    );
    HAS_MEMORY.set(true);
    sim.run();
    assert_eq!(statuses(&sim.host(0).sent), [Status::Success; 9]);
}

#[test]
fn only_what_is_lost_is_sent_again() {
    for (seed, operation) in (1..).zip(OPERATIONS) {
        let mut sim = Sim::agreed(&long_path(seed));
        stream(&mut sim, operation, 2);
        sim.links
            .iter_mut()
            .for_each(|link| (link.impairments.loss, link.offered) = (1, 0));
        sim.capture = Some(Vec::new());
        let used = stream(&mut sim, operation, 3);
        let packets = sim.links.iter().map(|link| link.offered).max().unwrap();
        assert!(packets < 3 * MEMORY / 1024 * 103 / 100, "{packets}");
        assert!(used > 0.4, "{used}");
        assert_eq!(sim.host(0).counted(Counter::Retry), 0);
        assert!(operation(0) == read(0) || !sim.captured(Opcode::RANGE_ACK).is_empty());
    }
}

#[test]
fn data_survives_every_impairment_in_a_wide_window() {
    for (seed, operation) in (1..10).zip(OPERATIONS.into_iter().cycle()) {
        let mut rng = Rng(seed);
        let mut setup = long_path(seed);
        setup.network.batches = rng.pick(&[Batches::None, Batches::Whole]);
        setup.network.byte_time = rng.pick(&[0, 1]);
        setup.requester.max_rd_atomic = rng.pick(&[2, 128]);
        let mut sim = Sim::agreed(&setup);
        stream(&mut sim, operation, 2);
        QUEUE_ROOM.set(rng.pick(&[100, usize::MAX, usize::MAX]));
        HAS_MEMORY.set(seed != 4);
        for link in &mut sim.links {
            let network = &mut link.impairments;
            (network.loss, network.duplication, network.reordering) = (3, 2, 2);
        }
        stream(&mut sim, operation, 1);
        HAS_MEMORY.set(true);
    }
}

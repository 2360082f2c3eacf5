// SPDX-License-Identifier: GPL-2.0

//! Trains and large segments. The random programs of `model` use both as well.

use rrdma_transport::*;
use rrdma_wire::{Feature, Mtu};

use crate::sim::*;

const LEN: usize = 200_001;

fn setup(batches: Batches) -> Setup {
    Setup {
        memory: 1 << 18,
        network: Impairments {
            batches,
            ..Impairments::default()
        },
        ..Setup::default()
    }
}

/// Moves a message of other bytes than the last, and checks them.
fn transfer(sim: &mut Sim, operation: Operation) {
    let from = usize::from(matches!(operation, Operation::Read { .. }));
    sim.host(from).memory.rotate_left(1);
    sim.host(1)
        .post_recv(&[sge(0, 1000), sge(1000, LEN - 1000)]);
    sim.host(0)
        .post(operation, &[sge(0, 70_003), sge(70_003, LEN - 70_003)]);
    sim.run();
    assert_eq!(sim.host(0).sent.pop().unwrap().status, Status::Success);
    assert!(sim.nodes[0].host.memory[..LEN] == sim.nodes[1].host.memory[..LEN]);
}

fn segments(sim: &Sim) -> usize {
    sim.nodes.iter().map(|node| node.host.segments_sent).sum()
}

#[test]
fn a_standard_peer_sees_the_same_packets_whether_or_not_they_are_taken_as_trains() {
    for operation in [write(0), read(0), SEND] {
        let [(single, none), (merged, trains)] = [Batches::None, Batches::Merged].map(|batches| {
            let mut sim = Sim::new(&setup(batches));
            sim.capture = Some(Vec::new());
            transfer(&mut sim, operation);
            (
                sim.capture.unwrap(),
                sim.nodes
                    .iter()
                    .map(|node| node.host.trains_taken)
                    .sum::<usize>(),
            )
        });
        assert!(single == merged);
        assert!(none == 0 && trains != 0);
    }
}

#[test]
fn segments_are_used_once_batches_have_arrived_whole() {
    for mtu in [Mtu::Bytes256, Mtu::Bytes1024, Mtu::Bytes4096] {
        for operation in [
            write(0),
            read(0),
            SEND,
            Operation::Send { imm: Some([1; 4]) },
        ] {
            let mut sim = Sim::agreed(&Setup {
                mtu,
                ..setup(Batches::Whole)
            });
            transfer(&mut sim, operation);
            let before = segments(&sim);
            transfer(&mut sim, operation);
            assert!(segments(&sim) - before >= LEN.div_ceil(63 << 10));
            assert_eq!(sim.host(0).counted(Counter::Probe), 0);
        }
    }
}

#[test]
fn none_is_sent_where_it_could_fail_the_program() {
    let whole = setup(Batches::Whole);
    let mut few_retries = whole;
    few_retries.requester.retry_count = 1;
    let older = Setup {
        features: Features::NONE
            .with(Feature::SELECTIVE)
            .with(Feature::FEEDBACK),
        ..whole
    };
    for mut sim in [
        Sim::agreed(&setup(Batches::Merged)),
        Sim::agreed(&few_retries),
        Sim::new(&older),
    ] {
        for operation in [write(0), read(0), write(0), read(0)] {
            transfer(&mut sim, operation);
        }
        assert_eq!(segments(&sim), 0);
    }
}

#[test]
fn a_path_that_starts_to_lose_them_costs_no_error_and_few_attempts() {
    for operation in [write(0), read(0), SEND] {
        let mut sim = Sim::agreed(&setup(Batches::Whole));
        (0..2).for_each(|_| transfer(&mut sim, operation));
        let before = segments(&sim);
        // The receiver is told nothing of how batches arrive, so it goes on asking for segments.
        sim.links
            .iter_mut()
            .for_each(|link| link.impairments.batches = Batches::None);
        (0..150).for_each(|_| transfer(&mut sim, operation));
        assert!(
            (1..=12).contains(&(segments(&sim) - before)),
            "{}",
            segments(&sim) - before
        );
        assert_eq!(sim.host(0).counted(Counter::Retry), 0);
    }
}

#[test]
fn a_segment_that_runs_past_its_region_changes_nothing() {
    let mut sim = Sim::agreed(&setup(Batches::Whole));
    (0..2).for_each(|_| transfer(&mut sim, write(0)));
    let (before, memory) = (segments(&sim), sim.host(1).memory.clone());
    sim.host(1).registered = 0..9000;
    sim.host(0).post(write(0), &[sge(77, 9001)]);
    sim.run();
    assert_eq!(segments(&sim), before + 1);
    assert_eq!(statuses(&sim.host(0).sent), [Status::RemoteAccess]);
    assert!(sim.host(1).memory == memory);
}

#[test]
fn slices_take_fewer_packets_once_batches_have_arrived_merged() {
    for (mtu, slices) in [
        (Mtu::Bytes256, 138..150),
        (Mtu::Bytes1024, 138..150),
        (Mtu::Bytes4096, 0..1),
    ] {
        for operation in [write(0), read(0), SEND] {
            let mut sim = Sim::agreed(&Setup {
                mtu,
                ..setup(Batches::Merged)
            });
            let from = usize::from(operation == read(0));
            (0..3).for_each(|_| transfer(&mut sim, operation));
            sim.host(from).slices_sent = 0;
            transfer(&mut sim, operation);
            let sent = sim.host(from).slices_sent;
            assert!(slices.contains(&sent), "{sent}");
            assert_eq!(sim.host(0).counted(Counter::Probe), 0);
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Marks, CNPs and pacing. How the algorithms share a link is tested in `examples/incast`.

use rrdma_transport::congestion::{Choice, Config, Values, PARAMETERS};
use rrdma_transport::*;
use rrdma_wire::{Opcode, Packet, Reth};

use crate::sim::*;

fn with(algorithm: Choice, ecn: bool) -> Setup {
    Setup {
        memory: 1 << 20,
        congestion: Config {
            algorithm,
            ecn,
            ..Config::default()
        },
        ..Setup::default()
    }
}

#[test]
fn packets_are_ecn_capable_only_if_a_mark_would_slow_them() {
    for algorithm in Choice::ALL {
        let heeds = !matches!(algorithm, Choice::None | Choice::Delay);
        assert!(!Node::new(&with(algorithm, false)).rc.is_ecn_capable());
        assert_eq!(Node::new(&with(algorithm, true)).rc.is_ecn_capable(), heeds);
        let sim = Sim::agreed(&with(algorithm, false));
        assert!(sim
            .nodes
            .iter()
            .all(|node| node.rc.is_ecn_capable() == heeds));
    }
}

#[test]
fn a_standard_peer_gets_one_cnp_in_an_interval_and_no_echo() {
    let setup = Setup::default();
    let mut node = Node::new(&setup);
    let mut notified = Vec::new();
    for (index, microseconds) in (0..).zip([0, 20, 49, 50, 60, 500]) {
        let now = microseconds * MICROSECOND;
        let mut headers = setup.headers(Opcode::WRITE_ONLY, index);
        node.receive_marked(now, headers.reth(Reth::default()).as_bytes(), true);
        for bytes in node.transmit(now) {
            let bth = Packet::parse(&bytes).unwrap().bth;
            assert_eq!(bth.becn, bth.opcode == Opcode::NOTIFICATION);
            notified.extend(bth.becn.then_some(microseconds));
        }
    }
    assert_eq!(notified, [0, 50, 500]);
}

/// Returns how long a megabyte takes, if every packet that can be marked is.
fn time_with_marks(mut sim: Sim, operation: Operation) -> u64 {
    for link in &mut sim.links {
        link.impairments = Impairments {
            marking: 100,
            byte_time: 1,
            ..Impairments::default()
        };
    }
    let start = sim.now;
    sim.host(0).post(operation, &[sge(0, 1 << 20)]);
    sim.run();
    assert_eq!(statuses(&sim.host(0).sent), [Status::Success]);
    assert!(sim.nodes[0].host.memory == sim.nodes[1].host.memory);
    sim.now - start
}

#[test]
fn marks_slow_writes_and_reads_whether_feedback_was_negotiated_or_assumed() {
    for operation in [write(0), read(0)] {
        let free = time_with_marks(Sim::new(&with(Choice::Ldcp, false)), operation);
        for algorithm in [Choice::Dcqcn, Choice::Dip, Choice::Ldcp] {
            for sim in [
                Sim::new(&with(algorithm, true)),
                Sim::agreed(&with(algorithm, false)),
            ] {
                let slowed = time_with_marks(sim, operation);
                assert!(
                    slowed > 10 * free,
                    "{algorithm:?} {operation:?}: {slowed} against {free}"
                );
            }
        }
    }
}

#[test]
fn a_change_of_algorithm_frees_a_qp_that_is_being_paced() {
    let mut sim = Sim::agreed(&with(Choice::Dcqcn, false));
    sim.links[0].impairments.marking = 100;
    sim.host(0).post(write(0), &[sge(0, 1 << 20)]);
    assert!(!sim.run_for(100 * MILLISECOND));
    sim.nodes[0]
        .rc
        .set_congestion(with(Choice::None, false).congestion);
    assert!(sim.run_for(10 * MILLISECOND));
    assert_eq!(statuses(&sim.host(0).sent), [Status::Success]);
}

#[test]
fn delay_fills_a_path_that_is_longer_than_its_target() {
    for delay_target in [10, 70] {
        let mut setup = with(Choice::Delay, false);
        setup.congestion.delay_target = delay_target;
        let mut sim = Sim::agreed(&setup);
        for _ in 0..20 {
            sim.host(0).post(write(0), &[sge(0, 1 << 20)]);
        }
        // At a packet for each round trip it would take two seconds.
        assert!(sim.run_for(100 * MILLISECOND), "{delay_target}");
    }
}

#[test]
fn every_setting_at_its_limits_still_moves_data() {
    for seed in 0..100 {
        let mut rng = Rng(seed);
        let mut extreme = |values: Values| match values {
            Values::Switch => 1,
            Values::Names(names) => rng.below(names.len()) as u32,
            Values::Range { min, max, .. } => rng.pick(&[min, max]),
        };
        let values: Vec<_> = PARAMETERS
            .iter()
            .map(|parameter| extreme(parameter.values))
            .collect();
        let mut sim = Sim::agreed(&Setup {
            seed,
            congestion: Config::from_values(&values),
            network: Impairments {
                loss: 2,
                marking: 50,
                ..Impairments::default()
            },
            ..Setup::default()
        });
        sim.host(0).post(write(0), &[sge(0, 1 << 15)]);
        sim.host(0).post(read(1 << 15), &[sge(1 << 15, 1 << 15)]);
        sim.run();
        assert_eq!(
            statuses(&sim.host(0).sent),
            [Status::Success; 2],
            "{values:?}"
        );
        assert!(sim.nodes[0].host.memory == sim.nodes[1].host.memory);
    }
}

#[test]
fn negotiating_holds_the_window_back_only_behind_a_bottleneck() {
    let sent = |features, byte_time| {
        let mut setup = with(Choice::Ldcp, false);
        (setup.features, setup.network.byte_time) = (features, byte_time);
        let mut sim = Sim::new(&setup);
        sim.host(0).post(write(0), &[sge(0, 1 << 20)]);
        // Three round trips and a bit.
        sim.run_for(350 * MICROSECOND);
        sim.links[0].offered
    };
    assert_eq!(sent(Features::ALL, 0), sent(Features::NONE, 0));
    assert!(2 * sent(Features::ALL, 1) < sent(Features::NONE, 1));
}

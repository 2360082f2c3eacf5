// SPDX-License-Identifier: GPL-2.0

//! Streams of unsignaled sends ask for few ACKs, and nobody is the worse for it.

use rrdma_transport::*;
use rrdma_wire::Opcode;

use crate::sim::*;

/// Posts unsignaled WRITEs, each after the last could have been acknowledged.
fn stream(sim: &mut Sim, messages: usize) {
    for n in 0..messages {
        sim.host(0).post(write(8 * n), &[sge(8 * n, 8)]).signaled = false;
        sim.run_for(500 * MICROSECOND);
    }
}

fn both_kinds_of_peer() -> [Sim; 2] {
    let setup = Setup::default();
    [Sim::new(&setup), Sim::agreed(&setup)].map(|mut sim| {
        sim.capture = Some(Vec::new());
        sim
    })
}

fn unretired(sim: &mut Sim) -> u64 {
    sim.host(0).posted() - sim.host(0).retired
}

#[test]
fn a_stream_that_ends_signaled_needs_no_ack_probe() {
    for mut sim in both_kinds_of_peer() {
        stream(&mut sim, 300);
        sim.host(0).post(write(0), &[]);
        sim.run_for(MILLISECOND);
        assert_eq!(statuses(&sim.host(0).sent), [Status::Success]);
        sim.run();
        assert!(sim.captured(Opcode::ACKNOWLEDGE).len() < 25);
        assert_eq!(sim.host(1).counted(Counter::DuplicateRequest), 0);
    }
}

#[test]
fn one_that_stops_is_retired_even_if_its_key_has_gone() {
    for mut sim in both_kinds_of_peer() {
        stream(&mut sim, 20);
        assert_ne!(unretired(&mut sim), 0);
        sim.host(0).registered = 0..0;
        assert!(sim.run_for(10 * MILLISECOND));
        assert_eq!((unretired(&mut sim), sim.host(0).sent.len()), (0, 0));
        assert_eq!(sim.host(0).counted(Counter::Probe), 1);
    }
}

#[test]
fn a_lost_tail_or_ack_probe_is_recovered() {
    for loses_ack_probe in [false, true] {
        for mut sim in both_kinds_of_peer() {
            stream(&mut sim, 20);
            let mut is_first = true;
            sim.sieve = Box::new(move |packet| {
                packet.payload.is_empty() == loses_ack_probe && std::mem::take(&mut is_first)
            });
            sim.host(0).post(write(160), &[sge(160, 8)]).signaled = false;
            sim.run();
            assert_eq!((unretired(&mut sim), sim.host(0).sent.len()), (0, 0));
            assert_eq!(sim.nodes[0].host.word(160), sim.nodes[1].host.word(160));
        }
    }
}

#[test]
fn what_waits_for_a_stream_waits_only_a_round_trip() {
    for mut sim in both_kinds_of_peer() {
        stream(&mut sim, 20);
        sim.nodes[0].rc.drain(true).unwrap();
        sim.run_for(MILLISECOND);
        assert_eq!(sim.host(0).events, [Event::SendQueueDrained]);

        sim.nodes[0].rc.resume().unwrap();
        stream(&mut sim, 20);
        sim.host(0).post(write(0), &[sge(1 << 20, 8)]);
        sim.run_for(MILLISECOND);
        assert_eq!(statuses(&sim.host(0).sent), [Status::LocalProtection]);
    }
}

#[test]
fn short_queues_and_conversations_leave_nothing_unasked() {
    let mut sim = Sim::new(&Setup {
        depth: 4,
        ..Setup::default()
    });
    stream(&mut sim, 20);
    assert_eq!(unretired(&mut sim), 0);

    let mut sim = Sim::new(&Setup::default());
    for _ in 0..20 {
        sim.host(1).post(write(0), &[]);
        stream(&mut sim, 1);
    }
    assert_eq!(unretired(&mut sim), 0);
}

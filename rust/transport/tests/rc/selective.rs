// SPDX-License-Identifier: GPL-2.0

//! Selective retransmission.

use rrdma_transport::*;
use rrdma_wire::{Kind, Opcode, Psn, Sack};

use crate::sim::*;

const MTU: usize = 1024;

/// Loses the first packet with a payload for each of some PSNs, which count from the next.
fn lose(sim: &mut Sim, offsets: &[u32]) {
    let next = sim.nodes[0].rc.send_psn().unwrap();
    let mut psns: Vec<Psn> = offsets.iter().map(|&offset| next.plus(offset)).collect();
    sim.sieve = Box::new(move |packet| {
        let at = psns
            .iter()
            .position(|&psn| psn == packet.bth.psn && !packet.payload.is_empty());
        at.map(|at| psns.remove(at)).is_some()
    });
    sim.capture = Some(Vec::new());
}

fn data_packets(sim: &Sim) -> usize {
    let packets = sim.capture.iter().flatten();
    packets.filter(|bytes| bytes.len() > MTU).count()
}

/// Posts messages of `packets` packets, which between them fill the first bytes of memory.
fn post(sim: &mut Sim, kind: Kind, messages: usize, packets: usize) {
    let len = packets * MTU;
    for at in (0..messages).map(|n| n * len) {
        let operation = match kind {
            Kind::Read => read(at),
            Kind::Write => write(at),
            _ => {
                sim.host(1).post_recv(&[sge(at, 2 * len)]);
                SEND
            }
        };
        sim.host(0).post(operation, &[sge(at, len)]);
    }
}

/// Returns which of the first packets' worths of memory are the same at both ends.
fn placed(sim: &Sim, packets: usize) -> Vec<usize> {
    let chunk = |node: usize, n: usize| &sim.nodes[node].host.memory[n * MTU..][..MTU];
    (0..packets)
        .filter(|&n| chunk(0, n) == chunk(1, n))
        .collect()
}

#[test]
fn only_what_was_lost_is_sent_again_and_no_timeout_passes() {
    let losses: [&[u32]; 6] = [&[0], &[3, 4, 17], &[9, 10], &[5, 5], &[29], &[28, 29, 29]];
    for kind in [Kind::Write, Kind::Send, Kind::Read] {
        for lost in losses {
            let mut sim = Sim::agreed(&Setup::default());
            let start = sim.now;
            lose(&mut sim, lost);
            post(&mut sim, kind, 3, 10);
            sim.run();
            assert_eq!(statuses(&sim.host(0).sent), [Status::Success; 3]);
            assert_eq!(placed(&sim, 30).len(), 30);
            assert_eq!(data_packets(&sim), 30 + lost.len(), "{kind:?} {lost:?}");
            assert_eq!(sim.host(0).counted(Counter::Retry), 0);
            assert!(sim.now - start < (4096 << 14) / 2, "{kind:?} {lost:?}");
        }
    }
}

#[test]
fn only_the_middle_of_the_oldest_message_is_placed_out_of_order() {
    let cases: [(Kind, &[u32], &[usize]); 8] = [
        (Kind::Write, &[1], &[0, 2, 3, 4]),
        (Kind::Write, &[1, 2], &[0, 3, 4]),
        (Kind::Write, &[0], &[]),
        (Kind::Send, &[1, 3], &[0, 2, 4]),
        // Those two might have been the end of one SEND and the start of the next, as these are.
        (Kind::Send, &[1, 2], &[0]),
        (Kind::Send, &[5, 6], &[0, 1, 2, 3, 4]),
        (Kind::Read, &[1], &[0, 2, 3, 4]),
        (Kind::Read, &[5], &[0, 1, 2, 3, 4]),
    ];
    for (kind, lost, out_of_order) in cases {
        let mut sim = Sim::agreed(&Setup::default());
        let beyond = sim.host(1).memory[12 * MTU..].to_vec();
        lose(&mut sim, lost);
        post(&mut sim, kind, 2, 6);
        // The packets have arrived, and no retransmission has.
        sim.run_for(120 * MICROSECOND);
        assert_eq!(placed(&sim, 12), out_of_order, "{kind:?} {lost:?}");
        assert_eq!((sim.host(0).sent.len(), sim.host(1).received.len()), (0, 0));
        sim.run();
        assert_eq!(placed(&sim, 12).len(), 12);
        assert!(sim.host(1).memory[12 * MTU..] == beyond);
    }
}

#[test]
fn goodput_holds_up_under_loss_and_reordering() {
    const MESSAGES: usize = 100;
    for kind in [Kind::Write, Kind::Send, Kind::Read] {
        let time = |loss, reordering| {
            let mut sim = Sim::agreed(&Setup {
                memory: (MESSAGES + 1) << 16,
                ..Setup::default()
            });
            for link in &mut sim.links {
                link.impairments = Impairments {
                    loss,
                    reordering,
                    byte_time: 8,
                    ..Impairments::default()
                };
            }
            let start = sim.now;
            post(&mut sim, kind, MESSAGES, 64);
            sim.run();
            assert_eq!(statuses(&sim.host(0).sent), [Status::Success; MESSAGES]);
            assert_eq!(placed(&sim, 64 * MESSAGES).len(), 64 * MESSAGES);
            (sim.now - start) as f64
        };
        let shares = [time(1, 0), time(5, 0), time(0, 5)].map(|slow| time(0, 0) / slow);
        assert!(
            shares[0] > 0.8 && shares[1] > 0.4 && shares[2] > 0.8,
            "{kind:?}: {shares:?}"
        );
    }
}

#[test]
fn an_out_of_order_send_with_no_receive_waits_for_one() {
    let mut sim = Sim::agreed(&Setup::default());
    lose(&mut sim, &[0]);
    post(&mut sim, Kind::Send, 3, 2);
    let later = sim.host(1).receives.split_off(1);
    sim.run_for(10 * MILLISECOND);
    assert_eq!(sim.host(1).received.len(), 1);
    assert_ne!(sim.host(0).counted(Counter::RnrNakReceived), 0);
    sim.host(1).receives = later;
    sim.run();
    assert_eq!(statuses(&sim.host(0).sent), [Status::Success; 3]);
    assert_eq!(placed(&sim, 6).len(), 6);
}

#[test]
fn a_key_that_is_revoked_before_the_retransmission_fails_its_own_send() {
    let mut sim = Sim::agreed(&Setup::default());
    lose(&mut sim, &[3]);
    post(&mut sim, Kind::Write, 3, 2);
    sim.run_for(MICROSECOND);
    sim.host(0).registered = 0..2 * MTU;
    sim.run();
    assert_eq!(
        statuses(&sim.host(0).sent),
        [Status::Success, Status::LocalProtection, Status::Flushed]
    );
}

#[test]
fn probes_end_and_the_timeout_still_decides() {
    for (timeout, expected) in [(14, &[Status::RetryExceeded][..]), (0, &[])] {
        let mut setup = Setup::default();
        setup.requester.timeout = timeout;
        let mut sim = Sim::agreed(&setup);
        sim.sieve = Box::new(|_| true);
        post(&mut sim, Kind::Write, 1, 2);
        sim.run();
        assert_eq!(statuses(&sim.host(0).sent), expected);
        assert!((1..=6).contains(&sim.host(0).counted(Counter::Probe)));
    }
}

#[test]
fn probes_stop_once_a_longer_round_trip_has_been_waited_for() {
    for kind in [Kind::Write, Kind::Read] {
        let mut sim = Sim::agreed(&Setup::default());
        lose(&mut sim, &[0]);
        post(&mut sim, kind, 1, 2);
        sim.run();
        for link in &mut sim.links {
            link.impairments.byte_time = 2 * MICROSECOND;
        }
        let probes_after_more = |sim: &mut Sim| {
            for _ in 0..20 {
                post(sim, kind, 1, 1);
                sim.run();
            }
            sim.host(0).counted(Counter::Probe)
        };
        let first = probes_after_more(&mut sim);
        assert!((1..=6).contains(&first), "{kind:?}: {first}");
        assert_eq!(probes_after_more(&mut sim), first, "{kind:?}");
        assert_eq!(statuses(&sim.host(0).sent), [Status::Success; 41]);
    }
}

#[test]
fn a_selective_ack_that_was_not_offered_is_dropped() {
    let setup = Setup::default();
    let mut node = Node::new(&setup);
    node.host.post(write(0), &[]);
    node.transmit(0);
    let sack = Sack {
        duplicates: 0,
        out_of_order: 0,
    };
    node.inject(setup.headers(Opcode::SELECTIVE_ACK, 1).sack(sack), &[]);
    assert_eq!(
        (
            node.host.sent.len(),
            node.host.counted(Counter::BadResponse)
        ),
        (0, 1)
    );
}

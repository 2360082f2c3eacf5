// SPDX-License-Identifier: GPL-2.0

//! The ACK timeout and the retry count.

use rrdma_transport::*;
use rrdma_wire::Packet;

use crate::sim::*;

#[test]
fn a_short_timeout_outlasts_a_round_trip_of_4_ms() {
    for timeout in 1..=11 {
        let mut setup = Setup::default();
        (setup.requester.timeout, setup.requester.retry_count) = (timeout, 0);
        let (mut requester, mut responder) = (Node::new(&setup), Node::new(&setup));
        requester.host.post(write(0), &[sge(0, 8)]);
        responder.receive(2 * MILLISECOND, &requester.transmit(0)[0]);
        assert_eq!(requester.rc.deadline(), Some(Instant(4096 << 11)));
        assert!(requester.transmit(4 * MILLISECOND).is_empty());
        requester.receive(4 * MILLISECOND, &responder.transmit(2 * MILLISECOND)[0]);
        assert_eq!(statuses(&requester.host.sent), [Status::Success]);
    }
}

/// Returns how many times each PSN of one request leaves toward a peer that does not answer.
fn copies(mut sim: Sim, setup: &Setup, operation: Operation, len: usize) -> Vec<usize> {
    let (start, first) = (sim.now, sim.nodes[0].rc.send_psn().unwrap());
    sim.capture = Some(Vec::new());
    sim.sieve = Box::new(|_| true);
    sim.host(0).post(operation, &[sge(0, len)]);
    sim.run();
    assert_eq!(statuses(&sim.host(0).sent), [Status::RetryExceeded]);
    let tries = u64::from(setup.requester.retry_count) + 1;
    assert_eq!(sim.now - start, tries * (4096 << setup.requester.timeout));

    let mut copies = Vec::new();
    for bytes in sim.capture.unwrap() {
        let index = Packet::parse(&bytes).unwrap().bth.psn.since(first) as usize;
        copies.resize(copies.len().max(index + 1), 0);
        copies[index] += 1;
    }
    copies
}

fn silent_peer(features: Features, connect: fn(&Setup) -> Sim) {
    for retry_count in 0..=7 {
        let mut setup = Setup {
            features,
            ..Setup::default()
        };
        setup.requester.retry_count = retry_count;
        let tries = usize::from(retry_count) + 1;
        for (operation, len) in [(SEND, 8), (increment(0), 8), (read(0), 8), (read(0), 4096)] {
            assert_eq!(copies(connect(&setup), &setup, operation, len), [tries]);
        }
        // A timeout closes the window, so only the oldest packet goes again.
        let packets = copies(connect(&setup), &setup, write(0), 4096);
        assert_eq!((packets[0], packets.iter().max()), (tries, Some(&tries)));
    }
}

#[test]
fn a_silent_peer_is_sent_retry_cnt_retransmissions() {
    silent_peer(Features::NONE, Sim::new);
}

#[test]
fn so_is_one_that_never_answered_a_qp_that_negotiates() {
    silent_peer(Features::ALL, Sim::new);
}

#[test]
fn so_is_one_that_fell_silent_after_agreeing_to_probes() {
    silent_peer(Features::ALL, Sim::agreed);
}

#[test]
fn probes_do_not_shorten_the_outage_that_a_connection_survives() {
    for retry_count in 1..=7 {
        let mut setup = Setup::default();
        setup.requester.retry_count = retry_count;
        let mut sim = Sim::agreed(&setup);
        sim.links[0].impairments.loss = 100;
        sim.host(0).post(write(0), &[sge(0, 8)]);
        sim.run_for(u64::from(retry_count) * (4096 << setup.requester.timeout) - 1);
        sim.links[0].impairments.loss = 0;
        sim.run();
        assert_eq!(statuses(&sim.host(0).sent), [Status::Success]);
    }
}

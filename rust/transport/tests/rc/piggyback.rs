// SPDX-License-Identifier: GPL-2.0

//! ACKs that travel in requests.

use rrdma_transport::*;
use rrdma_wire::Opcode;

use crate::sim::*;

/// Has a node send a message, and lets that arrive.
fn say(sim: &mut Sim, node: usize) {
    sim.host(node ^ 1).post_recv(&[sge(0, 64)]);
    sim.host(node).post(SEND, &[sge(64, 61)]);
    sim.run_for(60 * MICROSECOND);
    assert!(sim.nodes[node].host.memory[64..][..61] == sim.nodes[node ^ 1].host.memory[..61]);
    assert_eq!(sim.host(node ^ 1).received.pop().unwrap().len, 61);
}

fn converse(sim: &mut Sim, messages: usize) {
    (0..messages).for_each(|n| say(sim, n % 2));
}

/// Returns a pair whose node 1 is holding an ACK back.
fn holding() -> Sim {
    let mut sim = Sim::agreed(&Setup::default());
    converse(&mut sim, 81);
    assert_eq!(sim.host(0).sent.len(), 40);
    sim.run_for(500 * MICROSECOND);
    assert_eq!(sim.host(0).sent.len(), 40);
    sim
}

#[test]
fn a_conversation_needs_no_separate_acks() {
    let mut sim = Sim::agreed(&Setup::default());
    converse(&mut sim, 80);
    sim.capture = Some(Vec::new());
    converse(&mut sim, 200);
    assert_eq!(sim.captured(Opcode::ACKNOWLEDGE), []);
    sim.run();
    assert_eq!(
        [0, 1].map(|node| statuses(&sim.host(node).sent)),
        [[Status::Success; 140]; 2]
    );
}

#[test]
fn a_standard_peer_gets_each_ack_at_once() {
    let mut sim = Sim::new(&Setup::default());
    sim.capture = Some(Vec::new());
    converse(&mut sim, 50);
    assert_eq!(sim.captured(Opcode::ACKNOWLEDGE).len(), 50);
}

#[test]
fn a_send_completes_within_a_millisecond_when_no_answer_comes() {
    let mut sim = holding();
    sim.run_for(560 * MICROSECOND);
    assert_eq!(sim.host(0).sent.len(), 41);
    assert_eq!(sim.host(0).counted(Counter::Probe), 0);
    say(&mut sim, 0);
    sim.run_for(60 * MICROSECOND);
    assert_eq!(sim.host(0).sent.len(), 42);
}

#[test]
fn an_ack_can_be_released_before_the_qp_goes() {
    let mut sim = holding();
    assert!(sim.nodes[1].rc.release_ack());
    sim.run_for(0);
    sim.nodes[1].rc.reset();
    sim.run();
    assert_eq!(statuses(&sim.host(0).sent), [Status::Success; 41]);
}

#[test]
fn a_program_that_often_does_not_answer_is_seldom_made_to_wait() {
    let mut sim = Sim::agreed(&Setup::default());
    let mut waits = 0;
    for _ in 0..200 {
        converse(&mut sim, 21);
        let completed = sim.host(0).sent.len();
        sim.run_for(60 * MICROSECOND);
        waits += usize::from(sim.host(0).sent.len() == completed);
        sim.run();
    }
    assert!((1..=10).contains(&waits), "{waits}");
}

#[test]
fn an_unsignaled_send_leaves_the_asking_to_the_one_behind_it() {
    let mut sim = Sim::agreed(&Setup::default());
    sim.capture = Some(Vec::new());
    sim.host(0).post(write(0), &[sge(0, 8)]).signaled = false;
    sim.host(0).post(write(8), &[sge(8, 8)]);
    sim.run();
    let asks = sim
        .captured(Opcode::WRITE_ONLY)
        .into_iter()
        .map(|packet| packet.bth.ack_request);
    assert_eq!(asks.collect::<Vec<_>>(), [false, true]);
    assert_eq!(sim.host(0).retired, 8);
}

#[test]
fn one_ack_serves_a_backlog_of_commands() {
    let mut sim = Sim::agreed(&Setup::default());
    converse(&mut sim, 80);
    sim.capture = Some(Vec::new());
    for node in [0, 1, 0, 1] {
        (0..6).for_each(|_| say(&mut sim, node));
    }
    assert_eq!(sim.captured(Opcode::ACKNOWLEDGE), []);
}

#[test]
fn a_stream_is_not_held_up_by_a_trickle_the_other_way() {
    let mut sim = Sim::agreed(&Setup::default());
    sim.capture = Some(Vec::new());
    for n in 0..400 {
        say(&mut sim, usize::from(n % 4 == 3));
    }
    let acks = sim.captured(Opcode::ACKNOWLEDGE).len();
    assert!(acks >= 300, "{acks}");
}

// SPDX-License-Identifier: GPL-2.0

//! The QP state machine: transitions, draining, flushing and reset.

use rrdma_transport::*;
use rrdma_wire::Opcode;

use crate::sim::*;

#[test]
fn each_state_takes_only_what_it_should() {
    let setup = Setup::default();
    let send = setup.headers(Opcode::SEND_ONLY, 0);
    let mut node = Node::in_reset(&setup);
    node.host.post_recv(&[]);
    node.host.post(SEND, &[]);
    assert_eq!(
        node.rc
            .ready_to_receive(setup.path(), setup.psn, setup.responder),
        Err(InvalidTransition)
    );
    node.inject(&send, &[]);

    node.rc.init().unwrap();
    assert_eq!(
        node.rc.ready_to_send(setup.psn, setup.requester),
        Err(InvalidTransition)
    );
    node.inject(&send, &[]);
    assert_eq!(
        (
            node.transmit(0).len(),
            node.host.counted(Counter::DroppedInState)
        ),
        (0, 2)
    );

    node.rc
        .ready_to_receive(setup.path(), setup.psn, setup.responder)
        .unwrap();
    assert_eq!(
        [node.rc.init(), node.rc.drain(true), node.rc.resume()],
        [Err(InvalidTransition); 3]
    );
    node.inject(&send, &[]);
    node.inject(&send, &[]);
    assert_eq!(node.host.events, [Event::Established]);
    assert_eq!((node.transmit(0).len(), node.host.sends.len()), (1, 1));
    assert_eq!(
        (node.rc.receive_psn(), node.rc.send_psn()),
        (Some(setup.psn.next()), None)
    );

    node.rc.ready_to_send(setup.psn, setup.requester).unwrap();
    assert_eq!(
        (node.transmit(0).len(), node.rc.send_psn()),
        (1, Some(setup.psn.next()))
    );
}

#[test]
fn draining_finishes_what_has_started() {
    let mut sim = Sim::new(&Setup {
        memory: 1 << 18,
        ..Setup::default()
    });
    sim.host(0).post(write(0), &[sge(0, 1 << 18)]);
    sim.host(0).post(read(0), &[sge(0, 1 << 18)]);
    sim.host(0).post(write(0), &[]).fence = true;
    for (done, notify) in [(1, true), (2, false)] {
        sim.run_for(MICROSECOND);
        sim.nodes[0].rc.drain(notify).unwrap();
        sim.run_for(MICROSECOND);
        assert_eq!(sim.nodes[0].rc.qp_state(), TransportState::Draining);
        sim.run();
        assert_eq!(
            (sim.nodes[0].rc.qp_state(), sim.host(0).sent.len()),
            (TransportState::Drained, done)
        );
        sim.nodes[0].rc.resume().unwrap();
    }
    sim.run();
    assert_eq!(statuses(&sim.host(0).sent), [Status::Success; 3]);
    assert_eq!(sim.host(0).events, [Event::SendQueueDrained]);
}

#[test]
fn the_error_state_flushes_old_and_new_work_in_bounded_steps() {
    let setup = Setup::default();
    let mut node = Node::new(&setup);
    let post = |node: &mut Node| {
        for _ in 0..500 {
            node.host.post(SEND, &[]).signaled = false;
            node.host.post_recv(&[sge(0, 4096)]);
        }
    };
    post(&mut node);
    node.transmit(0);
    node.inject(&setup.headers(Opcode::SEND_FIRST, 0), &[0; 1024]);
    node.rc.fail();
    assert_eq!(node.rc.deadline(), None);
    for total in [500, 1000] {
        assert!(node.rc.transmit(&mut node.host, Instant(0)));
        assert!(!node.rc.transmit(&mut node.host, Instant(0)));
        assert_eq!(statuses(&node.host.sent), vec![Status::Flushed; total]);
        assert_eq!(statuses(&node.host.received), vec![Status::Flushed; total]);
        post(&mut node);
    }
    assert!(node.host.outbox.is_empty());
}

#[test]
fn either_queue_alone_keeps_the_flush_going() {
    for (sends, receives) in [(500, 0), (0, 500)] {
        let mut node = Node::new(&Setup::default());
        for _ in 0..sends {
            node.host.post(SEND, &[]);
        }
        for _ in 0..receives {
            node.host.post_recv(&[]);
        }
        node.rc.fail();
        while node.rc.transmit(&mut node.host, Instant(0)) {}
        assert_eq!(
            (node.host.sent.len(), node.host.received.len()),
            (sends, receives)
        );
    }
}

#[test]
fn a_reset_qp_starts_afresh() {
    let setup = Setup::default();
    let mut sim = Sim::new(&setup);
    sim.host(1).post_recv(&[sge(0, 8000)]);
    sim.host(1).post(read(0), &[sge(0, 8000)]);
    sim.host(0).post(SEND, &[sge(0, 8000)]);
    sim.host(0).budget = 1;
    sim.run_for(100 * MICROSECOND);
    for node in &mut sim.nodes {
        node.rc.reset();
        node.host.forget_work();
    }
    sim.run();

    sim.nodes.iter_mut().for_each(|node| node.connect(&setup));
    sim.host(1).post_recv(&[sge(0, 8)]);
    sim.host(0).post(SEND, &[sge(0, 8)]);
    sim.run();
    assert_eq!(statuses(&sim.host(0).sent), [Status::Success]);
    assert_eq!(
        sim.host(1)
            .received
            .iter()
            .map(|c| (c.id, c.len))
            .collect::<Vec<_>>(),
        [(1, 8)]
    );
    assert_eq!(
        (
            sim.host(1).sent.len(),
            sim.host(1).counted(Counter::StaleResponse)
        ),
        (0, 0)
    );
}

// SPDX-License-Identifier: GPL-2.0

//! Agreeing on features, and that a program cannot tell.

use rrdma_transport::*;
use rrdma_wire::{Bth, Feature, FeatureOffer, Headers, Opcode, Packet, Reth};

use crate::sim::*;

fn negotiating() -> Setup {
    Setup {
        features: Features::ALL,
        ..Setup::default()
    }
}

/// Returns a pair whose second node is set up in another way.
fn unequal(first: &Setup, second: &Setup) -> Sim {
    let mut sim = Sim::new(first);
    sim.nodes[1] = Node::new(second);
    sim.capture = Some(Vec::new());
    sim
}

fn agreed(sim: &Sim) -> [Features; 2] {
    [0, 1].map(|node| sim.nodes[node].rc.agreed())
}

#[test]
fn one_exchange_serves_a_peer_that_only_receives_and_allows_no_atomics() {
    let mut setup = negotiating();
    setup.depth = 1;
    setup.requester.max_rd_atomic = 0;
    setup.responder.max_dest_rd_atomic = 0;
    setup.responder.access.atomic = false;
    let mut sim = unequal(&setup, &setup);
    let rc = &mut sim.nodes[1].rc;
    rc.reset();
    rc.init().unwrap();
    rc.ready_to_receive(setup.path(), setup.psn, setup.responder)
        .unwrap();
    sim.chat(0);
    assert_eq!(agreed(&sim), [Features::ALL; 2]);
    assert_eq!(
        (statuses(&sim.nodes[0].host.sent), sim.host(0).retired),
        (vec![Status::Success; 6], 6)
    );

    sim.nodes[1]
        .rc
        .ready_to_send(setup.psn, setup.requester)
        .unwrap();
    sim.chat(1);
    let offers = sim.captured(Opcode::COMPARE_SWAP);
    let operands = offers.iter().map(|packet| packet.atomic().unwrap());
    let fields: Vec<_> = operands
        .map(|eth| (eth.addr, eth.swap_add, eth.compare))
        .collect();
    assert_eq!(
        fields,
        OFFERS.map(|word| (u64::MAX, 0x7272_646d_6146_4e31, word))
    );
    let answers = sim.captured(Opcode::ATOMIC_ACKNOWLEDGE);
    assert!(answers
        .iter()
        .map(|packet| packet.original())
        .eq(OFFERS.map(Some)));
}

#[test]
fn an_offer_is_not_counted_as_a_send() {
    let mut sim = Sim::agreed(&negotiating());
    sim.host(1).post_recv(&[]);
    sim.host(0).post(SEND, &[]);
    sim.run();
    assert_eq!(sim.host(0).counted(Counter::OfferSent), OFFERS.len());
    assert_eq!(sim.host(0).counted(Counter::SendSent), 1);
    assert_eq!(sim.host(1).counted(Counter::SendReceived), 1);
}

#[test]
fn a_standard_peer_gets_no_offer() {
    let mut sim = unequal(&negotiating(), &Setup::default());
    sim.chat(0);
    sim.chat(1);
    assert_eq!(agreed(&sim), [Features::NONE; 2]);
    assert_eq!(sim.captured(Opcode::COMPARE_SWAP), []);
    assert!(!sim.nodes[0].rc.is_ecn_capable());
}

#[test]
fn a_peer_is_known_within_the_first_long_message() {
    // Several windows, each of which gets an ACK at least.
    let setup = |features| Setup {
        features,
        memory: 1 << 20,
        ..Setup::default()
    };
    for (peer, known) in [(Features::ALL, true), (Features::NONE, false)] {
        let mut sim = unequal(&setup(Features::ALL), &setup(peer));
        assert!(!sim.nodes[0].rc.peer_is_rrdma());
        sim.host(0).post(write(0), &[sge(0, 1 << 20)]);
        sim.run();
        assert_eq!(agreed(&sim), [Features::NONE; 2]);
        assert_eq!(sim.nodes[0].rc.peer_is_rrdma(), known);
    }
}

#[test]
fn only_three_different_packets_in_a_row_count() {
    let setup = negotiating();
    let cases: [(&[(u32, bool)], usize); 3] = [
        (&[(0, true), (0, true), (1, true), (0, true), (1, true)], 0),
        (&[(0, true), (1, true), (2, false), (3, true), (4, true)], 0),
        (&[(0, true), (1, true), (2, true)], OFFERS.len()),
    ];
    for (packets, offers) in cases {
        let mut node = Node::new(&setup);
        for &(index, negotiates) in packets {
            let mut plain = setup.headers(Opcode::WRITE_ONLY, index);
            let bth = Packet::parse(plain.reth(Reth::default()).as_bytes())
                .unwrap()
                .bth;
            node.inject(
                Headers::new(&Bth { negotiates, ..bth }).reth(Reth::default()),
                &[],
            );
        }
        node.host.post(write(0), &[]);
        node.transmit(0);
        assert_eq!(node.host.counted(Counter::OfferSent), offers, "{packets:?}");
    }
}

#[test]
fn a_feature_that_one_side_knows_is_declined() {
    let newer = Setup {
        features: Features::ALL.with(Feature::new(14)),
        ..negotiating()
    };
    let mut sim = unequal(&newer, &negotiating());
    sim.chat(0);
    assert_eq!(agreed(&sim), [Features::ALL; 2]);
    assert_eq!(statuses(&sim.host(0).sent), [Status::Success; 6]);
    assert_eq!(
        sim.captured(Opcode::COMPARE_SWAP)[OFFERS.len()]
            .atomic()
            .unwrap()
            .compare,
        14
    );
    let answers = sim.captured(Opcode::ATOMIC_ACKNOWLEDGE);
    assert_eq!(
        (answers.len(), answers[OFFERS.len()].original()),
        (OFFERS.len() + 1, Some(0))
    );
}

#[test]
fn it_survives_a_bad_network_with_both_sides_starting() {
    let mut crossed = 0;
    for seed in 0..200 {
        let network = Impairments {
            loss: 10,
            duplication: 20,
            reordering: 20,
            ..Impairments::default()
        };
        let mut sim = Sim::new(&Setup {
            seed,
            network,
            ..negotiating()
        });
        sim.host(0).memory[..8].fill(0);
        for _ in 0..6 {
            sim.host(0).post(write(8), &[]);
            sim.host(1).post(increment(0), &[sge(8, 8)]);
            sim.run();
        }
        assert_eq!(agreed(&sim), [Features::ALL; 2], "seed {seed}");
        assert_eq!(sim.host(0).word(0), 6);
        for node in &sim.nodes {
            assert_eq!(
                statuses(&node.host.sent),
                [Status::Success; 6],
                "seed {seed}"
            );
        }
        crossed += usize::from(
            sim.nodes
                .iter()
                .all(|node| node.host.counted(Counter::OfferSent) != 0),
        );
    }
    assert!(crossed > 50, "{crossed}");
}

#[test]
fn a_lost_answer_is_replayed_behind_a_full_allowance_of_atomics() {
    let mut sim = Sim::new(&negotiating());
    for _ in 0..3 {
        sim.host(0).post(write(0), &[]);
        sim.run();
    }
    let mut left = 18;
    sim.sieve = Box::new(move |packet| {
        left -= i32::from(packet.original().is_some());
        packet.original().is_some() && left >= 0
    });
    sim.host(1).memory[..8].fill(0);
    for _ in 0..16 {
        sim.host(0).post(increment(0), &[sge(0, 8)]);
    }
    sim.run();
    assert_eq!(statuses(&sim.host(0).sent), [Status::Success; 19]);
    assert_eq!(
        (agreed(&sim), sim.host(1).word(0)),
        ([Features::ALL; 2], 16)
    );
}

#[test]
fn a_peer_that_has_gone_fails_the_programs_send_and_nothing_else() {
    let mut sim = Sim::new(&negotiating());
    for _ in 0..3 {
        sim.host(0).post(write(0), &[]);
        sim.run();
    }
    sim.sieve = Box::new(|_| true);
    sim.run();
    assert_eq!(sim.nodes[0].rc.qp_state(), TransportState::ReadyToSend);
    sim.host(0).post(write(0), &[]);
    sim.host(0).post(write(0), &[]);
    sim.run();
    assert_eq!(sim.host(0).counted(Counter::OfferSent), OFFERS.len());
    assert_eq!(
        statuses(&sim.host(0).sent[3..]),
        [Status::RetryExceeded, Status::Flushed]
    );
}

#[test]
fn a_reset_starts_afresh() {
    let setup = negotiating();
    let mut sim = Sim::agreed(&setup);
    for node in &mut sim.nodes {
        node.rc.reset();
        node.connect(&setup);
    }
    assert_eq!(agreed(&sim), [Features::NONE; 2]);
    sim.chat(0);
    assert_eq!(agreed(&sim), [Features::ALL; 2]);
    assert_eq!(sim.host(0).counted(Counter::OfferSent), 2 * OFFERS.len());
}

#[test]
fn a_program_cannot_make_an_offer() {
    let offer = FeatureOffer::from_word(0x808);
    let forgery = Operation::CompareSwap {
        at: Remote {
            addr: FeatureOffer::ADDRESS,
            key: KEY,
        },
        compare: offer.word(),
        swap: FeatureOffer::MAGIC,
    };
    for (operation, status) in [
        (forgery, Status::RemoteAccess),
        (Operation::Negotiate(offer), Status::LocalQpOperation),
    ] {
        let mut sim = Sim::new(&negotiating());
        sim.host(0).post(operation, &[sge(0, 8)]);
        sim.run();
        assert_eq!(statuses(&sim.host(0).sent), [status]);
        assert_eq!(agreed(&sim), [Features::NONE; 2]);
    }

    // A standard peer sends its program's operands as they are.
    let setup = negotiating();
    let mut node = Node::new(&setup);
    node.inject(
        setup
            .headers(Opcode::COMPARE_SWAP, 0)
            .atomic(offer.operands()),
        &[],
    );
    assert_eq!(
        (node.rc.agreed(), node.host.events),
        (Features::NONE, vec![Event::AccessError])
    );
}

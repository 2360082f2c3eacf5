// SPDX-License-Identifier: GPL-2.0

//! A whole window of READs and atomics.

use rrdma_transport::*;
use rrdma_wire::{Opcode, Packet, Reth};

use crate::sim::*;

const DEPTH: usize = 128;

fn deep() -> Setup {
    let mut setup = Setup::default();
    setup.requester.max_rd_atomic = DEPTH as u8;
    setup.responder.max_dest_rd_atomic = DEPTH as u8;
    setup
}

fn word(node: &Node, index: usize) -> u64 {
    u64::from_ne_bytes(node.host.memory[8 * index..][..8].try_into().unwrap())
}

#[test]
fn as_many_are_outstanding_as_the_qp_allows() {
    for limit in [17, 127, 128] {
        let mut setup = deep();
        setup.requester.max_rd_atomic = limit;
        let mut node = Node::new(&setup);
        (0..200).for_each(|_| _ = node.host.post(read(0), &[sge(0, 8)]));
        assert_eq!(node.transmit(0).len(), limit.into());
    }
}

#[test]
fn every_atomic_of_a_full_window_is_answered_again_from_its_saved_result() {
    let (mut requester, mut responder) = (Node::new(&deep()), Node::new(&deep()));
    let before = word(&responder, 0);
    (0..DEPTH).for_each(|n| _ = requester.host.post(increment(0), &[sge(8 * n, 8)]));
    let requests = requester.transmit(0);
    let [first, second] = [(); 2].map(|()| {
        requests.iter().for_each(|it| responder.receive(0, it));
        responder.transmit(0)
    });
    assert_eq!(first.len(), DEPTH);
    assert_eq!(first, second);
    assert_eq!(word(&responder, 0), before.wrapping_add(DEPTH as u64));
}

#[test]
fn atomics_count_once_each_under_loss_while_features_are_negotiated() {
    const COUNT: usize = 2000;
    for (seed, features) in (0..20).zip([Features::NONE, Features::ALL].into_iter().cycle()) {
        let mut setup = Setup {
            seed,
            features,
            ..deep()
        };
        (setup.network.loss, setup.network.duplication) = (2, 2);
        let mut sim = Sim::new(&setup);
        let before = word(&sim.nodes[1], 0);
        (0..COUNT).for_each(|n| _ = sim.host(0).post(increment(0), &[sge(8 * n, 8)]));
        sim.run();
        assert_eq!(statuses(&sim.host(0).sent), [Status::Success; COUNT]);
        assert_eq!(sim.nodes[0].rc.agreed(), features);
        for n in 0..COUNT {
            assert_eq!(word(&sim.nodes[0], n), before.wrapping_add(n as u64));
        }
    }
}

#[test]
fn a_read_resumes_at_a_packet_index_that_takes_three_bytes() {
    const MTU: usize = 256;
    const INDEX: usize = 0x1_0203;
    let setup = Setup {
        memory: (INDEX + 2) * MTU,
        mtu: rrdma_wire::Mtu::Bytes256,
        ..deep()
    };
    let mut node = Node::new(&setup);
    for index in [0, INDEX] {
        let reth = Reth {
            addr: remote(index * MTU).addr,
            key: KEY,
            len: (setup.memory - index * MTU) as u32,
        };
        let mut headers = setup.headers(Opcode::READ_REQUEST, index as u32);
        node.inject(headers.reth(reth), &[]);
    }
    let responses = node.transmit(0);
    assert_eq!(responses.len(), 2);
    for (index, bytes) in (INDEX..).zip(&responses) {
        let packet = Packet::parse(bytes).unwrap();
        assert_eq!(packet.bth.psn, setup.psn.plus(index as u32));
        assert_eq!(packet.payload, &node.host.memory[index * MTU..][..MTU]);
    }
}

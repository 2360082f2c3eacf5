// SPDX-License-Identifier: GPL-2.0

//! FLUSH and ATOMIC WRITE.

use rrdma_transport::Status::*;
use rrdma_transport::*;
use rrdma_wire::{Feth, Opcode, Packet, Reth};

use crate::sim::*;

fn flush(offset: usize, placement: u8, selectivity: u8) -> Operation {
    Operation::Flush {
        at: remote(offset),
        len: 5000,
        how: Feth {
            placement,
            selectivity,
        },
    }
}

fn store(offset: usize) -> Operation {
    Operation::AtomicWrite { to: remote(offset) }
}

#[test]
fn a_log_is_committed_on_a_bad_network() {
    for seed in 1..20 {
        let network = Impairments {
            loss: 5,
            duplication: 10,
            reordering: 5,
            ..Default::default()
        };
        let mut sim = Sim::new(&Setup {
            seed,
            network,
            ..Default::default()
        });
        for n in 0..30u64 {
            sim.host(0).post(write(8), &[sge(8, 5000)]);
            sim.host(0).post(flush(8, Feth::GLOBAL, n as u8 % 2), &[]);
            sim.host(0).post_inline(store(0), &n.to_ne_bytes());
        }
        sim.run();
        assert_eq!(statuses(&sim.host(0).sent), [Success; 90]);
        assert_eq!(sim.host(0).sent[1].kind, Completed::Flush);
        assert_eq!(sim.host(1).word(0), 29);
    }
}

#[test]
fn a_duplicate_is_answered_and_not_executed() {
    let setup = Setup::default();
    let mut node = Node::new(&setup);
    let mut headers = setup.headers(Opcode::ATOMIC_WRITE, 0);
    headers.reth(Reth {
        addr: BASE,
        key: KEY,
        len: 8,
    });
    for value in [1, 2] {
        node.inject(&headers, &[value; 8]);
        let answers = node.transmit(0);
        let answer = Packet::parse(&answers[0]).unwrap();
        assert_eq!(
            (answer.bth.opcode, answer.payload_len()),
            (Opcode::READ_RESPONSE_ONLY, 0)
        );
        assert_eq!(node.host.memory[..8], [1; 8]);
    }
}

#[test]
fn refusals() {
    for (operation, len, status) in [
        (store(4), 8, RemoteInvalidRequest),
        (store(1 << 16), 8, Status::RemoteAccess),
        (store(0), 7, LocalLength),
        (store(0), 9, LocalLength),
        (
            flush(65000, Feth::GLOBAL, Feth::RANGE),
            0,
            Status::RemoteAccess,
        ),
        (flush(65000, Feth::GLOBAL, Feth::REGION), 0, Success),
        (
            flush(0, Feth::PERSISTENT, Feth::RANGE),
            0,
            Status::RemoteAccess,
        ),
        (flush(0, 0, Feth::RANGE), 0, LocalQpOperation),
        (flush(0, Feth::GLOBAL, 2), 0, LocalQpOperation),
    ] {
        let mut sim = Sim::new(&Setup::default());
        let before = sim.host(1).memory.clone();
        sim.host(0).post(operation, &[sge(0, len)]);
        sim.run();
        assert_eq!(statuses(&sim.host(0).sent), [status], "{operation:?}");
        assert!(sim.host(1).memory == before);
    }
}

#[test]
fn the_qp_must_allow_every_placement_of_a_flush() {
    for (allowed, wanted) in [
        (Feth::PERSISTENT, Feth::GLOBAL),
        (Feth::GLOBAL, Feth::GLOBAL | Feth::PERSISTENT),
    ] {
        let mut setup = Setup::default();
        setup.responder.access.flush = allowed;
        let mut sim = Sim::new(&setup);
        sim.host(0).post(flush(0, wanted, Feth::RANGE), &[]);
        sim.run();
        assert_eq!(statuses(&sim.host(0).sent), [RemoteInvalidRequest]);
    }
}

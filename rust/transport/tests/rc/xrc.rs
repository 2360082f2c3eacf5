// SPDX-License-Identifier: GPL-2.0

//! XRC: RC in which each request names an SRQ.

use rrdma_transport::Status::*;
use rrdma_transport::*;
use rrdma_wire::{Feth, Headers, Opcode, Service};

use crate::sim::*;

fn extended() -> Setup {
    Setup {
        is_extended: true,
        ..Default::default()
    }
}

fn request(setup: &Setup, opcode: Opcode, index: u32, srq: u32) -> Headers {
    let mut headers = setup.headers(opcode, index);
    headers.extend(srq);
    headers
}

/// SRQ `n` is asked only about bytes of slot `n`, also when READs are answered late, or again.
#[test]
fn every_access_is_made_under_its_own_srq() {
    const SLOT: usize = 4096;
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
            ..extended()
        });
        sim.capture = Some(Vec::new());
        sim.host(1).absent = 3;
        for n in 0..150 {
            let at = n % 13 * SLOT;
            let how = Feth {
                placement: Feth::GLOBAL,
                selectivity: Feth::RANGE,
            };
            let (operation, len) = match n % 7 {
                0 => (write(at), 3000),
                1 => (increment(at), 8),
                2 => (
                    Operation::Flush {
                        at: remote(at),
                        len: 100,
                        how,
                    },
                    0,
                ),
                3 => {
                    sim.host(1).post_recv(&[sge(at, SLOT)]);
                    (SEND, 2500)
                }
                _ => (read(at), 3000),
            };
            sim.host(0)
                .post(operation, &[sge(at, len)][..len.min(1)])
                .srq = (n % 13) as u32;
        }
        sim.run();
        assert_eq!(statuses(&sim.host(0).sent), [Success; 150]);
        let accesses = &sim.host(1).srq_accesses;
        assert!(accesses.len() > 300);
        assert!(accesses
            .iter()
            .all(|&(srq, offset)| srq as usize == offset / SLOT));
        for packet in sim.capture.iter().flatten().map(|bytes| parse(bytes)) {
            assert_eq!(packet.bth.opcode.service(), Service::Xrc);
            assert_eq!(
                packet.srq().is_none(),
                packet.bth.opcode.kind().is_response()
            );
        }
    }
}

#[test]
fn an_unknown_srq_is_an_invalid_request() {
    let mut sim = Sim::new(&extended());
    let before = sim.host(1).memory.clone();
    sim.host(0).post(write(0), &[sge(0, 100)]).srq = 0xff_ffff;
    sim.run();
    assert_eq!(statuses(&sim.host(0).sent), [RemoteInvalidRequest]);
    assert!(sim.host(1).memory == before);
}

#[test]
fn a_message_cannot_change_its_srq() {
    let setup = extended();
    let mut node = Node::new(&setup);
    node.host.post_recv(&[sge(0, 4096)]);
    node.inject(&request(&setup, Opcode::SEND_FIRST, 0, 1), &[1; 1024]);
    node.inject(&request(&setup, Opcode::SEND_LAST, 1, 2), &[2; 1024]);
    assert!(node.rc.has_failed());
    assert_eq!(node.host.srq_accesses, [(1, 0)]);
}

#[test]
fn neither_service_takes_the_packets_of_the_other() {
    for is_extended in [false, true] {
        let setup = Setup {
            is_extended,
            ..Default::default()
        };
        let mut node = Node::new(&setup);
        node.host.post_recv(&[sge(0, 8)]);
        let headers = match is_extended {
            true => setup.headers(Opcode::SEND_ONLY, 0),
            false => request(&setup, Opcode::SEND_ONLY, 0, 1),
        };
        node.inject(&headers, &[1; 8]);
        assert!(node.host.received.is_empty() && node.transmit(0).is_empty());
        assert_eq!(node.host.counted(Counter::InvalidRequest), 1);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The rows of the error table in `Documentation/transport.md`.

use rrdma_transport::Status::*;
use rrdma_transport::*;
use rrdma_wire::{Aeth, Msn, Opcode, Reth, Syndrome};

use crate::sim::*;

const END: usize = 1 << 16;

fn keyed(key: u32, sge: Sge) -> Sge {
    Sge { key, ..sge }
}

/// Runs a good WRITE, the unsignaled request that `post` adds, and another WRITE. Checks that the
/// request fails in its turn with `status`, and that it changes no memory.
#[track_caller]
fn fails(setup: &Setup, status: Status, post: impl FnOnce(&mut Sim)) -> Sim {
    let mut sim = Sim::new(setup);
    let before = [0, 1].map(|node| sim.host(node).memory.clone());
    sim.host(0).post(write(0), &[]);
    post(&mut sim);
    sim.host(0).sends.back_mut().unwrap().0.signaled = false;
    sim.host(0).post(write(0), &[sge(0, 8)]).signaled = false;
    sim.run();
    assert_eq!(statuses(&sim.host(0).sent), [Success, status, Flushed]);
    assert_eq!(sim.nodes[0].rc.qp_state(), TransportState::Error);
    assert!(sim.host(0).memory == before[0] && sim.host(1).memory == before[1]);
    sim
}

#[track_caller]
fn fails_unsent(
    setup: &Setup,
    status: Status,
    post: impl FnOnce(&mut Machine) -> &mut SendRequest,
) {
    let sim = fails(setup, status, |sim| _ = post(sim.host(0)));
    assert_eq!(
        (sim.links[0].offered, sim.nodes[1].rc.qp_state()),
        (1, TransportState::ReadyToSend)
    );
}

#[track_caller]
fn is_refused(setup: &Setup, operation: Operation, len: usize, status: Status, event: Event) {
    let mut sim = fails(setup, status, |sim| {
        sim.host(1).post_recv(&[]);
        sim.host(0).post(operation, &[sge(0, len)]);
    });
    assert_eq!(sim.host(1).events, [event]);
    assert_eq!(statuses(&sim.host(1).received), [Flushed]);
}

#[test]
fn bad_local_keys() {
    let setup = Setup::default();
    let (bad, read_only) = (keyed(9, sge(0, 8)), keyed(READ_ONLY_KEY, sge(0, 8)));
    fails_unsent(&setup, LocalProtection, |host| host.post(SEND, &[bad]));
    fails_unsent(&setup, LocalProtection, |host| {
        host.post(write(0), &[sge(0, 5000), bad])
    });
    fails_unsent(&setup, LocalProtection, |host| {
        host.post(write(0), &[sge(END - 4999, 5000)])
    });
    fails_unsent(&setup, LocalProtection, |host| {
        host.post(read(0), &[sge(0, END), read_only])
    });
    fails_unsent(&setup, LocalProtection, |host| {
        host.post(increment(0), &[read_only])
    });
}

#[test]
fn malformed_sends() {
    let mut setup = Setup::default();
    let huge = sge(0, 1 << 31);
    fails_unsent(&setup, LocalLength, |host| {
        host.post(SEND, &[huge, sge(0, 1)])
    });
    fails_unsent(&setup, LocalLength, |host| host.post(SEND, &[huge, huge]));
    fails_unsent(&setup, LocalLength, |host| {
        host.post(increment(0), &[sge(0, 7)])
    });
    fails_unsent(&setup, LocalQpOperation, |host| {
        host.post(SEND, &[sge(0, 1); MAX_SGES + 1])
    });
    fails_unsent(&setup, LocalQpOperation, |host| {
        host.post_inline(read(0), &[0; 8])
    });
    fails_unsent(&setup, LocalLength, |host| {
        host.post(
            Operation::Invalid(LocalLength.because(rrdma_transport::Reason::BadLength)),
            &[],
        )
    });
    setup.requester.max_rd_atomic = 0;
    fails_unsent(&setup, LocalQpOperation, |host| {
        host.post(read(0), &[sge(0, 8)])
    });
    fails_unsent(&setup, LocalQpOperation, |host| {
        host.post(increment(0), &[sge(0, 8)])
    });
}

#[test]
fn bad_remote_keys_ranges_and_rights() {
    let refused = |operation, len| {
        is_refused(
            &Setup::default(),
            operation,
            len,
            RemoteAccess,
            Event::AccessError,
        );
    };
    for key in [9, READ_ONLY_KEY] {
        let at = Remote { key, ..remote(0) };
        refused(Operation::Write { to: at, imm: None }, 8);
        refused(
            Operation::Write {
                to: at,
                imm: Some([0; 4]),
            },
            8,
        );
        refused(Operation::Write { to: at, imm: None }, 5000);
        refused(Operation::FetchAdd { at, add: 1 }, 8);
    }
    refused(
        Operation::Read {
            from: Remote {
                key: 9,
                ..remote(0)
            },
        },
        8,
    );
    refused(write(END - 7), 8);
    refused(write(END - 4999), 5000);
    refused(read(END - 4999), 5000);
    refused(increment(END), 8);
}

#[test]
fn operations_that_the_responder_does_not_offer() {
    let refused = |setup: &Setup, operation| {
        is_refused(
            setup,
            operation,
            8,
            RemoteInvalidRequest,
            Event::RequestError,
        );
    };
    let mut setup = Setup::default();
    refused(&setup, increment(4));
    setup.responder.max_dest_rd_atomic = 0;
    refused(&setup, read(0));
    refused(&setup, increment(0));

    setup.responder.max_dest_rd_atomic = 1;
    setup.responder.access = rrdma_transport::RemoteAccess {
        write: true,
        ..Default::default()
    };
    refused(&setup, read(0));
    refused(&setup, increment(0));

    setup.responder.access.write = false;
    let mut sim = Sim::new(&setup);
    sim.host(0).post(write(0), &[sge(0, 8)]);
    sim.run();
    assert_eq!(statuses(&sim.host(0).sent), [RemoteInvalidRequest]);
}

#[test]
fn bad_receives() {
    for (list, count, local, remote, events) in [
        (
            sge(0, 7),
            Some(1),
            LocalLength,
            RemoteInvalidRequest,
            &[][..],
        ),
        (
            keyed(READ_ONLY_KEY, sge(0, 8)),
            Some(1),
            LocalProtection,
            RemoteOperation,
            &[],
        ),
        (
            sge(0, 8),
            None,
            LocalQpOperation,
            RemoteOperation,
            &[Event::Fatal],
        ),
        (
            sge(0, 8),
            Some(MAX_SGES + 1),
            LocalQpOperation,
            RemoteOperation,
            &[Event::Fatal],
        ),
    ] {
        let mut sim = fails(&Setup::default(), remote, |sim| {
            sim.host(1).post_recv(&[list]).count = count;
            sim.host(1).post_recv(&[sge(0, 8)]);
            sim.host(0).post(SEND, &[sge(0, 8)]);
        });
        assert_eq!(statuses(&sim.host(1).received), [local, Flushed]);
        assert_eq!(sim.host(1).events, events);
    }
}

#[test]
fn no_receive() {
    let mut setup = Setup::default();
    setup.responder.min_rnr_timer = 26;
    setup.requester.rnr_retry = 3;
    let mut sim = fails(&setup, RnrRetryExceeded, |sim| {
        _ = sim.host(0).post(SEND, &[sge(0, 8)])
    });
    assert!((245_760..247_000).contains(&(sim.now / MICROSECOND)));
    assert_eq!(sim.host(1).counted(Counter::RnrNakSent), 4);
    assert_eq!(sim.host(0).counted(Counter::RnrRetryExceeded), 1);
    assert_eq!(sim.nodes[1].rc.qp_state(), TransportState::ReadyToSend);
}

#[test]
fn a_region_goes_away_under_a_transfer() {
    for (operation, node, status) in [
        (write(0), 0, LocalProtection),
        (write(0), 1, RemoteAccess),
        (read(0), 0, LocalProtection),
        (read(0), 1, RemoteAccess),
    ] {
        let mut sim = Sim::new(&Setup::default());
        sim.nodes.iter_mut().for_each(|node| node.host.budget = 2);
        sim.host(0).post(operation, &[sge(0, END)]);
        sim.run_for(200 * MICROSECOND);
        sim.host(node).registered = 0..0;
        sim.run();
        assert_eq!(statuses(&sim.host(0).sent), [status]);
    }
}

#[test]
fn requests_that_break_the_protocol() {
    let setup = Setup::default();
    let first = (Opcode::WRITE_FIRST, 2000, 1024);
    let cases: [&[(Opcode, u32, usize)]; 11] = [
        &[(Opcode::WRITE_MIDDLE, 0, 1024)],
        &[(Opcode::SEND_LAST, 0, 8)],
        &[(Opcode::WRITE_FIRST, 2000, 1020)],
        &[(Opcode::WRITE_FIRST, 1024, 1024)],
        &[(Opcode::WRITE_ONLY, 4, 8)],
        &[(Opcode::WRITE_ONLY, 1028, 1028)],
        &[(Opcode::READ_REQUEST, MAX_MESSAGE + 1, 0)],
        &[first, first],
        &[first, (Opcode::SEND_LAST, 0, 976)],
        &[first, (Opcode::WRITE_MIDDLE, 0, 1024)],
        &[first, (Opcode::WRITE_LAST, 0, 980)],
    ];
    for packets in cases {
        let mut node = Node::new(&setup);
        let mut before = Vec::new();
        for (index, &(opcode, len, payload)) in (0..).zip(packets) {
            before.clone_from(&node.host.memory);
            let reth = Reth {
                addr: BASE,
                key: KEY,
                len,
            };
            node.inject(
                setup.headers(opcode, index).reth(reth),
                &vec![index as u8; payload],
            );
        }
        assert_eq!(node.host.events, [Event::RequestError], "{packets:?}");
        assert_eq!(node.rc.qp_state(), TransportState::Error);
        assert!(node.host.memory == before);
    }
}

#[test]
fn an_invalid_request_ends_the_receive_in_use() {
    let setup = Setup::default();
    let mut node = Node::new(&setup);
    node.host.post_recv(&[sge(0, 4096)]);
    node.inject(&setup.headers(Opcode::SEND_FIRST, 0), &[0; 1024]);
    node.inject(&setup.headers(Opcode::SEND_LAST, 1), &[]);
    assert_eq!(statuses(&node.host.received), [RemoteInvalidRequest]);
    assert_eq!(node.host.events, []);
}

#[test]
fn too_many_reads_at_once() {
    let setup = Setup::default();
    let mut node = Node::new(&setup);
    for index in 0..=MAX_RD_ATOMIC.into() {
        assert_eq!(node.host.events, []);
        node.inject(
            setup
                .headers(Opcode::READ_REQUEST, index)
                .reth(Reth::default()),
            &[],
        );
    }
    assert_eq!(node.host.events, [Event::RequestError]);
}

#[test]
fn responses_that_do_not_fit() {
    let setup = Setup::default();
    for (operation, opcode, len, status) in [
        (write(0), Opcode::READ_RESPONSE_ONLY, 8, BadResponse),
        (increment(0), Opcode::READ_RESPONSE_ONLY, 8, BadResponse),
        (read(0), Opcode::ATOMIC_ACKNOWLEDGE, 0, BadResponse),
        (read(0), Opcode::READ_RESPONSE_ONLY, 12, LocalLength),
        (read(0), Opcode::READ_RESPONSE_ONLY, 4, LocalLength),
    ] {
        let mut node = Node::new(&setup);
        let before = node.host.memory.clone();
        node.host.post(operation, &[sge(0, 8)]);
        node.transmit(0);
        let aeth = Aeth {
            syndrome: Syndrome::Ack,
            msn: Msn::new(1),
        };
        node.inject(
            setup.headers(opcode, 0).aeth(aeth).original(0),
            &vec![0; len],
        );
        assert_eq!(statuses(&node.host.sent), [status]);
        assert_eq!(node.host.counted(Counter::BadResponse), 1);
        assert!(node.host.memory == before);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Binding and invalidating. The simulated host refuses to do either twice.

use rrdma_transport::Status::*;
use rrdma_transport::*;

use crate::sim::*;

const WINDOW_KEY: u32 = 0x9901;
const BIND: Operation = Operation::Bind(Bind {
    window: 0x9900,
    variant: 1,
    region: KEY,
    addr: BASE,
    len: 4096,
    access: 0,
});
const INVALIDATE: Operation = Operation::Invalidate { key: WINDOW_KEY };

fn lossy(seed: u64) -> Sim {
    Sim::new(&Setup {
        seed,
        network: Impairments {
            loss: 10,
            ..Default::default()
        },
        ..Default::default()
    })
}

#[test]
fn local_operations_happen_once_and_in_order_under_loss() {
    for seed in 1..20 {
        let mut sim = lossy(seed);
        for _ in 0..20 {
            sim.host(0).post(write(0), &[sge(0, 3000)]);
            sim.host(0).post(BIND, &[]);
            sim.host(0).post(read(0), &[sge(0, 3000)]);
            sim.host(0).post(INVALIDATE, &[]);
        }
        sim.run();
        assert_eq!(statuses(&sim.host(0).sent), [Success; 80]);
        assert_eq!(sim.host(0).sent[1].kind, Completed::Bind);
        assert!(sim.host(0).counted(Counter::Retry) > 0);
    }
}

#[test]
fn a_send_invalidates_once_under_loss() {
    for seed in 1..40 {
        let mut sim = lossy(seed);
        sim.host(1).post(BIND, &[]);
        sim.host(1).post_recv(&[sge(0, 5000)]);
        let through = Operation::Write {
            to: Remote {
                addr: BASE,
                key: WINDOW_KEY,
            },
            imm: None,
        };
        sim.host(0).post(through, &[sge(0, 8)]);
        sim.host(0).post(
            Operation::SendInvalidate { key: WINDOW_KEY },
            &[sge(0, seed as usize * 100)],
        );
        sim.run();
        assert_eq!(statuses(&sim.host(0).sent), [Success; 2]);
        assert_eq!(sim.host(1).received[0].invalidated, Some(WINDOW_KEY));
        assert_eq!(sim.host(1).window, None);
    }
}

#[test]
fn nothing_is_bound_behind_a_send_that_fails() {
    let mut sim = Sim::new(&Setup::default());
    sim.host(0).post(write(1 << 20), &[sge(0, 8)]);
    sim.host(0).post(BIND, &[]);
    sim.run();
    assert_eq!(statuses(&sim.host(0).sent), [Status::RemoteAccess, Flushed]);
    assert_eq!(sim.host(0).window, None);
}

#[test]
fn a_key_that_cannot_be_invalidated() {
    for (operation, status) in [
        (INVALIDATE, WindowBind),
        (Operation::SendInvalidate { key: KEY }, RemoteInvalidRequest),
    ] {
        let mut sim = Sim::new(&Setup::default());
        sim.host(1).post_recv(&[]);
        sim.host(0).post(write(0), &[]);
        sim.host(0).post(operation, &[]);
        sim.host(0).post(write(0), &[]);
        sim.run();
        assert_eq!(statuses(&sim.host(0).sent), [Success, status, Flushed]);
    }
}

#[test]
fn one_call_does_a_bounded_number() {
    let mut node = Node::new(&Setup::default());
    for _ in 0..500 {
        node.host.post(BIND, &[]);
        node.host.post(INVALIDATE, &[]);
    }
    assert!(node.rc.transmit(&mut node.host, Instant(0)));
    assert!((1..=256).contains(&node.host.sent.len()));
}

fn register(key: u32) -> Operation {
    Operation::Register(Register {
        key,
        iova: 0,
        access: 0,
    })
}

#[test]
fn a_registration_waits_for_no_ack_and_completes_in_its_turn() {
    let mut node = Node::new(&Setup::default());
    for key in 0..3 {
        node.host.post(write(0), &[]);
        node.host.post(register(key), &[]);
    }
    node.transmit(0);
    assert_eq!(node.host.fast_keys, [0, 1, 2]);
    assert_eq!(node.host.sent, []);
}

#[test]
fn registrations_happen_once_under_loss() {
    for seed in 1..40 {
        let mut sim = lossy(seed);
        for key in (0..60).step_by(3) {
            sim.host(0).post(register(key), &[]);
            sim.host(0).post(write(0), &[sge(0, 3000)]);
            sim.host(0).post(register(key + 1), &[]);
            sim.host(0).post(read(0), &[sge(0, 3000)]);
            sim.host(0).post(register(key + 2), &[]);
        }
        sim.run();
        let host = sim.host(0);
        assert_eq!(statuses(&host.sent), [Success; 100]);
        assert!(host.sent.is_sorted_by_key(|completion| completion.id));
        assert_eq!(host.fast_keys, Vec::from_iter(0..60));
    }
}

#[test]
fn a_registration_that_fails_does_so_in_its_turn() {
    let mut sim = Sim::new(&Setup::default());
    for operation in [write(0), register(1), register(1), write(0)] {
        sim.host(0).post(operation, &[]);
    }
    sim.run();
    assert_eq!(
        statuses(&sim.host(0).sent),
        [Success, Success, WindowBind, Flushed]
    );
}

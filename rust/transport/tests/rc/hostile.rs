// SPDX-License-Identifier: GPL-2.0

//! Random packets and work requests, close enough to valid ones to get past the first checks.
//!
//! The simulated host asserts its contract on every call, and overflow checks are on.

use std::ops::Range;

use rrdma_transport::congestion::Choice;
use rrdma_transport::*;
use rrdma_wire::*;

use crate::sim::*;

/// The peer may write the first part of memory. Local buffers are in the second. No key that can
/// write covers the third.
const PART: usize = 4096;

fn span(rng: &mut Rng, part: usize) -> Sge {
    let (start, len) = (
        part * PART + 8 * rng.below(64),
        rng.pick(&[0, 8, 8, 256, 512, 600]),
    );
    let good = sge(start, len);
    match rng.below(40) {
        0 => Sge {
            key: rng.pick(&[0, READ_ONLY_KEY]),
            ..good
        },
        1 => Sge {
            addr: rng.pick(&[0, u64::MAX, u64::MAX - 7, BASE + 2 * PART as u64]),
            ..good
        },
        2 => Sge {
            len: rng.pick(&[MAX_MESSAGE, u32::MAX, 3 * PART as u32]),
            ..good
        },
        _ => good,
    }
}

fn post(rng: &mut Rng, host: &mut Machine) {
    let count = rng.pick(&[0, 1, 1, 1, 1, 1, 2, 2, MAX_SGES]) + usize::from(rng.percent(5));
    let list: Vec<_> = (0..count).map(|_| span(rng, 1)).collect();
    let at = Remote {
        addr: rng.next(),
        key: 0,
    };
    let operation = rng.pick(&[
        SEND,
        Operation::Write {
            to: at,
            imm: Some([0; 4]),
        },
        Operation::Read { from: at },
        Operation::FetchAdd { at, add: u64::MAX },
    ]);
    match rng.below(60) {
        0 => _ = host.post(Operation::Invalid(rrdma_transport::Outcome::SUCCESS), &list),
        1 => host.post(operation, &list).data = Data::Gather { count: usize::MAX },
        2 => _ = host.post_inline(operation, &[0; 300]),
        3 => host.post_recv(&list).count = rng.pick(&[None, Some(usize::MAX)]),
        4..30 => _ = host.post_recv(&list),
        _ => host.post(operation, &list).fence = rng.percent(20),
    }
}

fn packet(rng: &mut Rng, setup: &Setup, rc: &Rc<Heap>, opcodes: Range<usize>) -> Option<Vec<u8>> {
    let opcode = match rng.below(12) {
        0 => Opcode::NOTIFICATION,
        1 => rng.pick(&[Opcode::SELECTIVE_ACK, Opcode::RANGE_ACK]),
        _ => Opcode::from_code((opcodes.start + rng.below(opcodes.len())) as u8)?,
    };
    let near = if opcode.kind().is_response() {
        rc.send_psn()?.previous()
    } else {
        rc.receive_psn()?
    };
    let back = rng.pick(&[
        0,
        0,
        0,
        1,
        2,
        3,
        9,
        u32::MAX,
        u32::MAX - 1,
        u32::MAX - 126,
        u32::MAX - 8190,
        1 << 23,
    ]);
    let Sge { addr, len, key } = span(rng, 0);
    let syndrome = match rng.below(12) {
        0 => Syndrome::Reserved(rng.next() as u8),
        1 => Syndrome::RnrNak(RnrTimer::new(rng.next() as u8)),
        2 => Syndrome::Nak(Nak::Sequence),
        _ => Syndrome::Ack,
    };
    let mut headers = setup.headers(opcode, near.since(setup.psn).wrapping_sub(back));
    headers
        .reth(Reth { addr, key, len })
        .atomic(AtomicEth {
            addr,
            key,
            swap_add: rng.next(),
            compare: 0,
        })
        .aeth(Aeth {
            syndrome,
            msn: Msn::new(0),
        })
        .original(0)
        .sack(Sack {
            duplicates: rng.next() as u32,
            out_of_order: u128::from(rng.next()) << rng.pick(&[0, 64]),
        })
        .ranges(RangeAck {
            duplicates: 0,
            ranges: [(); 6].map(|()| {
                (
                    rng.pick(&[0, 1, 3, u16::MAX]),
                    rng.pick(&[0, 2, 9, u16::MAX]),
                )
            }),
        })
        .notification()
        .imm([0; 4]);
    let payload = rng.pick(&[0, 0, 8, 256, 256, len.min(600) as usize]);
    let mut bytes = [headers.as_bytes(), &rng.bytes(payload)].concat();
    if rng.percent(5) {
        let at = rng.below(bytes.len());
        bytes[at] = rng.next() as u8;
    }
    Packet::parse_agreed(&bytes, rc.takes_carried_acks())
        .is_ok()
        .then_some(bytes)
}

/// Returns a node that has accepted every offer.
fn agreed_node(setup: &mut Setup) -> Node {
    setup.features = Features::ALL;
    let mut node = Node::new(setup);
    for (index, word) in (0..).zip(OFFERS) {
        let mut headers = setup.headers(Opcode::COMPARE_SWAP, index);
        let mut bytes = headers
            .atomic(FeatureOffer::from_word(word).operands())
            .as_bytes()
            .to_vec();
        bytes[4] = 1;
        node.receive(0, &bytes);
    }
    assert_eq!(node.rc.agreed(), Features::ALL);
    node
}

#[test]
fn nothing_panics_is_lost_or_strays() {
    let mut successes = [0; 2];
    for seed in 0..30_000 {
        let rng = &mut Rng(seed);
        let mut setup = Setup {
            seed,
            memory: 3 * PART,
            mtu: Mtu::Bytes256,
            ..Setup::default()
        };
        setup.depth = rng.pick(&[0, 2, u32::MAX]);
        setup.requester.timeout = rng.pick(&[0, 1, 14, u8::MAX]);
        setup.requester.max_rd_atomic = rng.pick(&[1, 16, u8::MAX]);
        setup.responder.min_rnr_timer = rng.next() as u8;
        setup.congestion.algorithm = rng.pick(&Choice::ALL);
        let mut node = match seed % 4 {
            0 | 1 => Node::new(&setup),
            _ => agreed_node(&mut setup),
        };
        node.host.registered = 0..2 * PART;
        node.host.absent = rng.pick(&[0, 10]);
        node.host.budget = rng.pick(&[1, 100]);
        let protected = node.host.memory[2 * PART..].to_vec();

        // A random request soon ends the QP, so half the runs have only responses.
        let opcodes = if seed % 2 == 0 { 0..0x22 } else { 0x0d..0x13 };
        let mut now = rng.pick(&[0, u64::MAX - SECOND]);
        for _ in 0..200 {
            match rng.below(40) {
                0 => _ = node.rc.drain(true),
                1..4 => _ = node.rc.resume(),
                4..12 => post(rng, &mut node.host),
                12..20 => {
                    now = now.saturating_add(rng.pick(&[0, MICROSECOND, 100 * MILLISECOND]));
                    node.transmit(now);
                }
                _ => {
                    if let Some(bytes) = packet(rng, &setup, &node.rc, opcodes.clone()) {
                        node.receive_marked(now, &bytes, rng.percent(20));
                    }
                }
            }
            if node.rc.qp_state() == TransportState::Error {
                break;
            }
        }
        node.rc.fail();
        node.transmit(now);

        let host = &node.host;
        assert!(host.memory[2 * PART..] == protected, "seed {seed}");
        assert!(
            host.sent
                .iter()
                .map(|completion| completion.id)
                .eq(0..host.posted()),
            "seed {seed}"
        );
        assert!(host.receives.is_empty(), "seed {seed}");
        for (count, queue) in successes.iter_mut().zip([&host.sent, &host.received]) {
            let good = queue
                .iter()
                .take_while(|c| c.status == Status::Success)
                .count();
            assert!(
                queue
                    .iter()
                    .skip(good + 1)
                    .all(|c| c.status == Status::Flushed),
                "seed {seed}"
            );
            *count += good;
        }
    }
    assert!(
        successes.iter().all(|&count| count > 500),
        "too shallow: {successes:?}"
    );
}

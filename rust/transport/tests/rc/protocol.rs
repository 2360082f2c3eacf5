// SPDX-License-Identifier: GPL-2.0

//! One QP against a scripted peer: exactly what goes on the wire, and what rxe puts there.

use rrdma_transport::*;
use rrdma_wire::{Aeth, AtomicEth, Msn, Nak, Opcode, Packet, Reth, RnrTimer, Syndrome};

use crate::sim::*;

const ACK: Option<Syndrome> = Some(Syndrome::Ack);
const SEQUENCE: Syndrome = Syndrome::Nak(Nak::Sequence);

/// A QP whose PSNs are counted from the start of the connection.
struct Script {
    setup: Setup,
    node: Node,
}

impl Script {
    fn new() -> Self {
        let setup = Setup {
            memory: 1 << 20,
            ..Setup::default()
        };
        Self {
            node: Node::new(&setup),
            setup,
        }
    }

    fn write(&mut self, index: u32) {
        let reth = Reth {
            addr: BASE,
            key: KEY,
            len: 4,
        };
        self.node.inject(
            self.setup.headers(Opcode::WRITE_ONLY, index).reth(reth),
            &index.to_le_bytes(),
        );
    }

    fn read(&mut self, index: u32, offset: u64, len: u32) {
        let reth = Reth {
            addr: BASE + offset,
            key: KEY,
            len,
        };
        self.node.inject(
            self.setup.headers(Opcode::READ_REQUEST, index).reth(reth),
            &[],
        );
    }

    fn respond(&mut self, opcode: Opcode, index: u32, syndrome: Syndrome, payload: &[u8]) {
        let aeth = Aeth {
            syndrome,
            msn: Msn::new(0),
        };
        self.node
            .inject(self.setup.headers(opcode, index).aeth(aeth), payload);
    }

    fn answer(&mut self, index: u32, syndrome: Syndrome) {
        self.respond(Opcode::ACKNOWLEDGE, index, syndrome, &[]);
    }

    /// Transmits, and returns each packet's PSN and some other view of it.
    fn output<T>(&mut self, view: impl Fn(&Packet<'_>) -> T) -> Vec<(u32, T)> {
        let packets = self.node.transmit(0);
        let parsed = packets.iter().map(|bytes| Packet::parse(bytes).unwrap());
        parsed
            .map(|packet| (packet.bth.psn.since(self.setup.psn), view(&packet)))
            .collect()
    }

    fn opcodes(&mut self) -> Vec<(u32, Opcode)> {
        self.output(|packet| packet.bth.opcode)
    }

    fn syndromes(&mut self) -> Vec<(u32, Option<Syndrome>)> {
        self.output(|packet| packet.aeth().map(|aeth| aeth.syndrome))
    }
}

#[test]
fn one_ack_covers_a_batch() {
    let mut qp = Script::new();
    (0..5).for_each(|index| qp.write(index));
    let aeth = Aeth {
        syndrome: Syndrome::Ack,
        msn: Msn::new(5),
    };
    assert_eq!(qp.output(|packet| packet.aeth()), [(4, Some(aeth))]);
    assert_eq!(qp.syndromes(), []);
}

#[test]
fn a_gap_gets_one_nak() {
    let mut qp = Script::new();
    [0, 2, 3, 0].into_iter().for_each(|index| qp.write(index));
    assert_eq!(qp.syndromes(), [(1, Some(SEQUENCE))]);
    qp.write(4);
    assert_eq!(qp.syndromes(), []);
    [1, 3].into_iter().for_each(|index| qp.write(index));
    assert_eq!(qp.syndromes(), [(2, Some(SEQUENCE))]);
    assert_eq!(qp.node.host.counted(Counter::OutOfSequenceRequest), 4);
}

#[test]
fn a_duplicate_is_acknowledged_but_not_executed() {
    let mut qp = Script::new();
    (0..2).for_each(|index| qp.write(index));
    qp.read(2, 0, 8);
    qp.syndromes();
    qp.write(0);
    // Not 2: rxe would complete its READ without the data.
    assert_eq!(qp.syndromes(), [(1, ACK)]);
    assert_eq!(qp.node.host.memory[..4], 1u32.to_le_bytes());
}

#[test]
fn a_fatal_nak_follows_the_responses_before_it() {
    let mut qp = Script::new();
    qp.read(0, 0, 3000);
    qp.read(3, 1 << 20, 1);
    assert_eq!(qp.node.rc.qp_state(), TransportState::Error);
    qp.node.host.budget = 2;
    assert_eq!(qp.syndromes(), [(0, ACK), (1, None)]);
    assert_eq!(
        qp.syndromes(),
        [(2, ACK), (3, Some(Syndrome::Nak(Nak::RemoteAccess)))]
    );
    assert_eq!(qp.node.host.counted(Counter::AckDeferred), 1);
}

#[test]
fn a_read_is_replayed_from_the_middle() {
    let mut qp = Script::new();
    qp.read(0, 0, 3000);
    qp.opcodes();
    qp.read(1, 1024, 1976);
    let data = qp.node.host.memory[1024..3000].to_vec();
    assert_eq!(
        qp.output(|packet| (packet.bth.opcode, packet.payload.to_vec())),
        [
            (1, (Opcode::READ_RESPONSE_FIRST, data[..1024].to_vec())),
            (2, (Opcode::READ_RESPONSE_LAST, data[1024..].to_vec()))
        ]
    );

    // A duplicate cannot ask for more than the original did, or for something else.
    qp.read(1, 1024, 1977);
    qp.read(1, 4096, 8);
    let other_key = Reth {
        addr: BASE + 1024,
        key: READ_ONLY_KEY,
        len: 8,
    };
    qp.node.inject(
        qp.setup.headers(Opcode::READ_REQUEST, 1).reth(other_key),
        &[],
    );
    assert_eq!(qp.opcodes(), []);

    // Nor does it matter if the region has gone by the time a needless one comes.
    qp.node.host.registered = 0..0;
    qp.read(0, 0, 3000);
    assert_eq!(
        (qp.opcodes(), qp.node.rc.qp_state()),
        (vec![], TransportState::ReadyToSend)
    );
}

#[test]
fn an_atomic_is_replayed_from_its_saved_result() {
    let mut qp = Script::new();
    let old = qp.node.host.word(0);
    let operands = AtomicEth {
        addr: BASE,
        key: KEY,
        swap_add: 1,
        compare: 0,
    };
    for _ in 0..3 {
        qp.node
            .inject(qp.setup.headers(Opcode::FETCH_ADD, 0).atomic(operands), &[]);
        assert_eq!(qp.output(|packet| packet.original()), [(0, Some(old))]);
    }
    assert_eq!(qp.node.host.word(0), old + 1);

    // Only an atomic gets the result.
    qp.read(0, 0, 8);
    assert_eq!(qp.opcodes(), []);
}

#[test]
fn a_response_to_what_was_never_sent_is_dropped() {
    for syndrome in [Syndrome::Ack, SEQUENCE, Syndrome::Nak(Nak::RemoteAccess)] {
        let mut qp = Script::new();
        qp.node.host.post(write(0), &[sge(0, 8)]);
        qp.opcodes();
        qp.answer(1, syndrome);
        assert_eq!(statuses(&qp.node.host.sent), [], "{syndrome:?}");
        assert_eq!(qp.node.host.counted(Counter::StaleResponse), 1);
        qp.answer(0, Syndrome::Ack);
        assert_eq!(statuses(&qp.node.host.sent), [Status::Success]);
    }
}

#[test]
fn progress_restores_the_rnr_retries() {
    let mut setup = Setup::default();
    setup.requester.rnr_retry = 1;
    let mut qp = Script {
        node: Node::new(&setup),
        setup,
    };
    for index in 0..3 {
        qp.node.host.post(SEND, &[sge(0, 8)]);
        qp.opcodes();
        qp.answer(index, Syndrome::RnrNak(RnrTimer::new(1)));
        assert_eq!(qp.node.transmit(MILLISECOND).len(), 1);
        qp.answer(index, Syndrome::Ack);
    }
    assert_eq!(statuses(&qp.node.host.sent), [Status::Success; 3]);
}

#[test]
fn rxe_resumes_a_read_without_a_first_packet() {
    let mut qp = Script::new();
    qp.node.host.post(read(0), &[sge(0, 3072)]);
    qp.opcodes();
    qp.respond(Opcode::READ_RESPONSE_FIRST, 0, Syndrome::Ack, &[1; 1024]);
    qp.respond(Opcode::READ_RESPONSE_LAST, 2, Syndrome::Ack, &[3; 1024]);
    let rest = Reth {
        addr: BASE + 1024,
        key: KEY,
        len: 2048,
    };
    assert_eq!(qp.output(|packet| packet.reth()), [(1, Some(rest))]);
    qp.respond(Opcode::READ_RESPONSE_MIDDLE, 1, Syndrome::Ack, &[2; 1024]);
    qp.respond(Opcode::READ_RESPONSE_LAST, 2, Syndrome::Ack, &[3; 1024]);
    assert_eq!(statuses(&qp.node.host.sent), [Status::Success]);
    assert_eq!(
        qp.node.host.memory[..3072],
        [[1; 1024], [2; 1024], [3; 1024]].concat()
    );
}

#[test]
fn rxe_follows_an_rnr_nak_with_a_sequence_nak() {
    let mut qp = Script::new();
    qp.node.host.post(SEND, &[sge(0, 2000)]);
    qp.opcodes();
    qp.answer(0, Syndrome::RnrNak(RnrTimer::new(1)));
    qp.answer(0, SEQUENCE);
    assert_eq!(qp.opcodes(), []);
    assert_eq!(qp.node.rc.deadline(), Some(Instant(10 * MICROSECOND)));
    assert_eq!(qp.node.transmit(10 * MICROSECOND).len(), 2);
}

#[test]
fn an_ack_past_a_read_is_a_nak() {
    let mut qp = Script::new();
    for operation in [write(0), read(0), write(0)] {
        qp.node.host.post(operation, &[sge(0, 8)]);
    }
    qp.opcodes();
    qp.answer(2, Syndrome::Ack);
    assert_eq!(qp.node.host.sent.len(), 1);
    assert_eq!(
        qp.opcodes(),
        [(1, Opcode::READ_REQUEST), (2, Opcode::WRITE_ONLY)]
    );
    qp.answer(2, Syndrome::Ack);
    assert_eq!(qp.opcodes(), []);
}

#[test]
fn a_fence_waits_for_reads() {
    let mut qp = Script::new();
    qp.node.host.post(read(0), &[sge(0, 8)]);
    qp.node.host.post(SEND, &[sge(0, 8)]).fence = true;
    assert_eq!(qp.opcodes(), [(0, Opcode::READ_REQUEST)]);
    qp.respond(Opcode::READ_RESPONSE_ONLY, 0, Syndrome::Ack, &[7; 8]);
    assert_eq!(
        qp.output(|packet| packet.payload.to_vec()),
        [(1, vec![7; 8])]
    );
}

#[test]
fn max_rd_atomic_limits_what_is_outstanding() {
    let mut qp = Script::new();
    let requester = RequesterConfig {
        max_rd_atomic: 2,
        ..qp.setup.requester
    };
    qp.node.rc.reconfigure(qp.setup.responder, requester);
    (0..5).for_each(|_| _ = qp.node.host.post(read(0), &[]));
    assert_eq!(qp.opcodes().len(), 2);
    qp.respond(Opcode::READ_RESPONSE_ONLY, 0, Syndrome::Ack, &[]);
    assert_eq!(qp.opcodes(), [(2, Opcode::READ_REQUEST)]);
}

#[test]
fn the_window_shrinks_and_always_asks_for_its_ack() {
    let mut qp = Script::new();
    qp.node.host.post(write(0), &[sge(0, 1 << 20)]);
    let asking = |qp: &mut Script| {
        let packets = qp.output(|packet| packet.bth.ack_request);
        let psns: Vec<_> = packets
            .iter()
            .filter(|packet| packet.1)
            .map(|packet| packet.0)
            .collect();
        (packets.len(), psns)
    };
    assert_eq!(asking(&mut qp), (128, vec![31, 63, 95, 127]));
    qp.answer(4, Syndrome::Ack);
    assert_eq!(asking(&mut qp), (5, vec![132]));
    qp.answer(10, SEQUENCE);
    assert_eq!(asking(&mut qp), (64, vec![25, 41, 57, 73]));
    assert_eq!(qp.node.transmit(SECOND).len(), 1);
    qp.answer(132, Syndrome::Ack);
    assert_eq!(asking(&mut qp), (2, vec![133, 134]));
}

#[test]
fn empty_messages_need_no_keys() {
    let mut sim = Sim::new(&Setup::default());
    let nowhere = Remote::default();
    sim.host(1).post_recv(&[]);
    sim.host(0).post(
        Operation::Write {
            to: nowhere,
            imm: Some(*b"ping"),
        },
        &[Sge::default()],
    );
    sim.host(0)
        .post(Operation::Read { from: nowhere }, &[Sge::default()]);
    sim.run();
    assert_eq!(statuses(&sim.host(0).sent), [Status::Success; 2]);
    assert_eq!(sim.host(1).received[0].imm, Some(*b"ping"));
}

#[test]
fn neither_half_starves_the_other() {
    let mut qp = Script::new();
    qp.node.host.budget = 4;
    qp.node.host.post(write(0), &[sge(0, 1 << 20)]);
    qp.read(0, 0, 1 << 20);
    let packets: Vec<_> = (0..10).flat_map(|_| qp.opcodes()).collect();
    let responses = packets
        .iter()
        .filter(|(_, opcode)| opcode.kind().is_response())
        .count();
    assert_eq!((packets.len(), responses), (40, 20));
}

#[test]
fn a_long_read_is_answered_in_bounded_bursts() {
    let mut qp = Script::new();
    qp.read(0, 0, 1 << 20);
    assert!(qp.node.rc.transmit(&mut qp.node.host, Instant(0)));
    assert_eq!(qp.node.host.outbox.len(), 256);
}

#[test]
fn a_stalled_host_uses_up_no_retries() {
    let mut setup = Setup::default();
    setup.requester.retry_count = 0;
    let mut sim = Sim::new(&setup);
    sim.host(0).budget = 1;
    sim.host(0).post(write(0), &[sge(0, 8000)]);
    sim.run_for(30 * MICROSECOND);
    sim.host(0).absent = 100;
    assert!(!sim.run_for(SECOND));
    sim.host(0).absent = 0;
    sim.run();
    assert_eq!(statuses(&sim.host(0).sent), [Status::Success]);
    assert_eq!(sim.links[0].offered, 8);
}

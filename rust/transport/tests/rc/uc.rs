// SPDX-License-Identifier: GPL-2.0

//! UC, with the test deciding the fate of each packet.

use rrdma_transport::Status::*;
use rrdma_transport::*;
use rrdma_wire::{Packet, Service};

use crate::sim::*;

pub(crate) struct End {
    pub(crate) uc: Uc<Heap>,
    pub(crate) host: Machine,
}

impl End {
    pub(crate) fn new(seed: u64) -> Self {
        let setup = Setup::default();
        let mut uc = Uc::new(Capacity {
            send_depth: 16,
            send_sges: 4,
            recv_sges: 4,
        })
        .unwrap();
        uc.init().unwrap();
        uc.ready_to_receive(setup.path(), setup.psn).unwrap();
        uc.allow(setup.responder.access);
        uc.ready_to_send(setup.psn).unwrap();
        Self {
            uc,
            host: Machine::new(setup.memory, seed),
        }
    }

    pub(crate) fn transmit(&mut self) -> Vec<Vec<u8>> {
        self.uc.transmit(&mut self.host);
        std::mem::take(&mut self.host.outbox)
    }

    pub(crate) fn receive<'a>(&mut self, packets: impl IntoIterator<Item = &'a Vec<u8>>) {
        for bytes in packets {
            self.uc
                .receive(&mut self.host, &Packet::parse(bytes).unwrap());
        }
        assert!(self.transmit().is_empty(), "UC answered");
    }
}

#[test]
fn sends_and_writes_of_every_shape() {
    for len in [0, 1, 1023, 1024, 1025, 2048, 5001] {
        let (mut a, mut b) = (End::new(1), End::new(2));
        let imm = Some([1, 2, 3, 4]);
        b.host.post_recv(&[sge(0, 6000)]);
        b.host.post_recv(&[]);
        a.host.post(Operation::Send { imm }, &[sge(0, len)]);
        a.host.post(
            Operation::Write {
                to: remote(8000),
                imm,
            },
            &[sge(0, len)],
        );
        let packets = a.transmit();
        assert_eq!(statuses(&a.host.sent), [Success, Success]);
        for bytes in &packets {
            let bth = Packet::parse(bytes).unwrap().bth;
            assert_eq!(
                (bth.opcode.service(), bth.ack_request),
                (Service::Uc, false)
            );
        }
        b.receive(&packets);
        let got: Vec<_> = b
            .host
            .received
            .iter()
            .map(|c| (c.kind, c.len as usize, c.imm))
            .collect();
        assert_eq!(
            got,
            [
                (Completed::Recv, len, imm),
                (Completed::RecvWriteImm, len, imm)
            ]
        );
        assert!(b.host.memory[..len] == a.host.memory[..len]);
        assert!(b.host.memory[8000..][..len] == a.host.memory[..len]);
    }
}

#[test]
fn exactly_the_whole_messages_arrive_under_every_pattern_of_loss() {
    for lost in 0..1u32 << 9 {
        let (mut a, mut b) = (End::new(1), End::new(2));
        for n in 0..3 {
            a.host.post(SEND, &[sge(n * 3000, 3000)]);
            b.host.post_recv(&[sge(n * 3000, 3000)]);
        }
        let packets = a.transmit();
        b.receive((0..9).filter(|n| (lost >> n) & 1 == 0).map(|n| &packets[n]));
        let whole: Vec<_> = (0..3).filter(|n| (lost >> (3 * n)) & 7 == 0).collect();
        assert_eq!(statuses(&b.host.received), vec![Success; whole.len()]);
        for (slot, n) in whole.into_iter().enumerate() {
            assert!(b.host.memory[slot * 3000..][..3000] == a.host.memory[n * 3000..][..3000]);
        }
    }
}

#[test]
fn what_cannot_be_executed_is_dropped_and_counted() {
    let (mut a, mut b) = (End::new(1), End::new(2));
    let before = b.host.memory.clone();
    a.host.post(SEND, &[sge(0, 8)]);
    a.host.post(write(65000), &[sge(0, 3000)]);
    b.receive(&a.transmit());
    b.uc.allow(Default::default());
    a.host.post(write(0), &[sge(0, 8)]);
    b.receive(&a.transmit());
    for counter in [
        Counter::NoReceive,
        Counter::AccessViolation,
        Counter::InvalidRequest,
    ] {
        assert_eq!(b.host.counted(counter), 1);
    }
    assert_eq!(b.host.counted(Counter::OutOfSequenceRequest), 2);
    assert!(b.host.memory == before && b.uc.qp_state() == TransportState::ReadyToSend);
}

#[test]
fn a_short_receive_fails_the_qp() {
    let (mut a, mut b) = (End::new(1), End::new(2));
    b.host.post_recv(&[sge(0, 7)]);
    b.host.post_recv(&[sge(0, 8)]);
    a.host.post(SEND, &[sge(0, 8)]);
    b.receive(&a.transmit());
    assert_eq!(statuses(&b.host.received), [LocalLength, Flushed]);
}

#[test]
fn a_failed_send_stops_only_the_send_queue() {
    let (mut a, mut b) = (End::new(1), End::new(2));
    a.host.post(read(0), &[sge(0, 8)]);
    a.host.post(SEND, &[]);
    assert!(a.transmit().is_empty());
    assert_eq!(statuses(&a.host.sent), [LocalQpOperation, Flushed]);
    a.host.post_recv(&[]);
    b.host.post(SEND, &[]);
    a.receive(&b.transmit());
    assert_eq!(statuses(&a.host.received), [Success]);
    assert_eq!(a.uc.qp_state(), TransportState::SendError);
    a.uc.resume().unwrap();
    a.host.post(SEND, &[]);
    assert_eq!(a.transmit().len(), 1);
}

#[test]
fn draining_finishes_the_message_that_has_begun() {
    let mut a = End::new(1);
    a.host.budget = 2;
    a.host.post(SEND, &[sge(0, 5000)]);
    a.host.post(SEND, &[]);
    a.transmit();
    a.uc.drain(true).unwrap();
    assert_eq!(
        (a.transmit().len(), a.uc.qp_state()),
        (2, TransportState::Draining)
    );
    assert_eq!(
        (a.transmit().len(), a.uc.qp_state()),
        (1, TransportState::Drained)
    );
    assert_eq!(a.host.events, [Event::SendQueueDrained]);
    a.uc.resume().unwrap();
    assert_eq!(a.transmit().len(), 1);
}

#[test]
fn the_error_state_takes_nothing_more_from_a_shared_queue() {
    let (mut a, mut b) = (End::new(1), End::new(2));
    b.host.shares_receives = true;
    b.host.post_recv(&[sge(0, 3000)]);
    b.host.post_recv(&[]);
    a.host.post(SEND, &[sge(0, 3000)]);
    b.receive(&a.transmit()[..1]);
    b.uc.fail();
    b.transmit();
    b.transmit();
    assert_eq!(statuses(&b.host.received), [Flushed]);
    assert_eq!(b.host.events, [Event::LastReceive]);
    assert_eq!(b.host.receives.len(), 1);
}

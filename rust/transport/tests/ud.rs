// SPDX-License-Identifier: GPL-2.0

//! The datagram transport, with one region of memory whose key is 1.

#[path = "common/heap.rs"]
mod heap;

use std::collections::VecDeque;

use rrdma_transport::*;
use rrdma_wire::{Flow, Gid, Grh, IpUdpHeaders, Mtu, Packet, Psn, Qpn};

use self::heap::Heap;

const QKEY: u32 = 0x1234;
const HANDLE: u32 = 9;

#[derive(Default)]
struct Machine {
    memory: Vec<u8>,
    sends: VecDeque<(Operation, Sge)>,
    receives: VecDeque<Sge>,
    packets: VecDeque<Vec<u8>>,
    completions: Vec<Completion>,
    counted: Vec<Counter>,
    is_busy: bool,
}

impl Machine {
    fn bytes(&mut self, span: Sge) -> Result<&mut [u8], Fault> {
        let range = span.addr as usize..span.addr as usize + span.len as usize;
        self.memory
            .get_mut(range)
            .filter(|_| span.key == 1)
            .ok_or(Fault::Denied)
    }

    fn statuses(&self) -> Vec<Status> {
        self.completions
            .iter()
            .map(|done| done.status.status())
            .collect()
    }
}

impl Host for Machine {
    fn fetch_send(&mut self, sges: &mut [Sge]) -> Option<SendRequest> {
        let operation;
        (operation, sges[0]) = self.sends.pop_front()?;
        let data = Data::Gather { count: 1 };
        Some(SendRequest {
            id: 0,
            operation,
            data,
            signaled: true,
            solicited: false,
            fence: false,
            srq: 0,
        })
    }

    fn retire_send(&mut self, completion: Option<&Completion>) {
        self.completions.extend(completion);
    }

    fn fetch_recv(&mut self, sges: &mut [Sge]) -> Option<RecvRequest> {
        sges[0] = self.receives.pop_front()?;
        Some(RecvRequest {
            id: 0,
            count: Some(1),
        })
    }

    fn retire_recv(&mut self, completion: &Completion) {
        self.completions.push(*completion);
    }

    fn shares_receives(&self) -> bool {
        false
    }

    fn check(&mut self, span: Sge, _: AccessType) -> Result<(), Fault> {
        self.bytes(span).map(drop)
    }

    fn write(&mut self, key: u32, addr: u64, _: AccessType, bytes: &[u8]) -> Result<(), Fault> {
        let len = bytes.len() as u32;
        self.bytes(Sge { addr, len, key })
            .map(|to| to.copy_from_slice(bytes))
    }

    fn atomic(&mut self, _: Remote, _: Atomic) -> Result<u64, Fault> {
        panic!("a datagram QP has no atomics")
    }

    fn bind(&mut self, _: &Bind) -> Result<(), Fault> {
        panic!("a datagram QP has no windows")
    }

    fn invalidate(&mut self, _: u32, _: Origin) -> Result<(), Fault> {
        panic!("a datagram QP has no windows")
    }

    fn send(&mut self, packet: Outgoing<'_>) -> Result<(), SendError> {
        if self.is_busy {
            return Err(SendError::Busy);
        }
        let mut bytes = packet.headers.to_vec();
        if let Payload::Memory { spans, .. } = packet.payload {
            for span in spans {
                bytes.extend_from_slice(self.bytes(span)?);
            }
        }
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        self.packets.push_back(bytes);
        Ok(())
    }

    fn flush(&mut self, _: Remote, _: Option<u32>, _: u8) -> Result<(), Fault> {
        panic!("a datagram QP has no FLUSH")
    }

    fn raise(&mut self, event: Event) {
        panic!("unexpected {event:?}")
    }

    fn count(&mut self, counter: Counter) {
        self.counted.push(counter);
    }
}

impl DatagramHost for Machine {
    fn aim(&mut self, to: &Destination) -> Option<Mtu> {
        (to.address == HANDLE).then_some(Mtu::Bytes256)
    }
}

fn ready() -> (Ud<Heap>, Machine) {
    let capacity = Capacity {
        send_depth: 8,
        send_sges: 1,
        recv_sges: 1,
    };
    let mut ud = Ud::new(Qpn::new(5), capacity).unwrap();
    ud.config = DatagramConfig {
        pkey: 0xffff,
        qkey: QKEY,
    };
    ud.init()
        .and(ud.ready_to_receive())
        .and(ud.ready_to_send(Psn::new(7)))
        .unwrap();
    let memory = (0..2000).map(|index| index as u8).collect();
    (
        ud,
        Machine {
            memory,
            ..Machine::default()
        },
    )
}

fn span(addr: u64, len: u32) -> Sge {
    Sge { addr, len, key: 1 }
}

fn datagram(address: u32, qkey: u32) -> Operation {
    let to = Destination {
        address,
        qp: Qpn::new(5),
        qkey,
    };
    Operation::Datagram {
        to,
        imm: Some(*b"four"),
    }
}

fn grh() -> Grh {
    let flow = Flow {
        source: Gid::from_ip([192, 0, 2, 1].into()),
        destination: Gid::from_ip([192, 0, 2, 2].into()),
        source_port: 0xc000,
        traffic_class: 8,
        hop_limit: 64,
        flow_label: 0,
    };
    Grh::of(&IpUdpHeaders::new(&flow).unwrap())
}

/// Sends one datagram to the QP itself.
fn echo(ud: &mut Ud<Heap>, host: &mut Machine, qkey: u32, len: u32) {
    host.sends.push_back((datagram(HANDLE, qkey), span(0, len)));
    assert!(!ud.transmit(host));
    assert_eq!(host.completions.pop().unwrap().status, Status::Success);
    let bytes = host.packets.pop_front().unwrap();
    ud.receive(
        host,
        UdSource::default(),
        Some(&grh()),
        &Packet::parse(&bytes).unwrap(),
    );
}

#[test]
fn a_datagram_arrives_behind_its_header() {
    let (mut ud, mut host) = ready();
    host.receives.push_back(span(1000, 45));
    echo(&mut ud, &mut host, QKEY, 5);
    let [done] = host.completions[..] else {
        panic!("{:?}", host.completions)
    };
    assert_eq!(
        (done.len, done.imm, done.source.unwrap().qp),
        (45, Some(*b"four"), Qpn::new(5))
    );
    assert_eq!(host.memory[1000..1040], grh().0);
    assert_eq!(host.memory[1040..1046], [0, 1, 2, 3, 4, 1045u32 as u8]);
    assert_eq!(ud.send_psn(), Some(Psn::new(8)));
}

#[test]
fn a_datagram_without_a_grh_leaves_its_room_untouched() {
    let (mut ud, mut host) = ready();
    host.receives.push_back(span(1000, 45));
    let before = host.memory[1000..1040].to_vec();
    host.sends.push_back((datagram(HANDLE, QKEY), span(0, 5)));
    ud.transmit(&mut host);
    let bytes = host.packets.pop_front().unwrap();
    let source = UdSource {
        lid: 7,
        ..UdSource::default()
    };
    ud.receive(&mut host, source, None, &Packet::parse(&bytes).unwrap());
    let done = host.completions.pop().unwrap();
    let source = done.source.unwrap();
    assert_eq!(
        (done.len, source.lid, source.qp, source.has_grh),
        (45, 7, Qpn::new(5), false)
    );
    assert_eq!(host.memory[1000..1040], before);
    assert_eq!(host.memory[1040..1045], [0, 1, 2, 3, 4]);
}

#[test]
fn an_ipv4_header_comes_last_with_a_valid_checksum() {
    let grh = grh();
    let words = grh
        .0
        .chunks(2)
        .map(|word| u32::from(u16::from_be_bytes([word[0], word[1]])));
    assert_eq!(words.sum::<u32>() % 0xffff, 0);
    assert_eq!((&grh.0[..20], grh.0[20]), (&[0; 20][..], 0x45));
    assert_eq!(grh.source().to_ip().to_string(), "192.0.2.1");
    assert_eq!(grh.destination().to_ip().to_string(), "192.0.2.2");
    assert_eq!((grh.traffic_class(), grh.flow_label()), (8, 0));
}

#[test]
fn a_drop_is_counted_and_costs_no_receive() {
    let (mut ud, mut host) = ready();
    echo(&mut ud, &mut host, QKEY, 4);
    host.receives.push_back(span(1000, 44));
    echo(&mut ud, &mut host, QKEY + 1, 4);
    echo(&mut ud, &mut host, QKEY, 5);
    host.counted.retain(|&counter| counter != Counter::SendSent);
    assert_eq!(
        host.counted,
        [
            Counter::NoReceive,
            Counter::BadQkey,
            Counter::InvalidRequest
        ]
    );
    // A controlled key stands for the QP's own.
    echo(&mut ud, &mut host, CONTROLLED_QKEY, 4);
    assert_eq!(host.statuses(), [Status::Success]);
}

#[test]
fn every_bit_of_the_qkey_counts() {
    for bit in 0..32 {
        let (mut ud, mut host) = ready();
        host.sends.push_back((datagram(HANDLE, QKEY), span(0, 4)));
        ud.transmit(&mut host);
        let bytes = host.packets.pop_front().unwrap();
        ud.config.qkey ^= 1 << bit;
        ud.receive(
            &mut host,
            UdSource::default(),
            Some(&grh()),
            &Packet::parse(&bytes).unwrap(),
        );
        assert_eq!(host.counted.last(), Some(&Counter::BadQkey), "bit {bit}");
    }
}

#[test]
fn a_failed_send_flushes_only_the_sends() {
    let good = datagram(HANDLE, QKEY);
    for (operation, sge, status) in [
        (
            datagram(HANDLE + 1, QKEY),
            span(0, 4),
            Status::LocalQpOperation,
        ),
        (
            Operation::Send { imm: None },
            span(0, 4),
            Status::LocalQpOperation,
        ),
        (good, span(0, 257), Status::LocalLength),
        (good, span(1999, 4), Status::LocalProtection),
    ] {
        let (mut ud, mut host) = ready();
        host.receives.push_back(span(1000, 100));
        host.sends.extend([(operation, sge), (good, span(0, 4))]);
        assert!(!ud.transmit(&mut host));
        assert_eq!(host.statuses(), [status, Status::Flushed]);
        assert_eq!(
            (ud.qp_state(), host.packets.len(), host.receives.len()),
            (TransportState::SendError, 0, 1)
        );
        ud.resume().unwrap();
        echo(&mut ud, &mut host, QKEY, 56);
        assert_eq!(host.statuses()[2..], [Status::Success]);
    }
}

#[test]
fn a_busy_host_loses_no_send() {
    let (mut ud, mut host) = ready();
    host.sends.extend([(datagram(HANDLE, QKEY), span(0, 4)); 2]);
    host.is_busy = true;
    assert!(ud.transmit(&mut host));
    host.is_busy = false;
    assert!(!ud.transmit(&mut host));
    assert_eq!(
        (host.packets.len(), host.statuses()),
        (2, vec![Status::Success; 2])
    );
}

// SPDX-License-Identifier: GPL-2.0

//! The CM formats, against bytes laid out one by one. The tests of `rrdma mad dump` compare the
//! same parsers with tshark.

use rrdma_wire::mad::cm::{
    IpHeader, Message, PortSpace, Rej, Rep, Req, ServiceId, Subject, Transport,
};
use rrdma_wire::{Gid, Psn, Qpn};

fn hex(text: &str) -> Vec<u8> {
    let digits: Vec<_> = text
        .chars()
        .filter_map(|digit| digit.to_digit(16))
        .collect();
    digits
        .chunks(2)
        .map(|pair| (pair[0] * 16 + pair[1]) as u8)
        .collect()
}

#[test]
fn req() {
    let req = Req {
        local_id: 0x1122_3344,
        service: ServiceId::of_port(PortSpace::TCP, 7174),
        guid: 0x0102_0304_0506_0708,
        qpn: Qpn::new(0x123),
        responder_resources: 16,
        initiator_depth: 8,
        remote_response_timeout: 20,
        transport: Transport::UC,
        flow_control: true,
        psn: Psn::new(0xab_cdef),
        local_response_timeout: 18,
        retry_count: 6,
        pkey: 0xffff,
        mtu: 3,
        rnr_retry: 7,
        max_retries: 15,
        srq: true,
        extended_transport: 1,
        local_lid: 1,
        remote_lid: 2,
        local_gid: Gid([0xaa; 16]),
        remote_gid: Gid([0xbb; 16]),
        flow_label: 0x1_2345,
        rate: 3,
        traffic_class: 0x68,
        hop_limit: 64,
        service_level: 5,
        ack_timeout: 17,
        private: [0xcc; 92],
    };
    let mut expected = hex("01070203 00000000 0000000000000009 0010 0000 00000000
         11223344 00000000 0000000001061c06 0102030405060708 00000000 00000000
         00012310 00000008 000000a3 abcdef96 ffff37f9 00010002");
    expected.extend([[0xaa; 16], [0xbb; 16]].concat());
    expected.extend(hex("12345003 68405088"));
    expected.extend([0; 44].iter().chain(&[0xcc; 92]));
    assert_eq!(req.to_mad(9)[..], expected);
    assert_eq!(Req::parse(&req.to_mad(9)), req);
}

#[test]
fn a_value_that_is_too_wide_leaves_its_neighbours_alone() {
    let rep = Rep {
        failover: 0xff,
        rnr_retry: 0xff,
        ..Default::default()
    };
    assert_eq!(rep.to_mad(0)[49..53], [0, 0x06, 0xe0, 0]);
    let rej = Rej {
        subject: Subject(0xff),
        info_len: 8,
        ..Default::default()
    };
    assert_eq!(rej.to_mad(0)[31..35], [0, 0xc0, 0x10, 0]);
}

#[test]
fn every_message_survives_being_written() {
    let mad = std::array::from_fn(|index| (index * 151 + 7) as u8);
    for attr_id in 0x10..=0x18 {
        let message = Message::parse(attr_id, &mad).unwrap();
        let written = message.to_mad(0);
        assert_eq!(written[16..18], attr_id.to_be_bytes());
        assert_eq!(Message::parse(attr_id, &written), Some(message));
        assert!((24..256).all(|at| written[at] & !mad[at] == 0));
    }
    assert_eq!(Message::parse(0x19, &mad), None);
}

#[test]
fn ip_header() {
    let header = IpHeader {
        source: "192.0.2.1:50000".parse().unwrap(),
        destination: "192.0.2.2".parse().unwrap(),
    };
    let mut private: [u8; 38] = header.with_data(&[9]).unwrap();
    let expected =
        "0040c350 000000000000000000000000c0000201 000000000000000000000000c0000202 0900";
    assert_eq!(private[..], hex(expected));
    assert_eq!(IpHeader::parse(&private), Some((header, &[9, 0][..])));
    assert_eq!(header.with_data::<38>(&[9; 3]), None);
    assert_eq!(IpHeader::parse(&private[..35]), None);
    private[1] = 0x50;
    assert_eq!(IpHeader::parse(&private), None);
}

#[test]
fn an_xrc_target_names_its_qp_in_place_of_an_ee_context() {
    let rep = Rep {
        eecn: Qpn::new(0x0a_0b0c),
        ..Default::default()
    };
    assert_eq!(
        rep.to_mad(1)[24 + 12..][..8],
        [0, 0, 0, 0, 0x0a, 0x0b, 0x0c, 0]
    );
    assert_eq!(rep.sender_qp(), rep.eecn);
    assert_eq!(
        Rep {
            qpn: Qpn::new(7),
            ..rep
        }
        .sender_qp(),
        Qpn::new(7)
    );
}

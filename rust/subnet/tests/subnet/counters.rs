// SPDX-License-Identifier: GPL-2.0

//! The performance management agent.

use crate::sim::*;

const BASIC: u16 = 0x12;
const EXTENDED: u16 = 0x1d;

/// Reads a port of switch B, after resetting the counters in `select`.
fn query(sim: &mut Sim, attribute: u16, number: u8, select: u32) -> Vec<u8> {
    let mut mad = request(4, attribute, 0, (select != 0).then_some(&[]));
    [_, mad[82], mad[66], mad[67]] = select.to_be_bytes();
    mad[65] = number;
    let answer = sim.exchange(datagram(1, 1, sim.lid(B)), mad).unwrap();
    assert_eq!((answer[5], answer[65]), (0, number));
    answer[64..].to_vec()
}

fn value(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0, |value, &byte| (value << 8) | u64::from(byte))
}

fn extended(sim: &mut Sim, number: u8, select: u32) -> Vec<u64> {
    query(sim, EXTENDED, number, select)[8..72]
        .chunks(8)
        .map(value)
        .collect()
}

#[test]
fn every_node_has_the_agent() {
    let mut sim = swept_ring();
    for node in 0..7 {
        let lid = sim.lid(node);
        let class = sim.ask(lid, request(4, 1, 0, None)).unwrap();
        assert_eq!(class.data[..8], [1, 1, 0x13, 0, 0, 0, 0, 18]);
        for (number, status) in [(0, 0), (1, 0), (0xff, 0), (21, 0x1c)] {
            assert_eq!(
                sim.ask(lid, request(4, BASIC, 0, Some(&[0, number])))
                    .unwrap()
                    .status,
                status
            );
        }
    }
    assert_eq!(
        sim.ask(sim.lid(B), request(4, 0x16, 0, None))
            .unwrap()
            .status,
        0x0c
    );
}

#[test]
fn traffic_is_counted_by_kind_and_each_attribute_is_reset_apart() {
    let mut sim = swept_ring();
    sim.set(TO_A, MFT, 0, &[0, 0x04]);
    sim.set(TO_B, MFT, 0, &[0, 0x02]);
    assert_eq!(extended(&mut sim, 1, 0xff), [0; 8]);
    query(&mut sim, BASIC, 1, 0xffff);
    let total = sim.subnet.counters(port(B, 1)).sent_packets;

    sim.send(packets(sim.lid(1))).unwrap();
    sim.send(Packets {
        count: 2,
        bytes: 80,
        ..packets(0xc000)
    })
    .unwrap();
    sim.send_from(
        port(1, 1),
        Packets {
            count: 7,
            bytes: 400,
            ..packets(1)
        },
    )
    .unwrap();
    assert_eq!(extended(&mut sim, 1, 0), [95, 100, 5, 7, 3, 7, 2, 0]);
    assert_eq!(extended(&mut sim, 1, 0x45), [0, 100, 0, 7, 3, 7, 0, 0]);
    let basic = query(&mut sim, BASIC, 1, 1 << 13);
    assert_eq!(
        Vec::from_iter(basic[24..40].chunks(4).map(value)),
        [95, 0, 5, 7]
    );
    assert_eq!(sim.subnet.counters(port(B, 1)).sent_packets, total + 5);
}

#[test]
fn each_counter_is_set_by_its_name_and_reset_by_its_bit() {
    let fields = [
        ("SymbolErrorCounter", 4..6, 0xffff),
        ("linkerrorrecoverycounter", 6..7, 0xff),
        ("LINKDOWNEDCOUNTER", 7..8, 0xff),
        ("PortRcvErrors", 8..10, 0xffff),
        ("PortRcvRemotePhysicalErrors", 10..12, 0xffff),
        ("PortRcvSwitchRelayErrors", 12..14, 0xffff),
        ("PortXmitDiscards", 14..16, 0xffff),
        ("PortXmitConstraintErrors", 16..17, 0xff),
        ("PortRcvConstraintErrors", 17..18, 0xff),
        ("LocalLinkIntegrityErrors", 19..20, 0xf0),
        ("ExcessiveBufferOverrunErrors", 19..20, 0x0f),
        ("VL15Dropped", 22..24, 0xffff),
        ("PortXmitData", 24..28, 0xffff_ffff),
        ("PortRcvData", 28..32, 0xffff_ffff),
        ("PortXmitPkts", 32..36, 0xffff_ffff),
        ("PortRcvPkts", 36..40, 0xffff_ffff),
        ("PortXmitWait", 40..44, 0xffff_ffffu64),
    ];
    let mut sim = swept_ring();
    for (bit, (name, place, mask)) in (0..).zip(fields) {
        // The second time, there is a baseline to forget.
        for count in [mask >> mask.trailing_zeros(), 5] {
            sim.subnet
                .set_counter(port(B, 7), name.as_bytes(), count)
                .unwrap();
            let mut data = query(&mut sim, BASIC, 7, 0xffff & !(1 << bit));
            assert_eq!(
                value(&data[place.clone()]),
                count << mask.trailing_zeros(),
                "{name}"
            );
            data[place.clone()].fill(0);
            assert_eq!(data[4..], [0; 188], "{name}");
            assert_eq!(
                value(&query(&mut sim, BASIC, 7, 1 << bit)[place.clone()]),
                0,
                "{name}"
            );
        }
    }
}

#[test]
fn all_ports_add_up_and_a_narrow_counter_sticks() {
    let mut sim = swept_ring();
    for (number, name, count) in [
        (7, "VL15Dropped", 3),
        (8, "VL15Dropped", 4),
        (7, "PortRcvData", 1 << 40),
        (9, "PortMulticastRcvPkts", 6),
    ] {
        sim.subnet
            .set_counter(port(B, number), name.as_bytes(), count)
            .unwrap();
    }
    assert_eq!(query(&mut sim, BASIC, 0xff, 0)[22..24], [0, 7]);
    assert_eq!(query(&mut sim, BASIC, 7, 0)[28..32], [0xff; 4]);
    assert_eq!(
        (extended(&mut sim, 7, 0)[1], extended(&mut sim, 0xff, 0)[7]),
        (1 << 40, 6)
    );
    assert_eq!(sim.subnet.counters(port(B, 7)).received_bytes, 1 << 42);
    query(&mut sim, BASIC, 0xff, 0xffff);
    assert_eq!(query(&mut sim, BASIC, 8, 0)[22..24], [0, 0]);
}

#[test]
fn what_cannot_be_set() {
    let subnet = &mut ring().subnet;
    assert_eq!(
        subnet.set_counter(port(0, 2), b"PortXmitData", 1),
        Err(CounterError::NoPort)
    );
    assert_eq!(
        subnet.set_counter(SM, b"PortXmit", 1),
        Err(CounterError::UnknownName)
    );
    let error = subnet
        .set_counter(SM, b"LinkDownedCounter", 256)
        .unwrap_err();
    assert_eq!(error.to_string(), "the counter holds at most 255");
}

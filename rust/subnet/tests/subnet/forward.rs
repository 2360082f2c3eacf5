// SPDX-License-Identifier: GPL-2.0

//! Packets follow the tables that the manager wrote.

use crate::sim::*;

fn route(sim: &mut Sim, switch: &[u8], lid: u16, port: u8) {
    let mut block = sim.get(switch, LFT, 0).data;
    block[usize::from(lid)] = port;
    sim.set(switch, LFT, 0, &block);
}

/// Sets a switch's ports for the multicast LID 0xc021.
fn group(sim: &mut Sim, switch: &[u8], ports: &[u8]) {
    let mask: u32 = ports.iter().map(|port| 1 << port).sum();
    for (position, half) in [(0, mask as u16), (1, (mask >> 16) as u16)] {
        sim.set(
            switch,
            MFT,
            (position << 28) | 1,
            &u32::from(half).to_be_bytes(),
        );
    }
}

/// Sends packets, and returns each port that sent or received any, with how many of each.
fn crossed(sim: &mut Sim, packets: Packets) -> Vec<(u32, u8, u64, u64)> {
    let before: Vec<_> = sim
        .ports()
        .into_iter()
        .map(|port| (port, sim.subnet.counters(port)))
        .collect();
    let _ = sim.send(packets);
    let grown = before.into_iter().map(|(port, old)| {
        let new = sim.subnet.counters(port);
        let (sent, received) = (
            new.sent_packets - old.sent_packets,
            new.received_packets - old.received_packets,
        );
        assert_eq!(new.sent_bytes - old.sent_bytes, 100 * sent);
        assert_eq!(new.received_bytes - old.received_bytes, 100 * received);
        (port.node.0, port.port, sent, received)
    });
    grown
        .filter(|&(.., sent, received)| sent + received != 0)
        .collect()
}

#[test]
fn a_sweep_makes_every_port_active_and_reachable() {
    let mut sim = ring();
    assert_eq!(sim.send(packets(2)), Err(Loss::LinkNotReady));
    assert_eq!(sim.sweep(), 8);
    for port in sim.ports() {
        let status = sim.status(port);
        let is_up = status.cable.is_some() || port.port == 0;
        assert_eq!(
            status.state,
            if is_up {
                PortState::Active
            } else {
                PortState::Down
            }
        );
        assert_eq!(sim.subnet.counters(port).link_downs, 0);
        if let Some(guid) = status.guid {
            let reply = sim.ask(status.lid, request(1, NODE_INFO, 0, None)).unwrap();
            assert_eq!(reply.data[20..28], guid.to_be_bytes());
        }
    }
    assert_eq!(sim.subnet.next_deadline(), None);
}

#[test]
fn only_the_ports_on_the_route_count() {
    let mut sim = swept_ring();
    let lid = sim.lid(2);
    assert_eq!(sim.send(packets(lid)), Ok(vec![2]));
    let ends = [(0, 1, 3, 0), (2, 1, 0, 3), (A, 1, 0, 3)];
    let short = [(A, 3, 3, 0), (C, 1, 3, 0), (C, 2, 0, 3)];
    assert_eq!(crossed(&mut sim, packets(lid)), [ends, short].concat());

    route(&mut sim, TO_A, lid, 2);
    let long = [
        (A, 2, 3, 0),
        (B, 2, 3, 0),
        (B, 3, 0, 3),
        (C, 1, 3, 0),
        (C, 3, 0, 3),
    ];
    assert_eq!(crossed(&mut sim, packets(lid)), [&ends[..], &long].concat());
}

#[test]
fn a_wrong_route_loses_traffic() {
    for (port, loss) in [
        (0xff, Loss::NoRoute),
        (21, Loss::NoRoute),
        (2, Loss::NoRoute),
        (0, Loss::UnknownLid),
        (20, Loss::UnknownLid),
        (7, Loss::LinkNotReady),
    ] {
        let mut sim = swept_ring();
        let lid = sim.lid(2);
        route(&mut sim, TO_C, lid, port);
        assert_eq!(sim.send(packets(lid)), Err(loss), "port {port}");
    }
    let mut sim = swept_ring();
    for node in [3, B] {
        assert_eq!(sim.send(packets(sim.lid(node))), Err(Loss::NotReceived));
    }
}

#[test]
fn an_answer_needs_a_route_too() {
    let mut sim = swept_ring();
    route(&mut sim, TO_B, 1, 0xff);
    assert_eq!(
        sim.ask(sim.lid(3), request(1, NODE_INFO, 0, None)),
        Err(Loss::NoRoute)
    );
}

#[test]
fn a_loop_ends_at_the_hop_limit() {
    let mut sim = swept_ring();
    let lid = sim.lid(2);
    [TO_A, TO_B, TO_C]
        .iter()
        .for_each(|switch| route(&mut sim, switch, lid, 2));
    assert_eq!(sim.send(packets(lid)), Err(Loss::HopLimit));
    let sent: u64 = crossed(&mut sim, packets(lid))
        .iter()
        .map(|port| port.2)
        .sum();
    assert_eq!(sent, 3 * (1 + 128));
}

#[test]
fn a_port_has_the_lids_of_its_lmc_and_a_switch_those_up_to_its_top() {
    let mut sim = swept_ring();
    sim.amend(&[1, 2, 1], 1, &[(17, 20), (34, 2)]);
    for lid in 19..=24 {
        route(&mut sim, TO_A, lid, 2);
        route(&mut sim, TO_B, lid, 1);
    }
    assert_eq!(sim.send(packets(20)), Err(Loss::NoRoute));
    for switch in [TO_A, TO_B] {
        sim.set(switch, SWITCH_INFO, 0, &24u64.to_be_bytes());
    }
    assert!((19..=24)
        .filter(|&lid| sim.send(packets(lid)) == Ok(vec![1]))
        .eq(20..24));
}

#[test]
fn an_armed_port_receives_but_does_not_send() {
    let mut sim = pair(true, 4, Speed::Sdr);
    sim.amend(&[], 1, &[(17, 1), (32, 3)]);
    sim.amend(&[], 1, &[(32, 4)]);
    sim.amend(&[1], 1, &[(17, 2)]);
    assert_eq!(sim.send(packets(2)), Err(Loss::LinkNotReady));
    sim.amend(&[1], 1, &[(32, 3)]);
    assert_eq!(sim.send(packets(2)), Ok(vec![1]));
    assert_eq!(sim.send(packets(0xc000)), Ok(vec![1]));
    assert_eq!(
        sim.send_from(port(1, 1), packets(1)),
        Err(Loss::LinkNotReady)
    );
}

#[test]
fn each_link_has_its_mtu() {
    let mut sim = swept_ring();
    let [to_1, to_2] = [1, 2].map(|node| packets(sim.lid(node)));
    sim.amend(TO_A, 2, &[(36, 0x30)]);
    assert_eq!(
        sim.send(Packets {
            longest: 1024,
            ..to_1
        }),
        Ok(vec![1])
    );
    assert_eq!(
        sim.send(Packets {
            longest: 1025,
            ..to_1
        }),
        Err(Loss::TooLong)
    );
    assert_eq!(
        sim.send(Packets {
            longest: 4096,
            ..to_2
        }),
        Ok(vec![2])
    );
    assert_eq!(sim.subnet.counters(port(A, 2)).send_discards, 3);
}

#[test]
fn a_service_level_needs_a_data_lane_between_each_two_ports() {
    let mut sim = swept_ring();
    let to_1 = packets(sim.lid(1));
    let passing = |sim: &mut Sim, from| {
        Vec::from_iter((0..6).filter(|&sl| sim.send_from(from, Packets { sl, ..to_1 }).is_ok()))
    };
    sim.set(TO_B, SL_TO_VL, 0x0301, &[0x0f, 0x78, 0x12]);
    assert_eq!(passing(&mut sim, SM), [0, 2, 4, 5]);
    assert_eq!(passing(&mut sim, port(2, 1)), [0, 1, 2, 3, 4, 5]);
    sim.amend(TO_B, 1, &[(43, 0x20)]);
    assert_eq!(passing(&mut sim, SM), [0, 4]);

    sim.set(&[], SL_TO_VL, 0, &[0xf0]);
    assert_eq!(sim.send(to_1), Err(Loss::NoVirtualLane));
    assert!(sim.ask(to_1.dlid, request(1, NODE_INFO, 0, None)).is_ok());
}

#[test]
fn a_switch_enforces_partitions_where_it_is_told_to() {
    let keys = [0x0001, 0x8001, 0x0002, 0x8002, 0x8003, 0x8000];
    for (switch, bits, passing) in [
        (TO_A, 0x00, &keys[..]),
        (TO_A, 0x04, &keys),
        // A limited member may not claim to be a full one, and may not hear another.
        (TO_A, 0x08, &[0x0001, 0x0002, 0x8002]),
        (TO_B, 0x04, &[0x8001, 0x0002, 0x8002]),
    ] {
        let mut sim = swept_ring();
        let to_1 = packets(sim.lid(1));
        sim.set(switch, PKEY_TABLE, 1 << 16, &[0x00, 0x01, 0x80, 0x02]);
        assert_eq!(
            sim.amend(switch, 1, &[(43, 0x40 | bits)]).data[43],
            0x40 | bits
        );
        for pkey in keys {
            let expected = if passing.contains(&pkey) {
                Ok(vec![1])
            } else {
                Err(Loss::Partition)
            };
            assert_eq!(
                sim.send(Packets { pkey, ..to_1 }),
                expected,
                "{bits} {pkey:#x}"
            );
        }
        assert!(sim.ask(to_1.dlid, request(1, NODE_INFO, 0, None)).is_ok());
    }
}

#[test]
fn an_unattached_node_checks_the_p_key_and_answers_with_its_own() {
    let mut sim = swept_ring();
    let (to, mad) = (datagram(1, 1, sim.lid(3)), request(4, 1, 0, None));
    sim.set(&[1, 2, 20], PKEY_TABLE, 0, &[0x7f, 0xff]);
    assert_eq!(
        sim.post(SM, Datagram { pkey: 0x7fff, ..to }, mad),
        Err(Loss::Partition)
    );
    assert_eq!(sim.post(SM, Datagram { sl: 5, ..to }, mad), Ok(()));
    assert_eq!(
        sim.unclaimed[0].1,
        Datagram {
            sl: 5,
            pkey: 0x7fff,
            ..datagram(1, to.dlid, 1)
        }
    );

    sim.subnet.count_bad_qkey(port(3, 1));
    sim.subnet.count_bad_qkey(port(3, 1));
    assert_eq!(sim.amend(&[1, 2, 20], 1, &[]).data[46..50], [0, 1, 0, 2]);
    assert_eq!(
        sim.amend(&[1, 2, 20], 1, &[(47, 0)]).data[46..50],
        [0, 0, 0, 2]
    );
}

#[test]
fn other_classes_reach_a_host_and_are_refused_elsewhere() {
    let mut sim = swept_ring();
    let mad = request(0x0a, 0x17, 0, None);
    for node in [0, 2] {
        let to = datagram(1, 1, sim.lid(node));
        sim.post(SM, to, mad).unwrap();
        assert_eq!(sim.unclaimed.pop(), Some((port(node, 1), to, mad)));
    }
    for node in [3, A, B] {
        assert_eq!(sim.ask(sim.lid(node), mad).unwrap().status, 0x0c);
    }
    let smp = request(1, NODE_INFO, 0, None);
    for (src_qp, dst_qp) in [(1, 1), (1, 0), (0, 1), (2, 2)] {
        let to = Datagram {
            src_qp,
            dst_qp,
            ..datagram(0, 1, sim.lid(A))
        };
        assert_eq!(sim.post(SM, to, smp), Err(Loss::NotReceived));
    }
}

#[test]
fn a_multicast_follows_its_tree_and_never_turns_back() {
    let mut sim = swept_ring();
    group(&mut sim, TO_A, &[0, 1, 2]);
    group(&mut sim, TO_B, &[1, 2, 3, 20]);
    group(&mut sim, TO_C, &[1, 3]);
    assert_eq!(sim.send(packets(0xc021)), Ok(vec![1, 2]));
    assert_eq!(sim.send_from(port(1, 1), packets(0xc021)), Ok(vec![0, 2]));
    let ports = crossed(&mut sim, packets(0xc021));
    assert!(
        ports.len() == 12 && ports.contains(&(3, 1, 0, 3)),
        "{ports:?}"
    );
    for other in [0xc020, 0xc001, 0xc421, 0xffff] {
        assert_eq!(sim.send(packets(other)), Ok(vec![]));
    }
    sim.plug(port(B, 2), false);
    assert_eq!(sim.send(packets(0xc021)), Ok(vec![1]));
}

#[test]
fn a_multicast_loop_ends() {
    let mut sim = swept_ring();
    [TO_A, TO_B, TO_C]
        .iter()
        .for_each(|switch| group(&mut sim, switch, &[1, 2, 3]));
    for _ in 0..2 {
        assert_eq!(sim.send(packets(0xc021)), Ok(vec![1, 2]));
    }
    // PortRcvSwitchRelayErrors.
    let counters = sim
        .ask(sim.lid(B), request(4, 0x12, 0, Some(&[0, 2])))
        .unwrap();
    assert_eq!(counters.data[12..14], [0, 6]);
}

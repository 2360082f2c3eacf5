// SPDX-License-Identifier: GPL-2.0

//! Bad plans, and large ones.

use BuildError::*;

use crate::sim::*;

fn small() -> Builder<Heap> {
    with_nodes(
        &[(Kind::Adapter, 2), (Kind::Switch, 4), (Kind::Router, 1)],
        &[0],
    )
}

#[test]
fn a_node_reads_back() {
    let sim = Sim::new(small());
    assert_eq!(sim.subnet.nodes(), 3);
    assert_eq!(
        sim.subnet.node(NodeId(2)),
        Some(node(Kind::Router, 1, 0x300))
    );
    assert_eq!(
        [0, 1, 3].map(|node| sim.subnet.is_attached(NodeId(node))),
        [true, false, false]
    );
    let guids = Vec::from_iter(
        sim.ports()
            .iter()
            .map(|port| sim.status(*port).guid.unwrap_or(0)),
    );
    assert_eq!(guids, [0x101, 0x102, 0x200, 0, 0, 0, 0, 0x301]);
}

#[test]
fn bad_nodes() {
    let (good, id) = (node(Kind::Switch, 254, 9), NodeId(3));
    for (node, error) in [
        (Node { ports: 0, ..good }, BadPortCount(id)),
        (Node { ports: 255, ..good }, BadPortCount(id)),
        (Node { guid: 0, ..good }, NoNodeGuid(id)),
        (
            Node {
                vendor_id: 1 << 24,
                ..good
            },
            BadVendor(id),
        ),
        (
            Node {
                id: &[b'x'; 65],
                ..good
            },
            TextTooLong(id),
        ),
        (
            Node {
                description: &[b'x'; 65],
                ..good
            },
            TextTooLong(id),
        ),
    ] {
        assert_eq!(
            (small().add_node(&node), error.node()),
            (Err(error), Some(id))
        );
    }
    assert_eq!(
        small().add_node(&Node {
            id: &[b'x'; 64],
            ..good
        }),
        Ok(id)
    );
    assert_eq!(Builder::<Heap>::new().finish().err(), Some(Empty));
}

#[test]
fn bad_cables_and_attachments() {
    let free = port(1, 2);
    for (cable, error) in [
        (cable(free, port(3, 1)), NoNode(NodeId(3))),
        (cable(free, port(0, 3)), NoPort(port(0, 3))),
        (cable(port(0, 0), free), NoPort(port(0, 0))),
        (cable(port(1, 0), free), NoPort(port(1, 0))),
        (cable(free, free), CabledToItself(free)),
        (cable(free, SM), CabledTwice(SM)),
        (
            Cable {
                width: 3,
                ..cable(free, port(0, 2))
            },
            BadWidth(free),
        ),
    ] {
        let mut builder = small();
        builder
            .add_cable(&crate::sim::cable(SM, port(1, 1)))
            .unwrap();
        assert_eq!(builder.add_cable(&cable), Err(error));
    }
    assert_eq!(CabledTwice(free).to_string(), "port 2 has two cables");
    assert_eq!(small().add_cable(&cable(free, port(1, 3))), Ok(()));
    let errors = [AttachedTwice, NotAnAdapter, NotAnAdapter, NoNode];
    for (node, error) in (0..).map(NodeId).zip(errors) {
        assert_eq!(small().attach(node), Err(error(node)));
    }
}

#[test]
fn guids_are_unique_but_for_a_port_and_its_own_node() {
    let finish = |guids: &[(PortId, u64)]| {
        let mut builder = small();
        guids
            .iter()
            .try_for_each(|&(port, guid)| builder.set_port_guid(port, guid))?;
        builder.finish().map(drop)
    };
    let (second, router) = (port(0, 2), port(2, 1));
    let twice = |guid, user| Err(DuplicateGuid { guid, user });
    assert_eq!(finish(&[(second, 0x100)]), Ok(()));
    assert_eq!(
        finish(&[(SM, 0x100), (second, 0x100)]),
        twice(0x100, second)
    );
    assert_eq!(finish(&[(router, 0x102)]), twice(0x102, router));
    assert_eq!(finish(&[(router, 0x200)]), twice(0x200, router));
    assert_eq!(finish(&[(SM, 0)]), Err(NoPortGuid(SM)));
    assert_eq!(finish(&[(port(1, 1), 9)]), Err(SwitchPortGuid(port(1, 1))));
    for (added, error) in [
        (node(Kind::Switch, 1, 0x200), twice(0x200, port(3, 0))),
        (node(Kind::Adapter, 1, 9), Err(NoPortGuid(port(3, 1)))),
    ] {
        let mut builder = small();
        builder.add_node(&added).unwrap();
        assert_eq!(builder.finish().map(drop), error);
    }
}

#[test]
fn a_plan_is_bounded() {
    for (kind, ports, most, error) in [
        (Kind::Adapter, 1, MAX_NODES, TooManyNodes),
        (Kind::Switch, 1, MAX_LIDS, TooManyLids),
        (Kind::Switch, 254, MAX_TOTAL_PORTS / 255, TooManyPorts),
    ] {
        let mut builder = Builder::<Heap>::new();
        let mut add = || builder.add_node(&node(kind, ports, 1));
        assert!((0..most).all(|_| add().is_ok()));
        assert_eq!(add(), Err(error));
        assert!(memory::live() < 200 << 20, "{}", memory::live());
    }
    let mut builder = with_nodes(&vec![(Kind::Adapter, 1); MAX_LIDS as usize + 1], &[]);
    let mut join = |pair: u32| builder.add_cable(&cable(port(2 * pair, 1), port(2 * pair + 1, 1)));
    assert!((0..MAX_LIDS / 2).all(|pair| join(pair).is_ok()));
    assert_eq!(join(MAX_LIDS / 2), Err(TooManyLids));
}

#[test]
fn any_allocation_may_fail() {
    let build = || {
        let mut builder = Builder::<Heap>::new();
        builder.add_node(&node(Kind::Adapter, 1, 1))?;
        builder.add_node(&node(Kind::Switch, 2, 2))?;
        builder.set_port_guid(SM, 1)?;
        builder.finish().map(drop)
    };
    for successes in 0.. {
        memory::fail_after(successes);
        let outcome = build();
        assert_eq!(memory::live(), 0);
        if memory::disarm() {
            return assert!(outcome.is_ok() && successes > 10);
        }
        assert_eq!(outcome, Err(NoMemory));
    }
}

#[test]
fn ten_thousand_adapters_take_a_kilobyte_each() {
    let mut sim = tree(100, 100);
    assert!(memory::live() < 10_000 * 1100, "{}", memory::live());
    let before = memory::live();
    assert_eq!(sim.sweep(), 10_101);
    assert_eq!(memory::live() - before, 101 * 3 * 4096);
    assert_eq!(sim.send(packets(sim.lid(9999))), Ok(vec![9999]));
}

#[test]
fn the_last_port_and_the_last_lid_work() {
    let mut sim = tree(1, 253);
    sim.sweep();
    sim.amend(&[1, 253], 1, &[(16, 0xbf), (17, 0xff)]);
    sim.set(&[1], SWITCH_INFO, 0, &0xbfffu64.to_be_bytes());
    sim.set(&[1], LFT, 767, &[253; 64]);
    sim.set(&[1], MFT, (15 << 28) | 31, &[0xff; 64]);
    assert_eq!(sim.send(packets(0xbfff)), Ok(vec![252]));
    assert_eq!(sim.send(packets(0xc3ff)), Ok(vec![252]));
}

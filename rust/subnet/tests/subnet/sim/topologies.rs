// SPDX-License-Identifier: GPL-2.0

//! Plans for the tests. Node 0 is always the manager's adapter.

use super::*;

pub(crate) fn node(kind: Kind, ports: u8, guid: u64) -> Node<'static> {
    Node {
        kind,
        ports,
        guid,
        system_guid: 0x100,
        vendor_id: 0x01_0203,
        device_id: 0x0405,
        is_enhanced: false,
        id: b"an ID",
        description: b"a node",
    }
}

pub(crate) fn cable(a: PortId, b: PortId) -> Cable {
    Cable {
        ends: [a, b],
        width: 4,
        speed: Speed::Sdr,
    }
}

/// Node `n` has the GUID `(n + 1) << 8`, and its ports have those that follow.
pub(crate) fn with_nodes(nodes: &[(Kind, u8)], attached: &[u32]) -> Builder<Heap> {
    let mut builder = Builder::new();
    for (index, &(kind, ports)) in (0..).zip(nodes) {
        let guid = u64::from(index + 1) << 8;
        // Of two switches that follow each other, one has an enhanced port 0.
        let plan = Node {
            is_enhanced: index % 2 == 1,
            ..node(kind, ports, guid)
        };
        assert_eq!(builder.add_node(&plan), Ok(NodeId(index)));
        for number in (1..=ports).filter(|_| kind != Kind::Switch) {
            builder
                .set_port_guid(port(index, number), guid + u64::from(number))
                .unwrap();
        }
    }
    attached
        .iter()
        .for_each(|&node| builder.attach(NodeId(node)).unwrap());
    builder
}

/// Two adapters on one cable. The far one is at the path `[1]`.
pub(crate) fn pair(is_attached: bool, width: u8, speed: Speed) -> Sim {
    let attached: &[u32] = if is_attached { &[0, 1] } else { &[0] };
    let mut builder = with_nodes(&[(Kind::Adapter, 1); 2], attached);
    builder
        .add_cable(&Cable {
            width,
            speed,
            ..cable(SM, port(1, 1))
        })
        .unwrap();
    Sim::new(builder)
}

// The switches of the ring, and the paths to them.
pub(crate) const A: u32 = 4;
pub(crate) const B: u32 = 5;
pub(crate) const C: u32 = 6;
pub(crate) const TO_A: &[u8] = &[1];
pub(crate) const TO_B: &[u8] = &[1, 2];
pub(crate) const TO_C: &[u8] = &[1, 3];

/// Three switches in a ring, in which port 2 of each leads to port 3 of the next. Their ports 1 have
/// the attached adapters 0, 1 and 2. Adapter 3 is not attached, and has ports on B/20 and C/20.
pub(crate) fn ring() -> Sim {
    let (adapter, switch) = ((Kind::Adapter, 1), (Kind::Switch, 20));
    let nodes = [
        adapter,
        adapter,
        adapter,
        (Kind::Adapter, 2),
        switch,
        switch,
        switch,
    ];
    let mut builder = with_nodes(&nodes, &[0, 1, 2]);
    let mut join = |a, b| builder.add_cable(&cable(a, b)).unwrap();
    for index in 0..3 {
        join(port(index, 1), port(A + index, 1));
        join(port(A + index, 2), port(A + (index + 1) % 3, 3));
    }
    join(port(3, 1), port(B, 20));
    join(port(3, 2), port(C, 20));
    Sim::new(builder)
}

pub(crate) fn swept_ring() -> Sim {
    let mut sim = ring();
    sim.sweep();
    sim
}

/// A tree of two levels, with the adapters first. The first and the last of them are attached.
pub(crate) fn tree(leaves: u8, per_leaf: u8) -> Sim {
    let adapters = u32::from(leaves) * u32::from(per_leaf);
    let mut nodes = vec![(Kind::Adapter, 1); adapters as usize];
    nodes.extend(vec![(Kind::Switch, per_leaf + 1); leaves.into()]);
    nodes.push((Kind::Switch, leaves));
    let mut builder = with_nodes(&nodes, &[0, adapters - 1]);
    let mut join = |a, b| builder.add_cable(&cable(a, b)).unwrap();
    let mut adapter = 0..;
    for (leaf, number) in (adapters..).zip(1..=leaves) {
        (1..=per_leaf).for_each(|down| join(port(adapter.next().unwrap(), 1), port(leaf, down)));
        join(
            port(leaf, per_leaf + 1),
            port(adapters + u32::from(leaves), number),
        );
    }
    Sim::new(builder)
}

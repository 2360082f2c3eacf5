// SPDX-License-Identifier: GPL-2.0

//! The subnet management agent.

use crate::sim::*;

const FAR: &[u8] = &[1];

/// The far adapter's agent is the same whether the host or the subnet calls it.
fn both() -> [Sim; 2] {
    [false, true].map(|is_attached| pair(is_attached, 4, Speed::Sdr))
}

fn linked() -> Sim {
    pair(true, 4, Speed::Sdr)
}

#[test]
fn an_adapter_describes_itself() {
    for mut sim in both() {
        let node = sim.get(FAR, NODE_INFO, 0).data;
        assert_eq!(node[..4], [1, 1, 1, 1]);
        assert_eq!(
            node[4..28],
            [0x100u64, 0x200, 0x201].map(u64::to_be_bytes).concat()
        );
        assert_eq!(node[28..40], [0, 32, 4, 5, 0, 0, 0, 0, 1, 1, 2, 3]);
        assert_eq!(sim.get(FAR, 0x10, 0).data[..7], *b"a node\0");
        assert_eq!(sim.get(FAR, 0x14, 0).data[..8], 0x201u64.to_be_bytes());
        assert_eq!(
            sim.get(FAR, PKEY_TABLE, 1 << 16).data[..4],
            [0xff, 0xff, 0, 0]
        );

        let has_cm = u8::from(sim.subnet.is_attached(NodeId(1)));
        for modifier in [0, 1, 0x8000_0001] {
            let port = sim.get(FAR, PORT_INFO, modifier).data;
            assert_eq!(port[20..24], [0x06, 0x40 | has_cm, 0x08, 0x48]);
            assert_eq!(
                port[28..41],
                [1, 3, 3, 2, 0x12, 0x52, 0, 0x11, 0x50, 0x40, 0, 8, 8]
            );
            // opensm resets a link whose MTU or operational VLs differ from their capabilities.
            assert_eq!((port[41], port[43]), (port[36] >> 4, port[37]));
        }
    }
}

#[test]
fn a_switch_describes_itself() {
    let mut sim = ring();
    let node = sim.get(TO_B, NODE_INFO, 0).data;
    assert_eq!((&node[..4], node[36]), (&[1, 1, 2, 20][..], 3));
    assert_eq!(node[12..28], [0x600u64; 2].map(u64::to_be_bytes).concat());
    for (path, flags, state) in [(TO_A, 0xc0, 4), (TO_B, 0xc8, 2)] {
        let info = sim.get(path, SWITCH_INFO, 0).data;
        assert_eq!(
            info[..17],
            [0xc0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0, 32, flags]
        );
        assert_eq!(sim.get(path, PORT_INFO, 0).data[32] & 0x0f, state);
    }
    assert_eq!(sim.get(TO_A, PORT_INFO, 7).data[32..34], [0x11, 0x22]);
    assert_eq!(sim.get(TO_A, LFT, 767).data, [0xff; 64]);
    assert_eq!(
        sim.get(TO_A, MFT, (1 << 28) | 31),
        Reply {
            status: 0,
            data: [0; 64]
        }
    );
}

#[test]
fn each_port_of_an_adapter_answers_as_itself() {
    let mut sim = swept_ring();
    for (path, number) in [([1, 2, 20], 1), ([1, 3, 20], 2)] {
        let node = sim.get(&path, NODE_INFO, 0).data;
        assert_eq!((node[27], node[36]), (number, number));
        for (modifier, meant) in [(0, number), (1, 1), (2, 2)] {
            let info = sim.get(&path, PORT_INFO, modifier).data;
            assert_eq!(
                (info[17], info[28]),
                (sim.status(port(3, meant)).lid as u8, number)
            );
        }
    }
}

#[test]
fn a_set_reads_back_and_tells_the_host_once() {
    let mut sim = linked();
    let far = port(1, 1);
    let wanted = [
        (15, 9),
        (17, 4),
        (19, 1),
        (27, 60),
        (34, 2),
        (36, 0x43),
        (38, 7),
        (42, 0xf2),
        (43, 0x20),
        (51, 18),
        (53, 0x88),
    ];
    let reply = sim.amend(FAR, 1, &[&wanted[..], &[(51, 0x80 | 18)]].concat());
    assert_eq!(reply.status, 0);
    assert!(wanted
        .iter()
        .all(|&(offset, byte)| reply.data[offset] == byte));
    let status = sim.status(far);
    assert_eq!(
        (status.lid, status.lmc, status.sm_lid, status.sm_sl),
        (4, 2, 1, 3)
    );
    assert_eq!(
        (status.gid_prefix, status.mtu, status.subnet_timeout),
        (0xfe80_0000_0000_0009, 4, 18)
    );

    for state in [PortState::Armed, PortState::Active] {
        assert_eq!(
            sim.amend(FAR, 1, &[(32, state as u8)]).data[32],
            0x10 | state as u8
        );
        assert_eq!(sim.status(far).state, state);
    }
    sim.amend(FAR, 1, &wanted);
    assert_eq!(sim.host.changes, [(far, true), (far, false), (far, false)]);
}

#[test]
fn only_legal_transitions_happen() {
    // For each state, where a Set of PortState 0 to 5 leads; 0 if it is refused.
    let table = [
        [1, 1, 0, 0, 0, 0],
        [2, 2, 0, 3, 0, 0],
        [3, 2, 0, 3, 4, 0],
        [4, 2, 0, 0, 4, 0],
    ];
    for (from, row) in (1..).zip(table) {
        for (asked, to) in (0..).zip(row) {
            let mut sim = linked();
            sim.plug(SM, from > 1);
            (3..=from).for_each(|step| assert_eq!(sim.amend(&[], 1, &[(32, step)]).status, 0));
            let reply = sim.amend(&[], 1, &[(32, asked)]);
            let expected = if to == 0 { (0x1c, from) } else { (0, to) };
            assert_eq!(
                (reply.status, sim.status(SM).state as u8),
                expected,
                "{from} asked {asked}"
            );
        }
    }
}

#[test]
fn an_invalid_set_changes_nothing() {
    let mut sim = linked();
    let before = sim.get(FAR, PORT_INFO, 1).data;
    for bad in [
        (16, 0xc0),
        (18, 0xff),
        (29, 8),
        (33, 0x52),
        (33, 3),
        (35, 2),
        (36, 0),
        (36, 0x60),
        (43, 0x50),
    ] {
        let reply = sim.amend(FAR, 1, &[(7, 1), (17, 5), (38, 9), bad]);
        assert_eq!((reply.status, reply.data), (0x1c, before), "{bad:?}");
    }
    assert_eq!(
        sim.amend(FAR, 1, &[(29, 0xff), (35, 0x1f), (63, 31)]),
        Reply {
            status: 0,
            data: before
        }
    );
}

#[test]
fn an_adapters_tables_are_kept() {
    let mut sim = linked();
    let mut table = [0; 64];
    table[..4].copy_from_slice(&[0x7f, 0xff, 0x80, 0x01]);
    for attribute in [PKEY_TABLE, PKEY_TABLE, SL_TO_VL] {
        assert_eq!(sim.set(FAR, attribute, 0, &table).data, table);
    }
    assert_eq!(sim.host.changes, [(port(1, 1), false)]);
    assert_eq!(sim.status(port(1, 1)).pkeys[..3], [0x7fff, 0x8001, 0]);
    assert_eq!(
        sim.set(FAR, 0x14, 0, &table).data[..8],
        0x201u64.to_be_bytes()
    );
}

#[test]
fn each_block_of_each_table_of_each_switch_is_its_own() {
    let mut sim = ring();
    let mut places = vec![(LFT, 0, 64), (LFT, 64, 64), (LFT, 767, 64)];
    places.extend([0, 1, 31, 1 << 28, (1 << 28) | 31].map(|modifier| (MFT, modifier, 64)));
    places.extend([0, 1 << 16, 20 << 16].map(|modifier| (PKEY_TABLE, modifier, 64)));
    places.extend([0, 0x0001, 0x0100, 0x1400, 0x1414].map(|modifier| (SL_TO_VL, modifier, 8)));
    places.extend([0x1_0001, 0x3_0001, 0x1_0014].map(|modifier| (0x18, modifier, 16)));
    let all = || {
        (1..).zip(
            [TO_A, TO_B]
                .into_iter()
                .flat_map(|path| places.iter().map(move |place| (path, *place))),
        )
    };
    for (mark, (path, (attribute, modifier, _))) in all() {
        assert_eq!(sim.set(path, attribute, modifier, &[mark; 64]).status, 0);
    }
    for (mark, (path, (attribute, modifier, len))) in all() {
        let expected = std::array::from_fn(|at| if at < len { mark } else { 0 });
        assert_eq!(
            sim.get(path, attribute, modifier).data,
            expected,
            "{attribute:#x} {modifier:#x}"
        );
    }
}

#[test]
fn a_table_that_cannot_grow_is_busy_and_unchanged() {
    let mut sim = ring();
    for (attribute, modifier) in [(LFT, 0), (MFT, 0), (SL_TO_VL, 0x0102), (0x18, 0x1_0001)] {
        let data = sim.get(TO_A, attribute, modifier).data;
        memory::fail_after(0);
        assert_eq!(
            sim.set(TO_A, attribute, modifier, &[1; 64]),
            Reply { status: 1, data }
        );
        let before = memory::live();
        assert_eq!(sim.set(TO_A, attribute, modifier, &[1; 64]).data[0], 1);
        assert_eq!(memory::live() - before, 4096);
    }
}

#[test]
fn what_is_refused() {
    for mut sim in both() {
        for (attribute, modifier) in [
            (PORT_INFO, 2),
            (PORT_INFO, 0x101),
            (PKEY_TABLE, 1),
            (0x14, 1),
            (0x18, 0),
        ] {
            assert_eq!(sim.get(FAR, attribute, modifier).status, 0x1c);
        }
        for attribute in [SWITCH_INFO, LFT, MFT, 0x31] {
            assert_eq!(sim.get(FAR, attribute, 0).status, 0x0c);
        }
        assert_eq!(sim.set(FAR, NODE_INFO, 0, &[]).status, 0x0c);
        let mut version = along(FAR, request(1, NODE_INFO, 0, None));
        version[2] = 2;
        assert_eq!(sim.ask(PERMISSIVE, version).unwrap().status, 0x04);
    }
    let mut sim = ring();
    for (attribute, modifier) in [
        (PORT_INFO, 21),
        (PKEY_TABLE, 21 << 16),
        (SL_TO_VL, 21),
        (SL_TO_VL, 21 << 8),
        (SL_TO_VL, 0x3_0000),
        (LFT, 768),
        (MFT, 32),
        (MFT, 2 << 28),
    ] {
        assert_eq!(
            sim.get(TO_A, attribute, modifier).status,
            0x1c,
            "{attribute:#x} {modifier:#x}"
        );
    }
    assert_eq!(sim.set(TO_A, SWITCH_INFO, 0, &[0xc0; 8]).status, 0x1c);
}

#[test]
fn what_is_left_for_a_subnet_manager() {
    let [mut unattached, mut attached] = both();
    for (method, attribute) in [
        (1, 0x20),
        (2, 0x20),
        (1, 0x02),
        (5, 0x02),
        (0x81, NODE_INFO),
    ] {
        let mut mad = along(FAR, request(1, attribute, 0, None));
        mad[3] = method;
        assert_eq!(
            attached.post(SM, datagram(0, PERMISSIVE, PERMISSIVE), mad),
            Ok(())
        );
        assert_eq!(attached.unclaimed.pop().unwrap().0, port(1, 1));
        let expected = if method <= 2 {
            Ok(0x0c)
        } else {
            Err(Loss::NotReceived)
        };
        assert_eq!(
            unattached.ask(PERMISSIVE, mad).map(|reply| reply.status),
            expected
        );
    }
}

fn keyed(key: u64, set: Option<&[u8]>) -> Mad {
    let mut mad = along(FAR, request(1, PORT_INFO, 0, set));
    mad[24..32].copy_from_slice(&key.to_be_bytes());
    mad
}

/// Returns the last bytes of the key and of the violation count that a Get sees.
fn peek(sim: &mut Sim, key: u64, at_ms: u32) -> Option<(u8, u8)> {
    sim.now = Instant(0).after_ms(at_ms);
    let reply = sim.ask(PERMISSIVE, keyed(key, None));
    reply.ok().map(|reply| (reply.data[7], reply.data[45]))
}

#[test]
fn the_protection_level_decides_what_a_stranger_sees() {
    for (level, seen) in [(0, Some((9, 0))), (1, Some((0, 0))), (2, None), (3, None)] {
        for mut sim in both() {
            let info = sim.amend(FAR, 1, &[(7, 9), (34, level << 6)]).data;
            assert_eq!(peek(&mut sim, 8, 0), seen);
            assert_eq!(
                sim.ask(PERMISSIVE, keyed(8, Some(&info))),
                Err(Loss::BadKey)
            );
            assert_eq!(peek(&mut sim, 9, u32::MAX), Some((9, 1 + level / 2)));
        }
    }
}

#[test]
fn every_bit_of_the_m_key_counts() {
    let mut sim = linked();
    sim.amend(FAR, 1, &[(7, 9), (34, 0x80)]);
    for bit in 0..64 {
        assert_eq!(peek(&mut sim, 9 ^ (1 << bit), 0), None, "bit {bit}");
    }
    assert_eq!(peek(&mut sim, 9, 0), Some((9, 64)));
}

#[test]
fn the_lease_runs_from_a_violation_until_the_key_is_shown() {
    let mut sim = linked();
    sim.amend(FAR, 1, &[(7, 9), (27, 5), (34, 0x80)]);
    assert_eq!(peek(&mut sim, 0, 10_000), None);
    assert_eq!(peek(&mut sim, 9, 14_000), Some((9, 1)));
    assert_eq!(peek(&mut sim, 0, 20_000), None);
    assert_eq!(peek(&mut sim, 0, 24_999), None);
    assert_eq!(peek(&mut sim, 0, 25_000), Some((9, 3)));
}

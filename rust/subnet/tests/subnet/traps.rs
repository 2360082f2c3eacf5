// SPDX-License-Identifier: GPL-2.0

//! Traps, their repeats, and their repression.

use crate::sim::*;

/// Takes the traps that have reached the manager.
fn heard(sim: &mut Sim) -> Vec<(u16, Mad)> {
    let traps = sim.unclaimed.drain(..).map(|(to, from, mad)| {
        assert_eq!((to, from), (SM, datagram(0, from.slid, 1)));
        assert_eq!((&mad[..4], &mad[16..18]), (&[1, 1, 1, 5][..], &[0, 2][..]));
        (from.slid, mad)
    });
    traps.collect()
}

fn senders(sim: &mut Sim) -> Vec<u16> {
    let mut lids: Vec<_> = heard(sim).iter().map(|trap| trap.0).collect();
    lids.sort_unstable();
    lids
}

fn repress(sim: &mut Sim, (lid, mut mad): (u16, Mad)) {
    mad[3] = 7;
    sim.post(SM, datagram(0, 1, lid), mad).unwrap();
    assert!(sim.unclaimed.is_empty());
}

fn rename(sim: &mut Sim, node: u32, name: &[u8]) {
    sim.subnet
        .set_description(NodeId(node), name, sim.now, &mut sim.host);
    sim.settle().unwrap();
}

#[test]
fn a_switch_tells_of_a_link_until_it_is_repressed() {
    let mut sim = swept_ring();
    assert_eq!(sim.get(TO_B, SWITCH_INFO, 0).data[11], 0);
    sim.plug(port(1, 1), false);
    let [trap] = heard(&mut sim)[..] else {
        panic!()
    };
    let lid = sim.lid(B) as u8;
    assert_eq!(
        trap.1[64..76],
        [0x81, 0, 0, 2, 0, 128, 0, lid, 0, 0, 0, lid]
    );
    assert_eq!(sim.subnet.next_deadline(), Some(Instant(1_000_000_000)));
    sim.wait_ms(999);
    assert_eq!(heard(&mut sim), []);
    sim.wait_ms(1);
    assert_eq!(heard(&mut sim), [trap]);
    repress(&mut sim, trap);
    assert_eq!(sim.subnet.next_deadline(), None);

    // PortStateChange stays until a one is written to it.
    let mut info = sim.get(TO_B, SWITCH_INFO, 0).data;
    for (written, read) in [(0x90, 0x94), (0x94, 0x90)] {
        info[11] = written;
        assert_eq!(sim.set(TO_B, SWITCH_INFO, 0, &info).data[11], read);
    }
}

#[test]
fn a_trap_that_nobody_represses_is_given_up() {
    let mut sim = swept_ring();
    sim.plug(port(1, 1), false);
    (0..20).for_each(|_| sim.wait_ms(1000));
    assert_eq!(
        (heard(&mut sim).len(), sim.subnet.next_deadline()),
        (10, None)
    );
}

#[test]
fn a_late_repress_does_not_hide_the_next_change() {
    let mut sim = swept_ring();
    sim.plug(port(1, 1), false);
    sim.plug(port(1, 1), true);
    let [old, new] = heard(&mut sim)[..] else {
        panic!()
    };
    repress(&mut sim, old);
    sim.wait_ms(1000);
    assert_eq!(heard(&mut sim), [new]);
}

#[test]
fn a_trap_travels_by_the_tables() {
    let mut sim = swept_ring();
    let [a, b] = [A, B].map(|node| sim.lid(node));
    sim.plug(port(A, 2), false);
    assert_eq!(senders(&mut sim), [a]);
    let mut block = sim.get(&[1, 3, 3], LFT, 0).data;
    block[1] = 2;
    sim.set(&[1, 3, 3], LFT, 0, &block);
    sim.wait_ms(1000);
    assert_eq!(senders(&mut sim), [a, b]);
}

#[test]
fn each_sender_keeps_its_own_time() {
    let mut sim = swept_ring();
    for node in [A, B, C] {
        rename(&mut sim, node, b"new");
        sim.wait_ms(100);
    }
    let [a, b, c] = heard(&mut sim)[..] else {
        panic!()
    };
    repress(&mut sim, b);
    for (millis, due) in [(700, &[a][..]), (100, &[]), (100, &[c]), (1000, &[a, c])] {
        sim.wait_ms(millis);
        assert_eq!(heard(&mut sim), due);
    }
}

#[test]
fn a_second_manager_and_a_new_name_are_noticed() {
    let mut sim = swept_ring();
    let lid = sim.lid(2) as u8;
    for port in [SM, port(2, 1), port(2, 1)] {
        sim.subnet.set_is_sm(port, true, sim.now, &mut sim.host);
    }
    sim.settle().unwrap();
    assert_eq!(sim.host.changes, [(SM, false), (port(2, 1), false)]);
    let [trap] = heard(&mut sim)[..] else {
        panic!()
    };
    assert_eq!(trap.1[64..72], [0x84, 0, 0, 1, 0, 144, 0, lid]);
    assert_eq!(trap.1[76..86], [0, lid, 0, 0, 0x06, 0x41, 0x08, 0x4a, 0, 0]);
    repress(&mut sim, trap);
    assert_eq!(sim.subnet.next_deadline(), None);

    rename(&mut sim, 2, b"a node");
    rename(&mut sim, 2, &[b'x'; 70]);
    let [(_, trap)] = heard(&mut sim)[..] else {
        panic!()
    };
    assert_eq!((trap[79], trap[85]), (1, 1));
    assert_eq!(sim.subnet.node(NodeId(2)).unwrap().description, [b'x'; 64]);
    assert_eq!(sim.get(&[1, 3, 1], 0x10, 0).data, [b'x'; 64]);
}

#[test]
fn a_subnet_with_no_manager_sends_none() {
    let mut sim = ring();
    sim.plug(port(A, 2), false);
    rename(&mut sim, 1, b"new");
    assert_eq!(
        (heard(&mut sim), sim.subnet.next_deadline()),
        (vec![], None)
    );
}

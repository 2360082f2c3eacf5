// SPDX-License-Identifier: GPL-2.0

//! The agents of switches and adapters, and forwarding by whatever tables they are given.

use crate::script::Script;
use crate::sims::subnet::sim::*;

const ATTRIBUTES: [u16; 14] = [
    0x01, 0x02, 0x10, 0x11, 0x12, 0x14, 0x15, 0x16, 0x17, 0x18, 0x19, 0x1b, 0x1d, 0xff90,
];

fn lid(script: &mut Script<'_>) -> u16 {
    script.pick(&[0, 0, 0, 0xc000, 0xfff0]) + script.below(16) as u16
}

fn new_request(script: &mut Script<'_>) -> Mad {
    let modifier = script.below(22) << script.pick(&[0, 8, 16, 28]);
    let mad = request(
        script.pick(&[1, 4]),
        script.pick(&ATTRIBUTES),
        modifier as u32,
        None,
    );
    if script.flag() {
        return mad;
    }
    let path: Vec<_> = (0..script.below(5))
        .map(|_| script.pick(&[1, 2, 3, 20]))
        .collect();
    along(&path, mad)
}

pub fn run(input: &[u8]) {
    let script = &mut Script(input);
    let mut sim = if script.flag() { swept_ring() } else { ring() };
    let ports = sim.ports();
    let (mut mad, mut dlid) = (new_request(script), PERMISSIVE);
    while let Some(step) = script.step(12) {
        let (any, attached) = (script.pick(&ports), port(script.below(3) as u32, 1));
        let (now, host) = (sim.now, &mut sim.host);
        match step {
            0 => _ = sim.subnet.set_plugged(any, script.flag(), now, host),
            1 => sim.subnet.set_is_sm(attached, script.flag(), now, host),
            2 => {
                let len = script.below(70);
                sim.subnet
                    .set_description(any.node, script.bytes(len), now, host);
            }
            3 => {
                _ = sim
                    .subnet
                    .set_counter(any, b"PortXmitData", u64::MAX >> script.below(64))
            }
            4 => sim.wait_ms(u32::from(script.byte()) << 4),
            5 => {
                let packets = Packets {
                    sl: script.byte(),
                    pkey: script.pick(&[0xffff, 0x7fff, 0]),
                    longest: 1 << script.below(16),
                    ..packets(lid(script))
                };
                let reached = sim.send_from(attached, packets).unwrap_or_default();
                assert!(
                    reached.windows(2).all(|two| two[0] != two[1]),
                    "a packet came twice"
                );
            }
            6 => {
                // This skips the checks of the sender's MAD layer.
                let to = datagram(script.below(3) as u32, lid(script), lid(script));
                let _ = sim.subnet.send_mad(attached, &to, &mad, now, host);
            }
            _ => {
                match step {
                    7 | 8 => (mad, dlid) = (new_request(script), lid(script)),
                    9 => script.damage(&mut mad[64..128]),
                    10 => script.damage(&mut mad),
                    _ => memory::fail_after(0),
                }
                let qp = u32::from(!Class(mad[1]).is_smi());
                let _ = sim.post(SM, datagram(qp, sim.lid(0), dlid), mad);
                memory::disarm();
            }
        }
        let _ = sim.settle();
        for (_, from, got) in std::mem::take(&mut sim.unclaimed) {
            if got[3] == 0x81 {
                assert_eq!(got[8..18], mad[8..18], "another transaction's answer");
                // What a Get returns is what a Set is most likely to accept.
                mad[3] = 2;
                mad[64..128].copy_from_slice(&got[64..128]);
                (mad[64 + 32], mad[64 + 33]) =
                    (script.byte() % 5, script.pick(&[0, 0, 0x20, 0x30]));
            } else if got[3] == 5 && script.flag() {
                let mut repress = got;
                repress[3] = 7;
                let _ = sim.post(SM, datagram(0, from.dlid, from.slid), repress);
            }
        }
        sim.unclaimed.clear();
        assert!(
            sim.subnet.next_deadline().is_none_or(|due| due > sim.now),
            "a trap is overdue"
        );
    }

    for status in ports.iter().map(|port| sim.status(*port)) {
        if let Some(link) = status.cable {
            let is_down = status.state == PortState::Down;
            assert_eq!(
                is_down,
                sim.status(link.peer).state == PortState::Down,
                "half a link"
            );
            assert!(link.is_plugged || is_down, "a link with no cable");
        }
    }
    (0..10).for_each(|_| sim.wait_ms(1000));
    assert_eq!(sim.subnet.next_deadline(), None, "a trap never ends");
}

// SPDX-License-Identifier: GPL-2.0

//! Widths and speeds, and links that go down.

use crate::sim::*;

#[test]
fn each_speed_reads_back_as_ibnetdiscover_decodes_it() {
    // LinkSpeedActive, FDR10, LinkSpeedExtActive, LinkSpeedExtActive2, and CapabilityMask2.
    let expected = [
        (1, 0, 0, 0, 0),
        (2, 0, 0, 0, 0),
        (4, 0, 0, 0, 0),
        (4, 1, 0, 0, 0),
        (4, 0, 1, 0, 0),
        (4, 0, 2, 0, 0),
        (4, 0, 4, 0, 0x20),
        (4, 0, 8, 0, 0x420),
        (4, 0, 8, 1, 0x1c20),
    ];
    for (speed, expected) in Speed::ALL.into_iter().zip(expected) {
        let mut sim = pair(false, 4, speed);
        let (info, fdr10) = (
            sim.get(&[1], PORT_INFO, 1).data,
            sim.get(&[1], 0xff90, 1).data,
        );
        let mask_2 = u16::from_be_bytes([info[60], info[61]]);
        assert_eq!(
            (
                info[35] >> 4,
                fdr10[15],
                info[62] >> 4,
                info[56] >> 5,
                mask_2
            ),
            expected
        );
        assert_eq!(
            (info[22] & 0x40 != 0, info[22] & 0x80 != 0),
            (speed >= Speed::Fdr, mask_2 != 0)
        );
        // opensm sets what is supported but not enabled.
        assert_eq!(
            (info[35] & 15, info[63], fdr10[11]),
            (info[32] >> 4, info[62] & 15, fdr10[7])
        );
        assert_eq!(
            sim.amend(&[1], 1, &[(32, 1)]),
            Reply {
                status: 0,
                data: info
            }
        );
    }
}

#[test]
fn each_width_reads_back() {
    for (width, active, supported) in [(1, 1, 1), (2, 16, 17), (4, 2, 3), (8, 4, 7), (12, 8, 15)] {
        let info = pair(false, width, Speed::Qdr).get(&[1], PORT_INFO, 1).data;
        assert_eq!(info[29..32], [supported, supported, active]);
        assert_eq!(info[61], if width == 2 { 0x10 } else { 0 });
    }
}

#[test]
fn a_reset_link_takes_the_best_rate_that_both_ends_enable() {
    let mut sim = pair(true, 4, Speed::Edr);
    let rate = |sim: &Sim| {
        sim.status(port(1, 1))
            .cable
            .map(|link| (link.width, link.speed))
            .unwrap()
    };
    sim.amend(&[], 1, &[(29, 1), (63, 1)]);
    assert_eq!(rate(&sim), (4, Speed::Edr));
    for (bytes, expected) in [
        (&[][..], (1, Speed::Fdr)),
        (&[(35, 3), (63, 30)], (1, Speed::Ddr)),
        (&[(29, 255), (35, 15), (63, 31)], (4, Speed::Edr)),
    ] {
        sim.amend(&[], 1, &[bytes, &[(32, 1)]].concat());
        assert_eq!(rate(&sim), expected);
    }
    sim.amend(&[1], 1, &[(29, 1)]);
    sim.amend(&[], 1, &[(29, 2), (32, 1)]);
    assert_eq!(sim.status(SM).physical, PhysicalState::Polling);
}

#[test]
fn a_disabled_port_takes_the_link_down_until_it_is_enabled() {
    use {PhysicalState::*, PortState::*};

    let mut sim = swept_ring();
    let ends = [port(B, 1), port(1, 1)];
    for (asked, states) in [
        (0x32, [(Down, Disabled), (Down, Polling)]),
        (0x22, [(Init, LinkUp); 2]),
    ] {
        assert_eq!(sim.amend(TO_B, 1, &[(33, asked)]).status, 0);
        assert_eq!(
            ends.map(|end| (sim.status(end).state, sim.status(end).physical)),
            states
        );
    }
    assert_eq!(sim.host.changes, [(port(1, 1), false); 2]);
    assert_eq!(ends.map(|end| sim.subnet.counters(end).link_downs), [1, 1]);
}

#[test]
fn traffic_goes_round_a_pulled_cable_once_the_manager_has_rerouted() {
    let mut sim = swept_ring();
    sim.plug(port(B, 3), false);
    let link = Link {
        peer: port(B, 3),
        width: 4,
        speed: Speed::Sdr,
        is_plugged: false,
    };
    assert_eq!(sim.status(port(A, 2)).cable, Some(link));
    assert_eq!(sim.send(packets(sim.lid(1))), Err(Loss::LinkNotReady));
    assert_eq!(sim.sweep(), 8);
    assert_eq!(sim.send(packets(sim.lid(1))), Ok(vec![1]));

    sim.plug(port(A, 3), false);
    assert_eq!(sim.send(packets(sim.lid(1))), Err(Loss::LinkNotReady));
    sim.plug(port(A, 2), true);
    assert_eq!(sim.status(port(B, 3)).state, PortState::Init);
    for uncabled in [port(A, 0), port(A, 7), port(A, 21), port(9, 1)] {
        assert_eq!(
            sim.subnet
                .set_plugged(uncabled, false, sim.now, &mut sim.host),
            Err(NoCable)
        );
    }
}

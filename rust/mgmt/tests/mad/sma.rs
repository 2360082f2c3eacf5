// SPDX-License-Identifier: GPL-2.0

//! The subnet management agent. Offsets are written out, not taken from the code under test.

use rrdma_mgmt::route::{incoming, outgoing, Route};
use rrdma_mgmt::sma::*;

use crate::route::directed;
use crate::sim::*;

const PORT_INFO: u16 = 0x15;
const NOTHING: SmpData = [0; 64];

pub(crate) fn linked(number: u64) -> Sma {
    let identity = Identity {
        system_guid: 0x100 + number,
        node_guid: 0x200 + number,
        port_guid: 0x300 + number,
        vendor_id: [1, 2, 3],
    };
    let mut sma = Sma::new(identity, b"a node");
    assert_eq!(
        (sma.state(), sma.physical_state()),
        (PortState::Down, PhysicalState::Polling)
    );
    assert!(sma.train(true).state);
    sma
}

fn smp(method: Method, attr_id: u16, attr_mod: u32, key: u64, data: &SmpData) -> Mad {
    let mut smp = directed(&[1]);
    let header = Header {
        method,
        attr_id,
        attr_mod,
        ..header(&smp)
    };
    header.write(&mut smp).unwrap();
    smp[24..32].copy_from_slice(&key.to_be_bytes());
    smp[64..128].copy_from_slice(data);
    smp
}

struct Reply {
    status: u16,
    data: SmpData,
    changes: Changes,
}

/// Takes an SMP over one hop and back.
fn ask_at(sma: &mut Sma, mut request: Mad, now: Instant) -> Result<Reply, Verdict> {
    assert_eq!(
        [outgoing(&mut request, 1), incoming(&mut request, 1)],
        [Route::Wire, Route::Local]
    );
    let mut answer = [0; MAD_LEN];
    let changes = match sma.process(&request, &mut answer, now) {
        Verdict::Answered(changes) => changes,
        verdict => return Err(verdict),
    };
    assert_eq!(
        [outgoing(&mut answer, 1), incoming(&mut answer, 1)],
        [Route::Wire, Route::Local]
    );
    // opensm drops an answer whose TID, attribute or modifier is not that of its request.
    assert_eq!(answer[8..24], request[8..24]);
    let (status, data) = (
        header(&answer).status.0 ^ 0x8000,
        answer[64..128].try_into().unwrap(),
    );
    Ok(Reply {
        status,
        data,
        changes,
    })
}

fn get(sma: &mut Sma, attribute: u16, modifier: u32) -> Reply {
    ask_at(
        sma,
        smp(Method::GET, attribute, modifier, 0, &NOTHING),
        ms(0),
    )
    .unwrap()
}

fn set(sma: &mut Sma, attribute: u16, modifier: u32, data: &SmpData) -> Reply {
    ask_at(sma, smp(Method::SET, attribute, modifier, 0, data), ms(0)).unwrap()
}

/// Sets PortInfo as opensm does: what it read, with no change of state, and then its own values.
fn amend(sma: &mut Sma, bytes: &[(usize, u8)]) -> Reply {
    let mut info = get(sma, PORT_INFO, 1).data;
    (info[32], info[33]) = (info[32] & 0xf0, 0x02);
    bytes.iter().for_each(|&(offset, byte)| info[offset] = byte);
    set(sma, PORT_INFO, 1, &info)
}

#[test]
fn discovery() {
    let mut sma = linked(1);
    let node = get(&mut sma, 0x11, 0).data;
    assert_eq!(node[..4], [1, 1, 1, 1]);
    assert_eq!(
        node[4..28],
        [0x101u64, 0x201, 0x301].map(u64::to_be_bytes).concat()
    );
    assert_eq!(node[28..40], [0, 32, 0, 0, 0, 0, 0, 0, 1, 1, 2, 3]);
    assert_eq!(get(&mut sma, 0x10, 0).data[..7], *b"a node\0");
    assert_eq!(get(&mut sma, 0x14, 0).data[..8], 0x301u64.to_be_bytes());
    assert_eq!(get(&mut sma, 0x16, 1 << 16).data[..4], [0xff, 0xff, 0, 0]);

    for modifier in [0, 1, 0x8000_0001] {
        let port = get(&mut sma, PORT_INFO, modifier).data;
        assert_eq!(port[20..24], [0x02, 0, 0x08, 0x40]);
        assert_eq!(port[28..38], [1, 3, 3, 2, 0x12, 0x52, 0, 0x11, 0x50, 0x10]);
        // opensm resets a link whose MTU or operational VLs differ from their capabilities.
        assert_eq!((port[41], port[43]), (port[36] >> 4, port[37]));
    }
    sma.set_is_sm(true);
    assert_eq!(get(&mut sma, PORT_INFO, 0).data[23], 0x42);
}

#[test]
fn a_sweep_makes_the_port_active_and_the_next_finds_nothing_to_set() {
    let mut sma = linked(1);
    let wanted = [
        (15, 9),
        (17, 4),
        (19, 1),
        (27, 60),
        (34, 2),
        (36, 0x53),
        (51, 18),
        (53, 0x88),
    ];
    let reply = amend(&mut sma, &[&wanted[..], &[(51, 0x80 | 18)]].concat());
    let changes = Changes {
        lid: true,
        sm: true,
        gid: true,
        reregister: true,
        ..Changes::default()
    };
    assert_eq!((reply.status, reply.changes), (0, changes));
    assert!(wanted
        .iter()
        .all(|&(offset, byte)| reply.data[offset] == byte));
    assert_eq!(
        (sma.lid(), sma.lmc(), sma.sm_lid(), sma.sm_sl()),
        (4, 2, 1, 3)
    );
    assert_eq!(
        sma.gid().to_string(),
        "fe80:0000:0000:0009:0000:0000:0000:0301"
    );
    assert!((0..20).filter(|&lid| sma.has_lid(lid)).eq(4..8));

    for (code, state) in [(3, PortState::Armed), (4, PortState::Active)] {
        let reply = amend(&mut sma, &[(32, 0x10 | code)]);
        assert_eq!(
            (reply.status, reply.data[32] & 0xf, sma.state()),
            (0, code, state)
        );
        assert_eq!(
            reply.changes,
            Changes {
                state: true,
                ..Changes::default()
            }
        );
    }
    assert_eq!(amend(&mut sma, &wanted).changes, Changes::default());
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
            let mut sma = linked(1);
            sma.train(from > 1);
            (3..=from).for_each(|step| assert_eq!(amend(&mut sma, &[(32, step)]).status, 0));
            let reply = amend(&mut sma, &[(32, asked)]);
            let expected = if to == 0 { (0x1c, from) } else { (0, to) };
            assert_eq!(
                (reply.status, sma.state() as u8),
                expected,
                "{from} asked {asked}"
            );
            assert_eq!(reply.changes.link_reset, asked == 1);
        }
    }
}

#[test]
fn a_disabled_port_takes_the_link_down_until_it_is_enabled() {
    let (mut near, mut far) = (linked(1), linked(2));
    for (asked, physical, state) in [(0x32, 3, PortState::Down), (0x22, 5, PortState::Init)] {
        let changes = amend(&mut near, &[(33, asked)]).changes;
        assert!(changes.link_reset && changes.state && far.train(near.is_enabled()).state);
        assert_eq!(
            (near.physical_state() as u8, near.state(), far.state()),
            (physical, state, state)
        );
    }
}

#[test]
fn an_invalid_set_changes_nothing() {
    let mut sma = linked(1);
    let before = get(&mut sma, PORT_INFO, 1).data;
    for bad in [
        (16, 0xc0),
        (18, 0xff),
        (29, 1),
        (33, 0x52),
        (33, 3),
        (35, 2),
        (36, 0),
        (36, 0x60),
        (43, 0x20),
    ] {
        let reply = amend(&mut sma, &[(7, 1), (17, 5), bad]);
        assert_eq!((reply.status, reply.data), (0x1c, before), "{bad:?}");
    }
    assert_eq!(amend(&mut sma, &[(29, 0xff), (35, 0x1f)]).status, 0);
}

#[test]
fn tables_are_kept() {
    let mut sma = linked(1);
    let mut table = NOTHING;
    table[..4].copy_from_slice(&[0x7f, 0xff, 0x80, 0x01]);
    assert!(set(&mut sma, 0x16, 0, &table).changes.pkeys);
    assert!(!set(&mut sma, 0x16, 0, &table).changes.pkeys);
    assert_eq!(sma.pkeys()[..3], [0x7fff, 0x8001, 0]);
    assert_eq!(set(&mut sma, 0x17, 0, &table).data, table);
    assert_eq!(
        set(&mut sma, 0x14, 0, &table).data[..8],
        0x301u64.to_be_bytes()
    );
}

#[test]
fn what_is_refused_and_what_is_left_for_the_subnet_manager() {
    let mut sma = linked(1);
    for (attribute, modifier, status) in [
        (0x15, 2, 0x1c),
        (0x16, 1, 0x1c),
        (0x14, 1, 0x1c),
        (0x12, 0, 0x0c),
        (0x18, 0, 0x0c),
    ] {
        assert_eq!(get(&mut sma, attribute, modifier).status, status);
    }
    assert_eq!(set(&mut sma, 0x11, 0, &NOTHING).status, 0x0c);
    let mut version = smp(Method::GET, 0x11, 0, 0, &NOTHING);
    version[2] = 2;
    assert_eq!(ask_at(&mut sma, version, ms(0)).unwrap().status, 0x04);
    for (method, attribute) in [
        (1, 0x20),
        (2, 0x20),
        (1, 0x02),
        (5, 0x02),
        (7, 0x02),
        (0x81, 0x11),
    ] {
        let request = smp(Method(method), attribute, 0, 0, &NOTHING);
        assert_eq!(
            ask_at(&mut sma, request, ms(0)).err(),
            Some(Verdict::Unclaimed)
        );
    }
}

/// Returns the last bytes of the key and of the violation count that a Get sees.
fn peek(sma: &mut Sma, key: u64, at: u32) -> Option<(u8, u8)> {
    let reply = ask_at(sma, smp(Method::GET, PORT_INFO, 0, key, &NOTHING), ms(at));
    reply.ok().map(|reply| (reply.data[7], reply.data[45]))
}

#[test]
fn the_protection_level_decides_what_a_stranger_sees() {
    for (level, seen) in [(0, Some((9, 0))), (1, Some((0, 0))), (2, None), (3, None)] {
        let mut sma = linked(1);
        let info = amend(&mut sma, &[(7, 9), (34, level << 6)]).data;
        assert_eq!(peek(&mut sma, 8, 0), seen);
        let wrong = ask_at(&mut sma, smp(Method::SET, PORT_INFO, 0, 8, &info), ms(0));
        assert_eq!(wrong.err(), Some(Verdict::BadKey));
        assert_eq!(peek(&mut sma, 9, u32::MAX), Some((9, 1 + level / 2)));
    }
}

#[test]
fn every_bit_of_the_m_key_counts() {
    let mut sma = linked(1);
    amend(&mut sma, &[(7, 9), (34, 0x80)]);
    for bit in 0..64 {
        assert_eq!(peek(&mut sma, 9 ^ (1 << bit), 0), None, "bit {bit}");
    }
    assert_eq!(peek(&mut sma, 9, 0), Some((9, 64)));
}

#[test]
fn the_lease_runs_from_a_violation_until_the_key_is_shown() {
    let mut sma = linked(1);
    amend(&mut sma, &[(7, 9), (27, 5), (34, 0x80)]);
    assert_eq!(peek(&mut sma, 0, 10_000), None);
    assert_eq!(peek(&mut sma, 9, 14_000), Some((9, 1)));
    assert_eq!(peek(&mut sma, 0, 20_000), None);
    assert_eq!(peek(&mut sma, 0, 24_999), None);
    assert_eq!(peek(&mut sma, 0, 25_000), Some((9, 3)));
}

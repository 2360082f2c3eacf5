// SPDX-License-Identifier: GPL-2.0

//! The MAD formats, against bytes that are laid out here without the encoder.

use rrdma_wire::mad::*;
use rrdma_wire::ParseError;

/// Every byte holds its own offset, so a field's value tells where it was read.
fn ruler() -> Mad {
    core::array::from_fn(|offset| offset as u8)
}

/// Returns the offsets that `write` sets to their ruler value in a blank MAD.
fn written(write: impl Fn(&mut [u8]) -> Result<(), ParseError>) -> Vec<usize> {
    let mut mad = [0; MAD_LEN];
    write(&mut mad).unwrap();
    let changed: Vec<_> = (0..MAD_LEN).filter(|&at| mad[at] != 0).collect();
    assert!(changed.iter().all(|&at| usize::from(mad[at]) == at));
    changed
}

#[test]
fn common_header() {
    let header = Header::parse(&ruler()).unwrap();
    let expected = Header {
        base_version: 0,
        status: Status(0x0405),
        class_specific: 0x0607,
        tid: 0x0809_0a0b_0c0d_0e0f,
        attr_mod: 0x1415_1617,
        ..Header::new(Class(1), 2, Method(3), 0x1011)
    };
    assert_eq!(header, expected);
    let offsets: Vec<_> = (1..18).chain(20..24).collect();
    assert_eq!(written(|mad| header.write(mad)), offsets);
}

#[test]
fn responses_are_told_from_requests() {
    let is_response = |class, method, attr_mod| {
        let header = Header::new(class, 1, method, 0);
        Header { attr_mod, ..header }.is_response()
    };
    assert!(is_response(Class(4), Method::GET_RESP, 0));
    assert!(is_response(Class(1), Method::TRAP_REPRESS, 0));
    assert!(is_response(Class::BASEBOARD, Method::SEND, 1));
    assert!(!is_response(Class::BASEBOARD, Method::SEND, 0));
    assert!(!is_response(Class::COMMUNICATION, Method::SEND, 1));
    assert!(!is_response(Class(1), Method::TRAP, 0));
}

#[test]
fn only_a_directed_answer_has_the_direction_bit() {
    let answer = |class| Header::new(class, 1, Method::SET, 0).answer(Status::INVALID_VALUE);
    assert_eq!(answer(Class::SUBNET_DIRECTED).status, Status(0x801c));
    assert_eq!(answer(Class::SUBNET_LID_ROUTED).status, Status(0x001c));
    assert_eq!(answer(Class::PERFORMANCE).method, Method(0x81));
}

#[test]
fn class_layouts() {
    for class in 0..=u8::MAX {
        let offset = match class {
            3 => 56,
            6 | 0x10 | 0x12 => 64,
            0x30..=0x4f => 40,
            _ => 24,
        };
        assert_eq!(Class(class).data_offset(), offset);
        assert_eq!(Class(class).has_rmpp(), offset != 24);
        assert_eq!(Class(class).is_smi(), class & 0x7f == 1);
    }
}

#[test]
fn rmpp_header() {
    let mut mad = ruler();
    let rmpp = RmppHeader::parse(&mad).unwrap();
    let expected = RmppHeader {
        version: 24,
        kind: RmppType(25),
        response_time: 3,
        active: false,
        first: true,
        last: false,
        status: RmppStatus(27),
        segment: 0x1c1d_1e1f,
        length_or_window: 0x2021_2223,
    };
    assert_eq!(rmpp, expected);
    assert_eq!(written(|mad| rmpp.write(mad)), Vec::from_iter(24..36));

    mad[1] = 3;
    assert_eq!(RmppHeader::if_active(&mad), None);
    mad[26] = 5;
    assert!(RmppHeader::if_active(&mad).is_some_and(|rmpp| rmpp.last && !rmpp.first));
    mad[1] = 4;
    assert_eq!(RmppHeader::if_active(&mad), None);
}

#[test]
fn sa_and_vendor_headers() {
    let sa = SaHeader::parse(&ruler()).unwrap();
    assert_eq!(sa.sm_key, 0x2425_2627_2829_2a2b);
    assert_eq!(sa.attr_offset, 0x2c2d);
    assert_eq!(sa.component_mask, 0x3031_3233_3435_3637);
    let offsets: Vec<_> = (36..46).chain(48..56).collect();
    assert_eq!(written(|mad| sa.write(mad)), offsets);

    assert_eq!(Oui::parse(&ruler()), Ok(Oui([37, 38, 39])));
    assert_eq!(written(|mad| Oui([37, 38, 39]).write(mad)), [37, 38, 39]);
}

#[test]
fn smps() {
    let mut mad = ruler();
    assert_eq!(Smp::parse(&mad).unwrap().route, None);
    mad[1] = 0x81;
    mad[4] = 0x80;
    let smp = Smp::parse(&mad).unwrap();
    assert_eq!(smp.m_key, 0x1819_1a1b_1c1d_1e1f);
    assert_eq!(smp.data[..], mad[64..128]);
    let route = smp.route.unwrap();
    assert!(route.returning);
    assert_eq!((route.hop_pointer, route.hop_count), (6, 7));
    assert_eq!((route.dr_slid, route.dr_dlid), (0x2021, 0x2223));
    assert_eq!((route.initial_path[0], route.return_path[0]), (128, 192));

    let offsets: Vec<_> = (6..8).chain(24..36).chain(64..256).collect();
    let write = |to: &mut [u8]| {
        Smp::write_m_key(to, smp.m_key)?;
        Smp::write_data(to, smp.data)?;
        route.write(to)
    };
    assert_eq!(written(write), offsets);
}

#[test]
fn short_buffers_are_refused_and_left_alone() {
    let mad = ruler();
    let route = DirectedRoute::parse(&mad).unwrap();
    for len in 0..=MAD_LEN {
        let short = &mad[..len];
        assert_eq!(Header::parse(short).is_ok(), len >= 24);
        assert_eq!(RmppHeader::parse(short).is_ok(), len >= 36);
        assert_eq!(Oui::parse(short).is_ok(), len >= 40);
        assert_eq!(SaHeader::parse(short).is_ok(), len >= 56);
        assert_eq!(Smp::parse(short).is_ok(), len == MAD_LEN);
        let mut blank = vec![0; len];
        assert_eq!(route.write(&mut blank).is_ok(), len == MAD_LEN);
        assert_eq!(blank.iter().any(|&byte| byte != 0), len == MAD_LEN);
    }
}

#[test]
fn path_records() {
    let bytes: sa::Record = core::array::from_fn(|offset| offset as u8);
    let path = sa::PathRecord::from(bytes);
    assert_eq!((path.destination.0[0], path.source.0[0]), (8, 24));
    assert_eq!((path.destination_lid, path.source_lid), (0x2829, 0x2a2b));
    assert_eq!((path.flow_label, path.hop_limit), (0xc_2d2e, 47));
    assert_eq!(
        (path.traffic_class, path.paths, path.pkey),
        (48, 49, 0x3233)
    );
    assert_eq!((path.qos_class, path.service_level), (0x343, 5));
    assert_eq!(
        (path.mtu.value, path.rate.value, path.preference),
        (54, 55, 57)
    );
    assert_eq!(sa::PathRecord::from(sa::Record::from(&path)), path);
}

#[test]
fn member_records() {
    let bytes: sa::Record = core::array::from_fn(|offset| offset as u8);
    let member = sa::MemberRecord::from(bytes);
    assert_eq!((member.group.0[0], member.port.0[0]), (0, 16));
    assert_eq!(
        (member.qkey, member.lid, member.pkey),
        (0x2021_2223, 0x2425, 0x2829)
    );
    assert_eq!(
        (member.mtu.value, member.traffic_class, member.rate.value),
        (38, 39, 42)
    );
    assert_eq!(
        (member.service_level, member.flow_label, member.hop_limit),
        (2, 0xc_2d2e, 47)
    );
    assert_eq!((member.scope, member.join_state), (3, 0));
    assert_eq!(sa::MemberRecord::from(sa::Record::from(&member)), member);
}

// SPDX-License-Identifier: GPL-2.0

//! The packet format, against vectors from an independent encoder and against malformed input.

use rrdma_wire::*;

struct Bitwise;

impl Crc32 for Bitwise {
    fn update(crc: u32, bytes: &[u8]) -> u32 {
        let step = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
        bytes
            .iter()
            .fold(crc, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), step))
    }
}

const RETH: Reth = Reth {
    addr: 0x0102_0304_0506_0708,
    key: 0x1122_3344,
    len: 0x10001,
};
const ATOMIC: AtomicEth = AtomicEth {
    addr: RETH.addr,
    key: RETH.key,
    swap_add: 5,
    compare: 6,
};
const ORIGINAL: u64 = 0x8877_6655_4433_2211;
const IMM: [u8; 4] = *b"imm!";

fn vector(name: &str) -> Vec<u8> {
    let mut lines = include_str!("vectors.txt").lines();
    let hex = lines
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
        .expect(name);
    (0..hex.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
        .collect()
}

fn gid(ip: &str) -> Gid {
    Gid::from_ip(ip.parse().unwrap())
}

fn flow(version: &str) -> Flow {
    let prefix = if version == "v4" {
        "192.0.2."
    } else {
        "2001:db8::"
    };
    Flow {
        source: gid(&format!("{prefix}1")),
        destination: gid(&format!("{prefix}2")),
        source_port: 0xc123,
        traffic_class: 0x68,
        hop_limit: 64,
        flow_label: 0xabcde,
    }
}

/// Takes an IP packet as a receiver does, and returns it from the BTH to the pad.
fn open(ip: &[u8]) -> Option<&[u8]> {
    let ip_udp = IpUdpHeaders::parse(ip)?;
    let datagram = &ip[ip_udp.as_bytes().len()..];
    // IP and UDP see to the lengths.
    let mut sound = ip_udp;
    sound.set_payload_len(datagram.len() as u16);
    (sound == ip_udp).then(|| Icrc::<Bitwise>::default().verify(&ip_udp, ip_udp.id(), datagram))?
}

fn seal(flow: &Flow, transport: &[u8]) -> Vec<u8> {
    let mut ip_udp = IpUdpHeaders::new(flow).unwrap();
    ip_udp.set_id(0x1234);
    ip_udp.set_payload_len((transport.len() + ICRC_LEN) as u16);
    let icrc = Icrc::<Bitwise>::default().of(&ip_udp, ip_udp.id(), transport);
    [ip_udp.as_bytes(), transport, &icrc.unwrap()].concat()
}

/// Checks that we encode a vector byte for byte, and decode it to the same fields.
fn agree(name: &str, opcode: Opcode, syndrome: Syndrome, len: u32) {
    let flagged = name == "send-imm";
    let bth = Bth {
        opcode,
        solicited: flagged,
        pad: pad_len(len),
        pkey: 0x8001,
        becn: false,
        negotiates: false,
        dest_qp: Qpn::new(0xabcdef),
        ack_request: flagged,
        carries_ack: false,
        takes_segments: None,
        psn: Psn::new(0xfedcba),
    };
    let aeth = Aeth {
        syndrome,
        msn: Msn::new(0x123456),
    };
    let mut headers = Headers::new(&bth);
    headers
        .reth(RETH)
        .atomic(ATOMIC)
        .aeth(aeth)
        .original(ORIGINAL)
        .imm(IMM);
    let payload: Vec<u8> = (0..len).map(|i| (i % 251) as u8).collect();
    let transport = [headers.as_bytes(), &payload, &[0; 3][..bth.pad.into()]].concat();

    for version in ["v4", "v6"] {
        let (flow, theirs) = (flow(version), vector(&format!("{name}/{version}")));
        assert_eq!(seal(&flow, &transport), theirs, "{name}/{version}");

        let ip_udp = IpUdpHeaders::parse(&theirs).unwrap();
        assert_eq!(
            (ip_udp.source(), ip_udp.destination()),
            (flow.source, flow.destination)
        );
        assert_eq!(ip_udp.id(), if ip_udp.is_ipv6() { 0 } else { 0x1234 });
        let packet = Packet::parse(open(&theirs).unwrap()).unwrap();
        assert_eq!((packet.bth, packet.payload), (bth, &payload[..]), "{name}");
        assert!(packet.reth().is_none_or(|reth| reth == RETH));
        assert!(packet.atomic().is_none_or(|atomic| atomic == ATOMIC));
        assert!(packet.aeth().is_none_or(|theirs| theirs == aeth));
        assert!(packet
            .original()
            .is_none_or(|original| original == ORIGINAL));
        assert!(packet.imm().is_none_or(|imm| imm == IMM));
    }
}

#[test]
fn requests_match_scapy() {
    for len in [0, 1, 2, 3, 4, 5, 33, 1025] {
        agree(
            &format!("send-{len}"),
            Opcode::send(Position::Only, false),
            Syndrome::Ack,
            len,
        );
    }
    for (name, opcode, len) in [
        ("send-imm", Opcode::send(Position::Last, true), 7),
        ("write-first", Opcode::write(Position::First, true), 256),
        ("write-middle", Opcode::write(Position::Middle, true), 256),
        ("write-imm", Opcode::write(Position::Only, true), 1),
        ("read", Opcode::READ_REQUEST, 0),
        ("compare-swap", Opcode::COMPARE_SWAP, 0),
    ] {
        agree(name, opcode, Syndrome::Ack, len);
    }
}

#[test]
fn responses_match_scapy() {
    agree(
        "read-first",
        Opcode::read_response(Position::First),
        Syndrome::Ack,
        256,
    );
    agree(
        "read-middle",
        Opcode::read_response(Position::Middle),
        Syndrome::Ack,
        256,
    );
    agree("atomic-ack", Opcode::ATOMIC_ACKNOWLEDGE, Syndrome::Ack, 0);
    for (name, syndrome) in [
        ("ack", Syndrome::Ack),
        ("rnr-nak", Syndrome::RnrNak(RnrTimer::new(26))),
        ("nak-0", Syndrome::Nak(Nak::Sequence)),
        ("nak-1", Syndrome::Nak(Nak::InvalidRequest)),
        ("nak-2", Syndrome::Nak(Nak::RemoteAccess)),
        ("nak-3", Syndrome::Nak(Nak::RemoteOperation)),
    ] {
        agree(name, Opcode::ACKNOWLEDGE, syndrome, 0);
    }
}

#[test]
fn congestion_matches_scapy() {
    for version in ["v4", "v6"] {
        let theirs = vector(&format!("cnp/{version}"));
        let bth = Packet::parse(open(&theirs).unwrap()).unwrap().bth;
        assert_eq!(
            (bth.opcode, bth.becn, bth.negotiates),
            (Opcode::NOTIFICATION, true, false)
        );
        let ours = seal(&flow(version), Headers::new(&bth).notification().as_bytes());
        assert_eq!(ours, theirs);

        for class in 0x68..0x6c {
            let ip_udp = |traffic_class| {
                IpUdpHeaders::new(&Flow {
                    traffic_class,
                    ..flow(version)
                })
                .unwrap()
            };
            let mut changed = ip_udp(class);
            assert_eq!(changed.is_marked(), class == 0x6b);
            changed.set_ecn_capable(true, class);
            assert_eq!(changed, ip_udp(0x6a));
            changed.set_ecn_capable(false, class);
            assert_eq!(changed, ip_udp(class));
        }
    }
}

#[test]
fn of_the_bits_that_hardware_sets_none_changes_the_payload() {
    let (plain, marked) = (vector("send-3/v4"), vector("hardware/v4"));
    let [plain, marked] = [&plain, &marked].map(|ip| Packet::parse(open(ip).unwrap()).unwrap());
    let bth = Bth {
        becn: true,
        negotiates: true,
        takes_segments: Some(SegmentForm::Whole),
        ..plain.bth
    };
    assert_eq!(
        marked,
        Packet {
            bth,
            bytes: marked.bytes,
            ..plain
        }
    );
}

#[test]
fn datagrams_have_a_deth() {
    let ip = vector("datagram/v6");
    let packet = Packet::parse(open(&ip).unwrap()).unwrap();
    assert_eq!(packet.bth.opcode.service(), Service::Ud);
    assert_eq!(
        packet.deth(),
        Some(Deth {
            qkey: 0x8001_0000,
            source_qp: Qpn::new(1)
        })
    );
    assert_eq!((packet.imm(), packet.payload), (Some(IMM), &[0, 1][..]));
}

#[test]
fn every_header_is_found_where_it_was_put() {
    let deth = Deth {
        qkey: 0x8001_0203,
        source_qp: Qpn::new(0x04_0506),
    };
    let feth = Feth::from_word(0x11);
    let aeth = Aeth {
        syndrome: Syndrome::Ack,
        msn: Msn::new(0x123456),
    };
    let sack = Sack {
        duplicates: 7,
        out_of_order: (1 << 127) | 2,
    };
    let ranges = RangeAck {
        duplicates: 8,
        ranges: [(1, 2), (300, 0x1fff), (0, 0), (5, 6), (7, 8), (9, 10)],
    };
    let template = Packet::parse(&[0; BTH_LEN]).unwrap().bth;
    let opcodes: Vec<_> = (0..=u8::MAX).filter_map(Opcode::from_code).collect();
    assert_eq!(opcodes.len(), 28 + 12 + 2 + 25, "RC, UC, UD and XRC");

    for opcode in opcodes {
        let is_extended = opcode.service() == Service::Xrc;
        let plain = Opcode::from_code(opcode.code() & if is_extended { 0x1f } else { 0xff });
        let mut headers = Headers::new(&Bth {
            opcode: plain.unwrap(),
            ..template
        });
        // Offers a header, and returns it if the opcode keeps it.
        macro_rules! kept {
            ($header:ident($value:expr)) => {{
                let before = headers.as_bytes().len();
                (headers.$header($value).as_bytes().len() > before).then_some($value)
            }};
        }
        let sent = (
            kept!(deth(deth)),
            kept!(feth(feth)),
            kept!(reth(RETH)),
            kept!(atomic(ATOMIC)),
            kept!(aeth(aeth)),
            kept!(original(ORIGINAL)),
            kept!(imm(IMM)),
            kept!(invalidate(0x0a0b_0c0d)),
            kept!(sack(sack)),
            kept!(ranges(ranges)),
        );
        if is_extended {
            headers.extend(77);
        }
        let bytes = headers.notification().as_bytes();
        let packet = Packet::parse(bytes).unwrap();
        assert_eq!(packet.bth.opcode, opcode);
        assert_eq!(
            packet.srq(),
            (is_extended && !opcode.kind().is_response()).then_some(77)
        );
        let found = (
            packet.deth(),
            packet.feth(),
            packet.reth(),
            packet.atomic(),
            packet.aeth(),
            packet.original(),
            packet.imm(),
            packet.invalidate(),
            packet.sack(),
            packet.ranges(),
        );
        assert_eq!((found, packet.payload), (sent, &[][..]), "{opcode:?}");
        for len in 0..bytes.len() {
            assert_eq!(Packet::parse(&bytes[..len]), Err(ParseError::Truncated));
        }
    }
}

#[test]
fn icrc_covers_all_but_the_variant_fields() {
    for (name, variant) in [
        ("send-5/v4", &[1, 8, 10, 11, 26, 27, 32][..]),
        ("send-5/v6", &[0, 1, 2, 3, 7, 46, 47, 52][..]),
    ] {
        let mut ip = vector(name);
        for at in 0..ip.len() {
            ip[at] ^= 1;
            assert_eq!(
                open(&ip).is_some(),
                variant.contains(&at),
                "{name}, byte {at}"
            );
            ip[at] ^= 1;
        }
        assert!((0..ip.len()).all(|len| open(&ip[..len]).is_none()));
    }
}

#[test]
fn only_plain_udp_has_an_envelope() {
    let mapped = gid("192.0.2.1").0;
    for (name, at, bytes) in [
        ("ack/v4", 0, &[0x46][..]),
        ("ack/v4", 6, &[0x20]),
        ("ack/v4", 7, &[1]),
        ("ack/v4", 9, &[6]),
        ("ack/v6", 6, &[44]),
        ("ack/v6", 8, &mapped),
        ("ack/v6", 24, &mapped),
    ] {
        let mut ip = vector(name);
        ip[at..at + bytes.len()].copy_from_slice(bytes);
        assert_eq!(IpUdpHeaders::parse(&ip), None, "{name}, byte {at}");
    }
    assert_eq!(
        IpUdpHeaders::new(&Flow {
            source: gid("::1"),
            ..flow("v4")
        }),
        None
    );
}

#[test]
fn malformed_packets_are_named() {
    let parse = |opcode, flags, len| {
        let mut bytes = vec![0; len];
        bytes[..2].copy_from_slice(&[opcode, flags]);
        Packet::parse(&bytes).map(|packet| packet.payload.len())
    };
    assert_eq!(parse(0x04, 0, 11), Err(ParseError::Truncated));
    assert_eq!(parse(0x0a, 0, 24), Err(ParseError::Truncated));
    assert_eq!(parse(0x04, 1, 12), Err(ParseError::BadVersion));
    assert_eq!(parse(0x15, 0, 12), Err(ParseError::UnknownOpcode));
    assert_eq!(parse(0x2c, 0, 28), Err(ParseError::UnknownOpcode));
    assert_eq!(parse(0x04, 0, 13), Err(ParseError::BadLength));
    assert_eq!(parse(0x04, 0x10, 12), Err(ParseError::BadLength));
    assert_eq!(parse(0x11, 0, 20), Err(ParseError::BadLength));
    assert_eq!(parse(0x04, 0, 12 + 4100), Err(ParseError::BadLength));
    assert_eq!(parse(0x04, 0x30, 12 + 4096), Ok(4093));

    for opcode in 0..=u8::MAX {
        for (flags, len) in (0..4).flat_map(|pad| (2..64).map(move |len| (pad << 4, len))) {
            assert!(parse(opcode, flags, len).map_or(true, |payload| payload + BTH_LEN <= len));
        }
        assert!(Opcode::from_code(opcode).is_none_or(|known| known.code() == opcode));
    }
}

#[test]
fn psns_wrap() {
    let last = Psn::new(u32::MAX);
    assert_eq!(
        (last.get(), last.next(), Psn::new(0).previous()),
        (0xff_ffff, Psn::new(0), last)
    );
    assert_eq!(last.plus(5).since(last), 5);
    assert!(last.precedes(last.next()) && last.precedes(last.plus(1 << 23)));
    assert!(!last.precedes(last) && !last.precedes(last.plus((1 << 23) + 1)));
}

#[test]
fn mtus_fit_links() {
    let fits = [83, 339, 340, 1500, 4179, 4180, u32::MAX]
        .map(|link| Mtu::for_link(link).map_or(0, Mtu::bytes));
    assert_eq!(fits, [0, 0, 256, 1024, 2048, 4096, 4096]);
    assert_eq!(
        [0, 3, 6].map(Mtu::from_code),
        [None, Some(Mtu::Bytes1024), None]
    );
    assert_eq!(
        [0, 1, 256, 257, 1 << 31].map(|len| Mtu::Bytes256.packets(len)),
        [1, 1, 1, 2, 1 << 23]
    );
}

#[test]
fn rnr_timers_follow_the_specification() {
    let micros = [0, 1, 2, 3, 4, 5, 12, 13, 26, 31].map(|code| RnrTimer::new(code).nanos() / 1000);
    assert_eq!(
        micros,
        [655_360, 10, 20, 30, 40, 60, 640, 960, 81_920, 491_520]
    );
}

#[test]
fn gids_are_ip_addresses() {
    assert_eq!(
        gid("192.0.2.1").to_string(),
        "0000:0000:0000:0000:0000:ffff:c000:0201"
    );
    assert!(gid("192.0.2.1").to_ip().is_ipv4() && gid("::1").to_ip().is_ipv6());
    assert!(gid("::").is_zero() && !gid("0.0.0.0").is_zero());
    assert!(gid("febf::1").is_link_local() && !gid("fec0::1").is_link_local());
    assert!(gid("ff0e::1").is_multicast() && gid("239.1.1.1").is_multicast());
    assert!(!gid("192.0.2.1").is_multicast());
}

#[test]
fn partitions_need_a_full_member() {
    assert!(
        pkey_matches(0xffff, 0xffff) && pkey_matches(0xffff, 0x7fff) && pkey_matches(1, 0x8001)
    );
    assert!(!pkey_matches(0x7fff, 0x7fff) && !pkey_matches(0xffff, 0x8001));
    assert!(!pkey_matches(0x8000, 0x8000));
}

#[test]
fn source_ports_fold_the_flow() {
    let (a, b) = (Qpn::new(0x10_0000), Qpn::new(0x11));
    assert_eq!(source_port(0xabcde, a, b), 0xc000 | (0x3cde ^ 0x2a));
    assert_eq!(
        (source_port(0, a, b), source_port(0, b, a)),
        (0xc011, 0xc011)
    );
}

#[test]
fn slices_have_the_documented_layout() {
    let bth = Bth::new(
        Opcode::READ_RESPONSE_ONLY,
        0xffff,
        Qpn::new(0xabcdef),
        Psn::new(0x123456),
    );
    let mut headers = Headers::new(&bth);
    headers.aeth(Aeth {
        syndrome: Syndrome::Ack,
        msn: Msn::default(),
    });
    let train = Train::new(headers.as_bytes(), 2049, None).unwrap();
    assert!(Slicer::new(&train, Mtu::Bytes2048, 1468).is_none());
    let slicer = Slicer::new(&train, Mtu::Bytes1024, 1468).unwrap();
    assert_eq!(
        [slicer.count(), slicer.packet_len(0), slicer.packet_len(1)],
        [2, 1468, 664]
    );

    let mut last = [0xee; 664];
    let (offset, body) = slicer.frame(1, &mut last).unwrap();
    assert_eq!((offset, body.len()), (1404, 645));
    assert_eq!(
        last[..16],
        *b"\xc2\x30\xff\xff\0\xab\xcd\xef\0\x12\x34\x56\x01\x02\0\0"
    );
    assert_eq!(last[661..], [0; 3]);
    assert_eq!(
        Slice::parse(&last),
        Some(Slice {
            psn: bth.psn,
            index: 1,
            count: 2,
            body: &[0xee; 645]
        })
    );
    for (at, byte) in [(0, 0xc3), (1, 0x31), (12, 2), (13, 65)] {
        let mut bad = last;
        bad[at] = byte;
        assert_eq!(Slice::parse(&bad), None);
    }
    assert_eq!(Slice::parse(&last[..18]), None);
    assert_eq!(Slice::parse(&[&last[..16], &[0; 4100]].concat()), None);
}

#[test]
fn an_xrceth_comes_right_behind_the_bth_of_a_request() {
    let bth = |opcode| Bth::new(opcode, 0xffff, Qpn::new(0xabcdef), Psn::new(0x123456));
    let mut request = Headers::new(&bth(Opcode::FETCH_ADD));
    let plain = request.atomic(ATOMIC).as_bytes().to_vec();
    request.extend(0xff0a_0b0c);
    assert_eq!(
        request.as_bytes(),
        [&[0xb4], &plain[1..12], &[0, 0x0a, 0x0b, 0x0c], &plain[12..]].concat()
    );
    let parsed = Packet::parse(request.as_bytes()).unwrap();
    assert_eq!(
        (parsed.srq(), parsed.atomic()),
        (Some(0x0a_0b0c), Some(ATOMIC))
    );

    let mut response = Headers::new(&bth(Opcode::READ_RESPONSE_MIDDLE));
    response.extend(1);
    assert_eq!(
        (response.as_bytes()[0], response.as_bytes().len()),
        (0xae, 12)
    );
    assert_eq!(Opcode::NOTIFICATION.extended(), None);
}

// SPDX-License-Identifier: GPL-2.0

//! Files as tools print them and as people write them, good and bad.

use std::fmt::Write;
use std::io::{self, BufReader, Read};

use rrdma_topology::plan::{Kind, Speed, MAX_LIDS};
use rrdma_topology::{parse, Node, Topology};

/// In the form of `ibnetdiscover -g --full`.
const CLUSTER: &str = include_str!("cluster.net");

#[track_caller]
fn good(file: impl AsRef<[u8]>) -> Topology {
    parse(file.as_ref()).unwrap()
}

#[test]
fn a_dump_gives_its_nodes_and_each_cable_once() {
    let Topology { nodes, cables } = good(CLUSTER);
    let spine = Node {
        kind: Kind::Switch,
        ports: 24,
        guid: 0x8f10400000101,
        system_guid: 0x8f10400000100,
        vendor_id: 0x8f1,
        device_id: 0x5a37,
        is_enhanced: false,
        id: b"S-0008f10400000101".into(),
        description: b"spine #1".into(),
        port_guids: vec![],
    };
    assert_eq!((nodes.len(), &nodes[0]), (5, &spine));
    assert!(nodes[1].is_enhanced);
    assert_eq!(nodes[2].port_guids, [nodes[2].guid]);
    assert_eq!(nodes[3].description, b"the \"old\" 1xSDR box");
    assert_eq!(nodes[3].system_guid, nodes[3].guid);
    // Port 2 has the GUID that port 1 would have been given.
    assert_eq!(nodes[3].port_guids, [0x200000000000001, 0x2c90300000b01]);
    assert_eq!(nodes[4].kind, Kind::Router);

    let cables = cables.iter();
    let cables = cables.map(|it| {
        (
            it.ends.map(|end| (end.node.0, end.port)),
            it.width,
            it.speed,
        )
    });
    let expected = [
        ([(0, 13), (1, 35)], 12, Speed::Fdr10),
        ([(0, 14), (4, 1)], 1, Speed::Ddr),
        ([(1, 1), (2, 1)], 4, Speed::Edr),
        ([(1, 2), (3, 2)], 2, Speed::Hdr),
    ];
    assert_eq!(cables.collect::<Vec<_>>(), expected);
}

#[test]
fn the_form_of_a_file_does_not_matter() {
    let without = |start: &str| {
        let lines = CLUSTER.lines().filter(|line| !line.contains(start));
        lines.collect::<Vec<_>>().join("\n")
    };
    let session = "[root@head ~]# ibnetdiscover -g\n\
        ibwarn: [12] mad_rpc: _do_madrpc failed\n\
        src/query_smp.c:197; umad (DR path slid 0; dlid 0; 0,1 Attr 0x11:0) bad status 110\n";
    for file in [
        CLUSTER.replace('\n', "\r\n"),
        CLUSTER.replace('\n', " \n\n  # a comment\n\t"),
        CLUSTER.replace('\t', ""),
        CLUSTER.replace('\t', "\u{a0} \u{a0}"),
        CLUSTER.replace('[', " [ ").replace('=', " = "),
        CLUSTER.replace("Switch", "SWITCH").replace("Ca", "hca"),
        CLUSTER.replace("0x", "0X").replace("xEDR", "Xedr"),
        CLUSTER.replace("(2c9", "(0x0002C9"),
        CLUSTER.trim_end().into(),
        format!("\u{feff}{CLUSTER}"),
        format!("{session}{CLUSTER}[root@head ~]# "),
        without("caguid"),
        without("lmc 0 \""),
    ] {
        assert_eq!(good(&file), good(CLUSTER), "{file}");
    }
}

#[test]
fn descriptions_are_any_bytes() {
    let long = [b'x'; 65];
    for (comment, description) in [
        (&b"\"caf\xe9 \x1b\""[..], &b"caf\xe9 \x1b"[..]),
        (b"\"enhanced port 0\" base port 0", b"enhanced port 0"),
        (b"\"\"", b""),
        (b"MT47396 Mellanox base port 0 lid 1", b"MT47396 Mellanox"),
        (b"lid 1", b"id"),
        (&long[1..], &long[1..]),
        (&long, b"id"),
    ] {
        let node = good([b"Switch 1 \"id\" #", comment].concat())
            .nodes
            .remove(0);
        assert_eq!((&*node.description, node.is_enhanced), (description, false));
    }
}

#[test]
fn missing_guids_are_ibsims_unless_those_are_taken() {
    let guids = |file| {
        let nodes = good(file).nodes.into_iter();
        let guids = nodes.flat_map(|node| [vec![node.guid], node.port_guids].concat());
        guids.collect::<Vec<_>>()
    };
    assert_eq!(
        guids("Switch 8 \"s\"\nHca 2 \"a\"\nSwitch 8 \"t\"\nHca 1 \"b\""),
        [0x200000, 0x100000, 0x100001, 0x100002, 0x200001, 0x100003, 0x100004]
    );
    assert_eq!(
        guids("hcaguids=16\nHca 1 \"a\"\nHca 1 \"b\"\nhcaguids+0x10\nHca 1 \"c\""),
        [16, 17, 18, 19, 32, 33]
    );
    let spare = 0x200000000000001;
    assert_eq!(
        guids("Switch 1 \"s\"\ncaguid=0x200000\nCa 1 \"a\"\nCa 1 \"H-ffffffffffffffff\""),
        [spare, 0x200000, 0x200001, u64::MAX, spare + 1]
    );
}

#[test]
fn a_cable_has_the_lower_rate_of_its_ends() {
    for (top, near, far, rate) in [
        ("", "", "", (4, Speed::Sdr)),
        ("", "w=12", "", (12, Speed::Sdr)),
        ("", "", "w=1 s=7", (1, Speed::Qdr)),
        ("", "w=19 s=0 e=3", "w=31 e=15", (4, Speed::Edr)),
        ("", "# 4xNDR", "# lid 1 12xQDR", (4, Speed::Qdr)),
        ("", "# 8x???", "# ??XDR", (8, Speed::Xdr)),
        ("", "# 1X", "# a 2x4 rack, w=wide", (1, Speed::Sdr)),
        ("", "s=2 # 1xEDR", "", (1, Speed::Ddr)),
        ("", "# w=1", "4xFDR", (1, Speed::Fdr)),
        ("width=1\nextspeed=2", "", "", (1, Speed::Edr)),
        ("extspeed=2", "# 4xQDR", "", (4, Speed::Qdr)),
    ] {
        let file = format!("{top}\nCa 1 \"a\"\n[1] \"b\" {near}\nCa 1 \"b\"\n[1] \"a\"[1] {far}");
        let cable = good(&file).cables[0];
        assert_eq!((cable.width, cable.speed), rate, "{file}");
    }
}

#[test]
fn a_fault_has_its_line_and_its_cause() {
    let long = "x".repeat(65);
    for (rest, line, cause) in [
        ("Swich 8 \"c\"", 3, "expected a node"),
        ("Ca \"c\"", 3, "expected the number of ports"),
        ("Ca 255 \"c\"", 3, "from 1 to 254"),
        ("Ca 1 c", 3, "ID in double quotes"),
        ("Ca 1 \"c", 3, "no closing quote"),
        ("Ca 1 \"\"", 3, "ID is empty"),
        ("Ca 1 \"c\" \x1b", 3, r#"found "\u{1b}""#),
        ("Ca 1 \"c\" # \"cut", 3, "no closing quote"),
        (&format!("Ca 1 \"{long}\""), 3, "has 65 bytes"),
        (&format!("Ca 1 \"c\" # \"{long}\""), 3, "has 65 bytes"),
        ("Ca 1 \"a\"", 3, "the node on line 1 has the ID \"a\" too"),
        ("vendid=0x1000000", 3, "24 bits"),
        ("devid=0x10000", 3, "16 bits"),
        ("caguid=0x10000000000000000", 3, "expected a GUID"),
        ("caguid=0\nCa 1 \"c\"", 3, "the GUID of \"c\" is 0"),
        ("rtguid=5\nRt 1 \"c\"\ncaguid=5\nCa 1 \"d\"", 5, "on line 3"),
        ("[1](0) \"a\"[1]", 3, "the GUID of \"b\"[1] is 0"),
        ("[1](5) \"a\"[1](5)", 3, "but so has \"b\"[1] on line 3"),
        ("[1](5) \"b\"[2]\n[2] \"b\"[1](6)", 4, "05 on line 3"),
        ("[1](5) \"a\"[1]\ncaguid=5\nCa 1 \"c\"", 3, "so has \"c\""),
        ("caguid=5\nCa 2 \"c\"\n[1](5) \"c\"[2](5)", 5, "so has"),
        ("devid=1\n[1] \"a\"[1]", 4, "a port must follow"),
        ("[0] \"a\"[1]", 3, "from 1 to 254"),
        ("[3] \"a\"[1]", 3, "\"b\" has no port 3; line 2 gives it 2"),
        ("[1] \"a\"[3]", 3, "\"a\" has no port 3"),
        ("[1] \"c\"[1]", 3, "the peer \"c\" has no"),
        ("[1] \"b\"[1]", 3, "cabled to itself"),
        ("[1] \"a\"[1]\n[1] \"a\"[2]", 4, "twice, first on line 3"),
        ("[1] \"a\"[1]\n[2] \"a\"[1]", 4, "to \"b\"[1] on line 3"),
        ("[1] \"b\"[2]\n[2] \"a\"[1]", 4, "to \"b\"[1] on line 3"),
        ("[1] \"a\"[1", 3, "expected `]`, but the line ends"),
        ("[1] \"a\" 2", 3, "expected w="),
        ("[1] \"a\"[1] w=32", 3, "the width is 32"),
        ("[1] \"a\"[1] s=8", 3, "the speed is 8"),
        ("[1] \"a\"[1] # 3xQDR", 3, "the width in \"3xQDR\""),
        ("[1] \"a\"[1] # 4xZDR", 3, "the speed in \"4xZDR\""),
        ("do Unlink \"a\"", 3, "`do` is not supported"),
        ("include \"a\"", 3, "`include` is not supported"),
        ("module=\"a\"", 3, "`module` is not supported"),
        ("@[1] \"a\"", 3, "aliases are not supported"),
        ("Ca\t : 0x1 ports 2", 3, "ibnetdiscover -l"),
        ("CA 4 1 0x1 4x QDR - SW 2", 3, "ibnetdiscover -l"),
        ("#\rCa 1 \"c\"", 3, "carriage return"),
    ] {
        let file = format!("Ca 2 \"a\"\nCa 2 \"b\"\n{rest}");
        let error = parse(file.as_bytes()).expect_err(rest);
        assert!(error.cause.contains(cause), "{rest}: {error}");
        assert_eq!(error.line, Some(line), "{rest}: {error}");
    }
    let error = parse(&b"\xff\xfe#\0"[..]).unwrap_err();
    assert!(error.cause.contains("iconv"));
}

#[test]
fn the_limit_is_the_number_of_lids() {
    // One switch and 200 adapter ports take 201 LIDs. Only the switch lists the cables.
    let mut file = String::new();
    for group in 0..MAX_LIDS / 201 {
        writeln!(file, "Ca 254 \"a{group}\"\nSwitch 200 \"s{group}\"").unwrap();
        (1..=200).for_each(|port| writeln!(file, "[{port}] \"a{group}\"[{port}]").unwrap());
    }
    (0..MAX_LIDS % 201).for_each(|spare| writeln!(file, "Switch 1 \"{spare}\"").unwrap());
    good(&file);
    let error = parse((file + "[1] \"a0\"[254]").as_bytes()).unwrap_err();
    assert!(error.cause.contains("only 49151 LIDs"), "{error}");
}

#[test]
fn an_endless_file_is_refused() {
    struct Endless<'a>(std::iter::Cycle<std::str::Bytes<'a>>);

    impl Read for Endless<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            buffer.fill_with(|| self.0.next().unwrap());
            Ok(buffer.len())
        }
    }

    for (text, cause) in [
        ("\0", "NUL"),
        ("x", "the line has more than"),
        ("\n", "far longer"),
        ("devid=1\n", "far longer"),
        (&format!("{:1000}\n", "#"), "far longer"),
        ("Switch 1 \"s\"\n", "49151 LIDs"),
        ("Ca 1 \"a\"\n", "49151 LIDs"),
        ("Ca 254 \"a\"\n", "524288 ports"),
    ] {
        let error = parse(BufReader::new(Endless(text.bytes().cycle()))).unwrap_err();
        assert!(error.cause.contains(cause), "{error}");
    }
}

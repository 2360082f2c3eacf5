// SPDX-License-Identifier: GPL-2.0

//! `rrdma fabric`, and its netlink messages byte for byte.

use std::process::Command;

use serde_json::json;

use crate::dev::{ack, attribute, converse_with, done, message};
use crate::dev::{ACK_TLVS, CAPPED, CONTROL, ERROR, FAMILY, REQUEST_ACK};
use crate::{feed, rrdma, Outcome};

const FILE: &str = r#"
    vendid=0x2c9
    devid=0xcb20
    Switch 8 "S" # "MF0;leaf:SB7800/U1" enhanced port 0
    [3] "A"[2] # 4xEDR
    Ca 2 "A" # "node01 a=b"
"#;

fn nest(kind: u16, parts: &[Vec<u8>]) -> Vec<u8> {
    attribute(0x8000 | kind, &parts.concat())
}

fn string(kind: u16, text: impl AsRef<[u8]>) -> Vec<u8> {
    attribute(kind, &[text.as_ref(), &[0]].concat())
}

/// The attributes that a node has in both a request and a reply.
fn identity(kind: u8, ports: u8, guid: u64, vendor: u32, id: &str, text: &[u8]) -> Vec<u8> {
    let parts = [
        attribute(3, &[kind]),
        attribute(4, &[ports]),
        attribute(5, &guid.to_ne_bytes()),
        attribute(6, &guid.to_ne_bytes()),
        attribute(7, &vendor.to_ne_bytes()),
        attribute(8, &0xcb20u16.to_ne_bytes()),
        string(10, id),
        string(11, text),
    ];
    parts.concat()
}

fn far_end(peer: u32, port: u8) -> Vec<u8> {
    let rate = [attribute(18, &[4]), attribute(19, &[6])].concat();
    let end = [attribute(16, &peer.to_ne_bytes()), attribute(17, &[port])];
    [end.concat(), rate].concat()
}

/// The replies about a switch with two adapters. The cable of the second is pulled.
fn subnet() -> Vec<Vec<u8>> {
    let end = |port, state, rest: &[Vec<u8>]| {
        let head = [attribute(15, &[port]), attribute(21, &[state])];
        nest(13, &[&head, rest].concat())
    };
    let address = |guid: u64, lid: u16| {
        let guid = attribute(5, &guid.to_ne_bytes());
        [guid, attribute(22, &lid.to_ne_bytes())].concat()
    };
    let cable = |peer, port, plugged| [far_end(peer, port), attribute(20, &[plugged])].concat();
    let nodes = [
        vec![
            identity(2, 8, 0x20, 0x2c9, "S", b"MF0;leaf:SB7800/U1"),
            end(0, 4, &[address(0x20, 1)]),
            end(3, 4, &[cable(1, 1, 1)]),
            end(4, 1, &[cable(2, 1, 0)]),
        ],
        vec![
            identity(1, 1, 0x10, 0, "A", b"node01 mlx5_0"),
            string(12, "ib0"),
            end(1, 4, &[address(0x11, 2), cable(0, 3, 1)]),
        ],
        vec![
            identity(1, 1, 0x12, 0, "B", b"node01 \"\\N&lt;\x1b\xff"),
            end(1, 1, &[address(0x13, 0), cable(0, 4, 0)]),
        ],
    ];
    let reply = |node: Vec<_>| message(FAMILY, 2, 2, &[&[3, 1, 0, 0], &nest(1, &node)]);
    vec![nodes.map(reply).concat(), done()]
}

/// Runs a command after `input`, if there is any, and returns its requests to the family.
fn run_with(command: Command, input: &str, replies: &[Vec<u8>]) -> (Outcome, Vec<Vec<u8>>) {
    // Standard input is the socket too, and an empty datagram ends the file.
    let mut datagrams = match input {
        "" => vec![],
        _ => vec![input.into(), vec![]],
    };
    let id = attribute(1, &FAMILY.to_ne_bytes());
    datagrams.push([message(CONTROL, 0, 1, &[&[1, 2, 0, 0], &id]), ack(1, 0)].concat());
    let (outcome, mut requests) = converse_with(command, &[&datagrams, replies].concat());
    if !requests.is_empty() {
        assert!(requests.remove(0).ends_with(&string(2, "rrdma_fabric")));
    }
    (outcome, requests)
}

fn run(line: &str, replies: &[Vec<u8>]) -> (Outcome, Vec<Vec<u8>>) {
    run_with(rrdma(line), "", replies)
}

fn load(options: &[&str], replies: &[Vec<u8>]) -> (Outcome, Vec<Vec<u8>>) {
    let mut command = rrdma("fabric load -");
    command.args(options);
    run_with(command, FILE, replies)
}

#[test]
fn load_sends_the_subnet_in_one_request() {
    let end = |port, guid: u64| {
        let guid = attribute(5, &guid.to_ne_bytes());
        nest(13, &[attribute(15, &[port]), guid])
    };
    let switch = [
        identity(2, 8, 0x200000, 0x2c9, "S", b"MF0;leaf:SB7800/U1"),
        attribute(9, &[1]),
    ];
    let adapter = [
        identity(1, 2, 0x100000, 0, "A", b"node01 a=b"),
        string(12, "ib0"),
        end(1, 0x100001),
        end(2, 0x100002),
    ];
    let cable = [attribute(14, &[0; 4]), attribute(15, &[3]), far_end(1, 2)];
    let parts = [nest(1, &switch), nest(1, &adapter), nest(2, &cable)].concat();
    let request = [message(FAMILY, REQUEST_ACK, 2, &[&[1, 1, 0, 0], &parts])];
    for attachment in ["A=ib0", "\"A\"=ib0", "node01=ib0", "node01 a=b=ib0"] {
        let (outcome, requests) = load(&["--attach", attachment], &[ack(2, 0)]);
        assert_eq!((outcome.text(), &*requests), ("", &request[..]));
    }
}

#[test]
fn a_large_request_enlarges_the_send_buffer() {
    let file = "Hca 254 \"A\"";
    for variable in ["MOCK_TRACE", "MOCK_UNPRIVILEGED"] {
        let mut command = rrdma("fabric load -");
        command.env("MOCK_TRACE", "1").env(variable, "1");
        let (outcome, requests) = run_with(command, file, &[ack(2, 0)]);
        assert_eq!(outcome.text(), "");
        let asked = format!("send buffer {}\n", requests[0].len());
        assert_eq!(outcome.stderr, asked);
    }

    // This makes a request of over 2 MB.
    let lines: Vec<_> = (0..400).map(|id| format!("Hca 254 \"{id}\"")).collect();
    let mut command = rrdma("fabric load -");
    command.env("MOCK_UNPRIVILEGED", "1");
    let (outcome, _) = run_with(command, &lines.join("\n"), &[]);
    outcome.assert_fails(1, "needs CAP_NET_ADMIN");
}

#[test]
fn a_bad_file_or_attachment_never_reaches_the_kernel() {
    for (options, cause) in [
        ("--attach node=a", "has no node with the ID or description"),
        ("--attach S=a", "cannot attach S: it is not an adapter"),
        ("--attach A=a --attach node01=b", "attached as a already"),
    ] {
        let (outcome, requests) = load(&options.split(' ').collect::<Vec<_>>(), &[]);
        outcome.assert_fails(1, cause);
        assert!(requests.is_empty());
    }
    let two = "Ca 1 \"A\"\nCa 1 \"B\"";
    for (rest, input, cause) in [
        ("- --attach A=a --attach B=a", two, "another node is"),
        (
            "-",
            "#\nCa 0 \"A\"",
            "standard input:2: the number of ports",
        ),
        ("-", "", "standard input: the file has no nodes"),
        ("/dev/zero", "", "/dev/zero:1: there is a NUL byte"),
        ("/", "", "/: Is a directory"),
        ("/none\x1b", "", r"cannot read /none\u{1b}: No such file"),
    ] {
        let mut command = rrdma(&format!("fabric load {rest}"));
        feed(&mut command, input.as_bytes()).assert_fails(1, cause);
    }
}

#[test]
fn refusals_say_what_to_do() {
    let explained = |errno: i32, text| {
        let parts = [&(-errno).to_ne_bytes()[..], &[0; 16], &string(1, text)];
        message(ERROR, CAPPED | ACK_TLVS, 2, &parts)
    };
    for (reply, cause) in [
        (ack(2, libc::EEXIST), "run `rrdma fabric unload` first"),
        (ack(2, libc::EPERM), "needs CAP_NET_ADMIN"),
        (explained(libc::EINVAL, "why"), "load standard input: why"),
    ] {
        load(&[], &[reply]).0.assert_fails(1, cause);
    }
    let (outcome, requests) = run("fabric unload", &[ack(2, libc::ENOENT)]);
    outcome.assert_fails(1, "no subnet is loaded");
    assert_eq!(
        requests,
        [message(FAMILY, REQUEST_ACK, 2, &[&[2, 1, 0, 0]])]
    );
    let (outcome, _) = run("fabric link A/1 up", &[done()]);
    outcome.assert_fails(1, "no subnet is loaded");
    let (outcome, _) = converse_with(rrdma("fabric"), &[ack(1, libc::ENOENT)]);
    outcome.assert_fails(1, "modprobe rrdma_fabric");
}

#[test]
fn show_prints_text() {
    let text = r#"switch S (MF0;leaf:SB7800/U1) guid 0x0000000000000020 ports 8
    0: Active guid 0x0000000000000020 lid 1
    3: Active 4xEDR to A/1 ("node01 mlx5_0")
    4: Down 4xEDR to B/1 ("node01 \"\\N&lt;\u{1b}\xff") pulled
adapter A ("node01 mlx5_0") guid 0x0000000000000010 ports 1 dev ib0
    1: Active guid 0x0000000000000011 lid 2 4xEDR to S/3 (MF0;leaf:SB7800/U1)
adapter B ("node01 \"\\N&lt;\u{1b}\xff") guid 0x0000000000000012 ports 1
    1: Down guid 0x0000000000000013 lid 0 4xEDR to S/4 (MF0;leaf:SB7800/U1) pulled
"#;
    assert_eq!(run("fabric", &subnet()).0.text(), text);
    assert_eq!(run("fabric show", &[done()]).0.text(), "");
}

#[test]
fn show_prints_json() {
    let nodes = run("fabric -j", &subnet()).0.json_lines().remove(0);
    let cable = json!({"peer": "S", "peer_port": 3, "width": 4, "speed": "EDR", "plugged": true});
    let adapter = json!({
        "id": "A", "description": "node01 mlx5_0", "kind": "adapter", "guid": "0x0000000000000010",
        "system_guid": "0x0000000000000010", "vendor_id": 0, "device_id": 0xcb20, "enhanced": false,
        "dev": "ib0", "port_count": 1,
        "ports": [
            {"port": 1, "state": "Active", "guid": "0x0000000000000011", "lid": 2, "cable": cable},
        ],
    });
    assert_eq!(nodes[1], adapter);
    assert_eq!(nodes[2]["description"], "node01 \"\\N&lt;\x1b\u{fffd}");
    assert_eq!(run("fabric -j", &[ack(2, libc::ENOENT)]).0.text(), "[]\n");
}

#[test]
fn show_draws_each_cable_once() {
    let graph = r#"graph fabric {
    graph [overlap=false, ranksep=1.2];
    edge [fontsize=9];
    n0 [shape=box, label="MF0;leaf:SB7800/U1\nS\nlid 1"];
    n1 [shape=ellipse, label="node01 mlx5_0\nA\nlid 2\ndev ib0", style=bold];
    n2 [shape=ellipse, label="node01 \"\\N&amp;lt;\\u{1b}\\xff\nB"];
    n0 -- n1 [taillabel=3, headlabel=1, label="4xEDR"];
    n0 -- n2 [taillabel=4, headlabel=1, label="4xEDR", style=dashed, color=red];
}
"#;
    for line in ["fabric --dot", "fabric show --dot", "fabric --dot show"] {
        assert_eq!(run(line, &subnet()).0.text(), graph);
    }
}

#[test]
fn a_dump_that_was_cut_short_is_not_shown() {
    let mut replies = subnet();
    let len = u32::from_ne_bytes(replies[0][..4].try_into().unwrap());
    replies[0].truncate(len as usize);
    run("fabric", &replies).0.assert_fails(1, "try again");
}

#[test]
fn link_and_counter_name_a_port_by_its_index() {
    let replies = [subnet(), vec![ack(3, 0)]].concat();
    let value = attribute(24, &u64::MAX.to_ne_bytes());
    for (line, command, index, port, rest) in [
        ("link A/1 down", 4, 1u32, 1, attribute(20, &[0])),
        ("link MF0;leaf:SB7800/U1/4 up", 4, 0, 4, attribute(20, &[1])),
        (
            "counter S/0 PortXmitData 0xffffffffffffffff",
            5,
            0,
            0,
            [string(23, "PortXmitData"), value].concat(),
        ),
    ] {
        let (outcome, requests) = run(&format!("fabric {line}"), &replies);
        assert_eq!(outcome.text(), "");
        let place = [attribute(14, &index.to_ne_bytes()), attribute(15, &[port])].concat();
        let request = message(
            FAMILY,
            REQUEST_ACK,
            3,
            &[&[command, 1, 0, 0], &place, &rest],
        );
        assert_eq!(requests[1], request);
    }
    for (line, cause) in [
        (
            "link node01/1 up",
            "these 2 nodes: A (\"node01 mlx5_0\"), B",
        ),
        ("link node02/1 up", "no node with the ID or description"),
        ("link S/5 up", "S/5 has no cable"),
        ("counter A/0 a 1", "A has no port 0; its ports are 1 to 1"),
    ] {
        let (outcome, _) = run(&format!("fabric {line}"), &replies);
        outcome.assert_fails(1, cause);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! `rrdma dev`, and its netlink messages byte for byte.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::{rrdma, Outcome, Random};

pub const CONTROL: u16 = 0x10;
pub const FAMILY: u16 = 0x2b;
pub const ERROR: u16 = 2;
const DONE: u16 = 3;
pub const REQUEST_ACK: u16 = 0x005;
pub const REQUEST_DUMP: u16 = 0x301;
const MULTI: u16 = 0x002;
pub const CAPPED: u16 = 0x100;
pub const ACK_TLVS: u16 = 0x200;

pub fn attribute(kind: u16, payload: &[u8]) -> Vec<u8> {
    let header = [4 + payload.len() as u16, kind].map(u16::to_ne_bytes);
    let pad = &[0; 3][..payload.len().wrapping_neg() % 4];
    [header.as_flattened(), payload, pad].concat()
}

pub fn message(kind: u16, flags: u16, sequence: u32, parts: &[&[u8]]) -> Vec<u8> {
    let payload = parts.concat();
    let len = (16 + payload.len() as u32).to_ne_bytes();
    let middle = [kind, flags].map(u16::to_ne_bytes);
    [
        &len,
        middle.as_flattened(),
        &sequence.to_ne_bytes(),
        &[0; 4],
        &payload,
    ]
    .concat()
}

pub fn ack(sequence: u32, errno: i32) -> Vec<u8> {
    message(
        ERROR,
        CAPPED,
        sequence,
        &[&(-errno).to_ne_bytes(), &[0; 16]],
    )
}

pub fn done() -> Vec<u8> {
    message(DONE, MULTI, 2, &[&[0; 4]])
}

fn setting(name: &[u8], kind: u16, value: &[u8]) -> Vec<u8> {
    attribute(
        0x8003,
        &[attribute(1, name), attribute(kind, value)].concat(),
    )
}

/// The reply about a device with a switch, a setting of a future type, and a number.
fn device(index: u32, name: &[u8]) -> Vec<u8> {
    let parts = [
        &[1, 1, 0, 0][..],
        &attribute(1, &index.to_ne_bytes()),
        &attribute(2, name),
        &attribute(99, b"future"),
        &setting(b"gso\0", 2, &[1]),
        &setting(b"mode\0", 9, b"fast\0"),
        &setting(b"drop\0", 3, &70_000u32.to_ne_bytes()),
    ];
    message(FAMILY, 0, 2, &parts)
}

/// Runs the command with `datagrams` waiting on its socket, and returns what it sent as well.
fn converse(line: &str, datagrams: &[Vec<u8>]) -> (Outcome, Vec<Vec<u8>>) {
    converse_with(rrdma(line), datagrams)
}

pub fn converse_with(mut command: Command, datagrams: &[Vec<u8>]) -> (Outcome, Vec<Vec<u8>>) {
    let (kernel, user) = UnixDatagram::pair().unwrap();
    user.set_read_timeout(Some(Duration::from_millis(10)))
        .unwrap();
    for datagram in datagrams {
        kernel.send(datagram).unwrap();
    }
    let outcome = Outcome::of(command.stdin(OwnedFd::from(user)).spawn().unwrap());
    kernel.set_nonblocking(true).unwrap();
    let mut buffer = vec![0; 64 << 10];
    let next = || {
        kernel
            .recv(&mut buffer)
            .ok()
            .map(|len| buffer[..len].to_vec())
    };
    (outcome, std::iter::from_fn(next).collect())
}

/// The same, after a successful look-up of the family.
pub fn run(line: &str, datagrams: &[Vec<u8>]) -> (Outcome, Vec<Vec<u8>>) {
    let id = attribute(1, &FAMILY.to_ne_bytes());
    let found = [message(CONTROL, 0, 1, &[&[1, 2, 0, 0], &id]), ack(1, 0)];
    let (outcome, mut requests) = converse(line, &[&found, datagrams].concat());
    let name = attribute(2, b"rrdma\0");
    let look_up = message(CONTROL, REQUEST_ACK, 1, &[&[3, 1, 0, 0], &name]);
    assert_eq!(requests.remove(0), look_up);
    (outcome, requests)
}

#[test]
fn show_lists_a_dump_of_several_datagrams() {
    let last = [device(1, b"b\0"), device(4, b"c\0"), done()].concat();
    let (outcome, requests) = run("dev", &[ack(1, 0), device(0, b"a\0"), last]);
    assert_eq!(
        requests,
        [message(FAMILY, REQUEST_DUMP, 2, &[&[1, 1, 0, 0]])]
    );
    assert_eq!(
        outcome.text(),
        "0: a: gso on drop 70000\n1: b: gso on drop 70000\n4: c: gso on drop 70000\n"
    );
    assert_eq!(run("-jp dev", &[done()]).0.text(), "[]\n");
}

#[test]
fn show_asks_for_one_device() {
    let (outcome, requests) = run("-j -p dev show rxe0", &[device(3, b"rxe0\0"), ack(2, 0)]);
    let name = attribute(2, b"rxe0\0");
    assert_eq!(
        requests,
        [message(FAMILY, REQUEST_ACK, 2, &[&[1, 1, 0, 0], &name])]
    );
    let pretty = r#"[
    {
        "ifindex": 3,
        "ifname": "rxe0",
        "settings": {
            "gso": true,
            "drop": 70000
        }
    }
]
"#;
    assert_eq!(outcome.text(), pretty);
}

#[test]
fn hostile_names_stay_text() {
    let replies = [device(0, b"a\",\"x\":\x1b\n\xff\0"), done()];
    let line = r#"0: "a\",\"x\":\u{1b}\n\xff": gso on drop 70000"#;
    assert_eq!(run("dev", &replies).0.text(), format!("{line}\n"));
    let devices = &run("dev -j", &replies).0.json_lines()[0];
    assert_eq!(devices[0]["ifname"], json!("a\",\"x\":\x1b\n\u{fffd}"));
}

#[test]
fn set_sends_each_value_in_its_type() {
    let replies = [device(0, b"a\0"), ack(2, 0), ack(3, 0)];
    let (outcome, requests) = run("dev set a drop 0x102 gso off", &replies);
    assert_eq!(outcome.text(), "");
    let parts = [
        &[2, 1, 0, 0][..],
        &attribute(2, b"a\0"),
        &setting(b"drop\0", 3, &0x102u32.to_ne_bytes()),
        &setting(b"gso\0", 2, &[0]),
    ];
    assert_eq!(requests[1..], [message(FAMILY, REQUEST_ACK, 3, &parts)]);
}

#[test]
fn set_sends_nothing_if_one_change_is_wrong() {
    for (change, code, cause) in [
        ("gso 1", 2, "gso takes on or off, not 1"),
        (
            "drop 4294967296",
            2,
            "drop takes a number from 0 to 4294967295",
        ),
        ("mode slow", 1, "a has no setting mode; it has gso, drop"),
    ] {
        let line = format!("dev set a gso off {change}");
        let (outcome, requests) = run(&line, &[device(0, b"a\0"), ack(2, 0)]);
        outcome.assert_fails(code, cause);
        assert_eq!(requests.len(), 1);
    }
}

#[test]
fn refusals_show_the_kernels_words() {
    let code = (-libc::EINVAL).to_ne_bytes();
    let text = attribute(1, b"drop can't\nexceed 100\0");
    let echo = message(
        FAMILY,
        REQUEST_ACK,
        3,
        &[&[2, 1, 0, 0], &attribute(1, b"echo\0")],
    );
    let words = r"cannot change a: drop can't\nexceed 100";
    for (refusal, cause) in [
        (message(ERROR, ACK_TLVS, 3, &[&code, &echo, &text]), words),
        (
            message(ERROR, ACK_TLVS | CAPPED, 3, &[&code, &echo[..16], &text]),
            words,
        ),
        (ack(3, libc::EPERM), "needs CAP_NET_ADMIN"),
        (ack(3, libc::EBUSY), "Device or resource busy"),
    ] {
        let (outcome, _) = run(
            "dev set a drop 101",
            &[device(0, b"a\0"), ack(2, 0), refusal],
        );
        outcome.assert_fails(1, cause);
    }
    let broken_dump = message(DONE, MULTI | ACK_TLVS, 2, &[&code, &text]);
    run("dev", &[broken_dump])
        .0
        .assert_fails(1, "list the devices: drop can't");
    run("dev b", &[ack(2, libc::ENODEV)])
        .0
        .assert_fails(1, "there is no device b");
    converse("dev", &[ack(1, libc::ENOENT)])
        .0
        .assert_fails(1, "rrdma_core is not loaded");
}

#[test]
fn damaged_replies_give_a_listing_or_an_error() {
    let mut random = Random(0x5eed);
    for _ in 0..200 {
        let mut reply = [device(0, b"a\0"), done()].concat();
        for _ in 0..=random.below(3) {
            let at = random.below(reply.len());
            reply[at] = [0, 3, random.below(256) as u8][random.below(3)];
        }
        let (outcome, _) = run("-j dev", &[reply]);
        match outcome.code {
            Some(0) => assert!(outcome.json_lines()[0].is_array()),
            _ => outcome.assert_fails(1, "cannot list the devices"),
        }
    }
}

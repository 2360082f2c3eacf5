// SPDX-License-Identifier: GPL-2.0

//! The command line, the help, the man page and the completion.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use crate::dev::{self, ack, attribute};
use crate::record::Record;
use crate::{replay, rrdma, scratch, Outcome};

fn run(line: &str) -> Outcome {
    replay(&mut rrdma(line), &[])
}

/// Returns the command and the attributes of the first request to the family.
fn request(line: &str) -> (u8, Vec<u8>) {
    let (_, requests) = dev::run(line, &[ack(2, libc::ENODEV)]);
    (requests[0][16], requests[0][20..].to_vec())
}

#[test]
fn show_is_the_default_and_prefixes_expand() {
    for line in [
        "dev",
        "d",
        "d show",
        "dev show",
        "de sh",
        "-p dev -j show",
        "cc",
        "c sh",
    ] {
        assert_eq!(request(line), (1, vec![]), "{line}");
    }
    for (line, name) in [
        ("dev rxe0", "rxe0\0"),
        ("dev show set", "set\0"),
        ("dev show s", "s\0"),
        ("dev -- -json", "-json\0"),
        ("d se help gso off", "help\0"),
    ] {
        assert_eq!(request(line), (1, attribute(2, name.as_bytes())), "{line}");
    }
}

#[test]
fn cc_takes_a_port_and_a_qp() {
    let numbers = [(4, 2u32), (5, 17)].map(|(kind, n)| attribute(kind, &n.to_ne_bytes()));
    let target = [attribute(2, b"a\0"), numbers.concat()].concat();
    for line in [
        "cc a/2 --qp 17",
        "cc --qp=0x11 show a/2",
        "cc set a/2 --qp 17 ecn on",
        "cc set a/2 ecn on --qp 17 algorithm dip",
    ] {
        assert_eq!(request(line), (3, target.clone()), "{line}");
    }
}

#[test]
fn style_options_go_anywhere() {
    for (line, start) in [
        ("mad dump mock0 -p", "00:13"),
        ("-j mad dump mock0", "{\""),
        ("-json mad dump mock0 -j --json", "{\""),
        ("-pretty mad -j dump mock0", "{\n    \""),
        ("mad dump -jp mock0", "{\n    \""),
    ] {
        let outcome = replay(&mut rrdma(line), &[Record::loss(1)]);
        assert!(outcome.text().starts_with(start), "{line}");
    }
    assert_eq!(run("mad dump -V").text(), run("-V").text());
    assert_eq!(run("-V mad -j").text(), run("-j -V").text());
}

#[test]
fn a_file_may_have_any_name() {
    let folder = scratch("names");
    fs::create_dir(&folder).unwrap();
    for name in [&b"-j"[..], b"-json", b"help", b"\xff"].map(OsStr::from_bytes) {
        let mut command = rrdma("mad dump mock0 -w");
        let outcome = replay(command.arg(name).current_dir(&folder), &[Record::loss(1)]);
        assert_eq!(outcome.text(), "");
        assert!(folder.join(name).exists(), "{name:?}");
    }
    fs::remove_dir_all(folder).unwrap();
}

#[test]
fn each_level_has_help() {
    for (usage, lines) in [
        ("[OPTIONS] OBJECT", ["help", "-h", "-help", "h"]),
        ("cc [show]", ["cc help", "cc --help", "c h", "-j help c"]),
        (
            "dev [show]",
            ["dev help", "dev -h", "dev a help", "help dev"],
        ),
        ("dev [show]", ["d help", "d -h", "help d", "d h"]),
        (
            "doctor [DEV",
            ["doctor help", "do -h", "help do", "doc --help"],
        ),
        ("fault [show]", ["f help", "fa -h", "help f", "help fa"]),
        (
            "fabric [show]",
            ["fabric help", "fab -h", "help fab", "fab h"],
        ),
        ("dev set", ["d set help", "d se -h", "help d se", "d h set"]),
        (
            "mad dump",
            ["mad help", "m d -h", "mad dump help", "help m"],
        ),
    ] {
        for line in lines {
            let start = format!("Usage: rrdma {usage}");
            assert!(run(line).text().starts_with(&start), "{line}");
        }
    }
    assert!(run("mad help").text().contains("--buffer"));
}

#[test]
fn dump_has_defaults_and_options() {
    for (line, attached) in [
        ("mad dump mock0", "port 1 qps 3 directions 3 records 4096\n"),
        (
            "-jc5 --qp gsi mad --buffer=16 dump -- mock0",
            "port 1 qps 2 directions 3 records 16\n",
        ),
        (
            "-pc 5 -w - mad --dir send dump mock0",
            "port 1 qps 3 directions 1 records 4096\n",
        ),
        (
            "m d -c5 --qp=g --dir=r --buffer=0x10 --write=- mock0/2",
            "port 2 qps 2 directions 2 records 16\n",
        ),
    ] {
        let said = replay(rrdma(line).env("MOCK_TRACE", "1"), &[]).stderr;
        assert!(said.starts_with(attached), "{line}: {said}");
    }
}

#[test]
fn mistakes_are_named_in_one_line() {
    let long = format!("mad dump {}", "x".repeat(64));
    for (line, cause) in [
        ("", "requires a subcommand"),
        ("dev -x", "'-x'"),
        ("dev s", "s could be show or set; see `rrdma dev help`"),
        ("cc s a ecn on", "s could be show or set"),
        ("dev a b", "unexpected word b"),
        ("dev a set b gso off", "unexpected word set"),
        ("dev show a b", "'b'"),
        ("dev set a", "NAME VALUE"),
        ("dev set a gso on drop", "drop needs a value"),
        ("dev --qp smi", "'--qp'"),
        ("cc --qp 1", "--qp needs a device"),
        ("cc a --qp 0x1000000", "from 0 to 16777215"),
        ("doctor a b", "'b' found; see `rrdma doctor help`"),
        ("doctor --peer host", "must be an IP address or a GID"),
        ("doctor --peer ::ffff:224.0.0.1", "the address of one host"),
        ("--peer 0.0.0.0 doctor", "the address of one host"),
        ("doctor -g 1", "DEV[/PORT]"),
        ("doctor a --gid-index 256", "from 0 to 255"),
        ("fabric l", "l could be load or link"),
        ("fabric load", "<FILE>"),
        ("fabric load a --attach b", "a node, `=` and a device"),
        ("fabric load a --attach b=", "1 to 63 bytes"),
        ("fabric link a up", "a node, `/` and a port"),
        ("fabric link a/255 up", "port must be from 0 to 254"),
        ("fabric link a/1 on", "up, down"),
        ("fabric counter a/1 b -1", "must be from 0"),
        ("fabric --dot unload", "only for show"),
        ("fabric show --dot -j", "cannot be used with --json"),
        ("mad", "requires a subcommand"),
        ("mad watch a", "no command watch"),
        ("mad dump", "DEV[/PORT]"),
        ("mad dump a b", "'b'"),
        ("mad dump /1", "1 to 63 bytes"),
        (&long, "1 to 63 bytes"),
        ("mad dump a/0", "port must be from 1 to 255"),
        ("mad dump a/256", "port must be from 1 to 255"),
        ("mad dump a/", "port must be from 1 to 255"),
        ("mad dump a/\u{9b}", r"a/\u{9b}"),
        ("mad dump a -c", "a value is required"),
        ("mad dump a -c -1", "must be from 1"),
        ("mad dump a -c 1 --count 2", "multiple times"),
        ("mad dump a --qp 0", "smi, gsi"),
        ("mad dump a --buffer 65537", "from 1 to 65536"),
        ("mad dump a -r b", "cannot be used with"),
        ("mad dump -r b --buffer 9", "cannot be used with"),
        ("mad dump a --class cm,nonesuch", "one of SMP, SA, PMA"),
        ("mad dump a --class 256", "from 0 to 0xff,"),
        ("mad dump a --attr 0x10000", "from 0 to 0xffff,"),
        ("mad dump a --method=", "one of Get, Set"),
        ("mad dump a --status \x1b[2J", "one of error, ok"),
        ("mad dump a --lid 65536", "from 0 to 65535"),
        ("mad dump a --gid 192.0.2", "invalid IP address"),
        ("mad dump a -j -w -", "cannot share standard output"),
    ] {
        run(line).assert_fails(2, cause);
    }
}

#[test]
fn the_man_page_has_every_level_and_the_closing_sections() {
    let page = run("--man-page").text().replace(r"\-", "-");
    for fact in [
        ".TH RRDMA 8",
        "dev set DEV NAME VALUE [NAME VALUE]...",
        "the narrowest applies",
        "--buffer",
        "--status",
        "--gid-index",
        "fabric load FILE [--attach NODE=DEV]...",
        "if doctor finds a problem",
        "mad dump -r FILE",
        "65536",
        "2 after a wrong command line",
        "/usr/lib/modules/*/updates/",
        "rrdma mad dump rxe0 -w handshake.pcap",
    ] {
        assert!(page.contains(fact), "{fact}");
    }
}

#[test]
fn bash_completes_words_and_quotes_names() {
    const SCRIPT: &str = r#"source <(RRDMA_COMPLETE=bash rrdma)
        COMP_WORDS=(rrdma "$@") COMP_CWORD=$#
        _clap_complete_rrdma rrdma "${!#}"
        printf %s "${COMPREPLY[*]}""#;
    let folder = scratch("completion");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("a $(b)"), "").unwrap();
    let path = Path::new(env!("CARGO_BIN_EXE_rrdma")).parent().unwrap();
    for (line, offered) in [
        ("-j mad d", "dump"),
        ("d", "dev doctor"),
        ("doctor a --pe", "--peer"),
        ("mad dump a --qp g", "gsi"),
        ("mad dump a --b", "--buffer"),
        ("mad dump a --class smp", "SMP SMP-DR"),
        ("mad dump a --attr REQ,dre", "REQ,DREQ REQ,DREP"),
        ("fabric load a", "'a $(b)'"),
        ("fabric link a/1 d", "down"),
        ("mad dump -r a", "'a $(b)'"),
        ("mad dump a -w a", "'a $(b)'"),
        ("dev set a gso on n", "negotiate"),
        ("dev set a gso o", "on off"),
        ("cc set a ecn d", ""),
        ("cc set a algorithm d", "dcqcn dip delay default"),
    ] {
        let mut bash = Command::new("/bin/bash");
        bash.args(["-c", SCRIPT, "bash"]).args(line.split(' '));
        let output = bash
            .env("PATH", path)
            .current_dir(&folder)
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), offered, "{line}");
    }
    fs::remove_dir_all(folder).unwrap();
}

// SPDX-License-Identifier: GPL-2.0

//! `rrdma mad dump --read`.

use std::fs;
use std::process::{Command, Stdio};

use crate::record::{Record, LOCAL, RETRANSMISSION};
use crate::{dump, feed, rrdma, scratch, vectors, Outcome, Random};

fn read(options: &str, pcap: &[u8]) -> Outcome {
    feed(&mut rrdma(&format!("mad dump -r - {options}")), pcap)
}

/// One of each kind of frame. `marked` is given the first.
fn sample(marked: fn(Record) -> Record) -> [Record; 5] {
    [
        marked(Record::new(1, 0x01, 0x11)),
        Record::new(1, 0x81, 0x11).after(2500),
        Record::loss(7),
        Record::new(7, 3, 0x12)
            .roce("::ffff:192.0.2.1", "::ffff:192.0.2.2")
            .hex(34, "0008"),
        Record::new(4, 0x81, 0x12).length(9),
    ]
}

fn sample_pcap() -> Vec<u8> {
    dump("-w -", &sample(|record| record.flags(LOCAL))).stdout
}

fn editcap(format: &str, pcap: &[u8]) -> Vec<u8> {
    let mut editcap = Command::new("editcap");
    editcap.args(["-F", format, "-", "-"]);
    feed(editcap.stdin(Stdio::piped()).stdout(Stdio::piped()), pcap).stdout
}

#[test]
fn a_file_reads_as_the_port_did() {
    let mut records = vectors::records();
    records.extend(sample(|record| {
        record.flags(LOCAL | RETRANSMISSION).status(5)
    }));
    records.push(Record::new(1, 0x01, 0x11).length(0));
    let pcap = dump("-w -", &records).stdout;
    for options in ["", "-j", "-w -"] {
        let (live, again) = (dump(options, &records), read(options, &pcap));
        assert_eq!(
            (again.code, &again.stdout),
            (Some(0), &live.stdout),
            "{options}"
        );
        assert_eq!(
            again.stderr,
            format!("{} MADs, 7 lost\n", records.len() - 1)
        );
    }
    assert_eq!(read("", &dump("-w -", &[]).stdout).text(), "");
}

/// The command of commit bff57ad wrote that file from the sample, with the first MAD marked as local.
#[test]
fn a_file_of_the_first_release_lacks_only_the_marks() {
    let (released, records) = (
        include_bytes!("first-release.pcap"),
        sample(|record| record),
    );
    let again = read("-j", released);
    assert_eq!(again.text(), dump("-j", &records).text());
    assert_eq!(again.json_lines()[1]["latency_ns"], 2500);
    assert_eq!(dump("-w -", &records).stdout, released);
}

#[test]
fn a_file_survives_wiresharks_tools() {
    let pcapng = editcap("pcapng", &sample_pcap());
    read("", &pcapng).assert_fails(1, "is pcapng; convert it with `editcap -F nsecpcap`");
    let converted = read("", &editcap("nsecpcap", &pcapng));
    assert_eq!(converted.text(), read("", &sample_pcap()).text());
}

#[test]
fn a_foreign_file_is_named() {
    let changed = |at: usize, bytes: &[u8]| {
        let mut pcap = dump("-w -", &[Record::new(7, 3, 0x14)]).stdout;
        pcap[at..][..bytes.len()].copy_from_slice(bytes);
        pcap
    };
    for (pcap, cause) in [
        (vec![], "standard input is too short for a pcap"),
        (
            b"These are notes, and not a capture.\n".into(),
            "is not a pcap",
        ),
        (changed(20, &[1]), "is a capture of link type ETHERNET"),
        (
            changed(28, &[0xff; 4]),
            "packet 1 has an impossible time or length",
        ),
        (changed(32, &[0xff; 4]), "packet 1 is incomplete"),
        // An Ethernet record, an RC SEND, and a datagram between two programs.
        (
            changed(48, &[2]),
            "packet 1 of standard input is not a whole MAD",
        ),
        (changed(64, &[4]), "not a whole MAD"),
        (changed(71, &[9; 13]), "not a whole MAD"),
    ] {
        read("", &pcap).assert_fails(1, cause);
    }
    for (path, cause) in [
        ("/", "cannot read /: Is a directory"),
        ("/dev/zero", "/dev/zero is not a pcap"),
        ("/\x1bc", r#"cannot read "/\u{1b}c": No such file"#),
    ] {
        feed(rrdma("mad dump --read").arg(path), &[]).assert_fails(1, cause);
    }
}

#[test]
fn a_file_that_is_cut_short_gives_what_it_has() {
    let pcap = sample_pcap();
    let whole = read("", &pcap);
    let lines: Vec<_> = whole.text().split_inclusive('\n').collect();
    // The last packet takes 78 bytes.
    for missing in [1, 50, 77] {
        let cut = read("", &pcap[..pcap.len() - missing]);
        let said = "rrdma: standard input is cut short or damaged: packet 4 is incomplete\n";
        assert_eq!((cut.code, cut.stderr.as_str()), (Some(1), said));
        assert_eq!(cut.stdout, lines[..4].concat().as_bytes());
    }
}

#[test]
fn random_damage_gives_lines_or_an_error() {
    let (mut random, original) = (Random(0x5eed), sample_pcap());
    let mut failures = 0;
    for _ in 0..300 {
        let mut pcap = original.clone();
        for _ in 0..1 << random.below(5) {
            // The headers of the file and of its first packet get half of the damage.
            let reach = [96, pcap.len()][random.below(2)];
            pcap[random.below(reach)] = [0, 0xff, random.below(256) as u8][random.below(3)];
        }
        let outcome = read("", &pcap);
        assert!(matches!(outcome.code, Some(0 | 1)), "{}", outcome.stderr);
        assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
        failures += usize::from(outcome.code == Some(1));
    }
    assert!((30..270).contains(&failures), "{failures}");
}

#[test]
fn a_file_is_not_written_over_while_it_is_read() {
    let (path, link) = (scratch("read.pcap"), scratch("link.pcap"));
    fs::write(&path, sample_pcap()).unwrap();
    fs::hard_link(&path, &link).unwrap();
    feed(rrdma("mad dump -r").arg(&path).arg("-w").arg(&link), &[])
        .assert_fails(2, "would overwrite");
    feed(rrdma("mad dump -r - -w").arg(&path), b"?").assert_fails(1, "too short");
    assert_eq!(fs::read(&path).unwrap(), sample_pcap());
    [path, link]
        .map(fs::remove_file)
        .into_iter()
        .for_each(Result::unwrap);
}

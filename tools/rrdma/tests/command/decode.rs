// SPDX-License-Identifier: GPL-2.0

//! What `rrdma mad dump` makes of each MAD, in its three formats.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{json, Value};

use crate::record::{Record, LOCAL, RETRANSMISSION};
use crate::{dump, vectors, Outcome, Random};

/// Returns a row for each packet, with the first of each of `fields` as stock tshark reads it.
fn tshark(records: &[Record], fields: &[String]) -> Vec<Vec<String>> {
    let mut tshark = Command::new("tshark")
        .args(["-n", "-r", "-", "-T", "fields", "-E", "occurrence=f"])
        .args(fields.iter().flat_map(|field| ["-e", field]))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("this test needs tshark; run it with tools/vm exec");
    let pcap = dump("-w -", records).stdout;
    tshark.stdin.take().unwrap().write_all(&pcap).unwrap();
    let row = |line: &str| line.split('\t').map(String::from).collect();
    Outcome::of(tshark).text().lines().map(row).collect()
}

/// Brings a number to decimal, and leaves other text as it is.
fn canonical(text: &str) -> String {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).unwrap().to_string(),
        None => text.into(),
    }
}

#[test]
fn each_class_is_decoded() {
    let outcome = dump("", &vectors::records());
    let lines: Vec<_> = outcome.text().lines().collect();
    assert_eq!(lines.len(), vectors::all().len());
    for (line, vector) in lines.iter().zip(vectors::all()) {
        assert!(!line.contains("malformed"), "{line}");
        let line = line.replace(" tid 0xfedcba9876543210", "");
        assert_eq!(
            line[line.len().saturating_sub(vector.line.len())..],
            *vector.line
        );
    }
}

#[test]
fn tshark_agrees_with_the_json() {
    const COMMON: &str = "source_lid=lrh.slid destination_lid=lrh.dlid sl=lrh.sl pkey=bth.p_key
        destination_qp=bth.destqp source_qp=deth.srcqp qkey=deth.q_key mgmt_class=mad.mgmtclass
        class_version=mad.classversion method=mad.method attr_id=mad.attributeid
        attr_mod=mad.attributemodifier tid=mad.transactionid";
    let pairs = |same: &'static str| {
        let pairs = COMMON.split_whitespace().chain(same.split_whitespace());
        let pairs = pairs.map(|pair| pair.split_once('=').unwrap());
        pairs.map(|(ours, theirs)| (format!("/{ours}"), format!("infiniband.{theirs}")))
    };
    let vectors = vectors::all();
    let all_pairs = vectors.iter().flat_map(|vector| pairs(vector.same));
    let names: BTreeSet<_> = all_pairs.map(|(_, theirs)| theirs).collect();
    let names: Vec<_> = ["_ws.malformed".into()].into_iter().chain(names).collect();

    let rows = tshark(&vectors::records(), &names);
    let objects = dump("--json", &vectors::records()).json_lines();
    assert_eq!((rows.len(), objects.len()), (vectors.len(), vectors.len()));
    let mut differences = Vec::new();
    for ((vector, row), object) in vectors.iter().zip(rows).zip(objects) {
        assert_eq!(row[0], "", "{}", vector.line);
        for (pointer, name) in pairs(vector.same) {
            let ours = object.pointer(&pointer).expect(&pointer).to_string();
            let theirs = &row[names.iter().position(|known| *known == name).unwrap()];
            if canonical(ours.trim_matches('"')) != canonical(theirs) {
                differences.push(format!("{}: {name} is {theirs}, not {ours}", vector.line));
            }
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn the_pcap_has_times_directions_addresses_and_losses() {
    let records = [
        Record::new(1, 0x01, 0x11).flags(LOCAL).status(5),
        Record::loss(3),
        Record::loss(4),
        Record::new(1, 0x81, 0x11).length(9),
        Record::new(4, 0x81, 0x12).roce("::ffff:192.0.2.1", "::ffff:192.0.2.2"),
    ];
    let fields = "frame.time_epoch erf.flags.cap erf.lctr infiniband.lrh.vl \
                  infiniband.lrh.pktlen infiniband.grh.sgid";
    let fields: Vec<_> = fields.split(' ').map(String::from).collect();
    let time = "1700000000.123456789";
    assert_eq!(
        tshark(&records, &fields),
        [
            [time, "1", "0", "0x0f", "72", ""],
            [time, "0", "7", "0x0f", "11", ""],
            [time, "0", "0", "0x00", "82", "::ffff:192.0.2.1"],
        ]
    );
}

#[test]
fn the_record_is_shown_around_the_mad() {
    let records = [
        Record::new(1, 0x01, 0x11)
            .flags(LOCAL | RETRANSMISSION)
            .status(5),
        Record::loss(12),
        Record::new(4, 0x81, 0x12)
            .roce("::ffff:192.0.2.1", "::ffff:192.0.2.2")
            .length(23),
    ];
    assert_eq!(
        dump("", &records).text(),
        "00:13:20.123456 send smi lid 1 > 2 [local] [retransmission] [failed: flushed] \
         SMP Get(NodeInfo) tid 0xfedcba9876543210\n\
         00:13:20.123456 12 lost: the buffer was full\n\
         00:13:20.123456 recv gsi 192.0.2.1 > 192.0.2.2 [malformed: truncated, 23 bytes]\n"
    );

    let objects = dump("-j", &records).json_lines();
    let whole = r#"{
        "time_ns": 1700000000123456789, "dir": "send", "qp": "smi",
        "local": true, "retransmission": true, "rmpp": false, "status": 5, "status_name": "flushed",
        "source_lid": 1, "destination_lid": 2, "source_gid": null, "destination_gid": null,
        "source_qp": 0, "destination_qp": 0, "pkey": 65535, "qkey": 0, "sl": 3,
        "length": 256, "malformed": null, "mgmt_class": 1, "mgmt_class_name": "SMP",
        "class_version": 1, "method": 1, "method_name": "Get",
        "attr_id": 17, "attr_id_name": "NodeInfo", "attr_mod": 0, "tid": "0xfedcba9876543210",
        "mad_status": 0, "mad_status_name": "ok", "latency_ns": null,
        "rmpp_header": null, "fields": {}
    }"#;
    assert_eq!(objects[0], whole.parse::<Value>().unwrap());
    assert_eq!(objects[1], json!({"time_ns": Record::TIME_NS, "lost": 12}));
    for key in ["mgmt_class", "method", "attr_id", "tid", "mad_status"] {
        assert_eq!(objects[2].get(key), Some(&Value::Null), "{key}");
    }
}

#[test]
fn malformed_mads_say_why() {
    let table = |rmpp| Record::new(3, 0x92, 0x35).hex(24, rmpp).hex(44, "0008");
    let (records, problems): (Vec<_>, Vec<_>) = [
        (Record::new(7, 3, 0x10).length(255), "truncated"),
        (Record::new(7, 3, 0x10).hex(0, "80"), "unknown base version"),
        (
            Record::new(7, 1, 0x11).hex(1, "01"),
            "class on the wrong QP",
        ),
        (
            Record::new(0x81, 1, 0x11).hex(6, "00 ff"),
            "bad directed route",
        ),
        (
            Record::new(0x81, 1, 0x11).hex(6, "03 01"),
            "bad directed route",
        ),
        (table("02 01 03 00 00000001"), "unknown RMPP version"),
        (table("01 05 01 00"), "unknown RMPP type"),
        (table("01 01 03 00 00000002"), "bad RMPP segment number"),
        (table("01 01 05 00 00000002 000000dd"), "bad RMPP length"),
        (table("01 02 01 00 00000002 00000001"), "bad RMPP window"),
        (
            table("01 01 03 00 00000001").hex(44, "0000"),
            "bad attribute offset",
        ),
        (
            Record::new(7, 3, 0x10).hex(32, "0000000001061c06"),
            "bad IP CM header",
        ),
        (
            Record::new(7, 3, 0x12).hex(33, "92"),
            "bad reject info length",
        ),
    ]
    .into_iter()
    .unzip();
    let objects = dump("-j", &records).json_lines();
    let found: Vec<_> = objects.iter().map(|mad| mad["malformed"].clone()).collect();
    assert_eq!(found, problems);
}

#[test]
fn a_request_in_the_ib_port_space_may_have_an_ip_header() {
    let native = || Record::new(7, 3, 0x10).hex(32, "00000000013f1c06");
    let by_ip = native()
        .hex(164, "0040 c350")
        .hex(180, "c0000201")
        .hex(196, "c0000202");
    let text = dump("", &[by_ip]).text().to_owned();
    let addresses = "port_space ib source 192.0.2.1:50000 destination 192.0.2.2:7174";
    assert!(text.contains(addresses), "{text}");

    let text = dump("", &[native()]).text().to_owned();
    assert!(!text.contains("port_space"), "{text}");
    assert!(dump("-j", &[native()]).json_lines()[0]["malformed"].is_null());
}

#[test]
fn hostile_text_stays_text() {
    let text = "\"},\\\n\x1b[2J\u{9b}\u{202e}é🦀";
    let bytes = [text.as_bytes(), b"\xff"].concat();
    let records = [Record::new(1, 0x81, 0x10).bytes(64, &bytes)];
    let escaped = r#" description "\"},\\\n\u{1b}[2J\u{9b}\u{202e}é🦀\xff""#;
    assert!(dump("", &records).text().ends_with(&format!("{escaped}\n")));

    let json = dump("-j", &records);
    assert!(json.text().is_ascii());
    let description = &json.json_lines()[0]["fields"]["description"];
    assert_eq!(*description, format!("{text}\u{fffd}"));
}

#[test]
fn private_data_is_where_tshark_finds_it() {
    let messages = [
        (0x10, "req.ip_cm.private"),
        (0x12, "rej.private"),
        (0x13, "rep.private"),
        (0x14, "rtu.private"),
        (0x15, "dreq.private"),
        (0x16, "drsp.private"),
    ];
    // Each byte is its own offset, apart from those that announce an IP CM header.
    let offsets: Vec<u8> = (24..=255).collect();
    let records =
        messages.map(
            |(attr_id, _)| match Record::new(7, 3, attr_id).bytes(24, &offsets) {
                req if attr_id == 0x10 => req.hex(32, "0000000001061c06").hex(164, "00 40"),
                other => other,
            },
        );
    let rows = tshark(
        &records,
        &messages.map(|(_, name)| format!("infiniband.cm.{name}")),
    );
    let objects = dump("-j", &records).json_lines();
    for (at, (_, name)) in messages.iter().enumerate() {
        assert_eq!(
            objects[at]["fields"]["private_data"], rows[at][at],
            "{name}"
        );
    }
}

#[test]
fn random_bytes_give_one_clean_line_each() {
    // Damage to a valid MAD reaches deep into a decoder; much damage gives pure noise.
    let mut random = Random(0x5eed);
    let originals = vectors::records();
    let damage = |_| {
        let mut record = originals[random.below(originals.len())].clone();
        for _ in 0..1 << random.below(11) {
            let byte = [0, 0xff, random.below(256) as u8][random.below(3)];
            record.0[random.below(record.0.len())] = byte;
        }
        if random.below(4) == 0 {
            record = record.length(random.below(257) as u16);
        }
        if random.below(50) != 0 {
            record.0[8..16].fill(0);
        }
        record
    };
    let records: Vec<_> = (0..20_000).map(damage).collect();

    let readable = dump("", &records);
    assert_eq!(readable.text().lines().count(), records.len());
    assert!(!readable
        .text()
        .contains(|c: char| c.is_control() && c != '\n'));
    assert_eq!(dump("-j", &records).json_lines().len(), records.len());
    assert_eq!(dump("-w -", &records).code, Some(0));
}

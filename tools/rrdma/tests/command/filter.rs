// SPDX-License-Identifier: GPL-2.0

//! The filters of `rrdma mad dump`, on a port and on a file.

use crate::record::Record;
use crate::{dump, feed, rrdma, Outcome};

/// The TID of each is its index.
fn records() -> Vec<Record> {
    let records = [
        Record::new(0x01, 0x01, 0x11),
        Record::new(0x81, 0x81, 0x11).hex(4, "8000").lids(2, 7),
        Record::new(0x03, 0x12, 0x11).lids(7, 9),
        Record::new(0x03, 0x92, 0x11).hex(4, "0300").lids(9, 1),
        Record::new(0x07, 0x03, 0x11).roce("::ffff:192.0.2.1", "::ffff:192.0.2.2"),
        Record::new(0x07, 0x03, 0x12).roce("2001:db8::2", "2001:db8::1"),
        Record::new(0x04, 0x01, 0x12).status(5),
        Record::new(0x32, 0x92, 0x11).hex(4, "0001"),
    ];
    let numbered = records.into_iter().zip(0..);
    numbered.map(|(record, tid)| record.tid(tid)).collect()
}

fn tids(outcome: &Outcome) -> String {
    let last_digit = |mad: &serde_json::Value| mad["tid"].as_str().unwrap().chars().last().unwrap();
    outcome.json_lines().iter().map(last_digit).collect()
}

#[test]
fn each_filter_picks_its_mads() {
    let pcap = dump("-w -", &records()).stdout;
    let from_file = |filter| feed(&mut rrdma(&format!("{filter} -j mad dump -r -")), &pcap);
    for (filter, picked) in [
        ("", "01234567"),
        ("--class cm", "45"),
        ("--class SMP", "0"),
        ("--class smp-dr,0x32 --class 4", "167"),
        ("--method get", "06"),
        ("--method GetTableResp", "3"),
        ("--method 0x92", "37"),
        ("--attr NodeInfo", "01"),
        ("--attr noderecord,REJ", "235"),
        ("--attr 0x11", "012347"),
        ("--lid 7", "12"),
        ("--lid 7,9", "123"),
        ("--gid 192.0.2.1", "4"),
        ("--gid 0000:0000:0000:0000:0000:ffff:c000:0202", "4"),
        ("--gid 2001:db8::1", "5"),
        ("--gid ::", ""),
        ("--status ok", "1"),
        ("--status error", "367"),
        ("--status no-records,flushed", "36"),
        ("--status 1", "7"),
        ("--class sa --lid 7", "2"),
        ("--class sa --attr NodeInfo", ""),
        ("--status error -c 2", "36"),
    ] {
        let live = dump(&format!("-j {filter}"), &records());
        assert_eq!(tids(&live), picked, "{filter}");
        assert!(live
            .stderr
            .ends_with(&format!("\n{} MADs, 0 lost\n", picked.len())));
        assert_eq!(tids(&from_file(filter)), picked, "{filter}");
    }
    // On a port, these two are the kernel's to apply.
    assert_eq!(tids(&from_file("--qp smi")), "01");
    assert_eq!(tids(&from_file("--qp gsi --dir recv")), "37");
}

#[test]
fn a_filter_keeps_losses_and_applies_to_the_pcap() {
    let cm = Record::new(7, 3, 0x10);
    let all = [
        Record::loss(3),
        cm.clone().length(9),
        Record::new(1, 1, 0x11),
        cm.clone(),
    ];
    let kept = [Record::loss(3), cm];
    for format in ["", "-w -"] {
        let filtered = dump(&format!("--class CM {format}"), &all);
        assert_eq!(filtered.stdout, dump(format, &kept).stdout);
        assert!(filtered.stderr.ends_with("1 MADs, 3 lost\n"));
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The time from a request to its response.

use crate::dump;
use crate::record::Record;

fn get() -> Record {
    Record::new(4, 0x01, 0x12)
}

fn response() -> Record {
    Record::new(4, 0x81, 0x12)
}

/// The records are a nanosecond apart, so a latency is how far back the request is. 0 is none.
#[track_caller]
fn check<const N: usize>(cases: [(Record, u64); N]) {
    let timed = cases.iter().zip(0..);
    let records: Vec<_> = timed
        .map(|((record, _), at)| record.clone().after(at))
        .collect();
    let objects = dump("-j", &records).json_lines();
    let found: Vec<_> = objects
        .iter()
        .map(|mad| mad["latency_ns"].as_u64())
        .collect();
    assert_eq!(found, cases.map(|(_, back)| (back != 0).then_some(back)));
}

#[test]
fn a_response_shows_the_time_even_if_its_request_is_hidden() {
    let text = dump("--method GetResp", &[get(), response().after(12_034_567)]);
    let start = "00:13:20.135491 recv gsi lid 1 > 2 [after 12.034 ms] PMA GetResp(PortCounters)";
    assert!(text.text().starts_with(start), "{}", text.text());
}

#[test]
fn a_response_answers_once_and_from_the_first_try() {
    check([
        (get().status(5), 0),
        (get(), 0),
        (get(), 0),
        (response().tid(1), 0),
        (Record::new(3, 0x81, 0x12), 0),
        (response().sent(), 0),
        (response(), 5),
        (response(), 0),
        (Record::new(1, 0x05, 2), 0),
        (Record::new(1, 0x07, 2).received(), 1),
    ]);
}

#[test]
fn requesters_may_use_the_same_tid() {
    check([
        (get().received().lids(5, 1), 0),
        (get().received().lids(6, 1), 0),
        (get().received().roce("::7", "::1"), 0),
        (get().received().roce("::8", "::1"), 0),
        (response().sent().roce("::1", "::8"), 1),
        (response().sent().lids(1, 6), 4),
        (response().sent().lids(1, 5), 6),
        (response().sent().roce("::1", "::7"), 5),
        (
            Record::new(0x81, 0x01, 0x11)
                .received()
                .lids(0xffff, 0xffff),
            0,
        ),
        (Record::new(0x81, 0x81, 0x11).sent(), 1),
    ]);
}

#[test]
fn a_table_answers_with_its_first_segment() {
    let rmpp = |method, header| Record::new(3, method, 0x11).hex(24, header);
    check([
        (rmpp(0x14, "01 01 07 00 00000001"), 0),
        (rmpp(0x94, "01 02 01 00 00000001"), 0),
        (rmpp(0x94, "01 01 03 00 00000001"), 2),
        (rmpp(0x14, "01 02 01 00 00000001"), 0),
        (rmpp(0x94, "01 01 05 00 00000002"), 0),
    ]);
}

#[test]
fn each_step_of_a_cm_handshake_is_timed() {
    let ours = |attr_id| Record::new(7, 3, attr_id);
    let theirs = |attr_id| ours(attr_id).received().lids(2, 1);
    check([
        (ours(0x10), 0),
        (theirs(0x11), 1),
        (theirs(0x13), 2),
        (ours(0x14), 1),
        (theirs(0x15), 0),
        (ours(0x15), 0),
        (ours(0x16), 2),
        (theirs(0x16), 2),
        (ours(0x17), 0),
        (theirs(0x18), 1),
        (ours(0x10), 0),
        (theirs(0x12).hex(32, "80"), 0),
        (theirs(0x12), 2),
        (ours(0x13), 0),
        (theirs(0x12).hex(32, "40"), 1),
    ]);
}

#[test]
fn a_clock_that_was_set_back_gives_no_time() {
    let objects = dump("-j", &[get().after(9), response()]).json_lines();
    assert_eq!(objects[1].get("latency_ns"), Some(&serde_json::Value::Null));
}

#[test]
fn only_the_latest_unanswered_requests_are_remembered() {
    let mut records: Vec<_> = (0..32768).map(|tid| get().tid(tid)).collect();
    records.extend([16383, 16384].map(|tid| response().tid(tid).after(5)));
    let objects = dump("-j --method GetResp", &records).json_lines();
    let found: Vec<_> = objects
        .iter()
        .map(|mad| mad["latency_ns"].as_u64())
        .collect();
    assert_eq!(found, [None, Some(5)]);
}

// SPDX-License-Identifier: GPL-2.0

//! The list, its texts, and the page that is made from it.
//!
//! `RRDMA_WRITE_TABLE=1 cargo test -p rrdma_reasons` writes the page again.

use std::collections::HashSet;
use std::{env, fs};

use rrdma_reasons::{Attributes, Group, Op, Reason, Request, State, Why};

const PAGE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../Documentation/reasons.md"
);

const PREFACE: &str = "\
<!-- SPDX-License-Identifier: GPL-2.0 -->
<!-- Made from rust/reasons/src/list.rs by `RRDMA_WRITE_TABLE=1 cargo test -p rrdma_reasons`. -->
# Reasons

[`rrdma events`](debugging.md#finding-out-why) shows these. A failed completion has the code in `vendor_err`.
Codes and names are stable, and texts are not.
";

fn row_start(reason: Reason) -> String {
    format!("| {} | `{}` |", reason.code(), reason.name())
}

#[test]
fn the_page_is_the_list_and_no_reason_leaves_it() {
    let (mut page, mut group) = (PREFACE.to_string(), None);
    for &reason in Reason::ALL {
        if group.replace(reason.group()) != Some(reason.group()) {
            page += &format!("\n## {}\n\n", reason.group().title());
            page += "| Code | Name | Text | What to do |\n|---|---|---|---|\n";
        }
        let text = reason.template().replace(":#x", "").replace(":#04x", "");
        let text = text.replace(['{', '}'], "*");
        page += &format!("{} {text} | {} |\n", row_start(reason), reason.advice());
    }
    let old = fs::read_to_string(PAGE).unwrap_or_default();
    for row in old.lines().filter(|row| row.contains(" | `")) {
        let is_its = |&reason: &Reason| row.starts_with(&row_start(reason));
        assert!(Reason::ALL.iter().any(is_its), "this has changed: {row}");
    }
    match env::var_os("RRDMA_WRITE_TABLE") {
        Some(_) => fs::write(PAGE, page).unwrap(),
        None => assert!(old == page, "run this test with RRDMA_WRITE_TABLE=1"),
    }
}

#[test]
fn names_differ_and_codes_rise_from_1() {
    let names: HashSet<_> = Reason::ALL.iter().map(|reason| reason.name()).collect();
    assert_eq!(names.len(), Reason::ALL.len());
    assert!(Reason::ALL.is_sorted_by_key(|reason| reason.code()));
    assert_eq!(Reason::ALL[0].code(), 1);
}

#[test]
fn the_reasons_of_requests_have_no_values_of_their_own() {
    for reason in Reason::ALL {
        assert!(reason.group() != Group::Request || !reason.template().contains('{'));
    }
}

#[test]
fn a_mask_is_shown_by_its_names() {
    let why = Why::QpAttrMissing {
        from: State::Init,
        to: State::Rtr,
        missing: Attributes((1 << 15) | (1 << 20) | (1 << 25)),
    };
    let text = "INIT to RTR lacks IBV_QP_MIN_RNR_TIMER | IBV_QP_DEST_QPN | 0x2000000";
    assert_eq!(why.to_string(), text);
}

#[test]
fn secrets_can_be_hidden() {
    let (op, len, addr, key) = (Op::Write, 4096, 0x7f00u64.into(), 0x1a2bu32.into());
    let (by, id, remote) = (904, 7u64.into(), Some((addr, key)));
    let request = Request {
        op,
        len,
        id,
        remote,
    };
    for (mut why, shown) in [
        (
            Why::RemotePastMr {
                op,
                len,
                addr,
                by,
                key,
            },
            "0x7f00 ends 904 bytes past MR 0x1a2b",
        ),
        (
            Why::OfRequest(Reason::RemoteAccess, request),
            "0x7f00 with rkey 0x1a2b, wr_id 0x7: the",
        ),
    ] {
        assert!(why
            .to_string()
            .starts_with(&format!("WRITE of 4096 bytes at {shown}")));
        why.hide_secrets();
        assert!(!why.to_string().contains("0x"), "{why}");
    }
}

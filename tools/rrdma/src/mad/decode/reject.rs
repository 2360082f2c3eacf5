// SPDX-License-Identifier: GPL-2.0

//! Why a CM has rejected a connection (IBTA 12.6.7.2).

use rrdma_wire::mad::cm::{Reason, Rej};

use super::field::{at, Format};
use super::Decoded;
use crate::value::{Names, Value};

pub fn decode(rej: &Rej, out: &mut Decoded) {
    out.push("reason", Value::code(rej.reason.0, 16, REASONS));
    if let Some(meaning) = meaning(rej.reason) {
        out.push("meaning", Value::Text(meaning.into()));
    }

    out.check(
        usize::from(rej.info_len) <= rej.info.len(),
        "bad reject info length",
    );
    let info = rej.info.get(..rej.info_len.into()).unwrap_or(&rej.info);
    let field = match rej.reason.0 {
        4 => Some(at("node_guid", 0, 64, Format::Hex)),
        12 | 18 => Some(at("acceptable_gid", 0, 128, Format::Gid)),
        13 | 19 => Some(at("acceptable_lid", 0, 16, Format::Decimal)),
        _ => None,
    };
    match field.and_then(|field| field.read(info)) {
        Some(field) => out.fields.push(field),
        None if info.is_empty() => {}
        None => out.push("info", Value::bytes(info)),
    }
}

/// Explains the reasons that programs commonly meet.
fn meaning(reason: Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::TIMEOUT => "the sender has stopped waiting",
        Reason::INVALID_COMM_ID => "the sender does not know this connection",
        Reason::INVALID_SERVICE_ID => "nobody listens on that port or service",
        Reason::INVALID_TRANSPORT => "the listener does not take this type of QP",
        Reason::STALE => "the sender knows this QP from another connection",
        Reason::INVALID_GID => "an address in the request is wrong for the sender's port",
        Reason::INVALID_MTU => "the sender cannot use the path MTU",
        Reason::CONSUMER => "the program rejected it, or destroyed its ID",
        _ => return None,
    })
}

const REASONS: Names = &[
    (1, "no-qp"),
    (2, "no-eec"),
    (3, "no-resources"),
    (4, "timeout"),
    (5, "unsupported"),
    (6, "invalid-comm-id"),
    (7, "invalid-comm-instance"),
    (8, "invalid-service-id"),
    (9, "invalid-transport"),
    (10, "stale-connection"),
    (11, "no-rdc"),
    (12, "invalid-gid"),
    (13, "invalid-lid"),
    (14, "invalid-sl"),
    (15, "invalid-traffic-class"),
    (16, "invalid-hop-limit"),
    (17, "invalid-packet-rate"),
    (18, "invalid-alternate-gid"),
    (19, "invalid-alternate-lid"),
    (20, "invalid-alternate-sl"),
    (21, "invalid-alternate-traffic-class"),
    (22, "invalid-alternate-hop-limit"),
    (23, "invalid-alternate-packet-rate"),
    (24, "port-and-cm-redirect"),
    (25, "port-redirect"),
    (26, "invalid-mtu"),
    (27, "insufficient-responder-resources"),
    (28, "consumer"),
    (29, "invalid-rnr-retry"),
    (30, "duplicate-local-comm-id"),
    (31, "invalid-class-version"),
    (32, "invalid-flow-label"),
    (33, "invalid-alternate-flow-label"),
    (35, "unsupported-vendor-option"),
];

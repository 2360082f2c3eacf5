// SPDX-License-Identifier: GPL-2.0

use std::io::Write;
use std::mem::offset_of;
use std::process::{Command, Stdio};

use super::*;

const HEADERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../include/uapi/rdma");

/// Returns whether these C expressions are true of the headers. The compiler prints any that is not.
fn holds(claims: &[String]) -> bool {
    let mut compiler = Command::new("cc")
        .args(["-fsyntax-only", "-include", "stddef.h", "-I", HEADERS])
        .args(["-include", "rrdma.h", "-include", "rrdma_fabric.h"])
        .args(["-xc", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .expect("this test needs a C compiler");
    let mut source = compiler.stdin.take().unwrap();
    for claim in claims {
        writeln!(source, "_Static_assert({claim}, {claim:?});").unwrap();
    }
    drop(source);
    compiler.wait().unwrap().success()
}

#[test]
fn constants_match_the_header() {
    macro_rules! claims {
        ($($name:ident)*) => { vec![$(format!("RRDMA_{} == {}", stringify!($name), $name)),*] };
    }
    let mut claims = claims!(
        GENL_VERSION CMD_DEV_GET CMD_DEV_SET ATTR_DEV_INDEX ATTR_DEV_NAME ATTR_SETTING
        SETTING_NAME SETTING_SWITCH SETTING_NUMBER CMD_CC_GET CMD_CC_SET ATTR_PORT ATTR_QPN
        SETTING_CHOICE SETTING_UNSET SETTING_OPTION SETTING_UNIT SETTING_MIN SETTING_MAX
        SETTING_DEFAULT SETTING_SCOPE SCOPE_DEFAULT SCOPE_DEVICE SCOPE_PORT SCOPE_QP
        SNOOP_ATTACH SNOOP_DEFAULT_RECORDS SNOOP_MAX_RECORDS SNOOP_SMI SNOOP_GSI
        SNOOP_SEND SNOOP_RECV SNOOP_LOCAL SNOOP_RETRANSMISSION SNOOP_RMPP SNOOP_GLOBAL
        DRIVER_ABI_VERSION CMD_EVENT_GET ATTR_PID ATTR_EVENT_ID ATTR_TIME_NS ATTR_COUNT ATTR_CODE
        ATTR_REASON ATTR_TEXT ATTR_LOST CMD_FAULT_GET CMD_FAULT_ADD CMD_FAULT_CLEAR ATTR_FAULT_ID
        ATTR_FAULT_KIND ATTR_FAULT_WHAT ATTR_FAULT_ERRNO ATTR_FAULT_AFTER ATTR_FAULT_EVERY
        ATTR_FAULT_TIMES
    );
    for (name, text) in [("GENL_NAME", GENL_NAME), ("SNOOP_PATH", SNOOP_PATH)] {
        claims.push(format!("!__builtin_strcmp(RRDMA_{name}, {text:?})"));
    }
    assert!(holds(&claims));
}

#[test]
fn fabric_constants_match_the_header() {
    macro_rules! claims {
        ($($name:ident)*) => {
            vec![$(format!("RRDMA_FABRIC_{} == {}", stringify!($name), fabric::$name)),*]
        };
    }
    let mut claims = claims!(
        GENL_VERSION CMD_LOAD CMD_UNLOAD CMD_GET CMD_LINK_SET CMD_COUNTER_SET ATTR_NODE ATTR_CABLE
        ATTR_KIND ATTR_PORTS ATTR_GUID ATTR_SYSTEM_GUID ATTR_VENDOR_ID ATTR_DEVICE_ID ATTR_ENHANCED
        ATTR_ID ATTR_DESCRIPTION ATTR_DEVICE ATTR_END ATTR_INDEX ATTR_PORT ATTR_PEER ATTR_PEER_PORT
        ATTR_WIDTH ATTR_SPEED ATTR_PLUGGED ATTR_STATE ATTR_LID ATTR_COUNTER ATTR_VALUE
    );
    let name = fabric::GENL_NAME;
    claims.push(format!(
        "!__builtin_strcmp(RRDMA_FABRIC_GENL_NAME, {name:?})"
    ));
    assert!(holds(&claims));
}

#[test]
fn layouts_match_the_header() {
    fn field_size<S, F>(_: fn(&S) -> &F) -> usize {
        size_of::<F>()
    }
    macro_rules! claims {
        ($rust:ty, $c:literal: $($field:ident)*) => {
            [
                format!("sizeof({}) == {}", $c, size_of::<$rust>()),
                $(format!(
                    "offsetof({0}, {1}) == {2} && sizeof((({0} *)0)->{1}) == {3}",
                    $c,
                    stringify!($field),
                    offset_of!($rust, $field),
                    field_size(|this: &$rust| &this.$field),
                )),*
            ]
        };
    }
    assert!(holds(&claims!(Attach, "struct rrdma_snoop_attach":
        device port qps directions reserved records
    )));
    assert!(holds(&claims!(Record, "struct rrdma_snoop_record":
        time_ns lost status source_qp destination_qp qkey source_lid destination_lid pkey length
        qp direction flags service_level reserved source_gid destination_gid mad
    )));
}

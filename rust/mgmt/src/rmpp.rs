// SPDX-License-Identifier: GPL-2.0

//! The reliable multi-packet protocol: the state of one transfer, at either end (IBTA 13.6).
//!
//! Lengths on the wire count *payload*: all that follows the RMPP header, and so the class's own
//! header once in every segment. A *message* has that header only once, followed by the *data*.

mod control;
mod reassembly;
mod segments;
mod window;

pub(crate) use control::{Control, Controls};
pub(crate) use reassembly::{Progress, ReassemblyError, Transfer};
pub(crate) use segments::Layout;
pub(crate) use window::{Acked, Window};

use rrdma_wire::mad::{RmppHeader, RmppStatus, RmppType};

/// Checks what can be checked of a packet without knowing its transfer.
pub(crate) fn check(rmpp: &RmppHeader) -> Result<(), RmppStatus> {
    if rmpp.version != RmppHeader::VERSION {
        return Err(RmppStatus::UNSUPPORTED_VERSION);
    }
    let aborts = RmppStatus::TOTAL_TIME_TOO_LONG.0..=RmppStatus::UNSPECIFIED.0;
    let status_fits = match rmpp.kind {
        RmppType::DATA | RmppType::ACK => rmpp.status == RmppStatus::NORMAL,
        RmppType::STOP => rmpp.status == RmppStatus::RESOURCES_EXHAUSTED,
        RmppType::ABORT => aborts.contains(&rmpp.status.0),
        _ => return Err(RmppStatus::BAD_TYPE),
    };
    match rmpp.kind {
        _ if !status_fits => Err(RmppStatus::ILLEGAL_STATUS),
        RmppType::DATA if rmpp.segment == 0 || rmpp.first != (rmpp.segment == 1) => {
            Err(RmppStatus::BAD_SEGMENT)
        }
        RmppType::ACK if rmpp.length_or_window < rmpp.segment => Err(RmppStatus::WINDOW_TOO_SMALL),
        _ => Ok(()),
    }
}

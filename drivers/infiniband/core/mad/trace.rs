// SPDX-License-Identifier: GPL-2.0

//! The tracepoints of MADs and of CM messages.

use super::snoop::Direction;
use crate::device::{Device, Port};
use rrdma_abstractions::trace;
use rrdma_wire::mad::{Class, Header};

/// Where the two communication IDs are in every CM message. A SIDR has a request ID in place of the first.
const COMM_IDS: usize = 24;

/// Traces a MAD that has crossed its QP.
#[inline]
pub(super) fn crossed(device: &Device, port: &Port, mad: &[u8], direction: Direction) {
    if trace::mad::is_on() || trace::cm::is_on() {
        emit(
            device.index(),
            port.number(),
            mad,
            direction == Direction::Send,
        );
    }
}

#[cold]
fn emit(device: u32, port: u8, mad: &[u8], sent: bool) -> Option<()> {
    let Header {
        class,
        method,
        attr_id,
        status,
        tid,
        ..
    } = Header::parse(mad).ok()?;
    trace::mad::emit(
        device, port, sent, class.0, method.0, attr_id, status.0, tid,
    );
    if class == Class::COMMUNICATION {
        let (local, rest) = mad.get(COMM_IDS..)?.split_first_chunk()?;
        let (local, remote) = (
            u32::from_be_bytes(*local),
            u32::from_be_bytes(*rest.first_chunk()?),
        );
        trace::cm::emit(device, sent, attr_id, local, remote);
    }
    Some(())
}

// SPDX-License-Identifier: GPL-2.0

//! The attributes that a connection gives its QP.

use super::{CmPort, PathRecord};
use crate::{
    types::{AccessFlag, QpState},
    verbs::QpChange,
};
use kernel::prelude::*;
use rrdma_mgmt::cm::Parameters;
use rrdma_wire::Psn;

/// The code of the longest RNR delay, 655 ms. Programs with few RNR retries count on it.
const MIN_RNR_TIMER: u8 = 0;

/// What the two sides have agreed on.
pub(crate) struct Negotiated {
    pub(crate) parameters: Parameters,
    pub(crate) path: PathRecord,
    pub(crate) is_reliable: bool,
    pub(crate) receive_psn: Psn,
    pub(crate) ack_timeout: u8,
}

/// Adds to `change` what a connected QP needs on its way to `state`.
pub(crate) fn connection_change(
    port: &CmPort,
    agreed: &Negotiated,
    state: QpState,
    change: &mut QpChange,
) -> Result {
    let Negotiated {
        parameters, path, ..
    } = agreed;
    let most = port.device.attributes().limits.reads_and_atomics;
    match state {
        QpState::Init => {
            let writing =
                AccessFlag::RemoteWrite | AccessFlag::FlushGlobal | AccessFlag::FlushPersistent;
            change.access = Some(match parameters.responder_resources {
                0 => writing,
                _ => writing | AccessFlag::RemoteRead | AccessFlag::RemoteAtomic,
            });
        }
        QpState::ReadyToReceive => {
            change.address = Some(path.address(&port.port)?);
            change.mtu = Some(path.mtu);
            change.peer = Some(parameters.remote_qpn);
            change.receive_psn = Some(agreed.receive_psn);
            if agreed.is_reliable {
                change.incoming_reads = Some(parameters.responder_resources.min(most));
                change.min_rnr_timer = Some(MIN_RNR_TIMER);
            }
        }
        QpState::ReadyToSend => {
            change.send_psn = Some(parameters.send_psn);
            if agreed.is_reliable {
                change.outgoing_reads = Some(parameters.initiator_depth.min(most));
                change.timeout = Some(agreed.ack_timeout);
                change.retry_count = Some(parameters.retry_count);
                change.rnr_retry = Some(parameters.rnr_retry);
            }
        }
        _ => return Err(EINVAL),
    }
    Ok(())
}

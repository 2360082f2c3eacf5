// SPDX-License-Identifier: GPL-2.0

//! The rules of Modify QP: which states follow which (IBTA 10.3.1), and what each step must and may
//! set.

use crate::{
    device::Device,
    reasons::{refuse, Attributes, Limit, VerbResult, Why},
    types::{Access, Address, AddressRequest, QpAttributes, QpState, QpStatus, QpType, Transition},
};
use kernel::prelude::*;
use rrdma_wire::{Mtu, Psn, Qpn};

/// A request to modify a queue pair. The fields are those of [`QpAttributes`], if they are to
/// be set.
#[derive(Clone, Copy, Default)]
#[allow(missing_docs)]
pub struct QpChange {
    /// The state to go to.
    pub state: Option<QpState>,
    /// The state that the caller believes it to be in.
    pub assumed_state: Option<QpState>,
    pub notify_drained: Option<bool>,
    pub port: Option<u8>,
    pub pkey_index: Option<u16>,
    pub access: Option<Access>,
    pub qkey: Option<u32>,
    pub address: Option<AddressRequest>,
    pub mtu: Option<Mtu>,
    pub peer: Option<Qpn>,
    pub receive_psn: Option<Psn>,
    pub send_psn: Option<Psn>,
    pub incoming_reads: Option<u8>,
    pub outgoing_reads: Option<u8>,
    pub min_rnr_timer: Option<u8>,
    pub timeout: Option<u8>,
    pub retry_count: Option<u8>,
    pub rnr_retry: Option<u8>,
}

/// A set of the fields of a [`QpChange`], with the bits of `enum ibv_qp_attr_mask`.
type Fields = u32;

const ASSUMED_STATE: Fields = 1 << 1;
const NOTIFY_DRAINED: Fields = 1 << 2;
const PORT: Fields = 1 << 5;
const PKEY_INDEX: Fields = 1 << 4;
const ACCESS: Fields = 1 << 3;
const QKEY: Fields = 1 << 6;
const ADDRESS: Fields = 1 << 7;
const MTU: Fields = 1 << 8;
const PEER: Fields = 1 << 20;
const RECEIVE_PSN: Fields = 1 << 12;
const SEND_PSN: Fields = 1 << 16;
const INCOMING_READS: Fields = 1 << 17;
const OUTGOING_READS: Fields = 1 << 13;
const MIN_RNR_TIMER: Fields = 1 << 15;
const TIMEOUT: Fields = 1 << 9;
const RETRY_COUNT: Fields = 1 << 10;
const RNR_RETRY: Fields = 1 << 11;

const EVERY_TYPE: Fields = ASSUMED_STATE | NOTIFY_DRAINED | PORT | PKEY_INDEX | SEND_PSN;
const CONNECTION: Fields = ADDRESS | MTU | PEER | RECEIVE_PSN;
const RESPONDER: Fields = INCOMING_READS | MIN_RNR_TIMER;
const REQUESTER: Fields = OUTGOING_READS | TIMEOUT | RETRY_COUNT | RNR_RETRY;

/// The fields that a type of QP has at all.
fn fields_of(kind: QpType) -> Fields {
    match kind {
        QpType::Rc => EVERY_TYPE | ACCESS | CONNECTION | RESPONDER | REQUESTER,
        QpType::XrcInitiator => EVERY_TYPE | ACCESS | CONNECTION | REQUESTER,
        QpType::XrcTarget => EVERY_TYPE | ACCESS | CONNECTION | RESPONDER | TIMEOUT,
        QpType::Uc => EVERY_TYPE | ACCESS | CONNECTION,
        QpType::Smi | QpType::Gsi | QpType::Ud => EVERY_TYPE | QKEY,
    }
}

/// The fields that a step requires and those that it allows, of those that the QP has.
fn rule(from: QpState, to: QpState) -> Option<(Fields, Fields)> {
    use QpState::*;

    const PARTITION: Fields = PKEY_INDEX | ACCESS | QKEY;
    const WHILE_SENDING: Fields = ASSUMED_STATE | ACCESS | QKEY | MIN_RNR_TIMER;
    Some(match (from, to) {
        (Reset, Error) => return None,
        (_, Reset | Error) => (0, 0),
        (Reset, Init) => (PORT | PARTITION, 0),
        (Init, Init) => (0, PORT | PARTITION),
        (Init, ReadyToReceive) => (CONNECTION | RESPONDER, PARTITION),
        (ReadyToReceive, ReadyToSend) => (SEND_PSN | REQUESTER, WHILE_SENDING),
        (ReadyToSend | SendQueueDrain | SendQueueError, ReadyToSend) => (0, WHILE_SENDING),
        (ReadyToSend, SendQueueDrain) => (0, NOTIFY_DRAINED),
        (SendQueueDrain, SendQueueDrain) => (0, PORT | PARTITION | ADDRESS | RESPONDER | REQUESTER),
        _ => return None,
    })
}

impl QpChange {
    fn fields(&self) -> Fields {
        let given = [
            (ASSUMED_STATE, self.assumed_state.is_some()),
            (NOTIFY_DRAINED, self.notify_drained.is_some()),
            (PORT, self.port.is_some()),
            (PKEY_INDEX, self.pkey_index.is_some()),
            (ACCESS, self.access.is_some()),
            (QKEY, self.qkey.is_some()),
            (ADDRESS, self.address.is_some()),
            (MTU, self.mtu.is_some()),
            (PEER, self.peer.is_some()),
            (RECEIVE_PSN, self.receive_psn.is_some()),
            (SEND_PSN, self.send_psn.is_some()),
            (INCOMING_READS, self.incoming_reads.is_some()),
            (OUTGOING_READS, self.outgoing_reads.is_some()),
            (MIN_RNR_TIMER, self.min_rnr_timer.is_some()),
            (TIMEOUT, self.timeout.is_some()),
            (RETRY_COUNT, self.retry_count.is_some()),
            (RNR_RETRY, self.rnr_retry.is_some()),
        ];
        (given.iter().filter(|(_, given)| *given)).fold(0, |all, (field, _)| all | field)
    }

    /// Checks that the step is legal, and that it comes with the right fields.
    pub(super) fn transition(&self, kind: QpType, status: QpStatus) -> VerbResult<Transition> {
        let (from, to) = (status.state, self.state.unwrap_or(status.state));
        self.check_step(kind, status, to)?;
        Ok(Transition {
            from,
            to,
            notify_drained: self.notify_drained.unwrap_or(false),
        })
    }

    fn check_step(&self, kind: QpType, status: QpStatus, next: QpState) -> VerbResult {
        let (from, to) = (status.state.into(), next.into());
        let Some((required, optional)) = rule(status.state, next) else {
            return refuse(EINVAL, Why::QpBadTransition { from, to });
        };
        let given = self.fields();
        let missing = Attributes(required & fields_of(kind) & !given);
        // Programs set either end of XRC up as they would an RC QP, and the C stack lets them.
        let tolerated = if kind.is_xrc() {
            (RESPONDER | REQUESTER) & !fields_of(kind)
        } else {
            0
        };
        let extra = Attributes(given & !((required | optional) & fields_of(kind)) & !tolerated);
        let why = match self.assumed_state {
            _ if missing.0 != 0 => Why::QpAttrMissing { from, to, missing },
            _ if extra.0 != 0 => Why::QpAttrNotAllowed { from, to, extra },
            Some(assumed) if assumed != status.state => Why::QpNotInState {
                assumed: assumed.into(),
                state: from,
            },
            // Sends in flight must finish under the attributes that they began with.
            _ if status.draining && next == QpState::SendQueueDrain && given != 0 => {
                Why::QpDraining
            }
            _ => return Ok(()),
        };
        refuse(EINVAL, why)
    }

    /// Checks the values, and returns the attributes that result.
    pub(super) fn apply(
        &self,
        device: &Device,
        step: Transition,
        old: QpAttributes,
    ) -> VerbResult<QpAttributes> {
        const MAX_TIMER: u8 = 31;
        const MAX_RETRIES: u8 = 7;

        if step.to == QpState::Reset {
            return Ok(QpAttributes::default());
        }
        let address = self
            .address
            .map(|request| Address::resolve(device, request));
        let port = self.port.unwrap_or(old.port);
        let pkey_index = self.pkey_index.unwrap_or(old.pkey_index);
        let status = device.check_port(port)?.status();
        let Some(&pkey) = status.pkeys().get(usize::from(pkey_index)) else {
            let last = status.pkeys().len().saturating_sub(1);
            return out_of_range(PKEY_INDEX, pkey_index.into(), last as u32);
        };
        let new = QpAttributes {
            port,
            pkey_index,
            pkey,
            access: self.access.unwrap_or(old.access),
            qkey: self.qkey.unwrap_or(old.qkey),
            address: address.transpose()?.or(old.address),
            mtu: self.mtu.or(old.mtu),
            peer: self.peer.unwrap_or(old.peer),
            receive_psn: self.receive_psn.unwrap_or(old.receive_psn),
            send_psn: self.send_psn.unwrap_or(old.send_psn),
            incoming_reads: self.incoming_reads.unwrap_or(old.incoming_reads),
            outgoing_reads: self.outgoing_reads.unwrap_or(old.outgoing_reads),
            min_rnr_timer: self.min_rnr_timer.unwrap_or(old.min_rnr_timer),
            timeout: self.timeout.unwrap_or(old.timeout),
            retry_count: self.retry_count.unwrap_or(old.retry_count),
            rnr_retry: self.rnr_retry.unwrap_or(old.rnr_retry),
        };
        if new.address.is_some_and(|address| {
            address.request.port != new.port || address.request.destination.is_multicast()
        }) {
            return refuse(EINVAL, Why::QpBadAddress);
        }
        device.check_limit(
            Limit::IncomingReads,
            self.incoming_reads.unwrap_or(0).into(),
        )?;
        device.check_limit(
            Limit::OutgoingReads,
            self.outgoing_reads.unwrap_or(0).into(),
        )?;
        let bounded = [
            (MIN_RNR_TIMER, new.min_rnr_timer, MAX_TIMER),
            (TIMEOUT, new.timeout, MAX_TIMER),
            (RETRY_COUNT, new.retry_count, MAX_RETRIES),
            (RNR_RETRY, new.rnr_retry, MAX_RETRIES),
        ];
        match bounded.into_iter().find(|(_, value, most)| value > most) {
            Some((field, value, most)) => out_of_range(field, value.into(), most.into()),
            None => Ok(new),
        }
    }
}

fn out_of_range<T>(field: Fields, value: u32, most: u32) -> VerbResult<T> {
    let (attribute, least) = (Attributes(field), 0);
    refuse(
        EINVAL,
        Why::QpAttrRange {
            attribute,
            value,
            least,
            most,
        },
    )
}

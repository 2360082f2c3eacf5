// SPDX-License-Identifier: GPL-2.0

//! The transport of a queue pair, whichever its type, and how the verbs' states map onto it.

use super::host::Turn;
use crate::{destinations::Membership, shelf::Shelf};
use kernel::prelude::*;
use rrdma_core::{
    device::DEFAULT_PKEY,
    verbs::{QpAttributes, QpState, QpStatus, QpType, Right, Transition},
};
use rrdma_transport::{
    Capacity, DatagramConfig, Features, Instant, Path, Phase, Rc, RemoteAccess, RequesterConfig,
    ResponderConfig, Storage, Uc, Ud, WrongPhase,
};
use rrdma_wire::{Feature, Feth, Qpn};

/// Memory for the transport, charged to whoever makes the queue pair.
pub(super) struct Heap;

impl Storage for Heap {
    type Slice<T: Send> = KVVec<T>;
    type Shelf = Shelf;
    type Shared = Membership;

    fn slice<T: Clone + Send>(value: T, len: usize) -> Option<KVVec<T>> {
        KVVec::from_elem(value, len, GFP_KERNEL_ACCOUNT).ok()
    }
}

pub(super) enum Transport {
    Rc(KBox<Rc<Heap>>),
    Uc(Uc<Heap>),
    Ud(Ud<Heap>),
}

/// Calls a method that every transport has.
macro_rules! each {
    ($transport:expr, $method:ident()) => {
        match $transport {
            Transport::Rc(rc) => rc.$method(),
            Transport::Uc(uc) => uc.$method(),
            Transport::Ud(ud) => ud.$method(),
        }
    };
}

impl Transport {
    pub(super) fn new(kind: QpType, number: Qpn, capacity: Capacity) -> Result<Self> {
        match kind {
            QpType::Rc => {
                let rc = Rc::new(capacity).ok_or(ENOMEM)?;
                Ok(Self::Rc(KBox::new(rc, GFP_KERNEL_ACCOUNT)?))
            }
            QpType::Uc => Uc::new(capacity).map(Self::Uc).ok_or(ENOMEM),
            QpType::Ud | QpType::Gsi => Ud::new(number, capacity).map(Self::Ud).ok_or(ENOMEM),
            _ => Err(EOPNOTSUPP),
        }
    }

    #[inline]
    pub(super) fn phase(&self) -> Phase {
        each!(self, phase())
    }

    /// Every turn asks this, and it is quicker than finding the phase.
    #[inline]
    pub(super) fn has_failed(&self) -> bool {
        match self {
            Self::Rc(rc) => rc.has_failed(),
            _ => self.phase() == Phase::Error,
        }
    }

    pub(super) fn fail(&mut self) {
        each!(self, fail());
    }

    /// Returns whether it has more to send.
    #[inline]
    pub(super) fn transmit(&mut self, turn: &mut Turn<'_>, now: Instant) -> bool {
        match self {
            Self::Rc(rc) => {
                if let Some(path) = turn.path {
                    path.is_ours = rc.agreed() != Features::NONE;
                    path.set_ecn_capable(rc.is_ecn_capable());
                }
                rc.transmit(turn, now)
            }
            Self::Uc(uc) => uc.transmit(turn),
            Self::Ud(ud) => ud.transmit(turn),
        }
    }

    #[inline]
    pub(super) fn deadline(&self) -> Option<Instant> {
        match self {
            Self::Rc(rc) => rc.deadline(),
            Self::Uc(_) | Self::Ud(_) => None,
        }
    }

    /// Returns what a connection has agreed with its peer, and how it controls congestion.
    pub(super) fn details(&self) -> Option<[(&'static CStr, &'static CStr); 3]> {
        let Self::Rc(rc) = self else {
            return None;
        };
        let agreed = rc.agreed();
        let features = match (
            agreed.has(Feature::SELECTIVE),
            agreed.has(Feature::FEEDBACK),
        ) {
            (false, false) => c"none",
            (true, false) => c"sack",
            (false, true) => c"feedback",
            (true, true) => c"sack,feedback",
        };
        Some([
            (c"features", features),
            (c"cc", rc.algorithm().name()),
            (c"ecn", if rc.is_ecn_capable() { c"on" } else { c"off" }),
        ])
    }

    pub(super) fn status(&self) -> QpStatus {
        QpStatus {
            state: match self.phase() {
                Phase::Reset => QpState::Reset,
                Phase::Init => QpState::Init,
                Phase::ReadyToReceive => QpState::ReadyToReceive,
                Phase::ReadyToSend => QpState::ReadyToSend,
                Phase::Draining | Phase::Drained => QpState::SendQueueDrain,
                Phase::SendError => QpState::SendQueueError,
                Phase::Error => QpState::Error,
            },
            draining: self.phase() == Phase::Draining,
            send_psn: each!(self, send_psn()),
            receive_psn: match self {
                Self::Rc(rc) => rc.receive_psn(),
                Self::Uc(uc) => uc.receive_psn(),
                Self::Ud(_) => None,
            },
        }
    }

    /// Takes a step that the core has found legal. A connection that it makes offers `features`.
    pub(super) fn step(
        &mut self,
        transition: Transition,
        attributes: &QpAttributes,
        features: Features,
    ) -> Result {
        match (self, transition.to) {
            (this, QpState::Reset) => each!(this, reset()),
            (this, QpState::Error) => this.fail(),
            (Self::Rc(rc), _) => step_connected(rc, transition, attributes, features)?,
            (Self::Uc(uc), _) => step_unreliable(uc, transition, attributes)?,
            (Self::Ud(ud), _) => step_datagram(ud, transition, attributes)?,
        }
        Ok(())
    }
}

fn remote_access(attributes: &QpAttributes) -> RemoteAccess {
    let placement = |right, bit| {
        if attributes.access.contains(right) {
            bit
        } else {
            0
        }
    };
    RemoteAccess {
        read: attributes.access.contains(Right::RemoteRead),
        write: attributes.access.contains(Right::RemoteWrite),
        atomic: attributes.access.contains(Right::RemoteAtomic),
        flush: placement(Right::FlushGlobal, Feth::GLOBAL)
            | placement(Right::FlushPersistent, Feth::PERSISTENT),
    }
}

fn path(attributes: &QpAttributes, features: Features) -> Result<Path> {
    Ok(Path {
        remote: attributes.peer,
        pkey: DEFAULT_PKEY,
        mtu: attributes.mtu.ok_or(EINVAL)?,
        features,
    })
}

fn step_connected(
    rc: &mut Rc<Heap>,
    transition: Transition,
    attributes: &QpAttributes,
    features: Features,
) -> Result {
    let responder = ResponderConfig {
        access: remote_access(attributes),
        min_rnr_timer: attributes.min_rnr_timer,
        max_dest_rd_atomic: attributes.incoming_reads,
    };
    let requester = RequesterConfig {
        timeout: attributes.timeout,
        retry_count: attributes.retry_count,
        rnr_retry: attributes.rnr_retry,
        max_rd_atomic: attributes.outgoing_reads,
    };
    match (transition.from, transition.to) {
        (_, QpState::Init) => rc.init(),
        (_, QpState::ReadyToReceive) => rc.ready_to_receive(
            path(attributes, features)?,
            attributes.receive_psn,
            responder,
        ),
        (QpState::ReadyToReceive, QpState::ReadyToSend) => {
            rc.ready_to_send(attributes.send_psn, requester)
        }
        (_, QpState::ReadyToSend) => rc.resume(),
        (_, QpState::SendQueueDrain) => rc.drain(transition.notify_drained),
        _ => Err(WrongPhase),
    }
    .map_err(|WrongPhase| EINVAL)?;
    rc.reconfigure(responder, requester);
    Ok(())
}

fn step_unreliable(uc: &mut Uc<Heap>, transition: Transition, attributes: &QpAttributes) -> Result {
    match (transition.from, transition.to) {
        (_, QpState::Init) => uc.init(),
        (_, QpState::ReadyToReceive) => {
            uc.ready_to_receive(path(attributes, Features::NONE)?, attributes.receive_psn)
        }
        (QpState::ReadyToReceive, QpState::ReadyToSend) => uc.ready_to_send(attributes.send_psn),
        (_, QpState::ReadyToSend) => uc.resume(),
        (_, QpState::SendQueueDrain) => uc.drain(transition.notify_drained),
        _ => Err(WrongPhase),
    }
    .map_err(|WrongPhase| EINVAL)?;
    uc.allow(remote_access(attributes));
    Ok(())
}

fn step_datagram(ud: &mut Ud<Heap>, transition: Transition, attributes: &QpAttributes) -> Result {
    match (transition.from, transition.to) {
        (_, QpState::Init) => ud.init(),
        (_, QpState::ReadyToReceive) => ud.ready_to_receive(),
        (QpState::ReadyToReceive, QpState::ReadyToSend) => ud.ready_to_send(attributes.send_psn),
        (_, QpState::ReadyToSend) => ud.resume(),
        (_, QpState::SendQueueDrain) => ud.drain(transition.notify_drained),
        _ => Err(WrongPhase),
    }
    .map_err(|WrongPhase| EINVAL)?;
    ud.config = DatagramConfig {
        pkey: DEFAULT_PKEY,
        qkey: attributes.qkey,
    };
    Ok(())
}

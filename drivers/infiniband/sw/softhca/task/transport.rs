// SPDX-License-Identifier: GPL-2.0

//! The transport of a queue pair, whichever its type, and how the verbs' states map onto it.

use super::run::Run;
use crate::{
    destinations::Membership,
    link_layer::{LinkLayer, Path as _},
    out_of_order::{run_flags, OutOfOrderQueue},
};
use kernel::prelude::*;
use rrdma_core::verbs::{AccessFlag, QpAttributes, QpState, QpStatus, QpType, Transition};
use rrdma_transport::{
    Capacity, ConnectionAttrs, DatagramConfig, Features, Instant, InvalidTransition, Rc,
    RemoteAccess, RequesterConfig, ResponderConfig, Storage, TransportState, Uc, Ud,
};
use rrdma_wire::{Feth, Qpn};

/// Memory for the transport, charged to whoever makes the queue pair.
pub(crate) struct Heap;

impl Storage for Heap {
    type Slice<T: Send> = KVVec<T>;
    type Extra<T: Send> = KVec<T>;
    type OutOfOrderQueue = OutOfOrderQueue;
    type Shared = Membership;

    fn slice<T: Clone + Send>(value: T, len: usize) -> Option<KVVec<T>> {
        KVVec::from_elem(value, len, GFP_KERNEL_ACCOUNT).ok()
    }

    fn extra<T: Clone + Send>(value: T, len: usize) -> Option<KVec<T>> {
        KVec::from_elem(value, len, run_flags()).ok()
    }
}

pub(crate) enum Transport {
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

/// Out of line, because the value passes through the stack.
#[inline(never)]
fn new_rc(kind: QpType, capacity: Capacity, is_kernel: bool) -> Result<KBox<Rc<Heap>>> {
    let room = KBox::new_uninit(GFP_KERNEL_ACCOUNT)?;
    let mut rc = room.write(Rc::new(capacity).ok_or(ENOMEM)?);
    if kind.is_xrc() {
        rc.extended().ok_or(ENOMEM)?;
    }
    // Writeback may depend on it.
    if is_kernel {
        rc.reserve().ok_or(ENOMEM)?;
    }
    Ok(rc)
}

impl Transport {
    pub(crate) fn new(
        kind: QpType,
        number: Qpn,
        capacity: Capacity,
        is_kernel: bool,
    ) -> Result<Self> {
        match kind {
            _ if kind.is_reliable() => new_rc(kind, capacity, is_kernel).map(Self::Rc),
            QpType::Uc => Uc::new(capacity).map(Self::Uc).ok_or(ENOMEM),
            QpType::Ud | QpType::Gsi | QpType::Smi => {
                Ud::new(number, capacity).map(Self::Ud).ok_or(ENOMEM)
            }
            _ => Err(EOPNOTSUPP),
        }
    }

    #[inline]
    pub(crate) fn qp_state(&self) -> TransportState {
        each!(self, qp_state())
    }

    /// Every run asks this, and it is quicker than finding the state.
    #[inline]
    pub(super) fn has_failed(&self) -> bool {
        match self {
            Self::Rc(rc) => rc.has_failed(),
            _ => self.qp_state() == TransportState::Error,
        }
    }

    pub(super) fn fail(&mut self) {
        each!(self, fail());
    }

    /// Returns whether it has more to send.
    #[inline]
    pub(super) fn transmit<L: LinkLayer>(&mut self, run: &mut Run<'_, L>, now: Instant) -> bool {
        match self {
            Self::Rc(rc) => {
                if let Some(path) = run.path {
                    path.set_peer(rc.peer_is_rrdma(), rc.is_ecn_capable());
                }
                rc.transmit(run, now)
            }
            Self::Uc(uc) => uc.transmit(run),
            Self::Ud(ud) => ud.transmit(run),
        }
    }

    #[inline]
    pub(super) fn deadline(&self) -> Option<Instant> {
        match self {
            Self::Rc(rc) => rc.deadline(),
            Self::Uc(_) | Self::Ud(_) => None,
        }
    }

    /// See [`Rc::release_ack`].
    #[inline]
    pub(super) fn release_ack(&mut self) -> bool {
        match self {
            Self::Rc(rc) => rc.release_ack(),
            Self::Uc(_) | Self::Ud(_) => false,
        }
    }

    /// Returns what a connection has agreed with its peer, its congestion control, and whether its
    /// packets are ECN-capable.
    pub(crate) fn details(&self) -> Option<(Features, &'static CStr, bool)> {
        match self {
            Self::Rc(rc) => Some((rc.agreed(), rc.algorithm().name(), rc.is_ecn_capable())),
            Self::Uc(_) | Self::Ud(_) => None,
        }
    }

    pub(crate) fn status(&self) -> QpStatus {
        QpStatus {
            state: match self.qp_state() {
                TransportState::Reset => QpState::Reset,
                TransportState::Init => QpState::Init,
                TransportState::ReadyToReceive => QpState::ReadyToReceive,
                TransportState::ReadyToSend => QpState::ReadyToSend,
                TransportState::Draining | TransportState::Drained => QpState::SendQueueDrain,
                TransportState::SendError => QpState::SendQueueError,
                TransportState::Error => QpState::Error,
            },
            draining: self.qp_state() == TransportState::Draining,
            send_psn: each!(self, send_psn()),
            receive_psn: match self {
                Self::Rc(rc) => rc.receive_psn(),
                Self::Uc(uc) => uc.receive_psn(),
                Self::Ud(_) => None,
            },
        }
    }

    /// Takes a step that the core has found legal. A connection that it makes offers `features`.
    pub(crate) fn step(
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
        read: attributes.access.contains(AccessFlag::RemoteRead),
        write: attributes.access.contains(AccessFlag::RemoteWrite),
        atomic: attributes.access.contains(AccessFlag::RemoteAtomic),
        flush: placement(AccessFlag::FlushGlobal, Feth::GLOBAL)
            | placement(AccessFlag::FlushPersistent, Feth::PERSISTENT),
    }
}

fn path(
    attributes: &QpAttributes,
    features: Features,
    is_extended: bool,
) -> Result<ConnectionAttrs> {
    Ok(ConnectionAttrs {
        remote: attributes.peer,
        pkey: attributes.pkey,
        mtu: attributes.mtu.ok_or(EINVAL)?,
        features: if is_extended {
            Features::NONE
        } else {
            features
        },
        is_extended,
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
            path(attributes, features, rc.is_extended())?,
            attributes.receive_psn,
            responder,
        ),
        (QpState::ReadyToReceive, QpState::ReadyToSend) => {
            rc.ready_to_send(attributes.send_psn, requester)
        }
        (_, QpState::ReadyToSend) => rc.resume(),
        (_, QpState::SendQueueDrain) => rc.drain(transition.notify_drained),
        _ => Err(InvalidTransition),
    }
    .map_err(|InvalidTransition| EINVAL)?;
    rc.reconfigure(responder, requester);
    Ok(())
}

fn step_unreliable(uc: &mut Uc<Heap>, transition: Transition, attributes: &QpAttributes) -> Result {
    match (transition.from, transition.to) {
        (_, QpState::Init) => uc.init(),
        (_, QpState::ReadyToReceive) => uc.ready_to_receive(
            path(attributes, Features::NONE, false)?,
            attributes.receive_psn,
        ),
        (QpState::ReadyToReceive, QpState::ReadyToSend) => uc.ready_to_send(attributes.send_psn),
        (_, QpState::ReadyToSend) => uc.resume(),
        (_, QpState::SendQueueDrain) => uc.drain(transition.notify_drained),
        _ => Err(InvalidTransition),
    }
    .map_err(|InvalidTransition| EINVAL)?;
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
        _ => Err(InvalidTransition),
    }
    .map_err(|InvalidTransition| EINVAL)?;
    ud.config = DatagramConfig {
        pkey: attributes.pkey,
        qkey: attributes.qkey,
    };
    Ok(())
}

// SPDX-License-Identifier: GPL-2.0

//! Why a request is not executed, and what RC then tells the peer and the consumer (IBTA 9.9.3).

use rrdma_wire::{Nak, RnrTimer, Syndrome};

use super::resources::Resources;
use super::{Failed, Responder};
use crate::recv_queue::RecvQueue;
use crate::{Counter, Event, Fault, Host, Reason, Status, Storage};

/// Why the request packet that is next in sequence was not executed.
#[derive(Clone, Copy)]
pub(super) enum ResponderError {
    /// No receive is posted (IBTA 9.7.5.2.8).
    NoReceive,
    /// A page is absent.
    NotResident,
    /// There is no memory to remember it in.
    NoMemory,
    /// It breaks the protocol, or asks for something that this QP does not offer (C9-125).
    Invalid(Violation),
    /// Its R_Key does not permit it (C9-124).
    Access,
    /// It is an atomic on the address that stands for an offer, which no key covers.
    ReservedAddress,
    /// It does not fit the receive (C9-91).
    ReceiveTooShort,
    /// The receive's L_Key does not permit it.
    ReceiveDenied,
    /// The receive's WQE is malformed (C9-126).
    ReceiveMalformed,
}

/// What makes a request invalid.
#[derive(Clone, Copy)]
pub(super) enum Violation {
    /// The QP's access flags do not enable it.
    NotOffered,
    /// Its payload does not suit the path MTU.
    PayloadLength,
    /// The QP takes no more READs or atomics.
    NoResources,
    /// It is an atomic, and not on an aligned word.
    Misaligned,
    /// It names a key that the peer may not invalidate.
    Invalidation,
    /// It names an SRQ that the QP's XRC domain does not have.
    UnknownSrq,
    /// Anything that no program can bring about through the verbs.
    Protocol,
}

impl Violation {
    /// Fails with this violation unless `condition` holds.
    #[inline]
    pub(super) fn unless(self, condition: bool) -> Result<(), ResponderError> {
        condition.then_some(()).ok_or(ResponderError::Invalid(self))
    }
}

impl ResponderError {
    pub(super) const PROTOCOL: Self = Self::Invalid(Violation::Protocol);

    /// Classifies a fault in memory that the peer named.
    pub(super) fn remote(fault: Fault) -> Self {
        match fault {
            Fault::Denied => Self::Access,
            Fault::NotResident => Self::NotResident,
        }
    }

    /// Classifies a fault in the memory of a receive.
    pub(super) fn local(fault: Fault) -> Self {
        match fault {
            Fault::Denied => Self::ReceiveDenied,
            Fault::NotResident => Self::NotResident,
        }
    }
}

impl Responder {
    /// Schedules the NAK. After any but an RNR NAK, the QP must enter the error state.
    pub(super) fn on_error<S: Storage>(
        &mut self,
        host: &mut impl Host,
        receives: &mut RecvQueue<S>,
        resources: &Resources<S>,
        error: ResponderError,
        reason: Reason,
    ) -> Result<(), Failed> {
        let (nak, counter) = match error {
            ResponderError::NoReceive | ResponderError::NotResident => {
                if matches!(error, ResponderError::NotResident) {
                    host.count(Counter::NotResident);
                }
                host.count(Counter::RnrNakSent);
                let wait = RnrTimer::new(self.config.min_rnr_timer);
                self.nak(host, resources, Syndrome::RnrNak(wait));
                return Ok(());
            }
            // As if it were lost. An RNR NAK would fail a requester that expects none.
            ResponderError::NoMemory => {
                host.count(Counter::NoMemory);
                self.nak_outstanding = true;
                return Ok(());
            }
            ResponderError::Invalid(violation) => {
                // The error is reported on the receive in use or, failing that, as an event. That
                // receive may have gone with its SRQ.
                if !receives.fail(host, Status::RemoteInvalidRequest.because(reason))
                    || matches!(violation, Violation::UnknownSrq)
                {
                    host.raise(Event::RequestError);
                }
                (Nak::InvalidRequest, Counter::InvalidRequest)
            }
            ResponderError::Access | ResponderError::ReservedAddress => {
                host.raise(Event::AccessError);
                (Nak::RemoteAccess, Counter::AccessViolation)
            }
            ResponderError::ReceiveTooShort => {
                receives.fail(host, Status::LocalLength.because(reason));
                (Nak::InvalidRequest, Counter::InvalidRequest)
            }
            ResponderError::ReceiveDenied => {
                receives.fail(host, Status::LocalProtection.because(reason));
                (Nak::RemoteOperation, Counter::AccessViolation)
            }
            ResponderError::ReceiveMalformed => {
                receives.fail(host, Status::LocalQpOperation.because(reason));
                host.raise(Event::Fatal);
                (Nak::RemoteOperation, Counter::InvalidRequest)
            }
        };
        host.count(counter);
        self.nak(host, resources, Syndrome::Nak(nak));
        Err(Failed)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The states of a QP of any service.

/// The state of a QP, as verbs name it (IBTA 10.3.1).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransportState {
    /// RESET.
    Reset,
    /// INIT.
    Init,
    /// RTR.
    ReadyToReceive,
    /// RTS.
    ReadyToSend,
    /// SQD, with sends still under way.
    Draining,
    /// SQD, with none.
    Drained,
    /// SQE: an unreliable QP's send has failed. It still receives.
    SendError,
    /// ERR.
    Error,
}

/// The QP's state does not allow the transition. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidTransition;

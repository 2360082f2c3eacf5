// SPDX-License-Identifier: GPL-2.0

//! What a port's own agents tell its MAD layer. The agents of a subnet are in `rrdma_subnet`.

/// What became of a MAD.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The answer has been written, and goes back like any other MAD.
    Answered,
    /// It has had its effect, and needs no answer.
    Consumed,
    /// It is for a subnet manager or another of the engine's agents.
    Unclaimed,
    /// It failed the M_Key check, and gets no answer.
    BadKey,
}
